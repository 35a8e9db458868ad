"""Pseudo-labels: the documents that each class is surest of."""

from typing import ClassVar

import torch

from hetnet.graph.hetgraph import HetGraph
from hetnet.graph.keys import CANDIDATE, CORE, LABELLED, PSEUDO_LABELLED
from hetnet.ops.base import Preparation
from hetnet.ops.maths import present
from hetnet.ops.utils.segments import ranks_within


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


class PickCoreClasses(Preparation):
    """Write `doc core label`: the candidates whose lead is above the median lead of that class.

    An example's core classes are its labels.

    Args:
        positive: the lead must also be above 0. Without that, a class that no document belongs to
            is core for half of its candidates. A class's only candidate always needs it.
        most: core classes of a document, the most relevant first; 0 keeps all.
    """

    positive: bool = True
    most: int = 0

    reads = (CANDIDATE,)
    writes = (CORE,)

    def learn(self, graph: HetGraph) -> None:
        edges, given = graph[CANDIDATE], graph.matrix(LABELLED)
        (doc, label), lead = edges.edge_index, edges.lead
        counts = label.bincount()
        # Those that are ruled out have the least leads, so the others' ranks can do without them.
        edge = (lead > (0 if self.positive else -torch.inf)).nonzero()[:, 0]
        count, lead = counts[label[edge]], lead[edge]
        leading = (ranks_within(label[edge], lead) < count // 2) | ((count == 1) & (lead > 0))
        core = edge[leading & ~torch.isin(doc[edge], given.row)]
        if self.most:
            core = core[ranks_within(doc[core], edges.edge_weight[core]) < self.most]
        index = torch.cat([edges.edge_index[:, core], torch.stack([given.row, given.col])], 1)
        graph.add_edges(CORE, index, torch.cat([edges.edge_weight[core], given.weight]))
