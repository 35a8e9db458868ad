"""Weighted edges as alias tables, from which both embedding kernels draw in constant time."""

from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional as F

from hetnet.kernels.jit import compiled

Table = NDArray[np.int32]

# A group of edges is updated together and draws SHARED negatives, which then cost memory traffic
# only once. Its edge `i` takes the NEGATIVES of them from slot `i * NEGATIVES`, wrapping round.
GROUP, SHARED, NEGATIVES = 32, 16, 5
MARGIN = 0.2  # of the spherical objective


@dataclass(frozen=True)
class Pool:
    """Edges between rows of the embedding table that share one distribution of negatives."""

    source: Tensor
    target: Tensor
    weight: Tensor  # in float64, the probability of each edge among those of all pools
    noise: Tensor  # for every row, in proportion to its probability as a negative


@compiled
def alias_table(weight: NDArray[np.float64], first: NDArray[np.int64], second: NDArray[np.int64]) -> Table:
    """Walker's table, with the pairs written into it so that a draw reads one cache line.

    A line is (threshold, first, second, other first, other second). Pick a line uniformly, and
    take its own pair if a random 31-bit number is below the threshold, or else the other.
    """
    size = len(weight)
    table = np.empty((size, 5), np.int32)
    mass = weight * (size / weight.sum())
    stack = np.empty(size, np.int64)  # lines with too little mass from the left, the rest from the right
    small, large = 0, size
    for line in range(size):
        table[line, 0] = 2**31 - 1
        table[line, 1] = table[line, 3] = first[line]
        table[line, 2] = table[line, 4] = second[line]
        if mass[line] < 1:
            stack[small] = line
            small += 1
        else:
            large -= 1
            stack[large] = line
    while small > 0 and large < size:
        line, donor = stack[small - 1], stack[large]
        table[line, 0], table[line, 3], table[line, 4] = int(mass[line] * (2**31 - 1)), first[donor], second[donor]
        mass[donor] -= 1 - mass[line]
        if mass[donor] < 1:
            stack[small - 1] = donor
            large += 1
        else:
            small -= 1
    return table


def parallel_alias_table(weight: Tensor, first: Tensor, second: Tensor) -> Tensor:
    """Build a table like `alias_table`'s from cumulative sums, which a GPU computes in parallel.

    Lay the small lines' shortfalls end to end, and the large lines' surpluses beside them. A small line is filled by
    the large one at which its shortfall begins. If a large line gives more than its surplus, the next one refills it.
    """
    mass = weight * (len(weight) / weight.sum())
    small = mass < mass.max().clamp_max(1)
    below, large = small.nonzero()[:, 0], (~small).nonzero()[:, 0]
    shortfalls, surpluses = F.pad((1 - mass[below]).cumsum(0), (1, 0)), (mass[large] - 1).cumsum(0)
    donor = torch.empty_like(first)
    donor[below] = large[torch.searchsorted(surpluses, shortfalls[:-1], right=True).clamp_max(len(large) - 1)]
    donor[large] = torch.cat([large[1:], large[-1:]])
    mass[large] = 1 + surpluses - shortfalls[torch.searchsorted(shortfalls[:-1], surpluses)]
    columns = mass.clamp(0, 1) * (2**31 - 1), first, second, first[donor], second[donor]
    return torch.stack([column.int() for column in columns], 1)


def portion(share: float, groups: float, sweep: int) -> int:
    """How many of a sweep's `groups` fall to a share; fractions add up over the sweeps."""
    return int(share * groups * (sweep + 1)) - int(share * groups * sweep)
