"""Import a graph that hetnet didn't make. Its documents become a table, so a model can take new ones as rows."""

import logging
from collections.abc import Collection
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch_geometric.data import HeteroData

from hetnet.errors import InputError, SupervisionError, listing, suggest
from hetnet.graph.build import build_graph
from hetnet.graph.hetgraph import HetGraph
from hetnet.graph.keys import ATTRIBUTES, EdgeType, backwards
from hetnet.graph.network.checks import Checked
from hetnet.graph.network.network import Matrix, Network, Nodes, matrix
from hetnet.graph.network.rooting import plan, rooted
from hetnet.graph.table.cells import as_text, fold
from hetnet.graph.table.corpus import check_vectors, join_text
from hetnet.graph.table.layout import Layout
from hetnet.graph.table.schema import Names, Schema, as_names, infer_schema
from hetnet.io.labels import Labels
from hetnet.io.labels.targets import read_targets
from hetnet.io.read import classes_for

logger = logging.getLogger("hetnet")

NODE_KEY = "node key"  # This attribute holds a networkx graph's keys, since a node's `name` may be its text.
CLASS_TYPES = ("label", "labels", "class", "classes")  # Edges to such nodes would leak the gold labels.
OWN_ATTRIBUTES = {"name", "num_nodes", "node_id", "role", *(name for _, name in ATTRIBUTES)}


def from_foreign(
    data: HeteroData,
    docs: str | None,
    labels: Labels | None,
    text: Names | None,
    x: str | bool | None,
    y: str | None,
    mask: str | None,
    metadata: Collection[str] | None,
) -> HetGraph:
    """Build a graph from the user's own PyG data. The arguments are those of `from_pyg`."""
    if docs is None:
        found = [key for key, store in data.node_items() if (y or "y") in store or len(data.node_types) == 1]
        if len(found) != 1:
            raise InputError(f"Which node type holds the documents? Name one of {listing(data.node_types)} (docs=).")
        docs = found[0]
    if docs not in data.node_types:
        raise InputError(f"The graph has no node type {docs!r}. {suggest(docs, data.node_types)}")
    chosen = _metadata_names(data, docs, metadata)
    types = [node_type for node_type in (docs, *chosen) if node_type in data.node_types]
    for name in as_names(text):
        if not any(name in data[node_type] for node_type in types):
            _attribute(data, docs, name)  # which raises
    texts = {kind: [name for name in as_names(text) or ("text",) if name in data[kind]] for kind in types}
    own_x = "x" if x is True or (x is None and "x" in data[docs]) else x
    vectors = {kind: "x" if x is not False and "x" in data[kind] else None for kind in types} | {docs: own_x or None}
    nodes = {kind: _nodes(data, kind, texts[kind], vectors[kind]) for kind in types}
    plain = [name for name in chosen if name not in nodes]
    columns = {name: list(_attribute(data, docs, name)) for name in (*texts[docs], *plain)}
    table = pd.DataFrame(
        {name: pd.Series(cells, dtype=object) for name, cells in (columns | {"id": nodes[docs].ids}).items()}
    )
    own = infer_schema(table, id="id", text=texts[docs], metadata=plain, vectors=True)
    edges, mirrors = _relations(data, nodes)
    if not (edges or texts[docs] or own_x):
        raise InputError(f"The {docs!r} nodes have no `text`, `x` or edges. Name their text (text=) or vectors (x=).")
    taxonomy, examples = _examples(data, docs, labels, y, mask)
    checked = Checked(Network(nodes, edges), docs, table, {docs: replace(own, vectors=bool(own_x))})
    schema = plan(checked, _column_names(edges, docs))
    assert schema.layout is not None
    schema = replace(schema, layout=(layout := replace(schema.layout, mirrors=tuple(mirrors.items()))))
    corpus = rooted(checked.network, table, schema, classes_for(taxonomy, None, False, False))
    graph = build_graph(replace(corpus, examples=examples))
    _keep_attributes(graph, data, layout, {"x", "y", "train_mask", y, mask, own_x})
    return graph


def _metadata_names(data: HeteroData, docs: str, metadata: Collection[str] | None) -> list[str]:
    if metadata is not None:
        return [name for name in as_names(metadata if isinstance(metadata, str) else list(metadata)) if name != docs]
    others = [node_type for node_type in data.node_types if node_type != docs]
    if classes := [node_type for node_type in others if fold(node_type) in CLASS_TYPES]:
        logger.warning("The node type %s is left out, as it seems to hold the classes.", listing(classes))
    return [node_type for node_type in others if node_type not in classes]


def _attribute(data: HeteroData, docs: str, name: str) -> NDArray[Any]:
    if name not in data[docs]:
        choices = [*data[docs].keys(), *data.node_types]
        raise InputError(f"The {docs!r} nodes have no attribute {name!r}. {suggest(name, choices)}")
    value = data[docs][name]
    if isinstance(value, Tensor):
        value = value.detach().cpu().to_dense()
        value = (value.float() if value.is_floating_point() and value.dtype != torch.float64 else value).numpy()
    elif not isinstance(value, np.ndarray):
        value = pd.Series(list(value), dtype=object).to_numpy()
    if len(value) != data[docs].num_nodes:
        raise InputError(f"{name!r} has {len(value):,} rows for {data[docs].num_nodes:,} nodes. Give one for each.")
    return value


def _names(data: HeteroData, node_type: str) -> NDArray[np.object_]:
    """Return the nodes' names if those are unique, and otherwise the nodes' numbers."""
    if (size := data[node_type].num_nodes) is None:
        raise InputError(f"The number of {node_type!r} nodes isn't known. Set data[{node_type!r}].num_nodes.")
    key = NODE_KEY if NODE_KEY in data[node_type] else "name"
    names = list(map(as_text, _attribute(data, node_type, key))) if key in data[node_type] else []
    return np.array(names if len(set(names) - {""}) == size else list(map(str, range(size))), dtype=object)


def _nodes(data: HeteroData, node_type: str, text: list[str], x: str | None) -> Nodes:
    ids = pd.Index(_names(data, node_type), dtype=object)
    cells = pd.DataFrame({name: pd.Series(list(_attribute(data, node_type, name)), dtype=object) for name in text})
    given = None if x is None else _attribute(data, node_type, x)
    if given is not None:
        given = check_vectors(
            given[:, None] if given.ndim == 1 and given.dtype != object else given, len(ids), f"{node_type!r} nodes"
        )
    return Nodes(ids, join_text(cells, Schema(tuple(text))) if text else None, given)


def _relations(data: HeteroData, nodes: dict[str, Nodes]) -> tuple[dict[EdgeType, Matrix], dict[EdgeType, EdgeType]]:
    """The edge types as matrices, without those that only mirror another; and for each mirrored type, its mirror."""
    edges: dict[EdgeType, Matrix] = {}
    mirrors = {}
    for edge, store in sorted(data.edge_items(), key=lambda item: item[0][1].startswith("rev_")):
        if {edge[0], edge[2]} <= nodes.keys() and "edge_index" in store:
            pairs, shape = store.edge_index.cpu().long().numpy(), (len(nodes[edge[0]].ids), len(nodes[edge[2]].ids))
            if ((pairs < 0) | (pairs >= np.array(shape)[:, None])).any():
                raise InputError(f"An edge of {edge} leads to a node that doesn't exist. Check num_nodes.")
            weight = store.edge_weight.detach().float().flatten().cpu().numpy() if "edge_weight" in store else None
            if weight is not None and (
                len(weight) != pairs.shape[1] or not (np.isfinite(weight) & (weight >= 0)).all()
            ):
                raise InputError(f"The edge_weight of {edge} can't be used. Give each edge one number from 0.")
            own = matrix(pairs[0], pairs[1], weight, shape)
            opposite = (other for other in edges if (other[2], other[0]) == (edge[0], edge[2]) and other not in mirrors)
            mirrored = next((o for o in opposite if o == backwards(edge) or not (own != edges[o].T).nnz), None)
            if mirrored is None:
                edges[edge] = own
            else:
                mirrors[mirrored] = edge
    return edges, mirrors


def _column_names(edges: Collection[EdgeType], docs: str) -> dict[EdgeType, str]:
    """A column is named after the other type, and also after the relation if several lead there."""
    ends = {edge: edge[2] if edge[0] == docs else edge[0] for edge in edges if docs in (edge[0], edge[2])}
    names = {edge: end if [*ends.values()].count(end) == 1 else f"{end}_{edge[1]}" for edge, end in ends.items()}
    return names | dict.fromkeys([edge for edge, end in ends.items() if end == docs][:1], "links")


def _examples(
    data: HeteroData, docs: str, labels: Labels | None, y: str | None, mask: str | None
) -> tuple[Any, list[tuple[int, int]]]:
    """Return the taxonomy, and the (row, class) pairs under the mask. Labels outside the mask are never read."""
    store, rows, cells = data[docs], np.arange(0), list[Any]()
    if y or mask or {"y", "train_mask"} <= set(store):
        marked, given = _attribute(data, docs, mask or "train_mask"), _attribute(data, docs, y or "y")
        if marked.ndim != 1:
            raise InputError(f"The mask has shape {marked.shape}. Choose one split, such as train_mask[:, 0].")
        rows = np.flatnonzero([as_text(cell).lower() in ("true", "1") for cell in marked])
        several = given.ndim == 2 and given.shape[1] > 1
        cells = [np.flatnonzero(cell).tolist() if several else cell for cell in given[rows]]
    elif labels is None:
        raise SupervisionError(f"There are no classes. Name them (labels=), or give {docs!r} `y` and `train_mask`.")
    elif "y" in store:
        logger.warning("No label in `y` is used, since no `train_mask` marks the examples.")
    flat = [(row, value) for row, cell in zip(rows.tolist(), cells, strict=True) for value in np.ravel(cell).tolist()]
    targets = read_targets([value for _, value in flat], labels)
    return targets.taxonomy, sorted({(row, c) for (row, _), c in zip(flat, targets.classes, strict=True) if c >= 0})


def _keep_attributes(graph: HetGraph, data: HeteroData, layout: Layout, taken: Collection[Any]) -> None:
    """Copy the tensors that no step reads, such as `val_mask` and `edge_attr`, so that an export has them again."""
    for name in (layout.target, *dict(layout.types)):
        own = (
            {*OWN_ATTRIBUTES, *taken} if name == layout.target else {"x", "name", "role", "node_id", "features", "text"}
        )
        for key, value in data[name].items():
            if isinstance(value, Tensor) and key not in own and value.shape[:1] == (data[name].num_nodes,):
                graph[layout.node_type(name)][key] = value.cpu()
    for relation in layout.relations:
        store, edge = data[relation], layout.edge_type(relation)
        given = {k: v for k, v in store.items() if isinstance(v, Tensor) and k not in ("edge_index", "edge_weight")}
        if not (given := {k: v for k, v in given.items() if v.shape[:1] == (store.num_edges,)}) or not store.num_edges:
            continue
        ours, theirs = graph[edge].edge_index, store.edge_index.cpu().long()
        ours = ours.flip(0) if edge[0] == "doc" and relation[0] != layout.target else ours
        keys, order = (theirs[0] << 32 | theirs[1]).sort(stable=True)
        place = order[torch.searchsorted(keys, ours[0] << 32 | ours[1]).clamp_max(len(keys) - 1)]
        graph[edge].update({key: value.cpu()[place] for key, value in given.items()})
