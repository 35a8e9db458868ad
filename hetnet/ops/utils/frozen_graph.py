"""The nodes, features and edges that a graph neural network sees, kept so that new documents can attach to them."""

import copy
from functools import cached_property
from typing import NamedTuple, Self

import pandas as pd
import torch
from torch import Tensor

from hetnet.errors import InputError
from hetnet.graph.build import values_in
from hetnet.graph.hetgraph import HetGraph, positions
from hetnet.graph.keys import LINK_EDGES, EdgeType, backwards, to_fitted
from hetnet.graph.sparse import Sparse
from hetnet.graph.table.schema import RESERVED
from hetnet.ops.component import Component
from hetnet.ops.maths import present
from hetnet.ops.utils.edge_types import edges_of, has_edges, names_of

# hetnet's own node types. Through `label`, a network would read its targets from its input.
BOOKKEEPING = RESERVED - {"doc", "outside"}
FEATURES = ("x", "features", "encoded")  # the attributes that hold the features of nodes other than documents
RANDOM_WIDTH = 64


class Newcomers(NamedTuple):
    """New documents: their features, and for each relation that ends at `doc` a [new documents, senders] matrix."""

    x: Tensor
    relations: dict[EdgeType, Sparse]


class FrozenGraph(Component):
    """All that can be reached from the documents, in both directions, without hetnet's own node types.

    Every node type gets standardised features. A type that has none takes the means of its neighbours', side by side
    for each relation. If no type has any, one type gets random vectors, which tell its nodes apart.

    Args:
        vectors: the attribute that holds the documents' features.
    """

    vectors: str = "x"

    def fit(self, graph: HetGraph, generator: torch.Generator) -> Self:
        """Keep the graph's edges and features."""
        forward = (backwards(edge) if edge[1].startswith("rev_") else edge for edge in graph.edge_types)
        found = {edge: edges_of(graph, edge) for edge in forward if BOOKKEEPING.isdisjoint(edge[::2])}
        found = {edge: kept for edge, matrix in found.items() if len((kept := _tidied(matrix)).col)}
        types = ["doc"]
        for reached in types:
            types += dict.fromkeys(
                end for edge in found if reached in edge[::2] for end in edge[::2] if end not in types
            )
        self.edges_ = {edge: matrix for edge, matrix in found.items() if edge[0] in types}
        self.names_ = {node_type: names_of(graph, node_type) for node_type in types}
        self.given_ = {node_type: x for node_type in types if (x := self._features_in(graph, node_type)) is not None}
        self.widths_ = {
            node_type: {name: x.shape[1] for name, x in self._parts(graph, node_type).items()} for node_type in types
        }
        self.random_ = None if self.given_ else max(types, key=lambda name: (name != "doc", len(self.names_[name])))
        if self.random_:
            shape = len(self.names_[self.random_]), RANDOM_WIDTH
            self.given_[self.random_] = torch.randn(shape, generator=generator, device=graph.device)
        return self

    @cached_property
    def relations(self) -> dict[EdgeType, Sparse]:
        """For each edge type and its reverse, a [receivers, senders] matrix. Messages go from source to target."""
        both = (((edge, matrix.T), (backwards(edge), matrix)) for edge, matrix in self.edges_.items())
        return dict(item for pair in both for item in pair)

    @cached_property
    def x(self) -> dict[str, Tensor]:
        """Each node type's features. Only the given ones are saved, since the others follow from them."""
        x = {node_type: self._standardised(node_type, given) for node_type, given in self.given_.items()}
        for node_type, edges in self._borrowed.items():
            x[node_type] = _means(self.relations, edges, x)
        return {node_type: x[node_type] for node_type in self.names_}

    def extended(self, graph: HetGraph) -> Self:
        """A copy with what new tables say of the other types: their new nodes, features and edges.

        Only the edges that bring messages towards the documents are taken, so that no new document informs another.
        """
        layout, new = graph.schema.layout, copy.copy(self)
        if not (types := [own for _, own in (layout.types if layout else ()) if own in self.names_]):
            return self
        new.names_, places, depth = dict(self.names_), {}, list(self.names_).index
        for node_type in types:
            names, known = names_of(graph, node_type), self.names_[node_type]
            new.names_[node_type] = known.append(names[~names.isin(known)])
            found = positions(new.names_[node_type], names.to_numpy(object))
            places[node_type] = torch.as_tensor(found, device=graph.device)
        relations = {}
        for edge, matrix in self.relations.items():
            sender, receiver = edge[::2]
            parts = [(matrix.row, matrix.col, matrix.weight)]
            if {sender, receiver} <= {*types} and depth(receiver) <= depth(sender) and has_edges(graph, edge):
                given = edges_of(graph, edge).T
                row, col = places[receiver][given.row], places[sender][given.col]
                # A paper with a new venue loses its old one, but one that is newly cited keeps its other citations.
                renewed = torch.isin(matrix.row, row)
                if sender == receiver:
                    renewed = torch.isin(matrix.row << 32 | matrix.col, row << 32 | col)
                kept = matrix.where(~renewed)
                parts = [(kept.row, kept.col, kept.weight), (row, col, given.weight)]
            row, col, weight = map(torch.cat, zip(*parts, strict=True))
            relations[edge] = _tidied(Sparse(row, col, weight, (len(new.names_[receiver]), len(new.names_[sender]))))
        x = dict(self.x)
        for node_type in (node_type for node_type in types if node_type in self.given_):
            x[node_type] = self._overlaid(graph, node_type, places[node_type], len(new.names_[node_type]))
        for node_type, edges in self._borrowed.items():
            x[node_type] = _means(relations, edges, x)
        new.relations, new.x = relations, x
        return new

    def _overlaid(self, graph: HetGraph, node_type: str, places: Tensor, size: int) -> Tensor:
        """The features of `size` nodes: what the graph gives to those at `places`, or else the fitted ones."""
        fitted, parts, start = self.given_[node_type], self._parts(graph, node_type), 0
        x = torch.cat([fitted, fitted.new_full((size - len(fitted), fitted.shape[1]), torch.nan)])
        for name, width in getattr(self, "widths_", {}).get(node_type, {}).items():
            if (part := parts.get(name)) is not None:
                if part.shape[1] != width:
                    raise InputError(
                        f"The vectors of {node_type!r} have {part.shape[1]} dimensions; the fitted ones had {width}."
                    )
                x[places[present(part)], start : start + width] = part[present(part)]
            start += width
        return self._standardised(node_type, x)

    def attach(self, graph: HetGraph) -> Newcomers:
        """Match the neighbours of a graph's documents to the kept nodes by name, and drop those that aren't known."""
        relations = {edge: _tidied(self._senders(graph, edge)) for edge in self.relations if edge[2] == "doc"}
        if "doc" in self._borrowed:
            return Newcomers(_means(relations, self._borrowed["doc"], self.x), relations)
        width = self.x["doc"].shape[1]
        if self.random_:
            return Newcomers(torch.zeros(graph.num_docs, width, device=graph.device), relations)
        if (x := self._features_in(graph, "doc")) is None or x.shape[1] != width:
            raise InputError(
                f"The new documents need {width} features in `doc.{self.vectors}`, as the fitted ones had."
            )
        return Newcomers(self._standardised("doc", x), relations)

    def _senders(self, graph: HetGraph, edge: EdgeType) -> Sparse:
        """The kept nodes from which each new document gets messages of this type."""
        outwards, known = backwards(edge), self.names_[edge[0]]
        if outwards in LINK_EDGES:  # Only its id tells whether a link's target is a fitted document.
            links = values_in(graph, "outside")
            row, col = (torch.as_tensor(part, device=graph.device) for part in (links.row, links.code))
            matrix, names = Sparse(row, col, None, (graph.num_docs, len(links.names))), pd.Index(links.names)
        elif edge[0] == "doc" and to_fitted(outwards) in graph.edge_types:
            store = graph[to_fitted(outwards)]
            row, col = store.edge_index
            return Sparse(row, col, store.get("edge_weight"), (graph.num_docs, len(known)))
        elif edge[0] != "doc" and has_edges(graph, outwards):
            matrix, names = edges_of(graph, outwards), names_of(graph, edge[0])
        else:
            none = torch.zeros(0, dtype=torch.long, device=graph.device)
            return Sparse(none, none, None, (graph.num_docs, len(known)))
        position = torch.as_tensor(positions(known, names.to_numpy(object)), device=graph.device)
        return matrix.with_columns(position, len(known))

    @cached_property
    def _borrowed(self) -> dict[str, list[EdgeType]]:
        """The types without features, nearest to the given ones first, and the relations that bring them some."""
        borrowed: dict[str, list[EdgeType]] = {}
        while len(ready := {*self.given_, *borrowed}) < len(self.names_):
            for edge in self.relations:
                if edge[0] in ready and edge[2] not in ready:
                    borrowed.setdefault(edge[2], []).append(edge)
        return borrowed

    @cached_property
    def _moments(self) -> dict[str, tuple[Tensor, Tensor]]:
        means = {node_type: x.nanmean(0) for node_type, x in self.given_.items()}
        return {name: (mean, (self.given_[name] - mean).square().nanmean(0).sqrt()) for name, mean in means.items()}

    def _standardised(self, node_type: str, x: Tensor) -> Tensor:
        """A missing value becomes 0, and so does a column that was constant up to rounding."""
        mean, deviation = self._moments[node_type]
        return ((x - mean) / deviation.where(deviation > 1e-6 * mean.abs(), torch.inf)).nan_to_num_(0, 0, 0)

    def _features_in(self, graph: HetGraph, node_type: str) -> Tensor | None:
        parts = list(self._parts(graph, node_type).values())
        return torch.cat(parts, 1) if len(parts) > 1 else next(iter(parts), None)

    def _parts(self, graph: HetGraph, node_type: str) -> dict[str, Tensor]:
        store, parts = graph[node_type], {}
        for name in (self.vectors,) if node_type == "doc" else FEATURES:
            if (x := store.get(name)) is None:
                continue
            if not isinstance(x, Tensor) or x.shape[:1] != (store.num_nodes,):
                raise InputError(
                    f"`{node_type}.{name}` must be a tensor with a row for each of {store.num_nodes:,} nodes."
                )
            if x.numel():
                parts[name] = x.detach().to_dense().float().reshape(len(x), -1)
        return parts


def _tidied(matrix: Sparse) -> Sparse:
    """Each edge once and in the order of its target, so that a sample doesn't depend on how the edges were listed."""
    return matrix.where(matrix.weight > 0).merged()


def _means(relations: dict[EdgeType, Sparse], edges: list[EdgeType], x: dict[str, Tensor]) -> Tensor:
    return torch.cat([relations[edge].normalised() @ x[edge[0]] for edge in edges], 1)
