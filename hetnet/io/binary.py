"""Parquet files and workbooks, unpacked only as far as the limits allow."""

import io
import logging
import tempfile
import warnings
import zipfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import pandas as pd

from hetnet.errors import InputError, first_line
from hetnet.graph.cells import find_column, fold
from hetnet.io.delimited import find_header, to_table
from hetnet.io.files import byte_blocks, read_bytes
from hetnet.limits import CELL, check_unpacked

logger = logging.getLogger("hetnet")

ROWS = 128  # of Parquet at a time, since each may repeat a long text


def read_parquet(path: Path, size: int, only: Collection[str] | None = None) -> Iterator[pd.DataFrame]:
    """Tables of about `size` rows; with `only`, of just the columns in which `find_column` would look for those."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    with _readable(path, ".parquet"), _seekable(path) as content:
        file, packed = pq.ParquetFile(content, buffer_size=1 << 20, pre_buffer=False), path.stat().st_size
        groups = [file.metadata.row_group(group) for group in range(file.num_row_groups)]
        values = sum(group.column(column).num_values for group in groups for column in range(group.num_columns))
        check_unpacked(path, packed, max(CELL * values, sum(group.total_byte_size for group in groups)))
        names = None if only is None else [name for name in file.schema_arrow.names if _leads_to(name, only)]
        parts, rows, unpacked = [], 0, 0
        for group in range(file.num_row_groups):  # one reader for all would hold on to what it has read
            for part in file.iter_batches(min(ROWS, size), [group], names, use_threads=False):
                check_unpacked(path, packed, unpacked := unpacked + part.get_total_buffer_size())
                parts.append(part)
                rows += len(part)
                if len(parts) * min(ROWS, size) >= size:
                    yield _to_frame(pa.Table.from_batches(parts))
                    parts = []
        if parts or not rows:
            yield _to_frame(pa.Table.from_batches(parts) if parts else file.schema_arrow.empty_table())


def read_workbook(path: Path, expected: Collection[str]) -> pd.DataFrame:
    """Of an `.xlsx` file's sheets, the first with most expected columns."""
    with _readable(path, ".xlsx"):
        sheets = _read_sheets(io.BytesIO(read_bytes(path)), path)
    tables = {name: to_table(rows[find_header(rows, expected) :]) for name, rows in sheets.items()}
    found = {name: sum(find_column(table, column) is not None for column in expected) for name, table in tables.items()}
    fitting = [name for name, count in found.items() if count == max(found.values()) > 0]
    if len(fitting) > 1:
        logger.warning("%s has several sheets that fit; only %r is read.", path, fitting[0])
    return tables[fitting[0]] if fitting else next(iter(tables.values()), pd.DataFrame())


@contextmanager
def _readable(path: Path, kind: str) -> Iterator[None]:
    try:
        yield
    except (InputError, MemoryError):
        raise
    except Exception as error:  # neither library has one error for a damaged file
        raise InputError(f"{path} isn't a readable {kind} file ({first_line(error)}). Export it again.") from error


@contextmanager
def _seekable(path: Path) -> Iterator[IO[bytes]]:
    """Parquet is read from its end, so a gzipped file or a pipe goes to a temporary file first."""
    direct = path.is_file() and path.suffix.lower() != ".gz"
    with path.open("rb") if direct else tempfile.TemporaryFile() as file:
        if not direct:
            file.writelines(byte_blocks(path))
        yield file


def _leads_to(column: str, names: Collection[str]) -> bool:
    return any(f"{fold(name)}.".startswith(f"{fold(column)}.") for name in names)


def _to_frame(table: Any) -> pd.DataFrame:
    return table.combine_chunks().to_pandas(integer_object_nulls=True, ignore_metadata=True, use_threads=False)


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
