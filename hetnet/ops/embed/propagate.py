"""Mix each document's vector with those of the documents it is joined to."""

from collections.abc import Callable, Sequence
from functools import partial

import torch
from torch import Tensor

from hetnet.graph.hetgraph import HetGraph
from hetnet.graph.keys import LINKS, EdgeType
from hetnet.ops.base import Key, Operator
from hetnet.ops.maths import present
from hetnet.ops.utils.aggregation import Relation, relations

BLOCK = {"cpu": 1 << 25, "cuda": 1 << 29}  # numbers of `doc.h` that are averaged at a time
DOUBT = 3  # the support at which a mean counts half


class Propagate(Operator):
    """Add to `doc.h` the mean `doc.h` of the documents that share its metadata or are linked to it.

    Pays off when authors keep to a few topics. Each edge type is weighted by the slope of the
    documents' own vectors on those means, so a random column adds nothing.

    Args:
        edges: the edge types to follow, which may be metapaths; by default all the metadata and links.
        strength: how much a fully supported mean counts beside the document's own vector.
        links: how many times more the links count.
        hops: how far vectors travel in a graph with links, over those and the metadata in any order.
    """

    edges: Sequence[EdgeType] | None = None
    strength: float = 1.3
    links: float = 4.0
    hops: int = 4

    writes = (("doc", "h"),)

    @property
    def reads(self) -> tuple[Key, ...]:  # type: ignore[override]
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
            graph["doc"].h = _shortened(h)

    def _hop(self, h: Tensor) -> Tensor:
        if not self.relations_:
            return h
        mixed = h.clone()
        for columns in _slices(h):
            self._add(mixed[:, columns], partial(Relation.among_fitted, values=self.vectors_[:, columns].contiguous()))
        return _shortened(mixed)

    def _add(self, total: Tensor, gather: Callable[[Relation], tuple[Tensor, Tensor]]) -> None:
        for weight, relation in zip(self.weights_, self.relations_, strict=True):
            if weight:
                total.add_(_shrunk(*gather(relation)), alpha=self.strength * weight)


def _slices(h: Tensor) -> list[slice]:
    """Of the dimensions, so that a large corpus's vectors aren't held several times over."""
    step = max(16, BLOCK[h.device.type] // len(h))
    return [slice(start, start + step) for start in range(0, h.shape[1], step)]


def _shortened(h: Tensor) -> Tensor:
    """A document without text stays short, and so uncertain, if little stands behind it."""
    return h.div_(h.norm(dim=1, keepdim=True).clamp_min(1))


def _shrunk(mean: Tensor, support: Tensor) -> Tensor:
    return mean.mul_(support / (support + DOUBT))
