"""What an explanation leaves out in turn in a graph of several tables: the nodes that a document reaches."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch

from hetnet.graph.hetgraph import HetGraph
from hetnet.graph.table.columns import Column
from hetnet.graph.table.corpus import Corpus
from hetnet.graph.table.layout import PASSAGE, end_of
from hetnet.graph.table.schema import Schema

MOST_REACHED = 16  # nodes of each type that are left out in turn
SHOWN_CHARACTERS = 60


class Reached(NamedTuple):
    """A node that lies two or more hops from a document, and the title of the path to it."""

    kind: str
    node_type: str
    name: str
    text: str = ""


def path_titles(schema: Schema) -> dict[str, str]:
    """For each node type that is no column of the documents, the shortest path to it as it is shown."""
    layout = schema.layout
    paths = {node_type: layout.path_to(name) for name, node_type in layout.types} if layout else {}
    return {node_type: layout.title(path) for node_type, path in paths.items() if layout and path and len(path) > 1}


def reached_nodes(graph: HetGraph) -> list[Reached]:
    """The nodes that the only document of a graph reaches by the most walks."""
    found, titles = [], path_titles(graph.schema)
    for edge in graph.value_edges:
        if kind := titles.pop(edge[2], None):
            edges = graph.matrix(edge)
            best = edges.col[edges.weight.argsort(descending=True, stable=True)[:MOST_REACHED]]
            names, texts = graph[edge[2]].name, graph[edge[2]].get("text", ())
            found += [Reached(kind, edge[2], names[n], texts[n] if n < len(texts) else "") for n in best.tolist()]
    return found


def drop_reached(graph: HetGraph, reached: Sequence[Reached], first: int) -> None:
    """Take from each of the copies from `first` on all its walks to one of the nodes."""
    for edge in {path.edge for path in graph.schema.layout.metapaths} if graph.schema.layout else ():
        dropped = torch.full((graph.num_docs,), -1, device=graph.device)
        for row, node in enumerate(reached, first):
            if node.node_type == edge[2]:
                dropped[row] = graph.names(edge[2]).get_loc(node.name)
        edges = graph.matrix(edge)
        edges = edges.where(edges.col != dropped[edges.row])
        graph.add_edges(edge, torch.stack([edges.row, edges.col]), edges.weight)


def is_source(schema: Schema, column: Column) -> bool:
    """Whether the documents gather their text or vectors from the nodes in this column."""
    layout = schema.layout
    return bool(layout and len(layout.source) == 1 and layout.edge_along(layout.source)[2] == column.node_type)


def text_of(corpus: Corpus, column: Column, name: str) -> str:
    """The text that the document has gathered from a node in this column, if any."""
    if corpus.network is None or corpus.schema.layout is None or not is_source(corpus.schema, column):
        return ""
    nodes = corpus.network.nodes[end_of(corpus.schema.layout.source)]
    return "" if nodes.texts is None or name not in nodes.ids else str(nodes.texts[nodes.ids.get_loc(name)])


def without_passage(text: str, passage: str) -> str:
    """A gathered text without one of its parts."""
    parts = text.split(PASSAGE)
    if passage in parts:
        parts.remove(passage)
    return PASSAGE.join(parts)


def shown(name: str, text: str) -> str:
    """A node's id with the start of its text. A row that is only known by a hash shows just the text."""
    start = " ".join(text.split())
    start = start if len(start) <= SHOWN_CHARACTERS else f"{start[:SHOWN_CHARACTERS]}…"
    return name if not start else start if name.startswith("#") else f"{name}: {start}"


def blank_vectors(copies: HetGraph, items: list[tuple[Column, str]], first: int) -> None:
    """A copy that lacks a node which it gathered its vector from is known by its other nodes alone."""
    if copies.schema.vectors and copies.schema.layout and "vectors" in copies.schema.layout.gathered:
        rows = first + np.flatnonzero([is_source(copies.schema, column) for column, _ in items])
        copies["doc"].x = copies["doc"].x.index_fill(0, torch.as_tensor(rows), 0)
