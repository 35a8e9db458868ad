"""What the exports share. An export to PyG or networkx carries its source graph, so that it can come back whole."""

import copy
from collections.abc import Collection
from typing import Any

import torch
from torch_geometric.data import HeteroData

from hetnet.errors import InputError
from hetnet.graph.class_documents import are_class_documents
from hetnet.graph.edits import with_edits
from hetnet.graph.hetgraph import HetGraph
from hetnet.graph.keys import EdgeType
from hetnet.graph.taxonomy import Taxonomy
from hetnet.methods.base import Method
from hetnet.ops.component import pack, unpack

Store = str | EdgeType
Origin = dict[str, Any]


def graph_of(source: HetGraph | Method, words: bool = False) -> HetGraph:
    """Return a shallow copy of the graph, or of a model's fitted graph. With `words`, the word nodes are built."""
    if isinstance(source, Method) and not hasattr(source, "graph_"):
        raise InputError(f"This {type(source).__name__} holds no graph, as it is loaded or unfitted. Fit it first.")
    graph = source.graph_ if isinstance(source, Method) else source
    if not isinstance(graph, HetGraph):
        raise InputError(f"Give a graph from hetnet.read or a fitted model, not {type(graph).__name__}.")
    graph = copy.copy(graph)
    if isinstance(source, Method) and (hidden := are_class_documents(graph)).any():
        graph = graph.subgraph({"doc": torch.as_tensor(~hidden, device=graph.device).nonzero()[:, 0]})
    if words:
        graph.get_node_store("word")
    return graph


def named_types(graph: HetGraph, words: bool) -> tuple[list[str], list[EdgeType]]:
    """List the node types that have names, which an operator's helper nodes lack, and the edge types among them."""
    # No edge leads to a labeller, so an export's user would drop those nodes as isolated. They stay in the origin.
    hidden = ({"labeller"} - {*graph.roles}) | (set() if words else {"word", "word_form"})
    nodes = [key for key, store in graph.node_items() if "name" in store and key not in hidden]
    return nodes, [edge for edge in graph.edge_types if edge[0] in nodes and edge[2] in nodes]


def origin_of(graph: HetGraph, shown: Collection[Store], added: Collection[tuple[Store, str]] = ()) -> Origin:
    """Pack what `restore` needs, without any hetnet class, so that a saved export opens where hetnet isn't installed.

    `shown` lists the export's node and edge types, and `added` lists the attributes that only the export has.
    """
    packed, classes = pack(copy.copy(graph).cpu().to_dict()), graph.taxonomy.to_list()  # `pack` omits their documents.
    return {"graph": packed, "classes": classes, "shown": list(shown), "added": list(added)}


def restore(data: HeteroData, origin: Origin, docs: str | None, options: dict[str, Any]) -> HetGraph:
    """Rebuild the exported graph, with the nodes that `data` still has, and with its attributes and edges."""
    if given := [name for name, value in options.items() if value is not None] + ["docs"] * (docs not in (None, "doc")):
        raise InputError(f"hetnet made this graph, which brings its own documents and classes. Leave `{given[0]}` out.")
    graph = HetGraph.from_dict(unpack(origin["graph"]))
    if "classes" in origin:  # An older export doesn't have them.
        graph.taxonomy = Taxonomy.from_list(origin["classes"])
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
    graph = graph.subgraph(subsets)
    for edge in shown.intersection(graph.edge_types):
        if graph[edge].num_edges:  # The export's edges replace these below, if it still has any.
            graph[edge].clear()
            graph.add_edges(edge, [])
    for key, store in (*data.node_items(), *data.edge_items()):
        if (key, "edge_index") not in added:
            graph[key].update({name: v for name, v in store.items() if name != "node_id" and (key, name) not in added})
    for name, value in data.to_dict().get("_global_store", {}).items():
        if ("", name) not in added:
            graph[name] = value
    return with_edits(graph.cpu()).to(data["doc"].node_id.device)
