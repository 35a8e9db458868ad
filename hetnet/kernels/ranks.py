"""Ranks within runs of neighbouring entries, without sorting them all."""

import numpy as np
from numpy.typing import NDArray

from hetnet.kernels.jit import compiled

SHORT = 512  # up to this length, comparing all pairs with vector instructions beats sorting


@compiled
def rank_runs(group: NDArray[np.int64], score: NDArray[np.float32]) -> NDArray[np.int64]:
    """Each entry's place in its run of one group, from 0 for the highest score. Ties keep their order."""
    ranks, start = np.empty(len(group), np.int64), 0
    for end in range(1, len(group) + 1):
        if end < len(group) and group[end] == group[start]:
            continue
        run = score[start:end]
        if len(run) > SHORT:
            ranks[start + np.argsort(-run, kind="mergesort")] = np.arange(len(run))
        else:
            for own in range(len(run)):
                value, ahead = run[own], 0
                for other in range(len(run)):
                    ahead += (run[other] > value) | ((run[other] == value) & (other < own))
                ranks[start + own] = ahead
        start = end
    return ranks
