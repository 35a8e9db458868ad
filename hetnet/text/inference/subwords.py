"""Tokenise texts into flat arrays of subwords, and tell which word each subword belongs to."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, pairwise

import numpy as np
import pyarrow as pa
from pyarrow import compute as pc
from tokenizers import Tokenizer, normalizers, pre_tokenizers

from hetnet.text.passages import Integers, spans

WORDS_PER_LINE = 256  # distinct words that the tokenizer gets as one text
NONE: Integers = np.empty(0, np.int64)


@dataclass(frozen=True)
class Subwords:
    """Text `i` has `ids[bounds[i] : bounds[i + 1]]`. `words` holds each subword's word number, or -1."""

    ids: Integers
    words: Integers
    bounds: Integers

    @classmethod
    def of(cls, tokenizer: Tokenizer, texts: Sequence[str], word_by_word: bool, words: bool = True) -> "Subwords":
        """Tokenise without special tokens. With `word_by_word`, each distinct word is tokenised only once.

        Leaving out `words` is faster still, but with `word_by_word` the tokenizer then needs a token for the space.
        """
        read = _read if words else _read_ids
        if not word_by_word:
            return read(tokenizer, list(texts), 1)[0]
        split = pc.split_pattern(pa.array(texts, pa.large_string()), " ")
        coded = split.values.dictionary_encode()
        own, firsts = read(tokenizer, coded.dictionary.to_pylist(), WORDS_PER_LINE)

        def repeated(values: Integers) -> pa.LargeListArray:
            return pa.LargeListArray.from_arrays(own.bounds, values).take(coded.indices)

        ids, numbers = repeated(own.ids), NONE
        bounds = ids.offsets.to_numpy()
        if words:
            unit, numbers = coded.indices.to_numpy(), repeated(own.words).values.to_numpy()
            counts = np.diff(firsts)[unit]
            shift = np.repeat(counts.cumsum() - counts - firsts[unit], np.diff(bounds))
            numbers = np.where(numbers < 0, -1, numbers + shift)
        return cls(ids.values.to_numpy(), numbers, bounds[split.offsets.to_numpy()])


def reads_word_by_word(tokenizer: Tokenizer) -> bool:
    """Whether a word between two spaces gets the same subwords in any context, as with BERT's tokenizer."""
    added = tokenizer.get_added_tokens_decoder()
    return (
        isinstance(tokenizer.normalizer, normalizers.BertNormalizer)
        and isinstance(tokenizer.pre_tokenizer, pre_tokenizers.BertPreTokenizer)
        and not any(token.normalized or token.rstrip or " " in token.content for token in added.values())
        and tokenizer.token_to_id(" ") is None
        # With a gap in the numbering, a new subword could get a number that is taken.
        and tokenizer.id_to_token(tokenizer.get_vocab_size()) is None
    )


def ranges(starts: Integers, lengths: Integers) -> Integers:
    """Concatenate `arange(start, start + length)` for all the ranges."""
    return np.repeat(starts - lengths.cumsum() + lengths, lengths) + np.arange(lengths.sum())


def cut(values: Integers, lengths: Integers) -> list[Integers]:
    """Split an array into parts of these lengths."""
    return [values[start:end] for start, end in pairwise([0, *lengths.cumsum().tolist()])]


def spliced(*parts: Integers | tuple[Integers, Integers, Integers]) -> list[Integers]:
    """Join parts into sequences. A part is an array that all sequences share, or (values, starts, lengths)."""
    count = next(len(part[1]) for part in parts if isinstance(part, tuple))
    values, starts, lengths = zip(*(p if isinstance(p, tuple) else (p, 0, len(p)) for p in parts), strict=True)
    start, length = (np.stack([np.broadcast_to(each, count) for each in own], 1) for own in (starts, lengths))
    start += np.cumsum([0, *map(len, values[:-1])])
    return cut(np.concatenate(values)[ranges(start.ravel(), length.ravel())], length.sum(1))


def _read(tokenizer: Tokenizer, texts: list[str], together: int) -> tuple[Subwords, Integers]:
    """The subwords, and each text's first word number. The tokenizer gets `together` texts as one line."""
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
    return Subwords(ids, word, np.searchsorted(stops, origins)), np.searchsorted(start, origins)


def _read_ids(tokenizer: Tokenizer, texts: list[str], together: int) -> tuple[Subwords, Integers]:
    """As `_read`, without the words. Where texts share a line, the space's own subword marks the end of each."""
    groups = (texts[at : at + together] for at in range(0, len(texts), together))
    lines = texts if together == 1 else [" ".join(group) + " " for group in groups]
    each = [encoding.ids for encoding in tokenizer.encode_batch_fast(lines, add_special_tokens=False)]
    ids = np.fromiter(chain.from_iterable(each), np.int64)
    if together == 1:
        return Subwords(ids, NONE, np.cumsum([0, *map(len, each)])), NONE
    space = ids == tokenizer.token_to_id(" ")
    return Subwords(ids[~space], NONE, np.append(0, np.flatnonzero(space) - np.arange(len(texts)))), NONE
