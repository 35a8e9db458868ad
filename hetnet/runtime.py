"""What every layer shares while it runs: the device, its speed and memory, progress bars and notices."""

import ctypes
import logging
import math
import platform
import sys
import timeit
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from typing import Any, TypeVar

import torch
from torch import Tensor
from tqdm import tqdm

from hetnet.errors import InputError

LARGE = 100_000  # documents

Device = str | torch.device
Result = TypeVar("Result")


def pick_device(device: Device = "auto") -> torch.device:
    """Resolve `auto` to CUDA where there is one, and check that any other choice exists."""
    if device == "auto":
        device = "cuda" if torch.cuda.is_available() else "cpu"
    kind, _, index = str(device).partition(":")
    if kind not in ("cpu", "cuda") or (index and not index.isdecimal()):
        raise InputError(f"Unknown device {str(device)!r}. Use auto, cpu, cuda or cuda:N.")
    if kind == "cpu":
        return torch.device("cpu")
    count = torch.cuda.device_count()
    if int(index or 0) >= count:
        raise InputError(f"Device {str(device)!r} isn't available: torch sees {count} CUDA devices. Use auto or cpu.")
    return torch.device("cuda", int(index) if index else torch.cuda.current_device())


def release_memory(documents: float = math.inf) -> None:
    """Give back the freed memory that Arrow and the C library keep, since large tensors can't reuse it."""
    import pyarrow as pa

    if documents < LARGE:
        return
    pa.default_memory_pool().release_unused()
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


class Budget:
    """How much goes to a GPU at once. It halves whenever memory runs out, and the work is done again."""

    def __init__(self, size: int) -> None:
        self.size = size

    def run(self, work: Callable[[int], Result]) -> Result:
        """`work(size)`, which must be safe to start over."""
        while True:
            try:
                return work(self.size)
            except torch.OutOfMemoryError:
                if self.size <= 1:
                    raise
            self.size //= 2  # out here, the failed attempt's tensors are free
            logging.getLogger("hetnet").debug("The GPU's memory ran out; going on with batches of %d.", self.size)

    def in_parts(self, forward: Callable[[Mapping[str, Tensor]], Tensor], inputs: Mapping[str, Tensor]) -> Tensor:
        """`forward` of the inputs, which are shaped [rows, length, ...], as many positions at a time as fit."""
        rows, length = next(iter(inputs.values())).shape[:2]

        def work(size: int) -> Tensor:
            step = max(size // max(length, 1), 1)
            if step >= rows:
                return forward(inputs)
            return torch.cat(
                [forward({k: v[at : at + step] for k, v in inputs.items()}) for at in range(0, rows, step)]
            )

        return self.run(work)


def cpu_seconds(operations: float) -> float:
    """How long this machine takes for that many float32 operations in matrix products."""
    return operations * _seconds_per_operation()


@cache
def _seconds_per_operation() -> float:
    square = torch.ones(768, 768)
    return min(timeit.repeat(lambda: square @ square, number=1, repeat=5)) / (2 * len(square) ** 3)


def progress(description: str, total: int, unit: str = "doc") -> "tqdm[Any]":
    """A bar on standard error that shows, in a terminal or notebook, once work takes a second."""
    watched = sys.stderr.isatty() or "ipykernel" in sys.modules
    return tqdm(desc=description, total=total, unit=unit, delay=1, leave=False, disable=not watched)


@contextmanager
def quietly(name: str = "hetnet") -> Iterator[None]:
    """Hide a logger's notices and warnings."""
    logger = logging.getLogger(name)
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        yield
    finally:
        logger.setLevel(level)
