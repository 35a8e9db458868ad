"""What the examples say about the first scores: how far to trust the names, and what those get wrong."""

import math
from typing import ClassVar

import torch
from torch import Tensor
from torch.nn import functional as F

from hetnet.graph.hetgraph import HetGraph
from hetnet.graph.keys import CANDIDATES, LABELLED
from hetnet.ops.base import Operator
from hetnet.ops.constants import FITTED
from hetnet.ops.maths import exceeds, mean_of_present, present, restricted, ridge, sigma_points, spread
from hetnet.ops.utils.examples import selection_odds, typicality
from hetnet.ops.utils.hierarchy import leaf_labels, leaf_vectors
from hetnet.ops.utils.score_layout import Choices, choices_of, example_choices
from hetnet.text.class_names import are_codes

SALIENT_VARIANCE = 3  # times that along an average direction
TRUSTS = 11  # values from 0 to 1 whose likelihoods are compared


class MatchExamples(Operator):
    """Correct `doc.logit` by a ridge regression from `doc.h` to its errors on the examples.

    Little changes where the names already explain the examples, and names that don't, such as codes, are turned down.
    Unless the examples look like a random sample, their mix of classes says nothing about the corpus. Examples that
    were picked for being wrong say nothing against the names; `doc.typical` is the probability that they weren't.

    Args:
        strength: The correction's weight.
        penalty: The ridge penalty.

    Example:
        >>> import hetnet
        >>> graph = hetnet.Auto().fit(hetnet.read(["Rye", "Goal"], labels="A,B", examples={0: "B", 1: "A"})).graph_
        >>> hetnet.ops.MatchExamples()(graph)["doc"].logit.argmax(1).tolist()
        [1, 0]
    """

    strength: float = FITTED.first_correction
    penalty: float = FITTED.pseudo_count

    bounds: ClassVar = {"penalty": (1e-6, math.inf)}
    reads = (("doc", "h"), ("doc", "logit"), ("label", "x"), LABELLED)
    optional_reads = (CANDIDATES,)
    writes = (("doc", "logit"), ("doc", "typical"))

    def learn(self, graph: HetGraph) -> None:
        docs, choices = graph["doc"], choices_of(graph)
        rows, allowed = example_choices(graph, choices)
        known, count = present(docs.h[rows]), choices.count
        rows, allowed = rows[known], allowed[known]
        self.trust_, self.spread_ = docs.h.new_ones(count), docs.h.new_tensor(1)
        self.weights_, self.bias_ = docs.h.new_zeros(docs.h.shape[1], count), docs.h.new_zeros(count)
        corrections = 0.0
        if len(rows):
            logit, h, theirs = docs.logit[rows], docs.h[rows], choices.rows(rows)
            given = theirs.totals(restricted(logit, allowed))
            shares = (choices.totals(docs.logit.softmax(1)) + 1) / (len(docs.h) + count)
            offset = theirs.each(selection_odds(given, shares, typicality(docs.h, rows)))
            points, trust = sigma_points(docs.h), 0.0
            if not _coded(graph):
                meaningful = _meaningful(graph, points)
                trust = _trust(logit, offset, allowed, meaningful)
                # Examples that give meaningful names next to no credit were picked for being wrong.
                corrections = meaningful * float(exceeds(torch.tensor(1 - trust), 2 / 3))
                trust += (1 - trust) * corrections
            # A leaf without examples has nothing but its name.
            self.trust_ = self.trust_.where(given == 0, trust)
            belief = theirs.each(self.trust_) * logit + offset
            error = restricted(belief, allowed) - belief.softmax(1)
            # The corpus's mean lies within its largest class, so classes are told apart about the examples' mean.
            centre = h.mean(0) * (given > 0).float().mean()
            self.weights_ = (1 - corrections) * self.strength * ridge(h - centre, theirs.table(error), self.penalty)
            self.bias_ = -centre @ self.weights_
            learned = spread(points @ self.weights_ + self.bias_)
            self.spread_ = (learned.square() + self.trust_.square().mean() * docs.logit.any()).sqrt()
        self.attach(graph)
        docs.typical = docs.h.new_tensor([1 - corrections])

    def attach(self, graph: HetGraph) -> None:
        choices = choices_of(graph)
        graph["doc"].logit = choices.contrasts(self._raw(graph, choices)) / self.spread_

    def _raw(self, graph: HetGraph, choices: Choices) -> Tensor:
        docs = graph["doc"]
        learned = choices.products(docs.h, self.weights_.T) + choices.each(self.bias_)
        return learned.addcmul_(choices.each(self.trust_), docs.logit)


def _coded(graph: HetGraph) -> bool:
    return are_codes([f"{label.words} {label.description}" for label in leaf_labels(graph) if not label.catch_all])


def _log_likelihood(logit: Tensor, allowed: Tensor) -> Tensor:
    """For each example, the log-probability of the leaves that it allows."""
    return logit.masked_fill(~allowed, -torch.inf).logsumexp(1) - logit.logsumexp(1)


def _trust(logit: Tensor, offset: Tensor, allowed: Tensor, meaningful: float) -> float:
    """The weight of the names that explains the examples best, under a prior that favours 1 or, if meaningless, 0."""
    trusts, slope = torch.linspace(0, 1, TRUSTS).tolist(), 4 * meaningful - 2
    return max(trusts, key=lambda trust: float(_log_likelihood(trust * logit + offset, allowed).sum()) + slope * trust)


def _meaningful(graph: HetGraph, h: Tensor) -> float:
    """The probability that most names mean something: that documents vary along their differences more than usual."""
    vectors = leaf_vectors(graph, 0)
    apart = vectors[present(vectors)] - mean_of_present(vectors)
    variances = (h @ F.normalize(apart).T).square().mean(0) / h.square().mean()
    return float(exceeds(variances.median().nan_to_num(), SALIENT_VARIANCE))
