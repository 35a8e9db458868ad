"""What the exports share. One to PyG or networkx remembers its graph, so that it can come back whole."""

import copy
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch_geometric.data import HeteroData

from hetnet.errors import InputError
from hetnet.graph.build import value_keys
from hetnet.graph.hetgraph import HetGraph
from hetnet.graph.keys import LINKS, LINKS_OUTSIDE, EdgeType
from hetnet.graph.table.cells import as_list, find_column
from hetnet.graph.table.columns import Column
from hetnet.methods.base import Method
from hetnet.ops.component import pack, unpack

Store = str | EdgeType
Origin = dict[str, Any]


def graph_of(source: HetGraph | Method, words: bool = False) -> HetGraph:
    """A shallow copy of the graph, or of a model's fitted graph; with `words`, these are built."""
    if isinstance(source, Method) and not hasattr(source, "graph_"):
        raise InputError(f"This {type(source).__name__} holds no graph, as it is loaded or unfitted. Fit it first.")
    graph = source.graph_ if isinstance(source, Method) else source
    if not isinstance(graph, HetGraph):
        raise InputError(f"Give a graph from hetnet.read or a fitted model, not {type(graph).__name__}.")
    graph = copy.copy(graph)
    if words:
        graph.get_node_store("word")
    return graph


def named_types(graph: HetGraph, words: bool) -> tuple[list[str], list[EdgeType]]:
    """The node types that have names, unlike an operator's working nodes, and the edge types among them."""
    nodes = [
        key for key, store in graph.node_items() if "name" in store and (words or key not in ("word", "word_form"))
    ]
    return nodes, [edge for edge in graph.edge_types if edge[0] in nodes and edge[2] in nodes]


def origin_of(graph: HetGraph, shown: Collection[Store], added: Collection[tuple[Store, str]] = ()) -> Origin:
    """All that `restore` needs, without a class of ours, so that a saved export opens where hetnet isn't installed.

    Args:
        graph: what was exported. Its tensors are shared.
        shown: the node and edge types that the export has.
        added: the attributes that the export made up.
    """
    return {"graph": pack(copy.copy(graph).cpu().to_dict()), "shown": list(shown), "added": list(added)}


def restore(data: HeteroData, origin: Origin) -> HetGraph:
    """The graph that was exported, cut to the nodes that `data` still has, with its attributes and edges."""
    graph = HetGraph.from_dict(unpack(origin["graph"]))
    shown, added, subsets = set(origin["shown"]), set(origin["added"]), {}
    filled = {key for key, store in data.node_items() if len(store)}
    for node_type in (shown | filled).intersection([*graph.node_types, "word"]):
        store = data[node_type] if node_type in data.node_types else None
        if store is not None and len(store.get("node_id", ())) != store.num_nodes:
            raise InputError(
                f"Some {node_type!r} nodes have no node_id, so they are new. "
                "Add them to the table that hetnet.read gets, and export that graph."
            )
        rows = torch.arange(0) if store is None else store.node_id.cpu()
        if not torch.equal(rows, torch.arange(graph[node_type].num_nodes)):
            subsets[node_type] = rows
    if "label" in subsets or not len(subsets.get("doc", [0])):
        raise InputError("The graph has lost label nodes, or all its documents. Keep every label node, in its order.")
    before, graph = graph, graph.subgraph(subsets)
    for edge in shown.intersection(graph.edge_types):
        if graph[edge].num_edges:  # the export's own take their place, if it still has any
            graph[edge].clear()
            graph.add_edges(edge, [])
    for key, store in (*data.node_items(), *data.edge_items()):
        if (key, "edge_index") not in added:
            graph[key].update({name: v for name, v in store.items() if name != "node_id" and (key, name) not in added})
    for name, value in data.to_dict().get("_global_store", {}).items():
        if ("", name) not in added:
            graph[name] = value
    follow_edges(graph.cpu(), before, subsets)
    return graph.to(data["doc"].node_id.device)


def refuse_options(docs: str | None, options: dict[str, Any]) -> None:
    """Raise if an export of ours is read back with the options for other graphs."""
    if given := [name for name, value in options.items() if value is not None] + ["docs"] * (docs not in (None, "doc")):
        raise InputError(f"hetnet made this graph, which brings its own documents and classes. Leave `{given[0]}` out.")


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
