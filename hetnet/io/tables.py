"""A table in any of the formats that users have, with its values left as they are."""

import io
import logging
import os
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd

from hetnet.errors import InputError, first_line
from hetnet.graph.cells import find_column, from_records
from hetnet.io.delimited import find_header, read_delimited, to_table
from hetnet.io.files import PathLike, as_path, check_readable, kind_of, parse_json, read_bytes, read_text

logger = logging.getLogger("hetnet")

Table: TypeAlias = PathLike | pd.DataFrame | Sequence[str] | Sequence[Mapping[str, Any]]

KINDS = (".csv", ".tsv", ".json", ".jsonl", ".ndjson", ".parquet", ".xlsx", ".txt")
USUAL_COLUMNS = ("id", "text", "title", "name", "description", "label", "labels")


def read_table(source: Table, expected: Collection[str] = ()) -> pd.DataFrame:
    """Read CSV, TSV, JSON, JSON Lines, Parquet, xlsx or one-document-a-line text, gzipped or not.

    Args:
        source: a path; a DataFrame and a list of texts or of dictionaries work too.
        expected: some of the columns, by which a header below a title is recognised.
    """
    if isinstance(source, pd.DataFrame):
        return source
    if isinstance(source, str | os.PathLike):
        return _read_file(as_path(source), expected or USUAL_COLUMNS)
    return from_records(source, "The documents")


def _read_file(path: Path, expected: Collection[str]) -> pd.DataFrame:
    check_readable(path)
    kind = kind_of(path)
    if kind not in KINDS:
        raise InputError(f"Can't tell the format of {path}. Its name must end in one of {', '.join(KINDS)}.")
    if kind in (".parquet", ".xlsx"):
        return _read_binary(path, kind, expected)
    text = read_text(path)
    if kind in (".csv", ".tsv"):
        return read_delimited(text, path, expected, "," if kind == ".csv" else "\t")
    if kind == ".txt":
        return pd.DataFrame({"text": text.rstrip().split("\n") if text.strip() else []}, dtype=object)
    return from_records(_unwrap(parse_json(text, path, lines=kind != ".json")), str(path))


def _read_binary(path: Path, kind: str, expected: Collection[str]) -> pd.DataFrame:
    content = io.BytesIO(read_bytes(path))
    try:
        if kind == ".parquet":
            import pyarrow.parquet as pq

            return pq.read_table(content).to_pandas(integer_object_nulls=True, ignore_metadata=True)
        sheets = pd.read_excel(content, None, header=None, dtype=object, na_filter=False, engine="openpyxl")
    except Exception as error:  # neither library has one error for a damaged file
        raise InputError(f"{path} isn't a readable {kind} file ({first_line(error)}). Export it again.") from error
    tables = [to_table(rows[find_header(rows, expected) :]) for rows in map(_rows, sheets.values())]
    fitting = [t for t in tables if any(find_column(t, name) is not None for name in expected)]
    if len(fitting) > 1:
        names = [name for name, t in zip(sheets, tables, strict=True) if any(t is f for f in fitting)]
        logger.warning("%s has several sheets that fit; only %r is read.", path, names[0])
    return (fitting or tables)[0]


def _rows(sheet: pd.DataFrame) -> list[list[Any]]:
    return sheet.to_numpy().tolist()


def _unwrap(value: Any) -> Any:
    """The records of an API's answer, such as {"items": [...]}, or of a table stored by column."""
    if not isinstance(value, dict):
        return value
    lists = [v for v in value.values() if isinstance(v, list) and v and isinstance(v[0], dict)]
    if len(lists) == 1 and not {"text", "id"} & value.keys():
        return lists[0]
    shapes = {(type(cells), len(cells)) if isinstance(cells, dict | list) else None for cells in value.values()}
    if len(shapes) == 1 and None not in shapes:
        return pd.DataFrame(value, dtype=object).to_dict("records")
    return [value]
