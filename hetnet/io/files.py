"""Reading and writing a file's bytes, text and JSON, with errors that name the file."""

import codecs
import gzip
import io
import json
import os
import re
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from itertools import chain, islice
from math import inf
from pathlib import Path
from typing import Any, TextIO

import charset_normalizer

from hetnet.errors import InputError, first_line
from hetnet.limits import check_unpacked
from hetnet.storage.atomic import check_writable, replacing

PathLike = str | os.PathLike[str]
Pairs = Callable[[list[tuple[str, Any]]], Any] | None

BLOCK = 1 << 20  # bytes that are read at a time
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


def byte_blocks(path: Path) -> Iterator[bytes]:
    """The content in pieces that end with a line where they can, unpacked if the name ends in `.gz`."""
    check_readable(path)
    try:
        with path.open("rb") as packed:
            file: Any = gzip.open(packed) if path.suffix.lower() == ".gz" else packed  # noqa: SIM115
            while block := file.read(BLOCK) + file.readline(BLOCK):
                if file is not packed:
                    check_unpacked(path, packed.tell(), file.tell())
                yield block
    except (OSError, EOFError, zlib.error) as error:
        reason = getattr(error, "strerror", None) or first_line(error)
        raise InputError(f"Can't read {path}: {reason}. Check the path and the file.") from error


def read_bytes(path: Path) -> bytes:
    """All of `byte_blocks`."""
    return b"".join(byte_blocks(path))


def text_blocks(path: Path) -> Iterator[str]:
    """The content as UTF-8, UTF-16 or Windows-1252, in pieces of whole lines with `\\n` for every line end."""
    newlines = io.IncrementalNewlineDecoder(None, translate=True)
    unfinished: list[str] = []
    try:
        for text in _decoded(byte_blocks(path)):
            lines, end, rest = newlines.decode(text).rpartition("\n")
            if end:
                yield "".join([*unfinished, lines, end])
                unfinished.clear()
            unfinished.append(rest)
    except UnicodeError:
        raise InputError(
            f"{path} isn't text in UTF-8, UTF-16 or Windows-1252, or mixes them. Save it as UTF-8."
        ) from None
    if last := "".join(unfinished) + newlines.decode("", final=True):
        yield last


def read_text(path: Path) -> str:
    """All of `text_blocks`."""
    return "".join(text_blocks(path))


def _decoded(blocks: Iterator[bytes]) -> Iterator[str]:
    """The first block that isn't ASCII settles the encoding."""
    encoding, decoder = "ascii", codecs.getincrementaldecoder("ascii")()
    for number, data in enumerate(blocks):
        if encoding == "ascii" and not data.isascii():
            decoder = codecs.getincrementaldecoder(encoding := _encoding(data))()
        text = decoder.decode(data)
        if (encoding == "cp1252" and NOT_WESTERN.search(data)) or (not number and "\0" in text[:2]):
            raise UnicodeError
        yield text if number else text.removeprefix("\ufeff")
    yield decoder.decode(b"", final=True)


def _encoding(data: bytes) -> str:
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):  # a block may end within one of its characters
        return "utf_16"
    matches = charset_normalizer.from_bytes(data, cp_isolation=["utf_8", "cp1252"], threshold=inf)
    return max(
        (match.encoding for match in matches), key="cp1252".__ne__, default="utf_8"
    )  # valid UTF-8 is no accident


@contextmanager
def writing_text(path: Path) -> Iterator[TextIO]:
    """A UTF-8 file, gzipped if its name says so, that takes the place of `path` once it is whole."""
    check_writable(path)
    opener: Any = partial(gzip.open, compresslevel=3) if path.suffix.lower() == ".gz" else open
    with replacing(path) as scratch, opener(scratch, "wt", encoding="utf-8", errors="replace", newline="") as file:
        yield file


def parse_json(text: str, path: Path, lines: bool = False, pairs: Pairs = None) -> Any:
    """One JSON value, or the list of them if there are several, as in JSON Lines."""
    values = list(chain.from_iterable(json_values(iter([text]), path, pairs)))
    return values[0] if len(values) == 1 and (not lines or isinstance(values[0], list)) else values


def json_values(blocks: Iterator[str], path: Path, pairs: Pairs = None) -> Iterator[list[Any]]:
    """The values that follow each other in `text_blocks`, some at a time. One value may span many blocks."""
    decoder = json.JSONDecoder(strict=False, object_pairs_hook=pairs)
    skip = json.decoder.WHITESPACE.match  # type: ignore[attr-defined]
    text, position, lines_before, more = "", 0, 0, ""
    while more := more or next(blocks, ""):
        start = text.rfind("\n", 0, position) + 1
        lines_before += text.count("\n", 0, start)
        text, more = text[start:] + more, ""
        values = [] if pairs or position > start else _one_a_line(text)
        position = len(text) if values else skip(text, position - start).end()
        try:
            while position < len(text):
                value, position = decoder.raw_decode(text, position)
                values.append(value)
                position = skip(text, position).end()
        except json.JSONDecodeError as error:
            if error.pos == len(text) or error.msg.startswith("Unterminated"):  # the next blocks may finish it
                more = "".join(islice(blocks, None if text[position] == "[" else 1 + (len(text) - position) // BLOCK))
            if not more:
                raise InputError(
                    f"{path} isn't valid JSON at line {lines_before + error.lineno}, column {error.colno}: "
                    f"{error.msg}. Correct it there."
                ) from error
        except ValueError as error:  # a number of thousands of digits
            raise InputError(f"{path} isn't usable JSON: {first_line(error)}. Put the value in quotes.") from error
        except RecursionError:
            raise InputError(f"{path} is nested too deeply to read. Flatten it.") from None
        yield values


def _one_a_line(text: str) -> list[Any]:
    """The values, if each line holds just one. A single call parses them twice as fast."""
    lines = text.rstrip("\n")
    with suppress(ValueError, RecursionError):
        values = json.loads("[" + lines.replace("\n", "\n,") + "]")
        if len(values) == lines.count("\n") + 1:
            return values
    return []
