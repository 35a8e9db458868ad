"""CSV and TSV, and finding the header in anything that was laid out as a sheet."""

import csv
import io
import re
import sys
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any

import pandas as pd

from hetnet.errors import InputError
from hetnet.graph.cells import as_text, fold
from hetnet.limits import CELL, check_unpacked

DELIMITERS = ",;\t|"
TITLE_ROWS = 20  # how far down the header is looked for
# Text that a spreadsheet would run is written behind an apostrophe, which reading takes off again.
# The apostrophe also keeps leading spaces.
FORMULA = re.compile(r"'*(?!-[0-9]+(\.[0-9]+)?\Z)[\s=+\-@\uff1d\uff0b\uff0d\uff20]")
TRIAL = 4096  # rows at a time, while the quoting of a TSV file is found out
OURS = {"id", "confidence"}  # the columns of every table that a command writes


def escape(cell: Any) -> Any:
    """Keep text from being taken for a formula."""
    return f"'{cell}" if isinstance(cell, str) and FORMULA.match(cell) else cell


def unescape(cell: str) -> str:
    """The inverse of `escape`."""
    return cell[1:] if cell.startswith("'") and FORMULA.match(cell) else cell


def read_delimited(
    blocks: Callable[[], Iterable[str]], path: Path, expected: Collection[str], default: str, size: int = sys.maxsize
) -> Iterator[pd.DataFrame]:
    """Tables of up to `size` rows. Every cell stays a string, so `007` and `NA` are what they say.

    `blocks` gives the text in pieces of whole lines, from its start each time.
    """
    head = "".join(islice(_lines(blocks), TITLE_ROWS))
    if head.lstrip().startswith("```") and (fenced := re.fullmatch(r"\s*```\w*\n(.*)```\s*", "".join(blocks()), re.S)):
        head, blocks = fenced[1], [fenced[1]].copy  # a pasted snippet
    lines = head.split("\n", TITLE_ROWS)[:TITLE_ROWS]
    top = find_header([re.split(f"[{DELIMITERS}]", line.replace('"', "")) for line in lines], expected)
    try:
        wanted = {fold(name) for name in expected}
        marks = [mark for mark in DELIMITERS if wanted & {fold(c.strip('"')) for c in lines[top].split(mark)}]
        delimiter = csv.Sniffer().sniff(lines[top], "".join(marks) or DELIMITERS).delimiter
    except csv.Error:  # a single column
        delimiter = default
    body = partial(_lines, blocks, top)
    plain = delimiter == "\t" and any('"' in block for block in blocks()) and _quotes_are_text(body, path)
    header, count = None, 0
    for rows in _parse(body(), path, top, delimiter, csv.QUOTE_NONE if plain else csv.QUOTE_MINIMAL, size):
        rows = rows if header is None else [header, *rows]
        header, count = rows[0], count + len(rows)
        check_unpacked(path, path.stat().st_size, CELL * count * sum(map(bool, header)))
        yield to_table([[unescape(cell) for cell in row] for row in rows] if set(header) >= OURS else rows)


def find_header(rows: Sequence[Sequence[Any]], expected: Collection[str]) -> int:
    """The first row that names an expected column and is wider than the titles above it."""
    wanted = {fold(name) for name in expected}
    filled = [[fold(text) for text in map(as_text, row) if text] for row in rows[:TITLE_ROWS]]
    for position, cells in enumerate(filled):
        above = max(map(len, filled[:position]), default=0)
        below_title = above == 1 and (position == 1 or not filled[position - 1])
        if wanted & set(cells) and (above < len(cells) or below_title or len({"id", *wanted} & set(cells)) > 1):
            return position
    return next((position for position, cells in enumerate(filled) if cells), 0)


def to_table(rows: Sequence[Sequence[Any]]) -> pd.DataFrame:
    """A header and rows to a table, without the rows and unnamed columns that hold nothing."""
    if not rows:
        return pd.DataFrame()
    header = [as_text(cell) for cell in rows[0]]
    reach = max(map(len, rows[1:]), default=0)
    while len(header) > reach and not header[-1]:
        header.pop()
    width = len(header)
    body = [row for row in rows[1:] if len(row) == width == 1 or any(map(as_text, row))]
    body = [row if len(row) == width else [*row, *[""] * width][:width] for row in body]
    table = pd.DataFrame(body, columns=range(width), dtype=object)
    used = [i for i, name in enumerate(header) if name or any(map(as_text, table[i]))]
    return table[used].set_axis([header[i] or f"column {i + 1}" for i in used], axis=1)


def _lines(blocks: Callable[[], Iterable[str]], skipped: int = 0) -> Iterator[str]:
    return islice(chain.from_iterable(map(io.StringIO, blocks())), skipped, None)


def _quotes_are_text(body: Callable[[], Iterator[str]], path: Path) -> bool:
    """As in plain TSV: they don't pair up, or two stray ones join whole rows. Any line may tell, so all are read."""
    width = count = 0
    try:
        for rows in _parse(body(), path, 0, "\t", csv.QUOTE_MINIMAL, TRIAL):
            width, count = width or len(rows[0]), count + len(rows)
    except InputError:
        return True
    for line in body():
        if line != "\n" and line.count("\t") != width - 1:
            return False
        count -= line != "\n"
    return width > 1 and count < 0


def _parse(
    lines: Iterator[str], path: Path, skipped: int, delimiter: str, quoting: Any, size: int
) -> Iterator[list[list[str]]]:
    """The rows that aren't empty lines, the header first, some at a time."""
    reader = csv.reader(lines, delimiter=delimiter, quoting=quoting, skipinitialspace=True, strict=True)
    width = above = 0  # cells in the header, and in the row before

    def line(position: int) -> int:
        return first + sum(1 + "".join(row).count("\n") for row in rows[:position])

    while True:
        rows: list[list[str]] = []
        first, failure, limit = skipped + reader.line_num + 1, None, csv.field_size_limit(min(sys.maxsize, 2**31 - 1))
        try:
            rows.extend(islice(reader, size))
        except csv.Error as error:
            failure = error
        finally:
            csv.field_size_limit(limit)
        for position, cells in enumerate(map(len, rows)):
            if cells > width > 0 and any(map(str.strip, rows[position][width:])):
                raise InputError(
                    f"Line {line(position)} of {path} has {cells} cells, but the header has {width}. "
                    f"Put text that holds {delimiter!r} in double quotes."
                )
            if 0 < cells < width == cells + above - 1 > above > 0:
                raise InputError(
                    f"Lines {line(position) - 1} and {line(position)} of {path} look like one row. Put text with a "
                    f"line break in double quotes, or end short rows with {delimiter!r}."
                )
            width, above = width or cells, cells or above
        if failure:
            raise InputError(
                f"Line {line(len(rows))} of {path} has a stray or unclosed quote ({failure}). "
                'Inside quoted text, write it as "".'
            ) from failure
        if not rows:
            return
        if filled := list(filter(None, rows)):
            yield filled
