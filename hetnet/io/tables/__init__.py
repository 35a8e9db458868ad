"""A table in any of the formats that users have, with its values left as they are."""

import os
import sys
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import chain, repeat
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from hetnet.errors import InputError, check_count, listing
from hetnet.graph.table.cells import LISTS, fold, from_records, merge_spellings
from hetnet.io.files import JSON_KINDS, check_encoding, check_readable, kind_of, text_blocks
from hetnet.io.tables.delimited import read_delimited
from hetnet.io.tables.json_records import read_records
from hetnet.io.tables.shards import files_of, partition_of
from hetnet.io.tables.sheets import read_workbook
from hetnet.limits import CELL_BYTES, MAX_DEPTH, ROW_BYTES, Meter, check_held
from hetnet.storage.paths import PathLike, as_path

type Table = PathLike | pd.DataFrame | Sequence[str] | Sequence[Mapping[str, Any]]

KINDS = (".csv", ".tsv", *JSON_KINDS, ".parquet", ".xlsx", ".txt")
USUAL_COLUMNS = ("id", "text", "title", "name", "description", "label", "labels")
BATCH_ROWS = 32_768  # rows
MEASURED_ROWS = 9  # rows of a batch by which its memory is estimated


def read_table(source: Table, expected: Collection[str] = (), *, encoding: str | None = None) -> pd.DataFrame:
    """Read CSV, TSV, JSON, JSON Lines, Parquet, xlsx or text with one document a line, gzipped or not.

    Values are left as they are, so the CSV cells `007` and `NA` stay strings.

    Args:
        source: A file, a folder of Parquet shards, a glob pattern, a DataFrame, a Hugging Face `Dataset`,
            or a list of texts or of dictionaries.
        expected: Some of the columns' names, which help to find a header that stands below a title.
        encoding: The encoding of text files that are neither UTF-8 nor UTF-16 with a byte-order mark.
    """
    if isinstance(source, pd.DataFrame):
        return source
    if not isinstance(source, str | os.PathLike):
        return from_records(source, "The documents")
    tables, held, path = [], 0, as_path(source)
    packed = sum(map(os.path.getsize, filter(os.path.isfile, files_of(path))))
    for table in read_batches(path, expected, encoding=encoding):
        check_held(path, packed, held := held + _memory(table))
        tables.append(table)
    return join(tables)


def read_batches(
    source: Table,
    expected: Collection[str] = (),
    *,
    rows: int | None = None,
    only: Collection[str] | None = None,
    encoding: str | None = None,
) -> Iterator[pd.DataFrame]:
    """Read a table that needn't fit in memory, and yield it in one batch or more.

    The batches may differ in their columns and types, as the records of a JSON file do.

    Args:
        source: Anything that `read_table` takes.
        expected: As in `read_table`.
        rows: Roughly how many rows a batch holds.
        only: The columns that are needed. A Parquet file's other columns are then left unread.
        encoding: As in `read_table`.
    """
    check_count(rows := BATCH_ROWS if rows is None else rows, "rows")
    if not isinstance(source, str | os.PathLike):
        yield from slices(read_table(source), rows)
        return
    files = files_of(source := as_path(source))
    check_encoding(encoding)
    held, size, given, spellings = list[pd.DataFrame](), 0, False, dict[str, str]()
    for path in files:
        for number, table in enumerate(_read_file(path, expected or USUAL_COLUMNS, rows, only, encoding)):
            if number and held:  # only a file's last batch waits for more rows: earlier ones may be short but large
                yield join(held)
                held, size, given = [], 0, True
            table = _respell_columns(table, spellings, path) if len(files) > 1 else table
            partition = {name: value for name, value in partition_of(path, source) if name not in table}
            held.append(table.assign(**partition) if partition else table)
            if 2 * (size := size + len(table)) > rows:  # small shards go together
                yield join(held)
                held, size, given = [], 0, True
    if size or not given:
        yield join(held)


def slices(table: pd.DataFrame, rows: int) -> Iterator[pd.DataFrame]:
    """Split a table into at least one batch, each with its rows numbered from 0."""
    return (table.iloc[start : start + rows].reset_index(drop=True) for start in range(0, len(table) or 1, rows))


def join(batches: Iterable[pd.DataFrame]) -> pd.DataFrame:
    """Concatenate tables with any columns, without converting values where the columns' types differ."""
    tables = list(batches)
    if len(tables) < 2:
        return tables[0] if tables else pd.DataFrame()
    if not all(table.dtypes.equals(tables[0].dtypes) for table in tables):
        keyed = [table.set_axis(_unique_names(table), axis=1) for table in tables]
        types = pd.DataFrame([table.dtypes.astype(str) for table in keyed]).nunique(dropna=False)
        mixed = [table.astype({key: object for key in table if types[key] > 1}) for table in keyed]
        joined = pd.concat(mixed, ignore_index=True)
        return merge_spellings(joined.set_axis([key.partition(":")[2] for key in joined], axis=1))
    return pd.concat(tables, ignore_index=True)


def rereadable(source: Table, expected: Collection[str] = (), *, encoding: str | None = None) -> Table:
    """Return a source that can be read repeatedly: a path, or the table of a workbook, a pipe or a list."""
    if isinstance(source, str | os.PathLike):
        path = as_path(source)
        if all(file.is_file() and kind_of(file) != ".xlsx" for file in files_of(path)):
            return path
    return read_table(source, expected, encoding=encoding)


def _memory(table: pd.DataFrame) -> int:
    """About how many bytes the table takes, judged by a typical row."""
    rows = table.iloc[:: len(table) // MEASURED_ROWS + 1].to_numpy(object)
    return len(table) * (ROW_BYTES + int(np.median([sum(map(_size, row)) for row in rows] or [0])))


def _size(value: Any, depth: int = 0) -> int:
    if isinstance(value, (dict, *LISTS)) and depth < MAX_DEPTH:
        items = value.values() if isinstance(value, dict) else value
        return sys.getsizeof(value) + sum(_size(item, depth + 1) for item in items)
    return CELL_BYTES + (sys.getsizeof(value) if isinstance(value, str | bytes) and len(value) > 1 else 0)


def _respell_columns(table: pd.DataFrame, spellings: dict[str, str], path: Path) -> pd.DataFrame:
    """One file's part of a table, with its columns spelt as they first were."""
    folded = [fold(name) for name in table.columns]
    if folded and spellings and spellings.keys().isdisjoint(folded):
        raise InputError(
            f"{path} has none of the columns of the files before it: {listing(list(spellings.values()))}. "
            "Each file needs its own header."
        )
    pairs = zip(folded, table.columns, strict=True)
    return table.set_axis([spellings.setdefault(k, n) if folded.count(k) == 1 else n for k, n in pairs], axis=1)


def _unique_names(table: pd.DataFrame) -> list[str]:
    """Prefix each column's name with a counter, so that repeated names become unique."""
    names = pd.Series(map(str, table.columns), dtype=object)
    return [f"{count}:{name}" for count, name in zip(names.groupby(names).cumcount(), names, strict=True)]


def _read_file(
    path: Path, expected: Collection[str], rows: int, only: Collection[str] | None, encoding: str | None
) -> Iterator[pd.DataFrame]:
    check_readable(path)
    kind = kind_of(path)
    if kind not in KINDS:
        raise InputError(f"Can't tell the format of {path}. Its name must end in one of {', '.join(KINDS)}.")
    if kind == ".parquet":
        from hetnet.io.tables.parquet import read_parquet

        return read_parquet(path, rows, only)
    if kind == ".xlsx":
        return slices(read_workbook(path, expected), rows)
    blocks = partial(text_blocks, path, encoding)
    if kind in (".csv", ".tsv"):
        again = blocks if path.is_file() else list(blocks()).copy  # a pipe is read once
        return read_delimited(again, path, expected, "," if kind == ".csv" else "\t", rows)
    if kind == ".txt":
        return _read_lines(blocks(), path, rows)
    return read_records(blocks(), path, kind != ".json", expected, rows)


def _read_lines(blocks: Iterator[str], path: Path, rows: int) -> Iterator[pd.DataFrame]:
    def documents() -> Iterator[str]:
        blank = 0  # lines, which count only if more text follows
        for block in map(meter.add, blocks):
            lines = block.removesuffix("\n").split("\n")
            filled = block.count("\n", 0, len(block.rstrip())) + (not block.isspace())
            if filled:
                yield from chain(repeat("", blank), lines[:filled])
            blank = len(lines) - filled + (0 if filled else blank)

    batches = (meter := Meter(path, "")).batches(documents(), rows)
    for batch in chain([next(batches, [])], batches):
        yield pd.DataFrame({"text": batch}, dtype=object)
