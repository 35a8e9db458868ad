"""Parquet files and workbooks, unpacked only as far as the limits allow."""

import io
import logging
import warnings
import zipfile
from collections.abc import Collection
from pathlib import Path
from typing import Any

import pandas as pd

from hetnet.errors import InputError, first_line
from hetnet.graph.cells import find_column
from hetnet.io.delimited import find_header, to_table
from hetnet.io.files import read_bytes
from hetnet.limits import CELL, check_unpacked

logger = logging.getLogger("hetnet")

ROWS = 128  # of Parquet at a time, since each may repeat a long text


def read_binary(path: Path, kind: str, expected: Collection[str]) -> pd.DataFrame:
    """The table in a `.parquet` or `.xlsx` file; of several sheets, the first with most expected columns."""
    content = io.BytesIO(read_bytes(path))
    try:
        if kind == ".parquet":
            return _read_parquet(content, path)
        sheets = _read_sheets(content, path)
    except (InputError, MemoryError):
        raise
    except Exception as error:  # neither library has one error for a damaged file
        raise InputError(f"{path} isn't a readable {kind} file ({first_line(error)}). Export it again.") from error
    tables = {name: to_table(rows[find_header(rows, expected) :]) for name, rows in sheets.items()}
    found = {name: sum(find_column(table, column) is not None for column in expected) for name, table in tables.items()}
    fitting = [name for name, count in found.items() if count == max(found.values()) > 0]
    if len(fitting) > 1:
        logger.warning("%s has several sheets that fit; only %r is read.", path, fitting[0])
    return tables[fitting[0]] if fitting else next(iter(tables.values()), pd.DataFrame())


def _read_parquet(content: io.BytesIO, path: Path) -> pd.DataFrame:
    import pyarrow as pa
    import pyarrow.parquet as pq

    file, packed = pq.ParquetFile(content), path.stat().st_size
    groups = [file.metadata.row_group(group) for group in range(file.num_row_groups)]
    values = sum(group.column(column).num_values for group in groups for column in range(group.num_columns))
    check_unpacked(path, packed, max(CELL * values, sum(group.total_byte_size for group in groups)))
    batches, unpacked = [], 0
    for batch in file.iter_batches(ROWS, use_threads=False):
        batches.append(batch)
        check_unpacked(path, packed, unpacked := unpacked + batch.get_total_buffer_size())
    table = pa.Table.from_batches(batches, file.schema_arrow)
    return table.to_pandas(integer_object_nulls=True, ignore_metadata=True)


def _read_sheets(content: io.BytesIO, path: Path) -> dict[str, list[list[Any]]]:
    from openpyxl import load_workbook
    from openpyxl.utils.escape import unescape

    packed, cells, sheets = path.stat().st_size, 0, {}
    check_unpacked(path, packed, sum(part.file_size for part in zipfile.ZipFile(content).infolist()))
    with warnings.catch_warnings(action="ignore"):  # about styles and drawings, which aren't read
        for sheet in load_workbook(content, read_only=True, data_only=True).worksheets:
            sheet.reset_dimensions()  # they count cells that are only formatted
            rows, width = [], 0
            for row in sheet.iter_rows(values_only=True):
                if filled := max((place for place, cell in enumerate(row, 1) if cell is not None), default=0):
                    width = max(width, filled)
                rows.append(row[:filled])
                check_unpacked(path, packed, CELL * (cells + len(rows) * max(width, len(row), 1)))
            while rows and not rows[-1]:
                rows.pop()
            cells += len(rows) * width
            sheets[sheet.title] = [
                [unescape(c) if isinstance(c, str) else "" if c is None else c for c in row] + [""] * (width - len(row))
                for row in rows
            ]
    return sheets
