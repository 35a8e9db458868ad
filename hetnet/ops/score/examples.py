"""What the examples say about the first scores: how far to trust the names, and what those get wrong."""

import math
from typing import ClassVar

import torch
from torch import Tensor

from hetnet.graph.hetgraph import HetGraph
from hetnet.graph.keys import CANDIDATES, LABELLED, WEIGHED
from hetnet.ops.base import Operator
from hetnet.ops.constants import FITTED
from hetnet.ops.maths import exceeds, ridge, sigma_points, spread
from hetnet.ops.utils.labelled import labelled_documents
from hetnet.ops.utils.names import coded_names, meaningful_names
from hetnet.ops.utils.score_layout import Choices, choices_of

TRUSTS = 11  # values from 0 to 1 whose likelihoods are compared


class MatchExamples(Operator):
    """Correct `doc.logit` by a ridge regression from `doc.h` to its errors on the examples and the weak labels.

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
    optional_reads = (CANDIDATES, *WEIGHED)
    writes = (("doc", "logit"), ("doc", "typical"))

    def learn(self, graph: HetGraph) -> None:
        docs, choices = graph["doc"], choices_of(graph)
        labelled, count = labelled_documents(graph, choices), choices.count
        self.trust_, self.spread_ = docs.h.new_ones(count), docs.h.new_tensor(1)
        self.weights_, self.bias_ = docs.h.new_zeros(docs.h.shape[1], count), docs.h.new_zeros(count)
        corrections = 0.0
        if len(labelled):
            logit, h, theirs = docs.logit[labelled.rows], docs.h[labelled.rows], labelled.choices
            shares = (choices.totals(docs.logit.softmax(1)) + 1) / (len(docs.h) + count)
            given, offset, trust = labelled.counts(logit), labelled.offset(logit, shares), 0.0
            meaningful, exact = meaningful_names(graph), labelled.exact[:, 0]
            if not (coded := coded_names(graph)):
                trust = _trust(logit, offset, labelled.evidence, meaningful)
                # Examples that give meaningful names next to no credit were picked for being wrong.
                credit = _trust(logit[exact], offset[exact], labelled.evidence[exact], meaningful)
                corrections = meaningful * float(exceeds(torch.tensor(1 - credit), 2 / 3))
                trust += (1 - trust) * corrections
            # Among meaningless names, a leaf without labels has nothing but its own. A one-class rule tests no name.
            tested = given > 0 if coded else labelled.counts(logit, 1 - labelled.one_sided) > given / 2
            self.trust_ = torch.where(tested, trust, 1 + meaningful * (trust - 1))
            error, root = labelled.error(theirs.each(self.trust_) * logit + offset), labelled.weight.sqrt()
            # The corpus's mean lies within its largest class, so classes are told apart about the examples' mean.
            centre = (labelled.weight * h).sum(0) / labelled.weight.sum() * (given > 0).float().mean()
            weights = ridge(root * (h - centre), theirs.table(error), self.penalty)
            self.weights_ = (1 - corrections) * self.strength * labelled.plenty(self.penalty) * weights
            self.bias_ = -centre @ self.weights_
            learned = spread(sigma_points(docs.h) @ self.weights_ + self.bias_)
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


def _trust(logit: Tensor, offset: Tensor, evidence: Tensor, meaningful: float) -> float:
    """The weight of the names that explains the labels best, under a prior that favours 1 or, if meaningless, 0."""

    def log_posterior(trust: float) -> float:
        likelihood = ((trust * logit + offset).log_softmax(1) + evidence).logsumexp(1).sum()
        return float(likelihood) + (4 * meaningful - 2) * trust

    return max(torch.linspace(0, 1, TRUSTS).tolist(), key=log_posterior)
