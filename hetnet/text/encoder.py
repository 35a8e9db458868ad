"""Texts to unit vectors, encoding only those that the cache doesn't hold."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import Literal

import numpy as np
import torch
from torch.nn import functional as F

from hetnet.runtime import Device, pick_device, progress
from hetnet.text import sentence_model
from hetnet.text.cache import Cache, content_key
from hetnet.text.hub import DEFAULT_ENCODER, obtain
from hetnet.text.precision import candidates, check_finite

ENTRY_FORMAT = 1  # float16 numbers: the vector, then 1 if the text was cut
LATER = 0.5  # the weight of a later window beside the opening, which tends to name the subject


@dataclass(frozen=True)
class Encoding:
    """`vectors` is [texts, dim], zero for a blank text; `cut` marks texts over the length limit."""

    vectors: torch.Tensor
    cut: torch.Tensor
    computed: int  # distinct texts that went through the model in this call


class SentenceEncoder:
    """Any sentence-transformers model, with its own pooling and prompts.

    Args:
        name: a model on huggingface.co, or a folder.
        device: where to compute, and where the vectors end up.
        precision: `auto` takes the fastest arithmetic that reproduces the model's float32
            vectors; `float32`, `bfloat16`, `float16` and `int8` force one.
        revision: the version that must be used, as an earlier `source.revision` gave it.

    Example:
        >>> SentenceEncoder().encode(["A rye loaf", "Offside!"]).vectors.shape
        torch.Size([2, 384])
    """

    def __init__(
        self,
        name: str = DEFAULT_ENCODER,
        *,
        device: Device = "auto",
        precision: str = "auto",
        revision: str | None = None,
    ) -> None:
        self.device, self.precision = pick_device(device), precision
        self._arithmetic = candidates(precision, self.device)
        self.source = obtain(str(name), revision)

    def encode(
        self, texts: Sequence[str], role: Literal["document", "query"] = "document", *, windows: int = 1
    ) -> Encoding:
        """Encode with the model's prompt for documents or, as for class names, for queries.

        A text over the length limit is the mean of its opening and of up to `windows - 1` later stretches.
        """
        table, computed = self._cached(texts, partial(self._compute, role=role), role=role)
        vectors, cut = table[:, :-1].float(), table[:, -1].bool()
        if windows > 1 and len(rows := cut.nonzero()[:, 0]):
            compute = partial(self._compute_later, role=role, most=windows - 1, width=vectors.shape[1])
            later, _ = self._cached([texts[row] for row in rows.tolist()], compute, role=role, later=windows - 1)
            vectors[rows] = F.normalize(vectors[rows] + LATER * later.float(), dim=1).half().float()
        return Encoding(vectors, cut, computed)

    def _cached(
        self, texts: Sequence[str], compute: Callable[[list[str]], Iterator[tuple[int, bytes]]], **settings: object
    ) -> tuple[torch.Tensor, int]:
        """The entries as rows of float16, zero for a blank text, and how many were computed."""
        rows: dict[str, int] = {"": 0}
        index = torch.tensor([rows.setdefault(text.strip(), len(rows)) for text in texts], dtype=torch.long)
        # With nothing but blanks, one text still has to tell the vectors' size.
        distinct = list(rows)[1:] or ["."]
        keys = [content_key(text) for text in distinct]
        cache = Cache({"format": ENTRY_FORMAT, "model": self.source.revision, "in": self._arithmetic, **settings})
        entries, computed = cache.fill(dict(zip(keys, distinct, strict=True)), compute)
        found = [entries[key] for key in keys]
        table = torch.frombuffer(bytearray().join([bytes(len(found[0])), *found]), dtype=torch.float16)
        return table.view(len(found) + 1, -1).to(self.device)[index.to(self.device)], computed

    def _compute_later(self, texts: list[str], role: str, most: int, width: int) -> Iterator[tuple[int, bytes]]:
        """For each text, the sum of its later windows' vectors."""
        model = sentence_model.load(self.source, self.device, self.precision)
        with progress("Encoding long texts", len(texts)) as bar:
            for start in range(0, len(texts), sentence_model.CHUNK):
                windows = model.later_windows(texts[start : start + sentence_model.CHUNK], most)
                owner = np.repeat(np.arange(len(windows)), list(map(len, windows)))
                sums = np.zeros((len(windows), width), np.float32)
                for rows, vectors, _ in model.stream(list(chain(*windows)), role) if len(owner) else ():
                    np.add.at(sums, owner[rows], vectors)
                check_finite(torch.from_numpy(sums), self.source.name)
                yield from enumerate(map(bytes, sums.astype(np.float16)), start)
                bar.update(len(windows))

    def _compute(self, texts: list[str], role: str) -> Iterator[tuple[int, bytes]]:
        model = sentence_model.load(self.source, self.device, self.precision)
        with progress("Encoding", len(texts)) as bar:
            for rows, vectors, cut in model.stream(texts, role):
                block = torch.from_numpy(np.column_stack([vectors, cut]))
                check_finite(block, self.source.name)
                yield from zip(rows, map(bytes, block.half().numpy()), strict=True)
                bar.update(len(rows))
