"""Classification metrics. The F1 scores take [documents, classes] indicator matrices."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.sparse import csr_array

from hetnet.analysis.label_sets import Indices, Rows

CONFIDENCE_BINS = 10


def per_class(true: csr_array, predicted: csr_array) -> pd.DataFrame:
    """Compute each class's precision, recall and F1, and its numbers of true and predicted documents."""
    hits, support, chosen = (true * predicted).sum(0), true.sum(0).astype(int), predicted.sum(0).astype(int)
    precision, recall, f1 = hits / chosen.clip(1), hits / support.clip(1), 2 * hits / (support + chosen).clip(1)
    return pd.DataFrame({"precision": precision, "recall": recall, "f1": f1, "support": support, "predicted": chosen})


def f1_scores(true: csr_array, predicted: csr_array) -> tuple[float, float, float]:
    """Compute micro F1, macro F1 over the classes that have a true document, and the mean of the documents' F1."""
    classes, hits, sizes = per_class(true, predicted), (true * predicted).sum(1), true.sum(1) + predicted.sum(1)
    macro = classes.f1[classes.support > 0].mean()
    return float(2 * hits.sum() / sizes.sum()), float(macro), float((2 * hits / sizes).mean())


def ranking_scores(true: Rows, ranked: Rows, ks: Sequence[int]) -> dict[str, NDArray[Any]]:
    """Compute each document's P@k = hits / min(k, true classes), and MRR with rank = 1 + wrong classes ahead."""
    right = ranked.within(true)
    hits = ranked.where(right)
    place = np.flatnonzero(right) - ranked.starts[hits.row]
    wrong_before = place - (np.arange(len(place)) - hits.starts[hits.row])
    scores = {f"p@{k}": np.bincount(hits.row, place < k, true.size) / np.minimum(k, true.lengths) for k in ks}
    return scores | {"mrr": np.bincount(hits.row, 1 / (1 + wrong_before), true.size) / true.lengths}


def confusion(ids: Sequence[str], true: Indices, predicted: Indices) -> pd.DataFrame:
    """Count the `documents` of each `gold` and `predicted` pair, commonest first. Class -1 becomes None."""
    found, counts = np.unique(true * (len(ids) + 1) + predicted + 1, return_counts=True)
    order = np.argsort(-counts, kind="stable")
    pairs = np.stack(np.divmod(found[order], len(ids) + 1), axis=1) - [0, 1]
    table = pd.DataFrame(np.array([*ids, None], object)[pairs], columns=["gold", "predicted"], dtype=object)
    return table.assign(documents=counts[order])


def reliability(confidence: NDArray[np.float64], right: NDArray[np.bool_]) -> pd.DataFrame:
    """Group the documents into confidence bins, and give each bin's size, mean confidence and accuracy."""
    table = pd.DataFrame({"confidence": confidence, "accuracy": right.astype(float)})
    bins = table.groupby(np.minimum((confidence * CONFIDENCE_BINS).astype(int), CONFIDENCE_BINS - 1))
    means = bins.mean()
    limits = {"low": means.index / CONFIDENCE_BINS, "high": (means.index + 1) / CONFIDENCE_BINS}
    return pd.DataFrame({**limits, "documents": bins.size(), **means}).reset_index(drop=True)
