"""Inverse document frequency, and documents as TF-IDF vectors over a fitted vocabulary."""

import math

import pandas as pd
import torch
from torch import Tensor

from hetnet.graph.hetgraph import HetGraph
from hetnet.graph.keys import CONTAINS, LINKS, LINKS_OUTSIDE, EdgeType
from hetnet.graph.sparse import Sparse
from hetnet.ops.component import Component


def idf(frequency: Tensor, documents: int, *, extra_documents: float | Tensor = 1, pseudo_count: int = 0) -> Tensor:
    """Inverse document frequency: log((documents + extra_documents) / max(frequency + pseudo_count, 1)).

    Args:
        frequency: How many documents have each term. The result is in double precision if this is.
        documents: How many documents there are.
        extra_documents: With 0, a term of every document weighs nothing. With `frequency`, the result is log(1 + N/df).
        pseudo_count: Is added to every frequency, which lowers the weight of the rarest terms.
    """
    return torch.log((documents + extra_documents) / (frequency + pseudo_count).clamp_min(1))


def document_frequency(counts: Sparse) -> Tensor:
    """How many rows of a [documents, terms] matrix have each term."""
    return counts.col.bincount(minlength=counts.shape[1])


def sublinear_tfidf(counts: Sparse, idf: Tensor) -> Sparse:
    """Replace each count of a [documents, terms] matrix by (1 + log count) * idf."""
    return counts.weighted((1 + counts.weight.log()) * idf[counts.col])


class TfIdf(Component):
    """Sublinear counts times inverse document frequency, each document at unit length."""

    def fit(self, graph: HetGraph, least: int = 2, most: float = 0.3) -> "TfIdf":
        """Keep the words that are in at least `least` documents, and in at most the share `most`."""
        frequency = document_frequency(graph.matrix(CONTAINS))
        kept = (frequency >= least) & (frequency <= most * graph.num_docs)
        self.words_ = graph.names("word")[kept.cpu().numpy()]
        self.idf_ = idf(frequency[kept], graph.num_docs, pseudo_count=1)
        return self

    def __call__(self, graph: HetGraph, edge: EdgeType = CONTAINS) -> Sparse:
        """The weights of the documents' words or, with `label described_by word`, of the classes'."""
        return sublinear_tfidf(graph.matrix(edge, self.words_), self.idf_).normalised(2)


class Bags(Component):
    """A [docs, terms] matrix of TF-IDF weights, each row at unit length. The terms begin with the words.

    Args:
        context: the weight of each metadata column and of the links, where the words have 1.
    """

    context: float = 0.0

    def fit(self, graph: HetGraph) -> Sparse:
        """Learn the terms, and return the fitted documents' matrix."""
        edges = [CONTAINS, *(graph.metadata_edges if self.context else ())]
        self.names_: dict[EdgeType, pd.Index] = {edge: graph.names(edge[2]) for edge in edges}
        parts = [graph.matrix(edge) for edge in edges]
        if self.context and graph.schema.links:
            # A linked document is a term, which that document has too.
            size, inside, outside = graph.num_docs, graph.matrix(LINKS), graph.matrix(LINKS_OUTSIDE)
            linked = inside.col.unique()
            self.names_[LINKS_OUTSIDE] = graph.names("doc").append(graph.names("outside"))
            row, col = torch.cat([inside.row, linked, outside.row]), torch.cat([inside.col, linked, outside.col + size])
            parts.append(Sparse(row, col, None, (size, size + outside.shape[1])))
        self.size_ = graph.num_docs
        self.idf_ = [idf(document_frequency(part), graph.num_docs) for part in parts]
        return self._joined(parts)

    def __call__(self, graph: HetGraph) -> Sparse:
        """The matrix of new documents."""
        return self._joined([graph.matrix(edge, names) for edge, names in self.names_.items()])

    def _joined(self, parts: list[Sparse]) -> Sparse:
        rows, cols, weights = [], [], []
        for kind, part in enumerate(map(sublinear_tfidf, parts, self.idf_)):
            # Values aren't brought to unit length, so a common one, such as a language, counts for little.
            scale = self.context / math.log(self.size_ + 1) / part.lengths[part.row].sqrt()
            weights.append(scale * part.weight if kind else part.normalised(2).weight)
            rows.append(part.row)
            cols.append(part.col + sum(map(len, self.idf_[:kind])))
        shape = parts[0].shape[0], sum(map(len, self.idf_))
        return Sparse(torch.cat(rows), torch.cat(cols), torch.cat(weights), shape).normalised(2)
