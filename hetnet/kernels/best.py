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
