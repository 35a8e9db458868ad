"""The map of documents, with markers and names for the classes and metadata values."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import plotly.graph_objects as go
from numpy.typing import NDArray

from hetnet.analysis.html.jinja import counted
from hetnet.analysis.plot import style
from hetnet.analysis.plot.map_layout import Layout, Points, densest
from hetnet.analysis.plot.style import class_names, colour_of, paragraph, plain
from hetnet.analysis.views.corpus_view import Nodes, of_model
from hetnet.analysis.views.vector_space import Space, sample, space_of
from hetnet.errors import check_count
from hetnet.graph.hetgraph import HetGraph
from hetnet.methods.base import Documents, Method

Rows = NDArray[np.int64]
Groups = list[tuple[Any, dict[str, Any]]]  # for each trace, its places among the rows and its options

MOST_LISTED = 36  # classes in the legend
MOST_COLOURED = 12  # values of a column
MOST_DRAWN = 50_000  # documents, by default; the classes and values are placed by no fewer
MOST_SVG = 3000  # documents; more are drawn by WebGL
SYMBOLS = ("diamond", "square", "triangle-up", "cross", "star", "triangle-down")
LEAST_COHERENCE = 0.2  # If the mean of a value's document vectors is shorter, they are scattered and it has no marker.
MAX_CLASS_NAMES, MAX_VALUE_NAMES = 45, 18
MOST_MARKED = 1000  # This many of the largest classes get a marker.
CANVAS_PIXELS = (640, 600)  # The points have this much room on a narrow page.
HALO = "0 0 2px white, 0 0 2px white, 0 0 3px white, 0 0 3px white, 0 0 4px white, 0 0 5px white"


@dataclass(frozen=True)
class Marks:
    """The markers of one node type, with the most important first. Their names are already escaped."""

    kind: str
    names: Sequence[str]
    counts: NDArray[np.int64]
    points: Points
    marker: dict[str, Any]


def map(
    model: Method | HetGraph,
    *,
    colour: str | None = None,
    values: int = 20,
    most: int | None = MOST_DRAWN,
    docs: Documents | None = None,
) -> go.Figure:
    """Documents, classes and metadata values in one plane, where similar ones lie together.

    Args:
        model: A fitted method, or a graph without classes, which then gets those that `discover` proposes.
        colour: A metadata column, or `confidence`; by default the class.
        values: How many values of each column are shown: those whose documents have most in common.
        most: Of more documents than this, a sample is drawn; None draws all.
        docs: The documents to show; by default the fitted ones.
    """
    check_count(values, "values", 0)
    check_count(1 if most is None else most, "most")
    nodes = of_model(model, docs)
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
    classes, shown = _class_marks(nodes, nodes.label[placed], layout.points), list(_value_marks(space, layout, values))
    rank = 2000 if len(groups) <= 24 else -1  # the end of a long legend is out of sight
    for marks in (*shown, classes):
        sizes = zip(marks.names, marks.counts, strict=True)
        texts = [f"{marks.kind}: <b>{name}</b><br>{counted(count, 'document')}" for name, count in sizes]
        traces.append(trace(marks.points, texts, name=marks.kind, marker=marks.marker, legendrank=rank))
    size = counted(len(rows), "document") if len(rows) == len(nodes) else f"{len(rows):,} of {len(nodes):,} documents"
    return style.figure(
        traces,
        "Map",
        f"{size} by their {space.title}. Close points are alike; long distances mean little.",
        720,
        xaxis={"visible": False},
        yaxis={"visible": False},
        annotations=_written(classes, shown, layout.points),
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


def _class_marks(nodes: Nodes, label: NDArray[np.int64], points: Points) -> Marks:
    """Mark the largest classes amid their documents. `label` and `points` may cover only a sample of them."""
    counts, by_class = np.bincount(nodes.label[nodes.label >= 0]), np.argsort(label, kind="stable")
    found = np.unique(label[label >= 0])
    found = found[np.argsort(-counts[found], kind="stable")[:MOST_MARKED]]
    names, size = class_names(nodes.taxonomy), 8 if len(found) <= 100 else 4
    spans = np.c_[label[by_class].searchsorted(found), label[by_class].searchsorted(found + 1)]
    at = np.array([densest(points[by_class[start:end]]) for start, end in spans.tolist()], np.complex64)
    marker = {"size": size, "color": style.INK, "line": {"color": "white", "width": size / 8}}
    return Marks("class", [names[own] for own in found], counts[found], at, marker)


def _value_marks(space: Space, layout: Layout, most: int) -> Iterator[Marks]:
    """For each metadata column, mark the values whose documents are most alike, at the values' own vectors."""
    nodes = space.nodes
    for number, column in enumerate(nodes.schema.metadata):
        has = space.has(column.node_type)
        counts = np.bincount(has.indices, minlength=has.shape[1])
        shared = np.flatnonzero(counts > 1)
        # The squared length of a sum of n unrelated unit vectors is about n.
        sums = has[:, shared].T @ space["doc"]
        alike = np.einsum("ij,ij->i", sums, sums) / counts[shared]
        placed = np.flatnonzero((alike > 1) & (alike / counts[shared] > LEAST_COHERENCE**2))
        if len(chosen := shared[placed[np.argsort(-alike[placed], kind="stable")[:most]]]):
            names = [plain(name, 30) for name in nodes.names(column.node_type)[chosen]]
            line = {"color": style.INK, "width": 1}
            marker = {"symbol": SYMBOLS[number % len(SYMBOLS)], "size": 7, "color": "white", "line": line}
            at = layout.place(space.vectors(column.node_type, chosen))
            yield Marks(plain(column.name), names, nodes.counts(column.node_type)[chosen], at, marker)


def _written(classes: Marks, values: Sequence[Marks], points: Points) -> list[dict[str, Any]]:
    """Write names that don't overlap: first the largest classes, then one value of each column in turn."""
    across, up = np.array(CANVAS_PIXELS) / np.ptp([points.real, points.imag], axis=1).clip(1e-6)
    in_turn = sorted(((own, marks) for marks in values for own in range(len(marks.names))), key=lambda pair: pair[0])
    kinds = (
        ([(own, classes) for own in range(len(classes.names))], MAX_CLASS_NAMES, "b", 11, (12, -12, 27, -27)),
        (in_turn, MAX_VALUE_NAMES, "i", 10, (11, -11)),
    )
    boxes: list[tuple[float, float, float]] = []
    notes = []
    for candidates, most, tag, size, shifts in kinds:
        end = len(boxes) + most
        for own, marks in candidates:
            name, point = marks.names[own], marks.points[own]
            x, half = point.real * across, 0.33 * size * len(name) + 5
            for shift in shifts[: None if len(classes.names) <= MAX_CLASS_NAMES else 2] if len(boxes) < end else ():
                y = point.imag * up + shift
                if all(abs(x - box[0]) > half + box[2] or abs(y - box[1]) > 15 for box in boxes):
                    boxes.append((x, y, half))
                    note = style.note(point, f"<{tag}>{name}</{tag}>", size=size, shadow=HALO)
                    notes.append(note | {"yshift": shift, "borderpad": 0, "bgcolor": "rgba(255,255,255,0.3)"})
                    break
    return notes
