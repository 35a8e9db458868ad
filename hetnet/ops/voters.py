"""Cheap classifiers that self-training refits in every round."""

from collections.abc import Callable
from typing import ClassVar

import torch
from torch import Tensor
from torch.nn import functional as F

from hetnet.graph.hetgraph import CONTAINS, HetGraph
from hetnet.ops.base import Key
from hetnet.ops.component import Component
from hetnet.ops.maths import above_leaves, evenly, spread
from hetnet.ops.tfidf import TfIdf

Refit = Callable[[Tensor], Tensor]

SAMPLE = 2048  # documents that tell the spread of a score
WORD_DOUBT = 0.85  # TF-IDF weight that each word has in the classes' usual shares
OWN = 0.5  # of a document's own vote, which is taken out of its score


class Voter(Component):
    """Learns from soft labels and scores the leaves, on any scale."""

    weight: float = 1.0

    reads: ClassVar[tuple[Key, ...]] = ()
    rescaled: ClassVar[float] = 1  # 0 if the size of its scores means something, 1 if it doesn't

    def scale(self, scores: Tensor) -> Tensor:
        """What these scores are multiplied by."""
        return self.weight / spread(scores) ** self.rescaled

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

    weight: float = 1.15
    shrinkage: float = 0.56
    doubt: float = 13.0

    rescaled = 0.35  # classes that lie far apart are trusted more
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

    Args:
        odds: the weight of each word's log-odds, as in naive Bayes, beside the centroids.
        ancestors: the weight of the centroids of a leaf's ancestors.
    """

    weight: float = 0.77
    odds: float = 0.7
    ancestors: float = 1.05

    reads = (CONTAINS,)
    rescaled = 0

    def start(self, graph: HetGraph) -> Refit:
        self.tfidf_ = TfIdf().fit(graph)
        words, above = self.tfidf_(graph), above_leaves(graph).compacted()[0]
        sample, totals = words.rows(evenly(graph["doc"].key.argsort(), SAMPLE)), words.T.sums()

        def scaled(weights: Tensor) -> Tensor:
            return weights / spread(sample @ weights)

        def refit(labels: Tensor) -> Tensor:
            sums = words.T @ labels
            apart = sums - totals * labels.mean(0)
            lengths = apart.norm(dim=0).clamp_min(1e-6)
            lengths = lengths * spread(sample @ (apart / lengths))
            usual = (sums.sum(0) / sums.sum().clamp_min(1e-9)).clamp_min(1e-9)
            odds = ((sums / usual + WORD_DOUBT) / (sums.sum(1, keepdim=True) + WORD_DOUBT)).log()
            self.centroids_ = apart / lengths + self.odds * scaled(odds)
            if len(above.row) and len(apart):
                families = above.normalised(2) @ F.normalize(above.T @ apart.T, dim=1)
                self.centroids_ += self.ancestors * scaled(families.T)
            return words @ self.centroids_ - OWN * (words.lengths > 0)[:, None] * (labels - labels.mean(0)) / lengths

        return refit

    def score(self, graph: HetGraph) -> Tensor:
        return self.tfidf_(graph) @ self.centroids_
