"""The diagram of a graph's node and edge types."""

from collections import defaultdict

import numpy as np
import plotly.graph_objects as go

import hetnet
from hetnet.analysis.html.jinja import counted
from hetnet.analysis.plot import style
from hetnet.analysis.plot.style import plain
from hetnet.errors import InputError


def schema(graph: "hetnet.HetGraph") -> go.Figure:
    """Plot the node types around the documents and the edge types between them, each with its count.

    Args:
        graph: A graph from `hetnet.read`, or `model.graph_` to see what a method added.
    """
    if not isinstance(graph, hetnet.HetGraph):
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
