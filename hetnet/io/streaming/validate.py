"""A first pass over documents that don't fit in memory, so that a fault in the last row shows before slow work."""

import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, islice
from pathlib import Path

import numpy as np
import pandas as pd
import xxhash
from numpy.typing import NDArray

from hetnet.errors import InputError
from hetnet.graph.table.cells import as_texts, find_column, require_column, without_blank_rows
from hetnet.graph.table.corpus import SHOWN_IDS, as_ids, check_absent, filled_ids, is_bare, repeated_ids, select_columns
from hetnet.graph.table.schema import Names, Schema, as_names
from hetnet.io.streaming.notices import held_back
from hetnet.io.tables import Table, read_batches, rereadable

BUCKETS = 256  # The ids' hashes are spread over this many files, of which one at a time is in memory.


@dataclass(frozen=True)
class Scan:
    """Documents that were checked and counted. `schema.keep` holds the columns that go to the output."""

    source: Table
    schema: Schema
    expected: list[str]
    rows: int
    numbered: bool  # The rows are numbered, since the id column is absent.
    bare: bool  # The source is plain text, without columns of its own.
    encoding: str | None = None

    def batches(self, rows: int | None = None) -> Iterator[tuple[int, pd.DataFrame]]:
        """Yield each batch's first row number, and its table with exactly the schema's columns."""
        start, schema = 0, self.schema
        only = None if self.bare else schema.columns
        for table in read_batches(self.source, self.expected, rows=rows, only=only, encoding=self.encoding):
            table = without_blank_rows(table, schema.id) if schema.id else table
            table = select_columns(table.assign(**{schema.text[0]: table["text"]}) if self.bare else table, schema)
            if schema.id and self.numbered:
                table[schema.id] = as_texts(np.arange(start, start + len(table)))
            if len(table):
                yield start, table
            start += len(table)
        if start != self.rows:
            raise InputError(f"{self.source} changed while it was being read. Run the command again.")


def scan(docs: Table, schema: Schema, keep: Names | None = None, *, encoding: str | None = None) -> Scan:
    """Check all that `make_corpus` would check of the whole table. `keep` is as in `Method.predict`."""
    expected = schema.columns
    source, own = rereadable(docs, expected, encoding=encoding), replace(schema, keep=())
    keeping = schema.keep if keep is None else as_names(keep)
    read = partial(read_batches, source, expected, encoding=encoding)
    # The readers' notices wait for the pass that labels the documents.
    with held_back(), tempfile.TemporaryDirectory(prefix="hetnet-") as folder:
        first = next(read())
        unseen = [name for name in dict.fromkeys([*own.columns, *keeping]) if find_column(first, name) is None]
        rows, hashes = 0, _Hashes(Path(folder))
        for table in read(only=[*unseen, *as_names(schema.id)]):
            unseen = [name for name in unseen if find_column(table, name) is None]
            if schema.id and schema.id not in unseen:
                hashes.add(_ids(table, schema.id))
            rows += len(table)
        if schema.id and schema.id not in unseen and hashes.count < rows:  # only wholly empty rows may lack an id
            rows = 0
            for table in map(without_blank_rows, read()):
                rows += len(filled_ids(_column(table, schema.id), schema.id, rows))
        repeats, count = hashes.repeats()
        if schema.id and count:
            ids = islice(chain.from_iterable(_ids(t, schema.id) for t in read(only=[schema.id])), repeats[-1] + 1)
            raise repeated_ids(schema.id, [id for row, id in enumerate(ids) if row in repeats], count)
    bare = is_bare(first, own)
    if rows or len(first.columns):
        for name in unseen if keep is not None else ():
            if name in keeping:
                require_column(first, name, "keeping")
        absent = [name for name in own.columns if name in unseen and not (bare and name == own.text[0])]
        check_absent(first, own, absent)
    else:  # an empty JSON file names no columns, so it lacks none
        unseen = []
    kept = tuple(name for name in keeping if name not in unseen)
    source = source.absolute() if isinstance(source, Path) else source  # for a reader in another process
    return Scan(source, replace(schema, keep=kept), expected, rows, schema.id in unseen, bare, encoding)


def _column(table: pd.DataFrame, name: str) -> pd.Series:
    return select_columns(table, Schema((), name))[name]


def _ids(table: pd.DataFrame, name: str) -> NDArray[np.object_]:
    ids = as_ids(_column(table, name))
    return ids[ids != ""]


class _Hashes:
    """Finds duplicate ids by their 128-bit hashes, which are kept on disk except for the last batch's."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.count, self.held = folder, 0, np.zeros((0, 3), np.uint64)

    def add(self, ids: NDArray[np.object_]) -> None:
        self._spill()
        hashes = np.frombuffer(b"".join(map(xxhash.xxh3_128_digest, map(str.encode, ids))), np.uint64).reshape(-1, 2)
        self.held = np.column_stack([hashes, np.arange(self.count, self.count + len(ids), dtype=np.uint64)])
        self.count += len(ids)

    def repeats(self) -> tuple[list[int], int]:
        """The first few rows in which an id comes for the second time, and how many ids do."""
        if len(self.held) < self.count:
            self._spill()
        first: list[int] = []
        count = 0
        for part in chain([self.held], (np.fromfile(path, np.uint64).reshape(-1, 3) for path in self.folder.iterdir())):
            if len(pd.unique(part[:, 1])) < len(part):
                table = pd.DataFrame(part)
                rows = table[table.duplicated([0, 1])].drop_duplicates([0, 1])[2]
                first, count = sorted([*first, *rows.head(SHOWN_IDS).tolist()])[:SHOWN_IDS], count + len(rows)
        return first, count

    def _spill(self) -> None:
        order = (bucket := (self.held[:, 0] % BUCKETS).astype(np.int16)).argsort(kind="stable")
        try:
            for number, part in enumerate(np.split(self.held[order], np.bincount(bucket).cumsum()[:-1])):
                if len(part):
                    with (self.folder / str(number)).open("ab") as file:
                        file.write(part.tobytes())
        except OSError as error:
            raise InputError(
                f"Can't check the ids in {self.folder}: {error.strerror}. Set TMPDIR to a place with more room."
            ) from error
        self.held = self.held[:0]
