"""A pretrained transformers model that is loaded on first use, with its tokenizer."""

import os
from collections.abc import Mapping, Sequence
from functools import cached_property, lru_cache
from typing import Any, ClassVar
from weakref import WeakValueDictionary

import numpy as np
import torch
from tokenizers import Tokenizer
from torch import Tensor

from hetnet.internals.precision import PROBE, fastest, shallow_clone
from hetnet.runtime import Budget, cpu_seconds
from hetnet.text.hub import Kind, Pretrained, Source, load_model
from hetnet.text.inference.batching import TOKEN_BUDGET, Batch, Sequences, frame, pack, rust_side
from hetnet.text.inference.scheduling import to_device
from hetnet.text.inference.subwords import Subwords, ranges, reads_word_by_word, spliced
from hetnet.text.passages import Integers

ModelName = str | os.PathLike[str]

DEFAULT_LANGUAGE_MODEL = "distilbert/distilbert-base-uncased"
SPEED_UP = {"int8": 2, "bfloat16": 3}  # how much faster matrix products are than in float32
OVERHEAD = 1.3  # a layer's whole time, relative to that of its matrix products
CHUNK_TEXTS = 16_384  # texts that are tokenised together
MAX_SUBWORDS = 512  # subwords in one sequence
TOLERANCE = 0.15  # single subwords are noisier than a sentence's mean; this is a cosine of about 0.99


class _SharedModels:
    """The copies of a model on one device, which all the encoders that have it open share."""

    open: ClassVar[WeakValueDictionary[tuple[object, ...], "_SharedModels"]] = WeakValueDictionary()
    placed: Any = None
    fastest: tuple[Any, str] | None = None


class Transformer(Pretrained):
    """The base of the contextual, masked-LM and NLI encoders."""

    kind: ClassVar[Kind] = "bare"

    def __init__(self, name: ModelName, **options: Any) -> None:
        super().__init__(name, **options)
        self.budget = Budget(TOKEN_BUDGET[self.device.type])
        key = self.source, self.kind, self.device, self.precision
        self._shared = _SharedModels.open.setdefault(key, _SharedModels())

    @cached_property
    def exact(self) -> Any:
        """The model in float32 on the CPU. It is shared, so it must not be changed."""
        return _load(self.source, self.kind)[0]

    @cached_property
    def tokenizer(self) -> Any:
        """The model's transformers tokenizer."""
        return _load(self.source, self.kind)[1]

    @cached_property
    def splitter(self) -> Tokenizer:
        """The tokenizer's Rust backend."""
        return rust_side(self.tokenizer)

    @property
    def body(self) -> Any:
        """The model without a masked-LM head, on the device, in the fastest precision that is accurate."""
        return self._fastest[0]

    @property
    def chosen(self) -> str:
        """The precision of `body`."""
        return self._fastest[1]

    @property
    def placed(self) -> Any:
        """The model without a masked-LM head, on the device, in float32. It is shared, so it must not be changed."""
        if self._shared.placed is None:
            model = self.exact if self.kind == "NLI" else self.exact.base_model
            self._shared.placed = shallow_clone(model).to(self.device)
        return self._shared.placed

    @property
    def _fastest(self) -> tuple[Any, str]:
        if self._shared.fastest is None:
            model = shallow_clone(self.placed)
            self._shared.fastest = fastest(model, self.arithmetic, self._probe, self.source.name, TOLERANCE)
        return self._shared.fastest

    def seconds(self, subwords: float, trained: int | None = 0) -> float:
        """Estimate a CPU's time for that many subwords, if it also trains the top layers (None: all)."""
        config = self.exact.config
        layers = config.num_hidden_layers * (1 + config.is_encoder_decoder)
        trained = layers if trained is None else min(trained, layers)
        frozen = (layers - trained) / SPEED_UP.get(self.arithmetic[0], 1)
        return cpu_seconds(OVERHEAD * subwords * 24 * config.hidden_size**2 * (frozen + 3 * trained))

    def check(self) -> None:
        """Raise unless the model loads, with the head that is needed."""
        _load(self.source, self.kind)

    @property
    def width(self) -> int:
        """The size of the model's states."""
        return self.exact.config.hidden_size

    @property
    def limit(self) -> int:
        """The most subwords that the model reads at once."""
        positions = getattr(self.exact.config, "max_position_embeddings", MAX_SUBWORDS)
        # Models like RoBERTa count positions from 2, and a tokenizer needn't state the limit.
        offset = getattr(getattr(self.exact.base_model, "embeddings", None), "padding_idx", -1) + 1
        return min(MAX_SUBWORDS, positions - offset, self.tokenizer.model_max_length)

    def batches(self, ids: Sequences) -> list[Batch]:
        """Group sequences into batches of the size that suits the device."""
        return pack(ids, self.tokenizer.pad_token_id, TOKEN_BUDGET[self.device.type])

    def inputs(self, batch: Batch) -> Mapping[str, Tensor]:
        """A batch as the model's arguments."""
        return {
            "input_ids": to_device(batch.input_ids, self.device),
            "attention_mask": to_device(batch.attention_mask, self.device).long(),
        }

    def run(self, body: Any, inputs: Mapping[str, Tensor]) -> Tensor:
        """The first output of this model or a tuned copy, in smaller batches if the GPU's memory runs out."""
        return self.budget.in_parts(lambda part: body(**part)[0], inputs)

    def split(self, texts: Sequence[str]) -> Subwords:
        """Tokenise the whole texts, without special tokens."""
        return Subwords.of(self.splitter, texts, self._word_by_word)

    def sequences(self, texts: Sequence[str]) -> list[Integers]:
        """The model's input for each text, truncated to `limit`."""
        blocks = (self.split(texts[first : first + CHUNK_TEXTS]) for first in range(0, len(texts), CHUNK_TEXTS))
        before, after = self._frame
        return [ids for own in blocks for ids in spliced(before, (own.ids, *self._windows(own, False)), after)]

    def subwords(self, texts: Sequence[str], windows: bool) -> tuple[list[Integers], list[Integers]]:
        """The model's input sequences and, for each subword, the number of its word among all the texts' words, or -1.

        A text that is too long is truncated or, with `windows`, split into windows that overlap by half.
        """
        own, (before, after) = self.split(texts), self._frame
        spans = self._windows(own, windows)
        ids = spliced(before, (own.ids, *spans), after)
        return ids, spliced(np.full_like(before, -1), (own.words, *spans), np.full_like(after, -1))

    def _windows(self, subwords: Subwords, windows: bool) -> tuple[Integers, Integers]:
        """Each sequence's start among the subwords, and its length."""
        capacity, lengths = self.limit - sum(map(len, self._frame)), np.diff(subwords.bounds)
        step = -(-capacity // 2)
        counts = np.where(windows & (lengths > capacity), -(-(lengths - capacity // 2) // step), 1)
        place, text = step * ranges(np.zeros_like(counts), counts), np.repeat(np.arange(len(counts)), counts)
        return subwords.bounds[text] + place, np.minimum(lengths[text] - place, capacity)

    @cached_property
    def _word_by_word(self) -> bool:
        return reads_word_by_word(self.splitter)

    @cached_property
    def _frame(self) -> tuple[Integers, Integers]:
        return frame(self.splitter)

    @torch.inference_mode()
    def _probe(self, model: Any) -> Tensor:
        ids, _ = self.subwords(PROBE, windows=False)
        batch = Batch.of(ids, np.arange(len(ids)), self.tokenizer.pad_token_id)
        return model.base_model(**self.inputs(batch))[0][batch.attention_mask.to(self.device)].float()


@lru_cache(maxsize=2)
def _load(source: Source, kind: Kind) -> tuple[Any, Any]:
    return load_model(source.name, source.revision, kind)
