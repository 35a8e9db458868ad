"""One vector for each sequence, from a pretrained or fine-tuned transformer."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal

import torch
from torch import Tensor, nn

from hetnet.internals.precision import convert, shallow_clone
from hetnet.internals.transformer_layers import keep_layers
from hetnet.runtime import progress
from hetnet.text.encoders.transformer import CHUNK_TEXTS, Transformer
from hetnet.text.inference.batching import Batch
from hetnet.text.inference.scheduling import prefetch, run_batches, to_device
from hetnet.text.passages import Integers

Pooling = Literal["mean", "first"]

FROZEN_BYTES = 2_000_000_000


def restored(base: Transformer, trained: Mapping[str, Tensor], layers: tuple[int, int | None] | None = None) -> Any:
    """The pretrained model with the `trained` weights, in its fastest precision; optionally only a range of layers."""
    if not trained and not layers:
        return base.body
    body = shallow_clone(base.placed)
    body.load_state_dict({name: weight.detach().to(base.device) for name, weight in trained.items()}, False, True)
    if layers:
        keep_layers(body, *layers)
    convert(body.requires_grad_(False), base.chosen)
    return body


def pooled(base: Transformer, body: Any, ids: Sequence[Integers], pooling: Pooling) -> Tensor:
    """One vector for each sequence."""
    return pooled_from(base, lambda batch: base.run(body, base.inputs(batch)), ids, pooling)


def pooled_from(
    base: Transformer, states: Callable[[Batch], Tensor], ids: Sequence[Integers], pooling: Pooling
) -> Tensor:
    """Like `pooled`, for any function from a batch to its last hidden states."""

    @torch.no_grad()
    def forward(batch: Batch) -> Tensor:
        return pool(states(batch).float(), to_device(batch.attention_mask, base.device), pooling)

    vectors = torch.zeros(len(ids), base.width, device=base.device)
    with progress("Scoring", len(ids)) as bar:
        firsts = range(0, len(ids), CHUNK_TEXTS)
        blocks = (ids[first : first + CHUNK_TEXTS] for first in firsts)
        for first, batches in zip(firsts, prefetch(base.batches, blocks), strict=True):
            for batch in batches:
                batch.rows += first
            for batch, part in run_batches(forward, batches, base.device):
                vectors[to_device(torch.from_numpy(batch.rows), base.device)] = part
                bar.update(len(part))
    return vectors


def pool(states: Tensor, mask: Tensor, pooling: Pooling) -> Tensor:
    """Reduce hidden states shaped [sequences, length, width] to one vector for each sequence."""
    if pooling == "first":
        return states[:, 0]
    return states.where(mask[:, :, None] > 0, 0).sum(1) / mask.sum(1, keepdim=True).clamp_min(1)


class FrozenStates:
    """Keeps up to `FROZEN_BYTES` of the states below the top `layers`, so that a text seen before skips to those."""

    def __init__(self, base: Transformer, layers: int) -> None:
        self.base, self.frozen = base, base.exact.config.num_hidden_layers - layers
        self.lower, self.free_bytes = restored(base, {}, (0, self.frozen)), FROZEN_BYTES
        self.kept: dict[bytes, Tensor] = {}

    def reader(self, trained: Mapping[str, Tensor], ids: Sequence[Integers], keep: bool) -> Callable[[Batch], Tensor]:
        """A function from a batch of `ids` to its last hidden states, with the `trained` top layers."""
        upper = restored(self.base, trained, (self.frozen, None))

        def read(batch: Batch) -> Tensor:
            inputs, keys = self.base.inputs(batch), [ids[row].tobytes() for row in batch.rows]
            if all(key in self.kept for key in keys):
                states = nn.utils.rnn.pad_sequence([self.kept[key] for key in keys], batch_first=True)
            else:
                states = self.base.run(self.lower, inputs)
                if keep and self.free_bytes >= states.nbytes:
                    self.free_bytes -= states.nbytes
                    self.kept |= {k: own[: len(ids[row])] for k, own, row in zip(keys, states, batch.rows, strict=True)}
            return self.base.run(upper, {"inputs_embeds": states, "attention_mask": inputs["attention_mask"]})

        return read
