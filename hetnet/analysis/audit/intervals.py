"""Confidence intervals of 95% for shares. Every function takes arrays of counts."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import betaincinv

Floats = NDArray[np.float64]

TAIL, Z = 0.025, 1.96


def binomial(hits: Any, size: Any, caution: float = 1) -> tuple[Floats, Floats]:
    """The exact interval of Clopper and Pearson. With a `caution` of 1/2 in place of 1, it is that of Jeffreys."""
    hits, misses = np.asarray(hits, float), np.asarray(size, float) - hits
    low = betaincinv(np.maximum(hits, 1) + 1 - caution, misses + caution, TAIL)
    high = betaincinv(hits + caution, np.maximum(misses, 1) + 1 - caution, 1 - TAIL)
    return np.where(hits > 0, low, 0), np.where(misses > 0, high, 1)


def powered(predicted: Floats, hits: Floats, sizes: Floats, guess: float) -> tuple[Floats, Floats, Floats]:
    """Estimate classes' true shares by prediction-powered inference, and return them with their intervals.

    A class's share is its `predicted` share times its precision, plus the rest times the rate at which it is missed.
    For a prediction of 0 or 1, this is the power-tuned estimator (PPI++). Its usual normal interval fails for a class
    with few errors in the sample, so the intervals of the two rates are combined instead (MOVER). Two exact intervals
    would be cautious twice over, so each lies halfway to that of Jeffreys.

    Args:
        predicted: The share of all documents that the model gives to each class.
        hits: How many sampled documents are of the class, in a row for those predicted as it and one for the others.
        sizes: How many sampled documents there are in those two rows.
        guess: The precision of a class that was predicted for no sampled document.
    """
    weights, (low, high) = np.stack([predicted, 1 - predicted]), binomial(hits, sizes, caution=3 / 4)
    rates = np.where(sizes > 0, hits / np.maximum(sizes, 1), np.array([[guess], [0]]))
    share = (weights * rates).sum(0)
    return share, share - np.hypot(*weights * (rates - low)), share + np.hypot(*weights * (high - rates))
