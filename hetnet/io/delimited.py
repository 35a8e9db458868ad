"""CSV and TSV, and finding the header in anything that was laid out as a sheet."""

import csv
import io
import re
import sys
from collections.abc import Collection, Sequence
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
OURS = {"id", "confidence"}  # the columns of every table that a command writes


def escape(cell: Any) -> Any:
    """Keep text from being taken for a formula."""
    return f"'{cell}" if isinstance(cell, str) and FORMULA.match(cell) else cell


def unescape(cell: str) -> str:
    """The inverse of `escape`."""
    return cell[1:] if cell.startswith("'") and FORMULA.match(cell) else cell


def read_delimited(text: str, path: Path, expected: Collection[str], default: str) -> pd.DataFrame:
    """Every cell stays a string, so `007` and `NA` are what they say."""
    if fenced := re.fullmatch(r"\s*```\w*\n(.*)```\s*", text, re.DOTALL):  # a pasted snippet
        text = fenced[1]
    lines = text.split("\n", TITLE_ROWS)[:TITLE_ROWS]
    top = find_header([re.split(f"[{DELIMITERS}]", line.replace('"', "")) for line in lines], expected)
    try:
        wanted = {fold(name) for name in expected}
        marks = [mark for mark in DELIMITERS if wanted & {fold(c.strip('"')) for c in lines[top].split(mark)}]
        delimiter = csv.Sniffer().sniff(lines[top], "".join(marks) or DELIMITERS).delimiter
    except csv.Error:  # a single column
        delimiter = default
    body = text[sum(len(line) + 1 for line in lines[:top]) :]
    try:
        rows = _parse(body, path, top, delimiter, csv.QUOTE_MINIMAL)
        if delimiter == "\t" and rows and len(rows[0]) > 1:
            tabs = [line.count("\t") for line in body.split("\n") if line]
            if len(tabs) > len(rows) and set(tabs) == {len(rows[0]) - 1}:  # two stray quotes joined whole rows
                rows = _parse(body, path, top, delimiter, csv.QUOTE_NONE)
    except InputError:
        if delimiter != "\t":
            raise
        rows = _parse(body, path, top, delimiter, csv.QUOTE_NONE)  # plain TSV: a quote is just text
    if rows and set(rows[0]) >= OURS:
        rows = [[unescape(cell) for cell in row] for row in rows]
    check_unpacked(path, len(text), CELL * len(rows) * max((sum(map(bool, r)) for r in rows[:1]), default=0))
    return to_table(rows)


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


def _parse(body: str, path: Path, skipped: int, delimiter: str, quoting: Any) -> list[list[str]]:
    reader = csv.reader(io.StringIO(body), delimiter=delimiter, quoting=quoting, skipinitialspace=True, strict=True)
    rows: list[list[str]] = []
    line, limit = skipped + 1, csv.field_size_limit(min(sys.maxsize, 2**31 - 1))
    try:
        for row in reader:
            if rows and len(row) > len(rows[0]) and any(map(str.strip, row[len(rows[0]) :])):
                raise InputError(
                    f"Line {line} of {path} has {len(row)} cells, but the header has {len(rows[0])}. "
                    f"Put text that holds {delimiter!r} in double quotes."
                )
            if len(rows) > 1 and 0 < len(row) < len(rows[0]) == len(row) + len(rows[-1]) - 1 > len(rows[-1]):
                raise InputError(
                    f"Lines {line - 1} and {line} of {path} look like one row. Put text with a line break in double "
                    f"quotes, or end short rows with {delimiter!r}."
                )
            if row:
                rows.append(row)
            line = skipped + reader.line_num + 1
    except csv.Error as error:
        raise InputError(
            f'Line {line} of {path} has a stray or unclosed quote ({error}). Inside quoted text, write it as "".'
        ) from error
    finally:
        csv.field_size_limit(limit)
    return rows
