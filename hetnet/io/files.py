"""Reading and writing a file's bytes, text and JSON, with errors that name the file."""

import gzip
import io
import json
import os
import re
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from math import inf
from pathlib import Path
from typing import Any, TextIO

import charset_normalizer

from hetnet.errors import InputError, first_line
from hetnet.limits import check_unpacked
from hetnet.storage.atomic import check_writable, replacing

PathLike = str | os.PathLike[str]

BLOCK = 1 << 24
NOT_WESTERN = re.compile(rb"[\x80-\xff]{6}|\xc3[\xa0-\xbf]|\xe2\x80|\0")  # another script, or UTF-8


def as_path(path: PathLike) -> Path:
    """With `~` expanded."""
    return Path(os.path.expanduser(path))


def kind_of(path: Path) -> str:
    """The extension that tells the format: `.csv` for `Docs.CSV.gz`."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def same_file(path: Path, other: Path) -> bool:
    """Whether two paths lead to one file, which needn't exist yet."""
    if os.path.exists(path) and os.path.exists(other):
        return path.samefile(other)
    return os.path.realpath(path) == os.path.realpath(other)


def check_readable(path: Path) -> None:
    """Raise unless there is a file to read."""
    if not os.path.exists(path) or path.is_dir():
        raise InputError(
            f"Can't read {path}: {'it is a folder' if os.path.isdir(path) else 'no such file'}. Check the path."
        )


def read_bytes(path: Path) -> bytes:
    """The content, unpacked if the name ends in `.gz`."""
    check_readable(path)
    try:
        if path.suffix.lower() != ".gz":
            return path.read_bytes()
        with path.open("rb") as packed, gzip.open(packed) as file, io.BytesIO() as unpacked:
            while unpacked.write(file.read(BLOCK)):
                check_unpacked(path, packed.tell(), unpacked.tell())
            return unpacked.getvalue()
    except (OSError, EOFError, zlib.error) as error:
        reason = getattr(error, "strerror", None) or first_line(error)
        raise InputError(f"Can't read {path}: {reason}. Check the path and the file.") from error


def read_text(path: Path) -> str:
    """The content as UTF-8, UTF-16 or Windows-1252, with `\\n` for every line end."""
    data = read_bytes(path)
    matches = charset_normalizer.from_bytes(data, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=inf)
    match = max(matches, key=lambda match: match.encoding != "cp1252", default=None)  # valid Unicode is no accident
    if match is None or (match.encoding == "cp1252" and NOT_WESTERN.search(data)) or "\0" in str(match)[:2]:
        raise InputError(f"{path} isn't text in UTF-8, UTF-16 or Windows-1252, or mixes them. Save it as UTF-8.")
    return str(match).replace("\r\n", "\n").replace("\r", "\n")


@contextmanager
def writing_text(path: Path) -> Iterator[TextIO]:
    """A UTF-8 file, gzipped if its name says so, that takes the place of `path` once it is whole."""
    check_writable(path)
    opener: Any = gzip.open if path.suffix.lower() == ".gz" else open
    with replacing(path) as scratch, opener(scratch, "wt", encoding="utf-8", errors="replace", newline="") as file:
        yield file


def parse_json(
    text: str, path: Path, lines: bool = False, pairs: Callable[[list[tuple[str, Any]]], Any] | None = None
) -> Any:
    """One JSON value, or the list of them if there are several, as in JSON Lines."""
    decoder = json.JSONDecoder(strict=False, object_pairs_hook=pairs)
    skip = json.decoder.WHITESPACE.match  # type: ignore[attr-defined]
    values, position = [], skip(text).end()
    try:
        while position < len(text):
            value, position = decoder.raw_decode(text, position)
            values.append(value)
            position = skip(text, position).end()
    except json.JSONDecodeError as error:
        raise InputError(
            f"{path} isn't valid JSON at line {error.lineno}, column {error.colno}: {error.msg}. Correct it there."
        ) from error
    except ValueError as error:  # a number of thousands of digits
        raise InputError(f"{path} isn't usable JSON: {first_line(error)}. Put the value in quotes.") from error
    except RecursionError:
        raise InputError(f"{path} is nested too deeply to read. Flatten it.") from None
    return values[0] if len(values) == 1 and (not lines or isinstance(values[0], list)) else values
