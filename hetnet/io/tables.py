"""A table in any of the formats that users have, with its values left as they are."""

import os
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd

from hetnet.errors import InputError
from hetnet.graph.cells import from_records
from hetnet.io.binary import read_binary
from hetnet.io.delimited import read_delimited
from hetnet.io.files import PathLike, as_path, check_readable, kind_of, read_text
from hetnet.io.records import read_records

Table: TypeAlias = PathLike | pd.DataFrame | Sequence[str] | Sequence[Mapping[str, Any]]

KINDS = (".csv", ".tsv", ".json", ".jsonl", ".ndjson", ".parquet", ".xlsx", ".txt")
USUAL_COLUMNS = ("id", "text", "title", "name", "description", "label", "labels")


def read_table(source: Table, expected: Collection[str] = ()) -> pd.DataFrame:
    """Read CSV, TSV, JSON, JSON Lines, Parquet, xlsx or one-document-a-line text, gzipped or not.

    Args:
        source: a path; a DataFrame, a Hugging Face `Dataset` and a list of texts or of dictionaries work too.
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
        return read_binary(path, kind, expected)
    text = read_text(path)
    if kind in (".csv", ".tsv"):
        return read_delimited(text, path, expected, "," if kind == ".csv" else "\t")
    if kind == ".txt":
        return pd.DataFrame({"text": text.rstrip().split("\n") if text.strip() else []}, dtype=object)
    return from_records(read_records(text, path, kind != ".json", expected), str(path))
