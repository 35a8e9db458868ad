"""Informative phrases, mined from counts alone."""

from math import inf
from typing import ClassVar

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray

from hetnet.graph.hetgraph import HetGraph
from hetnet.graph.keys import CUT_AT, MENTIONS, TEXT
from hetnet.ops.base import Preparation
from hetnet.ops.utils.segments import ranks_within
from hetnet.ops.utils.tfidf import idf
from hetnet.ops.utils.words import read_passages
from hetnet.text.words import stop_words, tokenise


class MinePhrases(Preparation):
    """Write `doc mentions mined_phrase` for each document's best phrases by TF-IDF, and for the class names in it.

    A phrase is a word, or an n-gram within a sentence that is far more frequent than chance would make it. It has no
    stop word at either end. The edges let `PageRank` connect documents that have no metadata.

    Args:
        length: How many words of each document are read.
        longest: The most words in a phrase.
        least: The fewest documents that a phrase must be in.
        common: The largest share of the documents that a phrase may be in.
        significance: The least t-score of an n-gram, (observed - expected) / sqrt(observed).
        per_document: How many phrases each document keeps.

    Example:
        >>> from hetnet import ops, read
        >>> graph = read(["A rye loaf", "The rye loaf", "My rye loaf", "Goal"], labels="food,sport")
        >>> sorted(ops.MinePhrases(significance=1)(graph)["mined_phrase"].name)
        ['loaf', 'rye', 'rye loaf']
    """

    length: int = 200
    longest: int = 3
    least: int = 3
    common: float = 0.05
    significance: float = 2.0
    per_document: int = 5

    bounds: ClassVar = {"length": (1, inf), "longest": (1, inf)}
    reads = (TEXT,)
    optional_reads = (CUT_AT,)
    writes = (MENTIONS, CUT_AT)

    def learn(self, graph: HetGraph) -> None:
        tokens = read_passages(graph, self.length).tokens
        word, size, stop = tokens.word, len(tokens.vocabulary), stop_words(tokens.vocabulary)[tokens.word]
        named, singles = _names(graph), np.bincount(word)
        start, ngram, counts, names = np.arange(len(word)), word, singles, tokens.vocabulary
        tables, spellings = [], list[NDArray[np.object_]]()
        for n in range(1, self.longest + 1):
            last = start + n - 1
            significant = np.ones(len(names), bool)
            if n > 1:  # An n-gram is a frequent shorter one plus the next word.
                end = last.clip(max=len(word) - 1)
                fits = (last == end) & (tokens.text[end] == tokens.text[start]) & (counts[ngram] >= self.least)
                fits &= tokens.sentence[end] == tokens.sentence[start]
                start, last = start[fits], last[fits]
                keys, ngram, found = np.unique(ngram[fits] * size + word[last], return_inverse=True, return_counts=True)
                chance = counts[keys // size] * singles[keys % size] / len(word)
                counts, significant = found, (found - chance) / np.sqrt(found) >= self.significance
                joined, often = np.full(len(keys), "", object), found >= self.least
                joined[often] = names[keys[often] // size] + " " + tokens.vocabulary[keys[often] % size]
                names = joined
            is_name = pd.Index(names, dtype=object).isin(named)
            kept = (significant[ngram] & ~stop[start] & ~stop[last] & (counts[ngram] >= self.least)) | is_name[ngram]
            first = sum(map(len, spellings))
            tables.append(pd.DataFrame({"doc": tokens.text[start[kept]], "phrase": first + ngram[kept]}))
            spellings.append(names)
        table = pd.concat(tables).value_counts(sort=False).reset_index()
        spelled = pd.Index(np.concatenate(spellings), dtype=object)
        frequency = table.groupby("phrase").doc.transform("size")
        is_name = spelled.isin(named)[table.phrase]
        usable = frequency.between(self.least, max(self.common * graph.num_docs, 2 * self.least))
        rarity = idf(torch.tensor(frequency.to_numpy(float)), graph.num_docs, extra_documents=0)
        weight = torch.tensor((usable * table["count"]).to_numpy(float)) * rarity
        best = ranks_within(torch.tensor(table.doc.to_numpy()), weight).numpy() < self.per_document
        table = table[(best & usable) | is_name]
        phrase, used = pd.factorize(table.phrase)
        graph.add_nodes("mined_phrase", spelled[used].to_numpy(object))
        graph.add_edges(MENTIONS, np.stack([table.doc, phrase]), table["count"].to_numpy(copy=True))


def _names(graph: HetGraph) -> list[str]:
    """The classes' names and keywords, spelled as phrases are."""
    tokens = tokenise([text for label in graph.taxonomy.labels for text in (label.phrase, *label.keywords)])
    return pd.Series(tokens.vocabulary[tokens.word]).groupby(tokens.text).agg(" ".join).tolist()
