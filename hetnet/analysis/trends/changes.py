"""Test whether the classes' shares change over time by more than chance and the model's errors explain."""

import numpy as np
from numpy.typing import NDArray
from scipy.special import bdtr, bdtrc, ndtr

from hetnet.analysis.audit.intervals import Floats
from hetnet.analysis.trends.correction import Correction

RISK = 0.05  # of any false verdict in a whole table


def changes(
    counts: NDArray[np.int64], totals: NDArray[np.int64], correction: Correction | None, tests: int
) -> tuple[Floats, NDArray[np.str_]]:
    """For counts shaped [periods, classes]: each class's change along a fitted line, and a verdict.

    A slope gets the test of Cochran and Armitage, allowing for the scatter around the line. Failing that, the period
    that is furthest from the class's overall share gets a binomial test. Bonferroni's correction divides the risk
    among all `tests` series. With an audit, a change must also survive the correction.
    """
    time = np.flatnonzero(totals)[:, None]
    counts, totals, classes = counts[totals > 0], totals[totals > 0, None], np.arange(counts.shape[1])
    if len(time) < 2:
        return np.full(len(classes), np.nan), np.full(len(classes), "no clear change")
    level, overall = RISK / (2 * tests), counts.sum(0) / totals.sum()
    centred = time - (totals * time).sum() / totals.sum()
    spread, variance = (totals * centred**2).sum(), (overall * (1 - overall)).clip(1e-12)
    slope, departure = (centred * counts).sum(0) / spread, counts / totals - overall
    scatter = (totals * (departure - centred * slope) ** 2).sum(0) / variance / max(len(time) - 2, 1)
    sloped = 2 * ndtr(-abs(slope) * np.sqrt(spread / variance / scatter.clip(1))) < level
    tails = 2 * np.minimum(bdtr(counts, totals, overall), bdtrc(counts - 1, totals, overall))
    uneven, change = tails.min(0) * len(time) < level, slope * np.ptp(time)
    if correction is not None:
        (true,), (margin,) = correction.shift(change[None])
        sloped &= true * np.sign(change) >= margin
        change, furthest = true, (tails.argmin(0), classes)
        true, margin = correction.shift(departure)
        uneven &= true[furthest] * np.sign(departure[furthest]) >= margin[furthest]
    verdicts = np.select([sloped & (change > 0), sloped, uneven], ["rising", "falling", "uneven"], "no clear change")
    return change, verdicts
