"""The highest scores so far, kept up on the CPU in one pass. Sorting each block would cost more than computing it."""

import numpy as np
from numpy.typing import NDArray

from hetnet.kernels.jit import compiled

Floats = NDArray[np.float32]
Indices = NDArray[np.int64]


@compiled
def keep_best(best: Floats, found: Indices, rows: Indices, scores: Floats, names: Indices, barred: Indices) -> None:
    """Merge `scores`, whose columns are `names`, into those `rows` of the falling `best` and its names, `found`."""
    last = best.shape[1] - 1
    for number, row in enumerate(rows):
        own, kept, named = scores[number], best[row], found[row]
        least = kept[last]
        for column in range(len(own)):
            if own[column] > least and names[column] != barred[row]:
                place = last
                while place and kept[place - 1] < own[column]:
                    kept[place], named[place] = kept[place - 1], named[place - 1]
                    place -= 1
                kept[place], named[place] = own[column], names[column]
                least = kept[last]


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
