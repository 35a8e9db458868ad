"""Documents as weighted bags of words, metadata values and links, and the baselines' first guess from them."""

import math

import pandas as pd
import torch
from torch import Tensor
from torch.nn import functional as F

from hetnet.graph.hetgraph import HetGraph
from hetnet.graph.keys import CONTAINS, KEYWORD, LINKS, LINKS_OUTSIDE, EdgeType
from hetnet.graph.sparse import Sparse
from hetnet.ops.base import Operator
from hetnet.ops.component import Component
from hetnet.ops.maths import example_leaves, finished, present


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
        frequencies = [part.col.bincount(minlength=part.shape[1]) for part in parts]
        self.size_ = graph.num_docs
        self.idf_ = [torch.log((graph.num_docs + 1) / frequency.clamp_min(1)) for frequency in frequencies]
        return self._joined(parts)

    def __call__(self, graph: HetGraph) -> Sparse:
        """The matrix of new documents."""
        return self._joined([graph.matrix(edge, names) for edge, names in self.names_.items()])

    def _joined(self, parts: list[Sparse]) -> Sparse:
        rows, cols, weights = [], [], []
        for kind, (part, idf) in enumerate(zip(parts, self.idf_, strict=True)):
            part = part.weighted((1 + part.weight.log()) * idf[part.col])
            # Values aren't brought to unit length, so a common one, such as a language, counts for little.
            scale = self.context / math.log(self.size_ + 1) / part.lengths[part.row].sqrt()
            weights.append(scale * part.weight if kind else part.normalised(2).weight)
            rows.append(part.row)
            cols.append(part.col + sum(map(len, self.idf_[:kind])))
        shape = parts[0].shape[0], sum(map(len, self.idf_))
        return Sparse(torch.cat(rows), torch.cat(cols), torch.cat(weights), shape).normalised(2)


def keyword_weights(graph: HetGraph, terms: int) -> Tensor:
    """The leaves' keywords, shaped [terms, leaves], each column at unit length."""
    found = graph.matrix(KEYWORD).rows(graph.leaves).normalised(2)
    return found.weight.new_zeros(terms, found.shape[0]).index_put_((found.col, found.row), found.weight)


def example_weights(graph: HetGraph) -> Tensor:
    """Shaped [docs, leaves]. An example's weight of 1 is shared among the leaves that its labels allow."""
    rows, allowed = example_leaves(graph)
    weights = torch.zeros(graph.num_docs, len(graph.leaves), device=graph.device)
    return weights.index_put_((rows,), F.normalize(allowed.float(), p=1, dim=1))


def best_matches(scores: Tensor, count: int) -> Tensor:
    """Marks for each class the documents, at most `count`, that prefer it by the widest margin."""
    top, label = scores.topk(2, dim=1)
    margin = torch.zeros_like(scores).scatter_(1, label[:, :1], top[:, :1] - top[:, 1:])
    margin, rows = margin.topk(min(count, len(scores)), dim=0)
    return torch.zeros_like(scores).scatter_(0, rows, (margin > 0).float())


class Retrieve(Operator):
    """Write `doc.score` from the cosines between documents' TF-IDF vectors and a query for each leaf.

    A query holds the leaf's keywords and the mean of its examples. As in Rocchio's blind feedback,
    the mean of the documents that match it best is then added.

    Args:
        feedback: how many documents that is, as a share of a class of average size.
        sharpness: turns cosines into probabilities, which aren't calibrated.
    """

    feedback: float = 0.3
    sharpness: float = 30.0

    reads = (CONTAINS, KEYWORD)
    writes = (("doc", "score"),)

    def learn(self, graph: HetGraph) -> None:
        self.bags_ = Bags()
        bags = self.bags_.fit(graph)
        queries = keyword_weights(graph, bags.shape[1]) + F.normalize(bags.T @ example_weights(graph), dim=0)
        self.queries_ = F.normalize(queries, dim=0)
        if count := math.ceil(self.feedback * graph.num_docs / len(graph.leaves)):
            found = F.normalize(bags.T @ best_matches(bags @ self.queries_, count), dim=0)
            self.queries_ = F.normalize(self.queries_ + found, dim=0)
        self.attach(graph)

    def attach(self, graph: HetGraph) -> None:
        cosines = self.bags_(graph) @ self.queries_
        graph["doc"].score = finished(graph, (self.sharpness * cosines).softmax(1), present(cosines))
