"""A table in several files: a folder of Parquet shards, or a pattern."""

import glob
import os
import re
from collections.abc import Iterable, Iterator
from itertools import takewhile
from pathlib import Path
from urllib.parse import unquote

from hetnet.errors import InputError
from hetnet.io.files import kind_of

NO_VALUE = "__HIVE_DEFAULT_PARTITION__"
# The logs of table formats whose Parquet files also hold the rows that were deleted or replaced.
TABLE_LOGS = {"Delta Lake": "_delta_log", "Iceberg": "metadata/[v0-9]*.metadata.json*", "Hudi": ".hoodie"}


def _is_pattern(path: Path) -> bool:
    """Whether the path has wildcards, and isn't a file's own name."""
    return glob.has_magic(str(path)) and not os.path.lexists(path)


def shards_in(folder: Path) -> Iterator[Path]:
    """The Parquet files in a folder and below it. Names that begin with `.` or `_` are the writer's own."""
    return (path for path in _files_below(folder) if kind_of(path) == ".parquet")


def files_of(source: Path) -> list[Path]:
    """The files that a path stands for, by name, with `part-9` before `part-10`.

    Raises if they aren't the whole table and nothing else.
    """
    found = []
    for root in _roots(source):
        for path in _files_below(root) if os.path.isdir(root) else [root]:
            if path == root or kind_of(path) == ".parquet":
                found.append(path)
            elif _is_parquet(path):
                raise InputError(f"{path} holds Parquet, but its name doesn't end in .parquet. Rename it, or move it.")
    files = {Path(os.path.realpath(path)): path for path in sorted(found)}
    if table := managed_table(files):
        raise InputError(
            f"Can't read {source}: {table}, whose files also hold deleted and replaced rows. "
            "Export its current rows to plain Parquet in another folder, and name that."
        )
    return sorted(files.values(), key=_natural) or [source]


def managed_table(files: Iterable[Path]) -> str | None:
    """A description of the Delta Lake, Iceberg or Hudi table that any of these Parquet files lies in."""
    folders = {path.parent for path in files if kind_of(path) == ".parquet"}
    for folder in sorted(folders.union(*(folder.parents for folder in folders))):
        for name, log in TABLE_LOGS.items():
            if glob.glob(log, root_dir=folder):
                return f"{folder} is a table of {name}"
    return None


def would_include(source: Path, path: Path) -> bool:
    """Whether a file at `path` would be read as a shard of the source, even if it isn't there yet."""
    path = Path(os.path.realpath(path))
    if _is_pattern(source):
        pattern = os.path.realpath(source)
        deep = "**" in source.parts and path.is_relative_to(pattern.partition("**")[0]) and path.match(source.name)
        if deep or path.match(pattern):
            return True
    above = (root for root in map(Path.resolve, _roots(source)) if path.is_relative_to(root) and any(shards_in(root)))
    return kind_of(path) == ".parquet" and any(not any(map(_is_hidden, path.relative_to(r).parts)) for r in above)


def partition_of(path: Path, source: Path) -> list[tuple[str, str | None]]:
    """The (column, value) pairs of the Hive-style folders, such as `year=2020`, between source and shard."""
    pairs = (folder.name.partition("=") for folder in path.parents[::-1] if not source.is_relative_to(folder))
    return [(unquote(name), None if value == NO_VALUE else unquote(value)) for name, mark, value in pairs if mark]


def _roots(source: Path) -> list[Path]:
    """The path itself, or the files and folders that it matches."""
    if not _is_pattern(source):
        return [source]
    fixed = len(list(takewhile(lambda part: not glob.has_magic(part), source.parts)))
    found = map(Path, glob.glob(str(source), recursive=True))
    return [path for path in found if not any(map(_is_hidden, path.parts[fixed:])) or _is_hidden(source.name)]


def _files_below(folder: Path) -> Iterator[Path]:
    for path in folder.glob("[!._]*"):
        yield from _files_below(path) if os.path.isdir(path) else [path]


def _is_hidden(name: str) -> bool:
    return name.startswith((".", "_"))


def _is_parquet(path: Path) -> bool:
    if not (os.path.isfile(path) and os.access(path, os.R_OK)):
        return False
    with path.open("rb") as file:
        return file.read(4) == b"PAR1"


def _natural(path: Path) -> tuple[list[str | int], Path]:
    return [int(part) if place % 2 else part for place, part in enumerate(re.split(r"(\d+)", str(path)))], path
