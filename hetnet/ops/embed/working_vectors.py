"""The working vectors `doc.h`: centred, and mixed with those of each document's tags and linked documents."""

from collections.abc import Callable, Sequence
from functools import partial

import pandas as pd
import torch
from torch import Tensor
from torch.nn import functional as F

from hetnet.graph.hetgraph import HetGraph, positions
from hetnet.graph.keys import ANY, LEVELS, LINK_EDGES, LINKS, VALUE_EDGES, EdgeType, Key
from hetnet.graph.sparse import Sparse
from hetnet.ops.base import Operator
from hetnet.ops.constants import FITTED
from hetnet.ops.maths import centred, present
from hetnet.ops.utils.aggregation import Relation, mean_weight, relations
from hetnet.ops.utils.knn import crowds
from hetnet.ops.utils.node_vectors import source_type

NUMBERS_AT_ONCE = {"cpu": 1 << 25, "cuda": 1 << 29}  # of `doc.h`, which are averaged together


class Centre(Operator):
    """Write `doc.h`: `doc.x` minus the corpus's mean, plus the centred vectors of the document's tags, at unit length.

    Args:
        tags: The weight of the metadata values that have an `x`.
        pseudo_count: Imagined documents that shrink the mean, since the mean of a few vectors is mostly those vectors.

    Example:
        >>> import hetnet
        >>> graph = hetnet.ops.Encode()(hetnet.read(["A rye loaf", "A late goal"], labels="food,sport"))
        >>> hetnet.ops.Centre()(graph)["doc"].h.norm(dim=1).round(decimals=3).tolist()
        [1.0, 1.0]
    """

    tags: float = FITTED.tags
    pseudo_count: float = FITTED.pseudo_count

    reads = (("doc", "x"),)
    optional_reads = (*VALUE_EDGES, (ANY, "x"))
    writes = (("doc", "h"),)

    def learn(self, graph: HetGraph) -> None:
        x = graph["doc"].x
        weight = present(x) / crowds(x, graph["doc"].key.argsort())
        self.mean_ = weight @ x / (weight.sum() + self.pseudo_count).clamp_min(1e-9)
        self.column_means_: dict[str, Tensor] = {}
        self.column_values_: dict[str, pd.Index] = {}
        self.column_edges_: dict[str, tuple[EdgeType, float]] = {}  # each with the mean of its weights
        for edge in graph.value_edges:
            if edge[2] not in self.column_edges_ and (vectors := graph[edge[2]].get("x")) is not None:
                self.column_edges_[edge[2]] = edge, mean_weight(graph.matrix(edge)) if edge[1] == "has" else 1.0
                uses = self._edges(graph, edge[2]).T.sums() * present(vectors)[:, None]
                self.column_means_[edge[2]] = (uses * vectors).sum(0) / (uses.sum() + self.pseudo_count + 1e-9)
                self.column_values_[edge[2]] = graph.names(edge[2])
        self.attach(graph)

    def attach(self, graph: HetGraph) -> None:
        x = graph["doc"].x
        h, has_text = centred(x, self.mean_), present(x)
        for column, mean in self.column_means_.items():
            has, vectors = self._edges(graph, column), graph[column].x
            known = torch.as_tensor(positions(self.column_values_[column], graph[column].name) >= 0, device=x.device)
            has = has.where(present(vectors)[has.col] & (has_text[has.row] | known[has.col]))
            h.addcdiv_(has @ (vectors - mean), (has.sums() + 1).sqrt(), value=self.tags)
        graph["doc"].h = F.normalize(h, out=h) if self.column_means_ else h

    def _edges(self, graph: HetGraph, column: str) -> Sparse:
        edge, scale = getattr(self, "column_edges_", {}).get(column, (("doc", "has", column), 1))
        edges = graph.matrix(edge)
        return edges if scale == 1 else edges.weighted(edges.weight / scale)


class Propagate(Operator):
    """Add to `doc.h` the mean `doc.h` of the documents that share a metadata value with it or are linked to it.

    This helps when authors keep to a few topics. Each edge type is weighted by the slope of a regression of the
    documents' own vectors on those means, so a random column adds nothing.

    Args:
        edges: The edge types to follow, which may be metapaths. By default, all the metadata and links, and the paths
            that `FollowMetapaths` has followed.
        strength: The weight of a fully supported mean, where the document's own vector has 1.
        links: How many times more the links count than the metadata.
        hops: How many times the mixing is repeated in a graph with informative links.
        pseudo_count: A mean with this much support counts half.

    Example:
        >>> import hetnet
        >>> graph = hetnet.Auto().fit(hetnet.datasets.load("datasets/repositories", limit=20)[0]).graph_
        >>> len(hetnet.ops.Propagate().fit(graph).weights_) == len(graph.metadata_edges)
        True
    """

    edges: Sequence[EdgeType] | None = None
    strength: float = 1.0
    links: float = FITTED.links
    hops: int = 4
    pseudo_count: float = FITTED.pseudo_count

    optional_reads = (*VALUE_EDGES, LEVELS, *LINK_EDGES, (ANY, "h"), ("doc", "earlier"))
    writes = (("doc", "h"),)

    @property
    def reads(self) -> tuple[Key, ...]:
        return (("doc", "h"), *(self.edges or ()))

    def learn(self, graph: HetGraph) -> None:
        h = self.vectors_ = graph["doc"].h
        known = present(h)
        layout, done = graph.schema.layout, []
        if layout and (kind := source_type(graph)) and "h" in graph[kind]:  # `MixSources` has gone along these.
            done = [layout.edge_along(path) for path in graph.schema.beside_source]
        self.relations_ = relations(graph, known, self.edges, done)
        moments = h.new_zeros(len(self.relations_), 2)
        for columns in _slices(h):
            part = h[:, columns].contiguous()
            for relation, moment in zip(self.relations_, moments, strict=True):
                mean = self._shrunk(*relation.among_fitted(part))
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
                total.add_(self._shrunk(*gather(relation)), alpha=self.strength * weight)

    def _shrunk(self, mean: Tensor, support: Tensor) -> Tensor:
        return mean.mul_(support / (support + self.pseudo_count + 1e-9))


def _slices(h: Tensor) -> list[slice]:
    """Split the dimensions, so that a large corpus's vectors aren't held several times over."""
    step = max(16, NUMBERS_AT_ONCE[h.device.type] // len(h))
    return [slice(start, start + step) for start in range(0, h.shape[1], step)]


def _clipped(h: Tensor) -> Tensor:
    """Limit the length to 1. A blank document with little support keeps a short vector, and so stays uncertain."""
    return h.div_(h.norm(dim=1, keepdim=True).clamp_min(1))
