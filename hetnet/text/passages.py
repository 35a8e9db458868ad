"""Texts cut to their first words, with the position of each word, for models that read subwords."""

import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from hetnet.text.words import UNSPACED, Tokens, tokenise

CHARS_PER_WORD = 64  # at most this many characters are read for each word of `length`
CHUNK_TEXTS = 4096  # texts whose characters are classed together

Integers = NDArray[np.int64]


@dataclass(frozen=True)
class Passages:
    """Normalised `texts` of at most `length` words. `cut` counts the texts that were longer."""

    texts: list[str]
    length: int
    cut: int = 0

    @classmethod
    def of(cls, texts: Sequence[str], length: int) -> "Passages":
        """Each text up to its word number `length`."""
        most = length * CHARS_PER_WORD
        openings = [unicodedata.normalize("NFKC", text[:most]) for text in texts]
        cut = np.array([len(text) > most for text in texts], bool)
        for first in range(0, len(texts), CHUNK_TEXTS):
            text, start, _ = spans(openings[first : first + CHUNK_TEXTS])
            beyond = np.arange(len(text)) - np.searchsorted(text, text) == length
            for row, place in zip((text[beyond] + first).tolist(), start[beyond].tolist(), strict=True):
                openings[row], cut[row] = openings[row][:place], True
        return cls([text.strip() for text in openings], length, int(cut.sum()))

    @cached_property
    def tokens(self) -> Tokens:
        """The words of all the texts."""
        return tokenise(self.texts)

    @cached_property
    def starts(self) -> Integers:
        """Each text's first token, and at the end the number of tokens."""
        return np.searchsorted(self.tokens.text, np.arange(len(self.texts) + 1))

    def take(self, rows: Integers) -> "Passages":
        """Some of the texts."""
        return Passages([self.texts[row] for row in rows], self.length)

    def chunks(self, words: int) -> Iterator[tuple[list[str], slice]]:
        """Yield non-empty chunks of whole texts with about that many words, each with its slice of `tokens`."""
        edges = np.searchsorted(self.starts, np.arange(0, self.starts[-1], words))
        for first, last in pairwise([*edges.tolist(), len(self.texts)]):
            if self.starts[last] > self.starts[first]:
                yield self.texts[first:last], slice(int(self.starts[first]), int(self.starts[last]))

    def replaced(self, tokens: Integers, mark: str) -> "Passages":
        """For each of some tokens, its text with `mark` in its place."""
        rows = self.tokens.text[tokens]
        texts = self.take(rows).texts
        text, start, end = spans(texts)
        word = np.searchsorted(text, np.arange(len(rows))) + tokens - self.starts[rows]
        marked = [
            f"{own[:begin]}{mark}{own[stop:]}" for own, begin, stop in zip(texts, start[word], end[word], strict=True)
        ]
        return Passages(marked, self.length)


def spans(texts: Sequence[str]) -> tuple[Integers, Integers, Integers]:
    """For each word that `tokenise` finds in normalised texts: its text, and where in it the word starts and ends."""
    codes = np.frombuffer(" ".join(["", *texts, ""]).encode("utf-32-le"), np.uint32)
    used = np.flatnonzero(np.bincount(codes))
    chars = pc.utf8_lower(pa.array(map(chr, used), pa.string()))
    apart = np.array([unicodedata.category(char)[0] not in "LNM" for char in chars.to_pylist()])
    alone = pc.match_substring_regex(chars, UNSPACED).to_numpy(zero_copy_only=False)
    table = np.zeros(used[-1] + 1, np.int8)
    table[used] = ~apart * (1 + alone)
    kind = table[codes]
    border = (kind[1:] != 1) | (kind[:-1] != 1)
    start, end = np.flatnonzero(border & (kind[1:] > 0)), np.flatnonzero(border & (kind[:-1] > 0))
    offsets = np.cumsum([0, *(len(text) + 1 for text in texts)])
    text = np.searchsorted(offsets, start, "right") - 1
    return text, start - offsets[text], end - offsets[text]
