"""The ways in which one document reaches others: a shared value, a link, similarity or a metapath."""

from collections.abc import Sequence

import torch
from torch import Tensor

from hetnet.graph.hetgraph import HetGraph
from hetnet.graph.keys import LINKS, LINKS_OUTSIDE, REACHES, EdgeType, to_fitted
from hetnet.graph.sparse import Sparse
from hetnet.ops.component import Component
from hetnet.ops.utils.score_layout import EVERY, Choices, Table


class Relation(Component):
    """Averages something over the fitted documents that a document reaches by one edge type.

    A fitted document never reaches itself, and a new one never reaches another new one. Documents
    that share a value meet in its node, so a hub costs as much as its edges and not their square.

    Args:
        pseudo_count: A value that n other documents have gets the weight n / (n + pseudo_count).
    """

    edge: EdgeType
    pseudo_count: float = 1.0

    @property
    def direct(self) -> bool:
        """Whether the edges lead to the documents that are reached, and not to nodes where they meet."""
        return self.edge[2] == "doc" and self.edge != REACHES

    def fit(self, graph: HetGraph, informed: Tensor) -> "Relation":
        """Take in the graph's edges. Only the documents that `informed` marks can be reached."""
        edges = graph.matrix(self.edge)
        if self.edge == LINKS:
            size = graph.num_docs
            pairs = torch.cat([edges.row * size + edges.col, edges.col * size + edges.row]).unique()
            edges = Sparse(pairs // size, pairs % size, None, edges.shape)
            self.names_, self.awaited_ = graph.names("doc"), graph.names("outside")
            waiting = graph.matrix(LINKS_OUTSIDE)
            self.waiting_ = waiting.where(informed[waiting.row]).T
        elif self.direct:
            edges = edges.where(edges.row != edges.col)
        else:
            self.names_, self.members_ = graph.names(self.edge[2]), edges.where(informed[edges.row]).T
        self.informed_ = informed
        self._own = self._weigh(edges, informed)
        return self

    def among_fitted(self, values: Table, choices: Choices = EVERY) -> tuple[Tensor, Tensor]:
        """For each fitted document, the mean of the others' values, and its support: their total weight."""
        reach, support = self._own
        if self.direct:
            return _mean(choices.through(reach, values), support)
        own = reach.sums() * self.informed_[:, None]
        total = choices.through(reach, self.members_ @ values)
        return _mean(total.addcmul_(own, choices.pick(values), value=-1), support)

    def from_new(self, graph: HetGraph, values: Table, choices: Choices = EVERY) -> tuple[Tensor, Tensor]:
        """The same for new documents. One that is a version of the fitted row `doc.earlier` doesn't reach it."""
        if self.edge == LINKS:
            reach, support = self._weigh(graph.matrix(LINKS_OUTSIDE, self.names_))
            cited = torch.as_tensor(self.awaited_.get_indexer(graph.names("doc")), device=graph.device)
            citing = self.waiting_.rows(cited)  # the fitted documents that link to each new one
            return _mean(choices.through(reach, values) + choices.through(citing, values), support + citing.sums())
        if self.direct:
            reach, support = self._weigh(graph.matrix(to_fitted(self.edge)))
            return _mean(choices.through(reach, values), support)
        earlier = graph["doc"].get("earlier")
        member = None if earlier is None else (earlier >= 0) & self.informed_[earlier]
        reach, support = self._weigh(graph.matrix(self.edge, self.names_), member)
        total = choices.through(reach, self._pooled(values))
        if member is not None:
            own = values.rows(earlier) if isinstance(values, Sparse) else values[earlier]
            total -= reach.sums() * member[:, None] * choices.pick(own)
        return _mean(total, support)

    def _pooled(self, values: Table) -> Table:
        """Each node's sum. It is kept, or every new document would pay for all the members of a hub."""
        if getattr(self, "_sums", (None,))[0] is not values:
            self._sums = values, self.members_ @ values
        return self._sums[1]

    def _weigh(self, edges: Sparse, member: Tensor | None = None) -> tuple[Sparse, Tensor]:
        """The weight of each document that an edge leads to, and the total for each source."""
        if self.direct:
            edges = edges.where(self.informed_[edges.col])
            return edges, edges.sums()
        others = self.members_.lengths[edges.col] - (0 if member is None else member[edges.row].long())
        weight = (others > 0) / (others + self.pseudo_count)
        return edges.weighted(weight), edges.weighted(weight * others).sums()


def relations(graph: HetGraph, informed: Tensor, edges: Sequence[EdgeType] | None = None) -> list[Relation]:
    """Fitted relations for the edge types; by default for all the metadata and links."""
    if edges is None:
        edges = [*graph.metadata_edges, *(edge for edge in (LINKS, LINKS_OUTSIDE) if edge in graph.edge_types)]
    return [Relation(edge=edge).fit(graph, informed) for edge in edges]


def blend(own: Tensor, mean: Tensor, support: Tensor, share: float) -> Tensor:
    """A document's values with up to that share of the others' mean, as far as that mean has support."""
    return own.lerp(mean, share * support / (support + 1))


def _mean(total: Tensor, support: Tensor) -> tuple[Tensor, Tensor]:
    return total.div_(support.clamp_min(1e-9)), support
