"""A transformer in two halves, so that texts which are scored again needn't pass its frozen layers again."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from hetnet.internals.precision import convert, shallow_clone
from hetnet.text.encoders.transformer import Transformer
from hetnet.text.inference.batching import Batch
from hetnet.text.passages import Integers

PLAIN = ("bert", "camembert", "distilbert", "roberta", "xlm-roberta")  # embeddings, a stack of layers, and no more
ROOM = 2_000_000_000  # bytes of states that are kept


class Halves:
    """Keeps the states below the top `layers`, exactly as they were computed, for as many texts as there is room."""

    def __init__(self, base: Transformer, layers: int) -> None:
        self.base, self.frozen = base, base.exact.config.num_hidden_layers - layers
        self.lower, self.room = self._half({}, slice(self.frozen, None)), ROOM
        self.kept: dict[bytes, Tensor] = {}

    def reader(self, trained: Mapping[str, Tensor], ids: Sequence[Integers], keep: bool) -> Callable[[Batch], Tensor]:
        """From a batch of these sequences to its last states, under these weights of the top layers."""
        upper = self._half(trained, slice(self.frozen))
        upper.embeddings = PassThrough()

        def read(batch: Batch) -> Tensor:
            inputs, keys = self.base.inputs(batch), [ids[row].tobytes() for row in batch.rows]
            if all(key in self.kept for key in keys):
                states = nn.utils.rnn.pad_sequence([self.kept[key] for key in keys], batch_first=True)
            else:
                states = self.base.run(self.lower, inputs)
                if keep and self.room >= states.nbytes:
                    self.room -= states.nbytes
                    self.kept |= {k: own[: len(ids[row])] for k, own, row in zip(keys, states, batch.rows, strict=True)}
            return self.base.run(upper, {"inputs_embeds": states, "attention_mask": inputs["attention_mask"]})

        return read

    @torch.no_grad()
    def _half(self, trained: Mapping[str, Tensor], dropped: slice) -> Any:
        body = shallow_clone(self.base.placed)
        body.load_state_dict({name: weight.detach() for name, weight in trained.items()}, False, True)
        del layer_stack(body)[dropped]
        convert(body.requires_grad_(False), self.base.chosen)
        return body


class PassThrough(nn.Module):
    """Stands in for a model's embeddings or its whole body, and hands on `inputs_embeds` in the given form."""

    def __init__(self, form: Callable[[Tensor], Any] = lambda states: states) -> None:
        super().__init__()
        self.form = form

    def forward(self, *positional: Any, inputs_embeds: Tensor | None = None, **_: Any) -> Any:
        return self.form(positional[1] if inputs_embeds is None else inputs_embeds)


def layer_stack(body: Any) -> Any:
    """The list of a model's layers; None if it has none, as when they share their weights."""
    depth = body.config.num_hidden_layers
    return next((part for part in body.modules() if isinstance(part, nn.ModuleList) and len(part) == depth), None)
