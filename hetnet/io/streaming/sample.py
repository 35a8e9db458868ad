"""A uniform sample of documents that don't fit in memory, in one pass."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from hetnet.errors import check_count
from hetnet.graph.table.cells import as_texts, find_column, without_blank_rows
from hetnet.graph.table.corpus import find_ids, join_text, opening_keys, select_columns
from hetnet.graph.table.examples import begins_with, id_cells, id_like, own_texts
from hetnet.graph.table.schema import Schema, default_text
from hetnet.io.tables import join


def draw_sample(
    batches: Iterable[pd.DataFrame], size: int, seed: int, examples: pd.DataFrame | None, schema: Schema
) -> tuple[pd.DataFrame, NDArray[np.int64]]:
    """Draw `size` documents, and add those that the examples refer to. Return them in order, and their row numbers.

    This is reservoir sampling: each row draws a number and the lowest stay, however the rows are split into batches.
    """
    check_count(size, "sample")
    check_count(seed, "seed", 0)
    rng, start, threshold, finder = np.random.default_rng(seed), 0, 1.0, None
    tables, rows, draws, required = list[pd.DataFrame](), np.zeros(0, np.int64), np.zeros(0), np.zeros(0, bool)

    def prune() -> None:
        nonlocal tables, rows, draws, required, threshold
        threshold = np.partition(draws, size - 1)[size - 1] if len(draws) >= size else threshold
        stays = (draws <= threshold) | required
        tables, rows, draws, required = [join(tables)[stays]], rows[stays], draws[stays], required[stays]

    for table in batches:
        table = without_blank_rows(table, schema.id) if schema.id else table
        if examples is not None and finder is None and len(table):
            finder = _ExampleFinder(examples, Schema(schema.text or default_text(table), schema.id))
        drawn, example = rng.random(len(table)), finder.among(table, start) if finder else np.zeros(len(table), bool)
        taken = np.flatnonzero((drawn <= threshold) | example)
        tables.append(table.iloc[taken])
        rows, draws = np.append(rows, start + taken), np.append(draws, drawn[taken])
        required, start = np.append(required, example[taken]), start + len(table)
        if len(rows) > 2 * size + required.sum():
            prune()
    prune()
    return tables[0].reset_index(drop=True), rows


class IdWatch:
    """Notes which ids of some tables occur among the documents, so that an id outside the sample isn't an error."""

    def __init__(self, tables: Sequence[pd.DataFrame], id: str | None) -> None:
        ids = {own for table in tables if (cells := id_cells(table, id)) is not None for own in cells}
        self.id, self.wanted, self.found = id, ids | {own.removesuffix(".0") for own in ids}, set[str]()

    def over(self, batches: Iterable[pd.DataFrame]) -> Iterator[pd.DataFrame]:
        """Pass the batches on, and look at their ids."""
        start = 0
        for table in batches:
            cells = find_column(table, self.id) if self.id else np.arange(start, start + len(table))
            if self.wanted and cells is not None:
                self.found |= self.wanted.intersection(as_texts(cells))
            start += len(table)
            yield table


class _ExampleFinder:
    """Finds the documents that `add_examples` would look for: by id, by text, or by the opening of the text."""

    def __init__(self, examples: pd.DataFrame, schema: Schema) -> None:
        ids, texts = id_cells(examples, schema.id), own_texts(examples, schema)[1]
        ids = np.full(len(texts), "", object) if ids is None else ids
        self.schema, self.ids = schema, ids[ids != ""]
        self.without_id = set(texts[ids == ""])
        self.texts: dict[int, set[str]] = defaultdict(set)  # by the hash of their opening
        for key, text in zip(opening_keys(texts[texts != ""]).tolist(), texts[texts != ""], strict=True):
            self.texts[key].add(text)

    def among(self, table: pd.DataFrame, start: int) -> NDArray[np.bool_]:
        """Mark the rows that an example may refer to. One without an id refers to every copy of its text."""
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
        if any(self.texts.values()):
            texts = join_text(select_columns(table, self.schema), self.schema, start)
            for row, (text, key) in enumerate(zip(texts, opening_keys(texts).tolist(), strict=True)):
                if key in self.texts and any(begins_with(text, example) for example in self.texts[key]):
                    meant[row] = True
                    self.texts[key] -= {text} - self.without_id
        return meant
