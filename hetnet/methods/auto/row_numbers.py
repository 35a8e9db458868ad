"""Which rows of an update are new, for a model whose documents have no ids and are known by their row numbers."""

import logging

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from hetnet.errors import InputError, SupervisionError, listing
from hetnet.graph.table.corpus import find_ids
from hetnet.graph.table.examples import id_cells, own_texts
from hetnet.graph.table.schema import Schema

logger = logging.getLogger("hetnet")

Hashes = NDArray[np.int64]
GIVE_IDS = "fit the model again with an id column (--id)"


def number_rows(ids: NDArray[np.object_], fitted_keys: Hashes, keys: Hashes) -> NDArray[np.int64]:
    """Number the given rows. They follow the fitted rows, unless they repeat the whole file or the last update."""
    numbers = ids.astype(np.int64) if all(map(str.isdecimal, ids)) else np.arange(len(ids))  # A sample's have gaps.
    if len(keys) > numbers.max() and np.array_equal(keys[numbers], fitted_keys):
        return np.arange(len(keys))
    if np.array_equal(keys, fitted_keys[-len(keys) :]):
        return numbers[-len(keys) :]
    return numbers.max() + 1 + np.arange(len(keys))


def check_not_repeated(fitted: Hashes, given: Hashes) -> None:
    """Raise if rows that would be added look like an edited, reordered or overlapping copy of the fitted ones.

    A text may well recur on its own, as "Thanks!" does. It is no chance if most texts do, or two in a row.
    """
    if not (known := np.isin(given, fitted)).any():
        return
    once = ~pd.Index(fitted).duplicated(keep=False)
    place = np.append(np.flatnonzero(once), -2)[pd.Index(fitted[once]).get_indexer(given)]
    most = 2 * len(np.unique(given[known])) > min(len(np.unique(given)), len(np.unique(fitted)))
    if most or (abs(np.diff(place)) == 1).any():
        raise InputError(
            f"{known.sum():,} of these {len(given):,} documents repeat fitted ones. Without ids there is no telling "
            f"which rows are new, edited or removed. Give only the new rows, or {GIVE_IDS}."
        )
    logger.warning("%s of the new documents repeat a fitted text. Without ids, they are added.", f"{known.sum():,}")


def check_example_numbers(examples: pd.DataFrame, schema: Schema, size: int, index: pd.Index | None, what: str) -> None:
    """Raise if examples could count the rows of the `size` new documents, which the model numbers otherwise."""
    if (ids := id_cells(examples)) is None:
        return
    ids = ids[(own_texts(examples, schema)[1] == "") & (ids != "")]  # An example's text settles which one it means.
    local = pd.Index([*range(size), *(() if index is None else index)]).map(str).unique()
    if len(unclear := ids[find_ids(local, ids) >= 0]):
        raise SupervisionError(
            f"The {what}s' ids {listing(unclear, 3)} could be rows of the new documents or of the fitted ones. "
            f"Give each {what} its text, or add the documents first and use the ids in the output, or {GIVE_IDS}."
        )
