"""Parquet files, unpacked only as far as the limits allow."""

import tempfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import pandas as pd

from hetnet.errors import InputError
from hetnet.graph.table.cells import fold
from hetnet.io.files import byte_blocks, reading_as
from hetnet.limits import BATCH_BYTES, CELL_BYTES, MAX_CHARS, PARSER_COPIES, check_held, check_unpacked

STEP_ROWS = 128  # Few rows are unpacked at a time, since each may repeat a long text.
SUSPECT_RATIO = 10  # A row group that unpacks to this many times its file's size may hold one huge value.


def read_parquet(path: Path, size: int, only: Collection[str] | None = None) -> Iterator[pd.DataFrame]:
    """Yield tables of about `size` rows. With `only`, read just those columns, or the ones they are nested in."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    with reading_as(path, ".parquet"), _seekable(path) as content:
        file, packed = pq.ParquetFile(content, buffer_size=1 << 20, pre_buffer=False), path.stat().st_size
        groups = [file.metadata.row_group(group) for group in range(file.num_row_groups)]
        values = sum(group.column(column).num_values for group in groups for column in range(group.num_columns))
        check_unpacked(path, packed, max(CELL_BYTES * values, sum(group.total_byte_size for group in groups)))
        names = None if only is None else [name for name in file.schema_arrow.names if _leads_to(name, only)]
        parts, rows, unpacked, earlier_rows, earlier_bytes = [], 0, 0, 0, 0
        for number, group in enumerate(groups):  # one reader for all would hold on to what it has read
            step = min(STEP_ROWS, size)
            if group.total_byte_size > SUSPECT_RATIO * packed:
                check_held(path, packed, PARSER_COPIES * group.total_byte_size)
                step = max(1, min(step, BATCH_BYTES // group.total_byte_size))
            for part in file.iter_batches(step, [number], names, use_threads=False):
                check_unpacked(path, packed, unpacked := unpacked + part.get_total_buffer_size())
                if part.get_total_buffer_size() > MAX_CHARS:
                    _check_lengths(part, path)
                parts.append(part)
                rows += len(part)
                if rows - earlier_rows >= size or unpacked - earlier_bytes > BATCH_BYTES:
                    yield _to_frame(pa.Table.from_batches(parts))
                    parts, earlier_rows, earlier_bytes = [], rows, unpacked
        if parts or not rows:
            yield _to_frame(pa.Table.from_batches(parts) if parts else file.schema_arrow.empty_table())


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
        if str(cells.type) in ("string", "large_string") and (pc.max(pc.utf8_length(cells)).as_py() or 0) > MAX_CHARS:
            raise InputError(f"The column {name!r} of {path} has a text of over {MAX_CHARS:,} characters. Split it.")


def _leads_to(column: str, names: Collection[str]) -> bool:
    return any(f"{fold(name)}.".startswith(f"{fold(column)}.") for name in names)


def _to_frame(table: Any) -> pd.DataFrame:
    return table.combine_chunks().to_pandas(
        integer_object_nulls=True, ignore_metadata=True, use_threads=False, maps_as_pydicts="lossy"
    )
