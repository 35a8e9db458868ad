"""Rename an export's node and edge types to what the user called them, and back."""

from dataclasses import asdict
from typing import Any

import torch
from torch import Tensor
from torch_geometric.data import HeteroData

from hetnet.graph.keys import EdgeType, backwards
from hetnet.graph.table.layout import Layout

type Values = dict[str, Tensor]


def with_own_names(data: HeteroData, layout: Layout) -> HeteroData:
    """The export under the layout's names. A further column that leads to a type is joined to that type's nodes."""
    types, aliases, named = _type_names(layout, [*data.node_types]), _aliases(layout), HeteroData()
    for key, store in data.node_items():
        if key not in aliases:
            named[types.get(key, key)].update(store)
    relations = _relation_names(layout, types)
    for edge, store in data.edge_items():
        values = {**store}
        if edge in relations:
            own, mirror, turned = relations[edge]
            if aliases.get(edge[2]) == layout.target:  # Such a column also holds each document's own id.
                index = values["edge_index"]
                values = _only(values, (index[0] != index[1]) & (index[1] < data["doc"].num_nodes))
            named[own].update(_flipped(values) if turned else values)
            named[mirror].update(values if turned else _flipped(values))
        elif backwards(edge) not in relations:
            named[types.get(edge[0], edge[0]), edge[1], types.get(edge[2], edge[2])].update(values)
    named.leaf_ids, named._hetnet = data.leaf_ids, data._hetnet | {"layout": asdict(layout), "types": types}
    return named


def with_graph_names(named: HeteroData) -> HeteroData:
    """The inverse of `with_own_names`, with any changes that were made since. Those to a mirror don't count."""
    layout, data = Layout.from_dict(named._hetnet["layout"]), HeteroData()
    types, aliases = {name: key for key, name in named._hetnet["types"].items()}, _aliases(layout)
    names = _relation_names(layout, named._hetnet["types"])
    relations = {own: (edge, turned) for edge, (own, _, turned) in names.items()}
    for name, store in named.node_items():
        data[types.get(name, name)].update(store)
    for column, name in aliases.items():
        if column in named._hetnet["shown"] and name in named.node_types:
            data[column].update({key: named[name][key] for key in ("node_id", "num_nodes") if key in named[name]})
    for own, store in named.edge_items():
        if own in relations and "edge_index" in store:
            edge, turned = relations[own]
            values = _flipped({**store}) if turned else {**store}
            is_loop = aliases.get(edge[2]) == layout.target
            data[edge].update(_with_loops(values, data["doc"].num_nodes) if is_loop else values)
        elif own not in (mirror for _, mirror, _ in names.values()):
            data[types.get(own[0], own[0]), own[1], types.get(own[2], own[2])].update(store)
    for name, value in named.to_dict().get("_global_store", {}).items():
        data[name] = value
    return data


def _flipped(values: Values) -> Values:
    return values | {"edge_index": values["edge_index"].flip(0)}


def _only(values: Values, kept: Tensor) -> Values:
    return {name: value[:, kept] if name == "edge_index" else value[kept] for name, value in values.items()}


def _with_loops(values: Values, size: int) -> Values:
    """Add an edge from each document to its own id, with the mean of the others' attributes."""
    joined: dict[str, Any] = {}
    for name, value in values.items():
        if name == "edge_index":
            joined[name] = torch.cat([value, torch.arange(size, device=value.device).expand(2, -1)], 1)
        else:
            joined[name] = torch.cat([value, value.float().mean(0).to(value.dtype).expand(size, *value.shape[1:])])
    return joined


def _aliases(layout: Layout) -> dict[str, str]:
    """The node types of the columns that lead to a type which is in the graph under another name, with that type."""
    own = {"outside", *dict(layout.types).values()}
    return {column: layout.other_end(relation) for relation, column in layout.columns if column not in own}


def _type_names(layout: Layout, present: list[str]) -> dict[str, str]:
    """The user's name for each node type, unless one of the graph's own types has it."""
    names = {"doc": layout.target} | {node_type: name for name, node_type in layout.types}
    return {key: key if name in {*present} - {*names, *_aliases(layout)} else name for key, name in names.items()}


def _relation_names(layout: Layout, types: dict[str, str]) -> dict[EdgeType, tuple[EdgeType, EdgeType, bool]]:
    """For each of the graph's edge types, the user's relation, its mirror, and whether it points the other way."""

    def named(relation: EdgeType) -> EdgeType:
        return types[layout.node_type(relation[0])], relation[1], types[layout.node_type(relation[2])]

    mirrors = dict(layout.mirrors)
    return {
        layout.edge_type(r): (named(r), named(mirrors.get(r, backwards(r))), r[2] == layout.target != r[0])
        for r in layout.relations
    }
