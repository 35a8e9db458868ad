"""Fused kernels for the steps between the 8-bit matrix products of a transformer layer.

Activations are quantised per token, as `low + step * code` with `(low, step) = grid[token]`, so no token's result
depends on its batch. `affine` holds each output's sum of weights and its bias, which dequantise a product of codes.
"""

import numpy as np
from numpy.typing import NDArray

from hetnet.kernels.jit import inlined, kernel

Floats = NDArray[np.float32]
Codes = NDArray[np.uint8]

f32 = np.float32


@inlined
def _flip(bits: np.int32) -> np.int32:
    """Map a float's bits to an integer with the same order, and back."""
    return np.int32(bits ^ ((bits >> 31) & 0x7FFFFFFF))


@inlined
def _quantise_row(values: Floats, codes: Codes, grid: Floats) -> None:
    # LLVM vectorises integer minima and maxima, but not those of floats.
    bits, bounds = values.view(np.int32), grid.view(np.int32)
    least = most = _flip(bits[0])
    for i in range(len(bits)):
        key = _flip(bits[i])
        least, most = min(least, key), max(most, key)
    bounds[0], bounds[1] = _flip(least), _flip(most)
    low = grid[0]
    grid[1] = max(grid[1] - low, f32(1e-12)) / f32(255)
    scale = f32(1) / grid[1]
    for i in range(len(values)):
        codes[i] = np.int32((values[i] - low) * scale + f32(0.5))


@inlined
def _gelu(x: np.float32) -> np.float32:
    """x * Phi(x), with Phi a least-squares odd polynomial on [-4, 4]; within 2e-4 of exact."""
    z = min(max(x, f32(-4)), f32(4))
    s = z * z
    p = f32(2.32769627e-08)
    p = p * s + f32(-1.62398554e-06)
    p = p * s + f32(4.84533161e-05)
    p = p * s + f32(-8.18687575e-04)
    p = p * s + f32(8.79374665e-03)
    p = p * s + f32(-6.46157153e-02)
    p = p * s + f32(3.97909722e-01)
    return max(x, f32(-4)) * (f32(0.5) + z * p)


@kernel
def quantise(values: Floats, codes: Codes, grid: Floats) -> None:
    """Write the codes and grid of `values`, shaped [tokens, width]."""
    for t in range(len(values)):
        _quantise_row(values[t], codes[t], grid[t])


@kernel
def restore(product: Floats, grid: Floats, affine: Floats) -> None:
    """Turn a product of codes into the linear layer's output, in place."""
    sums, bias = affine[0], affine[1]
    for t in range(len(product)):
        row, low, step = product[t], grid[t, 0], grid[t, 1]
        for i in range(len(row)):
            row[i] = row[i] * step + low * sums[i] + bias[i]


@kernel
def restore_gelu_quantise(product: Floats, grid: Floats, affine: Floats, codes: Codes) -> None:
    """`restore`, apply GELU, and quantise into `codes` and `grid`."""
    sums, bias = affine[0], affine[1]
    row = np.empty_like(bias)
    for t in range(len(product)):
        raw, low, step = product[t], grid[t, 0], grid[t, 1]
        for i in range(len(row)):
            row[i] = _gelu(raw[i] * step + low * sums[i] + bias[i])
        _quantise_row(row, codes[t], grid[t])


@kernel
def restore_add_norm_quantise(
    product: Floats, grid: Floats, affine: Floats, hidden: Floats, norm: Floats, eps: float, codes: Codes
) -> None:
    """`restore`, add to `hidden`, layer-normalise it in place (`norm`: gain, shift), quantise it."""
    sums, bias, gain, shift = affine[0], affine[1], norm[0], norm[1]
    width = len(bias)
    for t in range(len(product)):
        raw, row, low, step = product[t], hidden[t], grid[t, 0], grid[t, 1]
        mean = variance = f32(0)
        for i in range(width):
            row[i] += raw[i] * step + low * sums[i] + bias[i]
        for i in range(width):
            mean += row[i]
        mean /= f32(width)
        for i in range(width):
            variance += (row[i] - mean) * (row[i] - mean)
        scale = f32(1) / np.sqrt(variance / f32(width) + f32(eps))
        for i in range(width):
            row[i] = (row[i] - mean) * scale * gain[i] + shift[i]
        _quantise_row(row, codes[t], grid[t])
