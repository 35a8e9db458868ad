"""Chosen entries of a matrix product on the CPU, at the cost of those entries alone."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from hetnet.kernels.jit import kernel

Floats = NDArray[np.float32]
Indices = NDArray[np.int64]

ROWS_PER_TASK = 8192
SCAN_RATIO = 8  # a row up to this many times as long as the chosen columns is read whole; a longer one is searched


def by_rows(fill: Callable[..., None], columns: Tensor, *arrays: Any) -> Tensor:
    """Run one of the kernels on as many threads as torch uses. The result is shaped as `columns`."""
    result = torch.zeros(columns.shape)
    given = [a.contiguous().numpy() if isinstance(a, Tensor) else a for a in (columns.int(), result, *arrays)]

    def part(start: int) -> None:
        fill(start, min(start + ROWS_PER_TASK, len(result)), *given)

    if len(result) <= ROWS_PER_TASK:
        part(0)
    else:
        with ThreadPoolExecutor(torch.get_num_threads()) as pool:
            list(pool.map(part, range(0, len(result), ROWS_PER_TASK)))
    return result


@kernel
def dense_products(first: int, last: int, columns: NDArray[np.int32], result: Floats, x: Floats, y: Floats) -> None:
    """Fill rows `first` to `last` of `result` with the entries of `x @ y.T` at `columns`."""
    for row in range(first, last):
        own = x[row]
        for place in range(columns.shape[1]):
            other, total = y[columns[row, place]], np.float32(0)
            for i in range(len(own)):
                total += own[i] * other[i]
            result[row, place] = total


@kernel
def sparse_products(
    first: int,
    last: int,
    columns: NDArray[np.int32],
    result: Floats,
    left: tuple[Indices, Indices, Floats],
    right: tuple[Indices, Indices, Floats],
    place_in_full: NDArray[np.int32],
    full: Floats,
) -> None:
    """Like `dense_products`, for CSR matrices `left @ right`. The columns of `right` are sorted within each row.

    The long rows of `right` are also given as dense rows of `full`, at their `place_in_full`.
    """
    starts, middle, weight = left
    others, column, value = right
    count = columns.shape[1]
    place_of, sums = np.full(full.shape[1], count, np.int32), np.zeros(count + 1, np.float32)
    for row in range(first, last):
        chosen = columns[row]
        for place in range(count):
            place_of[chosen[place]] = place
        sums[:] = 0
        for entry in range(starts[row], starts[row + 1]):
            begin, end, share = others[middle[entry]], others[middle[entry] + 1], weight[entry]
            if place_in_full[middle[entry]] >= 0:
                whole = full[place_in_full[middle[entry]]]
                for place in range(count):
                    sums[place] += share * whole[chosen[place]]
            elif end - begin <= SCAN_RATIO * count:
                for other in range(begin, end):
                    found = place_of[column[other]]
                    if found < count:
                        sums[found] += share * value[other]
            else:
                for place in range(count):
                    at, size = begin, end - begin
                    while size > 1:
                        half = size >> 1
                        at += half * (column[at + half] <= chosen[place])
                        size -= half
                    sums[place] += share * value[at] * (column[at] == chosen[place])
        for place in range(count):
            result[row, place] = sums[place_of[chosen[place]]]
        for place in range(count):
            place_of[chosen[place]] = count
