"""Parquet files: read only as far as the limits allow, and written from tables whose types may change on the way."""

import shutil
import tempfile
from collections.abc import Collection, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from datetime import datetime
from itertools import chain
from pathlib import Path
from typing import IO, Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from hetnet.errors import InputError
from hetnet.graph.table.cells import as_text, fold
from hetnet.io.files import byte_blocks, reading_as
from hetnet.io.tables.serialise import NESTED, strings, to_json, values
from hetnet.limits import BATCH_BYTES, CELL_BYTES, MAX_CHARS, PARSER_COPIES, check_held, check_unpacked

STEP_ROWS = 128  # Few rows are unpacked at a time, since each may repeat a long text.
SUSPECT_RATIO = 10  # A row group that unpacks to this many times its file's size may hold one huge value.
RANKED = pa.list_(pa.struct({"label": pa.string(), "score": pa.float64()}))
TYPES = dict.fromkeys(["id", "label", "name", "source"], pa.string())
TYPES |= {"labels": pa.list_(pa.string()), "confidence": pa.float64(), "top": RANKED}
CONVERSION_ERRORS = (pa.ArrowException, OverflowError, UnicodeError)


def read_parquet(path: Path, size: int, only: Collection[str] | None = None) -> Iterator[pd.DataFrame]:
    """Yield tables of about `size` rows. With `only`, read just those columns, or the ones they are nested in."""
    with reading_as(path, ".parquet"), _seekable(path) as content:
        file, packed = pq.ParquetFile(content, buffer_size=1 << 20, pre_buffer=False), path.stat().st_size
        groups = [file.metadata.row_group(group) for group in range(file.num_row_groups)]
        cells = sum(group.column(column).num_values for group in groups for column in range(group.num_columns))
        check_unpacked(path, packed, max(CELL_BYTES * cells, sum(group.total_byte_size for group in groups)))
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
    for name, cells in zip(part.column_names, part.columns, strict=True):
        if str(cells.type) in ("string", "large_string") and (pc.max(pc.utf8_length(cells)).as_py() or 0) > MAX_CHARS:
            raise InputError(f"The column {name!r} of {path} has a text of over {MAX_CHARS:,} characters. Split it.")


def _leads_to(column: str, names: Collection[str]) -> bool:
    return any(f"{fold(name)}.".startswith(f"{fold(column)}.") for name in names)


def _to_frame(table: Any) -> pd.DataFrame:
    return table.combine_chunks().to_pandas(
        integer_object_nulls=True, ignore_metadata=True, use_threads=False, maps_as_pydicts="lossy"
    )


def write_parquet(frames: Iterable[pd.DataFrame], path: Path) -> None:
    """Write the tables as one file. Each column gets a type that holds all its cells, or else holds them as text."""
    tables = (pa.table({str(name): _to_arrow(frame[name]) for name in frame.columns}) for frame in frames)
    first = next(tables)
    with ExitStack() as stack:
        writer = stack.enter_context(pq.ParquetWriter(path, first.schema))
        for table in chain([first], tables):
            if any(_is_narrow(field, table) for field in writer.schema):  # rare, so all is written again
                writer.close()
                with path.open("rb") as written, tempfile.TemporaryFile(dir=path.parent) as copy:
                    shutil.copyfileobj(written, copy)
                    earlier = pq.ParquetFile(copy)
                    schema = pa.schema([_widened(field, table, earlier) for field in writer.schema])
                    writer = stack.enter_context(pq.ParquetWriter(path, schema))
                    for group in map(earlier.read_row_group, range(earlier.num_row_groups)):
                        writer.write_table(_converted(group, schema))
            writer.write_table(_converted(table, writer.schema))


def _to_arrow(column: pd.Series) -> Any:
    if column.dtype == object and pd.api.types.infer_dtype(column) in ("date", "datetime"):
        times = column.dropna()  # Arrow would cut them all down to the first one's kind
        if len({(isinstance(time, datetime), getattr(time, "tzinfo", None) is None) for time in times}) > 1:
            return _as_strings(values(column))
    try:
        array = pa.array(column, TYPES.get(str(column.name)), from_pandas=True)
    except CONVERSION_ERRORS:  # a kept column of mixed types
        return _as_strings(values(column))
    return _as_strings(values(column)) if "struct<>" in str(array.type) else array  # Parquet has no empty objects


def _as_strings(cells: list[Any]) -> Any:
    return strings(to_json(v) if isinstance(v, NESTED) else as_text(v) or None for v in cells).cast(pa.string())


def _is_narrow(field: Any, table: Any) -> bool:
    return _common(field.type, [table[field.name]]) != field.type


def _widened(field: Any, table: Any, earlier: Any) -> Any:
    groups = map(earlier.read_row_group, range(earlier.num_row_groups))
    columns = (group[field.name] for group in chain([table], groups))
    return field.with_type(_common(field.type, columns)) if _is_narrow(field, table) else field


def _common(kind: Any, columns: Iterable[Any]) -> Any:
    """Find an Arrow type that holds both `kind` and these columns without losing a digit."""
    try:
        for column in columns:
            if column.type != kind:
                both = [pa.schema({"": kind}), pa.schema({"": column.type})]
                kind = pa.unify_schemas(both, promote_options="permissive").types[0]
                _cast(column, kind)
    except CONVERSION_ERRORS:
        return kind if pa.types.is_large_string(kind) else pa.string()
    return kind


def _converted(table: Any, schema: Any) -> Any:
    return pa.table([_cast(table[field.name], field.type) for field in schema], schema=schema)


def _cast(column: Any, kind: Any) -> Any:
    if column.type == kind:
        return column
    cells, texts = column.to_pylist(), (pa.string(), pa.large_string())
    return _as_strings(cells).cast(kind) if kind in texts and column.type not in texts else pa.array(cells, kind)
