"""Weighted edges as alias tables, from which both embedding kernels draw in constant time."""

from dataclasses import dataclass

import numpy as np
from numba import njit
from numpy.typing import NDArray

Table = NDArray[np.int32]

# A group of edges is updated together and draws SHARED negatives, which then cost memory traffic
# only once. Its edge `i` takes the NEGATIVES of them from slot `i * NEGATIVES`, wrapping round.
GROUP, SHARED, NEGATIVES = 32, 16, 5
MARGIN = 0.2  # of the spherical objective


@dataclass(frozen=True)
class Pool:
    """Edges between rows of the embedding table that share one distribution of negatives."""

    source: NDArray[np.int64]
    target: NDArray[np.int64]
    weight: NDArray[np.float64]  # the probability of each edge, among those of all pools
    noise: NDArray[np.float64]  # for every row, in proportion to its probability as a negative

    def edge_table(self, chosen: NDArray[np.int64] | slice = slice(None)) -> Table:
        """The alias table of the chosen edges."""
        return alias_table(self.weight[chosen], self.source[chosen], self.target[chosen])

    def noise_table(self, allowed: NDArray[np.bool_] | bool = True) -> Table:
        """The alias table of the negatives among the allowed rows."""
        rows = np.flatnonzero((self.noise > 0) & allowed)
        return alias_table(self.noise[rows], rows, rows)


@njit(cache=True, nogil=True)
def alias_table(weight: NDArray[np.float64], first: NDArray[np.int64], second: NDArray[np.int64]) -> Table:
    """Walker's table, with the pairs written into it so that a draw reads one cache line.

    A line is (threshold, first, second, other first, other second). Pick a line uniformly, and
    take its own pair if a random 31-bit number is below the threshold, or else the other.
    """
    size = len(weight)
    table = np.empty((size, 5), np.int32)
    mass = weight * (size / weight.sum())
    stack = np.empty(size, np.int64)  # lines with too little mass from the left, the rest from the right
    poor, rich = 0, size
    for line in range(size):
        table[line, 0] = 2**31 - 1
        table[line, 1] = table[line, 3] = first[line]
        table[line, 2] = table[line, 4] = second[line]
        if mass[line] < 1:
            stack[poor] = line
            poor += 1
        else:
            rich -= 1
            stack[rich] = line
    while poor > 0 and rich < size:
        line, donor = stack[poor - 1], stack[rich]
        table[line, 0], table[line, 3], table[line, 4] = int(mass[line] * (2**31 - 1)), first[donor], second[donor]
        mass[donor] -= 1 - mass[line]
        if mass[donor] < 1:
            stack[poor - 1] = donor
            rich += 1
        else:
            poor -= 1
    return table


def portion(share: float, groups: float, sweep: int) -> int:
    """How many of a sweep's `groups` fall to a share; fractions add up over the sweeps."""
    return int(share * groups * (sweep + 1)) - int(share * groups * sweep)
