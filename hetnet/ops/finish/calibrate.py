"""Make the probabilities about as sure as the labels are right, without gold labels."""

import math

import torch
from torch.nn import functional as F

from hetnet.graph.hetgraph import HetGraph
from hetnet.graph.keys import CANDIDATES, LABELLED, SIMILAR
from hetnet.ops.base import Operator
from hetnet.ops.maths import present
from hetnet.ops.utils.score_layout import choices_of

# The log-odds that a label is right: a logistic regression over the benchmark corpora and resamples of them.
OWN, OWN_KEPT, OWN_NEAR = 0.89, 0.44, 0.21  # times the inverse sinh of its own log-odds: alone, and times the below
CLASSES = -0.16  # the power of the number of classes that scales those three
KEPT, NEAR = 0.18, 0.71  # times the log-odds of the two agreements
SIZE = 0.4  # times the logarithm of its class's size over the mean: small classes are more often wrong
EXAMPLES = 0.15  # times the logarithm of one more than the examples a class
INTERCEPT = -1.94
LEAST_SLOPE = 0.3
USUAL, PSEUDO_COUNT = 0.8, 5  # an agreement starts as if that share of so many had agreed
POWERS = (0.05, 3.0)
STEPS = 6


class Calibrate(Operator):
    """Calibrate `doc.score` with a temperature for each document, which changes no label and needs no gold labels.

    Most labels are right if self-training kept most of those in `doc.logit`, and if similar documents got the same one.
    A logistic regression on these two agreements, the document's margin and its class's size gives the confidence.

    Attributes:
        agreement_: The share of documents that kept their first label.
        coherence_: The share of `doc similar doc` edges that stay within a class.

    Example:
        >>> import hetnet
        >>> graph = hetnet.Auto().fit(hetnet.read(["A rye loaf", "A late goal"], labels="food,sport")).graph_
        >>> hetnet.ops.Calibrate()(graph)["doc"].score.argmax(1).tolist()
        [0, 1]
    """

    reads = (("doc", "logit"), ("doc", "score"), SIMILAR, LABELLED)
    optional_reads = (CANDIDATES,)
    writes = (("doc", "score"),)

    def learn(self, graph: HetGraph) -> None:
        docs, similar, choices = graph["doc"], graph.matrix(SIMILAR), choices_of(graph)
        known, label, used = present(docs.score), choices.best(docs.score), choices.totals(docs.score) > 0
        kept = (label == choices.best(docs.logit.where(choices.each(used), -torch.inf)))[known]
        self.agreement_, self.coherence_ = _share(kept), _share(label[similar.row] == label[similar.col])
        classes = max(int(used.sum()), 1)
        kept_odds, near_odds = _log_odds(self.agreement_), _log_odds(self.coherence_)
        sizes = (label[known].bincount(minlength=len(used)) + 1) / (int(known.sum()) + classes) * classes
        examples = math.log1p(graph[LABELLED].num_edges / classes)
        self.powers_ = POWERS
        self.slope_ = max(OWN + OWN_KEPT * kept_odds + OWN_NEAR * near_odds, LEAST_SLOPE) * classes**CLASSES
        self.intercepts_ = SIZE * sizes.log() + KEPT * kept_odds + NEAR * near_odds + EXAMPLES * examples + INTERCEPT
        self.attach(graph)

    def attach(self, graph: HetGraph) -> None:
        score, choices = graph["doc"].score, choices_of(graph)
        best, column = score.max(1, keepdim=True)
        gaps = (score / best.clamp_min(1e-30)).log_().scatter_(1, column, -torch.inf).clamp_(min=-1e4)
        intercepts = self.intercepts_.expand(choices.count)[choices.best(score), None]
        wanted = self.slope_ * (-gaps.logsumexp(1, keepdim=True)).asinh() + intercepts
        power = torch.ones_like(best)
        for _ in range(STEPS):  # Newton's method on the best leaf's log-odds, which are concave in the power
            scaled = power * gaps
            slope = -(scaled.softmax(1) * gaps).sum(1, keepdim=True)
            power = (power + (wanted + scaled.logsumexp(1, keepdim=True)) / slope.clamp_min(1e-3)).clamp(*self.powers_)
        graph["doc"].score = F.normalize(score**power, p=1, dim=1)


def _share(agrees: torch.Tensor) -> float:
    return (int(agrees.sum()) + USUAL * PSEUDO_COUNT) / (len(agrees) + PSEUDO_COUNT)


def _log_odds(share: float) -> float:
    return math.log((share + 0.005) / (1.005 - share))
