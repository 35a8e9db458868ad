"""Look up edge types in any `HeteroData`, forwards or backwards, and in a `HetGraph` also by role."""

from collections.abc import Iterable, Mapping
from math import inf
from numbers import Real

import pandas as pd
from torch_geometric.data import HeteroData

from hetnet.errors import InputError, OperatorError, listing
from hetnet.graph.hetgraph import HetGraph
from hetnet.graph.keys import CONTAINS, HAS_GLOBAL, HAS_LOCAL, LINKS, LINKS_OUTSIDE, EdgeType, backwards
from hetnet.graph.sparse import Sparse


def resolve_edges(graph: HeteroData, edges: Mapping[EdgeType, float] | None) -> dict[EdgeType, float]:
    """Expand `global` and `local` to columns, and drop link types that are absent. None gives every type 1."""
    if edges is None:
        has_edges(graph, CONTAINS)  # a HetGraph builds its words on demand
        edges = dict.fromkeys(graph.edge_types, 1.0)
    resolved: dict[EdgeType, float] = {}
    for edge, weight in edges.items():
        if not (isinstance(edge, tuple) and len(edge) == 3 and isinstance(weight, Real) and 0 <= weight < inf):
            raise InputError(f"Can't embed {edge!r}: {weight!r}. Give (source, name, target) and a weight from 0.")
        forwards = backwards(edge) if edge[1].startswith("rev_") else edge
        if isinstance(graph, HetGraph) and forwards in (HAS_GLOBAL, HAS_LOCAL):
            for column in graph.metadata_edges:
                if graph[column[2]].role == forwards[2]:
                    resolved[column if edge == forwards else backwards(column)] = float(weight)
        elif has_edges(graph, edge):
            resolved[edge] = float(weight)
        elif forwards not in (LINKS, LINKS_OUTSIDE):
            raise OperatorError(f"The graph has no edge type {edge}. It has {listing(graph.edge_types)}.")
    if not resolved:
        raise OperatorError("There are no edges to embed. Name an edge type that the graph has.")
    return resolved


def has_edges(graph: HeteroData, edge: EdgeType) -> bool:
    """Whether the graph has the type, in either direction."""
    if isinstance(graph, HetGraph) and "word" in edge:
        graph.get_node_store("word")  # which builds the words' edges
    return edge in graph.edge_types or backwards(edge) in graph.edge_types


def edges_of(graph: HeteroData, edge: EdgeType) -> Sparse:
    """The edges as a [sources, targets] matrix, turned round if the graph has them the other way."""
    # Operators keep a HetGraph's forward edges up to date, and not the copies that ToUndirected made of them.
    mirrored = isinstance(graph, HetGraph) and edge[1].startswith("rev_") and backwards(edge) in graph.edge_types
    turned = mirrored or edge not in graph.edge_types
    store = graph[backwards(edge) if turned else edge]
    row, col = store.edge_index.flip(0) if turned else store.edge_index
    shape, weight = (graph[edge[0]].num_nodes, graph[edge[2]].num_nodes), store.get("edge_weight")
    if ((row < 0) | (row >= shape[0]) | (col < 0) | (col >= shape[1])).any():
        raise InputError(f"An edge of {edge} leads to a node that doesn't exist. Check num_nodes: {shape}.")
    if weight is not None:
        weight = weight.detach().flatten()
        if len(weight) != len(row) or not (weight.isfinite() & (weight >= 0)).all():
            raise InputError(f"The edge_weight of {edge} can't be drawn by. Give each edge one number from 0.")
    return Sparse(row, col, weight, shape)


def node_types(edges: Iterable[EdgeType]) -> list[str]:
    """The node types at the ends of the edge types, in order."""
    return list(dict.fromkeys(node_type for edge in edges for node_type in (edge[0], edge[2])))


def names_of(graph: HeteroData, node_type: str) -> pd.Index:
    """The nodes' names, or else their indices."""
    store = graph[node_type]
    return pd.Index(store.name, dtype=object) if "name" in store else pd.RangeIndex(store.num_nodes or 0)
