"""Phrases that say something of their documents, mined from counts alone."""

from math import inf
from typing import ClassVar

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray

from hetnet.graph.hetgraph import HetGraph
from hetnet.graph.keys import MENTIONS
from hetnet.ops.base import Preparation
from hetnet.ops.utils.segments import ranks_within
from hetnet.ops.utils.words import read_passages
from hetnet.text.words import stop_words, tokenise


class MinePhrases(Preparation):
    """Write `doc mentions mined_phrase`, for each document's most telling phrases and any class name in it.

    A phrase is a word, or a run of words in one sentence that is far more frequent than chance
    would make it. It has no stop word at either end. A document's phrases are ranked by TF-IDF.

    Args:
        length: how many of a document's words are read.
        longest: words in a phrase.
        least, common: the documents that a phrase must be in, and the share that it may be in.
        significance: by how many standard deviations a run must beat chance.
        per_document: phrases that each keeps.
    """

    length: int = 200
    longest: int = 3
    least: int = 3
    common: float = 0.05
    significance: float = 2.0
    per_document: int = 5

    bounds: ClassVar = {"length": (1, inf), "longest": (1, inf)}
    writes = (MENTIONS,)

    def learn(self, graph: HetGraph) -> None:
        tokens = read_passages(graph, self.length).tokens
        word, size, stop = tokens.word, len(tokens.vocabulary), stop_words(tokens.vocabulary)[tokens.word]
        named, singles = _names(graph), np.bincount(word)
        start, run, counts, names = np.arange(len(word)), word, singles, tokens.vocabulary
        tables, spellings = [], list[NDArray[np.object_]]()
        for extent in range(1, self.longest + 1):
            last = start + extent - 1
            telling = np.ones(len(names), bool)
            if extent > 1:  # a run is a frequent shorter one and the next word
                end = last.clip(max=len(word) - 1)
                fits = (last == end) & (tokens.text[end] == tokens.text[start]) & (counts[run] >= self.least)
                fits &= tokens.sentence[end] == tokens.sentence[start]
                start, last = start[fits], last[fits]
                keys, run, found = np.unique(run[fits] * size + word[last], return_inverse=True, return_counts=True)
                chance = counts[keys // size] * singles[keys % size] / len(word)
                counts, telling = found, (found - chance) / np.sqrt(found) >= self.significance
                joined, often = np.full(len(keys), "", object), found >= self.least
                joined[often] = names[keys[often] // size] + " " + tokens.vocabulary[keys[often] % size]
                names = joined
            is_name = pd.Index(names, dtype=object).isin(named)
            kept = (telling[run] & ~stop[start] & ~stop[last] & (counts[run] >= self.least)) | is_name[run]
            first = sum(map(len, spellings))
            tables.append(pd.DataFrame({"doc": tokens.text[start[kept]], "phrase": first + run[kept]}))
            spellings.append(names)
        table = pd.concat(tables).value_counts(sort=False).reset_index()
        spelled, spread = (
            pd.Index(np.concatenate(spellings), dtype=object),
            table.groupby("phrase").doc.transform("size"),
        )
        is_name = spelled.isin(named)[table.phrase]
        usable = spread.between(self.least, max(self.common * graph.num_docs, 2 * self.least))
        weight = torch.tensor((usable * table["count"] * np.log(graph.num_docs / spread)).to_numpy(float))
        best = ranks_within(torch.tensor(table.doc.to_numpy()), weight).numpy() < self.per_document
        table = table[(best & usable) | is_name]
        phrase, used = pd.factorize(table.phrase)
        graph.add_nodes("mined_phrase", spelled[used].to_numpy(object))
        graph.add_edges(MENTIONS, np.stack([table.doc, phrase]), table["count"].to_numpy(copy=True))


def _names(graph: HetGraph) -> list[str]:
    """The classes' names and keywords, spelled as phrases are."""
    tokens = tokenise([text for label in graph.taxonomy.labels for text in (label.phrase, *label.keywords)])
    return pd.Series(tokens.vocabulary[tokens.word]).groupby(tokens.text).agg(" ".join).tolist()
