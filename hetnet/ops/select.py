"""Pseudo-labels: the documents that each class is surest of."""

from typing import ClassVar

import torch

from hetnet.graph.hetgraph import PSEUDO_LABELLED, HetGraph
from hetnet.ops.base import Preparation
from hetnet.ops.maths import present, ranks_within


class SelectConfident(Preparation):
    """Write `doc pseudo_labelled label` for the surest `share` of each leaf's documents.

    They are ranked by `doc.margin`, since probabilities near 1 tie.
    """

    share: float = 0.5

    bounds: ClassVar = {"share": (0.001, 1)}
    reads = (("doc", "score"), ("doc", "margin"))
    writes = (PSEUDO_LABELLED,)

    def learn(self, graph: HetGraph) -> None:
        docs = graph["doc"]
        rows = present(docs.score).nonzero()[:, 0]
        score, leaf = docs.score[rows].max(1)
        kept = ranks_within(leaf, docs.margin[rows]) < self.share * leaf.bincount()[leaf]
        graph.add_edges(PSEUDO_LABELLED, torch.stack([rows, graph.leaves[leaf]])[:, kept], score[kept])
