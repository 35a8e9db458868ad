"""A key-value cache for transformers that grows in place. The usual one is copied whole for each new token."""

from typing import Any

from torch import Tensor
from transformers.cache_utils import Cache, DynamicLayer


class _Layer(DynamicLayer):
    """Its keys and values are views of buffers that have room for more."""

    def update(self, key_states: Tensor, value_states: Tensor, *args: Any, **kwargs: Any) -> tuple[Tensor, Tensor]:
        states, start = (key_states, value_states), self.get_seq_length()
        end = start + key_states.shape[2]
        if not self.is_initialized:
            self.lazy_initialization(*states)
            self.buffers = [part[:, :, :0] for part in states]
        for place, (buffer, part) in enumerate(zip(self.buffers, states, strict=True)):
            if end > buffer.shape[2]:
                self.buffers[place] = part.new_empty(*part.shape[:2], end + end // 2, part.shape[3])
                self.buffers[place][:, :, :start] = buffer[:, :, :start]
            self.buffers[place][:, :, start:end] = part
        return self.keep(end)

    def keep(self, length: int) -> tuple[Tensor, Tensor]:
        self.keys, self.values = keys, values = [buffer[:, :, :length] for buffer in self.buffers]
        return keys, values


class GrowingCache(Cache):
    """The cache of one sequence, in a model whose layers all attend to earlier tokens."""

    def __init__(self) -> None:
        super().__init__(layer_class_to_replicate=_Layer)

    def keep(self, length: int) -> None:
        """Forget all but the first tokens."""
        for layer in self.layers:
            assert isinstance(layer, _Layer)
            layer.keep(length)
