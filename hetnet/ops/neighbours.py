"""The nearest-neighbour graph of the documents."""

from typing import Any

import torch

from hetnet.graph.hetgraph import SIMILAR, SIMILAR_FITTED, EdgeType, HetGraph
from hetnet.ops.base import Operator
from hetnet.runtime import Budget, progress

BLOCK = {"cpu": 1 << 23, "cuda": 1 << 28}  # similarities that are held at once
FADE = 0.02  # of cosine, over which the last neighbours' weight falls to nothing


class LinkNeighbours(Operator):
    """Join each document to the `k` others with the highest cosine in `doc.h`, found exactly.

    Writes `doc similar doc`; new documents get `doc similar fitted`, whose targets are rows of the
    fitted graph. Weights are 1, but fade near the cut-off, so that a near tie can't make a result
    jump. A small corpus gets fewer neighbours: about half of a class at most. `doc.near` is
    the mean cosine to them.
    """

    k: int = 15

    reads = (("doc", "h"),)
    writes = (SIMILAR, ("doc", "near"))

    def learn(self, graph: HetGraph) -> None:
        self.vectors_ = graph["doc"].h
        self.k_ = min(self.k, graph.num_docs // (2 * len(graph.taxonomy.leaves)))
        _link(graph, SIMILAR, *self._search(self.vectors_, torch.arange(graph.num_docs, device=graph.device)))

    def attach(self, graph: HetGraph) -> None:
        graph["fitted"].num_nodes = len(self.vectors_)
        _link(graph, SIMILAR_FITTED, *self._search(graph["doc"].h, graph["doc"].get("earlier")))

    def _search(self, queries: torch.Tensor, own: torch.Tensor | None) -> tuple[torch.Tensor, torch.Tensor]:
        """The cosines and rows of one more than `k` neighbours. `own` is the fitted row that each query is, or -1."""

        def nearest(step: int) -> list[Any]:
            found = []
            with progress("Finding neighbours", len(queries)) as bar:
                for start in range(0, len(queries), step):
                    cosine = queries[start : start + step] @ self.vectors_.T
                    if own is not None:
                        column = own[start : start + step, None]
                        cosine.scatter_(1, column.clamp_min(0), cosine[:, :1].where(column < 0, -1))
                    found.append(cosine.topk(self.k_ + 1, dim=1))
                    bar.update(len(cosine))
            return found

        found = Budget(max(64, BLOCK[queries.device.type] // len(self.vectors_))).run(nearest)
        cosine, target = (torch.cat(part) for part in zip(*found, strict=True))
        return cosine, target


def _link(graph: HetGraph, edge: EdgeType, cosine: torch.Tensor, target: torch.Tensor) -> None:
    cutoff = cosine[:, -1:].clamp(0, 1 - 2 * FADE)  # copies of a document all count
    weight = ((cosine[:, :-1] - cutoff) / FADE).clamp(0, 1)
    row, rank = weight.nonzero().T
    graph.add_edges(edge, torch.stack([row, target[row, rank]]), weight[row, rank])
    graph["doc"].near = cosine.clamp_min(0).mean(1)
