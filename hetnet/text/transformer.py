"""A pretrained transformers model, loaded when first needed, and the pieces that it reads."""

import os
from collections.abc import Mapping, Sequence
from functools import cached_property, lru_cache
from typing import Any, ClassVar

import numpy as np
import torch
from tokenizers import Tokenizer
from torch import Tensor

from hetnet.runtime import Budget, Device, cpu_seconds, pick_device
from hetnet.text.batching import TOKEN_BUDGET, Batch, Sequences, pack, rust_side
from hetnet.text.cache import Cache
from hetnet.text.hub import Kind, Source, load_transformer, obtain
from hetnet.text.passages import BLOCK, Integers, spans
from hetnet.text.precision import PROBE, candidates, fastest, shallow_clone

ModelName = str | os.PathLike[str]

DEFAULT_LANGUAGE_MODEL = "distilbert/distilbert-base-uncased"
SPEED_UP = {"int8": 2, "bfloat16": 3}  # of matrix products, against float32
OVERHEAD = 1.3  # all of a layer's time, against that of its matrix products
LONGEST = 512  # pieces in one sequence
TOLERANCE = 0.15  # single pieces are noisier than a sentence's mean; this is a cosine of about 0.99


class Transformer:
    """What the contextual, masked-LM and NLI encoders share.

    Args:
        name: a model on huggingface.co, or a folder.
        device, precision, revision: as in `SentenceEncoder`.
    """

    kind: ClassVar[Kind] = "bare"

    def __init__(
        self, name: ModelName, *, device: Device = "auto", precision: str = "auto", revision: str | None = None
    ) -> None:
        self.device, self.precision = pick_device(device), precision
        self.arithmetic = candidates(precision, self.device)
        self.budget = Budget(TOKEN_BUDGET[self.device.type])
        self.source = obtain(str(name), revision, self.kind)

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
        """The tokenizer's Rust side."""
        return rust_side(self.tokenizer)

    @property
    def body(self) -> Any:
        """The model without a masked-LM head, on the device, in the fastest precision that it bears."""
        return self._fastest[0]

    @property
    def chosen(self) -> str:
        """That precision."""
        return self._fastest[1]

    @cached_property
    def _fastest(self) -> tuple[Any, str]:
        model = shallow_clone(self.exact if self.kind == "NLI" else self.exact.base_model).to(self.device)
        return fastest(model, self.arithmetic, self._probe, self.source.name, TOLERANCE)

    def seconds(self, pieces: float, trained: int | None = 0) -> float:
        """About how long a CPU takes over that many pieces, if it also trains the top layers (None: all)."""
        config = self.exact.config
        layers = config.num_hidden_layers * (1 + config.is_encoder_decoder)
        trained = layers if trained is None else min(trained, layers)
        frozen = (layers - trained) / SPEED_UP.get(self.arithmetic[0], 1)
        return cpu_seconds(OVERHEAD * pieces * 24 * config.hidden_size**2 * (frozen + 3 * trained))

    def check(self) -> None:
        """Raise unless the model loads, with the head that is needed."""
        _load(self.source, self.kind)

    @property
    def width(self) -> int:
        """The size of the model's states."""
        return self.exact.config.hidden_size

    @property
    def limit(self) -> int:
        """The pieces that the model reads at once."""
        positions = getattr(self.exact.config, "max_position_embeddings", LONGEST)
        # RoBERTa's kin count positions from 2, and a tokenizer needn't state the limit.
        offset = getattr(getattr(self.exact.base_model, "embeddings", None), "padding_idx", -1) + 1
        return min(LONGEST, positions - offset, self.tokenizer.model_max_length)

    def cache(self, outputs: str, **settings: object) -> Cache:
        """Where this model's outputs of one kind are kept."""
        return Cache({"outputs": outputs, "model": self.source.revision, "in": self.arithmetic, **settings})

    def batches(self, ids: Sequences) -> list[Batch]:
        """Of the size that suits the device."""
        return pack(ids, self.tokenizer.pad_token_id, TOKEN_BUDGET[self.device.type])

    def inputs(self, batch: Batch) -> Mapping[str, Tensor]:
        """A batch as the model's arguments."""
        return {
            "input_ids": batch.input_ids.to(self.device, non_blocking=True),
            "attention_mask": batch.attention_mask.to(self.device, non_blocking=True).long(),
        }

    def run(self, body: Any, inputs: Mapping[str, Tensor]) -> Tensor:
        """The first output of this model or a tuned copy, in smaller batches if the GPU's memory runs out."""
        return self.budget.in_parts(lambda part: body(**part)[0], inputs)

    def sequences(self, texts: Sequence[str]) -> list[Integers]:
        """One sequence of pieces for each text."""
        blocks = (texts[first : first + BLOCK] for first in range(0, len(texts), BLOCK))
        return [ids for block in blocks for ids in self.pieces(block, windows=False)[0]]

    def pieces(self, texts: Sequence[str], windows: bool) -> tuple[list[Integers], list[Integers]]:
        """Sequences of pieces and, for each piece, its word among all the texts' words, or -1.

        A text that is too long for the model is cut, or with `windows` read in several sequences
        that overlap by half.
        """
        text, start, end = spans(texts)
        firsts = np.searchsorted(text, np.arange(len(texts) + 1)).tolist()
        before, after = self._frame
        room = self.limit - len(before) - len(after)
        ids, words = [], []
        for row, encoding in enumerate(self.splitter.encode_batch(list(texts), add_special_tokens=False)):
            first, last = firsts[row], firsts[row + 1]
            own = np.array(encoding.ids, np.int64)
            begins, stops = np.array(encoding.offsets, np.int64).reshape(-1, 2).T
            word = np.searchsorted(end[first:last], begins, "right")
            word = np.where(word < np.searchsorted(start[first:last], stops), word + first, -1)
            for place in range(0, max(len(own) - room // 2, 1) if windows and len(own) > room else 1, -(-room // 2)):
                ids.append(np.concatenate([before, own[place : place + room], after]))
                words.append(
                    np.concatenate([np.full_like(before, -1), word[place : place + room], np.full_like(after, -1)])
                )
        return ids, words

    @cached_property
    def _frame(self) -> tuple[Integers, Integers]:
        """The special pieces before and after a text."""
        encoding = self.splitter.encode("a")
        ids, own = np.array(encoding.ids), np.flatnonzero(np.array(encoding.special_tokens_mask) == 0)
        return ids[: own[0]], ids[own[-1] + 1 :]

    @torch.inference_mode()
    def _probe(self, model: Any) -> Tensor:
        ids, _ = self.pieces(PROBE, windows=False)
        batch = Batch.of(ids, np.arange(len(ids)), self.tokenizer.pad_token_id)
        return model.base_model(**self.inputs(batch))[0][batch.attention_mask.to(self.device)].float()


@lru_cache(maxsize=2)
def _load(source: Source, kind: Kind) -> tuple[Any, Any]:
    return load_transformer(source.name, source.revision, kind)
