"""One Parquet file from tables whose columns may change their type on the way."""

import shutil
import tempfile
from collections.abc import Iterable
from contextlib import ExitStack
from datetime import datetime
from itertools import chain
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from hetnet.graph.table.cells import as_text
from hetnet.io.tables.serialise import NESTED, strings, to_json, values

RANKED = pa.list_(pa.struct({"label": pa.string(), "score": pa.float64()}))
TYPES = dict.fromkeys(["id", "label", "name", "source"], pa.string())
TYPES |= {"labels": pa.list_(pa.string()), "confidence": pa.float64(), "top": RANKED}
CONVERSION_ERRORS = (pa.ArrowException, OverflowError, UnicodeError)


def write_parquet(frames: Iterable[pd.DataFrame], path: Path) -> None:
    """Each column gets a type that holds all its cells, or else holds them as text."""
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
