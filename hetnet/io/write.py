"""Predictions to CSV, TSV, JSON, JSON Lines, Parquet or a research folder's `out.txt`."""

import csv
import json
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import pyarrow as pa

from hetnet.errors import InputError
from hetnet.graph.cells import LISTS, as_text
from hetnet.graph.schema import OUTPUT_COLUMNS
from hetnet.io.delimited import escape
from hetnet.io.files import PathLike, as_path, kind_of, same_file, writing_text
from hetnet.io.folders import input_files, is_folder
from hetnet.io.folders.answers import answer_lines
from hetnet.storage.atomic import check_writable, replacing
from hetnet.storage.manifest import MANIFEST, holds_model

if TYPE_CHECKING:
    from hetnet.methods.predictions import Predictions

KINDS = (".csv", ".tsv", ".json", ".jsonl", ".ndjson", ".parquet", ".txt")
RANKED = pa.list_(pa.struct({"label": pa.string(), "score": pa.float64()}))
TYPES = dict(zip(OUTPUT_COLUMNS, [*[pa.string()] * 3, pa.list_(pa.string()), pa.float64(), RANKED], strict=True))


def check_output(path: Path, inputs: Iterable[Path] = ()) -> None:
    """Raise unless predictions could be written there, without replacing one of the inputs.

    A corpus folder stands for the files that it is read from. Those of plain text are spared even if it isn't named.
    """
    inputs = [*inputs, *(path.absolute().parents[:2] if kind_of(path) == ".txt" else ())]
    files = (file for source in inputs for file in (input_files(source) if is_folder(source) else [source]))
    if any(same_file(path, file) for file in files):
        raise InputError(f"The output {path} is also an input, and would be lost. Name another file.")
    if path.name == MANIFEST and holds_model(path.parent):
        raise InputError(f"The output {path} is part of a saved model, which would be lost. Name another file.")
    if kind_of(path) not in KINDS or path.name.lower().endswith(".parquet.gz"):
        raise InputError(f"Can't tell how to write {path}. End its name in .csv, .tsv, .json, .jsonl or .parquet.")
    check_writable(path)


def write(predictions: "Predictions | pd.DataFrame", path: PathLike) -> None:
    """Write in the format that the extension names; a failure leaves an existing file as it was."""
    path = as_path(path)
    check_output(path)
    frame = predictions if isinstance(predictions, pd.DataFrame) else predictions.to_frame()
    kind = kind_of(path)
    if kind == ".parquet":
        import pyarrow.parquet as pq

        with replacing(path) as scratch:
            pq.write_table(pa.table({str(name): _to_arrow(frame[name]) for name in frame.columns}), scratch)
        return
    names = [str(name) for name in frame.columns]
    rows = zip(*(_values(frame[name]) for name in frame.columns), strict=True)
    with writing_text(path) as file:
        if kind == ".txt":
            file.writelines(map("{}\n".format, answer_lines(frame, path)))
        elif kind in (".csv", ".tsv"):
            writer = csv.writer(file, delimiter="," if kind == ".csv" else "\t")
            writer.writerow(map(escape, names))
            writer.writerows(map(_to_cell, row) for row in rows)
        else:
            lines = (_to_json(dict(zip(names, row, strict=True))) for row in rows)
            file.writelines(["[\n", ",\n".join(lines), "\n]\n"] if kind == ".json" else map("{}\n".format, lines))


def _values(column: pd.Series) -> list[Any]:
    return column.astype(object).where(column.notna(), None).tolist()


def _to_cell(value: Any) -> Any:
    return _to_json(value) if isinstance(value, (dict, *LISTS)) else escape(value)


def _unusual(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    return list(value) if isinstance(value, LISTS) else as_text(value)


def _to_json(value: Any) -> str:
    # These three are line ends to `str.splitlines` and to JavaScript.
    text = _ENCODER.encode(value)
    return text.replace("\u2028", "\\u2028").replace("\u2029", "\\u2029").replace("\x85", "\\u0085")


_ENCODER = json.JSONEncoder(ensure_ascii=False, default=_unusual)


def _to_arrow(column: pd.Series) -> Any:
    try:
        return pa.array(column, TYPES.get(str(column.name)), from_pandas=True)
    except (pa.ArrowException, OverflowError, UnicodeError):  # a kept column of mixed types
        cells = [_to_json(v) if isinstance(v, (dict, *LISTS)) else as_text(v) or None for v in _values(column)]
        return pa.array(cells, pa.string())
