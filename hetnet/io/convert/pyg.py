"""To and from PyTorch Geometric's plain `HeteroData`."""

import os
from collections.abc import Collection
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F
from torch_geometric.data import Data, HeteroData

from hetnet import ops
from hetnet.errors import InputError
from hetnet.graph.hetgraph import HetGraph
from hetnet.graph.keys import LABELLED, LEVELS, METAPATH, backwards, is_among
from hetnet.graph.table.schema import Names
from hetnet.io.convert.foreign import from_foreign
from hetnet.io.convert.own_names import with_graph_names, with_own_names
from hetnet.io.convert.round_trip import Store, graph_of, named_types, origin_of, restore
from hetnet.io.labels import Labels
from hetnet.methods.base import Method
from hetnet.ops.maths import present
from hetnet.ops.utils.edge_types import edges_of, node_types
from hetnet.ops.utils.examples import example_leaves


def to_pyg(
    source: HetGraph | Method,
    *,
    words: bool = True,
    encoder: str | os.PathLike[str] | None = "auto",
    own_names: bool = True,
) -> HeteroData:
    """Export a graph as a `HeteroData` of tensors alone, on which a stock GNN under `to_hetero` trains as it is.

    Every edge type has `edge_weight` and a reversed type named `rev_...`. Every node type has `node_id`, which is its
    index in the graph, and features `x` of one width. Nodes without features get the mean of their neighbours'.
    `doc.train_mask` marks the examples that name one leaf, and `doc.y` is that leaf's index in `data.leaf_ids`, or -1.
    The examples aren't exported as edges, since a GNN would learn to read its targets from them.

    Args:
        source: A graph, or a fitted model, whose graph holds every operator's results.
        words: Whether to include the word nodes.
        encoder: The sentence encoder for the documents' features, unless they have `x`. None embeds the edges instead.
        own_names: Whether a graph of several tables, or from `from_pyg`, is exported with the names that its node
            types and relations came with. Nodes that were given vectors then have those as `x`, in their own width.
    """
    graph = graph_of(source, words)
    edges = [edge for edge in named_types(graph, words)[1] if graph[edge].num_edges]
    edges = [edge for edge in edges if edge not in (LABELLED, backwards(LABELLED))]
    layout = graph.schema.layout if own_names else None
    edges = [edge for edge in edges if not is_among(edge, (METAPATH, LEVELS), {})]
    nodes = list(dict.fromkeys(["doc", *node_types(edges), *(dict(layout.types).values() if layout else ())]))
    data, added = HeteroData(), list[tuple[Store, str]]()

    def add(key: Store, **values: Tensor) -> None:
        data[key].update(values)
        added.extend((key, name) for name in values)

    for key in (*nodes, *edges):
        data[key].update({name: value for name, value in graph[key].items() if isinstance(value, Tensor)})
    for node_type in nodes:
        data[node_type].num_nodes = graph[node_type].num_nodes
        add(node_type, node_id=torch.arange(graph[node_type].num_nodes, device=graph.device))
    for edge in edges:
        if "edge_weight" not in data[edge]:
            add(edge, edge_weight=torch.ones(graph[edge].num_edges, device=graph.device))
        if backwards(edge) not in edges:
            add(backwards(edge), edge_index=data[edge].edge_index.flip(0), edge_weight=data[edge].edge_weight)
    for node_type, x in _features(graph, data, encoder).items():
        given = data[node_type].pop("features") if layout and "features" in data[node_type] else None
        add(node_type, x=x if given is None else given)
    y = _targets(graph)
    add("doc", y=y, train_mask=y >= 0)
    data.leaf_ids = [graph.taxonomy.ids[leaf] for leaf in graph.taxonomy.leaves]
    # PyG copies and saves a private attribute, but neither prints it nor moves it with every batch.
    data._hetnet = origin_of(graph, [*nodes, *edges], [*added, ("", "leaf_ids")])
    return with_own_names(data, layout) if layout else data


def from_pyg(
    data: HeteroData | Data,
    docs: str | None = None,
    *,
    labels: Labels | None = None,
    text: Names | None = None,
    x: str | bool | None = None,
    y: str | None = None,
    mask: str | None = None,
    metadata: Collection[str] | None = None,
) -> HetGraph:
    """Import your own PyG data, or an export of `to_pyg` with the changes that were made to it since.

    In your own data, the node types next to the documents become metadata, and edges between documents become links.
    All other nodes, edges, features, weights and masks are kept too. The documents need no text or features of their
    own. The options apply only to your own data.

    Args:
        data: A `HeteroData`, or a `Data` whose nodes are all documents.
        docs: The node type that holds the documents; by default the only type, or the only one with `y`.
        labels: The classes, as `read_labels` takes them. Numbers in `y` count their leaves from 0.
        text: The attributes with the text of any node type; by default `text`, where there is one.
        x: The attribute with the documents' vectors; by default `x`, if they have it. False uses no type's `x`.
        y: The attribute with the documents' labels; by default `y`. Only the labels under the mask are read.
        mask: The attribute that marks the examples; by default `train_mask`.
        metadata: The node types and document attributes to use as metadata; by default every node type.
    """
    if isinstance(data, HetGraph):
        return data
    if not isinstance(data, HeteroData | Data):
        kind = type(data).__name__
        raise InputError(f"`from_pyg` takes a HeteroData or a Data, not {kind}. Of a data set, give [0].")
    if any("adj_t" in store and "edge_index" not in store for store in data.edge_stores):
        raise InputError("The edges have no edge_index. Convert the graph before ToSparseTensor.")
    options: dict[str, Any] = {"labels": labels, "text": text, "x": x, "y": y, "mask": mask, "metadata": metadata}
    if (origin := getattr(data, "_hetnet", None)) is None:
        return from_foreign(data if isinstance(data, HeteroData) else _typed(data, docs or "doc"), docs, **options)
    if "layout" in origin:
        data, docs = with_graph_names(data), "doc" if docs == origin["layout"]["target"] else docs
    graph = restore(data, origin, docs, options)
    if {"y", "train_mask"} <= set(data["doc"]):
        _follow_targets(graph, data["doc"].y.where(data["doc"].train_mask, -1))
    return graph


def _typed(data: Data, docs: str) -> HeteroData:
    typed = HeteroData({docs: {name: value for name, value in data.items() if not name.startswith("edge_")}})
    typed[docs].num_nodes = data.num_nodes
    if data.edge_index is not None:
        typed[docs, "to", docs].edge_index = data.edge_index
    return typed


def _features(graph: HetGraph, data: HeteroData, encoder: str | os.PathLike[str] | None) -> dict[str, Tensor]:
    if "x" in graph["doc"]:
        own, name = graph, "x"
    elif encoder is not None:
        own, name = ops.Encode(encoder=encoder)(graph), "x"
    else:
        forward = [edge for edge in data.edge_types if not edge[1].startswith("rev_")]
        own, name = ops.EmbedNodes(edges=dict.fromkeys(forward, 1), centre=True)(data), "z"
    features = {"doc": own["doc"][name].float()}
    width = features["doc"].shape[1]
    while waiting := [node_type for node_type in data.node_types if node_type not in features]:
        near = [edge for edge in data.edge_types if edge[0] in waiting and edge[2] in features]
        for node_type in dict.fromkeys(edge[0] for edge in near) or waiting:
            x = features["doc"].new_zeros(data[node_type].num_nodes, width)
            x = sum((edges_of(data, e).normalised() @ features[e[2]] for e in near if e[0] == node_type), x)
            given = own[node_type].get(name) if node_type in own.node_types else None
            if given is not None and given.shape == x.shape:
                x = given.float().where(present(given)[:, None], x)
            features[node_type] = F.normalize(x, dim=1)
    return features


def _targets(graph: HetGraph) -> Tensor:
    rows, allowed = example_leaves(graph)
    y = torch.full((graph.num_docs,), -1, device=graph.device)
    return y.index_put_((rows,), allowed.long().argmax(1).where(allowed.sum(1) == 1, -1))


def _follow_targets(graph: HetGraph, y: Tensor) -> None:
    """Update the examples wherever the user has changed `y` or the mask."""
    if (y >= len(graph.leaves)).any():
        raise InputError(f"`y` goes up to {int(y.max())}, but there are {len(graph.leaves)} leaves. Count them from 0.")
    if (changed := y.clamp_min(-1) != _targets(graph)).any():
        before, rows = graph[LABELLED].edge_index, (changed & (y >= 0)).nonzero()[:, 0]
        index = torch.cat([before[:, ~changed[before[0]]], torch.stack([rows, graph.leaves[y[rows]]])], 1)
        graph.add_edges(LABELLED, index[:, index[0].argsort(stable=True)])
