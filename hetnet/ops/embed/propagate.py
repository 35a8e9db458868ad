"""Mix each document's vector with those of the documents it is joined to."""

from collections.abc import Callable, Sequence
from functools import partial

import torch
from torch import Tensor

from hetnet.graph.hetgraph import HetGraph
from hetnet.graph.keys import LINK_EDGES, LINKS, METADATA_EDGES, EdgeType, Key
from hetnet.ops.base import Operator
from hetnet.ops.maths import present
from hetnet.ops.utils.aggregation import Relation, relations

NUMBERS_AT_ONCE = {"cpu": 1 << 25, "cuda": 1 << 29}  # of `doc.h`, which are averaged together
PSEUDO_COUNT = 3  # A mean with this much support counts half.


class Propagate(Operator):
    """Add to `doc.h` the mean `doc.h` of the documents that share a metadata value with it or are linked to it.

    This helps when authors keep to a few topics. Each edge type is weighted by the slope of a regression of the
    documents' own vectors on those means, so a random column adds nothing.

    Args:
        edges: The edge types to follow, which may be metapaths. By default, all the metadata and links.
        strength: The weight of a fully supported mean, where the document's own vector has 1.
        links: How many times more the links count than the metadata.
        hops: How many times the mixing is repeated in a graph with informative links.

    Example:
        >>> import hetnet
        >>> graph = hetnet.Auto().fit(hetnet.datasets.load("datasets/repositories", limit=20)[0]).graph_
        >>> len(hetnet.ops.Propagate().fit(graph).weights_) == len(graph.metadata_edges)
        True
    """

    edges: Sequence[EdgeType] | None = None
    strength: float = 1.3
    links: float = 4.0
    hops: int = 4

    optional_reads = (*METADATA_EDGES, *LINK_EDGES, ("doc", "earlier"))
    writes = (("doc", "h"),)

    @property
    def reads(self) -> tuple[Key, ...]:
        """`doc.h`, and the edge types that were chosen."""
        return (("doc", "h"), *(self.edges or ()))

    def learn(self, graph: HetGraph) -> None:
        h = self.vectors_ = graph["doc"].h
        known = present(h)
        self.relations_ = relations(graph, known, self.edges)
        moments = h.new_zeros(len(self.relations_), 2)
        for columns in _slices(h):
            part = h[:, columns].contiguous()
            for relation, moment in zip(self.relations_, moments, strict=True):
                mean = _shrunk(*relation.among_fitted(part))
                moment += torch.stack([(mean * part).sum(), mean.norm(dim=1)[known].square().sum()])
        slopes = (moments[:, 0] / moments[:, 1].clamp_min(1e-9)).clamp(0, 1).tolist()
        linked = [relation.edge == LINKS for relation in self.relations_]
        self.weights_ = [slope * (self.links if link else 1) for slope, link in zip(slopes, linked, strict=True)]
        mixed = self._hop(h)
        for _ in range(self.hops - 1 if any(w > 1 for w in self.weights_) else 0):
            self.vectors_ = mixed
            mixed = self._hop(h)
        graph["doc"].h = mixed

    def attach(self, graph: HetGraph) -> None:
        if self.relations_:
            h = graph["doc"].h.clone()
            self._add(h, lambda relation: relation.from_new(graph, self.vectors_))
            graph["doc"].h = _clipped(h)

    def restore(self, graph: HetGraph, key: Key) -> None:
        if key == ("doc", "h"):  # New documents need the vectors from before the last hop, so only those are kept.
            graph["doc"].h = self.vectors_

    def _hop(self, h: Tensor) -> Tensor:
        if not self.relations_:
            return h
        mixed = h.clone()
        for columns in _slices(h):
            self._add(mixed[:, columns], partial(Relation.among_fitted, values=self.vectors_[:, columns].contiguous()))
        return _clipped(mixed)

    def _add(self, total: Tensor, gather: Callable[[Relation], tuple[Tensor, Tensor]]) -> None:
        for weight, relation in zip(self.weights_, self.relations_, strict=True):
            if weight:
                total.add_(_shrunk(*gather(relation)), alpha=self.strength * weight)


def _slices(h: Tensor) -> list[slice]:
    """Split the dimensions, so that a large corpus's vectors aren't held several times over."""
    step = max(16, NUMBERS_AT_ONCE[h.device.type] // len(h))
    return [slice(start, start + step) for start in range(0, h.shape[1], step)]


def _clipped(h: Tensor) -> Tensor:
    """Limit the length to 1. A blank document with little support keeps a short vector, and so stays uncertain."""
    return h.div_(h.norm(dim=1, keepdim=True).clamp_min(1))


def _shrunk(mean: Tensor, support: Tensor) -> Tensor:
    return mean.mul_(support / (support + PSEUDO_COUNT))
