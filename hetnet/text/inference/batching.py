"""Group sequences of similar length into padded batches with a fixed number of tokens."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from tokenizers import AddedToken, Tokenizer

from hetnet.text.inference.subwords import Subwords, reads_word_by_word
from hetnet.text.passages import Integers

Sequences = Sequence[Sequence[int] | Integers]

# A CPU batch stays in the processor's cache; a GPU batch has to hide the cost of its launches.
TOKEN_BUDGET = {"cpu": 768, "cuda": 65_536}
# Texts are clipped to this many characters a token before tokenising. Almost always that is
# enough to fill the limit; where it isn't, the whole text is tokenised.
CHARS_PER_TOKEN = 6
FEW_TEXTS = 8  # among fewer texts, searching for repeated words doesn't pay


@dataclass
class Batch:
    """Padded sequences. `rows` holds their positions in the input, and `cut` marks the truncated ones."""

    rows: Integers
    input_ids: torch.Tensor
    attention_mask: torch.Tensor
    cut: NDArray[np.bool_]

    @classmethod
    def of(cls, ids: Sequences, rows: Integers, pad_id: int) -> "Batch":
        """Pad the sequences at `rows` into one batch."""
        lengths = np.array([len(ids[row]) for row in rows])
        mask = torch.from_numpy(np.arange(max(lengths.max(), 1)) < lengths[:, None])
        return cls(rows, _padded(ids, rows, mask, pad_id), mask, np.zeros(len(rows), bool))

    def beside(self, values: Sequences, fill: int) -> torch.Tensor:
        """Pad other per-token values to the shape of this batch."""
        return _padded(values, self.rows, self.attention_mask, fill)


def _padded(values: Sequences, rows: Integers, mask: torch.Tensor, fill: int) -> torch.Tensor:
    padded = np.full(mask.shape, fill, np.int64)
    padded[mask.numpy()] = np.concatenate([values[row] for row in rows.tolist()])
    return torch.from_numpy(padded)


def pack(ids: Sequences, pad_id: int, budget: int) -> list[Batch]:
    """Group the sequences into batches of similar length, the longest first."""
    lengths = np.fromiter(map(len, ids), np.int64, len(ids))
    return [Batch.of(ids, rows, pad_id) for rows in like_lengths(lengths, budget)]


def like_lengths(lengths: Integers, budget: int) -> Iterator[Integers]:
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


def frame(tokenizer: Tokenizer) -> tuple[Integers, Integers]:
    """The special tokens that the tokenizer puts before and after a text."""
    encoding = tokenizer.encode("a")
    ids, own = np.array(encoding.ids), np.flatnonzero(np.array(encoding.special_tokens_mask) == 0)
    return ids[: own[0]], ids[own[-1] + 1 :]


class Batcher:
    """Truncates and pads as transformers does, in arrays. It changes the tokenizer, which must do neither itself."""

    def __init__(self, tokenizer: Tokenizer, pad_id: int, limit: int, budget: int) -> None:
        self.tokenizer, self.pad_id, self.limit, self.budget = tokenizer, pad_id, limit, budget
        self.before, self.after = frame(tokenizer)
        self.specials = len(self.before) + len(self.after)
        self.word_by_word = reads_word_by_word(tokenizer)
        if self.word_by_word:
            tokenizer.add_tokens([AddedToken(" ", normalized=False)])

    def __call__(self, texts: Sequence[str]) -> list[Batch]:
        capacity = self.limit - self.specials
        ids, starts, lengths = self._openings(texts, capacity)
        cut, lengths = lengths > capacity, lengths.clip(max=capacity) + self.specials
        return [
            Batch(rows, *self._framed(ids, starts[rows], lengths[rows]), cut[rows])
            for rows in like_lengths(lengths, self.budget)
        ]

    def lengths(self, texts: Sequence[str]) -> Integers:
        """How many subwords each text would have without a limit."""
        return np.diff(self._subwords(texts).bounds) + self.specials

    def _framed(self, ids: Integers, starts: Integers, lengths: Integers) -> tuple[torch.Tensor, torch.Tensor]:
        places = np.arange(max(lengths[0], 1))
        padded, mask = ids.take(starts[:, None] + (places - len(self.before)), mode="clip"), places < lengths[:, None]
        padded[:, : len(self.before)] = self.before
        np.put_along_axis(padded, lengths[:, None] + np.arange(-len(self.after), 0), self.after, 1)
        padded[~mask] = self.pad_id
        return torch.from_numpy(padded), torch.from_numpy(mask)

    def _openings(self, texts: Sequence[str], capacity: int) -> tuple[Integers, Integers, Integers]:
        """Tokenise enough of each text to tell if it exceeds `capacity`. Returns subwords, starts and lengths."""
        sizes = np.fromiter(map(len, texts), np.int64, len(texts))
        parts, starts, lengths = [np.array([self.pad_id])], np.empty_like(sizes), np.empty_like(sizes)
        pending, clip, heads = np.arange(len(texts)), self.limit * CHARS_PER_TOKEN, list(texts)
        while len(pending):
            long = sizes[pending] > clip
            for place in np.flatnonzero(long).tolist():  # at a space, since half a word would tokenise differently
                heads[place] = heads[place][:clip].rsplit(" ", 1)[0]
            subwords = self._subwords(heads)
            starts[pending], lengths[pending] = subwords.bounds[:-1] + sum(map(len, parts)), np.diff(subwords.bounds)
            parts.append(subwords.ids)
            pending, clip = pending[long & (lengths[pending] <= capacity)], clip * 8
            heads = [texts[row] for row in pending.tolist()]
        return np.concatenate(parts), starts, lengths

    def _subwords(self, texts: Sequence[str]) -> Subwords:
        if self.word_by_word and len(texts) < FEW_TEXTS:  # A tab also separates words, but has no token.
            return Subwords.of(self.tokenizer, [text.replace(" ", "\t") for text in texts], False, words=False)
        return Subwords.of(self.tokenizer, texts, self.word_by_word, words=False)
