"""Inverse document frequency, and documents as TF-IDF vectors over a fitted vocabulary."""

import math

import pandas as pd
import torch
from torch import Tensor

from hetnet.graph.hetgraph import HetGraph
from hetnet.graph.keys import CONTAINS, DESCRIBED_BY, KEYWORD, LINKS, LINKS_OUTSIDE, METADATA_EDGES, EdgeType
from hetnet.graph.sparse import Sparse
from hetnet.ops.component import Component

CONTEXT_EDGES = (*METADATA_EDGES, LINKS, LINKS_OUTSIDE)  # what `Bags` reads beside the words


def idf(frequency: Tensor, documents: int, *, extra_documents: float | Tensor = 1, pseudo_count: int = 0) -> Tensor:
    """Inverse document frequency: log((documents + extra_documents) / max(frequency + pseudo_count, 1)).

    Args:
        frequency: how many documents have each term. The result is in double precision if this is.
        documents: how many documents there are.
        extra_documents: with 0, a term of every document weighs nothing. With `frequency`, the result is log(1 + N/df).
        pseudo_count: is added to every frequency, which lowers the weight of the rarest terms.
    """
    return torch.log((documents + extra_documents) / (frequency + pseudo_count).clamp_min(1))


def document_frequency(counts: Sparse) -> Tensor:
    """How many rows of a [documents, terms] matrix have each term."""
    return counts.col.bincount(minlength=counts.shape[1])


def sublinear_tfidf(counts: Sparse, idf: Tensor) -> Sparse:
    """Replace each count by (1 + log count) * idf. A weight below 1, from an earlier step, becomes weight * idf."""
    return counts.weighted((counts.weight.clamp_min(1).log_() + counts.weight.clamp_max(1)) * idf[counts.col])


class TfIdf(Component):
    """TF-IDF vectors of unit length over a fitted vocabulary, with sublinear counts and smoothed IDF."""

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
    """Documents as TF-IDF vectors of unit length, whose terms are the words, then any metadata values and links.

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
            # Each link's target is a term, which both the linking and the linked document contain.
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
            # Metadata isn't scaled to unit length, so a common value, such as a language, counts for little.
            scale = self.context / math.log(self.size_ + 1) / part.lengths[part.row].sqrt()
            weights.append(scale * part.weight if kind else part.normalised(2).weight)
            rows.append(part.row)
            cols.append(part.col + sum(map(len, self.idf_[:kind])))
        shape = parts[0].shape[0], sum(map(len, self.idf_))
        return Sparse(torch.cat(rows), torch.cat(cols), torch.cat(weights), shape).normalised(2)


def keyword_weights(graph: HetGraph, terms: int) -> Tensor:
    """The leaves' keywords, or else the words of their names, as unit columns over the terms of `Bags`."""
    found = graph.matrix(KEYWORD if KEYWORD in graph.edge_types else DESCRIBED_BY).rows(graph.leaves).normalised(2)
    return found.weight.new_zeros(terms, found.shape[0]).index_put_((found.col, found.row), found.weight)
