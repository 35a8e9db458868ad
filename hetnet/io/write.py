"""Predictions to CSV, TSV, JSON, JSON Lines, Parquet or a research folder's `out.txt`."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from hetnet.errors import InputError
from hetnet.io.files import JSON_KINDS, kind_of, same_file, writing_text
from hetnet.io.folders import input_files, is_folder
from hetnet.io.folders.out_txt import answer_lines
from hetnet.io.tables import BATCH_ROWS, slices
from hetnet.io.tables.serialise import json_cells, json_objects, run_together, sheet_lines
from hetnet.io.tables.shards import files_of, managed_table, would_include
from hetnet.storage.atomic import check_writable, replacing
from hetnet.storage.manifest import MANIFEST, holds_model
from hetnet.storage.paths import PathLike, as_path

if TYPE_CHECKING:
    from hetnet.methods.predictions import Predictions

KINDS = (".csv", ".tsv", *JSON_KINDS, ".parquet", ".txt")


def check_output(path: Path, inputs: Iterable[Path] = ()) -> None:
    """Raise unless predictions could be written there, without replacing one of the inputs.

    A corpus folder stands for the files that it is read from. Those of plain text are spared even if it isn't named.
    """
    path, inputs = as_path(path), list(inputs)
    named = [*inputs, *filter(is_folder, path.absolute().parents[:2] if kind_of(path) == ".txt" else ())]
    files = (file for source in named for file in (input_files(source) if is_folder(source) else files_of(source)))
    if any(same_file(path, file) for file in files):
        raise InputError(f"The output {path} is also an input, and would be lost. Name another file.")
    if among := [source for source in inputs if would_include(source, path)]:
        raise InputError(f"The output {path} would be one of the shards of {among[0]}. Choose another place.")
    if table := managed_table([path.absolute()]):
        raise InputError(f"Can't write {path}: {table}, which wouldn't know of the file. Choose another place.")
    if path.name == MANIFEST and holds_model(path.parent):
        raise InputError(f"The output {path} is part of a saved model, which would be lost. Name another file.")
    if kind_of(path) not in KINDS or path.name.lower().endswith(".parquet.gz"):
        raise InputError(f"Can't tell how to write {path}. End its name in .csv, .tsv, .json, .jsonl or .parquet.")
    check_writable(path)


def write(predictions: "Predictions | pd.DataFrame", path: PathLike) -> None:
    """Write predictions to a file. A failure leaves an existing file as it was.

    Args:
        predictions: What `predict` returned, or any DataFrame.
        path: A name that ends in `.csv`, `.tsv`, `.json`, `.jsonl`, `.parquet` or `.txt` (a line for each document,
            as in the original implementations' `out.txt`). Add `.gz` to compress any of these but Parquet.
    """
    if isinstance(predictions, pd.DataFrame):
        write_batches(slices(predictions, BATCH_ROWS), path)
    else:
        write_batches((part.to_frame(arrow=True) for part in predictions.split(BATCH_ROWS)), path)


def write_batches(frames: Iterable[pd.DataFrame], path: PathLike) -> None:
    """Write tables with the same columns as one file, which is replaced only after the last table."""
    path = as_path(path)
    check_output(path)
    kind = kind_of(path)
    if kind == ".parquet":
        from hetnet.io.tables.parquet import write_parquet

        with replacing(path) as scratch:
            write_parquet(frames, scratch)
        return
    with writing_text(path) as file:
        if kind == ".txt":
            file.writelines(answer_lines(frames, path))
        elif kind in (".csv", ".tsv"):
            file.writelines(sheet_lines(frames, "," if kind == ".csv" else "\t"))
        else:
            file.writelines(_json(frames, array=kind == ".json"))


def _json(frames: Iterable[pd.DataFrame], array: bool) -> Iterator[str]:
    joint, before = ",\n" if array else "\n", ""
    yield "[\n" if array else ""
    for frame in frames:
        if frame.size:
            objects = json_objects({str(name): json_cells(column) for name, column in frame.items()})
            yield from (before, run_together(objects, joint))
            before = joint
    yield "\n]\n" if array else before
