"""How sure each label is, without gold labels."""

import math

import torch
from torch import Tensor
from torch.nn import functional as F

from hetnet.graph.hetgraph import HetGraph
from hetnet.graph.keys import CANDIDATES
from hetnet.ops.base import Operator
from hetnet.ops.constants import FITTED
from hetnet.ops.maths import present
from hetnet.ops.utils.score_layout import choices_of

POWERS, NEWTON_STEPS = (0.05, 10.0), 6  # the least and the greatest inverse temperature, and the steps that find it


class Calibrate(Operator):
    """Calibrate `doc.score` with a temperature for each document, which changes no label and needs no gold labels.

    The log-odds that a label is right are a weighted sum of three terms.

    Args:
        margin: The weight of the label's own log-odds, which count the more, the fewer first labels were overturned.
        size: The weight of the logarithm of its class's share, since small classes are more often wrong.
        first: The weight of its probability under `doc.logit`.

    Attributes:
        agreement_: The share of documents that kept their first label.

    Example:
        >>> import hetnet
        >>> graph = hetnet.Auto().fit(hetnet.read(["A rye loaf", "A late goal"], labels="food,sport")).graph_
        >>> hetnet.ops.Calibrate()(graph)["doc"].score.argmax(1).tolist()
        [0, 1]
    """

    margin: float = FITTED.confidence_margin
    size: float = FITTED.confidence_size
    first: float = FITTED.confidence_first

    reads = (("doc", "logit"), ("doc", "score"))
    optional_reads = (CANDIDATES, ("doc", "copies"))
    writes = (("doc", "score"),)

    def learn(self, graph: HetGraph) -> None:
        docs, choices = graph["doc"], choices_of(graph)
        weight, label = present(docs.score) / docs.get("copies", 1), choices.best(docs.score)
        used = choices.totals(docs.score) > 0
        kept = label == choices.best(docs.logit.where(choices.each(used), -torch.inf))
        self.agreement_ = float(((weight * kept).sum() + 1) / (weight.sum() + 2))
        self.powers_, self.slope_ = POWERS, -self.margin * math.log(1 - self.agreement_)
        sizes = choices.totals(docs.score * weight[:, None]) + 1
        self.intercepts_ = self.size * (sizes / sizes.sum()).log()
        self.attach(graph)

    def log_odds(self, graph: HetGraph) -> Tensor:
        """The log-odds that each document's best leaf is right, shaped [docs, 1]."""
        docs, choices = graph["doc"], choices_of(graph)
        first = docs.logit.softmax(1).gather(1, docs.score.argmax(1, keepdim=True))
        intercepts = self.intercepts_.expand(choices.count)[choices.best(docs.score), None]
        return self.slope_ * (-_gaps(docs.score).logsumexp(1, keepdim=True)).asinh() + self.first * first + intercepts

    def attach(self, graph: HetGraph) -> None:
        score, wanted = graph["doc"].score, self.log_odds(graph)
        gaps, power = _gaps(score), torch.ones_like(wanted)
        for _ in range(NEWTON_STEPS):  # Newton's method on the best leaf's log-odds, which are concave in the power
            scaled = power * gaps
            slope = -(scaled.softmax(1) * gaps).sum(1, keepdim=True)
            power = (power + (wanted + scaled.logsumexp(1, keepdim=True)) / slope.clamp_min(1e-3)).clamp(*self.powers_)
        graph["doc"].score = F.normalize(score**power, p=1, dim=1)


def _gaps(score: Tensor) -> Tensor:
    """The logarithm of each probability over the best, which itself gets next to minus infinity."""
    best, column = score.max(1, keepdim=True)
    return (score / best.clamp_min(1e-30)).log_().scatter_(1, column, -torch.inf).clamp_(min=-1e4)
