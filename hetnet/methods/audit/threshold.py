"""From labels that are known to be right or wrong: a safe threshold of confidence, and a better confidence."""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

RISK = 0.05  # the probability that a threshold breaks its promise
CANDIDATES = 50  # thresholds that are tested
SIMULATIONS = 10_000
SLOPES = (0.1, 10.0)  # The slope stays positive, so that recalibration keeps the documents' order.
# Since any of the candidates may pass, together they are about as strict as one test at the first of these. The second
# gives four chances in five of passing it.
Z_TEST, Z_POWER = 1.3, 0.84


def safe_threshold(confidence: Floats, right: NDArray[np.bool_], precision: float) -> float | None:
    """The lowest confidence from which the labels are shown to have this precision, or None.

    Each candidate gets an exact binomial test. As in Learn then Test, the tests are run so that the chance of any
    false pass is at most `RISK`, which makes it safe to take the lowest one that passes. The procedure is the
    step-down of Westfall and Young. A fixed sequence would end at its first failure, which in a small sample often
    comes from one confident error.
    """
    if not len(right):
        return None
    order = np.argsort(-confidence, kind="stable")
    descending, errors = confidence[order], np.cumsum(~right[order])
    places = np.ceil(np.arange(1, CANDIDATES + 1) * len(right) / CANDIDATES).astype(int) - 1
    sizes = np.unique(np.searchsorted(-descending, -descending[places], side="right"))  # Ties stay together.
    tails, levels = _tests(tuple(sizes.tolist()), precision)
    p, passed = tails[np.arange(len(sizes)), errors[sizes - 1]], 0
    while passed < len(sizes) and (passing := np.flatnonzero(p[passed:] < levels[passed])).size:
        passed += passing[-1] + 1
    if passed == len(sizes):
        return 0.0  # The whole sample passes, so the threshold needn't stop at its least confident document.
    return float(descending[sizes[passed - 1] - 1]) if passed else None


@lru_cache(16)
def _tests(sizes: tuple[int, ...], precision: float) -> tuple[Floats, Floats]:
    """For the most confident `sizes[i]` labels: the p-value of each number of errors, and the level to test at.

    The level is that of the least p-value from `i` on, where labels of every confidence just miss the precision.
    """
    from scipy.special import bdtr  # Most fits don't need SciPy.

    counts = np.array(sizes)[:, None]
    tails = bdtr(np.minimum(np.arange(sizes[-1] + 1), counts), counts, 1 - precision)
    steps = np.diff(counts, axis=0, prepend=0)
    errors = np.random.default_rng(0).binomial(steps, 1 - precision, (len(sizes), SIMULATIONS)).cumsum(0)
    least = np.minimum.accumulate(np.take_along_axis(tails, errors, 1)[::-1])[::-1]
    allowed = int(RISK * SIMULATIONS)
    return tails, np.minimum(np.partition(least, allowed)[:, allowed], RISK)


def platt(confidence: Floats, right: NDArray[np.bool_]) -> tuple[float, float]:
    """The slope and intercept of a logistic regression on the confidence's log-odds, with a prior on no change."""
    from scipy.optimize import minimize
    from scipy.special import expit, logit

    x, unchanged = np.stack([logit(confidence.clip(1e-4, 1 - 1e-4)), np.ones(len(right))], 1), np.array([1.0, 0.0])

    def loss(weights: Floats) -> tuple[float, Floats]:
        odds, shift = x @ weights, weights - unchanged
        return (np.logaddexp(0, odds) - right * odds).sum() + shift @ shift, (expit(odds) - right) @ x + 2 * shift

    slope, intercept = minimize(loss, unchanged, jac=True, bounds=[SLOPES, (None, None)]).x
    return float(slope), float(intercept)


def answers_for_threshold(chances: Floats, precision: float) -> float:
    """About how many answers would show a threshold, if labels are right with these ascending chances."""
    count = np.arange(1, len(chances) + 1)
    reached, coverage = chances[::-1].cumsum() / count, count / len(chances)
    reached, coverage = reached[reached > precision], coverage[reached > precision]
    spread = Z_TEST * np.sqrt(precision * (1 - precision)) + Z_POWER * np.sqrt(reached * (1 - reached))
    return float(((spread / (reached - precision)) ** 2 / coverage).min(initial=np.inf))
