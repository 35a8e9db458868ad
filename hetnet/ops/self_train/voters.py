"""Cheap classifiers that self-training refits in every round."""

from collections.abc import Callable
from functools import reduce
from typing import ClassVar

import pandas as pd
import torch
from torch import Tensor

from hetnet.graph.hetgraph import HetGraph, per_taxonomy
from hetnet.graph.keys import CONTAINS, LABELLED, Key
from hetnet.graph.sparse import Sparse
from hetnet.ops.component import Component
from hetnet.ops.constants import FITTED
from hetnet.ops.maths import evenly, moments, present, spread
from hetnet.ops.utils.labelled import labelled_documents
from hetnet.ops.utils.score_layout import EVERY, Choices, Table, choices_of, mapped, pooled, scaled
from hetnet.ops.utils.tfidf import TfIdf

Refit = Callable[[Tensor], Tensor]


LABELLED_SHARE = 0.5  # the most that labelled documents make up of a class's mean, beyond their own number
SAMPLE, SAMPLE_SCORES = 2048, 1 << 22  # the most documents that tell the spread of a score, and the most scores
LEAST_SAMPLE = 64
GENERATIONS = 2  # of a leaf's ancestors, whose centroids count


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


def document_weights(graph: HetGraph) -> Tensor:
    """How much each document counts, shaped [docs, 1]: nothing if it is blank, and 1 / n if it is one of n copies."""
    return (present(graph["doc"].h) / graph["doc"].get("copies", 1))[:, None]


class Discriminant(Voter):
    """A voter that runs linear discriminant analysis on `doc.h`.

    Args:
        shrinkage: Is added to the diagonal of the covariance, in units of the mean variance.
        doubt: The pseudo-count, in documents, that shrinks each class's mean towards the corpus's mean.
        left_out: The share of a fitted document's own soft label that is taken out of its scores.

    Example:
        >>> import hetnet
        >>> graph = hetnet.Auto().fit(hetnet.read(["A rye loaf", "A late goal"], labels="food,sport")).graph_
        >>> hetnet.ops.SelfTrain(voters=[hetnet.ops.Discriminant()])(graph)["doc"].score.argmax(1).tolist()
        [0, 1]
    """

    weight: float = FITTED.vectors
    shrinkage: float = FITTED.shrinkage
    doubt: float = FITTED.pseudo_count
    left_out: float = FITTED.left_out

    reads, rescaled = (("doc", "h"), LABELLED), 0

    def start(self, graph: HetGraph) -> Refit:
        h, choices = graph["doc"].h, choices_of(graph)
        centre, covariance = moments(h, document_weights(graph))
        total = covariance.clone()
        total.diagonal().add_(self.shrinkage * total.diagonal().mean() + 1e-6)
        leverage = torch.linalg.solve(total, covariance).trace()  # a usual document's squared distance from the centre
        labelled, typical = labelled_documents(graph, choices), float(graph["doc"].get("typical", 1))

        def refit(labels: Tensor) -> Tensor:
            sizes = choices.totals(labels)
            counts = sizes + self.doubt + 1e-6
            means = (choices.table(labels).T @ h - sizes.outer(centre)) / counts[:, None]
            between = (means.T * (sizes / sizes.sum().clamp_min(1e-9))) @ means
            if len(labelled):  # Among many unlabelled documents, the labelled ones would count for nothing.
                theirs = labels[labelled.rows] * labelled.weight * (1 - labelled.one_sided)
                given = labelled.choices.totals(theirs)[:, None]
                sums = labelled.choices.table(theirs).T @ h[labelled.rows] - given * centre
                gap = (sums - given * means) / given.clamp_min(1e-6)
                # As in the James-Stein estimator, a gap counts only as far as it exceeds that of a random sample.
                chance = (covariance - between).trace() / (given * gap.square().sum(1, keepdim=True)).clamp_min(1e-9)
                most = (given / (2 * self.doubt + 1e-9)).clamp_max(1) ** 2 * LABELLED_SHARE
                means += typical * most * (1 - chance.square()).clamp_min(0) * gap
            self.weights_ = torch.linalg.solve(total - between, means.T)
            self.bias_ = -((centre + means / 2) * self.weights_.T).sum(1)
            own = choices.each(self.left_out * leverage / counts)
            return self._score(h, choices).addcmul_(labels, own, value=-1)

        return refit

    def score(self, graph: HetGraph) -> Tensor:
        return self._score(graph["doc"].h, choices_of(graph))

    def _score(self, h: Tensor, choices: Choices) -> Tensor:
        return choices.products(h, self.weights_.T).add_(choices.each(self.bias_))


class WordCentroids(Voter):
    """A voter that adds up how far each word of a document leans towards a class, by its TF-IDF weight.

    It sees the whole of a long document, and rare words that the encoder doesn't know.

    Args:
        odds: How far a word's weight in a class is divided by its weight in the corpus, from 0 to 1. With 0 this
            compares centroids, which common words decide; with 1 it compares odds, as naive Bayes does.
        power: A class's word weights are divided by this power of their chi-squared statistic. With 0.5 all classes
            get the same spread, which favours the large ones.
        ancestors: The weight of the same evidence for a leaf's parent and grandparent.
        left_out: The share of a fitted document's own soft label that is taken out of its scores.

    Example:
        >>> import hetnet
        >>> graph = hetnet.Auto().fit(hetnet.read(["A rye loaf", "A late goal"], labels="food,sport")).graph_
        >>> hetnet.ops.SelfTrain(voters=[hetnet.ops.WordCentroids()])(graph)["doc"].score.argmax(1).tolist()
        [0, 1]
    """

    weight: float = FITTED.words
    odds: float = 1.0
    power: float = FITTED.word_scale
    ancestors: float = FITTED.family
    left_out: float = FITTED.left_out

    reads, rescaled = (CONTAINS,), 0

    def start(self, graph: HetGraph) -> Refit:
        self.tfidf_ = TfIdf().fit(graph)
        words, choices, weight = self.tfidf_(graph), choices_of(graph), document_weights(graph)
        size = min(SAMPLE, max(SAMPLE_SCORES // choices.count, LEAST_SAMPLE))
        sample = words.rows(evenly(graph["doc"].key.argsort(), size))
        everyone = torch.arange(graph.num_docs, device=graph.device)[None]
        totals = (Sparse.regular(everyone, weight.T, graph.num_docs) @ words).dense().T
        rarity = (totals[:, 0] + 1) ** -self.odds
        leverage = words.weighted(words.weight.square()) @ rarity[:, None]
        families = _families(graph) if self.ancestors else []

        def refit(labels: Tensor) -> Tensor:
            sums, shares = pooled(words, choices.table(labels)), choices.totals(labels) / weight.sum().clamp_min(1e-9)
            self.centroids_: list[Centroids] = []
            own = (labels - weight * choices.each(shares)).mul_(leverage)
            for members in (None, *families):
                part = Centroids()
                scale = part.fit(sums, totals, shares, rarity, self.power, members)
                strength = self.ancestors / len(families) if members else 1
                part.multiply(factor := strength / spread(part.score(sample, EVERY)))
                self.centroids_.append(part)
                if members is None:
                    own *= choices.each(scale * factor)
            return self._score(words, choices).sub_(own, alpha=self.left_out)

        return refit

    def score(self, graph: HetGraph) -> Tensor:
        return self._score(self.tfidf_(graph), choices_of(graph))

    def evidence(self, shares: Tensor, node_type: str) -> tuple[pd.Index, Tensor] | None:
        if node_type != "word":
            return None
        weights = (shares - shares.mean())[:, None]
        return self.tfidf_.words_, reduce(Tensor.add, (part.mixed(weights) for part in self.centroids_))[:, 0]

    def _score(self, words: Sparse, choices: Choices) -> Tensor:
        return reduce(Tensor.add_, (part.score(words, choices) for part in self.centroids_))


class Centroids(Component):
    """What sets each group's words apart: the table `weights_`, less each word's `totals_` times the group's `usual_`.

    In that form a sparse table stays sparse. `members_`, shaped [leaves, groups], puts each leaf in one group; without
    it every leaf is its own.
    """

    def fit(
        self, sums: Table, totals: Tensor, shares: Tensor, rarity: Tensor, power: float, members: Sparse | None
    ) -> Tensor:
        """Learn from each word's weight in each leaf and in all. Returns what each group's excess was multiplied by."""
        if members:
            sums, shares = (members.T @ sums.T).T, (members.T @ shares[:, None])[:, 0]
        expected = totals * rarity[:, None]
        squares = (mapped(sums, torch.square).T @ rarity[:, None])[:, 0] + shares.square() * (totals * expected).sum()
        excess = (squares - 2 * shares * (sums.T @ expected)[:, 0]).clamp_min(1e-4 * squares + 1e-12)
        scale = shares.sqrt() / excess**power * (shares > 1e-6)
        self.weights_, self.members_ = scaled(sums, rarity, scale), members
        self.totals_, self.usual_ = expected, shares * scale
        return scale

    def multiply(self, factor: Tensor) -> None:
        self.weights_, self.usual_ = mapped(self.weights_, factor.mul), self.usual_ * factor

    def score(self, words: Sparse, choices: Choices) -> Tensor:
        """The documents' products with their leaves' groups."""
        if self.members_ is None:
            scores, usual = choices.through(words, self.weights_), self.usual_
        else:
            scores, usual = choices.grouped(words, self.weights_, self.members_.col), self.usual_[self.members_.col]
        return scores.addcmul_(words @ self.totals_, choices.each(usual), value=-1)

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
