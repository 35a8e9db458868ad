"""Scores of predicted classes against true ones, with classes as indices."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.sparse import csr_array

Rows = Sequence[Sequence[int]]

BINS = 10  # of confidence


def indicator(rows: Rows, classes: int) -> csr_array:
    """A [documents, classes] matrix of ones. No row may repeat a class."""
    starts = np.cumsum([0, *map(len, rows)])
    columns = np.fromiter((label for row in rows for label in row), np.int64)
    return csr_array((np.ones(len(columns)), columns, starts), shape=(len(rows), classes))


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


def ranking_scores(true: Rows, ranked: Rows, ks: Sequence[int]) -> dict[str, float]:
    """P@k, out of as many as could be right, and MRR, where only wrong classes push a rank down."""
    hit = np.zeros((len(true), max(*ks, *map(len, ranked))), bool)
    for row, (wanted, order) in enumerate(zip(true, ranked, strict=True)):
        hit[row, : len(order)] = [label in wanted for label in order]
    size = np.array([len(wanted) for wanted in true])
    scores = {f"p@{k}": float((hit[:, :k].sum(1) / np.minimum(k, size)).mean()) for k in ks}
    return scores | {"mrr": float(((hit / (1 + (~hit).cumsum(1))).sum(1) / size).mean())}


def confusion(true: Rows, said: Rows, paths: Rows, ids: Sequence[str]) -> pd.DataFrame:
    """The `documents` of each pair of `gold` and `predicted` class that occurs, the commonest first.

    A document with a true class on its predicted paths counts as that class on both sides, as accuracy has it.
    Any other counts for its first true class; `predicted` is None if it got no label.
    """
    pairs = []
    for wanted, own, path in zip(true, said, paths, strict=True):
        hit = next((label for label in path if label in wanted), None)
        pairs.append((wanted[0], own[0] if own else -1) if hit is None else (hit, hit))
    found, counts = np.unique(pairs, axis=0, return_counts=True)
    order = np.argsort(-counts, kind="stable")
    table = pd.DataFrame(np.array([*ids, None], object)[found[order]], columns=["gold", "predicted"], dtype=object)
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
