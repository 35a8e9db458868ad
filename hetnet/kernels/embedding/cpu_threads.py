"""Edge embedding on several CPU cores, with the same result every time.

Rows are dealt into two blocks for each thread. In a round every thread owns two blocks, and trains
the edges between them against negatives from the target's block; in a sweep all pairs of blocks
meet. No two threads ever touch one row, so timing can't change the result.
"""

from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray

from hetnet.kernels.embedding.alias_tables import Pool, Table, alias_table, portion
from hetnet.kernels.embedding.cpu import train

MOST_THREADS = 8  # the number of buckets grows with the square of this
LEAST_PER_BLOCK = 64  # with fewer negatives than this in a block, a pool is trained by one thread


@dataclass(frozen=True)
class Bucket:
    """The edges of one pool from one block to another."""

    edges: Table
    noise: Table
    share: float


class Trainer:
    """Runs sweeps over all pools, on as many threads as torch uses."""

    def __init__(self, table: torch.Tensor, pools: Sequence[Pool], spherical: bool) -> None:
        self.table, self.spherical = table.numpy(), spherical
        threads = max(1, min(torch.get_num_threads(), MOST_THREADS, len(table) // (16 * LEAST_PER_BLOCK)))
        blocks = 2 * threads
        block = _deal(pools, blocks)
        buckets: dict[tuple[int, int], list[Bucket]] = defaultdict(list)
        alone = []
        for pool in pools:
            source, target, weight, noise = (part.numpy() for part in vars(pool).values())
            if threads == 1 or np.bincount(block[noise > 0], minlength=blocks).min() < LEAST_PER_BLOCK:
                alone.append(Bucket(alias_table(weight, source, target), _noise_table(noise), weight.sum()))
                continue
            noises = [_noise_table(noise * (block == number)) for number in range(blocks)]
            pair = (block[source] * blocks + block[target]).astype(np.uint8)
            ends = np.bincount(pair, minlength=blocks**2).cumsum()
            for number, chosen in enumerate(np.split(np.argsort(pair, kind="stable"), ends[:-1])):
                if len(chosen):
                    edges = alias_table(weight[chosen], source[chosen], target[chosen])
                    bucket = Bucket(edges, noises[number % blocks], weight[chosen].sum())
                    buckets[divmod(number, blocks)].append(bucket)
        self.rounds = [[buckets[a, b] + buckets[b, a] for a, b in pairs] for pairs in _tournament(blocks)]
        self.rounds += [[buckets[a, a] + buckets[a + 1, a + 1] for a in range(0, blocks, 2)], [alone]]
        self.workers = ThreadPoolExecutor(threads)

    @staticmethod
    def width(dim: int) -> int:
        """How wide the table has to be."""
        return -(-dim // 32) * 32

    def sweep(self, number: int, groups: float, rate: float, rng: np.random.Generator) -> None:
        """Train on that many groups of edges."""

        def work(buckets: list[Bucket], seeds: NDArray[np.int64]) -> None:
            for bucket, seed in zip(buckets, seeds, strict=True):
                count = portion(bucket.share, groups, number)
                train(self.table, bucket.edges, bucket.noise, count, rate, self.spherical, seed)

        for position in rng.permutation(len(self.rounds)):
            tasks = [task for task in self.rounds[position] if task]
            list(self.workers.map(work, tasks, [rng.integers(2**63, size=len(task)) for task in tasks]))


def _noise_table(noise: NDArray[np.float64]) -> Table:
    rows = np.flatnonzero(noise)
    return alias_table(noise[rows], rows, rows)


def _deal(pools: Sequence[Pool], blocks: int) -> NDArray[np.int64]:
    """Assign each row to a block. Going back and forth from the busiest row down balances the work."""
    rows = len(pools[0].noise)
    degree = sum(np.bincount(ends, pool.weight, rows) for pool in pools for ends in (pool.source, pool.target))
    turn = np.empty(rows, np.int64)
    turn[np.argsort(-degree, kind="stable")] = np.arange(rows) % (2 * blocks)
    return np.minimum(turn, 2 * blocks - 1 - turn)


def _tournament(players: int) -> list[list[tuple[int, int]]]:
    """Rounds of disjoint pairs in which every two of an even number of players meet once."""
    last = players - 1
    return [
        [(day, last), *(((day + step) % last, (day - step) % last) for step in range(1, players // 2))]
        for day in range(last)
    ]
