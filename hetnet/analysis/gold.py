"""Gold labels in any of their forms, as classes."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from hetnet.analysis.rows import Indices, Rows, numbered
from hetnet.errors import InputError, listing
from hetnet.graph.cells import as_list, find_column, get_column
from hetnet.graph.corpus import as_ids
from hetnet.graph.examples import label_cells
from hetnet.graph.hugging_face import from_dataset, is_dataset
from hetnet.graph.taxonomy import Taxonomy
from hetnet.io.read import read_labelled
from hetnet.io.targets import in_class_ids


@dataclass(frozen=True, eq=False)
class Gold:
    """The document `ids[i]` has the label cell `cells[code[i]]`, so each distinct cell is parsed once."""

    ids: NDArray[np.object_]
    code: Indices
    cells: list[Any]

    def where(self, keep: NDArray[np.bool_]) -> "Gold":
        """Only the documents that `keep` marks, and their cells."""
        code, used = pd.factorize(self.code[keep])
        return Gold(self.ids[keep], code, [self.cells[place] for place in used])

    def classes(self, taxonomy: Taxonomy) -> tuple[Rows, Rows]:
        """Each document's most specific classes, and those with their ancestors."""
        pairs = zip(self.cells, self.ids[np.unique(self.code, return_index=True)[1]], strict=True)
        specific = [taxonomy.indices(cell, f"The gold label of {id!r}") for cell, id in pairs]
        paths = [_path(cell, found, taxonomy) for cell, found in zip(self.cells, specific, strict=True)]
        return Rows.of(specific).take(self.code), Rows.of(paths).take(self.code)


def read_gold(gold: Any, ids: NDArray[np.object_], taxonomy: Taxonomy | None) -> Gold:
    """What `evaluate` takes as gold, for documents with these ids."""
    if hasattr(gold, "detach"):  # a tensor
        gold = gold.tolist()
    if is_dataset(gold) and find_column(table := from_dataset(gold), "id") is None:
        gold = list(label_cells(table, "gold labels"))
    if isinstance(gold, list | tuple | np.ndarray) and not any(hasattr(row, "keys") for row in gold):
        if len(gold) != len(ids):
            raise InputError(f"There are {len(gold):,} gold labels for {len(ids):,} documents. Give them by id.")
        return _filled(ids, in_class_ids(gold, taxonomy))
    if isinstance(gold, pd.Series) and len(gold) == len(ids) and gold.index.dtype.kind == "i":
        by_row = (ids == np.arange(len(ids)).astype(str)).all()
        if by_row and not gold.index.equals(pd.RangeIndex(len(ids))):
            raise InputError(
                "The predictions are numbered by row, and the gold Series has another index. "
                "Pass list(gold) to match by position, or gold.to_dict() to match by index."
            )
    return labelled(gold, "gold labels")


def labelled(source: Any, what: str) -> Gold:
    """The documents whose label is filled in, of a table or `{id: label}`."""
    table = read_labelled(source)
    cells = label_cells(table, what).to_numpy(object)
    return _filled(as_ids(get_column(table, "id", f"the {what}")), cells)


def distinct_cells(cells: Any) -> tuple[Indices, list[Any]]:
    """Each label cell's place among the distinct ones, and those, as text or as a tuple of values."""
    return numbered(cell if isinstance(cell, str) else tuple(as_list(cell)) for cell in cells)


def check_unique(ids: NDArray[np.object_], what: str) -> None:
    """Raise if an id is there twice."""
    if len(repeated := pd.unique(ids[pd.Index(ids, dtype=object).duplicated()])):
        raise InputError(f"There are duplicate ids in {what}: {listing(list(repeated), 5)}. Keep one row for each.")


def _filled(ids: NDArray[np.object_], cells: Any) -> Gold:
    gold = Gold(ids, *distinct_cells(cells))
    return gold.where(np.array([bool(as_list(cell)) for cell in gold.cells], bool)[gold.code])


def _path(cell: Any, specific: list[int], taxonomy: Taxonomy) -> list[int]:
    """The classes with their ancestors. Where gold names one of several parents, only that one counts."""
    forks = any(len(taxonomy.parents[up]) > 1 for label in specific for up in (label, *taxonomy.ancestors[label]))
    named = set(taxonomy.indices(cell, specific=False)) if forks else set()
    path = list(specific)
    for label in path:
        parents = taxonomy.parents[label]
        path += [parent for parent in named.intersection(parents) or parents if parent not in path]
    return path
