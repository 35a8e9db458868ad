"""Which arithmetic a model runs in: the fastest that the hardware offers and the model bears."""

import copy
from collections.abc import Callable
from typing import Any, Literal, TypeVar, get_args

import torch
from torch import nn

from hetnet.errors import EncoderError, InputError, suggest

Precision = Literal["auto", "float32", "bfloat16", "float16", "int8"]
Model = TypeVar("Model", bound=nn.Module)

PROBE = (
    "The council votes on next year's budget.",
    "A small library for parsing JSON streams",
    "This kettle broke after two weeks!",
    "We prove a bound for sparse graphs.",
    "late again, and my bag is gone",
    "Der Zug fährt um 9:15 ab.",
)


def candidates(precision: str, device: torch.device, trains: bool = False) -> list[str]:
    """The precisions to try, fastest first. A model that `trains` prefers bfloat16, since int8 has no gradients."""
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
        return ["int8"] * (not trains and not torch.cpu._is_amx_tile_supported()) + ["bfloat16", "float32"]
    return ["int8", "float32"] if has_int8 else ["float32"]


def fastest(
    model: Model, choices: list[str], probe: Callable[[Model], torch.Tensor], name: str, tolerance: float = 0.1
) -> tuple[Model, str]:
    """A float32 model in the first of the precisions that reproduces what `probe` computes, and that precision."""
    *faster, last = choices
    exact = probe(model) if faster else torch.empty(0)
    for choice in faster:
        trial = shallow_clone(model)
        if convert(trial, choice) and faithful(probe(trial), exact, tolerance):
            return trial, choice
    if not convert(model, last):
        raise EncoderError(f"{name!r} has no {last} form: only BERT-family models do. Use 'auto'.")
    return model, last


def shallow_clone(model: Model) -> Model:
    """A copy that can be converted, without copying the weights or a tokenizer."""
    tokenizer = getattr(model, "tokenizer", None)
    shared: dict[int, Any] = {id(tokenizer): tokenizer}
    shared |= {id(weight): nn.Parameter(weight.data, False) for weight in model.parameters()}
    return copy.deepcopy(model, shared)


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


def check_finite(outputs: torch.Tensor, name: str) -> None:
    """Raise rather than let an overflow reach the cache."""
    if not outputs.isfinite().all():
        raise EncoderError(f"{name!r} overflowed in this precision. Set precision to 'float32'.")
