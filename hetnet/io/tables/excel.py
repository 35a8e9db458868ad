"""Excel workbooks, unpacked only as far as the limits allow."""

import io
import logging
import warnings
import zipfile
from collections.abc import Collection
from pathlib import Path
from typing import Any

import pandas as pd

from hetnet.graph.table.cells import fold
from hetnet.io.files import byte_blocks, reading_as
from hetnet.io.tables.sheet_rows import document_rows, find_header, note_titles, to_table
from hetnet.limits import CELL_BYTES, PARSER_COPIES, check_held, check_unpacked

logger = logging.getLogger("hetnet")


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
