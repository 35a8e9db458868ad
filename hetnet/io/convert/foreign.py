"""Import a graph that hetnet didn't make. It goes through a table, so a model can take new documents as rows."""

import logging
from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch_geometric.data import HeteroData

from hetnet.errors import InputError, SupervisionError, listing, suggest
from hetnet.graph.hetgraph import HetGraph
from hetnet.graph.keys import LABELLED, EdgeType, backwards
from hetnet.graph.table.cells import as_text, fold
from hetnet.graph.table.schema import RESERVED, Names, as_names
from hetnet.io.labels import Labels
from hetnet.io.labels.targets import read_targets
from hetnet.io.read import read

logger = logging.getLogger("hetnet")

Edges = dict[EdgeType, NDArray[np.int64]]

NODE_KEY = "node key"  # This attribute holds a networkx graph's keys, since a node's `name` may be its text.
CLASS_TYPES = ("label", "labels", "class", "classes")  # Edges to such nodes would leak the gold labels.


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
    store = data[docs]
    text = as_names(text) or ("text",) * ("text" in store)
    x = "x" if x is True or (x is None and "x" in store) else x
    if not (text or x):
        raise InputError(f"The {docs!r} nodes have neither `text` nor `x`. Name their text (text=) or vectors (x=).")
    chosen = _metadata_names(data, docs, metadata)
    names = {node_type: _names(data, node_type) for node_type in (docs, *chosen) if node_type in data.node_types}
    plain = [name for name in chosen if name not in names]
    columns = {name: list(_attribute(data, docs, name)) for name in (*text, *plain)} | {"id": list(names[docs])}
    roles: dict[str, Any] = dict.fromkeys(plain)
    edges: Edges = {}
    for edge, own in data.edge_items():
        if {edge[0], edge[2]} <= names.keys() and "edge_index" in own:
            pairs = edges[edge] = own.edge_index.cpu().long().numpy()
            if ((pairs < 0) | (pairs >= [[len(names[edge[0]])], [len(names[edge[2]])]])).any():
                raise InputError(f"An edge of {edge} leads to a node that doesn't exist. Check num_nodes.")
    if weighted := [edge[1] for edge in edges if docs in (edge[0], edge[2]) and "edge_weight" in data[edge]]:
        logger.warning("The weights of the edges %s are left out: metadata and links count alike.", listing(weighted))
    joined, targets = _document_edges(edges, docs), {}
    for (_, relation, target), pairs in joined.items():
        alone = sum(edge[2] == target for edge in joined) == 1
        column = "links" if target == docs else target if alone else f"{target}_{relation}"
        while column in columns and column not in targets:
            column += "_value"
        targets[column], cells = target, columns.setdefault(column, [[] for _ in names[docs]])
        for row, name in zip(pairs[0].tolist(), names[target][pairs[1]], strict=True):
            cells[row].append(name)
        if target != docs:
            roles[column] = "local" if max(map(len, cells)) > 1 else "global"
    taxonomy, examples = _examples(data, docs, labels, y, mask)
    links = next((column for column, target in targets.items() if target == docs), None)
    vectors = _attribute(data, docs, x) if x else None
    table = pd.DataFrame({name: pd.Series(cells, dtype=object) for name, cells in columns.items()})
    graph = read(table, id="id", text=text, metadata=roles, links=links, labels=taxonomy, vectors=vectors)
    graph.add_edges(LABELLED, np.array(examples).T)
    _add_other_nodes(graph, data, names, targets, {e: pairs for e, pairs in edges.items() if docs not in (e[0], e[2])})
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


def _document_edges(edges: Edges, docs: str) -> Edges:
    """Collect the edges that touch documents, pointing away from them. Reversed copies of a type are dropped."""
    found: Edges = {}
    for edge, pairs in edges.items():
        if docs not in (edge[0], edge[2]) or (edge[1].startswith("rev_") and backwards(edge) in edges):
            continue
        edge, pairs = (edge, pairs) if edge[0] == docs else (edge[::-1], pairs[::-1])
        pairs = np.stack(np.divmod(np.unique(pairs[0] << 32 | pairs[1]), 1 << 32))
        if not any(other[2] == edge[2] and np.array_equal(pairs, known) for other, known in found.items()):
            found[edge] = np.concatenate([found.get(edge, pairs[:, :0]), pairs], axis=1)
    return found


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


def _add_other_nodes(
    graph: HetGraph, data: HeteroData, names: dict[str, NDArray[np.object_]], targets: dict[str, str], edges: Edges
) -> None:
    """Add what a table can't hold: the order and features of the other nodes, and the edges among them."""
    columns = {c.node_type: targets[c.name] for c in graph.schema.metadata if c.name in targets}
    for node_type, source in columns.items():
        row, col = graph["doc", "has", node_type].edge_index
        col = torch.as_tensor(pd.Index(names[source]).get_indexer(graph.names(node_type)))[col]
        order = (row * len(names[source]) + col).argsort()
        graph.add_edges(("doc", "has", node_type), torch.stack([row, col])[:, order])
    new_types = {source: node_type for node_type, source in reversed(columns.items())}
    for source in [node_type for node_type in list(names)[1:] if node_type not in new_types]:
        new_types[source] = f"{source}_value" if source in (*RESERVED, *graph.node_types) else source
    for node_type, source in (columns | {home: source for source, home in new_types.items()}).items():
        graph.add_nodes(node_type, names[source])
        if isinstance(features := data[source].get("x"), Tensor):  # As `x`, they would pass for text vectors.
            graph[node_type].features = features.cpu()
    for (source, relation, target), pairs in edges.items():
        weight = data[source, relation, target].get("edge_weight")
        graph.add_edges((new_types[source], relation, new_types[target]), pairs, weight)
