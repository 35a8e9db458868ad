"""Texts to unit vectors, encoding only those that the cache doesn't hold."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import torch

from hetnet.errors import EncoderError
from hetnet.runtime import Device, pick_device, progress
from hetnet.text import sentence_model
from hetnet.text.cache import Cache, content_key
from hetnet.text.hub import DEFAULT_ENCODER, Source, load_sentence_model, locate
from hetnet.text.precision import candidates

logger = logging.getLogger("hetnet")

ENTRY_FORMAT = 1  # float16 numbers: the vector, then 1 if the text was cut
ENTRIES_PER_WRITE = 2048  # an interrupted run loses fewer than this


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
        self.source = _obtain(str(name), revision)

    def encode(self, texts: Sequence[str], role: Literal["document", "query"] = "document") -> Encoding:
        """Encode with the model's prompt for documents or, as for class names, for queries."""
        rows: dict[str, int] = {"": 0}
        index = torch.tensor([rows.setdefault(text.strip(), len(rows)) for text in texts], dtype=torch.long)
        # With nothing but blanks, one text still has to tell the vectors' size.
        distinct = list(rows)[1:] or ["."]
        keys = [content_key(text) for text in distinct]
        cache = Cache({"format": ENTRY_FORMAT, "model": self.source.revision, "role": role, "in": self._arithmetic})
        entries = cache.get(keys)
        missing = {key: text for key, text in zip(keys, distinct, strict=True) if key not in entries}
        if missing:
            entries |= self._compute(missing, role, cache)
        found = [entries[key] for key in keys]
        table = torch.frombuffer(bytearray().join([bytes(len(found[0])), *found]), dtype=torch.float16)
        table = table.view(len(found) + 1, -1).to(self.device)[index.to(self.device)]
        return Encoding(table[:, :-1].float(), table[:, -1].bool(), len(missing))

    def _compute(self, missing: dict[bytes, str], role: str, cache: Cache) -> dict[bytes, bytes]:
        model = sentence_model.load(self.source, self.device, self.precision)
        keys = list(missing)
        done: dict[bytes, bytes] = {}
        fresh: dict[bytes, bytes] = {}
        try:
            with progress("Encoding", len(keys)) as bar:
                for rows, vectors, cut in model.stream(list(missing.values()), role):
                    if not np.isfinite(vectors).all():
                        raise EncoderError(
                            f"{self.source.name!r} overflowed in this precision. Set precision to 'float32'."
                        )
                    block = torch.from_numpy(np.column_stack([vectors, cut])).half().numpy()
                    fresh |= {keys[row]: entry.tobytes() for row, entry in zip(rows, block, strict=True)}
                    bar.update(len(rows))
                    if len(fresh) >= ENTRIES_PER_WRITE:
                        cache.put(fresh)
                        done |= fresh
                        fresh = {}
        finally:
            cache.put(fresh)
        return done | fresh


def _obtain(name: str, revision: str | None) -> Source:
    source = locate(name, revision)
    if source is None:
        logger.info("Downloading the encoder %s", name)
        load_sentence_model(name, revision)
        source = locate(name, revision)
    if source is None:
        raise EncoderError(f"Can't find the encoder {name!r} in the Hugging Face cache. Give its folder.")
    if revision not in (None, source.revision):
        raise EncoderError(f"The encoder {name!r} has changed since the model was fitted. Restore it, or fit again.")
    return source
