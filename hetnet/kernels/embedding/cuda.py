"""Edge embedding on CUDA: one Triton kernel draws edges and negatives, scores them and updates them."""

from collections.abc import Sequence

import numpy as np
import torch
import triton
import triton.language as tl
from torch import Tensor

from hetnet.kernels.embedding.alias_tables import GROUP, MARGIN, NEGATIVES, SHARED, Pool, parallel_alias_table, portion

PROGRAMS_PER_CORE = 4
WARPS = 4
CURVATURE = 1.0  # of the loss in one row, roughly; it says how many stale steps would overshoot


@triton.jit
def _draw(lines: tl.tensor, size: tl.tensor, seed: tl.tensor, counter: tl.tensor) -> tuple[tl.tensor, ...]:
    pick, chance, uniform, _ = tl.randint4x(seed, counter)
    line = lines + 5 * tl.umulhi(pick.to(tl.uint32), size.to(tl.uint32)).to(tl.int64)
    column = tl.where((chance.to(tl.uint32) >> 1).to(tl.int32) < tl.load(line), 1, 3)
    return tl.load(line + column).to(tl.int64), tl.load(line + column + 1).to(tl.int64), uniform.to(tl.int32)


@triton.jit
def _unit(x: tl.tensor) -> tl.tensor:
    return x * tl.rsqrt(tl.sum(x * x, 1))[:, None]


@triton.jit
def _add(at: tl.tensor, step: tl.tensor, contention: tl.tensor, uniform: tl.tensor) -> None:
    """Take the step with probability 1 / (1 + contention); `uniform` is uniform below 2 ** 15."""
    tl.atomic_add(at, step, mask=(uniform * (1 + contention) < 0x8000)[:, None], sem="relaxed")


@triton.jit(do_not_specialize=["edge_count", "noise_count", "groups", "seed"])
def _train(
    table: tl.tensor, contention: tl.tensor, edges: tl.tensor, edge_count: tl.tensor,
    noise: tl.tensor, noise_count: tl.tensor, groups: tl.tensor, rate: tl.tensor, seed: tl.tensor, trace: tl.tensor,
    WIDTH: tl.constexpr, SPHERICAL: tl.constexpr, GROUP: tl.constexpr, SHARED: tl.constexpr,
    NEGATIVES: tl.constexpr, MARGIN: tl.constexpr,
) -> None:  # fmt: skip
    edge, slot, column = tl.arange(0, GROUP), tl.arange(0, SHARED), tl.arange(0, WIDTH)[None, :]
    taken = (slot[None, :] + (SHARED - NEGATIVES) * edge[:, None]) % SHARED < NEGATIVES
    for group in range(tl.program_id(0), groups, tl.num_programs(0)):
        source, target, uniform = _draw(edges, edge_count, seed, group * 2 * GROUP + edge)
        other, _, other_uniform = _draw(noise, noise_count, seed, (group * 2 + 1) * GROUP + slot)
        if trace is not None:
            tl.store(trace + (group * 3 + 0) * GROUP + edge, source)
            tl.store(trace + (group * 3 + 1) * GROUP + edge, target)
            tl.store(trace + (group * 3 + 2) * GROUP + slot, other)
        at_u = table + source[:, None] * WIDTH + column
        at_v = table + target[:, None] * WIDTH + column
        at_n = table + other[:, None] * WIDTH + column
        # Other cores write these rows, so a core's own cache would go stale.
        u = tl.load(at_u, cache_modifier=".cg")
        v = tl.load(at_v, cache_modifier=".cg")
        n = tl.load(at_n, cache_modifier=".cg")
        if SPHERICAL:
            u, v, n = _unit(u), _unit(v), _unit(n)
        f, h = tl.sum(u * v, 1)[:, None], tl.dot(u, tl.trans(n))
        used = taken & (other[None, :] != target[:, None]) & (other[None, :] != source[:, None])
        if SPHERICAL:
            active = (used & (f - h < MARGIN)).to(tl.float32)
            push, repel = active * (1 - f + h), 2 * active * h
            du = tl.sum(push, 1)[:, None] * v - tl.dot(push, n) - tl.sum(push * (f - h), 1)[:, None] * u
            dv = tl.sum(active, 1)[:, None] * (1 - f) * (u - f * v)
            dn = tl.sum(repel * h, 0)[:, None] * n - tl.dot(tl.trans(repel), u)
        else:
            pull, push = tl.sigmoid(-f), tl.where(used, -tl.sigmoid(h), 0.0)
            du, dv, dn = pull * v + tl.dot(push, n), pull * u, tl.dot(tl.trans(push), u)
        _add(at_u, rate * du, rate * tl.load(contention + source), uniform & 0x7FFF)
        _add(at_v, rate * dv, rate * tl.load(contention + target), (uniform >> 15) & 0x7FFF)
        _add(at_n, rate * dn, rate * tl.load(contention + other), other_uniform & 0x7FFF)


class Launcher:
    """A pool's tables on the device.

    Thousands of edges are in flight at once, and all those of a hub see its old vector. Their sum
    would overshoot, and queue at one address, so a hub takes only a random share of its steps.
    """

    def __init__(self, pool: Pool) -> None:
        self.share, rows, noisy = float(pool.weight.sum()), len(pool.noise), pool.noise.nonzero()[:, 0]
        cores = torch.cuda.get_device_properties(noisy.device).multi_processor_count
        self.programs = int(np.clip(len(noisy) // GROUP, 8, cores * PROGRAMS_PER_CORE))
        touches = pool.noise / pool.noise.sum()
        for end in (pool.source, pool.target):
            touches += end.bincount(pool.weight / self.share, rows)
        self.contention = (CURVATURE * self.programs * GROUP * touches).float()
        self.edges = parallel_alias_table(pool.weight, pool.source, pool.target)
        self.noise = parallel_alias_table(pool.noise[noisy], noisy, noisy)

    def __call__(
        self, table: Tensor, groups: int, rate: float, spherical: bool, seed: int, trace: Tensor | None = None
    ) -> None:
        """`trace`, shaped [groups, 3, GROUP], receives the sources, targets and negatives drawn."""
        _train[(min(groups, self.programs),)](
            table, self.contention, self.edges, len(self.edges), self.noise, len(self.noise), groups, rate, seed, trace,
            table.shape[1], spherical, GROUP, SHARED, NEGATIVES, MARGIN, num_warps=WARPS, num_stages=1,
        )  # fmt: skip


class Trainer:
    """Runs sweeps over all pools. Atomic additions land in any order, so runs differ slightly."""

    def __init__(self, table: Tensor, pools: Sequence[Pool], spherical: bool) -> None:
        self.table, self.spherical = table, spherical
        self.launchers = [Launcher(pool) for pool in pools]

    @staticmethod
    def width(dim: int) -> int:
        """How wide the table has to be."""
        return max(32, triton.next_power_of_2(dim))

    def sweep(self, number: int, groups: float, rate: float, rng: np.random.Generator) -> None:
        """Train on that many groups of edges."""
        with torch.cuda.device(self.table.device):
            for launcher in self.launchers:
                if count := portion(launcher.share, groups, number):
                    launcher(self.table, count, rate, self.spherical, int(rng.integers(2**31)))
        if self.spherical:
            torch.nn.functional.normalize(self.table, dim=1, out=self.table)
