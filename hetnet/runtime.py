"""What every layer shares while it runs: the device, its speed and memory, progress bars and notices."""

import ctypes
import logging
import math
import os
import platform
import subprocess
import sys
import timeit
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from typing import Any

import torch
from torch import Tensor
from tqdm import tqdm

from hetnet.errors import InputError, first_line

logger = logging.getLogger("hetnet")

MANY_DOCUMENTS = 100_000  # with fewer, releasing memory isn't worth its time

Device = str | torch.device


def pick_device(device: Device = "auto") -> torch.device:
    """Resolve `auto` to CUDA where it works, and check that any other choice exists."""
    if device == "auto":
        device = "cuda" if torch.cuda.is_available() and not _cuda_error() else "cpu"
    kind, _, index = str(device).partition(":")
    if kind not in ("cpu", "cuda") or (index and not index.isdecimal()):
        raise InputError(f"Unknown device {str(device)!r}. Use auto, cpu, cuda or cuda:N.")
    if kind == "cpu":
        return torch.device("cpu")
    count = torch.cuda.device_count()
    if int(index or 0) >= count:
        reason = (not count and _unusable_gpu()) or f"torch sees {count} CUDA devices. Use auto or cpu."
        raise InputError(f"Device {str(device)!r} isn't available: {reason}")
    return torch.device("cuda", int(index) if index else torch.cuda.current_device())


def announce(device: torch.device, asked: Device) -> None:
    """Say which device a run uses, and warn if `auto` had to pass over a GPU."""
    if device.type == "cuda":
        logger.info("Running on %s (%s).", torch.cuda.get_device_name(device), device)
        return
    threads = torch.get_num_threads()
    logger.info("Running on the CPU, with %d thread%s.", threads, "s" * (threads > 1))
    if asked == "auto" and (reason := _unusable_gpu()):
        logger.warning("The GPU is not used: %s", reason)


@cache
def _cuda_error() -> str | None:
    """What goes wrong when torch runs a kernel. It may see a GPU that is too old or too new for its build."""
    try:
        torch.ones(1, device="cuda").item()
    except (AssertionError, RuntimeError) as error:
        return first_line(error)
    return None


@cache
def _unusable_gpu() -> str | None:
    """Why torch can't use this machine's NVIDIA GPU, and the remedy. None if there is no such GPU, or it is hidden."""
    visible = os.environ.get("CUDA_VISIBLE_DEVICES", "0").strip()
    if not (visible[:1].isdecimal() or visible.startswith(("GPU-", "MIG-"))):
        return None
    try:
        command = ["nvidia-smi", "--query-gpu=name,driver_version", "--format=csv,noheader"]
        name, driver = subprocess.check_output(command, text=True, timeout=5).splitlines()[0].split(", ")
    except (OSError, subprocess.SubprocessError, IndexError, ValueError):
        return None
    found, where = f"this machine has {name} with driver {driver}", "from https://pytorch.org/get-started"
    if torch.version.cuda is None:
        return f"{found}, but torch {torch.__version__} is built without CUDA. Install a CUDA build {where}."
    return (error := _cuda_error()) and (
        f"{found}, but torch for CUDA {torch.version.cuda} fails on it ({error}). "
        f"Update the driver, or install a build of torch that suits it {where}."
    )


def release_memory(documents: float = math.inf) -> None:
    """Give back the freed memory that Arrow and the C library keep, since large tensors can't reuse it."""
    import pyarrow as pa

    if documents < MANY_DOCUMENTS:
        return
    pa.default_memory_pool().release_unused()
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


class Budget:
    """A batch size that halves whenever the GPU runs out of memory, after which the work is done again."""

    def __init__(self, size: int) -> None:
        self.size = size

    def run[Result](self, work: Callable[[int], Result]) -> Result:
        """`work(size)`, which must be safe to start over."""
        while True:
            try:
                return work(self.size)
            except torch.OutOfMemoryError:
                if self.size <= 1:
                    raise
            self.size //= 2  # out here, the failed attempt's tensors are free
            logger.debug("The GPU's memory ran out; going on with batches of %d.", self.size)

    def in_parts(self, forward: Callable[[Mapping[str, Tensor]], Tensor], inputs: Mapping[str, Tensor]) -> Tensor:
        """Run `forward` on inputs shaped [rows, length, ...], in as many parts as the budget requires."""
        rows, length = next(iter(inputs.values())).shape[:2]

        def work(size: int) -> Tensor:
            step = max(size // max(length, 1), 1)
            if step >= rows:
                return forward(inputs)
            parts = ({name: value[at : at + step] for name, value in inputs.items()} for at in range(0, rows, step))
            return torch.cat(list(map(forward, parts)))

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
    hidden = logging.getLogger(name)
    level = hidden.level
    hidden.setLevel(logging.ERROR)
    try:
        yield
    finally:
        hidden.setLevel(level)
