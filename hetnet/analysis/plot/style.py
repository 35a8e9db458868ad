"""The plots' common look, and the escaping that makes plotly show users' text literally."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import plotly.graph_objects as go

from hetnet.analysis.html.jinja import shortened
from hetnet.graph.taxonomy import Taxonomy

INK, MUTED, FAINT, GREY = "#1f2933", "#66727f", "#e9edf1", "#c3cad2"
PALETTE = (
    *("#3b6fd4", "#f08c2e", "#2fa66a", "#dc4a50", "#8e62cf", "#22aec4", "#e377b8", "#a9a422", "#96613f", "#27407c"),
    *("#8fc95a", "#f3c233", "#9c2358", "#12706b", "#8db4f2", "#f6a08b", "#5a2d91", "#75d2b8", "#b8500f", "#c7a4e8"),
)
BLUE, ORANGE = PALETTE[0], "#d96f10"  # orange is for metadata
KINDS = {"doc": BLUE, "label": "#1f8a55", "word": PALETTE[4]}
LINE = re.compile(r"\S.{0,59}(?=\s|$)|\S{60}")
# plotly reads tags and entities, `$` starts LaTeX, and `%{` a template's field.
ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;", "$": "&#36;", "%": "&#37;"})
HIDDEN = {"visible": False, "fixedrange": True}


def plain(text: object, most: int = 40) -> str:
    """Escape text for plotly, and cut it to one line of at most `most` characters."""
    return shortened(text, most).translate(ENTITIES)


def paragraph(text: object, most: int = 180) -> str:
    """Escape text and wrap it over several lines, for a hover label."""
    return "<br>".join(line.translate(ENTITIES) for line in LINE.findall(shortened(text, most)))


def colour_of(number: int) -> str:
    """Return a colour of the palette, which repeats."""
    return PALETTE[number % len(PALETTE)]


def class_names(taxonomy: Taxonomy, most: int = 40) -> list[str]:
    """Return the escaped class names. Where two classes share a name, the parent's name is added."""
    names = [label.name for label in taxonomy.labels]
    count = Counter(names)
    return [
        plain(f"{name} ({names[parents[0]]})" if count[name] > 1 and parents else name, most)
        for name, parents in zip(names, taxonomy.parents, strict=True)
    ]


def named_axis(names: Sequence[str], **options: Any) -> dict[str, Any]:
    """Build an axis with names at 0, 1, 2, ... A category axis would merge names that are equal once cut."""
    ticks = {"tickmode": "array", "tickvals": list(range(len(names))), "ticktext": list(names)}
    return {**ticks, "showgrid": False, "ticks": "", "ticklabelstandoff": 6, **options}


def lines(pairs: Iterable[tuple[complex, complex]], **line: Any) -> go.Scatter:
    """Draw grey lines between pairs of points, which are given as complex numbers."""
    points = np.array([(*pair, complex(np.nan, np.nan)) for pair in pairs], complex).ravel()
    return go.Scatter(x=points.real, y=points.imag, mode="lines", line={"color": GREY, **line}, hoverinfo="skip")


def note(point: complex, text: str, **font: Any) -> dict[str, Any]:
    """Build an annotation, which is text that lies above all traces."""
    place = {"x": float(point.real), "y": float(point.imag), "xanchor": "center", "yanchor": "middle"}
    return {**place, "text": text, "font": font, "showarrow": False, "bgcolor": "rgba(255,255,255,0.8)"}


def figure(traces: Sequence[Any], title: str, subtitle: str, height: int, **layout: Any) -> go.Figure:
    """Build a figure in the common look, as wide as the page that shows it."""
    axis_title = {"font": {"size": 12, "color": MUTED}, "standoff": 14}
    axis = {"gridcolor": FAINT, "zeroline": False, "automargin": True, "title": axis_title}
    look = {
        "font": {"family": "system-ui, Segoe UI, Helvetica, Arial, sans-serif", "size": 12, "color": INK},
        "paper_bgcolor": "white",
        "plot_bgcolor": "white",
        "colorway": PALETTE,
        "hoverlabel": {"align": "left", "bgcolor": "white", "bordercolor": GREY, "font": {"color": INK}},
        "hovermode": "closest",
        "legend": {"itemsizing": "constant"},
        "xaxis": axis,
        "yaxis": axis,
    }
    position = {"x": 0, "y": 1, "yanchor": "top", "pad": {"l": 16, "t": 24}}
    caption = {"text": subtitle, "font": {"size": 12, "color": MUTED}}
    heading = {"text": title, "font": {"size": 17}, "subtitle": caption, **position}
    common = {"title": heading, "height": height, "margin": {"l": 24, "r": 16, "t": 84, "b": 16}, "showlegend": False}
    return go.Figure(traces, {"template": {"layout": look}, **common, **layout})


def notice(title: str, message: str) -> go.Figure:
    """Build an empty figure that says why there is nothing to draw."""
    return figure([], title, message, 110, xaxis=HIDDEN, yaxis=HIDDEN)
