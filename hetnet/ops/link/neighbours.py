"""The nearest-neighbour graph of the documents."""

import torch

from hetnet.graph.hetgraph import HetGraph
from hetnet.graph.keys import SIMILAR, SIMILAR_FITTED, EdgeType, Key
from hetnet.ops.base import Operator
from hetnet.ops.utils.knn import COPY_COSINE, ivf_index, nearest

FADE_WIDTH = 0.02  # Over this range of cosine, the last neighbours' weights fall to zero.


class LinkNeighbours(Operator):
    """Join each document to its `k` nearest neighbours by the cosine of `doc.h`.

    Writes `doc similar doc`, or `doc similar fitted` for new documents, and the mean cosine in `doc.near`. The weights
    are 1, but fade near the cut-off, so that a near tie can't make a result jump. `doc.copies` counts the
    documents that are the same or nearly so, and an edge to one of n copies has the weight 1 / n.

    Args:
        k: The number of neighbours. A small corpus gets fewer: at most half the size of an average class.
        exact: With more documents than this, the search is approximate and uses an inverted file (IVF).

    Example:
        >>> import hetnet
        >>> graph = hetnet.ops.Encode()(hetnet.read(["Rye loaf", "Rye bun", "A goal", "Goals"], labels="food,sport"))
        >>> hetnet.ops.LinkNeighbours(k=1)(hetnet.ops.Centre()(graph))["similar"].edge_index[1].tolist()
        [1, 0, 3, 2]
    """

    k: int = 15
    exact: int = 20_000

    reads = (("doc", "h"),)
    optional_reads = (("doc", "earlier"),)
    writes = (SIMILAR, ("doc", "near"), ("doc", "copies"))

    def learn(self, graph: HetGraph) -> None:
        self.vectors_ = graph["doc"].h
        self.k_ = min(self.k, graph.num_docs // (2 * len(graph.taxonomy.leaves) or 2))
        self.cells_ = ivf_index(self.vectors_, self.exact, order=graph["doc"].key.argsort())
        self._link(graph, SIMILAR, torch.arange(graph.num_docs, device=graph.device))

    def attach(self, graph: HetGraph) -> None:
        graph["fitted"].num_nodes = len(self.vectors_)
        self._link(graph, SIMILAR_FITTED, graph["doc"].get("earlier"))

    def restore(self, graph: HetGraph, key: Key) -> None:
        if key == ("doc", "h"):
            graph["doc"].h = self.vectors_

    def _link(self, graph: HetGraph, edge: EdgeType, own: torch.Tensor | None) -> None:
        """`own` is the fitted row that each document is, or -1. One more than `k` neighbours give the cut-off."""
        search = self.cells_.nearest if self.cells_ else nearest
        cosine, target = search(graph["doc"].h, self.vectors_, self.k_ + 1, own)
        if edge == SIMILAR:
            graph["doc"].copies = self.copies_ = _component_sizes(target, cosine > COPY_COSINE)
        cutoff = cosine[:, -1:].clamp(0, 1 - 2 * FADE_WIDTH)  # copies of a document all count
        weight = ((cosine[:, :-1] - cutoff) / FADE_WIDTH).clamp(0, 1)
        row, rank = weight.nonzero().T
        col = target[row, rank]
        graph.add_edges(edge, torch.stack([row, col]), weight[row, rank] / self.copies_[col])
        graph["doc"].near = cosine.clamp_min(0).mean(1)


def _component_sizes(target: torch.Tensor, joined: torch.Tensor) -> torch.Tensor:
    """The size of each document's connected component, where `joined` marks the neighbours that it is joined to."""
    row, rank = joined.nonzero().T
    ends = torch.stack([row, target[row, rank]])
    lowest, before = torch.arange(len(target), device=target.device), None
    while before is None or not lowest.equal(before):
        before = lowest
        lowest = lowest.scatter_reduce(0, ends.flatten(), lowest[ends.flip(0).flatten()], "amin")
        lowest = lowest[lowest]
    return lowest.bincount()[lowest].float()
