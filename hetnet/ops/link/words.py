"""Documents as sequences over a pruned vocabulary, and the co-occurrence counts of words."""

from collections.abc import Sequence
from math import inf
from typing import ClassVar

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from hetnet.errors import InputError
from hetnet.graph.hetgraph import HetGraph
from hetnet.graph.keys import CONTAINS, CUT_AT, DESCRIBED_BY, NEAR, TEXT, Key
from hetnet.ops.base import Operator
from hetnet.ops.utils.tfidf import idf, sublinear_tfidf
from hetnet.ops.utils.words import warn_of_truncation
from hetnet.text.words import Tokens, tokenise

TINY_CORPUS_TOKENS = 2_000  # a corpus with fewer tokens keeps all its words
TOKENS_PER_COUNT = 50_000  # `min_count` is capped at 2, plus 1 for every so many tokens in the corpus
TOKENS_PER_CHUNK = 1 << 22  # co-occurrences are counted for this many tokens at a time


class LinkWords(Operator):
    """Cut the documents to `length` words, drop rare words, and rebuild the word nodes, most frequent first.

    Writes `doc.tokens`, the word indices shaped [docs, length] and padded with -1, and `doc.stops`, which is true where
    a sentence ends. With a `window`, it also writes the edges `word near word`, weighted by co-occurrence counts.

    Args:
        length: how many words of each document are read.
        min_count: how often a word must occur. The limit is lower in a small corpus, and 1 for a class's own words.
        window: how many positions apart two words may be to co-occur; 0 writes no such edges.
        contexts: the least number of distinct contexts that a word needs to get co-occurrence edges. Vectors that were
            learned from one or two contexts would reveal the order of the words in them.
        subsample: word2vec's threshold, above which a frequent word's edges are weighted down; 0 turns this off.
        balance: weigh `doc contains word` by TF-IDF, to a sum of 1 for each document, and scale `word near word` to
            the same total. The weights of other edge types then mean the same in any corpus.

    Example:
        >>> import hetnet
        >>> graph = hetnet.read(["rye bread", "bread"], labels="rye,wheat")
        >>> hetnet.ops.LinkWords()(graph)["doc"].tokens.tolist()
        [[1, 0], [0, -1]]
    """

    length: int = 200
    min_count: int = 5
    window: int = 5
    contexts: int = 3
    subsample: float = 1e-3
    balance: bool = False

    bounds: ClassVar = {"length": (1, inf)}
    reads = (TEXT,)
    optional_reads = (CUT_AT,)

    @property
    def writes(self) -> tuple[Key, ...]:
        sequences = ("doc", "tokens"), ("doc", "stops"), CUT_AT
        return *sequences, ("word", "count"), CONTAINS, DESCRIBED_BY, *([NEAR] if self.window else [])

    def learn(self, graph: HetGraph) -> None:
        self.link(graph, self._read(graph))

    def link(self, graph: HetGraph, tokens: Tokens, spared: Sequence[str] = ()) -> None:
        """Choose the vocabulary from these tokens and write the results. `spared` words stay however rare they are."""
        if not len(tokens.word):
            raise InputError("The documents have no words. Check the text column, or use Auto with your own vectors.")
        named = tokenise([label.words for label in graph.taxonomy.labels])
        count = np.bincount(tokens.word, minlength=len(tokens.vocabulary))
        size = len(tokens.word)
        least = min(self.min_count, 2 + size // TOKENS_PER_COUNT if size > TINY_CORPUS_TOKENS else 1)
        wanted = pd.Index(tokens.vocabulary).isin([*named.vocabulary, *spared])
        kept = np.flatnonzero((count >= least) | (wanted & (count > 0)))
        kept = kept[np.argsort(-count[kept], kind="stable")]
        self.words_ = pd.Index(tokens.vocabulary[kept], dtype=object)
        frequency = np.bincount(tokens.counts()[0][1], minlength=len(count))[kept]
        self.idf_ = idf(torch.as_tensor(frequency).double(), graph.num_docs).float().to(graph.device)
        text, word = self._write(graph, tokens)
        graph["word"].count = torch.as_tensor(count[kept], dtype=torch.float32, device=graph.device)
        graph.add_edges(DESCRIBED_BY, *named.within(self.words_).counts())
        if self.window:
            index, weight = _count_near(text, word, len(kept), self.window)
            varied = index[0].bincount(minlength=len(kept)) > 2 * self.window * (self.contexts - 1)
            among_varied = varied[index].all(0)
            index, weight = index[:, among_varied], weight[among_varied]
            if self.subsample:
                ratio = self.subsample * graph["word"].count.sum() / graph["word"].count
                weight = weight * (ratio.sqrt() + ratio).clamp_max(1)[index].prod(0)
            graph.add_edges(NEAR, index, weight * (graph.num_docs / weight.sum() if self.balance else 1))

    def attach(self, graph: HetGraph) -> None:
        self._write(graph, self._read(graph))

    def _read(self, graph: HetGraph) -> Tokens:
        tokens = tokenise(graph["doc"].text)
        position = tokens.positions()
        warn_of_truncation(graph, int((position == self.length).sum()), self.length)
        return tokens.where(position < self.length)

    def _write(self, graph: HetGraph, tokens: Tokens) -> tuple[Tensor, Tensor]:
        tokens = tokens.within(self.words_)
        text, word, position, sentence = (
            torch.as_tensor(values, device=graph.device)
            for values in (tokens.text, tokens.word, tokens.positions(), tokens.sentence)
        )
        shape = graph.num_docs, int(position.max()) + 1 if len(position) else 1
        docs = graph["doc"]
        docs.tokens = torch.full(shape, -1, dtype=torch.int32, device=graph.device)
        docs.stops = torch.zeros_like(docs.tokens, dtype=torch.bool)
        docs.tokens[text, position], docs.stops[text, position] = word.int(), sentence != sentence.roll(-1)
        graph.drop_words()
        graph.add_nodes("word", self.words_.to_numpy())
        graph.add_edges(CONTAINS, *tokens.counts())
        if self.balance:
            graph[CONTAINS].edge_weight = sublinear_tfidf(graph.matrix(CONTAINS), self.idf_).normalised().weight
        return text, word


def _count_near(text: Tensor, word: Tensor, size: int, window: int) -> tuple[Tensor, Tensor]:
    """Count co-occurring pairs chunk by chunk, so that memory grows only with the number of distinct pairs."""
    pairs, counts = word.new_zeros(0), word.new_zeros(0)
    for start in range(0, len(word), TOKENS_PER_CHUNK):
        found = []
        for gap in range(1, window + 1):
            left = torch.arange(start, max(start, min(start + TOKENS_PER_CHUNK, len(word) - gap)), device=word.device)
            left = left[text[left] == text[left + gap]]
            one, other = word[left], word[left + gap]
            found.append(torch.minimum(one, other) * size + torch.maximum(one, other))
        new, new_counts = _unique_counts(torch.cat(found))
        if start:
            pairs, inverse = torch.cat([pairs, new]).unique(return_inverse=True)
            counts = torch.zeros_like(pairs).index_add_(0, inverse, torch.cat([counts, new_counts]))
        else:
            pairs, counts = new, new_counts
    low, high = pairs // size, pairs % size
    apart = low != high
    index = torch.cat([torch.stack([low, high]), torch.stack([high, low])[:, apart]], 1)
    return index, torch.cat([counts * (2 - apart.long()), counts[apart]]).float()


def _unique_counts(values: Tensor) -> tuple[Tensor, Tensor]:
    """Sorted distinct values and their counts. On a CPU, NumPy's vectorised sort is several times torch's."""
    if values.is_cuda:
        return values.unique(return_counts=True)
    return torch.from_numpy(np.sort(values.numpy())).unique_consecutive(return_counts=True)
