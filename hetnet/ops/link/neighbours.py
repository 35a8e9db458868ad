"""The nearest-neighbour graph of the documents."""

import torch

from hetnet.graph.hetgraph import HetGraph
from hetnet.graph.keys import SIMILAR, SIMILAR_FITTED, EdgeType
from hetnet.ops.base import Operator
from hetnet.ops.maths import present
from hetnet.ops.utils.knn import Cells, nearest

FADE = 0.02  # of cosine, over which the last neighbours' weight falls to nothing


class LinkNeighbours(Operator):
    """Join each document to the `k` others with the highest cosine in `doc.h`.

    Writes `doc similar doc`; new documents get `doc similar fitted`, whose targets are rows of the
    fitted graph. Weights are 1, but fade near the cut-off, so that a near tie can't make a result
    jump. A small corpus gets fewer neighbours: about half of a class at most. `doc.near` is
    the mean cosine to them.

    Args:
        exact: the most documents among which the search is exact. Beyond, it looks in the nearest `Cells`.
    """

    k: int = 15
    exact: int = 20_000

    reads = (("doc", "h"),)
    writes = (SIMILAR, ("doc", "near"))

    def learn(self, graph: HetGraph) -> None:
        self.vectors_ = graph["doc"].h
        self.k_ = min(self.k, graph.num_docs // (2 * len(graph.taxonomy.leaves)))
        many = int(present(self.vectors_).sum()) > self.exact
        self.cells_ = Cells().fit(self.vectors_, graph["doc"].key.argsort()) if many else None
        _link(graph, SIMILAR, *self._search(self.vectors_, torch.arange(graph.num_docs, device=graph.device)))

    def attach(self, graph: HetGraph) -> None:
        graph["fitted"].num_nodes = len(self.vectors_)
        _link(graph, SIMILAR_FITTED, *self._search(graph["doc"].h, graph["doc"].get("earlier")))

    def _search(self, queries: torch.Tensor, own: torch.Tensor | None) -> tuple[torch.Tensor, torch.Tensor]:
        """The cosines and rows of one more than `k` neighbours. `own` is the fitted row that each query is, or -1."""
        cells = getattr(self, "cells_", None)
        return (cells.nearest if cells else nearest)(queries, self.vectors_, self.k_ + 1, own)


def _link(graph: HetGraph, edge: EdgeType, cosine: torch.Tensor, target: torch.Tensor) -> None:
    cutoff = cosine[:, -1:].clamp(0, 1 - 2 * FADE)  # copies of a document all count
    weight = ((cosine[:, :-1] - cutoff) / FADE).clamp(0, 1)
    row, rank = weight.nonzero().T
    graph.add_edges(edge, torch.stack([row, target[row, rank]]), weight[row, rank])
    graph["doc"].near = cosine.clamp_min(0).mean(1)
