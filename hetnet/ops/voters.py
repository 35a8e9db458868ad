"""Cheap classifiers that self-training refits in every round."""

from collections.abc import Callable
from typing import ClassVar

import torch
from torch import Tensor
from torch.nn import functional as F

from hetnet.graph.hetgraph import CONTAINS, HetGraph
from hetnet.ops.base import Key
from hetnet.ops.component import Component
from hetnet.ops.tfidf import TfIdf

Refit = Callable[[Tensor], Tensor]


class Voter(Component):
    """Learns from soft labels and scores the leaves, on any scale."""

    weight: float = 1.0

    reads: ClassVar[tuple[Key, ...]] = ()

    def start(self, graph: HetGraph) -> Refit:
        """Prepare, and return the function from weighted soft labels, [docs, leaves], to scores."""
        raise NotImplementedError

    def score(self, graph: HetGraph) -> Tensor:
        """Score new documents as the last refit would."""
        raise NotImplementedError


class Discriminant(Voter):
    """Linear discriminant analysis of `doc.h`.

    Args:
        shrinkage: added to the covariance, in units of its mean variance.
        doubt: documents' worth by which each class mean is drawn to the corpus's.
    """

    shrinkage: float = 1.0
    doubt: float = 20.0

    reads = (("doc", "h"),)

    def start(self, graph: HetGraph) -> Refit:
        h = graph["doc"].h
        centre = h.mean(0)
        centred = h - centre
        total = centred.T @ centred / len(h)
        total.diagonal().add_(self.shrinkage * total.diagonal().mean() + 1e-6)

        def refit(labels: Tensor) -> Tensor:
            sizes = labels.sum(0)
            means = labels.T @ centred / (sizes[:, None] + self.doubt + 1e-6)
            # Examples may weigh more than 1, but no more can be taken out than the total holds.
            between = (means.T * (sizes / sizes.sum()) * len(h) / sizes.sum().clamp_min(len(h))) @ means
            self.weights_ = torch.linalg.solve(total - between, means.T)
            self.bias_ = -((centre + means / 2) * self.weights_.T).sum(1)
            return self.score(graph)

        return refit

    def score(self, graph: HetGraph) -> Tensor:
        return graph["doc"].h @ self.weights_ + self.bias_


class WordCentroids(Voter):
    """The cosine between a document's TF-IDF weights and what sets each class's apart.

    It sees the whole of a long document, and rare words that the encoder doesn't know.
    """

    weight: float = 0.5

    reads = (CONTAINS,)

    def start(self, graph: HetGraph) -> Refit:
        self.tfidf_ = TfIdf().fit(graph)
        words = self.tfidf_(graph)

        def refit(labels: Tensor) -> Tensor:
            self.centroids_ = F.normalize(words.T @ (labels - labels.mean(0)), dim=0)
            return words @ self.centroids_

        return refit

    def score(self, graph: HetGraph) -> Tensor:
        return self.tfidf_(graph) @ self.centroids_
