"""Texts as a tokenizer's pieces, each with the word that it is part of, in flat arrays."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, pairwise

import numpy as np
import pyarrow as pa
from pyarrow import compute as pc
from tokenizers import Tokenizer

from hetnet.text.batcher import WORDS_PER_LINE
from hetnet.text.passages import Integers, spans


@dataclass(frozen=True)
class Pieces:
    """Text `i` has `ids[bounds[i] : bounds[i + 1]]`. `words` has each one's number among all the words, or -1."""

    ids: Integers
    words: Integers
    bounds: Integers

    @classmethod
    def of(cls, tokenizer: Tokenizer, texts: Sequence[str], word_by_word: bool) -> "Pieces":
        """Without special pieces. A tokenizer that reads `word_by_word` gets each distinct word once."""
        if not word_by_word:
            return _read(tokenizer, list(texts), 1)[0]
        split = pc.split_pattern(pa.array(texts, pa.large_string()), " ")
        coded = split.values.dictionary_encode()
        (own, firsts), unit = _read(tokenizer, coded.dictionary.to_pylist(), WORDS_PER_LINE), coded.indices.to_numpy()
        lengths, counts = np.diff(own.bounds)[unit], np.diff(firsts)[unit]
        place = ranges(own.bounds[unit], lengths)
        words = own.words[place]
        words = np.where(words < 0, -1, words + np.repeat(counts.cumsum() - counts - firsts[unit], lengths))
        return cls(own.ids[place], words, np.append(0, lengths.cumsum())[split.offsets.to_numpy()])


def ranges(starts: Integers, lengths: Integers) -> Integers:
    """`start, start + 1, ...` for each range, one after the other."""
    return np.repeat(starts - lengths.cumsum() + lengths, lengths) + np.arange(lengths.sum())


def cut(values: Integers, lengths: Integers) -> list[Integers]:
    """Into arrays of these lengths."""
    return [values[start:end] for start, end in pairwise([0, *lengths.cumsum().tolist()])]


def spliced(*parts: Integers | tuple[Integers, Integers, Integers]) -> list[Integers]:
    """Sequences made of these parts: an array that all have, or values with each sequence's start and length there."""
    count = next(len(part[1]) for part in parts if isinstance(part, tuple))
    values, starts, lengths = zip(*(p if isinstance(p, tuple) else (p, 0, len(p)) for p in parts), strict=True)
    start, length = (np.stack([np.broadcast_to(each, count) for each in own], 1) for own in (starts, lengths))
    start += np.cumsum([0, *map(len, values[:-1])])
    return cut(np.concatenate(values)[ranges(start.ravel(), length.ravel())], length.sum(1))


def _read(tokenizer: Tokenizer, texts: list[str], together: int) -> tuple[Pieces, Integers]:
    """The pieces, and the bounds between the texts' words. The tokenizer gets that many texts as one line."""
    lines = [" ".join(texts[at : at + together]) for at in range(0, len(texts), together)]
    encodings = tokenizer.encode_batch(lines, add_special_tokens=False)
    ids = np.fromiter(chain.from_iterable(encoding.ids for encoding in encodings), np.int64)
    offsets = np.fromiter(chain.from_iterable(chain.from_iterable(e.offsets for e in encodings)), np.int64)
    # Places count from the start of the first text, with one character between two texts.
    origins = np.append(0, (np.fromiter(map(len, texts), np.int64, len(texts)) + 1).cumsum())
    shift = np.repeat(origins[:-1:together], np.fromiter(map(len, encodings), np.int64, len(lines)))
    begins, stops = offsets[0::2] + shift, offsets[1::2] + shift
    line, start, end = spans(lines)
    start, end = start + origins[line * together], end + origins[line * together]
    word = np.searchsorted(end, begins, "right")
    word = np.where(word < np.searchsorted(start, stops), word, -1)
    return Pieces(ids, word, np.searchsorted(stops, origins)), np.searchsorted(start, origins)
