"""Choose a model's arithmetic: the fastest that the hardware offers and that leaves its outputs accurate."""

import copy
from collections.abc import Callable, Mapping
from functools import cache
from typing import Any, Literal, get_args

import torch
from torch import nn

from hetnet.errors import EncoderError, InputError, suggest
from hetnet.versions import fast_path

Precision = Literal["auto", "float32", "bfloat16", "float16", "int8"]

PROBE = (
    "The council votes on next year's budget.",
    "A small library for parsing JSON streams",
    "This kettle broke after two weeks!",
    "We prove a bound for sparse graphs.",
    "late again, and my bag is gone",
    "Der Zug fährt um 9:15 ab.",
)


def cpu_features() -> Mapping[str, Any]:
    """The processor's instruction sets. An older torch tells only whether it uses AVX2 or better."""
    if hasattr(torch.cpu, "get_capabilities"):
        return torch.cpu.get_capabilities()
    return {"avx2": torch.backends.cpu.get_cpu_capability().startswith("AVX")}


def candidates(precision: str, device: torch.device, trains: bool = False) -> list[str]:
    """The precisions to try, fastest first. A model that `trains` prefers bfloat16, since int8 has no gradients."""
    if precision not in get_args(Precision):
        raise InputError(f"Unknown precision {precision!r}. {suggest(precision, get_args(Precision))}")
    has_int8 = device.type == "cpu" and cpu_features().get("avx2")
    if precision == "int8" and not has_int8:
        raise InputError("Precision 'int8' needs an x86 CPU with AVX2 as the device. Use 'auto'.")
    if precision != "auto":
        return [precision]
    if device.type == "cuda":
        return ["float16", "bfloat16", "float32"]
    if cpu_features().get("avx512_bf16"):
        return ["int8"] * (not trains and not cpu_features().get("amx_tile")) + ["bfloat16", "float32"]
    return ["int8", "float32"] if has_int8 else ["float32"]


def fastest[Model: nn.Module](
    model: Model, choices: list[str], probe: Callable[[Model], torch.Tensor], name: str, tolerance: float = 0.1
) -> tuple[Model, str]:
    """A float32 model in the first of the precisions that reproduces what `probe` computes, and that precision.

    A single choice is the user's, and only has to run. If none of the choices runs, the model stays in float32.
    """
    exact, forced = cache(lambda: probe(model)), len(choices) == 1
    for choice, following in zip(choices, [*choices[1:], "float32"], strict=True):
        if choice == "float32":
            break
        with fast_path(f"Running {name} in {choice}", following):
            trial = shallow_clone(model)
            if convert(trial, choice):
                outputs = probe(trial)
                # The error must be small compared with the distances between different texts.
                if forced or (outputs - exact()).norm() <= tolerance * (exact() - exact().mean(0)).norm():
                    return trial, choice
            elif forced:
                raise EncoderError(f"{name!r} has no {choice} form: only BERT-family models do. Use 'auto'.")
    return model, "float32"


def shallow_clone[Model: nn.Module](model: Model) -> Model:
    """A copy that can be converted, without copying the weights or a tokenizer."""
    tokenizer = getattr(model, "tokenizer", None)
    shared: dict[int, Any] = {id(tokenizer): tokenizer}
    shared |= {id(weight): nn.Parameter(weight.data, False) for weight in model.parameters()}
    return copy.deepcopy(model, shared)


def convert(model: nn.Module, precision: str) -> bool:
    """Convert a float32 model in place; False if its architecture has no such form."""
    if precision == "int8":
        from hetnet.internals.int8 import quantise_layers

        return quantise_layers(model)
    model.to(getattr(torch, precision))
    return True


def check_finite(outputs: torch.Tensor, name: str) -> None:
    """Raise rather than let an overflow reach the cache."""
    if not outputs.isfinite().all():
        raise EncoderError(f"{name!r} overflowed in this precision. Set precision to 'float32'.")
