"""Read gold labels in any of their forms, and match them to documents and classes."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from hetnet.analysis.label_sets import Indices, Rows
from hetnet.errors import InputError, listing
from hetnet.graph.table.cells import as_list, as_texts, find_column, get_column
from hetnet.graph.table.corpus import as_ids, find_ids
from hetnet.graph.table.hugging_face import from_dataset, is_dataset
from hetnet.graph.table.label_cells import answered, label_cells
from hetnet.graph.taxonomy import Taxonomy
from hetnet.io.labels.examples import read_examples
from hetnet.io.labels.targets import in_class_ids

AMBIGUOUS_KEYS = (
    "The labels' keys could be the documents' pandas index, or their ids or row numbers, which differ. Pass a "
    "list to match by position, or a table of 'id' and 'label' with the predictions' ids as strings."
)


@dataclass(frozen=True, eq=False)
class Gold:
    """The document `ids[i]` has the label cell `cells[code[i]]`, so each distinct cell is parsed once."""

    ids: NDArray[np.object_]
    code: Indices
    cells: list[Any]

    def where(self, keep: NDArray[np.bool_]) -> "Gold":
        """Keep only the documents that `keep` marks."""
        code, used = pd.factorize(self.code[keep])
        return Gold(self.ids[keep], code, [self.cells[place] for place in used])

    def classes(self, taxonomy: Taxonomy) -> tuple[Rows, Rows]:
        """Return each document's most specific classes, and the same classes with their ancestors."""
        pairs = zip(self.cells, self.ids[np.unique(self.code, return_index=True)[1]], strict=True)
        specific = [taxonomy.indices(cell, f"The gold label of {id!r}") for cell, id in pairs]
        paths = [_path(cell, found, taxonomy) for cell, found in zip(self.cells, specific, strict=True)]
        return Rows.of(specific).take(self.code), Rows.of(paths).take(self.code)


def read_gold(
    gold: Any, ids: NDArray[np.object_], index: pd.Index | None, taxonomy: Taxonomy | None, encoding: str | None
) -> Gold:
    """Read the `gold` argument of `evaluate`, for documents with these ids and this pandas index."""
    if hasattr(gold, "detach"):  # a tensor
        gold = gold.tolist()
    if is_dataset(gold) and find_column(table := from_dataset(gold), "id") is None:
        gold = list(label_cells(table, "gold labels"))
    if isinstance(gold, list | tuple | np.ndarray) and not any(hasattr(row, "keys") for row in gold):
        if len(gold) != len(ids):
            raise InputError(f"There are {len(gold):,} gold labels for {len(ids):,} documents. Give them by id.")
        return _filled(ids, in_class_ids(gold, taxonomy))
    return labelled(read_by_id(gold, ids, index, encoding), taxonomy, "gold labels")


def labelled(table: pd.DataFrame, taxonomy: Taxonomy | None, what: str, need_ids: bool = True) -> Gold:
    """Collect the documents whose label is filled in, from a table that `read_by_id` returned."""
    cells, has_ids = answered(table, taxonomy, what), find_column(table, "id") is not None
    ids = as_ids(get_column(table, "id", f"the {what}")) if has_ids else np.full(len(table), "", object)
    found = _filled(ids, cells)
    if need_ids and (found.ids == "").any():
        raise InputError(
            f"The {what} need their documents' ids in a column 'id', and some rows have none. The numbers that doccano "
            "and Label Studio give to their rows don't count: if those are the ids, keep only 'id' and 'label'."
        )
    return found


def read_by_id(source: Any, ids: NDArray[np.object_], index: pd.Index | None, encoding: str | None) -> pd.DataFrame:
    """Read labels as a table, and refuse numeric ids that are both row numbers and other rows' pandas index."""
    table = read_examples(_rekeyed(source, ids, index), encoding=encoding)
    column = find_column(table, "id")
    if column is not None and index is not None and index.dtype.kind in "iuf" and _are_row_numbers(ids):
        named = index.isin([id for id in column if not isinstance(id, str)])
        if not np.array_equal(index[named], np.flatnonzero(named)):
            raise InputError(AMBIGUOUS_KEYS)
    return table


def _are_row_numbers(ids: NDArray[np.object_]) -> bool:
    return np.array_equal(ids, as_texts(np.arange(len(ids))))


def _rekeyed(source: Any, ids: NDArray[np.object_], index: pd.Index | None) -> Any:
    """Re-key a Series from the documents' pandas index to their ids. Any other source is returned unchanged."""
    if is_dataset(source) or not isinstance(source, pd.Series | Mapping):
        return source
    keys = source.index if isinstance(source, pd.Series) else pd.Index(list(source))
    is_series, by_row = isinstance(source, pd.Series), _are_row_numbers(ids)
    is_named = keys.name is not None and keys.name != getattr(index, "name", None)  # as by `set_index("id")`
    if is_named or not (is_series or (by_row and index is not None)):
        return source
    counted, as_id = pd.RangeIndex(len(ids)), find_ids(ids, as_texts(keys.to_numpy()))
    if keys.equals(counted if index is None else index):
        as_index = np.arange(len(ids))
    elif index is not None and index.is_unique:
        as_index = index.get_indexer(keys)
    elif by_row and (len(keys) == len(ids) and keys.dtype.kind == "i" if index is None else keys.isin(index).any()):
        raise InputError(AMBIGUOUS_KEYS)
    else:
        return source
    if np.array_equal(as_index, as_id) or ((as_index < 0).all() if by_row else (as_index < 0).any()):
        return source
    # If the ids are only row numbers, a Series is keyed by the index, unless its own index was reset to 0, 1, 2, ...
    is_reset = keys.equals(counted) and (as_index < 0).any()
    if not isinstance(source, pd.Series) or (is_reset if by_row else (as_id >= 0).all()):
        raise InputError(AMBIGUOUS_KEYS)
    return source.set_axis(np.where(as_index < 0, "index " + as_texts(keys.to_numpy()), ids[as_index]))


def distinct_cells(cells: Any) -> tuple[Indices, list[Any]]:
    """Factorize label cells: return each cell's code, and the distinct cells as text or tuples of values."""
    keys, codes = (cell if isinstance(cell, str) else tuple(as_list(cell)) for cell in cells), dict[Any, int]()
    return np.fromiter((codes.setdefault(key, len(codes)) for key in keys), np.int64), list(codes)


def check_unique(ids: NDArray[np.object_], what: str) -> None:
    """Raise if an id occurs twice."""
    if len(repeated := pd.unique(ids[pd.Index(ids, dtype=object).duplicated()])):
        raise InputError(f"There are duplicate ids in {what}: {listing(list(repeated), 5)}. Keep one row for each.")


def _filled(ids: NDArray[np.object_], cells: Any) -> Gold:
    gold = Gold(ids, *distinct_cells(cells))
    return gold.where(np.array([bool(as_list(cell)) for cell in gold.cells], bool)[gold.code])


def _path(cell: Any, specific: list[int], taxonomy: Taxonomy) -> list[int]:
    """Add the ancestors to the classes. If the cell names one of several parents, only that parent counts."""
    is_dag = any(len(taxonomy.parents[up]) > 1 for label in specific for up in (label, *taxonomy.ancestors[label]))
    named = set(taxonomy.indices(cell, specific=False)) if is_dag else set()
    path = list(specific)
    for label in path:
        parents = taxonomy.parents[label]
        path += [parent for parent in named.intersection(parents) or parents if parent not in path]
    return path
