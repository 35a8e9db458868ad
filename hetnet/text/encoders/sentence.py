"""Texts to unit vectors, encoding only those that the cache doesn't hold."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import Literal

import numpy as np
import torch
from numpy.typing import NDArray
from torch.nn import functional as F

from hetnet.internals.precision import check_finite
from hetnet.runtime import progress
from hetnet.text.cache import Part, distinct_keys
from hetnet.text.encoders import sentence_model
from hetnet.text.hub import Pretrained

Texts = NDArray[np.object_]

LATER_WINDOW_WEIGHT = 0.5  # relative to the first window, which tends to name the subject
GATHER_ROWS = 16_384


@dataclass(frozen=True)
class Encoding:
    """The result of `SentenceEncoder.encode`.

    Attributes:
        vectors: Unit vectors shaped [texts, dim], with zeros for a blank text.
        cut: Which texts exceed the model's length limit.
        computed: How many distinct texts were not in the cache.
    """

    vectors: torch.Tensor
    cut: torch.Tensor
    computed: int


class SentenceEncoder(Pretrained):
    """Encode texts with any sentence-transformers model, using its own pooling and prompts. Results are cached.

    Args:
        name: A model on huggingface.co, or a folder.
        device: Where the model runs, and where the vectors end up.
        precision: `auto` takes the fastest arithmetic that reproduces the model's float32 vectors.
            `float32`, `bfloat16`, `float16` and `int8` force one.
        revision: The version that must be used, as an earlier `source.revision` gave it.
        fingerprint: That version's fingerprint, by which a copy of it is accepted as well.

    Example:
        >>> from hetnet import SentenceEncoder
        >>> SentenceEncoder().encode(["A rye loaf", "Offside!"]).vectors.shape
        torch.Size([2, 384])
    """

    def encode(
        self, texts: Sequence[str], role: Literal["document", "query"] = "document", *, windows: int = 1
    ) -> Encoding:
        """Encode texts as unit vectors.

        Args:
            texts: The texts.
            role: Which of the model's prompts is used. Class names are queries.
            windows: A text over the length limit is the weighted mean of up to this many windows.
        """
        table, index, computed = self._cached(texts, partial(self._compute, role=role), role=role)
        vectors, cut = _gathered(table[:, :-1], index), _gathered(table[:, -1:], index)[:, 0].bool()
        if windows > 1 and len(rows := cut.nonzero()[:, 0]):
            compute = partial(self._compute_later, role=role, most=windows - 1, width=vectors.shape[1])
            table, index, _ = self._cached([texts[row] for row in rows.tolist()], compute, role=role, later=windows - 1)
            sums = vectors[rows] + LATER_WINDOW_WEIGHT * _gathered(table, index)
            vectors[rows] = F.normalize(sums, dim=1).half().float()
        return Encoding(vectors, cut, computed)

    def _cached(
        self, texts: Sequence[str], compute: Callable[[Texts], Iterator[Part]], **settings: object
    ) -> tuple[torch.Tensor, torch.Tensor, int]:
        """The distinct texts' rows, each text's place among them or -1 if it is blank, and how many were computed."""
        stripped = np.fromiter(map(str.strip, texts), object, len(texts))
        filled = stripped.astype(bool)
        # With nothing but blanks, one text still has to tell the vectors' size.
        stripped = stripped[filled] if filled.any() else np.array(["."], object)
        keys, first, places = distinct_keys(map(str.encode, stripped.tolist()))
        table, computed = self.cache(**settings).table(keys, lambda wanted: compute(stripped[first[wanted]]))
        index = np.full(len(texts), -1)
        index[filled] = places
        return torch.from_numpy(table).to(self.device), torch.from_numpy(index).to(self.device), computed

    def _compute_later(self, texts: Texts, role: str, most: int, width: int) -> Iterator[Part]:
        """For each text, the sum of its later windows' vectors."""
        model = sentence_model.load(self.source, self.device, self.precision)
        with progress("Encoding long texts", len(texts)) as bar:
            for start in range(0, len(texts), model.chunk):
                windows = model.later_windows(texts[start : start + model.chunk].tolist(), most)
                owner = torch.from_numpy(np.repeat(np.arange(len(windows)), list(map(len, windows))))
                sums = torch.zeros(len(windows), width)
                for rows, vectors, _ in model.stream(list(chain(*windows)), role) if len(owner) else ():
                    sums.index_add_(0, owner[rows], vectors.float())
                check_finite(sums, self.source.name)
                yield start + np.arange(len(sums)), sums.half().numpy()
                bar.update(len(windows))

    def _compute(self, texts: Texts, role: str) -> Iterator[Part]:
        """For each text, its vector and then 1 if it was cut."""
        model = sentence_model.load(self.source, self.device, self.precision)
        with progress("Encoding", len(texts)) as bar:
            for rows, vectors, cut in model.stream(texts.tolist(), role):
                check_finite(vectors, self.source.name)
                yield rows, np.column_stack([vectors.numpy(), cut])
                bar.update(len(rows))


def _gathered(table: torch.Tensor, index: torch.Tensor) -> torch.Tensor:
    """`table[index]` in float32, and zero at -1, without a whole copy in between."""
    rows = torch.empty(len(index), table.shape[1], device=table.device)
    for part, places in zip(rows.split(GATHER_ROWS), index.split(GATHER_ROWS), strict=True):
        part.copy_(table.index_select(0, places.clamp_min(0)))
    rows[index < 0] = 0
    return rows
