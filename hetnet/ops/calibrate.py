"""Make the probabilities about as sure as the labels are right, without gold labels."""

import torch
from torch.nn import functional as F

from hetnet.graph.hetgraph import HetGraph
from hetnet.ops.base import Operator
from hetnet.ops.maths import evenly, present

# Odds of being right from the odds of agreeing: the line through the benchmark corpora, in logarithms.
SLOPE, INTERCEPT = 1.6, -0.8
POWERS = torch.logspace(-1.3, 0.3, 48)
SAMPLE = 2048
FEW = 10  # documents a class at which the agreement counts half
FIRST_SHARPNESS = 1.4


class Calibrate(Operator):
    """Raise `doc.score` to one power, which changes no label.

    Where self-training keeps most of the labels in `doc.logit`, most are right; where it overturns
    many, the classes are hard to tell. The power brings the mean confidence to the accuracy that
    this agreement suggests. In a small corpus little can be overturned, so there the margins in
    `doc.logit` count for more.

    Attributes:
        agreement_: the share of documents that kept their first label.
    """

    reads = (("doc", "logit"), ("doc", "score"))
    writes = (("doc", "score"),)

    def learn(self, graph: HetGraph) -> None:
        docs = graph["doc"]
        known = present(docs.score)
        size, classes = int(known.sum()), docs.score.shape[1]
        kept = (docs.score.argmax(1) == docs.logit.argmax(1))[known].sum()
        self.agreement_ = float((kept + 1) / (size + 2))
        accuracy = (SLOPE * torch.logit(torch.tensor(self.agreement_)) + INTERCEPT).sigmoid()
        logits = docs.score[evenly(known.nonzero()[:, 0], SAMPLE)].log()
        confidence = torch.stack([(power * logits).softmax(1).amax(1).mean() for power in POWERS.tolist()]).cpu()
        first = (FIRST_SHARPNESS * docs.logit[known]).softmax(1).amax(1).mean().cpu()
        expected = first.lerp(accuracy, size / (size + FEW * classes))
        self.power_ = float(POWERS[(confidence - expected).abs().argmin()])
        self.attach(graph)

    def attach(self, graph: HetGraph) -> None:
        graph["doc"].score = F.normalize(graph["doc"].score ** self.power_, p=1, dim=1)
