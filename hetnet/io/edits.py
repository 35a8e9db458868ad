"""Edges that were edited in an export go back into the table, from which a model builds the graph again."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from hetnet.graph.build import value_keys
from hetnet.graph.cells import as_list, find_column
from hetnet.graph.columns import Column
from hetnet.graph.hetgraph import LINKS, LINKS_OUTSIDE, EdgeType, HetGraph


def follow_edges(graph: HetGraph, before: HetGraph, kept: Mapping[str, Tensor]) -> None:
    """Make the table, the schema and the documents' keys say what the graph's metadata edges and links do.

    Args:
        graph: what came back.
        before: what was exported.
        kept: for the node types that were cut, each node's index in `before`.
    """
    table, schema = graph.table, graph.schema
    _add_columns(graph)

    def rewritten(column: Column, *edges: EdgeType) -> Column:
        rows = np.flatnonzero(np.any([_changed(graph, before, kept, edge) for edge in edges], axis=0))
        if not len(rows):
            return column
        cells = graph.table[column.name].to_numpy(dtype=object, copy=True)
        names = [_names(graph, edge) for edge in edges]
        for row in rows.tolist():
            cells[row] = _cell([name for lists in names for name in lists[row]], column)
        if column.name in (schema.id, *schema.text, *schema.keep):  # for those uses it must stay as it is
            column = replace(column, name=_unused(graph, column.name))
        graph.table = graph.table.assign(**{column.name: cells})
        return column

    metadata = tuple(rewritten(column, ("doc", "has", column.node_type)) for column in graph.schema.metadata)
    links = graph.schema.links and rewritten(graph.schema.links, LINKS, LINKS_OUTSIDE)
    graph.schema = replace(schema, metadata=metadata, links=links)
    if graph.table is not table:
        old, new = (
            value_keys((c.values(cells[c.name]) for c in (*read.metadata, read.links) if c), len(table))
            for cells, read in ((table, schema), (graph.table, graph.schema))
        )
        graph["doc"].key = graph["doc"].key + torch.from_numpy((new - old).view(np.int64))


def _add_columns(graph: HetGraph) -> None:
    """An empty column for links, and for `has` edges, that the exported graph didn't have."""

    def added(name: str) -> str:
        name = _unused(graph, name)
        graph.table = graph.table.assign(**{name: None})
        return name

    metadata, links = {column.node_type: column for column in graph.schema.metadata}, graph.schema.links
    for edge in graph.metadata_edges:
        if (node_type := edge[2]) not in metadata:
            store, (row, col) = graph[node_type], graph[edge].edge_index
            size = store.num_nodes if len(store) else max(col.tolist(), default=-1) + 1
            graph.add_nodes(node_type, list(map(str, store.get("name", range(size)))))
            store.role = "local" if len(row.unique()) < len(row) else "global"
            metadata[node_type] = Column(added(node_type), node_type, store.role)
    if LINKS in graph.edge_types and not links:
        links = Column(added("links"), "outside", "local")
        graph.add_nodes("outside", [])
        graph.add_edges(LINKS_OUTSIDE, [])
    graph.schema = replace(graph.schema, metadata=tuple(metadata.values()), links=links)


def _changed(graph: HetGraph, before: HetGraph, kept: Mapping[str, Tensor], edge: EdgeType) -> NDArray[np.bool_]:
    """Which documents have gained or lost an edge of this type."""

    def pairs(source: HetGraph, places: Mapping[str, Tensor]) -> NDArray[np.int64]:
        index = source[edge].edge_index if edge in source.edge_types else torch.zeros(2, 0, dtype=torch.long)
        row, col = (places[end][own] if end in places else own for end, own in zip(edge[::2], index, strict=True))
        return (row << 32 | col)[(row != col) | (edge != LINKS)].numpy()

    rows = np.setxor1d(pairs(graph, kept), pairs(before, {})) >> 32
    return np.isin(kept.get("doc", torch.arange(graph.num_docs)).numpy(), rows)


def _names(graph: HetGraph, edge: EdgeType) -> list[list[str]]:
    """The names that each document has edges to."""
    lists: list[list[str]] = [[] for _ in range(graph.num_docs)]
    row, col = graph[edge].edge_index.numpy()
    for own, name in zip(row.tolist(), graph[edge[2]].name[col], strict=True):
        lists[own].append(name)
    return lists


def _cell(names: list[str], column: Column) -> list[str] | str | None:
    """A list, unless a plain cell says the same."""
    return names[0] if names and as_list(names[0], column.separators) == names else names or None


def _unused(graph: HetGraph, name: str) -> str:
    while find_column(graph.table, name) is not None:
        name += "_value"
    return name
