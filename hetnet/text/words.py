"""Texts to word indices, in Arrow's kernels: no Python object is made for a token."""

import string
import unicodedata
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

UNSPACED = r"([\p{Han}\p{Hiragana}\p{Katakana}])"  # each of these characters is a word
PART = 50_000  # texts that one thread tokenises at a time

Counts = tuple[NDArray[np.object_], NDArray[np.int64], NDArray[np.int64]]


@dataclass(frozen=True)
class Tokens:
    """Token `i` is the word `vocabulary[word[i]]` of text `text[i]`, in reading order.

    The vocabulary is sorted. In order of first use it would spell out the texts, and models save it.
    """

    vocabulary: NDArray[np.object_]
    text: NDArray[np.int64]
    word: NDArray[np.int64]
    sentence: NDArray[np.int64]  # goes up after each full stop, question mark or exclamation mark

    def positions(self) -> NDArray[np.int64]:
        """Each token's place in its text."""
        lengths = np.bincount(self.text)
        return np.arange(len(self.text)) - (lengths.cumsum() - lengths)[self.text]

    def where(self, keep: NDArray[np.bool_]) -> "Tokens":
        """Only the tokens that `keep` marks."""
        return Tokens(self.vocabulary, self.text[keep], self.word[keep], self.sentence[keep])

    def within(self, vocabulary: pd.Index) -> "Tokens":
        """The tokens that another vocabulary has, under its indices."""
        word = vocabulary.get_indexer(pd.Index(self.vocabulary, dtype=object))[self.word]
        return Tokens(vocabulary.to_numpy(), self.text, word, self.sentence).where(word >= 0)

    def counts(self) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """The distinct (text, word) pairs, shaped [2, pairs] and sorted, and how often each occurs."""
        size = max(len(self.vocabulary), 1)
        pairs, counts = np.unique(self.text * size + self.word, return_counts=True)
        return np.stack(np.divmod(pairs, size)), counts


def tokenise(texts: Sequence[str] | NDArray[np.object_]) -> Tokens:
    """Split into lower-case runs of letters and digits, in any script."""
    # Splitting at spaces is cheap, so the regular expressions only see each distinct string once.
    spaced = pc.utf8_split_whitespace(pa.array(texts, pa.large_string()))
    strings = spaced.flatten().dictionary_encode()
    # Some Arrow releases leave accents decomposed under NFKC, which would change a saved vocabulary.
    normal = [unicodedata.normalize("NFKC", part) for part in strings.dictionary.to_pylist()]
    lower = pc.utf8_lower(pa.array(normal, pa.large_string()))
    # Only the separators that occur are listed: compiling all of Unicode's takes as long as encoding a short text.
    kinds = {character: unicodedata.category(character)[0] for character in set("".join(normal))}
    marks, others = ("".join(rf"\x{{{ord(c):x}}}" for c in kinds if kinds[c] in wanted) for wanted in ("M", "PSZC"))
    unspaced = lower if max(kinds, default="") < "\u2e80" else pc.replace_substring_regex(lower, UNSPACED, r" \1 ")
    split = pc.split_pattern_regex(unspaced, f"[ {others}]+")
    flat = split.flatten()
    words = pc.if_else(pc.equal(flat, ""), None, flat).dictionary_encode()
    vocabulary, rank = _sorted(words.dictionary)
    by_string = pa.LargeListArray.from_arrays(split.offsets, rank[words.indices.fill_null(-1).to_numpy()])
    by_token = by_string.take(strings.indices)
    word = by_token.flatten().to_numpy()
    source = by_token.value_parent_indices().to_numpy()
    text = spaced.value_parent_indices().to_numpy()[source].astype(np.int64)
    ends = pc.match_substring_regex(lower, f"[.!?。][ {others}{marks}]*$")
    stop = ends.take(strings.indices).to_numpy(zero_copy_only=False)
    return Tokens(vocabulary, text, word, (stop.cumsum() - stop)[source]).where(word >= 0)


def count_words(texts: Sequence[str] | NDArray[np.object_]) -> Counts:
    """The vocabulary, and `Tokens.counts`. Many texts are read in parts, on all cores."""

    def count(start: int) -> Counts:
        tokens = tokenise(texts[start : start + PART])
        pairs, counts = tokens.counts()
        pairs[0] += start
        return tokens.vocabulary, pairs, counts

    if len(texts) <= PART:
        return count(0)
    with ThreadPoolExecutor(pa.cpu_count()) as pool:
        vocabularies, pairs, counts = zip(*pool.map(count, range(0, len(texts), PART)), strict=True)
    word, distinct = pd.factorize(np.concatenate(vocabularies))
    vocabulary, rank = _sorted(pa.array(distinct, pa.large_string()))
    for part, own in zip(pairs, np.split(rank[word], np.cumsum(list(map(len, vocabularies)))), strict=False):
        part[1] = own[part[1]]
    return vocabulary, np.concatenate(pairs, 1), np.concatenate(counts)


def _sorted(words: pa.Array) -> tuple[NDArray[np.object_], NDArray[np.int64]]:
    """The words in the order of their code points, and each one's new index. The index -1 stays -1."""
    order, rank = pc.sort_indices(words).to_numpy(), np.full(len(words) + 1, -1)
    rank[order] = np.arange(len(order))
    return words.to_numpy(zero_copy_only=False)[order], rank


def stop_words(vocabulary: NDArray[np.object_]) -> NDArray[np.bool_]:
    """Which are English function words, or single letters or digits of ASCII."""
    from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

    return pd.Index(vocabulary, dtype=object).isin([*ENGLISH_STOP_WORDS, *string.ascii_lowercase, *string.digits])
