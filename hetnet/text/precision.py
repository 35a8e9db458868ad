"""Which arithmetic a model runs in: the fastest that the hardware offers and the model bears."""

from typing import Literal, get_args

import torch
from torch import nn

from hetnet.errors import InputError, suggest

Precision = Literal["auto", "float32", "bfloat16", "float16", "int8"]


def candidates(precision: str, device: torch.device) -> list[str]:
    """The precisions to try, fastest first."""
    if precision not in get_args(Precision):
        raise InputError(f"Unknown precision {precision!r}. {suggest(precision, get_args(Precision))}")
    has_int8 = device.type == "cpu" and torch.cpu._is_avx2_supported()
    if precision == "int8" and not has_int8:
        raise InputError("Precision 'int8' needs an x86 CPU with AVX2 as the device. Use 'auto'.")
    if precision != "auto":
        return [precision]
    if device.type == "cuda":
        return ["float16", "bfloat16", "float32"]
    if torch.cpu._is_avx512_bf16_supported():
        return ["bfloat16", "float32"]
    return ["int8", "float32"] if has_int8 else ["float32"]


def convert(model: nn.Module, precision: str) -> bool:
    """Convert a float32 model in place; False if its architecture has no such form."""
    if precision == "int8":
        from hetnet.text.int8 import quantise_layers

        return quantise_layers(model)
    model.to(getattr(torch, precision))
    return True


def faithful(vectors: torch.Tensor, exact: torch.Tensor, tolerance: float = 0.1) -> bool:
    """Whether the error is small beside the distances between different texts."""
    return bool((vectors - exact).norm() <= tolerance * (exact - exact.mean(0)).norm())
