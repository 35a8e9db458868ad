"""Documents as weighted bags of words, metadata values and links, and the baselines' first guess from them."""

import math

import torch
from torch import Tensor
from torch.nn import functional as F

from hetnet.graph.hetgraph import HetGraph
from hetnet.graph.keys import CONTAINS, KEYWORD
from hetnet.ops.base import Operator
from hetnet.ops.maths import finished, present
from hetnet.ops.utils.examples import example_weights
from hetnet.ops.utils.tfidf import Bags


def keyword_weights(graph: HetGraph, terms: int) -> Tensor:
    """The leaves' keywords, shaped [terms, leaves], each column at unit length."""
    found = graph.matrix(KEYWORD).rows(graph.leaves).normalised(2)
    return found.weight.new_zeros(terms, found.shape[0]).index_put_((found.col, found.row), found.weight)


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
