"""Cheap classifiers that self-training refits in every round."""

from collections.abc import Callable
from functools import reduce
from typing import ClassVar

import pandas as pd
import torch
from torch import Tensor
from torch.nn import functional as F

from hetnet.graph.hetgraph import HetGraph, per_taxonomy
from hetnet.graph.keys import CONTAINS, Key
from hetnet.graph.sparse import Sparse
from hetnet.ops.component import Component
from hetnet.ops.maths import evenly, spread
from hetnet.ops.utils.hierarchy import above_leaves
from hetnet.ops.utils.score_layout import Candidates, Choices, choices_of
from hetnet.ops.utils.tfidf import TfIdf

Refit = Callable[[Tensor], Tensor]

SAMPLE, SAMPLE_SCORES = 2048, 1 << 22  # documents that tell the spread of a score; with candidates, their scores too
LEAST_SAMPLE = 64
GENERATIONS = 2  # of a candidate's ancestors, whose centroids count
WORD_PSEUDO_COUNT = 0.85  # TF-IDF weight that each word has in the classes' usual shares
OWN_VOTE = 0.5  # of a document's own vote, which is taken out of its score


class Voter(Component):
    """The base class of the classifiers that `SelfTrain` refits: it learns from soft labels and scores the leaves.

    Args:
        weight: The weight of its scores in the vote.

    Example:
        >>> from hetnet import ops
        >>> [isinstance(voter, ops.Voter) for voter in ops.SelfTrain().voters]
        [True, True]
    """

    weight: float = 1.0

    reads: ClassVar[tuple[Key, ...]] = ()
    rescaled: ClassVar[float] = 1  # 0 if the size of its scores means something, 1 if it doesn't

    def scale(self, scores: Tensor) -> Tensor:
        """What these scores are multiplied by."""
        return self.weight / spread(scores) ** self.rescaled if self.rescaled else scores.new_tensor(self.weight)

    def start(self, graph: HetGraph) -> Refit:
        """Prepare, and return the function from weighted soft labels to scores, both laid out as `Choices`."""
        raise NotImplementedError

    def score(self, graph: HetGraph) -> Tensor:
        """Score new documents as the last refit would."""
        raise NotImplementedError

    def evidence(self, shares: Tensor, node_type: str) -> tuple[pd.Index, Tensor] | None:
        """As `Operator.evidence`, for the leaves mixed in these shares."""
        return None


class Discriminant(Voter):
    """A voter that runs linear discriminant analysis on `doc.h`.

    Args:
        shrinkage: Is added to the diagonal of the covariance, in units of the mean variance.
        doubt: The pseudo-count, in documents, that shrinks each class's mean towards the corpus's mean.

    Example:
        >>> import hetnet
        >>> graph = hetnet.Auto().fit(hetnet.read(["A rye loaf", "A late goal"], labels="food,sport")).graph_
        >>> hetnet.ops.SelfTrain(voters=[hetnet.ops.Discriminant()])(graph)["doc"].score.argmax(1).tolist()
        [0, 1]
    """

    weight: float = 1.15
    shrinkage: float = 0.56
    doubt: float = 13.0

    rescaled = 0.35  # classes that lie far apart are trusted more
    reads = (("doc", "h"),)

    def scale(self, scores: Tensor) -> Tensor:
        return self.weight / self._spread**self.rescaled

    def start(self, graph: HetGraph) -> Refit:
        h, choices = graph["doc"].h, choices_of(graph)
        centre, sigma_points = h.mean(0), choices.sigma_points(h)
        total = h.T @ h / len(h) - centre.outer(centre)
        total.diagonal().add_(self.shrinkage * total.diagonal().mean() + 1e-6)

        def refit(labels: Tensor) -> Tensor:
            sizes = choices.totals(labels)
            means = (choices.table(labels).T @ h - sizes.outer(centre)) / (sizes[:, None] + self.doubt + 1e-6)
            # Examples may weigh more than 1, but no more can be taken out than the total holds.
            between = (means.T * (sizes / sizes.sum()) * len(h) / sizes.sum().clamp_min(len(h))) @ means
            self.weights_ = torch.linalg.solve(total - between, means.T)
            self.bias_ = -((centre + means / 2) * self.weights_.T).sum(1)
            scores = self._score(h, choices)
            self._spread = choices.spread(scores, sigma_points, self.weights_.T, self.bias_)
            return scores

        return refit

    def score(self, graph: HetGraph) -> Tensor:
        return self._score(graph["doc"].h, choices_of(graph))

    def _score(self, h: Tensor, choices: Choices) -> Tensor:
        return choices.products(h, self.weights_.T).add_(choices.each(self.bias_))


class WordCentroids(Voter):
    """A voter that compares a document's TF-IDF vector with each class's centroid, minus the corpus's centroid.

    It sees the whole of a long document, and rare words that the encoder doesn't know.

    Args:
        odds: The weight of each word's log-odds, as in naive Bayes, where the centroids have 1.
        ancestors: The weight of the centroids of a leaf's ancestors. With candidates, only the nearest two count.

    Example:
        >>> import hetnet
        >>> graph = hetnet.Auto().fit(hetnet.read(["A rye loaf", "A late goal"], labels="food,sport")).graph_
        >>> hetnet.ops.SelfTrain(voters=[hetnet.ops.WordCentroids()])(graph)["doc"].score.argmax(1).tolist()
        [0, 1]
    """

    weight: float = 0.77
    odds: float = 0.7
    ancestors: float = 1.05

    reads = (CONTAINS,)
    rescaled = 0

    def start(self, graph: HetGraph) -> Refit:
        self.tfidf_ = TfIdf().fit(graph)
        words, choices = self.tfidf_(graph), choices_of(graph)
        few = isinstance(choices, Candidates)
        size = min(SAMPLE, max(SAMPLE_SCORES // choices.count, LEAST_SAMPLE)) if few else SAMPLE
        sample = words.rows(evenly(graph["doc"].key.argsort(), size))
        if few:  # There may be so many words that their transpose is worth sparing.
            rows = torch.arange(graph.num_docs, device=graph.device)[None]
            totals = (Sparse.regular(rows, torch.ones_like(rows), graph.num_docs) @ words).dense().T
        else:
            totals = words.T.sums()
        above = above_leaves(graph).compacted()[0]

        def refit(labels: Tensor) -> Tensor:
            table = choices.table(labels)
            mean = choices.totals(labels) / len(labels)
            if isinstance(table, Sparse):
                lengths = self._fit_sparse(
                    (table.T @ words).T, totals, mean, sample, _families(graph) if self.ancestors else []
                )
            else:
                lengths = self._fit_dense(words.T @ table, totals, mean, sample, above)
            own = (labels - choices.each(mean)).div_(choices.each(lengths))
            return self._score(words, choices).addcmul_((words.lengths > 0)[:, None], own, value=-OWN_VOTE)

        return refit

    def score(self, graph: HetGraph) -> Tensor:
        return self._score(self.tfidf_(graph), choices_of(graph))

    def evidence(self, shares: Tensor, node_type: str) -> tuple[pd.Index, Tensor] | None:
        if node_type != "word":
            return None
        weights = (shares - shares.mean())[:, None]
        parts = self.centroids_
        total = parts @ weights if isinstance(parts, Tensor) else reduce(Tensor.add, (p.mixed(weights) for p in parts))
        return self.tfidf_.words_, total[:, 0]

    def _score(self, words: Sparse, choices: Choices) -> Tensor:
        if isinstance(self.centroids_, Tensor):
            return words @ self.centroids_
        assert isinstance(choices, Candidates)
        return reduce(Tensor.add_, (part.score(words, choices) for part in self.centroids_))

    def _fit_dense(self, sums: Tensor, totals: Tensor, mean: Tensor, sample: Sparse, above: Sparse) -> Tensor:
        """From each word's weight in each leaf and in all. Returns what each leaf's centroid was divided by."""

        def scaled(weights: Tensor) -> Tensor:
            return weights / spread(sample @ weights)

        apart = sums - totals * mean
        lengths = apart.norm(dim=0).clamp_min(1e-6)
        lengths = lengths * spread(sample @ (apart / lengths))
        centroids = apart / lengths + self.odds * scaled(_odds(sums, _shares(sums.sum(0))))
        if len(above.row) and len(apart):
            families = above.normalised(2) @ F.normalize(above.T @ apart.T, dim=1)
            centroids += self.ancestors * scaled(families.T)
        self.centroids_: Tensor | list[SparseCentroids] = centroids
        return lengths

    def _fit_sparse(self, sums: Sparse, totals: Tensor, mean: Tensor, sample: Sparse, families: list[Sparse]) -> Tensor:
        """The same, with sparse centroids: the leaves' own, then those of their families."""
        own = SparseCentroids()
        lengths = own.fit(sums, totals, mean)
        own.divide(size := spread(own.of_all(sample)))
        odds = sums.weighted(_odds(sums.weight, _shares(sums.T.sums()[:, 0])[sums.col]))
        scale = self.odds / spread((sample @ odds).dense())
        own.weights_ = sums.weighted(own.weights_.weight + scale * odds.weight)
        above = [SparseCentroids() for _ in families]
        for part, members in zip(above, families, strict=True):
            part.fit(sums @ members, totals, (members.T @ mean[:, None])[:, 0], members)
        if above:
            together = spread(reduce(Tensor.add_, (part.of_all(sample) for part in above))) / self.ancestors
            above = [part.divide(together) for part in above]
        self.centroids_ = [own, *above]
        return lengths * size


class SparseCentroids(Component):
    """What sets each group's words apart: the sparse `weights_`, less each word's `totals_` times the group's `usual_`.

    `members_`, shaped [leaves, groups], puts each leaf in one group; without it every leaf is its own.
    """

    def fit(self, sums: Sparse, totals: Tensor, mean: Tensor, members: Sparse | None = None) -> Tensor:
        """Bring them to unit length, and return the lengths that they had."""
        by_group = sums.T
        squares = by_group.weighted(by_group.weight.square()).sums()[:, 0] + mean.square() * totals.square().sum()
        lengths = (squares - 2 * mean * (by_group @ totals)[:, 0]).clamp_min(1e-4 * squares + 1e-12).sqrt()
        self.weights_, self.members_ = sums.weighted(sums.weight / lengths[sums.col]), members
        self.totals_, self.usual_ = totals, mean / lengths
        return lengths

    def divide(self, by: Tensor) -> "SparseCentroids":
        self.weights_, self.usual_ = self.weights_.weighted(self.weights_.weight / by), self.usual_ / by
        return self

    def score(self, words: Sparse, choices: Candidates) -> Tensor:
        """The documents' products with their candidates' groups."""
        if self.members_:
            choices = Candidates(len(self.usual_), choices.each(self.members_.col.int()))
        return choices.through(words, self.weights_).addcmul_(words @ self.totals_, choices.each(self.usual_), value=-1)

    def of_all(self, words: Sparse) -> Tensor:
        """A few documents' products with all leaves' groups."""
        scores = (words @ self.weights_).dense() - (words @ self.totals_) * self.usual_
        return scores[:, self.members_.col] if self.members_ else scores

    def mixed(self, weights: Tensor) -> Tensor:
        """The sum of the leaves' groups' centroids, with these weights."""
        weights = self.members_.T @ weights if self.members_ else weights
        return self.weights_ @ weights - self.totals_ * (self.usual_ @ weights)


@per_taxonomy
def _families(graph: HetGraph) -> list[Sparse]:
    """The leaves grouped by first parent, and by its first parent. A class at the top stands for its own parent."""
    first = torch.tensor([(*ups, own)[0] for own, ups in enumerate(graph.taxonomy.parents)], device=graph.device)
    found, own, group = [], torch.arange(len(graph.leaves), device=graph.device), graph.leaves
    for _ in range(min(GENERATIONS, graph.taxonomy.depth - 1)):
        group = first[group]
        found.append(Sparse(own, group, None, (len(own), len(first))).compacted()[0])
    return found


def _shares(sizes: Tensor) -> Tensor:
    return (sizes / sizes.sum().clamp_min(1e-9)).clamp_min(1e-9)


def _odds(sums: Tensor, shares: Tensor) -> Tensor:
    """The log-odds of a word in a leaf, but for a term that is the same in all leaves."""
    return torch.log1p(sums / shares / WORD_PSEUDO_COUNT)
