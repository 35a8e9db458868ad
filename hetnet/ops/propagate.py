"""Mix each document's vector with those of the documents it is joined to."""

from collections.abc import Iterable, Sequence

from torch import Tensor

from hetnet.graph.hetgraph import EdgeType, HetGraph
from hetnet.ops.base import Key, Operator
from hetnet.ops.maths import present
from hetnet.ops.relations import relations

DOUBT = 3  # the support at which a mean counts half


class Propagate(Operator):
    """Add to `doc.h` the mean `doc.h` of the documents that share its metadata or are linked to it.

    Pays off when authors keep to a few topics. Each edge type is weighted by the slope of the
    documents' own vectors on those means, so a random column adds nothing.

    Args:
        edges: the edge types to follow; by default all the metadata and links.
        strength: how much a fully supported mean counts beside the document's own vector.
    """

    edges: Sequence[EdgeType] | None = None
    strength: float = 1.0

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
                self.weights_.append(float(slope.clamp(0, 1)))
                yield self.weights_[-1] * mean

        self._add(graph, weighed())

    def attach(self, graph: HetGraph) -> None:
        pairs = zip(self.weights_, self.relations_, strict=True)
        self._add(graph, (weight * _shrunk(*relation.from_new(graph, self.vectors_)) for weight, relation in pairs))

    def _add(self, graph: HetGraph, means: Iterable[Tensor]) -> None:
        h = graph["doc"].h
        for mean in means:
            h = h + self.strength * mean
        # A document without text stays short, and so uncertain, if little stands behind it.
        graph["doc"].h = h / h.norm(dim=1, keepdim=True).clamp_min(1)


def _shrunk(mean: Tensor, support: Tensor) -> Tensor:
    return mean * (support / (support + DOUBT))
