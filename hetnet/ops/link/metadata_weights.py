"""Weights for metadata edges."""

import math

import pandas as pd
import torch

from hetnet.graph.hetgraph import HetGraph
from hetnet.graph.keys import LABELLED, EdgeType
from hetnet.ops.base import Key, Operator
from hetnet.ops.utils.examples import example_leaves

DOUBT = 4  # examples that are taken to agree half of the time


class WeighValues(Operator):
    """Weigh each `doc has <column>` edge by how rare its value is, and by what the examples say of its column.

    Rarity is the inverse document frequency, from 0 to 1. It is multiplied by the odds that two
    examples with one value have one label, beyond chance; these are even until examples share values.
    """

    reads = (LABELLED,)

    @property
    def writes(self) -> tuple[Key, ...]:  # type: ignore[override]
        """The metadata edges."""
        return tuple(("doc", "has", column) for column in getattr(self, "values_", ()))

    def learn(self, graph: HetGraph) -> None:
        self.values_: dict[str, pd.Index] = {}
        self.weights_: dict[str, torch.Tensor] = {}
        for edge in graph.metadata_edges:
            count = graph[edge].edge_index[1].bincount(minlength=graph[edge[2]].num_nodes)
            rarity = 1 - count.clamp_min(1).log() / math.log(max(graph.num_docs, 2))
            self.values_[edge[2]], self.weights_[edge[2]] = (
                graph.names(edge[2]),
                rarity.clamp_min(0) * _odds(graph, edge),
            )
        self.attach(graph)

    def attach(self, graph: HetGraph) -> None:
        for column, values in self.values_.items():
            edges, known = graph["doc", "has", column], torch.as_tensor(values.get_indexer(graph.names(column)))
            weights = torch.nn.functional.pad(self.weights_[column], (0, 1), value=1)[known]
            edges.edge_weight = weights[edges.edge_index[1]]


def _odds(graph: HetGraph, edge: EdgeType) -> torch.Tensor:
    rows, allowed = example_leaves(graph)
    labels, (has, _) = torch.nn.functional.normalize(allowed.float(), p=1), graph.matrix(edge).rows(rows).compacted()
    others = (has @ (has.T @ labels) - has.sums() * labels).clamp_min(0)
    joined = others.sum(1) > 0.5
    same = (torch.nn.functional.normalize(others, p=1) * labels).sum(1)[joined].sum()
    chance = joined.sum() * labels.mean(0).square().sum().nan_to_num()
    agreement = ((same - chance).clamp_min(0) + DOUBT / 2) / (joined.sum() - chance + DOUBT)
    return agreement / (1 - agreement)
