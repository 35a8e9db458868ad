"""A table in several files: a folder of Parquet shards, or a pattern."""

import glob
import os
import re
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote

from hetnet.io.files import kind_of

NO_VALUE = "__HIVE_DEFAULT_PARTITION__"


def is_pattern(path: Path) -> bool:
    """Whether the path has wildcards, and isn't a file's own name."""
    return bool(re.search(r"[*?[]", str(path))) and not os.path.lexists(path)


def shards_in(folder: Path) -> Iterator[Path]:
    """The Parquet files in a folder and in its partitions, such as `year=2026`. `_SUCCESS` and the like are none."""
    for path in folder.glob("[!._]*"):
        if os.path.isdir(path):
            yield from shards_in(path) if "=" in path.name else ()
        elif kind_of(path) == ".parquet":
            yield path


def files_of(source: Path) -> list[Path]:
    """The files that a path stands for, by name, with `part-9` before `part-10`."""
    if is_pattern(source):
        files = [Path(name) for name in glob.glob(str(source), recursive=True) if os.path.isfile(name)]
    else:
        files = list(shards_in(source)) if os.path.isdir(source) else []
    return sorted(files, key=_natural) or [source]


def would_include(source: Path, path: Path) -> bool:
    """Whether a file at `path` would be read as a shard of the source, even if it isn't there yet."""
    path = Path(os.path.realpath(path))
    if is_pattern(source):
        pattern = os.path.realpath(source)
        deep = "**" in source.parts and path.is_relative_to(pattern.partition("**")[0]) and path.match(source.name)
        return deep or path.match(pattern)
    inside = os.path.isdir(source) and source.resolve() == path.parent and any(shards_in(source))
    return inside and kind_of(path) == ".parquet" and path.name[0] not in "._"


def partition_of(path: Path, source: Path) -> list[tuple[str, str | None]]:
    """The columns that the folders between the source and its shard stand for, with their values."""
    pairs = (folder.name.partition("=") for folder in path.parents[::-1] if not source.is_relative_to(folder))
    return [(unquote(name), None if value == NO_VALUE else unquote(value)) for name, mark, value in pairs if mark]


def _natural(path: Path) -> tuple[list[str | int], Path]:
    return [int(part) if place % 2 else part for place, part in enumerate(re.split(r"(\d+)", str(path)))], path
