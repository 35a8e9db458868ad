"""Scores of predicted classes against true ones, with classes as indices."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.sparse import csr_array

from hetnet.analysis.label_sets import Indices, Rows

BINS = 10  # of confidence


def per_class(true: csr_array, said: csr_array) -> pd.DataFrame:
    """Precision, recall, F1 and the counts behind them, a row for each class."""
    hits, support, predicted = (true * said).sum(0), true.sum(0), said.sum(0)
    return pd.DataFrame(
        {
            "precision": hits / np.maximum(predicted, 1),
            "recall": hits / np.maximum(support, 1),
            "f1": 2 * hits / np.maximum(support + predicted, 1),
            "support": support.astype(int),
            "predicted": predicted.astype(int),
        }
    )


def micro_f1(true: csr_array, said: csr_array) -> float:
    """F1 of the counts pooled over the classes."""
    return float(2 * (true * said).sum() / (true.sum() + said.sum()))


def macro_f1(true: csr_array, said: csr_array) -> float:
    """The mean F1 of the classes that have a true document."""
    table = per_class(true, said)
    return float(table.f1[table.support > 0].mean())


def example_f1(true: csr_array, said: csr_array) -> float:
    """The mean over documents of the F1 between their true and predicted sets."""
    return float((2 * (true * said).sum(1) / (true.sum(1) + said.sum(1))).mean())


def ranking_scores(true: Rows, ranked: Rows, ks: Sequence[int]) -> dict[str, NDArray[Any]]:
    """Each document's P@k, out of as many as could be right, and MRR, where only wrong classes push a rank down."""
    right = ranked.within(true)
    hits = ranked.where(right)
    place = np.flatnonzero(right) - ranked.starts[hits.row]
    wrong_before = place - (np.arange(len(place)) - hits.starts[hits.row])
    scores = {f"p@{k}": np.bincount(hits.row, place < k, true.size) / np.minimum(k, true.lengths) for k in ks}
    return scores | {"mrr": np.bincount(hits.row, 1 / (1 + wrong_before), true.size) / true.lengths}


def confusion(true: Indices, said: Indices, ids: Sequence[str]) -> pd.DataFrame:
    """The `documents` of each pair of `gold` and `predicted` class that occurs, the commonest first; -1 is None."""
    found, counts = np.unique(true * (len(ids) + 1) + said + 1, return_counts=True)
    order = np.argsort(-counts, kind="stable")
    pairs = np.stack(np.divmod(found[order], len(ids) + 1), axis=1) - [0, 1]
    table = pd.DataFrame(np.array([*ids, None], object)[pairs], columns=["gold", "predicted"], dtype=object)
    return table.assign(documents=counts[order])


def reliability(confidence: NDArray[np.float64], right: NDArray[np.bool_]) -> pd.DataFrame:
    """For each tenth of confidence that occurs, `low` to `high`: its `documents`, `confidence` and `accuracy`."""
    table = pd.DataFrame({"confidence": confidence, "accuracy": right.astype(float)})
    bins = table.groupby(np.minimum((confidence * BINS).astype(int), BINS - 1))
    means = bins.mean()
    limits = {"low": means.index / BINS, "high": (means.index + 1) / BINS, "documents": bins.size()}
    return pd.DataFrame({**limits, **means}).reset_index(drop=True)


def calibration_error(bins: pd.DataFrame) -> float:
    """ECE: the mean gap between confidence and accuracy, over the documents in a `reliability` table."""
    return float(np.average((bins["confidence"] - bins["accuracy"]).abs(), weights=bins["documents"]))
