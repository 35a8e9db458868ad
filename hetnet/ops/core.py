"""TaxoClass's core classes: the candidates that stand out, for a document and across the corpus."""

import torch

from hetnet.graph.hetgraph import CANDIDATE, CORE, LABELLED, HetGraph
from hetnet.ops.base import Preparation
from hetnet.ops.maths import ranks_within


class PickCoreClasses(Preparation):
    """Write `doc core label`: the candidates whose lead is above the median lead of that class.

    A class with a single candidate document needs a positive lead. An example's core classes are its labels.

    Args:
        most: core classes of a document, by their path's mean relevance; 0 keeps all.
    """

    most: int = 0

    reads = (CANDIDATE,)
    writes = (CORE,)

    def learn(self, graph: HetGraph) -> None:
        edges, given = graph[CANDIDATE], graph.matrix(LABELLED)
        (doc, label), lead = edges.edge_index, edges.lead
        count = label.bincount()[label]
        core = (ranks_within(label, lead) < count // 2) | ((count == 1) & (lead > 0))
        core &= ~torch.isin(doc, given.row)
        if self.most:
            core &= ranks_within(doc, edges.edge_weight * core) < self.most
        index = torch.cat([edges.edge_index[:, core], torch.stack([given.row, given.col])], 1)
        graph.add_edges(CORE, index, torch.cat([edges.edge_weight[core], given.weight]))
