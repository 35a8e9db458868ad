"""Rename an export's node and edge types to what the user called them, and back."""

from dataclasses import asdict

import torch
from torch import Tensor
from torch_geometric.data import HeteroData

from hetnet.graph.keys import EdgeType, backwards
from hetnet.graph.table.layout import Layout


def with_own_names(data: HeteroData, layout: Layout) -> HeteroData:
    """The export under the layout's names. A further column that leads to a type is joined to that type's nodes."""
    types, named = _type_names(layout, [*data.node_types]), HeteroData()
    for key, store in data.node_items():
        if key not in _aliases(layout):
            named[types.get(key, key)].update(store)
    relations = _relation_names(layout, types)
    for edge, store in data.edge_items():
        own, values = (
            relations.get(edge, (types.get(edge[0], edge[0]), edge[1], types.get(edge[2], edge[2]))),
            {**store},
        )
        if own[0] == own[2] == layout.target and {edge[0], edge[2]} & _aliases(layout).keys():
            index, size = values["edge_index"], data["doc"].num_nodes
            kept = (index[0] != index[1]) & (index < size).all(0)  # Such a column also holds each document's own id.
            values = {name: value[:, kept] if name == "edge_index" else value[kept] for name, value in values.items()}
        named[own].update(values)
    named.leaf_ids, named._hetnet = data.leaf_ids, data._hetnet | {"layout": asdict(layout), "types": types}
    return named


def with_graph_names(named: HeteroData) -> HeteroData:
    """The inverse of `with_own_names`, with any changes that were made since."""
    layout, data = Layout.from_dict(named._hetnet["layout"]), HeteroData()
    types = {name: key for key, name in named._hetnet["types"].items()}
    relations = {own: edge for edge, own in _relation_names(layout, named._hetnet["types"]).items()}
    for name, store in named.node_items():
        data[types.get(name, name)].update(store)
    for column, name in _aliases(layout).items():
        if column in named._hetnet["shown"] and name in named.node_types:
            data[column].update({key: named[name][key] for key in ("node_id", "num_nodes") if key in named[name]})
    for own, store in named.edge_items():
        edge, values = relations.get(own, (types.get(own[0], own[0]), own[1], types.get(own[2], own[2]))), {**store}
        if own[0] == own[2] == layout.target and edge[2] in _aliases(layout):
            values = _with_loops(values, data["doc"].num_nodes)
        data[edge].update(values)
    for name, value in named.to_dict().get("_global_store", {}).items():
        data[name] = value
    return data


def _with_loops(values: dict[str, Tensor], size: int) -> dict[str, Tensor]:
    index = values["edge_index"]
    filled = {
        name: v.float().mean(0).to(v.dtype).expand(size, *v.shape[1:]) for name, v in values.items() if v is not index
    }
    loops = torch.arange(size, device=index.device).expand(2, -1)
    return {name: torch.cat([values[name], v]) for name, v in filled.items()} | {
        "edge_index": torch.cat([index, loops], 1)
    }


def _aliases(layout: Layout) -> dict[str, str]:
    """The node types of the columns that lead to a type which is in the graph under another name, with that type."""
    own = {"outside", *dict(layout.types).values()}
    return {column: r[2] if r[0] == layout.target else r[0] for r, column in layout.columns if column not in own}


def _type_names(layout: Layout, present: list[str]) -> dict[str, str]:
    """The user's name for each node type, unless one of the graph's own types has it."""
    names = {"doc": layout.target} | {node_type: name for name, node_type in layout.types}
    return {key: key if name in {*present} - {*names, *_aliases(layout)} else name for key, name in names.items()}


def _relation_names(layout: Layout, types: dict[str, str]) -> dict[EdgeType, EdgeType]:
    """The user's edge type for each of the graph's, in both directions."""
    names, mirrors = {}, dict(layout.mirrors)
    for relation in layout.relations:
        edge, reverse = layout.edge_type(relation), mirrors.get(relation, backwards(relation))
        turned = edge[0] == "doc" and relation[0] != layout.target
        names[edge], names[backwards(edge)] = (reverse, relation) if turned else (relation, reverse)
    own = {name: types[layout.node_type(name)] for name in (layout.target, *dict(layout.types))}
    return {edge: (own[source], name, own[target]) for edge, (source, name, target) in names.items()}
