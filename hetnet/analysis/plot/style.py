"""The plots' common look, and users' text in a form that plotly shows as it is."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import plotly.graph_objects as go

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
    """On one line of at most that many characters, and escaped."""
    return _cut(text, most).translate(ENTITIES)


def paragraph(text: object, most: int = 180) -> str:
    """The same on several lines, for hover text."""
    return "<br>".join(line.translate(ENTITIES) for line in LINE.findall(_cut(text, most)))


def colour_of(number: int) -> str:
    """The palette, over and over."""
    return PALETTE[number % len(PALETTE)]


def class_names(taxonomy: Taxonomy, most: int = 40) -> list[str]:
    """Escaped, and with its parent's where two classes have one name."""
    names = [label.name for label in taxonomy.labels]
    count = Counter(names)
    return [
        plain(f"{name} ({names[parents[0]]})" if count[name] > 1 and parents else name, most)
        for name, parents in zip(names, taxonomy.parents, strict=True)
    ]


def named_axis(names: Sequence[str], **options: Any) -> dict[str, Any]:
    """An axis with a name at 0, 1, 2, ... On an axis of categories, plotly would merge names that are cut alike."""
    ticks = {"tickmode": "array", "tickvals": list(range(len(names))), "ticktext": list(names)}
    return {**ticks, "showgrid": False, "ticks": "", "ticklabelstandoff": 6, **options}


def lines(pairs: Iterable[tuple[complex, complex]], **line: Any) -> go.Scatter:
    """Grey lines between points, which are complex numbers."""
    points = np.array([(*pair, complex(np.nan, np.nan)) for pair in pairs], complex).ravel()
    return go.Scatter(x=points.real, y=points.imag, mode="lines", line={"color": GREY, **line}, hoverinfo="skip")


def note(point: complex, text: str, **font: Any) -> dict[str, Any]:
    """An annotation: text that lies above all traces."""
    place = {"x": float(point.real), "y": float(point.imag), "xanchor": "center", "yanchor": "middle"}
    return {**place, "text": text, "font": font, "showarrow": False, "bgcolor": "rgba(255,255,255,0.8)"}


def figure(traces: Sequence[Any], title: str, subtitle: str, height: int, **layout: Any) -> go.Figure:
    """A figure in the common look, as wide as the page that shows it."""
    axis = {
        "gridcolor": FAINT,
        "zeroline": False,
        "automargin": True,
        "title": {"font": {"size": 12, "color": MUTED}, "standoff": 14},
    }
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
    heading = {
        "text": title,
        "font": {"size": 17},
        "subtitle": {"text": subtitle, "font": {"size": 12, "color": MUTED}},
        "x": 0,
        "y": 1,
        "yanchor": "top",
        "pad": {"l": 16, "t": 24},
    }
    common = {"title": heading, "height": height, "margin": {"l": 24, "r": 16, "t": 84, "b": 16}, "showlegend": False}
    return go.Figure(traces, {"template": {"layout": look}, **common, **layout})


def notice(title: str, message: str) -> go.Figure:
    """A figure that says why there is nothing to draw."""
    return figure([], title, message, 110, xaxis=HIDDEN, yaxis=HIDDEN)


def _cut(text: object, most: int) -> str:
    line = " ".join(str(text)[: 4 * most].split())
    return line if len(line) <= most else line[: most - 1].rstrip() + "…"
