"""A training step of a transformer as two CUDA graphs. Launching its kernels one by one takes longer than they run."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from hetnet.text.batching import Batch

ROWS, PLACES = 8, 32  # batches are padded to multiples of these, so that few shapes are recorded


@dataclass(frozen=True)
class Recording:
    """The two graphs for one shape, and the tensors that they read and write."""

    ids: Tensor
    mask: Tensor
    states: Tensor
    gradient: Tensor
    forward: torch.cuda.CUDAGraph
    backward: torch.cuda.CUDAGraph


class Replay:
    """Runs `states(ids, mask)` and adds to the `grad` of the weights, which must exist and stay where it is.

    Args:
        states: the model. Its mask is shaped [rows, 1, places, places], which transformers takes without
            looking into it. It must never wait for the GPU.
        weights: those that are trained.
        pad_id, limit: the padding piece, and the places that the model has.
    """

    def __init__(
        self, states: Callable[[Tensor, Tensor], Tensor], weights: Sequence[Tensor], pad_id: int, limit: int
    ) -> None:
        self.states, self.weights, self.pad_id, self.limit = states, weights, pad_id, limit
        self.device = weights[0].device
        self.stream, self.pool = torch.cuda.Stream(self.device), torch.cuda.graph_pool_handle()
        self.recordings: dict[tuple[int, int], Recording] = {}

    def __call__(self, batch: Batch, loss: Callable[[Tensor], Tensor]) -> None:
        """Differentiate a loss of the batch's states."""
        rows, places = batch.input_ids.shape
        shape = -(-rows // ROWS) * ROWS, min(-(-places // PLACES) * PLACES, self.limit)
        ids, mask = torch.full(shape, self.pad_id), torch.zeros(shape, dtype=torch.bool)
        ids[:rows, :places], mask[:rows, :places], mask[rows:, 0] = batch.input_ids, batch.attention_mask, True
        with torch.cuda.device(self.device):
            if shape not in self.recordings:
                self.recordings[shape] = self._record(ids.to(self.device), mask.to(self.device))
            recording = self.recordings[shape]
            recording.ids.copy_(ids.pin_memory(), non_blocking=True)
            recording.mask.copy_(mask.pin_memory(), non_blocking=True)
            recording.forward.replay()
            states = recording.states.detach().requires_grad_()
            loss(states[:rows, :places]).backward()
            recording.gradient.copy_(states.grad)  # type: ignore[arg-type]
            recording.backward.replay()

    def _record(self, ids: Tensor, mask: Tensor) -> Recording:
        def run() -> Tensor:
            return self.states(ids, mask[:, None, None].expand(-1, 1, mask.shape[1], -1))

        torch.cuda.synchronize()
        with torch.cuda.stream(self.stream):  # libraries set themselves up at their first call, which can't be recorded
            torch.autograd.grad((states := run()).sum(), self.weights)
        gradient, forward, backward = torch.zeros_like(states), torch.cuda.CUDAGraph(), torch.cuda.CUDAGraph()
        totals: list[Any] = [weight.grad for weight in self.weights]
        del states
        with torch.cuda.graph(forward, self.pool, self.stream, "thread_local"):
            states = run()
        with torch.cuda.graph(backward, self.pool, self.stream, "thread_local"):
            found = torch.autograd.grad(states, self.weights, gradient)
            torch._foreach_add_(totals, found)
        return Recording(ids, mask, states.detach(), gradient, forward, backward)
