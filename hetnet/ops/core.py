"""TaxoClass's core classes: the candidates that stand out, for a document and across the corpus."""

import torch

from hetnet.graph.hetgraph import CANDIDATE, CORE, LABELLED, HetGraph
from hetnet.ops.base import Preparation
from hetnet.ops.maths import ranks_within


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
