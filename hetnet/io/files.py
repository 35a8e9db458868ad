"""Reading and writing a file's bytes, text and JSON, with errors that name the file."""

import codecs
import gzip
import json
import os
import re
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any, TextIO
from urllib.parse import quote

from hetnet import limits
from hetnet.errors import InputError, first_line
from hetnet.storage.atomic import check_writable, replacing

Pairs = Callable[[list[tuple[str, Any]]], Any] | None

BLOCK_BYTES = 1 << 20  # read at a time
JSON_KINDS, JSON_MARKS = (".json", ".jsonl", ".ndjson"), ",[{"
UNSAFE = re.compile("[%\\s\x00-\x1f\x7f-\x9f\ufffe\uffff]")
_ENCODING: ContextVar[str | None] = ContextVar("encoding", default=None)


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
        reason = "it is a folder" if os.path.isdir(path) else "no such file"
        raise InputError(f"Can't read {path}: {reason}. Check the path.")


def byte_blocks(path: Path) -> Iterator[bytes]:
    """Yield a file's bytes in blocks that end at a line end where possible, unpacking a `.gz` file."""
    check_readable(path)
    try:
        with path.open("rb") as packed:
            zipped = path.suffix.lower() == ".gz"
            file: Any = gzip.open(packed) if zipped else packed  # noqa: SIM115
            if zipped:  # Unpacking is far quicker than parsing, so the file's start is tried against the limit first.
                while packed.tell() * limits.MAX_RATIO < limits.MAX_BYTES and file.read(BLOCK_BYTES):
                    limits.check_unpacked(path, packed.tell(), file.tell())
                file.seek(0)
            while block := file.read(BLOCK_BYTES) + file.readline(BLOCK_BYTES):
                if zipped:
                    limits.check_unpacked(path, packed.tell(), file.tell())
                yield block
    except (OSError, EOFError, zlib.error) as error:
        reason = getattr(error, "strerror", None) or first_line(error)
        raise InputError(f"Can't read {path}: {reason}. Check the path and the file.") from error


@contextmanager
def reading_as(path: Path, kind: str) -> Iterator[None]:
    """Turn whatever a library raises on a damaged file into an `InputError`."""
    try:
        yield
    except (InputError, MemoryError):
        raise
    except Exception as error:
        raise InputError(f"{path} isn't a readable {kind} file ({first_line(error)}). Export it again.") from error


def check_encoding(encoding: str | None) -> None:
    """Raise unless Python knows a text encoding of that name."""
    try:
        "".encode("utf-8" if encoding is None else encoding)
    except (LookupError, ValueError):
        raise InputError(
            f"There is no encoding called {encoding!r}. Give --encoding a name such as cp1252, cp1250 or shift_jis."
        ) from None


@contextmanager
def default_encoding(encoding: str | None) -> Iterator[None]:
    """Read every file within the block as if it were given this `encoding`."""
    token = _ENCODING.set(encoding)
    try:
        yield
    finally:
        _ENCODING.reset(token)


def text_blocks(path: Path, encoding: str | None = None) -> Iterator[str]:
    """Yield a file's text in blocks of whole lines, with `\\n` for every line end.

    It is UTF-8, or UTF-16 with a byte-order mark. `encoding` applies only to a file that is neither, so that one
    value serves all the files of a command.
    """
    is_json = kind_of(path) in JSON_KINDS
    unfinished, length, meter = list[str](), 0, limits.Meter(path, JSON_MARKS if is_json else ",;\t|")
    for text in _with_newlines(_decoded(path, _ENCODING.get() if encoding is None else encoding)):
        lines, end, rest = text.rpartition("\n")
        if end:
            block, unfinished, length, meter.held = "".join([*unfinished, lines, end]), [], 0, 0
            yield block
        unfinished.append(meter.add(rest))
        # One line of JSON may hold many documents, so there the count restarts wherever a string ends.
        length = 0 if is_json and rest.count('"', 1) > rest.count('\\"') else length + len(rest)
        if length > limits.MAX_CHARS:
            raise InputError(f"{path} has a line of over {limits.MAX_CHARS:,} characters. Split it into documents.")
    block, unfinished = "".join(unfinished), []
    if block:
        yield block


def read_text(path: Path, encoding: str | None = None) -> str:
    """Read a whole text file, decoded as in `text_blocks`."""
    meter = limits.Meter(path, JSON_MARKS if kind_of(path) in JSON_KINDS else "\n")
    return "".join(map(meter.add, text_blocks(path, encoding)))


def _decoded(path: Path, encoding: str | None) -> Iterator[str]:
    check_encoding(encoding)
    if encoding is None:
        return _decode(byte_blocks(path), path, "UTF-8")
    blocks = partial(byte_blocks, path) if path.is_file() else list(byte_blocks(path)).copy  # a pipe is read once
    with suppress(InputError):  # Valid UTF-8 is also how ISO-2022 looks (all ASCII), or UTF-16 (with zero bytes).
        plain, zeros = zip(*((t.isascii(), "\0" in t) for t in _decode(blocks(), path, "UTF-8")), strict=True)
        is_named = all(plain) if "a".encode(encoding) == b"a" else any(zeros)
        encoding = encoding if is_named else "UTF-8"
    return _decode(blocks(), path, encoding)


def _decode(blocks: Iterable[bytes], path: Path, encoding: str) -> Iterator[str]:
    first, line = next(blocks := iter(blocks), b""), 1
    if first.startswith(codecs.BOM_UTF8):
        encoding = "UTF-8"
    elif first.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) and not first.startswith(codecs.BOM_UTF32_LE):
        encoding = "UTF-16"
    decoder = codecs.getincrementaldecoder(encoding)()
    try:
        for number, data in enumerate(chain([first], blocks, [b""])):
            text = decoder.decode(data, final=not data)
            if not number and "\0" in text[:2]:
                raise UnicodeError("it begins with a zero byte, as utf-16-le and utf-16-be do")
            line += text.count("\n")
            yield text if number else text.removeprefix("\ufeff")
    except UnicodeError as error:
        cause = str(error)
        if isinstance(error, UnicodeDecodeError):
            line += error.object[: error.start].count(b"\n")
            cause = f"it has the byte {error.object[error.start]:#04x}"
        raise InputError(
            f"Line {line:,} of {path} isn't {encoding} text: {cause}. Save the file as UTF-8, or name its encoding: "
            "Excel on Western Windows saves --encoding cp1252. If only that line is damaged, correct it."
        ) from None


def _with_newlines(texts: Iterable[str]) -> Iterator[str]:
    """Normalise line ends, including the `\\r\\r\\n` that Python's `csv` module often writes on Windows."""
    held = ""
    for text in texts:
        text = held + text
        held = text[-2:][len(text[-2:].rstrip("\r")) :]  # the next piece may go on with `\n`
        text = text.removesuffix(held)
        yield text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text
    yield "\n" * len(held)


@contextmanager
def writing_text(path: Path) -> Iterator[TextIO]:
    """Open a UTF-8 file, gzipped if its name ends in `.gz`, that replaces `path` once it is complete."""
    check_writable(path)
    opener: Any = partial(gzip.open, compresslevel=3) if path.suffix.lower() == ".gz" else open
    with replacing(path) as scratch, opener(scratch, "wt", encoding="utf-8", errors="replace", newline="") as file:
        yield file


def escaped(name: str) -> str:
    """Percent-encode a name, so that it is one printable word and distinct names stay distinct."""
    return UNSAFE.sub(lambda match: quote(match[0]), name)


def parse_json(text: str, path: Path, lines: bool = False, pairs: Pairs = None) -> Any:
    """One JSON value, or the list of them if there are several, as in JSON Lines."""
    values = list(chain.from_iterable(json_values(iter([text]), path, pairs)))
    return values[0] if len(values) == 1 and (not lines or isinstance(values[0], list)) else values


def json_values(blocks: Iterator[str], path: Path, pairs: Pairs = None) -> Iterator[list[Any]]:
    """Parse consecutive JSON values from text blocks, and yield them in lists. A value may span blocks."""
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
                more = "".join(
                    islice(blocks, None if text[position] == "[" else 1 + (len(text) - position) // BLOCK_BYTES)
                )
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
    """Parse JSON Lines in a single call, which is twice as fast. Return [] unless each line is one value."""
    lines = text.rstrip("\n")
    if "\n" not in lines:
        return []
    with suppress(ValueError, RecursionError):
        values = json.loads("[" + lines.replace("\n", "\n,") + "]")
        if len(values) == lines.count("\n") + 1:
            return values
    return []
