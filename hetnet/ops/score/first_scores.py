"""First scores for every document and leaf: from the names, corrected by the examples, and smoothed."""

import math
import re
from typing import ClassVar

import torch
from torch import Tensor

from hetnet.graph.hetgraph import HetGraph
from hetnet.graph.keys import CANDIDATES, CONTAINS, DESCRIBED_BY, LABELLED, SIMILAR
from hetnet.ops.base import Operator
from hetnet.ops.maths import distinctive, mean_of_present, present, restricted, ridge, spread
from hetnet.ops.utils.aggregation import Relation, blend
from hetnet.ops.utils.examples import allowed_leaves, reliance, trust
from hetnet.ops.utils.hierarchy import leaf_labels, leaf_vectors
from hetnet.ops.utils.score_layout import Choices, choices_of, example_choices
from hetnet.ops.utils.tfidf import TfIdf

LEAD = 0.85  # of a name's cosine to the corpus's mean, which it keeps
SHARPNESS = 2.4  # from scores of unit spread to the probabilities that the examples correct
SALIENT, SALIENCE_STEP = 1.45, 0.15  # at which names are as likely to mean something as not, and a step in log-odds


class MatchNames(Operator):
    """Score each leaf, or each `doc.candidate`, by its name and keywords. Writes `doc.logit` with unit spread.

    A name that is close to the whole corpus keeps most of that advantage, which is the first sign of a large class. A
    catch-all class without a description gets the score that an average class's share of the documents fails to reach.

    Args:
        ancestors: The weight of a leaf's ancestors, where the leaf itself has 1.
        relatives: The weight of the other leaves below those ancestors.
        apart: The weight of the direction that distinguishes a name from the other names.
        words: The weight of finding a class's exact words in the text.
        evenness: How far the spreads of the names' scores are equalised, from 0 to 1.

    Example:
        >>> import hetnet
        >>> graph = hetnet.Auto().fit(hetnet.read(["A rye loaf", "A late goal"], labels="food,sport")).graph_
        >>> hetnet.ops.MatchNames()(graph)["doc"].logit.argmax(1).tolist()
        [0, 1]
    """

    ancestors: float = 0.5
    relatives: float = 0.6
    apart: float = 0.55
    words: float = 7.5
    evenness: float = 0.9

    reads = (("doc", "x"), ("doc", "h"), ("label", "x"), CONTAINS, DESCRIBED_BY)
    optional_reads = (CANDIDATES,)
    writes = (("doc", "logit"),)

    def fit_classes(self, graph: HetGraph, vectors: Tensor, h: Tensor) -> "MatchNames":
        """Learn to score the leaves that have these vectors. `h` stands for the documents'."""
        evenness = self.evenness * graph.num_docs / (graph.num_docs + 2 * len(vectors) + 10)
        cosine, apart = h @ vectors.T, distinctive(vectors)
        scale = cosine.square().mean(0).clamp_min(1e-8) ** (-evenness / 2) * present(vectors)
        scaled = vectors * (scale / spread(cosine * scale))[:, None]
        self.vectors_ = scaled + self.apart * apart / spread(h @ apart.T)
        self.bias_ = LEAD * scaled @ mean_of_present(graph["doc"].x)
        self.tfidf_ = TfIdf().fit(graph)
        self.named_ = self.tfidf_(graph, DESCRIBED_BY).rows(graph.leaves)
        return self

    def learn(self, graph: HetGraph) -> None:
        docs, choices = graph["doc"], choices_of(graph)
        vectors, sigma_points = leaf_vectors(graph, self.ancestors, self.relatives), choices.sigma_points(docs.h)
        shared = self.fit_classes(graph, vectors, sigma_points)._shared(graph, choices)
        unnamed = ~present(vectors)
        if unnamed.any() and not unnamed.all():
            logit = self._raw(docs.h, shared, choices).masked_fill_(choices.each(unnamed), -torch.inf)
            best = logit.amax(1)[present(docs.h)]
            self.bias_ = self.bias_.where(~unnamed, best.kthvalue(max(1, len(best) // len(vectors))).values)
        self.vectors_, self.bias_ = self.vectors_ - self.vectors_.mean(0), self.bias_ - self.bias_.mean()
        logit, rest = self._raw(docs.h, shared, choices), shared.square().sum(1).mean() / len(vectors)
        self.spread_ = choices.spread(logit, sigma_points, self.vectors_, self.bias_, rest)
        docs.logit = choices.contrasts(logit) / self.spread_

    def attach(self, graph: HetGraph) -> None:
        docs, choices = graph["doc"], choices_of(graph)
        docs.logit = choices.contrasts(self._raw(docs.h, self._shared(graph, choices), choices)) / self.spread_

    def _shared(self, graph: HetGraph, choices: Choices) -> Tensor:
        return self.words * choices.through(self.tfidf_(graph), self.named_.T)

    def _raw(self, h: Tensor, shared: Tensor, choices: Choices) -> Tensor:
        return choices.products(h, self.vectors_) + choices.each(self.bias_) + shared


class MatchExamples(Operator):
    """Correct `doc.logit` by a ridge regression from `doc.h` to its errors on the examples.

    Little changes where the names already explain the examples, and names that don't, such as codes, are turned down.
    If nearly all examples contradict meaningful names, they were probably picked as corrections and say little about
    other documents. `doc.typical`, from 0 to 1, tells later steps how far the examples resemble a random sample.

    Args:
        strength: The correction's weight at five examples a class. It grows with their number, and as the names fail.
        penalty: The ridge penalty.

    Example:
        >>> import hetnet
        >>> graph = hetnet.Auto().fit(hetnet.read(["Rye", "Goal"], labels="A,B", examples={0: "B", 1: "A"})).graph_
        >>> hetnet.ops.MatchExamples()(graph)["doc"].logit.argmax(1).tolist()
        [1, 0]
    """

    strength: float = 0.2
    penalty: float = 2.0

    reads = (("doc", "h"), ("doc", "logit"), ("label", "x"), LABELLED)
    optional_reads = (CANDIDATES,)
    writes = (("doc", "logit"), ("doc", "typical"))

    def learn(self, graph: HetGraph) -> None:
        docs, choices = graph["doc"], choices_of(graph)
        (rows, allowed), count = example_choices(graph, choices), choices.count
        known, sigma_points = present(docs.h[rows]), choices.sigma_points(docs.h)
        rows, allowed = rows[known], allowed[known]
        self.trust_ = torch.ones(count, device=graph.device)
        self.weights_, self.bias_ = docs.h.new_zeros(docs.h.shape[1], count), docs.h.new_zeros(count)
        typical = 1.0
        if len(rows):
            logit, h, theirs = docs.logit[rows], docs.h[rows], choices.rows(rows)
            covered = allowed_leaves(graph)[1].rows(known.nonzero()[:, 0]).T.lengths > 0
            target = restricted(logit, allowed)
            coded = _coded(graph)
            belief = 0.0 if coded else _belief(graph, sigma_points, (target * logit).sum(1))
            trusted = trust(theirs.contrasts(logit), target, coded).clamp_min(belief)
            self.trust_ = self.trust_.where(~covered, trusted)
            typical = 1 - belief * (1 - _typicality(logit, allowed, count) ** 2)
            error = target - (SHARPNESS * theirs.each(self.trust_) * logit).softmax(1)
            # The corpus's mean lies within its largest class, so classes are told apart about the examples' mean.
            centre = h.mean(0) * covered.float().mean()
            correction, alone = (ridge(h - centre, theirs.table(wanted), self.penalty) for wanted in (error, target))
            strength = self.strength * reliance(len(rows)) * (len(rows) / (5 * count)) ** 0.3
            strength = typical * strength + float(1 - self.trust_.min())
            self.weights_ = strength * correction / spread(sigma_points @ alone).clamp_min(1e-3)
            self.bias_ = -centre @ self.weights_
        logit, rest = self._raw(graph, choices), self.trust_.square().mean() * docs.logit.any()
        self.spread_ = choices.spread(logit, sigma_points, self.weights_.T, self.bias_, rest)
        docs.logit, docs.typical = choices.contrasts(logit) / self.spread_, docs.h.new_tensor([typical])

    def attach(self, graph: HetGraph) -> None:
        choices = choices_of(graph)
        graph["doc"].logit = choices.contrasts(self._raw(graph, choices)) / self.spread_

    def _raw(self, graph: HetGraph, choices: Choices) -> Tensor:
        docs = graph["doc"]
        learned = choices.products(docs.h, self.weights_.T) + choices.each(self.bias_)
        return learned.addcmul_(choices.each(self.trust_), docs.logit)


def _coded(graph: HetGraph) -> bool:
    """Whether only a number or a letter tells the leaves apart, as in `0` and `1` or `class A` and `class B`."""
    described = (f"{label.words} {label.description or ''}" for label in leaf_labels(graph) if not label.catch_all)
    return len({re.sub(r"\d|\b[A-Za-z]\b|\W", "", text) for text in described}) == 1


def _belief(graph: HetGraph, h: Tensor, given: Tensor) -> float:
    """The probability that the names mean something, from the corpus and from their scores for the examples' classes.

    Documents vary more along the differences of informative names than along other directions. Arbitrary names give
    the examples' classes a mean score near 0. Informative names give any score, and a negative one to corrections.
    """
    vectors = leaf_vectors(graph, 0)
    apart = vectors[present(vectors)] - mean_of_present(vectors)
    if not apart.any():
        return 0.0
    salience = ((h @ apart.T).square().mean() / apart.square().sum(1).mean() / h.square().mean()).sqrt()
    evidence = given.sum().square() / (2 * len(given)) - math.log1p(len(given) ** 0.5)
    return float(((salience - SALIENT) / SALIENCE_STEP + evidence).sigmoid())


def _typicality(logit: Tensor, allowed: Tensor, leaves: int) -> float:
    """The odds that an example has its best-scored leaf, over the least that a fair sample would have; at most 1."""
    right, least = int(allowed.gather(1, logit.argmax(1, keepdim=True)).sum()), 0.25 + 0.5 / leaves
    return min(1.0, (right + 0.5) / (len(logit) - right + 0.5) * (1 - least) / least)


class Smooth(Operator):
    """Mix each document's `doc.logit` with the mean of its neighbours in `doc similar doc`.

    Args:
        share: How much of the result comes from the neighbours, from 0 to 1.

    Example:
        >>> import hetnet
        >>> graph = hetnet.Auto().fit(hetnet.read(["A rye loaf", "A late goal"], labels="food,sport")).graph_
        >>> hetnet.ops.Smooth(share=0.2)(graph)["doc"].logit.argmax(1).tolist()
        [0, 1]
    """

    share: float = 0.4

    bounds: ClassVar = {"share": (0, 1)}
    reads = (("doc", "h"), ("doc", "logit"), SIMILAR)
    optional_reads = (CANDIDATES,)
    writes = (("doc", "logit"),)

    def learn(self, graph: HetGraph) -> None:
        docs, choices = graph["doc"], choices_of(graph)
        self.logit_ = choices.scores_table(docs.logit)
        self.similar_ = Relation(edge=SIMILAR).fit(graph, present(docs.h))
        docs.logit = blend(docs.logit, *self.similar_.among_fitted(self.logit_, choices), self.share)

    def attach(self, graph: HetGraph) -> None:
        docs = graph["doc"]
        docs.logit = blend(docs.logit, *self.similar_.from_new(graph, self.logit_, choices_of(graph)), self.share)
