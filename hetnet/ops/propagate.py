"""Mix each document's vector with those of the documents it is joined to."""

from collections.abc import Iterable, Sequence

from torch import Tensor

from hetnet.graph.hetgraph import LINKS, EdgeType, HetGraph
from hetnet.ops.base import Key, Operator
from hetnet.ops.maths import present
from hetnet.ops.relations import relations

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
        self.relations_ = relations(graph, present(h), self.edges)
        self.weights_: list[float] = []

        def weighed() -> Iterable[Tensor]:
            for relation in self.relations_:
                mean = _shrunk(*relation.among_fitted(h))
                slope = (mean * h).sum() / mean[present(h)].square().sum().clamp_min(1e-9)
                self.weights_.append(float(slope.clamp(0, 1)) * (self.links if relation.edge == LINKS else 1))
                yield self.weights_[-1] * mean

        mixed = self._add(h, weighed())
        pairs = list(zip(self.weights_, self.relations_, strict=True))
        for _ in range(self.hops - 1 if any(relation.edge == LINKS and w > 1 for w, relation in pairs) else 0):
            self.vectors_ = mixed
            mixed = self._add(h, (w * _shrunk(*relation.among_fitted(self.vectors_)) for w, relation in pairs))
        graph["doc"].h = mixed

    def attach(self, graph: HetGraph) -> None:
        pairs = zip(self.weights_, self.relations_, strict=True)
        means = (weight * _shrunk(*relation.from_new(graph, self.vectors_)) for weight, relation in pairs)
        graph["doc"].h = self._add(graph["doc"].h, means)

    def _add(self, h: Tensor, means: Iterable[Tensor]) -> Tensor:
        for mean in means:
            h = h + self.strength * mean
        # A document without text stays short, and so uncertain, if little stands behind it.
        return h / h.norm(dim=1, keepdim=True).clamp_min(1)


def _shrunk(mean: Tensor, support: Tensor) -> Tensor:
    return mean * (support / (support + DOUBT))
