"""CSV and TSV."""

import csv
import io
import re
import sys
from collections.abc import Callable, Collection, Iterable, Iterator
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any

import pandas as pd

from hetnet.errors import InputError
from hetnet.graph.table.cells import fold
from hetnet.io.tables.sheets import TITLE_ROWS, document_rows, find_header, note_titles, to_table
from hetnet.limits import MAX_CHARS, Meter

DELIMITERS = ",;\t|"
# Text that a spreadsheet would run is written behind an apostrophe, which reading takes off again.
# The apostrophe also keeps leading spaces.
FORMULA = re.compile(r"'*(?!-[0-9]+(\.[0-9]+)?\Z)[\s=+\-@\uff1d\uff0b\uff0d\uff20]")
HEADER_CHARS = 100_000  # how much of a line is searched for the header
OUTPUT_MARKERS = {"id", "confidence"}  # the columns of every table that a command writes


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
    head = "".join(
        line[:HEADER_CHARS] + "\n" * (len(line) >= HEADER_CHARS) for line in islice(_lines(blocks), TITLE_ROWS)
    )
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
    note_titles([[line.strip(DELIMITERS)] for line in lines[:top]], path)
    body = partial(_lines, blocks, top)
    plain = delimiter == "\t" and any('"' in block for block in blocks()) and _quotes_are_text(body, path)
    meter = Meter(path, delimiter + "\n")
    counted = _lines(lambda: map(meter.add, blocks()), top)
    rows = _parse(counted, path, top, delimiter, csv.QUOTE_NONE if plain else csv.QUOTE_MINIMAL)
    header, batch = next(filter(None, rows), []), None
    is_output = set(header) >= OUTPUT_MARKERS
    names = [*map(unescape, header)] if is_output else header
    for batch in meter.batches(document_rows(header, rows, path), size):
        yield to_table(names, [[*map(unescape, row)] for row in batch] if is_output else batch, path)
    if batch is None:
        yield to_table(names, [], path)


def _lines(blocks: Callable[[], Iterable[str]], skipped: int = 0) -> Iterator[str]:
    return islice(chain.from_iterable(map(io.StringIO, blocks())), skipped, None)


def _quotes_are_text(body: Callable[[], Iterator[str]], path: Path) -> bool:
    """Whether a TSV file's quotes are ordinary characters: they don't pair up, or pairing them joins rows."""
    width = count = 0
    try:
        for row in filter(None, _parse(body(), path, 0, "\t", csv.QUOTE_MINIMAL)):
            width, count = width or len(row), count + 1
    except InputError:
        return True
    for line in body():
        if line != "\n" and line.count("\t") != width - 1:
            return False
        count -= line != "\n"
    return width > 1 and count < 0


def _parse(lines: Iterator[str], path: Path, skipped: int, delimiter: str, quoting: Any) -> Iterator[list[str]]:
    """The rows, the header first. An empty line has no cells."""
    reader = csv.reader(lines, delimiter=delimiter, quoting=quoting, skipinitialspace=True, strict=True)
    width = above = 0  # cells in the header, and in the row before
    while True:
        line = skipped + reader.line_num + 1
        limit = csv.field_size_limit(MAX_CHARS)  # the limit is the whole process's, so it is put back
        try:
            row = next(reader, None)
        except csv.Error as error:
            if "field limit" in str(error):
                raise InputError(
                    f"Line {line} of {path} begins a cell of over {MAX_CHARS:,} characters. "
                    "Split it, or close its quote."
                ) from error
            raise InputError(
                f'Line {line} of {path} has a stray or unclosed quote ({error}). Inside quoted text, write it as "".'
            ) from error
        finally:
            csv.field_size_limit(limit)
        if row is None:
            return
        if (cells := len(row)) > width > 0 and any(map(str.strip, row[width:])):
            raise InputError(
                f"Line {line} of {path} has {cells} cells, but the header has {width}. "
                f"Put text that holds {delimiter!r} in double quotes. If the file has no header, add one."
            )
        if 0 < cells < width == cells + above - 1 > above > 0:
            raise InputError(
                f"Lines {line - 1} and {line} of {path} look like one row. Put text with a "
                f"line break in double quotes, or end short rows with {delimiter!r}."
            )
        width, above = width or cells, cells or above
        yield row
