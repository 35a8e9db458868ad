"""The documents' working vectors."""

import pandas as pd
import torch
from torch import Tensor

from hetnet.graph.hetgraph import HetGraph, positions
from hetnet.ops.base import Operator
from hetnet.ops.maths import mean_of_present, present

DOUBT = 5  # the mean of a handful of documents is mostly the documents themselves


class Centre(Operator):
    """Write `doc.h`: `doc.x` without what all documents share, plus their tags' vectors, at unit length.

    Args:
        tags: the weight of metadata values that have an `x`.
    """

    tags: float = 2.0

    reads = (("doc", "x"),)
    writes = (("doc", "h"),)

    def learn(self, graph: HetGraph) -> None:
        self.mean_ = mean_of_present(graph["doc"].x, DOUBT)
        self.column_means_: dict[str, Tensor] = {}
        self.column_values_: dict[str, pd.Index] = {}
        for edge in graph.metadata_edges:
            if (vectors := graph[edge[2]].get("x")) is not None:
                uses = graph.matrix(edge).T.sums() * present(vectors)[:, None]
                self.column_means_[edge[2]] = (uses * vectors).sum(0) / (uses.sum() + DOUBT)
                self.column_values_[edge[2]] = graph.names(edge[2])
        self.attach(graph)

    def attach(self, graph: HetGraph) -> None:
        x = graph["doc"].x
        has_text = present(x)
        h = _unit(x - self.mean_).mul_(has_text[:, None])
        for column, mean in self.column_means_.items():
            has, vectors = graph.matrix(("doc", "has", column)), graph[column].x
            known = torch.as_tensor(positions(self.column_values_[column], graph[column].name) >= 0, device=x.device)
            has = has.where(present(vectors)[has.col] & (has_text[has.row] | known[has.col]))
            h.addcdiv_(has @ (vectors - mean), (has.sums() + 1).sqrt(), value=self.tags)
        graph["doc"].h = _unit(h) if self.column_means_ else h


def _unit(vectors: Tensor) -> Tensor:
    return vectors.div_(vectors.norm(dim=1, keepdim=True).clamp_min(1e-12))
