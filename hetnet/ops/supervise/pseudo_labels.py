"""Choose the predictions that are confident enough to train on."""

from typing import ClassVar

import torch

from hetnet.graph.hetgraph import HetGraph
from hetnet.graph.keys import CANDIDATE, CANDIDATES, CORE, LABELLED, PSEUDO_LABELLED, SCORE
from hetnet.ops.base import Preparation
from hetnet.ops.maths import present
from hetnet.ops.utils.segments import ranks_within


class SelectConfident(Preparation):
    """Write `doc pseudo_labelled label` for the most confident documents of each leaf class in `doc.score`.

    Documents are ranked by `doc.margin` if there is one, since probabilities near 1 tie, and otherwise by their score.

    Args:
        share: The share of each class's documents that is kept.

    Example:
        >>> from hetnet import ops, read
        >>> graph = ops.Encode()(read(["Fresh bread", "A late goal"], labels="bread,goal"))
        >>> ops.SelectConfident()(ops.Explore(greedy=True)(graph))["pseudo_labelled"].edge_index.tolist()
        [[0, 1], [0, 1]]
    """

    share: float = 0.5

    bounds: ClassVar = {"share": (0.001, 1)}
    reads = (SCORE,)
    optional_reads = (("doc", "margin"), CANDIDATES)
    writes = (PSEUDO_LABELLED,)

    def learn(self, graph: HetGraph) -> None:
        docs = graph["doc"]
        rows = present(docs.score).nonzero()[:, 0]
        score, column = docs.score[rows].max(1)
        label = docs.candidate[rows, column].long() if "candidate" in docs else graph.leaves[column]
        rank = ranks_within(label, docs.margin[rows] if "margin" in docs else score)
        kept = rank < self.share * label.bincount()[label]
        graph.add_edges(PSEUDO_LABELLED, torch.stack([rows, label])[:, kept], score[kept])


class PickCoreClasses(Preparation):
    """Write `doc core label` for the candidates that stand out, as TaxoClass does (Shen et al., 2021).

    A `doc candidate label` edge is kept if its `lead` over the class's parents and siblings is above that class's
    median lead. Edges without a `lead` go by their weight. An example's core classes are its labels.

    Args:
        positive: Whether the lead must also be above 0. Otherwise, a class that no document belongs to is a core class
            for half of its candidates. A class's only candidate always needs a positive lead.
        most: The most core classes of a document, the most relevant first; 0 keeps all.

    Example:
        >>> from hetnet import ops, read
        >>> graph = ops.Explore()(ops.Encode()(read(["Fresh bread", "A late goal"], labels="bread,goal")))
        >>> ops.PickCoreClasses()(graph)["core"].edge_index.tolist()
        [[0, 1], [0, 1]]
    """

    positive: bool = True
    most: int = 0

    reads = (CANDIDATE, LABELLED)
    writes = (CORE,)

    def learn(self, graph: HetGraph) -> None:
        edges, given = graph[CANDIDATE], graph.matrix(LABELLED)
        doc, label = edges.edge_index
        weight = edges.edge_weight if "edge_weight" in edges else torch.ones(len(doc), device=doc.device)
        lead = edges.get("lead", weight)
        counts = label.bincount()
        # The edges that are ruled out have the lowest leads, so leaving them out doesn't change the others' ranks.
        edge = (lead > (0 if self.positive else -torch.inf)).nonzero()[:, 0]
        count, lead = counts[label[edge]], lead[edge]
        leading = (ranks_within(label[edge], lead) < count // 2) | ((count == 1) & (lead > 0))
        core = edge[leading & ~torch.isin(doc[edge], given.row)]
        if self.most:
            core = core[ranks_within(doc[core], weight[core]) < self.most]
        index = torch.cat([edges.edge_index[:, core], torch.stack([given.row, given.col])], 1)
        graph.add_edges(CORE, index, torch.cat([weight[core], given.weight]))
