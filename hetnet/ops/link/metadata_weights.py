"""Weights for metadata edges."""

import math

import pandas as pd
import torch
from torch.nn import functional as F

from hetnet.graph.hetgraph import HetGraph
from hetnet.graph.keys import LABELLED, METADATA_EDGES, EdgeType
from hetnet.ops.base import Operator
from hetnet.ops.utils.examples import example_leaves

PSEUDO_COUNT = 4  # the prior: this many imagined examples, half of which agree


class WeighValues(Operator):
    """Weigh each metadata edge by how rare its value is, and by how well its column predicts the examples' labels.

    A value's rarity is 1 - log(frequency) / log(documents). It is multiplied by the odds that two examples with the
    same value have the same label, beyond chance. The odds are 1 until some examples share a value.

    Example:
        >>> import hetnet, pandas
        >>> table = pandas.DataFrame({"text": ["a", "b", "c", "d"], "author": ["Ann", "Ann", "Bo", "Cy"]})
        >>> graph = hetnet.read(table, text="text", metadata="author", labels="x,y")
        >>> hetnet.ops.WeighValues()(graph)["doc", "has", "author"].edge_weight
        tensor([0.5000, 0.5000, 1.0000, 1.0000])
    """

    reads = (LABELLED,)
    optional_reads = writes = METADATA_EDGES

    def learn(self, graph: HetGraph) -> None:
        self.values_: dict[str, pd.Index] = {}
        self.weights_: dict[str, torch.Tensor] = {}
        for edge in graph.metadata_edges:
            count = graph[edge].edge_index[1].bincount(minlength=graph[edge[2]].num_nodes)
            rarity = 1 - count.clamp_min(1).log() / math.log(max(graph.num_docs, 2))
            self.values_[edge[2]] = graph.names(edge[2])
            self.weights_[edge[2]] = rarity.clamp_min(0) * _agreement_odds(graph, edge)
        self.attach(graph)

    def attach(self, graph: HetGraph) -> None:
        for column, values in self.values_.items():
            edges, known = graph["doc", "has", column], torch.as_tensor(values.get_indexer(graph.names(column)))
            weights = F.pad(self.weights_[column], (0, 1), value=1)[known]
            edges.edge_weight = weights[edges.edge_index[1]]


def _agreement_odds(graph: HetGraph, edge: EdgeType) -> torch.Tensor:
    """The odds that examples which share a value of this column share their label, corrected for chance."""
    rows, allowed = example_leaves(graph)
    labels, (has, _) = F.normalize(allowed.float(), p=1), graph.matrix(edge).rows(rows).compacted()
    others = (has @ (has.T @ labels) - has.sums() * labels).clamp_min(0)
    joined = others.sum(1) > 0.5
    same = (F.normalize(others, p=1) * labels).sum(1)[joined].sum()
    chance = joined.sum() * labels.mean(0).square().sum().nan_to_num()
    agreement = ((same - chance).clamp_min(0) + PSEUDO_COUNT / 2) / (joined.sum() - chance + PSEUDO_COUNT)
    return agreement / (1 - agreement)
