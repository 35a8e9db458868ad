"""To and from networkx, and to GraphML."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any
from xml.sax.saxutils import escape

import networkx as nx
import numpy as np
import pandas as pd
import torch
from torch import Tensor
from torch_geometric.data import HeteroData

from hetnet.errors import InputError
from hetnet.graph.hetgraph import HetGraph
from hetnet.graph.table.cells import as_text
from hetnet.graph.table.schema import Names
from hetnet.io.convert.foreign import NODE_KEY, from_foreign
from hetnet.io.convert.round_trip import graph_of, named_types, origin_of, restore
from hetnet.io.files import escaped, kind_of, writing_text
from hetnet.io.labels import Labels
from hetnet.methods.base import Method
from hetnet.storage.paths import PathLike, as_path

NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
VECTORS = ("x", "h", "z")  # Operators expect these attributes as float32.
NODE_KEYS = {**dict.fromkeys(["type", "name", "label", "text", "predicted"], "string"), "confidence": "double"}
GRAPHML_HEADER = [
    '<?xml version="1.0" encoding="utf-8"?>\n<graphml xmlns="http://graphml.graphdrawing.org/xmlns">\n',
    *(f'<key id="{key}" for="node" attr.name="{key}" attr.type="{kind}"/>\n' for key, kind in NODE_KEYS.items()),
    '<key id="r" for="edge" attr.name="type" attr.type="string"/>\n',
    '<key id="w" for="edge" attr.name="weight" attr.type="double"/>\n<graph edgedefault="directed">\n',
]


def to_networkx(source: HetGraph | Method, *, words: bool = True) -> "nx.MultiDiGraph[Any]":
    """Export a graph as a `MultiDiGraph` whose nodes are `(type, name)` pairs.

    Nodes have `type`, `name`, `node_id` and their own attributes, such as `text` and operators' results.
    Edges have `type`, `edge_id` and, where the graph has one, `weight`.

    Args:
        source: A graph, or a fitted model, whose graph holds every operator's results.
        words: Whether to include the word nodes, which have most of a graph's edges.
    """
    graph = graph_of(source, words)
    nodes, edges = named_types(graph, words)
    network = nx.MultiDiGraph(hetnet=origin_of(graph, [*nodes, *edges]))
    keys = {node_type: [(node_type, name) for name in graph[node_type].name] for node_type in nodes}
    for node_type in nodes:
        rows = _rows(graph[node_type], len(keys[node_type]), node_type, "node_id")
        network.add_nodes_from(zip(keys[node_type], rows, strict=True))
    for edge in edges:
        values = {"weight" if name == "edge_weight" else name: value for name, value in graph[edge].items()}
        tails, heads = values.pop("edge_index").tolist()
        for tail, head, row in zip(tails, heads, _rows(values, len(tails), edge[1], "edge_id"), strict=True):
            network.add_edge(keys[edge[0]][tail], keys[edge[2]][head], **row)
    return network


def from_networkx(
    network: "nx.Graph[Any]",
    docs: str | None = None,
    *,
    labels: Labels | None = None,
    text: Names | None = None,
    x: str | bool | None = None,
    y: str | None = None,
    mask: str | None = None,
    metadata: Collection[str] | None = None,
    type: str = "type",
) -> HetGraph:
    """Import your own networkx graph, or an export of `to_networkx` with the changes that were made to it since.

    `docs`, `labels`, `text`, `x`, `y`, `mask` and `metadata` are as in `from_pyg`, and apply only to your own graph.

    Args:
        network: Any networkx graph. In your own, a node's key is its name.
        type: The attribute that holds the type of each node and edge. Nodes without it are documents.
    """
    if not isinstance(network, nx.Graph):
        raise InputError(f"`from_networkx` takes a networkx graph, not {network.__class__.__name__}.")
    options: dict[str, Any] = {"labels": labels, "text": text, "x": x, "y": y, "mask": mask, "metadata": metadata}
    origin = network.graph.get("hetnet")
    nodes, edges, data = defaultdict(list), defaultdict(list), HeteroData()
    for key, row in network.nodes(data=True):
        paired = origin and isinstance(key, tuple) and len(key) == 2  # A node from add_edge has only its key.
        nodes[as_text(row.get(type)) or (as_text(key[0]) if paired else docs or "doc")].append((key, row))
    places: dict[Any, tuple[str, int]] = {}
    for node_type, members in nodes.items():
        if origin:
            members.sort(key=lambda member: member[1].get("node_id", -1))
        places |= {key: (node_type, place) for place, (key, _) in enumerate(members)}
        data[node_type].update(_columns([row for _, row in members], {type, *(("name", "text") if origin else ())}))
        data[node_type].num_nodes = len(members)
        if not origin:
            data[node_type][NODE_KEY] = [k[1:] if isinstance(k, tuple) and k[0] == node_type else k for k, _ in members]
        elif not isinstance(data[node_type].get("node_id"), Tensor):
            data[node_type].pop("node_id", None)
            data[node_type].name = [as_text(k[1:] if isinstance(k, tuple) else k) for k, _ in members]
    for tail, head, row in network.edges(data=True):
        ends = (places[tail], places[head]) if network.is_directed() else sorted((places[tail], places[head]))
        edges[ends[0][0], as_text(row.get(type)) or "to", ends[1][0]].append((ends[0][1], ends[1][1], row))
    for edge, found in edges.items():
        found.sort(key=lambda member: member[2].get("edge_id", np.inf))
        data[edge].edge_index = torch.tensor([[tail for tail, _, _ in found], [head for _, head, _ in found]])
        data[edge].update(_columns([row for _, _, row in found], {type, "edge_id", "weight"}))
        if any("weight" in row for _, _, row in found):
            data[edge].edge_weight = torch.tensor([row.get("weight", 1) for _, _, row in found], dtype=torch.float32)
    if not origin:
        return from_foreign(data, docs, **options)
    if not network.is_directed():
        raise InputError("This export has lost its edges' directions. Give the directed graph.")
    return restore(data, origin, docs, options)


def write_graphml(source: HetGraph | Method, path: PathLike, *, words: bool = True) -> None:
    """Write the nodes and edges as GraphML, for Gephi, Cytoscape or igraph.

    Nodes have `type`, `name` and `label`, which those programs display. Documents have `text` and, in a fitted graph,
    `predicted` and `confidence`. Edges have `type` and `weight`. A character that XML forbids becomes U+FFFD.

    Args:
        source: A graph, or a fitted model.
        path: The file to write, whose name ends in `.graphml` or `.graphml.gz`.
        words: Whether to include the word nodes.
    """
    path = as_path(path)
    if kind_of(path) != ".graphml":
        raise InputError(f"Can't write GraphML to {path}. End its name in .graphml.")
    graph = graph_of(source, words)
    nodes, edges = named_types(graph, words)
    ids = {key: [_xml(f"{key}:{escaped(name)}") for name in graph[key].name] for key in nodes}
    with writing_text(path) as file:
        file.writelines(GRAPHML_HEADER)
        for node_type in nodes:
            columns = _graphml_attributes(graph, node_type)
            for id, *cells in zip(ids[node_type], *columns.values(), strict=True):
                pairs = [("type", node_type), *zip(columns, cells, strict=True)]
                content = "".join(f'<data key="{key}">{_xml(str(cell))}</data>' for key, cell in pairs if cell != "")
                file.write(f'<node id="{id}">{content}</node>\n')
        for edge in edges:
            matrix, tails, heads = graph.matrix(edge), ids[edge[0]], ids[edge[2]]
            relation = f'<data key="r">{_xml(edge[1])}</data><data key="w">'
            for i, j, weight in zip(matrix.row.tolist(), matrix.col.tolist(), matrix.weight.tolist(), strict=True):
                file.write(f'<edge source="{tails[i]}" target="{heads[j]}">{relation}{weight:.7g}</data></edge>\n')
        file.write("</graph>\n</graphml>\n")


def _rows(store: Mapping[str, Any], size: int, kind: str, counter: str) -> Iterator[dict[str, Any]]:
    """Yield a dictionary for each node or edge, with its row of every attribute that has one row for each."""
    columns: dict[str, Any] = {"type": [kind] * size, counter: range(size)}
    for name, value in store.items():
        value = value.detach().cpu().numpy().copy() if isinstance(value, Tensor) else value
        if isinstance(value, np.ndarray) and value.shape[:1] == (size,):
            columns[name] = value.tolist() if value.ndim == 1 else value
    return (dict(zip(columns, cells, strict=True)) for cells in zip(*columns.values(), strict=True))


def _columns(rows: Sequence[Mapping[str, Any]], skipped: Collection[str]) -> dict[str, Any]:
    """Invert `_rows`. An attribute becomes a tensor if all its rows are numbers of one shape, or else objects."""
    columns: dict[str, Any] = {}
    for name in dict.fromkeys(name for row in rows for name in row if name not in skipped):
        cells = [row.get(name) for row in rows]
        try:
            array = torch.from_numpy(np.array(cells) if not isinstance(cells[0], str) else np.array([None]))
            single = array.float() if array.dtype == torch.float64 else array
            exact = ((single == array) | array.isnan()).all()  # Exported float32 numbers come back exactly.
            columns[name] = single if exact or name in VECTORS else array
        except (TypeError, ValueError):
            columns[name] = pd.Series(cells, dtype=object).to_numpy()
    return columns


def _graphml_attributes(graph: HetGraph, node_type: str) -> dict[str, Any]:
    store, classes = graph[node_type], graph.taxonomy
    columns = {"name": store.name, "label": [c.name for c in classes.labels] if node_type == "label" else store.name}
    if node_type == "doc":
        columns["text"] = store.text
        if "confidence" in store:
            columns["predicted"] = np.array([*classes.ids, ""], dtype=object)[store.label.cpu().numpy()]
            columns["confidence"] = [round(value, 4) for value in store.confidence.tolist()]
    return columns


def _xml(text: str) -> str:
    return escape(NOT_XML.sub("\ufffd", text), {'"': "&quot;", "\r": "&#13;"})
