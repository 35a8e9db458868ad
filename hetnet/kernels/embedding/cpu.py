"""Stochastic updates of edge embeddings on one CPU core. Rows are a multiple of 32 wide."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import NDArray

from hetnet.kernels.embedding.alias_tables import GROUP, MARGIN, NEGATIVES, SHARED, Table
from hetnet.kernels.jit import inlined, kernel

Floats = NDArray[np.float32]

f32, u64 = np.float32, np.uint64

AHEAD = 3  # rows are prefetched this many edges ahead
SLOTS = SHARED + NEGATIVES - 1  # the first negatives stand at the end again, so that none wraps round


@intrinsic
def _prefetch(_: Any, address: Any) -> Any:
    """Ask the processor to bring an address into its cache."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        pointer, word = ir.IntType(8).as_pointer(), ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [pointer, word, word, word])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [builder.inttoptr(args[0], pointer), word(0), word(3), word(1)])

    return types.void(types.int64), generate


@inlined
def _fetch_row(table: Floats, row: int) -> None:
    start = np.int64(table.ctypes.data) + row * table.strides[0]
    for offset in range(0, table.strides[0], 64):
        _prefetch(start + offset)


@inlined
def _sigmoid(x: np.float32) -> np.float32:
    """By a Padé approximant of tanh; within 2e-4 of exact."""
    x = min(max(x * f32(0.5), f32(-4.5)), f32(4.5))
    s = x * x
    odd = x * (f32(135135) + s * (f32(17325) + s * (f32(378) + s)))
    even = f32(135135) + s * (f32(62370) + s * (f32(3150) + s * f32(28)))
    return f32(0.5) + f32(0.5) * odd / even


@inlined
def draw(lines: Table, state: np.uint64, pairs: NDArray[np.int64]) -> np.uint64:
    """Fill `pairs`, shaped [2, draws], from an alias table with SplitMix64; return the next state."""
    for i in range(pairs.shape[1]):
        state += u64(0x9E3779B97F4A7C15)
        bits = (state ^ (state >> u64(30))) * u64(0xBF58476D1CE4E5B9)
        bits = (bits ^ (bits >> u64(27))) * u64(0x94D049BB133111EB)
        bits ^= bits >> u64(31)
        line = ((bits >> u64(32)) * u64(len(lines))) >> u64(32)
        pairs[0, i], pairs[1, i] = line, bits & u64(0x7FFFFFFF)
        _prefetch(np.int64(lines.ctypes.data) + np.int64(line) * lines.strides[0])
    for i in range(pairs.shape[1]):
        line, column = pairs[0, i], 1 + 2 * (pairs[1, i] >= lines[pairs[0, i], 0])
        pairs[0, i], pairs[1, i] = lines[line, column], lines[line, column + 1]
    return state


@inlined
def update(
    table: Floats, edges: NDArray[np.int64], noise: NDArray[np.int64], rate: np.float32, spherical: bool
) -> None:
    """Update the rows of `edges`, shaped [2, groups * GROUP], against `noise`, [groups * SHARED]."""
    width = table.shape[1]
    negative, change = np.empty((SLOTS, width), f32), np.empty((SLOTS, width), f32)
    radial, ids = np.empty(SLOTS, f32), np.empty(SLOTS, np.int64)
    dots, to_source, to_negative = np.zeros(8, f32), np.zeros(8, f32), np.zeros(8, f32)
    for group in range(len(noise) // SHARED):
        for slot in range(SLOTS):
            row = ids[slot] = noise[group * SHARED + slot % SHARED]
            scale = f32(1)
            if spherical:
                scale = f32(0)
                for d in range(width):
                    scale += table[row, d] * table[row, d]
                scale = f32(1) / np.sqrt(scale)
            radial[slot] = 0
            for d in range(width):
                negative[slot, d], change[slot, d] = scale * table[row, d], 0

        for i in range(GROUP):
            edge, slot = group * GROUP + i, i * NEGATIVES % SHARED
            later = min(edge + AHEAD, edges.shape[1] - 1)
            _fetch_row(table, edges[0, later])
            _fetch_row(table, edges[1, later])
            if i < SHARED:
                _fetch_row(table, noise[min((group + 1) * SHARED + i, len(noise) - 1)])
            u, v = edges[0, edge], edges[1, edge]
            uv = uu = vv = h0 = h1 = h2 = h3 = h4 = f32(0)
            for d in range(width):
                x, y = table[u, d], table[v, d]
                uv += x * y
                uu += x * x
                vv += y * y
                h0 += x * negative[slot, d]
                h1 += x * negative[slot + 1, d]
                h2 += x * negative[slot + 2, d]
                h3 += x * negative[slot + 3, d]
                h4 += x * negative[slot + 4, d]
            dots[0], dots[1], dots[2], dots[3], dots[4], dots[5] = h0, h1, h2, h3, h4, -uv

            # Either objective makes u = u_u * u + u_v * v + the sum of to_source * negative, and so on.
            if spherical:
                unit_u, unit_v = f32(1) / np.sqrt(uu), f32(1) / np.sqrt(vv)
                f = uv * unit_u * unit_v
                u_u, u_v, pull = f32(1), f32(0), f32(0)
                for k in range(NEGATIVES):
                    h = dots[k] * unit_u
                    step = rate * f32((f - h < f32(MARGIN)) & (ids[slot + k] != v) & (ids[slot + k] != u))
                    to_source[k], to_negative[k] = -step * (f32(1) - f + h), f32(-2) * step * h * unit_u
                    radial[slot + k] += f32(2) * step * h * h
                    u_u, u_v, pull = u_u + to_source[k] * (f - h), u_v - to_source[k], pull + step * (f32(1) - f)
                u_u, u_v, v_u, v_v = u_u * unit_u, u_v * unit_v, pull * unit_u, (f32(1) - pull * f) * unit_v
                if u_v == 0:
                    continue
            else:
                for k in range(8):
                    to_source[k] = -rate * _sigmoid(dots[k])
                u_u, u_v, v_u, v_v = f32(1), -to_source[5], -to_source[5], f32(1)
                for k in range(NEGATIVES):
                    to_negative[k] = to_source[k] = to_source[k] * f32((ids[slot + k] != v) & (ids[slot + k] != u))

            a0, a1, a2, a3, a4 = to_source[0], to_source[1], to_source[2], to_source[3], to_source[4]
            for k in range(NEGATIVES):
                b = to_negative[k]
                for d in range(width):
                    change[slot + k, d] += b * table[u, d]
            for d in range(width):
                x, y = table[u, d], table[v, d]
                push = a0 * negative[slot, d] + a1 * negative[slot + 1, d] + a2 * negative[slot + 2, d]
                table[u, d] = u_u * x + u_v * y + push + a3 * negative[slot + 3, d] + a4 * negative[slot + 4, d]
                table[v, d] = v_u * x + v_v * y

        for slot in range(SLOTS):
            row, along = ids[slot], radial[slot]
            for d in range(width):
                table[row, d] += change[slot, d] + along * negative[slot, d]


@kernel
def train(table: Floats, edges: Table, noise: Table, groups: int, rate: float, spherical: bool, seed: int) -> None:
    """Draw that many groups of edges and negatives from the alias tables, and update them."""
    state = u64(seed)
    for start in range(0, groups, 16):
        count = min(16, groups - start)
        drawn, negatives = np.empty((2, count * GROUP), np.int64), np.empty((2, count * SHARED), np.int64)
        state = draw(noise, draw(edges, state, drawn), negatives)
        update(table, drawn, negatives[0], f32(rate), spherical)
