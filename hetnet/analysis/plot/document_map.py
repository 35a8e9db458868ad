"""The map of documents, classes and metadata values."""

from typing import Any

import numpy as np
import plotly.graph_objects as go
from numpy.typing import NDArray

from hetnet.analysis.html.jinja import counted
from hetnet.analysis.plot import style
from hetnet.analysis.plot.map_labels import class_marks, value_marks, written
from hetnet.analysis.plot.map_layout import Layout, Points
from hetnet.analysis.plot.style import class_names, colour_of, paragraph, plain
from hetnet.analysis.views.corpus_view import Nodes, of_model
from hetnet.analysis.views.vector_space import sample, space_of
from hetnet.errors import check_count
from hetnet.methods.base import Documents, Method

Rows = NDArray[np.int64]
Groups = list[tuple[Any, dict[str, Any]]]  # for each trace, its places among the rows and its options

MOST_LISTED = 36  # classes in the legend
MOST_COLOURED = 12  # values of a column
MOST_DRAWN = 50_000  # documents, by default; the classes and values are placed by no fewer
MOST_SVG = 3000  # documents; more are drawn by WebGL


def map(
    model: Method,
    *,
    colour: str | None = None,
    values: int = 20,
    most: int | None = MOST_DRAWN,
    docs: Documents | None = None,
) -> go.Figure:
    """Documents, classes and metadata values in one plane, where similar ones lie together.

    Args:
        model: A fitted method.
        colour: A metadata column, or `confidence`; by default the class.
        values: How many values of each column are shown: those whose documents have most in common.
        most: Of more documents than this, a sample is drawn; None draws all.
        docs: The documents to show; by default the fitted ones.
    """
    check_count(values, "values", 0)
    check_count(1 if most is None else most, "most")
    return map_of(of_model(model, docs), colour, values, most)


def map_of(nodes: Nodes, colour: str | None = None, values: int = 20, most: int | None = MOST_DRAWN) -> go.Figure:
    """As `map`, for nodes that were already built."""
    named = any(colour == column.name for column in nodes.schema.metadata)
    own = colour in (None, "class", "label", "confidence") and not named
    column = None if own else nodes.node_type(str(colour), metadata=True)
    space = space_of(nodes, linked=True, most=most and max(most, MOST_DRAWN))
    placed = np.flatnonzero(space["doc"].any(1))
    if not len(placed):
        return style.notice("Map", "No document has anything to be placed by.")
    layout = nodes.once(f"the layout of {len(space.rows)}", lambda: Layout(space["doc"][placed]))
    placed, drawn = space.rows[placed], sample(len(placed), most)
    rows, points = placed[drawn], layout.points[drawn]
    scatter = go.Scattergl if len(rows) > MOST_SVG else go.Scatter  # WebGL would cover any trace that isn't

    def trace(at: Points, hover: Any, **options: Any) -> Any:
        return scatter(x=at.real, y=at.imag, hovertext=hover, hoverinfo="text", mode="markers", **options)

    if column:
        groups = _by_value(nodes, rows, column)
    else:
        groups = (_by_confidence if colour == "confidence" else _by_class)(nodes, rows)
    hover = _hover(nodes, rows, column)
    dot = {"size": float(np.clip(34 / len(rows) ** 0.24, 2.5, 10)), "opacity": 0.75}
    traces = [trace(points[at], hover[at], **(look | {"marker": dot | look["marker"]})) for at, look in groups]
    classes, shown = class_marks(nodes, nodes.label[placed], layout.points), list(value_marks(space, layout, values))
    rank = 2000 if len(groups) <= 24 else -1  # the end of a long legend is out of sight
    for marks in (*shown, classes):
        traces.append(trace(marks.points, marks.hover, name=marks.kind, marker=marks.marker, legendrank=rank))
    size = counted(len(rows), "document") if len(rows) == len(nodes) else f"{len(rows):,} of {len(nodes):,} documents"
    return style.figure(
        traces,
        "Map",
        f"{size} by their {space.title}. Close points are alike; long distances mean little.",
        720,
        xaxis={"visible": False},
        yaxis={"visible": False},
        annotations=written(classes, shown, layout.points),
        showlegend=True,
        legend={"title": {"text": plain(nodes.titles[column]) if column else ""}, "font": {"size": 11}},
    )


def _hover(nodes: Nodes, rows: Rows, column: str | None) -> NDArray[np.object_]:
    names, length = [*class_names(nodes.taxonomy), "no label"], 180 if len(rows) <= 10_000 else 90
    columns = nodes.label[rows], nodes.confidence[rows], nodes.names("doc")[rows], nodes.texts[rows]
    lines = [
        f"<b>{names[label]}</b> {confidence:.2f} · {plain(id)}<br>{paragraph(text, length)}"
        for label, confidence, id, text in zip(*(cells.tolist() for cells in columns), strict=True)
    ]
    if column:
        has, values = nodes.has(column)[rows], nodes.names(column).to_numpy()
        cells = (", ".join(values[own]) for own in np.split(has.indices, has.indptr[1:-1]))
        lines = [f"{line}<br><i>{plain(cell, 60)}</i>" for line, cell in zip(lines, cells, strict=True)]
    return np.array(lines, object)


def _by_confidence(nodes: Nodes, rows: Rows) -> Groups:
    bar = {"title": {"text": "confidence"}, "thickness": 12, "outlinewidth": 0, "len": 0.5, "y": 0.3}
    marker = {"color": nodes.confidence[rows], "colorscale": "Viridis", "colorbar": bar}
    return [(slice(None), {"name": "documents", "showlegend": False, "marker": marker})]


def _by_class(nodes: Nodes, rows: Rows) -> Groups:
    """Colour by class or, with more classes than colours, by the top level of the taxonomy."""
    group, names = nodes.label[rows], class_names(nodes.taxonomy, 34)
    top = nodes.paths[rows, 0]
    if len(set(group)) > len(style.PALETTE) and 1 < len(set(top)) <= MOST_LISTED:
        group = top
    found = np.unique(group[group >= 0]).tolist()
    if len(found) <= MOST_LISTED:
        return _coloured(group, {own: names[own] for own in found}, "no label")
    # The colours only tell neighbouring classes apart.
    group = np.where(group < 0, -1, group % len(style.PALETTE))
    return _coloured(group, dict.fromkeys(range(len(style.PALETTE)), "documents"), "no label", listed=False)


def _by_value(nodes: Nodes, rows: Rows, column: str) -> Groups:
    common = np.argsort(-nodes.counts(column), kind="stable")[:MOST_COLOURED].tolist()
    group = np.full(len(nodes), -1)
    for value in common:  # of a document's several values the rarest stays
        group[nodes.members(column, value)] = value
    return _coloured(group[rows], {value: plain(nodes.names(column)[value], 34) for value in common}, "other or none")


def _coloured(group: Rows, names: dict[int, str], rest: str, listed: bool = True) -> Groups:
    """Order the traces for drawing: the documents without a group first, and then the groups from large to small."""
    looks = {
        own: {"name": name, "marker": {"color": colour_of(rank)}, "showlegend": listed, "legendrank": rank}
        for rank, (own, name) in enumerate(names.items())
    }
    looks[-1] = {"name": rest, "marker": {"color": style.GREY}, "legendrank": 1000}
    found, counts = np.unique(group, return_counts=True)
    return [(group == own, looks[own]) for own in found[np.lexsort((-counts, found >= 0))].tolist()]
