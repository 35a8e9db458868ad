"""A uniform sample of documents that don't fit in memory, in one pass."""

from collections.abc import Collection

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from hetnet.errors import check_count
from hetnet.graph.table.cells import as_texts, find_column, without_blank_rows
from hetnet.graph.table.corpus import find_ids, join_text, opening_keys, select_columns
from hetnet.graph.table.examples import id_cells, id_like, own_texts
from hetnet.graph.table.schema import Names, Schema, as_names, default_text
from hetnet.io.tables import Table, join, read_batches


def read_sample(
    docs: Table,
    expected: Collection[str],
    size: int,
    seed: int,
    examples: pd.DataFrame | None,
    *,
    id: str | None,
    text: Names | None,
    encoding: str | None = None,
) -> tuple[pd.DataFrame, NDArray[np.int64]]:
    """`size` documents at random and those that the examples mean, in their order; and their rows in the whole.

    Each row draws a number and the lowest stay, so the sample is the same however the rows are split into files.
    """
    check_count(size, "sample")
    check_count(seed, "seed", 0)
    rng, start, highest = np.random.default_rng(seed), 0, 1.0
    tables: list[pd.DataFrame] = []
    rows, draws, meant = np.zeros(0, np.int64), np.zeros(0), np.zeros(0, bool)
    wanted: _Wanted | None = None

    def thin() -> None:
        nonlocal tables, rows, draws, meant, highest
        highest = np.partition(draws, size - 1)[size - 1] if len(draws) >= size else highest
        stays = (draws <= highest) | meant
        tables, rows, draws, meant = [join(tables)[stays]], rows[stays], draws[stays], meant[stays]

    for table in read_batches(docs, expected, encoding=encoding):
        table = table if id is None else without_blank_rows(table, str(id))
        if examples is not None and wanted is None and len(table):
            wanted = _Wanted(examples, Schema(as_names(text) or default_text(table), id and str(id)))
        drawn, example = rng.random(len(table)), wanted.among(table, start) if wanted else np.zeros(len(table), bool)
        taken = np.flatnonzero((drawn <= highest) | example)
        tables.append(table.iloc[taken])
        rows, draws = np.append(rows, start + taken), np.append(draws, drawn[taken])
        meant, start = np.append(meant, example[taken]), start + len(table)
        if len(rows) > 2 * size + meant.sum():
            thin()
    thin()
    return tables[0].reset_index(drop=True), rows


class _Wanted:
    """The documents that `add_examples` would look for: by id, by text, or by the opening of the text."""

    def __init__(self, examples: pd.DataFrame, schema: Schema) -> None:
        ids, texts = id_cells(examples, schema.id), own_texts(examples, schema)[1]
        self.schema, self.ids = schema, np.zeros(0, object) if ids is None else ids[ids != ""]
        self.texts = set(texts) - {""}
        self.openings = set(opening_keys(self.texts).tolist())

    def among(self, table: pd.DataFrame, start: int) -> NDArray[np.bool_]:
        """Which rows are meant. Of many with one text, that is the first."""
        meant = np.zeros(len(table), bool)
        if self.schema.id:
            columns = [find_column(table, self.schema.id)]
        else:  # a column that the examples may mean in place of the numbers must still raise its error
            columns = [np.arange(start, start + len(table)), *(cells for _, cells in id_like(table))]
        for column in columns:
            if len(self.ids) and column is not None:
                ids = pd.Series(as_texts(column), dtype=object).drop_duplicates()
                found = find_ids(ids, self.ids)
                meant[ids.index[found[found >= 0]]] = True
        if self.texts or self.openings:
            texts = join_text(select_columns(table, self.schema), self.schema, start)
            for row, (text, opening) in enumerate(zip(texts, opening_keys(texts).tolist(), strict=True)):
                if text in self.texts or opening in self.openings:
                    meant[row] = True
                    self.texts.discard(text)
                    self.openings.discard(opening)
        return meant
