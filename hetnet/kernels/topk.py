"""Top-k selection and ranking on the CPU, without sorting whole blocks of scores."""

import numpy as np
from numpy.typing import NDArray

from hetnet.kernels.jit import compiled

Floats = NDArray[np.float32]
Indices = NDArray[np.int64]

SHORT_RUN = 512  # up to this length, comparing all pairs with vector instructions beats sorting


@compiled
def keep_best(best: Floats, found: Indices, rows: Indices, scores: Floats, columns: Indices, excluded: Indices) -> None:
    """Merge `scores` into those `rows` of the descending `best`, and their `columns` into `found`."""
    last = best.shape[1] - 1
    for number, row in enumerate(rows):
        own, kept, own_found = scores[number], best[row], found[row]
        least = kept[last]
        for column in range(len(own)):
            if own[column] > least and columns[column] != excluded[row]:
                place = last
                while place and kept[place - 1] < own[column]:
                    kept[place], own_found[place] = kept[place - 1], own_found[place - 1]
                    place -= 1
                kept[place], own_found[place] = own[column], columns[column]
                least = kept[last]


@compiled
def rank_runs(group: NDArray[np.int64], score: NDArray[np.float32]) -> NDArray[np.int64]:
    """Each entry's place in its run of one group, from 0 for the highest score. Ties keep their order."""
    ranks, start = np.empty(len(group), np.int64), 0
    for end in range(1, len(group) + 1):
        if end < len(group) and group[end] == group[start]:
            continue
        run = score[start:end]
        if len(run) > SHORT_RUN:
            ranks[start + np.argsort(-run, kind="mergesort")] = np.arange(len(run))
        else:
            for own in range(len(run)):
                value, ahead = run[own], 0
                for other in range(len(run)):
                    ahead += (run[other] > value) | ((run[other] == value) & (other < own))
                ranks[start + own] = ahead
        start = end
    return ranks
