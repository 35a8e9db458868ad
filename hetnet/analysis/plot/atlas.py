"""The map of documents, classes and metadata values."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import plotly.graph_objects as go
from numpy.typing import NDArray

from hetnet.analysis.layout import Layout, Points, densest
from hetnet.analysis.nodes import Nodes, check_count, of_model
from hetnet.analysis.plot import style
from hetnet.analysis.plot.style import class_names, colour_of, counted, paragraph, plain
from hetnet.analysis.space import space_of

if TYPE_CHECKING:
    from hetnet.methods.base import Documents, Method

MOST_LISTED = 36  # classes in the legend
MOST_COLOURED = 12  # values of a column
MOST_NAMES = {"label": 45, "value": 24}  # written on the map
MOST_SVG = 3000  # documents; more are drawn by WebGL
SYMBOLS = ("diamond", "square", "triangle-up", "cross", "star", "triangle-down")
HEIGHT, CANVAS = 720, (680, 610)  # the canvas is the points' room in pixels, on a narrow page


class Name(NamedTuple):
    """A text that is written on the map if there is room."""

    point: complex
    text: str
    kind: str
    rank: float


def map(
    model: "Method",
    *,
    colour: str | None = None,
    values: int = 30,
    most: int | None = None,
    docs: "Documents | None" = None,
) -> go.Figure:
    """Documents, classes and metadata values in one plane, where similar ones lie together.

    Args:
        model: a fitted method.
        colour: a metadata column, or `confidence`; by default the class.
        values: how many values of each column are shown: those whose documents have most in common.
        most: draw only a sample of so many documents, for a smaller file.
        docs: the documents to show; by default the fitted ones.
    """
    check_count(values, "values", 0)
    check_count(1 if most is None else most, "most")
    nodes = of_model(model, docs)
    by = "label" if colour is None else colour
    if by != "confidence" or by in nodes.titles.values():
        by = nodes.node_type(colour, metadata=True) if colour not in (None, "class") else "label"
    else:
        by = ""
    space = space_of(nodes)
    placed = np.flatnonzero(space["doc"].any(1))
    if not len(placed):
        return style.notice("Map", "No document has anything to be placed by.")
    if "the layout" not in nodes.cache:
        nodes.cache["the layout"] = Layout(space["doc"][placed])
    layout = nodes.cache["the layout"]
    points = np.full(len(nodes), np.nan, np.complex64)
    points[placed] = layout.points
    rows = np.sort(np.random.default_rng(0).permutation(placed)[:most])
    scatter = go.Scattergl if len(rows) > MOST_SVG else go.Scatter  # WebGL would cover any trace that isn't

    def trace(at: Points, hover: Any, **options: Any) -> Any:
        return scatter(
            x=at.real.round(3), y=at.imag.round(3), hovertext=hover, hoverinfo="text", mode="markers", **options
        )

    dot = {"size": float(np.clip(34 / len(rows) ** 0.24, 2.5, 10)), "opacity": 0.75}
    hover, (legend, groups) = _hover(nodes, rows, by), _groups(nodes, rows, by)
    traces = [trace(points[rows[own]], hover[own], **{**look, "marker": dot | look["marker"]}) for own, look in groups]
    names: list[Name] = []
    for node_type, at, text, marker in _landmarks(nodes, layout, points, values, names):
        name = "classes" if node_type == "label" else plain(nodes.titles[node_type], 28)
        traces.append(trace(at, text, name=name, marker=marker, legendrank=2000))
    shown = counted(len(rows), "document") if len(rows) == len(nodes) else f"{len(rows):,} of {len(nodes):,} documents"
    return style.figure(
        traces,
        "Map",
        f"{shown} by their {space.title}. Close points are alike; long distances mean little.",
        HEIGHT,
        xaxis={"visible": False},
        yaxis={"visible": False},
        annotations=list(_written(names, layout.points)),
        showlegend=True,
        legend={"title": {"text": legend}, "font": {"size": 11}},
    )


def _hover(nodes: Nodes, rows: NDArray[np.int64], by: str) -> NDArray[np.object_]:
    assert nodes.predictions is not None
    names, ids = [*class_names(nodes.taxonomy), "no label"], nodes.names("doc").to_numpy()
    label, confidence = nodes.predictions.label.tolist(), nodes.predictions.confidence.tolist()
    length = 180 if len(rows) <= 10_000 else 90
    lines = [
        f"<b>{names[label[row]]}</b> {confidence[row]:.2f} · {plain(ids[row])}<br>{paragraph(nodes.texts[row], length)}"
        for row in rows.tolist()
    ]
    if by not in ("", "label"):
        has, values = nodes.has(by)[rows], nodes.names(by).to_numpy()
        cells = (", ".join(values[own]) for own in np.split(has.indices, has.indptr[1:-1]))
        lines = [f"{line}<br><i>{plain(cell, 60)}</i>" for line, cell in zip(lines, cells, strict=True)]
    return np.array(lines, object)


def _groups(nodes: Nodes, rows: NDArray[np.int64], by: str) -> tuple[str, list[tuple[Any, dict[str, Any]]]]:
    """The legend's title, and for each trace its places among the rows and its look."""
    assert nodes.predictions is not None
    listed = True
    if not by:
        bar = {"title": {"text": "confidence"}, "thickness": 12, "len": 0.5, "y": 0, "yanchor": "bottom"}
        scale = {"color": nodes.predictions.confidence.numpy()[rows], "colorscale": "Viridis", "cmin": 0, "cmax": 1}
        return "", [(slice(None), {"name": "documents", "showlegend": False, "marker": scale | {"colorbar": bar}})]
    if by == "label":
        group, names, title, rest = (
            nodes.predictions.label.numpy()[rows],
            class_names(nodes.taxonomy, 28),
            "",
            "no label",
        )
        top = np.array([(nodes.paths[row] or [-1])[0] for row in rows])
        if len(set(group)) > len(style.PALETTE) and 1 < len(set(top)) <= MOST_LISTED:
            group = top
        listed = len(set(group)) <= MOST_LISTED
        if not listed:  # the colours only tell neighbouring classes apart
            group, names = np.where(group < 0, -1, group % len(style.PALETTE)), ["documents"] * len(style.PALETTE)
        order = np.unique(group[group >= 0]).tolist()
    else:
        counts, title, rest = nodes.counts(by), plain(nodes.titles[by], 28), "other or none"
        order = np.argsort(-counts, kind="stable")[: min(MOST_COLOURED, np.count_nonzero(counts))].tolist()
        names, group = {value: plain(nodes.names(by)[value], 28) for value in order}, np.full(len(nodes), -1)  # type: ignore[assignment]
        for value in order:  # of a document's several values the rarest stays
            group[nodes.members(by, value)] = value
        group = group[rows]
    looks = [(-1, {"name": rest, "marker": {"color": style.GREY}, "legendrank": 1500})]
    looks += [
        (own, {"name": names[own], "marker": {"color": colour_of(number)}, "showlegend": listed})
        for number, own in enumerate(order)
    ]
    return title, [(group == own, look) for own, look in looks if (group == own).any()]


def _landmarks(
    nodes: Nodes, layout: Layout, points: Points, most: int, names: list[Name]
) -> Iterator[tuple[str, Points, list[str], dict[str, Any]]]:
    """For each column and for the classes: their points, hover texts and marker. Their names are added to `names`."""
    space, outline = space_of(nodes), {"color": style.INK, "width": 1}
    for number, node_type in enumerate(column.node_type for column in nodes.schema.metadata):
        counts, has = nodes.counts(node_type), nodes.has(node_type)
        shared = np.flatnonzero(counts > 1)
        # The squared length of a sum of n unrelated unit vectors is about n.
        alike = np.square(has[:, shared].T @ space["doc"]).sum(1) / counts[shared]
        best = np.argsort(-alike, kind="stable")[: min(most, np.count_nonzero(alike > 1))]
        if len(chosen := shared[best]):
            at, words = layout.place(space[node_type][chosen]), nodes.names(node_type)[chosen]
            names += [Name(at[own], plain(word, 22), "value", own) for own, word in enumerate(words)]
            kind = plain(nodes.titles[node_type])
            hover = [
                f"{kind}: <b>{plain(w, 80)}</b><br>{counted(n, 'document')}"
                for w, n in zip(words, counts[chosen], strict=True)
            ]
            yield (
                node_type,
                at,
                hover,
                {"symbol": SYMBOLS[number % len(SYMBOLS)], "size": 7, "color": "white", "line": outline},
            )
    assert nodes.predictions is not None
    label = np.where(np.isnan(points), -1, nodes.predictions.label.numpy())
    found, counts = np.unique(label[label >= 0], return_counts=True)
    at = np.array([densest(points[label == own]) for own in found], np.complex64)
    short, long = class_names(nodes.taxonomy, 28), class_names(nodes.taxonomy, 80)
    names += [Name(point, short[own], "label", -n) for point, own, n in zip(at, found, counts, strict=True)]
    hover = [f"class: <b>{long[own]}</b><br>{counted(n, 'document')}" for own, n in zip(found, counts, strict=True)]
    size = 8 if len(found) <= 100 else 4
    yield "label", at, hover, {"size": size, "color": style.INK, "line": {"color": "white", "width": size / 8}}


def _written(names: list[Name], points: Points) -> Iterator[dict[str, Any]]:
    """Annotations for the names that don't cover each other: the largest classes first, then the values."""
    scale = [
        pixels / max(np.ptp(along), 1e-6) for pixels, along in zip(CANVAS, (points.real, points.imag), strict=True)
    ]
    boxes: list[tuple[float, float, float]] = []
    left = dict(MOST_NAMES)
    for point, text, kind, _ in sorted(names, key=lambda name: (name.kind, name.rank)):
        is_class = kind == "label"
        x, half = point.real * scale[0], len(text) * (3.5 if is_class else 2.9) + 4
        for shift in (13, -13) if left[kind] else ():
            y = point.imag * scale[1] + shift
            if all(abs(x - other_x) > half + other or abs(y - other_y) > 18 for other_x, other_y, other in boxes):
                boxes.append((x, y, half))
                left[kind] -= 1
                text, size = (f"<b>{text}</b>", 11) if is_class else (f"<i>{text}</i>", 10)
                yield style.note(point, text, size=size) | {"yshift": shift, "borderpad": 0}
                break
