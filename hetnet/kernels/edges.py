"""Train an embedding table on weighted edges, with the kernel of its device."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from hetnet.kernels.sampling import GROUP, Pool
from hetnet.runtime import progress

SWEEP = 1 << 20  # edges between two steps of the learning rate
LEAST_SWEEPS = 64


def train_edges(
    start: Tensor, pools: Sequence[Pool], *, samples: int, rate: float, spherical: bool, seed: int
) -> Tensor:
    """The table after `samples` edges, with a learning rate that falls linearly from `rate`."""
    if start.is_cuda:
        from hetnet.kernels import edges_cuda

        kind: Any = edges_cuda.Trainer
    else:
        from hetnet.kernels import edges_threads

        kind = edges_threads.Trainer
    dim = start.shape[1]
    table = start.new_zeros(len(start), kind.width(dim))  # columns of zeros stay zero
    table[:, :dim] = start
    if samples and pools:
        trainer, rng = kind(table, pools, spherical), np.random.default_rng(seed)
        sweeps = max(LEAST_SWEEPS, samples // SWEEP)
        with progress("Embedding", sweeps, "sweep") as bar, torch.no_grad():
            for sweep in range(sweeps):
                trainer.sweep(sweep, samples / GROUP / sweeps, rate * (1 - (sweep + 0.5) / sweeps), rng)
                bar.update()
    return F.normalize(table[:, :dim], dim=1) if spherical else table[:, :dim].contiguous()
