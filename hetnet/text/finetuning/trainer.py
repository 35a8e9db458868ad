"""The one fine-tuning loop: a transformer's top layers and a linear head, in mixed precision."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property, partial
from itertools import islice
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.attention import sdpa_kernel

from hetnet.errors import InputError
from hetnet.internals.precision import shallow_clone
from hetnet.internals.transformer_layers import can_split, layer_stack
from hetnet.runtime import Budget, progress
from hetnet.text.encoders.transformer import Transformer
from hetnet.text.finetuning.pooling import FrozenStates, Pooling, pool, pooled, pooled_from, restored
from hetnet.text.inference.batching import pack
from hetnet.text.inference.scheduling import ATTENTION, to_device
from hetnet.text.inference.subwords import cut
from hetnet.text.passages import Integers

Loss = Callable[[Tensor, Tensor], Tensor]  # from logits and their sequences' numbers to one loss each
Plan = Iterable[tuple[Integers, Loss]]  # for each step, its sequences and their loss

BATCH_SUBWORDS = {"cpu": 640, "cuda": 16_384}  # a step's gradients are accumulated over parts of this size
WARM_UP = 0.1  # the share of the steps over which the learning rate rises
CURVE_POINTS = 40  # the most points that are kept of a loss curve
SAMPLE_TEXTS = 128  # sequences that give the features' mean and scale


class LinearHead(nn.Module):
    """A head is a module that returns weights, shaped [outputs, features], and biases."""

    def __init__(self, outputs: int, width: int) -> None:
        super().__init__()
        self.weight, self.bias = nn.Parameter(torch.zeros(outputs, width)), nn.Parameter(torch.zeros(outputs))

    def forward(self) -> tuple[Tensor, Tensor]:
        return self.weight, self.bias


class Tuner:
    """A trainable copy of a pretrained model, which shares the frozen weights with the original.

    Args:
        base: The pretrained model.
        layers: How many of the top layers are trained; None trains the embeddings too.
        pooling: Whether a text's features are the `mean` of its hidden states or the `first`.
        outputs: The number of the head's outputs.
        seed: The seed of the batches and the dropout.
    """

    def __init__(self, base: Transformer, layers: int | None, pooling: Pooling, outputs: int, seed: int) -> None:
        self.base, self.layers, self.pooling, self.outputs = base, layers, pooling, outputs
        self.budget = Budget(BATCH_SUBWORDS[base.device.type])
        self.random = np.random.default_rng(seed)
        self.centre, self.scale = torch.zeros(base.width, device=base.device), 1.0
        self.body = shallow_clone(base.placed)
        stack = layer_stack(self.body)
        top = self.body if layers is None or stack is None else stack[max(len(stack) - layers, 0) :]
        top.requires_grad_()
        self.trained = {name: weight for name, weight in self.body.named_parameters() if weight.requires_grad}
        if base.chosen == "int8" and layers is not None:
            from hetnet.internals.int8 import quantise_layers

            quantise_layers(self.body, spare=layers)
        self._splits = base.device.type == "cpu" and can_split(self.body.config, layers or 0)
        self._frozen: FrozenStates | None = None
        self.curves: list[dict[str, Any]] = []
        self.restart()

    def restart(self) -> None:
        """Go back to the pretrained weights and an empty head."""
        pretrained = dict(self.base.placed.named_parameters())
        for name, weight in self.trained.items():
            weight.data = pretrained[name].data.clone()
        self.head: nn.Module = LinearHead(self.outputs, self.base.width).to(self.base.device)

    def standardise(self, ids: Sequence[Integers]) -> None:
        """Centre and scale the features by a sample of texts, so that one learning rate suits any model."""
        sample = pooled(self.base, self.base.body, ids[:: max(len(ids) // SAMPLE_TEXTS, 1)], self.pooling)
        self.centre = sample.sum(0) / (len(sample) + 0.1)
        self.scale = float((sample - self.centre).norm(dim=1).mean().clamp_min(1e-6))

    def features(self, ids: Sequence[Integers]) -> Tensor:
        """The head's current input for each sequence, of about unit length."""
        return (self.pooled(ids, again=True) - self.centre) / self.scale

    def pooled(self, ids: Sequence[Integers], again: bool = False) -> Tensor:
        """The current pooled vectors. With `again`, the frozen layers' output is kept for later calls."""
        if again and self._splits and not self._frozen:
            self._frozen = FrozenStates(self.base, self.layers or 0)
        if self._frozen:
            return pooled_from(self.base, self._frozen.reader(self.trained, ids, again), ids, self.pooling)
        return pooled(self.base, restored(self.base, self.trained), ids, self.pooling)

    @torch.no_grad()
    def logits(self, ids: Sequence[Integers]) -> Tensor:
        """The head's outputs."""
        weight, bias = self.head()
        return self.features(ids) @ weight.T + bias

    @torch.no_grad()
    def state(self) -> tuple[dict[str, Tensor], Tensor, Tensor]:
        """The trained weights by name, and the head as weights and biases over what `pooled` gives."""
        weight, bias = self.head()
        trained = {name: value.detach() for name, value in self.trained.items()}
        return trained, weight / self.scale, bias - weight @ self.centre / self.scale

    def generator(self) -> torch.Generator:
        """A torch generator on the model's device, seeded from this tuner's own."""
        return torch.Generator(self.base.device).manual_seed(int(self.random.integers(2**32)))

    def shuffled(self, rows: Integers, batch: int) -> Iterator[Integers]:
        """Batches of the rows, epoch after epoch."""
        while len(rows):
            yield from np.array_split(self.random.permutation(rows), -(-len(rows) // batch))

    @torch.enable_grad()
    def train(
        self, ids: Sequence[Integers], plan: Plan, *,
        steps: int, rate: float, head_rate: float, dropout: float = 0.0, at: int | None = None,
    ) -> None:  # fmt: skip
        """Train by AdamW with warm-up, linear decay and gradient clipping, and add the loss curve to `curves`.

        Args:
            ids: The sequences of subwords.
            plan: Each step's rows of `ids`, and their loss. It is read lazily, so it may use the model as trained so
                far.
            steps: The most steps that are taken.
            rate: The transformer's highest learning rate.
            head_rate: The head's highest learning rate.
            dropout: The share of a text's subwords that is left out.
            at: Train on the hidden states at this token, such as the mask, and not on the pooled ones.
        """
        head, body = list(self.head.parameters()), list(self.trained.values())
        groups: list[dict[str, Any]] = [{"params": head, "lr": head_rate}, {"params": body}]
        optimiser = torch.optim.AdamW(groups, rate, fused=True)
        warm = max(WARM_UP * steps, 1)
        schedule = torch.optim.lr_scheduler.LambdaLR(
            optimiser, lambda step: min((step + 1) / warm, (steps - step) / max(steps - warm, 1), 1)
        )
        losses = []
        with progress("Fine-tuning", steps, "step") as bar, sdpa_kernel(ATTENTION):
            for rows, loss in islice(plan, steps):
                inputs = self._drop_subwords([ids[row] for row in rows.tolist()], dropout, at)
                losses.append(self.budget.run(partial(self._accumulate, optimiser, inputs, rows, loss, at)))
                for weights in filter(None, (head, body)):
                    nn.utils.clip_grad_norm_(weights, 1.0)
                optimiser.step()
                schedule.step()
                bar.update()
        optimiser.zero_grad()
        if not all(weight.isfinite().all() for weight in (*head, *body)):
            raise InputError("The fine-tuning diverged. Lower its learning rates.")
        if losses:
            self.curves.append(_loss_curve(losses))

    def _accumulate(
        self, optimiser: torch.optim.Optimizer,
        ids: list[Integers], rows: Integers, loss: Loss, at: int | None, subwords: int,
    ) -> tuple[Tensor, int]:  # fmt: skip
        """Accumulate one step's gradients, running the head only once. Returns the summed loss and its count."""
        optimiser.zero_grad()
        device, head = self.base.device, self.head()
        weight, bias = (part.detach().requires_grad_() for part in head)
        count = len(ids) if at is None else max(int((np.concatenate(ids) == at).sum()), 1)
        total = weight.new_zeros(())
        for batch in pack(ids, self.base.tokenizer.pad_token_id, subwords):
            inputs, owner = self.base.inputs(batch), torch.from_numpy(rows[batch.rows])
            with torch.autocast(device.type, torch.bfloat16, enabled=self._mixed):
                states = self.body(**inputs)[0].float()
            if at is None:
                states = pool(states, inputs["attention_mask"], self.pooling)
            else:
                row, place = (batch.input_ids == at).nonzero().T
                states, owner = states[to_device(row, device), to_device(place, device)], owner[row]
            logits = (states - self.centre) / self.scale @ weight.T + bias
            summed = loss(logits, to_device(owner, device)).sum()
            (summed / count).backward()
            total += summed.detach()
        torch.autograd.backward(head, [weight.grad, bias.grad])
        return total, count

    @cached_property
    def _mixed(self) -> bool:
        """Whether to compute in bfloat16, which needs no scaling of the loss."""
        if self.base.device.type == "cuda" and not torch.cuda.is_bf16_supported(including_emulation=False):
            return False
        return self.base.chosen in ("bfloat16", "float16")

    def _drop_subwords(self, ids: list[Integers], dropout: float, at: int | None) -> list[Integers]:
        subwords, bounds = np.concatenate(ids), np.cumsum([0, *map(len, ids)])
        kept = self.random.random(len(subwords)) >= dropout
        if at is not None:
            kept |= subwords == at
        kept[bounds[:-1]] = kept[bounds[1:] - 1] = True
        return cut(subwords[kept], np.add.reduceat(kept, bounds[:-1]))


def _loss_curve(losses: list[tuple[Tensor, int]]) -> dict[str, Any]:
    """From each step's summed loss and count, the mean `losses` of intervals and the `steps` at which those end."""
    (sums, counts), span = zip(*losses, strict=True), -(-len(losses) // CURVE_POINTS)
    interval = np.arange(len(losses)) // span
    means = np.bincount(interval, torch.stack(sums).tolist()) / np.bincount(interval, counts)
    return {"steps": (span * np.arange(1, len(means) + 1)).clip(max=len(losses)).tolist(), "losses": means.tolist()}
