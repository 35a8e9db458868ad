"""Texts to unit vectors, encoding only those that the cache doesn't hold."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Literal

import numpy as np
import torch

from hetnet.runtime import Device, pick_device, progress
from hetnet.text import sentence_model
from hetnet.text.cache import Cache, content_key
from hetnet.text.hub import DEFAULT_ENCODER, obtain
from hetnet.text.precision import candidates, check_finite

ENTRY_FORMAT = 1  # float16 numbers: the vector, then 1 if the text was cut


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

    def encode(self, texts: Sequence[str], role: Literal["document", "query"] = "document") -> Encoding:
        """Encode with the model's prompt for documents or, as for class names, for queries."""
        rows: dict[str, int] = {"": 0}
        index = torch.tensor([rows.setdefault(text.strip(), len(rows)) for text in texts], dtype=torch.long)
        # With nothing but blanks, one text still has to tell the vectors' size.
        distinct = list(rows)[1:] or ["."]
        keys = [content_key(text) for text in distinct]
        cache = Cache({"format": ENTRY_FORMAT, "model": self.source.revision, "role": role, "in": self._arithmetic})
        entries, computed = cache.fill(dict(zip(keys, distinct, strict=True)), partial(self._compute, role=role))
        found = [entries[key] for key in keys]
        table = torch.frombuffer(bytearray().join([bytes(len(found[0])), *found]), dtype=torch.float16)
        table = table.view(len(found) + 1, -1).to(self.device)[index.to(self.device)]
        return Encoding(table[:, :-1].float(), table[:, -1].bool(), computed)

    def _compute(self, texts: list[str], role: str) -> Iterator[tuple[int, bytes]]:
        model = sentence_model.load(self.source, self.device, self.precision)
        with progress("Encoding", len(texts)) as bar:
            for rows, vectors, cut in model.stream(texts, role):
                block = torch.from_numpy(np.column_stack([vectors, cut]))
                check_finite(block, self.source.name)
                yield from zip(rows, map(bytes, block.half().numpy()), strict=True)
                bar.update(len(rows))
