"""The ways in which one document reaches others: a shared value, a link, similarity or a metapath."""

from collections.abc import Sequence

import torch
from torch import Tensor

from hetnet.graph.hetgraph import HetGraph
from hetnet.graph.keys import LINKS, LINKS_OUTSIDE, REACHES, EdgeType, levels_of, to_fitted
from hetnet.graph.sparse import Sparse
from hetnet.ops.component import Component
from hetnet.ops.utils.score_layout import EVERY, Choices, Table

LEAST_SHARE = 1e-3  # Others that weigh less than this share of a document's own edge are lost in rounding.


class Relation(Component):
    """Averages something over the fitted documents that a document reaches by one edge type.

    A fitted document never reaches itself, and a new one never reaches another new one. Documents
    that share a value meet in its node, so a hub costs as much as its edges and not their square.

    Args:
        pseudo_count: A value that n other documents have gets the weight n / (n + pseudo_count).
        back: The edge type by which the other documents come to those nodes, if it isn't `edge`.
        title: The name to show, if it isn't the edge type's.
    """

    edge: EdgeType
    pseudo_count: float = 1.0
    back: EdgeType | None = None
    title: str | None = None

    scale_ = 1.0  # The mean of the user's edge weights, by which they are divided.

    @property
    def name(self) -> str:
        """The relation's key in `usefulness`."""
        return self.title or " ".join(self.edge)

    @property
    def direct(self) -> bool:
        """Whether the edges lead to the documents that are reached, and not to nodes where they meet."""
        return self.edge[2] == "doc" and self.edge != REACHES

    def fit(self, graph: HetGraph, informed: Tensor) -> "Relation":
        """Take in the graph's edges. Only the documents that `informed` marks can be reached."""
        edges = graph.matrix(self.edge)
        if self.edge == LINKS:
            size = graph.num_docs
            both = torch.cat([edges.row * size + edges.col, edges.col * size + edges.row])
            pairs, place = both.unique(return_inverse=True)
            self.scale_ = mean_weight(edges)
            weight = edges.weight.new_zeros(len(pairs)).scatter_reduce_(0, place, edges.weight.repeat(2), "amax")
            edges = Sparse(pairs // size, pairs % size, weight / self.scale_, edges.shape)
            self.names_, self.awaited_ = graph.names("doc"), graph.names("outside")
            waiting = self._scaled(graph.matrix(LINKS_OUTSIDE))
            self.waiting_ = waiting.where(informed[waiting.row]).T
        elif self.direct:
            edges = edges.where(edges.row != edges.col)
        else:
            self.names_, self.scale_ = graph.names(self.edge[2]), 1.0 if self.title else mean_weight(edges)
            if self.back is None:
                return self.fit_meetings(self._scaled(edges), None, informed)
            members = graph.matrix(self.back, self.names_)
            return self.fit_meetings(edges, members.weighted(members.weight / mean_weight(members)), informed)
        self.informed_ = informed
        self._own: tuple[Sparse, Tensor, Tensor | None] = (*self._direct(edges), None)
        return self

    def fit_meetings(self, edges: Sparse, members: Sparse | None, informed: Tensor) -> "Relation":
        """Take in the documents' edges to the nodes where they meet, and those of the others if they differ."""
        own = edges.weight if members is None else members.at(edges.row, edges.col)
        members = members or edges
        self.informed_, self.members_ = informed, members.where(informed[members.row]).T
        self._own = self._meeting(edges, own * informed[edges.row])
        return self

    def among_fitted(self, values: Table, choices: Choices = EVERY) -> tuple[Tensor, Tensor]:
        """For each fitted document, the mean of the others' values, and its support: their total weight."""
        reach, support, own = self._own
        if own is None:
            return _mean(choices.through(reach, values), support)
        total = choices.through(reach, self.members_ @ values)
        return _mean(total.addcmul_(own, choices.pick(values), value=-1), support)

    def from_new(self, graph: HetGraph, values: Table, choices: Choices = EVERY) -> tuple[Tensor, Tensor]:
        """The same for new documents. One that is a version of the fitted row `doc.earlier` doesn't reach it."""
        if self.edge == LINKS:
            reach, support = self._direct(self._scaled(graph.matrix(LINKS_OUTSIDE, self.names_)))
            cited = torch.as_tensor(self.awaited_.get_indexer(graph.names("doc")), device=graph.device)
            citing = self.waiting_.rows(cited)  # the fitted documents that link to each new one
            return _mean(choices.through(reach, values) + choices.through(citing, values), support + citing.sums())
        if self.direct:
            reach, support = self._direct(graph.matrix(to_fitted(self.edge)))
            return _mean(choices.through(reach, values), support)
        earlier, edges = graph["doc"].get("earlier"), self._scaled(graph.matrix(self.edge, self.names_))
        own = torch.zeros_like(edges.weight)
        if earlier is not None:
            own = self.members_.at(edges.col, earlier[edges.row].clamp_min(0)) * (earlier[edges.row] >= 0)
        reach, support, own = self._meeting(edges, own)
        total = choices.through(reach, self._pooled(values))
        if earlier is not None:
            total -= own * choices.pick(values.rows(earlier) if isinstance(values, Sparse) else values[earlier])
        return _mean(total, support)

    def _pooled(self, values: Table) -> Table:
        """Each node's sum. It is kept, or every new document would pay for all the members of a hub."""
        if getattr(self, "_sums", (None,))[0] is not values:
            self._sums = values, self.members_ @ values
        return self._sums[1]

    def _scaled(self, edges: Sparse) -> Sparse:
        return edges if self.scale_ == 1 else edges.weighted(edges.weight / self.scale_)

    def _direct(self, edges: Sparse) -> tuple[Sparse, Tensor]:
        """The edges to the documents that can be reached, and the total weight for each source."""
        edges = edges.where(self.informed_[edges.col])
        return edges, edges.sums()

    def _meeting(self, edges: Sparse, own: Tensor) -> tuple[Sparse, Tensor, Tensor]:
        """The weight of each document that an edge leads to; and for each source, the others' total and its own.

        `own` is, for each edge, how much its source counts among the members of that node.
        """
        if not hasattr(self, "_sizes"):
            self._sizes = self.members_.sums()[:, 0]
        others = self._sizes[edges.col] - own
        weight = edges.weight * (others > LEAST_SHARE * own) / (others + self.pseudo_count)
        return edges.weighted(weight), edges.weighted(weight * others).sums(), edges.weighted(weight * own).sums()


def mean_weight(edges: Sparse) -> float:
    """The mean weight of the edges, or 1 if they have none."""
    return float(edges.weight.double().mean()) if edges.weight.any() else 1.0


def relations(
    graph: HetGraph, informed: Tensor, edges: Sequence[EdgeType] | None = None, without: Sequence[EdgeType] = ()
) -> list[Relation]:
    """Fitted relations for the edge types; by default for all the metadata, links and metapaths, `without` some.

    Numbers and dates are then followed to their knots, if `OrderValues` has linked those.
    """
    if edges is not None:
        return [Relation(edge=edge).fit(graph, informed) for edge in edges]
    found = [Relation(edge=edge) for edge in (*graph.metadata_edges, LINKS, LINKS_OUTSIDE)]
    for path in graph.schema.layout.metapaths if graph.schema.layout else ():
        found.append(Relation(edge=path.edge, back=None if path.meets == path.edge else path.meets, title=path.title))
    present = {*graph.edge_types} - {*without}
    found = [Relation(edge=levels_of(r.edge), title=r.name) if levels_of(r.edge) in present else r for r in found]
    return [relation.fit(graph, informed) for relation in found if relation.edge in present]


def blend(own: Tensor, mean: Tensor, support: Tensor, share: float) -> Tensor:
    """A document's values with up to that share of the others' mean, as far as that mean has support."""
    return own.lerp(mean, share * support / (support + 1))


def _mean(total: Tensor, support: Tensor) -> tuple[Tensor, Tensor]:
    return total.div_(support.clamp_min(1e-9)), support
