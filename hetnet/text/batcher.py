"""Many texts to padded batches, with array operations in place of a Python object for each token."""

from collections.abc import Sequence
from itertools import chain

import numpy as np
import pyarrow as pa
import torch
from numpy.typing import NDArray
from pyarrow import compute as pc
from tokenizers import AddedToken, Tokenizer, normalizers, pre_tokenizers

from hetnet.text.batching import CHARS_PER_TOKEN, Batch, frame, like_lengths

Integers = NDArray[np.int64]

FEW = 8  # texts, among which a search for repeated words doesn't pay
WORDS_PER_LINE = 256  # distinct words that the tokenizer gets as one text


class Batcher:
    """Cuts and pads as transformers does. The tokenizer must neither pad nor truncate, and is ours to change."""

    def __init__(self, tokenizer: Tokenizer, pad_id: int, limit: int, budget: int) -> None:
        self.tokenizer, self.pad_id, self.limit, self.budget = tokenizer, pad_id, limit, budget
        self.before, self.after = frame(tokenizer)
        self.specials = len(self.before) + len(self.after)
        self.space: int | None = None
        if reads_word_by_word(tokenizer):
            tokenizer.add_tokens([AddedToken(" ", normalized=False)])
            self.space = tokenizer.token_to_id(" ")

    def __call__(self, texts: Sequence[str]) -> list[Batch]:
        room = self.limit - self.specials
        ids, starts, lengths = self._openings(texts, room)
        cut, lengths = lengths > room, lengths.clip(max=room) + self.specials
        return [
            Batch(rows, *self._framed(ids, starts[rows], lengths[rows]), cut[rows])
            for rows in like_lengths(lengths, self.budget)
        ]

    def lengths(self, texts: Sequence[str]) -> Integers:
        """How many pieces each text would have without a limit."""
        return np.diff(self._pieces(texts)[1]) + self.specials

    def _framed(self, ids: Integers, starts: Integers, lengths: Integers) -> tuple[torch.Tensor, torch.Tensor]:
        places = np.arange(max(lengths[0], 1))
        padded, mask = ids.take(starts[:, None] + (places - len(self.before)), mode="clip"), places < lengths[:, None]
        padded[:, : len(self.before)] = self.before
        np.put_along_axis(padded, lengths[:, None] + np.arange(-len(self.after), 0), self.after, 1)
        padded[~mask] = self.pad_id
        return torch.from_numpy(padded), torch.from_numpy(mask)

    def _openings(self, texts: Sequence[str], room: int) -> tuple[Integers, Integers, Integers]:
        """Pieces, and each text's start and number in them: all of its pieces, or more than there is room for."""
        sizes = np.fromiter(map(len, texts), np.int64, len(texts))
        parts, starts, lengths = [np.array([self.pad_id])], np.empty_like(sizes), np.empty_like(sizes)
        pending, clip, heads = np.arange(len(texts)), self.limit * CHARS_PER_TOKEN, list(texts)
        while len(pending):
            long = sizes[pending] > clip
            for place in np.flatnonzero(long).tolist():  # at a space, since half a word would tokenise differently
                heads[place] = heads[place][:clip].rsplit(" ", 1)[0]
            ids, bounds = self._pieces(heads)
            starts[pending], lengths[pending] = bounds[:-1] + sum(map(len, parts)), np.diff(bounds)
            parts.append(ids)
            pending, clip = pending[long & (lengths[pending] <= room)], clip * 8
            heads = [texts[row] for row in pending.tolist()]
        return np.concatenate(parts), starts, lengths

    def _pieces(self, texts: Sequence[str]) -> tuple[Integers, Integers]:
        """The texts' own pieces in a row, and the bounds between the texts."""
        if self.space is None:
            return self._tokenised(texts)
        if len(texts) < FEW:  # a tab parts words just the same, and gets no piece
            return self._tokenised([text.replace(" ", "\t") for text in texts])
        # The tokenizer is slow beside a GPU, and most words are repeats: it reads each distinct one once.
        words = pc.split_pattern(pa.array(texts, pa.large_string()), " ")
        coded = words.values.dictionary_encode()
        distinct = coded.dictionary.to_pylist()
        lines = [" ".join(distinct[at : at + WORDS_PER_LINE]) + " " for at in range(0, len(distinct), WORDS_PER_LINE)]
        ids = self._tokenised(lines)[0]
        ends = np.flatnonzero(ids == self.space) - np.arange(len(distinct))
        pieces = pa.LargeListArray.from_arrays(np.append(0, ends), ids[ids != self.space]).take(coded.indices)
        return pieces.values.to_numpy(), pieces.offsets.to_numpy()[words.offsets.to_numpy()]

    def _tokenised(self, texts: Sequence[str]) -> tuple[Integers, Integers]:
        ids = [encoding.ids for encoding in self.tokenizer.encode_batch_fast(list(texts), add_special_tokens=False)]
        return np.fromiter(chain.from_iterable(ids), np.int64), np.cumsum([0, *map(len, ids)])


def reads_word_by_word(tokenizer: Tokenizer) -> bool:
    """Whether what stands between two spaces gets the same pieces anywhere, as with BERT's."""
    added = tokenizer.get_added_tokens_decoder()
    return (
        isinstance(tokenizer.normalizer, normalizers.BertNormalizer)
        and isinstance(tokenizer.pre_tokenizer, pre_tokenizers.BertPreTokenizer)
        and not any(token.normalized or token.rstrip or " " in token.content for token in added.values())
        and tokenizer.token_to_id(" ") is None
        # With a gap in the numbering, a new piece could get a number that is taken.
        and tokenizer.id_to_token(tokenizer.get_vocab_size()) is None
    )
