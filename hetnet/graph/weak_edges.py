"""Weak labels as the edges of a graph, and how the final labels bear them out."""

from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from hetnet.errors import InputError
from hetnet.graph.hetgraph import HetGraph, positions
from hetnet.graph.keys import WEAK
from hetnet.graph.table.schema import OWN_SOURCES
from hetnet.graph.table.votes import NO_VOTES, Votes


def set_votes(graph: HetGraph, votes: Votes) -> None:
    """Set the `labeller` nodes and the weak labels' edges. Without any source, the graph gets neither."""
    if not votes.names:
        return
    if "labeller" in graph.roles:
        raise InputError(
            "Weak labels need the node type 'labeller', which a metadata column has here. "
            "Read the documents anew with hetnet.read, which renames that column's nodes, and fit on those."
        )
    graph.add_nodes("labeller", list(votes.names))
    graph.add_edges(WEAK, np.stack([votes.row, votes.label]))
    graph[WEAK].labeller = torch.as_tensor(votes.source.copy(), dtype=torch.long, device=graph.device)


def votes_in(graph: HetGraph) -> Votes:
    """The graph's weak labels. Raises if an edit has left an edge without its labeller."""
    if WEAK not in graph.edge_types:
        return NO_VOTES
    row, label = graph[WEAK].edge_index.cpu().numpy()
    names = tuple(graph["labeller"].get("name", ())) if "labeller" in graph.node_types else ()
    source = graph[WEAK].get("labeller") if len(row) else torch.zeros(0, dtype=torch.long)
    fits = isinstance(source, Tensor) and source.shape == row.shape and source.dtype == torch.long
    if not fits or ((source < 0) | (source >= len(names))).any():
        raise InputError(
            f"Each of the {len(row):,} edges {WEAK} needs a `labeller`: the index of one of the {len(names):,} named "
            "nodes of that type. Set it together with the edges, and leave out transforms that drop those nodes."
        )
    if len({*names, *OWN_SOURCES}) < len(names) + len(OWN_SOURCES):
        raise InputError("The labellers need distinct names other than 'model' and 'example'. Rename those nodes.")
    return Votes(row, label, source.cpu().numpy(), names)


def record_of(graph: HetGraph) -> dict[str, Any]:
    """For a fitted graph, each labeller's `source`, `documents`, `accuracy` and number of `overruled` documents."""
    docs, count, (row, label) = graph["doc"], graph["labeller"].num_nodes, graph[WEAK].edge_index
    # A label stands if it is on one of the document's paths, or if the model only stopped at a class above it.
    final = docs.label[row]
    stands = _is_within(graph, final, label) | _is_within(graph, label, final) | (label == docs.path[row].T).any(0)
    pairs = row * count + graph[WEAK].labeller
    documents, upheld = ((some.unique() % count).bincount(minlength=count) for some in (pairs, pairs[stands]))
    accuracy = graph["labeller"].get("accuracy", torch.full((count,), torch.nan, device=graph.device))
    numbers = {"documents": documents, "accuracy": accuracy.detach().float(), "overruled": documents - upheld}
    return {"source": graph.names("labeller"), **numbers}


def credited(graph: HetGraph, sources: pd.Index, accuracy: Tensor) -> Tensor:
    """For each document but the examples, the most accurate of the `sources` that its label agrees with, or -1."""
    docs = graph["doc"]
    if WEAK not in graph.edge_types:
        return torch.full_like(docs.label, -1)
    row, label = graph[WEAK].edge_index
    source = torch.as_tensor(positions(sources, graph["labeller"].name), device=graph.device)[graph[WEAK].labeller]
    agrees = (source >= 0) & (docs.confidence[row] < 1) & _is_within(graph, docs.label[row], label)
    order = accuracy.nan_to_num(-1).argsort(descending=True, stable=True)
    best = torch.full_like(docs.label, len(order))
    best.scatter_reduce_(0, row[agrees], order.argsort()[source[agrees]], "amin")
    return torch.cat([order, order.new_full((1,), -1)])[best]


def _is_within(graph: HetGraph, lower: Tensor, upper: Tensor) -> Tensor:
    """Whether each class equals its counterpart or lies below it. The label -1 does neither."""
    return (lower >= 0) & (upper >= 0) & (graph.ancestry().at(lower.clamp_min(0), upper.clamp_min(0)) > 0)
