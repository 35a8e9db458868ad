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
from hetnet.runtime import Budget, progress
from hetnet.text.encoders.transformer import Transformer, to_device
from hetnet.text.finetuning.frozen_layers import PLAIN, Halves, layer_stack
from hetnet.text.finetuning.pooling import Pooling, pool, pooled, pooled_from, restored
from hetnet.text.inference.batching import ATTENTION, pack
from hetnet.text.inference.subwords import cut
from hetnet.text.passages import Integers
from hetnet.versions import is_tested

Loss = Callable[[Tensor, Tensor], Tensor]  # from logits, and the sequence that each is of, to a loss for each
Plan = Iterable[tuple[Integers, Loss]]  # for each step, its sequences and their loss

PIECES = {"cpu": 640, "cuda": 16_384}  # a step is cut into parts of like length and this size
WARM_UP = 0.1
SAMPLE = 128  # sequences that give the features' mean and scale


class LinearHead(nn.Module):
    """A head is a module that returns weights, shaped [outputs, features], and biases."""

    def __init__(self, outputs: int, width: int) -> None:
        super().__init__()
        self.weight, self.bias = nn.Parameter(torch.zeros(outputs, width)), nn.Parameter(torch.zeros(outputs))

    def forward(self) -> tuple[Tensor, Tensor]:
        return self.weight, self.bias


class Tuner:
    """A copy of a pretrained model to train, which shares the frozen weights with it.

    Args:
        base: the pretrained model.
        layers: how many of the top layers are trained; None trains the embeddings too.
        pooling: a text's features are the `mean` of its states, or the `first`.
        outputs: of the head.
        seed: of the batches and the dropout.
    """

    def __init__(self, base: Transformer, layers: int | None, pooling: Pooling, outputs: int, seed: int) -> None:
        self.base, self.layers, self.pooling, self.outputs = base, layers, pooling, outputs
        self.budget = Budget(PIECES[base.device.type])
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
        config = self.body.config
        divisible = config.model_type in PLAIN and is_tested("transformers")
        self._plain = divisible and 0 < (layers or 0) < config.num_hidden_layers
        self.restart()

    def restart(self) -> None:
        """Go back to the pretrained weights and an empty head."""
        pretrained = dict(self.base.placed.named_parameters())
        for name, weight in self.trained.items():
            weight.data = pretrained[name].data.clone()
        self.head: nn.Module = LinearHead(self.outputs, self.base.width).to(self.base.device)

    def standardise(self, ids: Sequence[Integers]) -> None:
        """Centre and scale the features by a sample of texts, so that one learning rate suits any model."""
        sample = pooled(self.base, self.base.body, ids[:: max(len(ids) // SAMPLE, 1)], self.pooling)
        self.centre = sample.sum(0) / (len(sample) + 0.1)
        self.scale = float((sample - self.centre).norm(dim=1).mean().clamp_min(1e-6))

    def features(self, ids: Sequence[Integers]) -> Tensor:
        """What the head reads, as the model is now. Their length is about 1."""
        return (self.pooled(ids, again=True) - self.centre) / self.scale

    def pooled(self, ids: Sequence[Integers], again: bool = False) -> Tensor:
        """One vector for each sequence, as the model is now. Say if they will be asked for `again`."""
        if self._plain and self.base.device.type == "cpu" and (again or "_halves" in vars(self)):
            return pooled_from(self.base, self._halves.reader(self.trained, ids, again), ids, self.pooling)
        return pooled(self.base, restored(self.base, self.trained), ids, self.pooling)

    @cached_property
    def _halves(self) -> Halves:
        return Halves(self.base, self.layers or 0)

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

    def shuffled(self, rows: Integers, batch: int) -> Iterator[Integers]:
        """Batches of the rows, epoch after epoch."""
        while len(rows):
            yield from np.array_split(self.random.permutation(rows), -(-len(rows) // batch))

    @torch.enable_grad()
    def train(
        self, ids: Sequence[Integers], plan: Plan, *,
        steps: int, rate: float, head_rate: float, dropout: float = 0.0, at: int | None = None,
    ) -> None:  # fmt: skip
        """AdamW with warm-up, linear decay and clipping.

        Args:
            ids: the sequences.
            plan: it is drawn from step by step, so it may use the model as trained so far.
            steps: the most that are taken.
            rate, head_rate: the highest learning rates.
            dropout: the share of a text's pieces that are left out.
            at: train on the states wherever this piece stands, and not on the pooled ones.
        """
        head, body = list(self.head.parameters()), list(self.trained.values())
        groups: list[dict[str, Any]] = [{"params": head, "lr": head_rate}, {"params": body}]
        optimiser = torch.optim.AdamW(groups, rate, fused=True)
        warm = max(WARM_UP * steps, 1)
        schedule = torch.optim.lr_scheduler.LambdaLR(
            optimiser, lambda step: min((step + 1) / warm, (steps - step) / max(steps - warm, 1), 1)
        )
        with progress("Fine-tuning", steps, "step") as bar, sdpa_kernel(ATTENTION):
            for rows, loss in islice(plan, steps):
                thinned = self._thinned([ids[row] for row in rows.tolist()], dropout, at)
                self.budget.run(partial(self._accumulate, optimiser, thinned, rows, loss, at))
                for weights in filter(None, (head, body)):
                    nn.utils.clip_grad_norm_(weights, 1.0)
                optimiser.step()
                schedule.step()
                bar.update()
        optimiser.zero_grad()
        if not all(weight.isfinite().all() for weight in (*head, *body)):
            raise InputError("The fine-tuning diverged. Lower its learning rates.")

    def _accumulate(
        self, optimiser: torch.optim.Optimizer,
        ids: list[Integers], rows: Integers, loss: Loss, at: int | None, pieces: int,
    ) -> None:  # fmt: skip
        """One step's gradients. The head's weights are computed, and differentiated, once."""
        optimiser.zero_grad()
        device, head = self.base.device, self.head()
        weight, bias = (part.detach().requires_grad_() for part in head)
        count = len(ids) if at is None else max(int((np.concatenate(ids) == at).sum()), 1)
        for batch in pack(ids, self.base.tokenizer.pad_token_id, pieces):
            inputs, owner = self.base.inputs(batch), torch.from_numpy(rows[batch.rows])
            with torch.autocast(device.type, torch.bfloat16, enabled=self._mixed):
                states = self.body(**inputs)[0].float()
            if at is None:
                states = pool(states, inputs["attention_mask"], self.pooling)
            else:
                row, place = (batch.input_ids == at).nonzero().T
                states, owner = states[to_device(row, device), to_device(place, device)], owner[row]
            logits = (states - self.centre) / self.scale @ weight.T + bias
            (loss(logits, to_device(owner, device)).sum() / count).backward()
        torch.autograd.backward(head, [weight.grad, bias.grad])

    @cached_property
    def _mixed(self) -> bool:
        """Whether to compute in bfloat16, which needs no scaling of the loss."""
        if self.base.device.type == "cuda" and not torch.cuda.is_bf16_supported(including_emulation=False):
            return False
        return self.base.chosen in ("bfloat16", "float16")

    def _thinned(self, ids: list[Integers], dropout: float, at: int | None) -> list[Integers]:
        pieces, bounds = np.concatenate(ids), np.cumsum([0, *map(len, ids)])
        kept = self.random.random(len(pieces)) >= dropout
        if at is not None:
            kept |= pieces == at
        kept[bounds[:-1]] = kept[bounds[1:] - 1] = True
        return cut(pieces[kept], np.add.reduceat(kept, bounds[:-1]))
