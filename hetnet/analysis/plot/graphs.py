"""Diagrams of a graph: its node and edge types, and the neighbourhood of one node."""

from collections import defaultdict
from typing import Any

import numpy as np
import plotly.graph_objects as go
from numpy.typing import NDArray

from hetnet.analysis.html.jinja import counted
from hetnet.analysis.plot import style
from hetnet.analysis.plot.style import paragraph, plain
from hetnet.analysis.views.corpus_view import Nodes, of_graph, of_model
from hetnet.analysis.views.vector_space import space_of
from hetnet.errors import InputError, check_count
from hetnet.graph.hetgraph import HetGraph
from hetnet.methods.base import Documents, Method
from hetnet.text.words import stop_words

Group = tuple[str, str, NDArray[np.int64], NDArray[Any] | None]  # caption, node type, nodes, documents in common

ROW_PIXELS = 19
COLUMN_OFFSET = 0.42  # from the centre to the two columns, on an axis from -1.15 to 1.75


def schema(graph: HetGraph) -> go.Figure:
    """Plot the node types around the documents and the edge types between them, each with its count.

    Args:
        graph: A graph from `hetnet.read`, or `model.graph_` to see what a method added.
    """
    if not isinstance(graph, HetGraph):
        kind = type(graph).__name__
        raise InputError(f"This takes a graph, not {kind}. Pass what hetnet.read gave, or model.graph_.")
    graph.get_node_store("word")  # The words are built on first use.
    columns = {column.node_type: column.name for column in graph.schema.metadata}
    sizes = {name: store.num_nodes or 0 for name, store in graph.node_items()}
    between: dict[tuple[str, ...], list[str]] = defaultdict(list)
    for (source, name, target), store in graph.edge_items():
        if store.num_edges:
            between[tuple(sorted({source, target}))].append(f"{plain(name)} <b>{store.num_edges:,}</b>")
    # Types that are joined to each other stand side by side.
    first = [name for name in ("word_form", "word", "label", "sphere") if name in sizes]
    ring = first + [name for name, size in sizes.items() if name not in (*first, "doc") and (size or name in columns)]
    angles = np.pi * (0.5 + 2 * (np.arange(len(ring)) + 0.5 - len(first) / 2) / max(len(ring), 3))
    at = {"doc": 0j, **dict(zip(ring, np.exp(1j * angles).tolist(), strict=True))}
    joined = [pair for pair in between if len(pair) == 2]
    traces = [style.lines([(at[one], at[other]) for one, other in joined], width=2)]
    notes = []
    for one, other in joined:
        middle = (at[one] + at[other]) * (0.56 if "doc" in (one, other) else 0.5 if len(ring) < 8 else 0.59)
        notes.append(style.note(middle, "<br>".join(between[one, other]), color=style.MUTED))
    for name, point in at.items():
        colour = style.KINDS.get(name, style.ORANGE if name in columns else style.MUTED)
        role = f" <i>{graph[name].get('role', '')}</i>" if name in columns else ""
        loops = "".join(f"<br>↻ {text}" for text in between.get((name,), ()))
        text = f"<b>{plain(columns.get(name, name), 24)}</b>{role}<br>{counted(sizes[name], 'node')}{loops}"
        notes.append(style.note(point, text, color="white", size=13) | {"bgcolor": colour, "borderpad": 8})
    edges = sum(store.num_edges for store in graph.edge_stores)
    low = min(point.imag for point in at.values())
    return style.figure(
        traces,
        "Graph",
        f"{sum(sizes.values()):,} nodes and {edges:,} edges. ↻ marks edges within a type.",
        max(520, 140 + 52 * len(ring)) if len(ring) > 2 else 340,
        xaxis=style.HIDDEN | {"range": [-1.3, 1.3]},
        yaxis=style.HIDDEN | {"range": [low - 0.22, max(point.imag for point in at.values()) + 0.22]},
        annotations=notes,
    )


def neighbourhood(
    source: Method | HetGraph, kind: str, name: object, *, top: int = 6, docs: Documents | None = None
) -> go.Figure:
    """A node between its documents on the right, and its classes, metadata values and words on the left.

    A document has those that it links to, those that link to it and, in a model, the most similar ones. Any
    other node has its own documents, and on the left what they have in common most unusually often.

    Args:
        source: A graph, whose only classes are the examples'; or a model, whose documents have their predicted ones.
        kind: `document`, `word`, `class` or a metadata column.
        name: The node's id, word or value.
        top: How many of each kind; a node's own documents get three times the room.
        docs: For a model, the documents to look among; by default the fitted ones.
    """
    check_count(top, "top")
    if isinstance(source, HetGraph) and docs is not None:
        raise InputError("A graph has its own documents. Leave `docs` out, or pass a model.")
    nodes = of_graph(source) if isinstance(source, HetGraph) else of_model(source, docs)
    node_type = nodes.node_type(kind)
    node = nodes.find(node_type, name)
    if node_type == "doc":
        rows, right = np.array([node]), _near_documents(nodes, node, top)
        subtitle = plain(nodes.texts[node], 120)
    else:
        rows = nodes.members(node_type, node)
        right = [_first("documents", _typical(nodes, rows), 3 * top)]
        subtitle = f"{counted(len(rows), 'document')}. On the left, what they have in common, and how many have it."
    left = [_shared(nodes, other, rows, (node_type, node), top) for other in nodes.titles if other != "doc"]
    left, right = ([group for group in side if len(group[2])] for side in (left, right))
    lines = max(sum(len(group[2]) + 1.5 for group in side) for side in (left, right))
    traces, notes = [], []
    for side, groups in ((-1, left), (1, right)):
        y = sum(len(group[2]) + 1.5 for group in groups) / 2
        for caption, other, chosen, common in groups:
            colour = style.KINDS.get(other, style.ORANGE)
            at = side * COLUMN_OFFSET + 1j * (y - 1.5 - np.arange(len(chosen)))
            anchor = {"xanchor": "left" if side > 0 else "right", "xshift": 8 * side}
            notes.append(style.note(at[0] + 1j, f"<b>{caption}</b>", color=colour) | anchor)
            texts, hover = zip(*(_described(nodes, other, own) for own in chosen), strict=True)
            if common is not None:
                texts = tuple(f"{text} ({count:,})" for text, count in zip(texts, common, strict=True))
            dash = "dot" if caption == "similar" or common is not None else "solid"
            traces.append(style.lines([(0, point) for point in at], dash=dash, width=1))
            traces.append(_dots(at, hover, colour, 9).update(name=caption, text=texts, mode="markers+text"))
            traces[-1].update(textposition="middle right" if side > 0 else "middle left", cliponaxis=False)
            y -= len(chosen) + 1.5
    title = nodes.taxonomy.labels[node].name if node_type == "label" else nodes.names(node_type)[node]
    told = _described(nodes, node_type, node)[1]
    traces.append(_dots(np.zeros(1, complex), [told], style.KINDS.get(node_type, style.ORANGE), 24))
    notes.append(style.note(0, f"<b>{plain(title, 28)}</b>", size=13) | {"yshift": 26})
    return style.figure(
        traces,
        f"Around the {plain(nodes.titles[node_type])} {plain(title, 60)}",
        subtitle,
        int(110 + ROW_PIXELS * max(lines, 8)),
        xaxis=style.HIDDEN | {"range": [-1.15, 1.75]},
        yaxis=style.HIDDEN | {"range": [-max(lines, 8) / 2, max(lines, 8) / 2]},
        annotations=notes,
    )


def _near_documents(nodes: Nodes, row: int, top: int) -> list[Group]:
    found = {}
    if nodes.schema.links:
        links = nodes.has("outside")[:, : len(nodes)]
        found = {"links to": links[[row]].nonzero()[1], "linked from": links[:, [row]].nonzero()[0]}
    if nodes.model is not None:
        cosine = space_of(nodes)["doc"] @ space_of(nodes)["doc"][row]
        order = np.argsort(-cosine, kind="stable")[: top + 1]
        found["similar"] = order[(order != row) & (cosine[order] > 0)][:top]
    return [_first(caption, rows, top) for caption, rows in found.items()]


def _first(caption: str, rows: NDArray[np.int64], top: int) -> Group:
    return caption if len(rows) <= top else f"{caption} ({top} of {len(rows):,})", "doc", rows[:top], None


def _typical(nodes: Nodes, rows: NDArray[np.int64]) -> NDArray[np.int64]:
    """Sort documents by their similarity to the group's mean, if there is a model to give them vectors."""
    if nodes.model is None:
        return rows
    vectors, chosen = space_of(nodes)["doc"], np.bincount(rows, minlength=len(nodes)).astype(np.float32)
    return rows[np.argsort(-(vectors @ (chosen @ vectors))[rows], kind="stable")]  # a hub's vectors aren't copied


def _shared(nodes: Nodes, node_type: str, rows: NDArray[np.int64], centre: tuple[str, int], top: int) -> Group:
    """The nodes of a type that these documents have, ranked by count * log(lift)."""
    everywhere = nodes.counts(node_type)
    common = np.bincount(nodes.has(node_type)[rows].indices, minlength=len(everywhere))
    lift = common.clip(1) / max(len(rows), 1) * len(nodes) / everywhere.clip(1)
    found = np.flatnonzero(common)
    if node_type == "word":
        found = found[~stop_words(nodes.names("word").to_numpy()[found])]
    if node_type == centre[0]:
        found = found[found != centre[1]]
    score = common if node_type == "label" else common * np.log(lift)
    best = found[np.argsort(-score[found], kind="stable")[:top]]
    caption = {"label": "classes", "word": "words"}.get(node_type) or plain(nodes.titles[node_type])
    return caption, node_type, best, None if centre[0] == "doc" else common[best]


def _described(nodes: Nodes, node_type: str, node: int) -> tuple[str, str]:
    """A node's text in the plot, and on hover."""
    name = nodes.taxonomy.labels[node].name if node_type == "label" else nodes.names(node_type)[node]
    if node_type != "doc":
        return plain(name, 28), f"<b>{plain(name, 80)}</b><br>{counted(nodes.counts(node_type)[node], 'document')}"
    classes = f" · {plain(nodes.taxonomy.labels[label].name)}" if (label := nodes.label[node]) >= 0 else ""
    return plain(nodes.texts[node] or name, 58), f"<b>{plain(name)}</b>{classes}<br>{paragraph(nodes.texts[node], 360)}"


def _dots(at: NDArray[Any], hover: Any, colour: str, size: int) -> go.Scatter:
    marker = {"size": size, "color": colour, "line": {"color": "white", "width": 1}}
    return go.Scatter(x=at.real, y=at.imag, mode="markers", marker=marker, hovertext=hover, hoverinfo="text")
