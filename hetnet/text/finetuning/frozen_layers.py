"""Keep the output of a transformer's frozen layers, so that scoring a text again runs only the trained ones."""

from collections.abc import Callable, Mapping, Sequence

from torch import Tensor, nn

from hetnet.text.encoders.transformer import Transformer
from hetnet.text.finetuning.pooling import restored
from hetnet.text.inference.batching import Batch
from hetnet.text.passages import Integers

MAX_BYTES = 2_000_000_000


class FrozenStates:
    """Keeps the hidden states below the top `layers`, for as many texts as fit in `MAX_BYTES`."""

    def __init__(self, base: Transformer, layers: int) -> None:
        self.base, self.frozen = base, base.exact.config.num_hidden_layers - layers
        self.lower, self.room = restored(base, {}, (0, self.frozen)), MAX_BYTES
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
                if keep and self.room >= states.nbytes:
                    self.room -= states.nbytes
                    self.kept |= {k: own[: len(ids[row])] for k, own, row in zip(keys, states, batch.rows, strict=True)}
            return self.base.run(upper, {"inputs_embeds": states, "attention_mask": inputs["attention_mask"]})

        return read
