"""Group sequences of similar length into padded batches with a fixed number of tokens."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from tokenizers import Tokenizer

Sequences = Sequence[Sequence[int] | NDArray[np.int64]]

# A CPU batch stays in the processor's cache; a GPU batch has to hide the cost of its launches.
TOKEN_BUDGET = {"cpu": 768, "cuda": 65_536}
# Texts are clipped to this many characters a token before tokenising. Almost always that is
# enough to fill the limit; where it isn't, the whole text is tokenised.
CHARS_PER_TOKEN = 6


@dataclass
class Batch:
    """Padded sequences. `rows` holds their positions in the input, and `cut` marks the truncated ones."""

    rows: NDArray[np.int64]
    input_ids: torch.Tensor
    attention_mask: torch.Tensor
    cut: NDArray[np.bool_]

    @classmethod
    def of(cls, ids: Sequences, rows: NDArray[np.int64], pad_id: int) -> "Batch":
        """Pad the sequences at `rows` into one batch."""
        lengths = np.array([len(ids[row]) for row in rows])
        mask = torch.from_numpy(np.arange(max(lengths.max(), 1)) < lengths[:, None])
        return cls(rows, _padded(ids, rows, mask, pad_id), mask, np.zeros(len(rows), bool))

    def beside(self, values: Sequences, fill: int) -> torch.Tensor:
        """Pad other per-token values to the shape of this batch."""
        return _padded(values, self.rows, self.attention_mask, fill)


def _padded(values: Sequences, rows: NDArray[np.int64], mask: torch.Tensor, fill: int) -> torch.Tensor:
    padded = np.full(mask.shape, fill, np.int64)
    padded[mask.numpy()] = np.concatenate([values[row] for row in rows.tolist()])
    return torch.from_numpy(padded)


def pack(ids: Sequences, pad_id: int, budget: int) -> list[Batch]:
    """Group the sequences into batches of similar length, the longest first."""
    lengths = np.fromiter(map(len, ids), np.int64, len(ids))
    return [Batch.of(ids, rows, pad_id) for rows in like_lengths(lengths, budget)]


def like_lengths(lengths: NDArray[np.int64], budget: int) -> Iterator[NDArray[np.int64]]:
    """Yield the rows of each batch, which has at most `budget` tokens with its padding."""
    order, start = np.argsort(-lengths, kind="stable"), 0
    while start < len(order):
        yield (rows := order[start : start + max(1, budget // max(lengths[order[start]], 1))])
        start += len(rows)


def rust_side(tokenizer: Any) -> Tokenizer:
    """Copy a transformers tokenizer's Rust backend, with padding and truncation turned off."""
    copy = Tokenizer.from_str(tokenizer.backend_tokenizer.to_str())
    copy.no_padding()
    copy.no_truncation()
    return copy


def frame(tokenizer: Tokenizer) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """The special tokens that the tokenizer puts before and after a text."""
    encoding = tokenizer.encode("a")
    ids, own = np.array(encoding.ids), np.flatnonzero(np.array(encoding.special_tokens_mask) == 0)
    return ids[: own[0]], ids[own[-1] + 1 :]
