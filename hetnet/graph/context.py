"""The node types and relations that surround the documents: put them into a graph, and read them back."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray

from hetnet.graph.hetgraph import HetGraph
from hetnet.graph.keys import LINKS, LINKS_OUTSIDE
from hetnet.graph.network.network import Matrix, Network, Nodes, matrix, rows_of
from hetnet.graph.table.layout import PASSAGE, Layout, end_of

SHOWN_TEXTS, SHOWN_CHARACTERS = 5, 300  # How many other nodes' texts are shown for a document, and how much of each.


def add_context(graph: HetGraph, network: Network, layout: Layout) -> None:
    """Add the other types' nodes, texts and vectors, the edges among them, and the weights of the documents' edges.

    The graph must have its metadata and links. A value of those that the network lacks stays as a bare node.
    """
    columns = {column: layout.other_end(relation) for relation, column in layout.columns}
    named: dict[str, Nodes] = {}
    for column, name in columns.items():
        if name != layout.target and len(unknown := graph.names(column).difference(network.nodes[name].ids)):
            named[name] = Nodes(named[name].ids.union(unknown) if name in named else unknown)
    network = network.joined(Network(named, {})) if named else network
    for column, name in columns.items():
        if column != "outside" and (ids := network.nodes[name].ids).is_unique:
            row, col = graph["doc", "has", column].edge_index.numpy()
            ids = ids.append(graph.names(column).difference(ids)) if name == layout.target else ids
            pairs = np.sort(row * len(ids) + ids.get_indexer(graph.names(column))[col])
            graph.add_nodes(column, ids.to_numpy(object))
            graph.add_edges(("doc", "has", column), np.stack(np.divmod(pairs, max(len(ids), 1))))
    for name, node_type in layout.types:
        nodes = network.nodes[name]
        graph.add_nodes(node_type, nodes.ids.to_numpy(object))
        if nodes.texts is not None:
            graph[node_type].text = nodes.texts
        if nodes.vectors is not None:
            graph[node_type].features = torch.from_numpy(nodes.vectors)
    for relation in layout.relations:
        edges, edge = network.edges[relation], layout.edge_type(relation)
        weighted = bool((edges.data != 1).any())
        if edge[0] != "doc":
            graph.add_edges(edge, np.stack([rows_of(edges), edges.indices]), edges.data if weighted else None)
        elif weighted:
            ends = network.nodes[layout.target].ids, network.nodes[layout.other_end(relation)].ids
            for own in (LINKS, LINKS_OUTSIDE) if edge == LINKS else (edge,):
                _weigh(graph, own, edges if relation[0] == layout.target else edges.T.tocsr(), *ends)


def _weigh(graph: HetGraph, edge: tuple[str, str, str], weights: Matrix, sources: pd.Index, targets: pd.Index) -> None:
    """Look up the edges' weights by the names of their ends. An edge that isn't found gets the mean."""
    row, col = graph[edge].edge_index.numpy()
    row, col = sources.get_indexer(graph.names("doc"))[row], targets.get_indexer(graph.names(edge[2]))[col]
    found, known = np.zeros(len(row), np.float32), (row >= 0) & (col >= 0)
    if known.any():
        found[known] = weights[row[known], col[known]]
    graph[edge].edge_weight = torch.from_numpy(np.where(found > 0, found, weights.data.mean()))


def network_of(graph: HetGraph, layout: Layout | None = None, *, content: bool = True) -> Network:
    """The graph's node types and relations as they are now. Without `content`, nodes have only their names."""
    layout = layout or graph.schema.layout
    assert layout is not None
    nodes = {layout.target: Nodes(graph.names("doc"))}
    for name, node_type in layout.types:
        store: Any = graph[node_type] if node_type in graph.node_types else {}
        texts, vectors = (store.get("text"), store.get("features")) if content else (None, None)
        nodes[name] = Nodes(
            pd.Index(store.get("name", []), dtype=object),
            None if texts is None else np.asarray(texts, object),
            None if vectors is None else vectors.detach().float().cpu().numpy(),
        )
    edges = {}
    for relation in layout.relations:
        edge, shape = layout.edge_type(relation), (len(nodes[relation[0]].ids), len(nodes[relation[2]].ids))
        store = graph[edge] if edge in graph.edge_types else {}
        row, col = store["edge_index"].cpu().numpy() if "edge_index" in store else np.zeros((2, 0), np.int64)
        weight = store["edge_weight"].detach().cpu().numpy() if "edge_weight" in store else None
        if edge[:2] == ("doc", "has"):
            if (ends := nodes[layout.other_end(relation)].ids).is_unique and len(col):
                col = col if edge[2] in dict(layout.types).values() else ends.get_indexer(graph.names(edge[2]))[col]
            kept = (col >= 0) & (relation[0] != relation[2] or (row != col) & ends.is_unique)
            row, col, weight = row[kept], col[kept], None if weight is None else weight[kept]
            row, col = (row, col) if relation[0] == layout.target else (col, row)
        edges[relation] = matrix(row, col, weight, shape)
    return Network(nodes, edges)


def surroundings(graph: HetGraph, network: Network | None = None) -> NDArray[np.uint64]:
    """For each document, a hash of the texts, vectors and further edges of the nodes that it is joined to."""
    hashes, layout = np.zeros(graph.num_docs, np.uint64), graph.schema.layout
    for path in layout.paths if layout else ():
        if layout and len(path) == 1 and (edge := layout.edge_along(path)) in graph.edge_types:
            network = network or network_of(graph)
            theirs = network.surroundings(layout, path[0])
            row, col = graph[edge].edge_index.cpu().numpy()
            np.add.at(hashes, row[col < len(theirs)], theirs[col[col < len(theirs)]])
    return hashes


def shown_texts(graph: HetGraph, rows: NDArray[np.integer] | None = None) -> NDArray[np.object_]:
    """The text to show a reader for each document, or for these rows.

    It is the document's own text, and then that of a few nodes that it is joined to, each on its own line.
    """
    rows = np.arange(graph.num_docs) if rows is None else np.asarray(rows)
    texts, layout = graph["doc"].text[rows], graph.schema.layout
    if layout is None:
        return texts
    if "text" in layout.gathered:
        texts = np.array([_few(text.split(PASSAGE), str) for text in texts], object)
    for path in layout.paths:
        edge, name = layout.edge_along(path), end_of(path)
        is_gathered = "text" in layout.gathered and path == layout.source
        if len(path) == 1 and not is_gathered and edge in graph.edge_types and "text" in graph[edge[2]]:
            found = graph.matrix(edge).rows(torch.as_tensor(rows, device=graph.device))
            parts = np.split(graph[edge[2]].text[found.col.cpu().numpy()], found.starts[1:-1].tolist())
            theirs = (_few([*filter(None, part)], f"{name}: ".__add__) for part in parts)
            texts = np.array([f"{own}\n{more}".strip() for own, more in zip(texts, theirs, strict=False)], object)
    return texts


def _few(texts: list[str], line: Callable[[str], str]) -> str:
    limit = SHOWN_CHARACTERS if len(texts) > 1 else None
    lines = [line(" ".join(text[:limit].split())) for text in texts[:SHOWN_TEXTS]]
    return "\n".join(lines + [f"(and {len(texts) - SHOWN_TEXTS} more)"] * (len(texts) > SHOWN_TEXTS))
