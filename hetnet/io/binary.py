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
from hetnet.graph.cells import fold
from hetnet.io.files import byte_blocks, read_bytes
from hetnet.io.sheet import document_rows, find_header, note_titles, to_table
from hetnet.limits import BATCH_BYTES, CELL, DOCUMENT, check_held, check_unpacked

logger = logging.getLogger("hetnet")

ROWS = 128  # of Parquet at a time, since each may repeat a long text
TIGHT = 10  # times its file's size: a row group that unpacks to more may hold one huge value, so is read with care
COPIES = 3  # of unpacked Parquet or XML that are in memory while it is parsed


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
        parts, rows, unpacked, earlier_rows, earlier_bytes = [], 0, 0, 0, 0
        for number, group in enumerate(groups):  # one reader for all would hold on to what it has read
            step = min(ROWS, size)
            if group.total_byte_size > TIGHT * packed:
                check_held(path, packed, COPIES * group.total_byte_size)
                step = max(1, min(step, BATCH_BYTES // group.total_byte_size))
            for part in file.iter_batches(step, [number], names, use_threads=False):
                check_unpacked(path, packed, unpacked := unpacked + part.get_total_buffer_size())
                if part.get_total_buffer_size() > DOCUMENT:
                    _check_lengths(part, path)
                parts.append(part)
                rows += len(part)
                if rows - earlier_rows >= size or unpacked - earlier_bytes > BATCH_BYTES:
                    yield _to_frame(pa.Table.from_batches(parts))
                    parts, earlier_rows, earlier_bytes = [], rows, unpacked
        if parts or not rows:
            yield _to_frame(pa.Table.from_batches(parts) if parts else file.schema_arrow.empty_table())


def read_workbook(path: Path, expected: Collection[str]) -> pd.DataFrame:
    """Of an `.xlsx` file's sheets, the first with most expected columns."""
    with _readable(path, ".xlsx"):
        sheets = _read_sheets(io.BytesIO(read_bytes(path)), path)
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


def _check_lengths(part: Any, path: Path) -> None:
    import pyarrow.compute as pc

    for name, cells in zip(part.column_names, part.columns, strict=True):
        if str(cells.type) in ("string", "large_string") and (pc.max(pc.utf8_length(cells)).as_py() or 0) > DOCUMENT:
            raise InputError(f"The column {name!r} of {path} has a text of over {DOCUMENT:,} characters. Split it.")


def _leads_to(column: str, names: Collection[str]) -> bool:
    return any(f"{fold(name)}.".startswith(f"{fold(column)}.") for name in names)


def _to_frame(table: Any) -> pd.DataFrame:
    return table.combine_chunks().to_pandas(
        integer_object_nulls=True, ignore_metadata=True, use_threads=False, maps_as_pydicts="lossy"
    )


def _read_sheets(content: io.BytesIO, path: Path) -> dict[str, list[list[Any]]]:
    from openpyxl import load_workbook
    from openpyxl.utils.escape import unescape

    packed, cells, sheets = path.stat().st_size, 0, {}
    xml = sum(part.file_size for part in zipfile.ZipFile(content).infolist())
    check_unpacked(path, packed, COPIES * xml)
    check_held(path, packed, xml)
    with warnings.catch_warnings(action="ignore"):  # about styles and drawings, which aren't read
        for sheet in load_workbook(content, read_only=True, data_only=True).worksheets:
            sheet.reset_dimensions()  # they count cells that are only formatted
            rows, width = [], 0
            for row in sheet.iter_rows(values_only=True):
                if filled := max((place for place, cell in enumerate(row, 1) if cell is not None), default=0):
                    width = max(width, filled)
                rows.append(row[:filled])
                check_held(path, packed, CELL * (cells + len(rows) * max(width, len(row), 1)))
            while rows and not rows[-1]:
                rows.pop()
            cells += len(rows) * width
            sheets[sheet.title] = [
                [unescape(c) if isinstance(c, str) else "" if c is None else c for c in row] + [""] * (width - len(row))
                for row in rows
            ]
    return sheets
