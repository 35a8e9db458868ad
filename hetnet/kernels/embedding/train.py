"""Train an embedding table on weighted edges, with the kernel of its device."""

import os
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from hetnet.cache_folders import is_writable, spare_folder
from hetnet.kernels.embedding.alias_tables import GROUP, Pool
from hetnet.runtime import progress
from hetnet.versions import fast_path

EDGES_PER_SWEEP = 1 << 20  # edges between two steps of the learning rate
LEAST_SWEEPS = 64


def train_edges(
    start: Tensor, pools: Sequence[Pool], *, samples: int, rate: float, spherical: bool, seed: int
) -> Tensor:
    """The table after `samples` edges, with a learning rate that falls linearly from `rate`."""

    def train(kind: Any, start: Tensor, pools: Sequence[Pool]) -> Tensor:
        dim = start.shape[1]
        table = start.new_zeros(len(start), kind.width(dim))  # columns of zeros stay zero
        table[:, :dim] = start
        if samples and pools:
            trainer, rng = kind(table, pools, spherical), np.random.default_rng(seed)
            sweeps = max(LEAST_SWEEPS, samples // EDGES_PER_SWEEP)
            with progress("Embedding", sweeps, "sweep") as bar, torch.no_grad():
                for sweep in range(sweeps):
                    trainer.sweep(sweep, samples / GROUP / sweeps, rate * (1 - (sweep + 0.5) / sweeps), rng)
                    bar.update()
        return F.normalize(table[:, :dim], dim=1) if spherical else table[:, :dim].contiguous()

    if start.is_cuda:
        # Triton doesn't come with torch on Windows, and it needs a C compiler when it first runs a kernel.
        with fast_path("The GPU's embedding kernel, which needs Triton and a C compiler,", "the CPU's"):
            if not is_writable(os.environ.get("TRITON_HOME") or os.path.expanduser("~/.triton")):
                os.environ.setdefault("TRITON_CACHE_DIR", spare_folder("triton"))
            from hetnet.kernels.embedding import cuda

            return train(cuda.Trainer, start, pools)
    from hetnet.kernels.embedding import cpu_threads

    pools = [Pool(*(part.cpu() for part in vars(pool).values())) for pool in pools]
    return train(cpu_threads.Trainer, start.cpu(), pools).to(start.device)
