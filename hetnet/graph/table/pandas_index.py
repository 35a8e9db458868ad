"""Keep a pandas index and the documents' ids or row numbers from being taken for each other."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from hetnet.errors import InputError, SupervisionError
from hetnet.graph.table.cells import as_texts, find_column, fold
from hetnet.graph.table.corpus import find_ids


def own_index(docs: Any) -> pd.Index | None:
    """The index of a DataFrame or Series, unless it only counts the rows."""
    if isinstance(docs, pd.DataFrame | pd.Series) and not docs.index.equals(pd.RangeIndex(len(docs))):
        return docs.index
    return None


def by_row_number(examples: Any, index: pd.Index | None, what: str = "example") -> Any:
    """Examples for documents without ids. A Series is matched to the documents' index, as pandas would match it."""
    if index is None or not isinstance(examples, Mapping | pd.Series):
        return examples
    known = pd.Index(list(examples.keys())).isin(index)
    if isinstance(examples, pd.Series) and known.all() and index.is_unique:
        return examples.set_axis(index.get_indexer(examples.index))
    if known.any():
        raise SupervisionError(
            f"The {what}s' keys could be the documents' pandas index or their row numbers, which differ. "
            f"Pass the {what}s as a Series over a unique index, or name an id column."
        )
    return examples


def check_row_numbers(
    examples: Any, table: pd.DataFrame, index: pd.Index | None, size: int, what: str = "example"
) -> None:
    """Raise if the integer ids in the examples' `table` may be a pandas index, and not numbers of the `size` rows."""
    ids = find_column(table, "id")
    if ids is None or "text" in table or pd.api.types.infer_dtype(ids) not in ("integer", "floating"):
        return
    keys = pd.Index(ids.dropna().tolist())
    if isinstance(examples, pd.Series | Mapping):
        if index is None and len(keys) == size and own_index(examples) is not None:
            raise SupervisionError(
                f"There is one {what} for each document, but their pandas index doesn't count the rows in order. Pass "
                "their reset_index(drop=True) to match them by position, or their to_dict() for row numbers."
            )
    elif index is not None and keys.isin(index).all() and not np.array_equal(index.get_indexer_for(keys), keys):
        raise SupervisionError(
            f"The {what}s' ids could be the documents' pandas index or their row numbers, which differ. Pass a Series "
            "over that index, write row numbers as strings, as the output does, or name an id column."
        )


def check_keyed_by_id(examples: Any, name: str, ids: Any, index: pd.Index | None, what: str = "example") -> None:
    """Raise if a Series of examples may be keyed by the documents' index, and that would mean other documents."""
    index = pd.RangeIndex(len(ids)) if index is None else index
    if not isinstance(examples, pd.Series) or fold(examples.index.name) in (fold(name), "id") or not index.is_unique:
        return
    if examples.name is None and len(examples) < len(index) and index.equals(pd.RangeIndex(len(index))):
        return  # A Series that was cut from the documents' table would have its column's name.
    by_index, by_id = index.get_indexer(examples.index), find_ids(ids, as_texts(examples.index.to_numpy()))
    if (by_index >= 0).all() and not np.array_equal(by_index, by_id):
        raise SupervisionError(
            f"The {what}s' keys are in the documents' pandas index, but are read as ids from the column {name!r}, "
            f"which differ. Pass a table with the columns {name!r} and 'label', or a dictionary {{id: label}}."
        )


def check_aligned(vectors: Any, docs: Any) -> None:
    """Raise if a DataFrame of vectors has the documents' index in another order."""
    both = isinstance(vectors, pd.DataFrame) and isinstance(docs, pd.DataFrame | pd.Series)
    if both and not vectors.index.equals(docs.index) and docs.index.isin(vectors.index).all():
        raise InputError(
            "The vectors have the documents' pandas index, but not row for row. Pass vectors.loc[docs.index] "
            "to match them by index, or vectors.to_numpy() to match them by position."
        )
