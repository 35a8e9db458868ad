"""The words or metadata values that are characteristic of groups of documents."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.sparse import csr_array

from hetnet.graph.sparse import Sparse
from hetnet.text.words import stop_words

LEAST_LIFT = 1.1  # An item that nearly all documents have is characteristic of no group.


def incidence(edges: Sparse, rows: int) -> csr_array:
    """The first rows of the edges as a matrix of ones, which holds on to none of their tensors."""
    starts = np.append(0, edges.lengths[:rows].cumsum(0).cpu().numpy())
    index = np.int32 if starts[-1] < 2**31 else np.int64
    targets = edges.col[: starts[-1]].cpu().numpy().astype(index)
    return csr_array((np.ones(len(targets), np.float32), targets, starts.astype(index)), (rows, edges.shape[1]))


def characteristic(
    has: csr_array, names: pd.Index, group: NDArray[np.int64], chosen: NDArray[np.int64], top: int, *, words: bool
) -> Iterator[list[tuple[str, float]]]:
    """For each chosen group, the `top` items by p log(p / q): the shares of documents inside and outside that have it.

    `has` is the `incidence` of documents and items, and `group` is each document's group, or -1 to leave it out.
    If the items are `words`, stop words are skipped.
    """
    rows, items = np.flatnonzero(group >= 0), names.to_numpy(object)
    shape = max(group.max(), chosen.max(initial=0)) + 1, len(group)
    members = csr_array((np.ones(len(rows), np.float32), (group[rows].astype(np.int32), rows.astype(np.int32))), shape)
    counts, total = (members[chosen] @ has).sorted_indices(), (group >= 0).astype(np.float32) @ has
    usable = (total > 1) & (~stop_words(items) if words else True)
    for size, (start, end) in zip(np.diff(members.indptr)[chosen].tolist(), pairwise(counts.indptr), strict=True):
        item, count = counts.indices[start:end], counts.data[start:end].astype(float)
        inside, outside = count / size, (total[item] - count + 1) / (len(rows) - size + 1)
        weight = inside * np.log(inside / outside) * usable[item] * (count >= min(2, size))
        found = np.flatnonzero((weight > 0) & (inside > LEAST_LIFT * outside))
        best = found[np.argsort(-weight[found], kind="stable")[:top]]
        yield list(zip(items[item[best]], weight[best].tolist(), strict=True))
