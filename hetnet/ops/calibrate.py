"""Make the probabilities about as sure as the labels are right, without gold labels."""

import math

import torch
from torch.nn import functional as F

from hetnet.graph.hetgraph import LABELLED, SIMILAR, HetGraph
from hetnet.ops.base import Operator
from hetnet.ops.maths import evenly, present

# The log-odds of being right, from those of the two agreements and from the logarithm of the examples a class.
KEPT, NEAR, EXAMPLES, INTERCEPT = 0.61, 0.86, 0.12, -1.05
POWERS = torch.logspace(-1.3, 0.5, 64)
SAMPLE = 2048
FEW = 3  # documents a class at which the agreements count half
FIRST_SHARPNESS = 1.4


class Calibrate(Operator):
    """Raise `doc.score` to one power, which changes no label.

    Where self-training keeps most of the labels in `doc.logit`, and similar documents get the same
    label, most are right. The power brings the mean confidence to the accuracy that these two
    agreements suggest. In a small corpus they say little, so there the margins in `doc.logit` count for more.

    Attributes:
        agreement_: the share of documents that kept their first label.
        coherence_: the share of `doc similar doc` edges within a class.
    """

    reads = (("doc", "logit"), ("doc", "score"), SIMILAR, LABELLED)
    writes = (("doc", "score"),)

    def learn(self, graph: HetGraph) -> None:
        docs, similar = graph["doc"], graph.matrix(SIMILAR)
        known, label, used = present(docs.score), docs.score.argmax(1), docs.score.any(0)
        size, classes = int(known.sum()), int(used.sum())
        kept = (label == docs.logit.where(used, -torch.inf).argmax(1))[known].sum()
        self.agreement_ = float((kept + 1) / (size + 2))
        within = similar.weight[label[similar.row] == label[similar.col]].sum()
        self.coherence_ = float((within + 1) / (similar.weight.sum() + 2))
        odds = (torch.tensor([self.agreement_, self.coherence_]) * 0.99 + 0.005).logit() @ torch.tensor([KEPT, NEAR])
        accuracy = (odds + EXAMPLES * math.log1p(graph[LABELLED].num_edges / classes) + INTERCEPT).sigmoid()
        logits = docs.score[evenly(known.nonzero()[:, 0], SAMPLE)].log()
        confidence = torch.stack([(power * logits).softmax(1).amax(1).mean() for power in POWERS.tolist()]).cpu()
        first = (FIRST_SHARPNESS * docs.logit[known][:, used]).softmax(1).amax(1).mean().cpu()
        expected = first.lerp(accuracy, size / (size + FEW * classes))
        self.power_ = float(POWERS[(confidence - expected).abs().argmin()])
        self.attach(graph)

    def attach(self, graph: HetGraph) -> None:
        graph["doc"].score = F.normalize(graph["doc"].score ** self.power_, p=1, dim=1)
