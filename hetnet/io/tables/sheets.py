"""Excel workbooks, and which rows of a sheet are its header and its documents, in a workbook or in CSV."""

import io
import logging
import re
import warnings
import zipfile
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import repeat
from pathlib import Path
from typing import Any

import pandas as pd

from hetnet.errors import InputError, listing
from hetnet.graph.table.cells import SHEET, as_text, fold
from hetnet.io.files import byte_blocks, kind_of, reading_as
from hetnet.limits import CELL_BYTES, PARSER_COPIES, check_held, check_unpacked

logger = logging.getLogger("hetnet")

Row = Sequence[Any]

TITLE_ROWS = 20  # how far down the header is looked for
TOTAL = re.compile(r"((grand )?totals?|sum):?\t(?=\D*\d)[\W\d]+")  # a row's filled cells, between tabs


def find_header(rows: Sequence[Row], expected: Collection[str]) -> int:
    """The first row that names an expected column and is wider than the titles above it."""
    wanted = {fold(name) for name in expected}
    filled = [[fold(text[:1000]) for text in map(as_text, row) if text] for row in rows[:TITLE_ROWS]]
    for position, cells in enumerate(filled):
        above = max(map(len, filled[:position]), default=0)
        below_title = above == 1 and (position == 1 or not filled[position - 1])
        if wanted & set(cells) and (above < len(cells) or below_title or len({"id", *wanted} & set(cells)) > 1):
            return position
    return next((position for position, cells in enumerate(filled) if cells), 0)


def note_titles(rows: Iterable[Row], path: Path) -> None:
    """Say which rows above the header were passed over, in case they were documents."""
    if titles := list(filter(None, map(as_text, rows))):
        logger.info("Passed over %s, above the header of %s.", listing(titles, 3), path)


def document_rows(header: Row, rows: Iterable[Row], path: Path) -> Iterator[Row]:
    """The rows below the header, without its repeats, a closing row of totals and the blank rows at the end.

    Other blank rows stay, so that the documents are numbered as they stand in the file.
    """
    names = _names(header)
    # Files that were joined end to end may each begin with a byte-order mark.
    starts = {form.format(cell) for cell in (*header, *names) for form in ("{}", "\ufeff{}", '\ufeff"{}"')}
    starts |= {name.title() for name in names if len(names) > 1}
    last, above, below, repeats = None, 0, 0, 0  # the last filled row, and the blank ones above and below it
    explicit = [""] if len(header) == 1 and kind_of(path) != ".xlsx" else None  # the line "", a missing text in CSV
    for row in rows:
        if not any(map(as_text, row)) and row != explicit:
            below += 1
        elif row[0] in starts and sorted(_names(row)) == sorted(names):
            if _names(row) != names:
                raise InputError(
                    f"{path} repeats its header with the columns in another order: {listing(row)}. "
                    "Keep its parts in separate files, and name them with a pattern such as 'part-*.csv'."
                )
            below, repeats = 0, repeats + 1
        else:
            if above:
                yield from repeat((), above)
            if last is not None:
                yield last
            last, above, below = row, below, 0
    if repeats:
        logger.warning("Passed over %d row(s) of %s that repeat its header.", repeats, path)
    if last is not None and TOTAL.fullmatch("\t".join(_names(last))):
        logger.warning("Passed over the last row of %s, which holds totals: %r.", path, as_text(last)[:60])
    elif last is not None:
        yield from repeat((), above)
        yield last


def to_table(header: Row, rows: Sequence[Row], path: Path) -> pd.DataFrame:
    """A table without the unnamed columns that hold nothing."""
    names = [as_text(cell) for cell in header]
    reach = max(map(len, rows), default=0)
    while len(names) > reach and not names[-1]:
        names.pop()
    width = len(names)
    check_held(path, path.stat().st_size, CELL_BYTES * len(rows) * width)
    body = [row if len(row) == width else [*row, *[""] * width][:width] for row in rows]
    table = pd.DataFrame(body, columns=range(width), dtype=object)
    used = [i for i, name in enumerate(names) if name or any(map(as_text, table[i]))]
    table.attrs[SHEET] = True
    return table[used].set_axis([names[i] or f"column {i + 1}" for i in used], axis=1)


def _names(row: Row) -> list[str]:
    return [name for cell in row if (name := fold(as_text(cell)[:1000]).strip('"'))]


def read_workbook(path: Path, expected: Collection[str]) -> pd.DataFrame:
    """Read the first of the sheets that have the most expected columns."""
    with reading_as(path, ".xlsx"):
        sheets = _read_sheets(io.BytesIO(b"".join(byte_blocks(path))), path)
    tops = {name: find_header(rows, expected) for name, rows in sheets.items() if rows}
    headers = {name: {fold(cell) for cell in sheets[name][top]} for name, top in tops.items()}
    found = {name: sum(fold(column) in header for column in expected) for name, header in headers.items()}
    if not (fitting := [name for name, count in found.items() if count == max(found.values())]):
        return pd.DataFrame()
    if len(fitting) > 1:
        logger.warning("%s has several sheets that fit; only %r is read.", path, fitting[0])
    rows, top = sheets[fitting[0]], tops[fitting[0]]
    note_titles(rows[:top], path)
    return to_table(rows[top], list(document_rows(rows[top], rows[top + 1 :], path)), path)


def _read_sheets(content: io.BytesIO, path: Path) -> dict[str, list[list[Any]]]:
    from openpyxl import load_workbook
    from openpyxl.utils.escape import unescape

    packed, cells, sheets = path.stat().st_size, 0, {}
    xml = sum(part.file_size for part in zipfile.ZipFile(content).infolist())
    check_unpacked(path, packed, PARSER_COPIES * xml)
    check_held(path, packed, xml)
    with warnings.catch_warnings(action="ignore"):  # about styles and drawings, which aren't read
        for sheet in load_workbook(content, read_only=True, data_only=True).worksheets:
            sheet.reset_dimensions()  # they count cells that are only formatted
            rows, width = [], 0
            for row in sheet.iter_rows(values_only=True):
                if filled := max((place for place, cell in enumerate(row, 1) if cell is not None), default=0):
                    width = max(width, filled)
                rows.append(row[:filled])
                check_held(path, packed, CELL_BYTES * (cells + len(rows) * max(width, len(row), 1)))
            while rows and not rows[-1]:
                rows.pop()
            cells += len(rows) * width
            sheets[sheet.title] = [
                [unescape(c) if isinstance(c, str) else "" if c is None else c for c in row] + [""] * (width - len(row))
                for row in rows
            ]
    return sheets
