"""Tokenise and pad many texts with array operations, without a Python object for each token."""

from collections.abc import Sequence

import numpy as np
import torch
from tokenizers import AddedToken, Tokenizer

from hetnet.text.inference.batching import CHARS_PER_TOKEN, Batch, frame, like_lengths
from hetnet.text.inference.subwords import Subwords, reads_word_by_word
from hetnet.text.passages import Integers

FEW_TEXTS = 8  # among fewer texts, searching for repeated words doesn't pay


class Batcher:
    """Truncates and pads as transformers does. It changes the tokenizer, which must neither pad nor truncate."""

    def __init__(self, tokenizer: Tokenizer, pad_id: int, limit: int, budget: int) -> None:
        self.tokenizer, self.pad_id, self.limit, self.budget = tokenizer, pad_id, limit, budget
        self.before, self.after = frame(tokenizer)
        self.specials = len(self.before) + len(self.after)
        self.word_by_word = reads_word_by_word(tokenizer)
        if self.word_by_word:
            tokenizer.add_tokens([AddedToken(" ", normalized=False)])

    def __call__(self, texts: Sequence[str]) -> list[Batch]:
        room = self.limit - self.specials
        ids, starts, lengths = self._openings(texts, room)
        cut, lengths = lengths > room, lengths.clip(max=room) + self.specials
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

    def _openings(self, texts: Sequence[str], room: int) -> tuple[Integers, Integers, Integers]:
        """Tokenise enough of each text to tell if it exceeds `room`. Returns subwords, starts and lengths."""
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
            pending, clip = pending[long & (lengths[pending] <= room)], clip * 8
            heads = [texts[row] for row in pending.tolist()]
        return np.concatenate(parts), starts, lengths

    def _subwords(self, texts: Sequence[str]) -> Subwords:
        if self.word_by_word and len(texts) < FEW_TEXTS:  # A tab also separates words, but has no token.
            return Subwords.of(self.tokenizer, [text.replace(" ", "\t") for text in texts], False, words=False)
        return Subwords.of(self.tokenizer, texts, self.word_by_word, words=False)
