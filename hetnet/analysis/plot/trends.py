"""The plot of class shares over time or by a column: a panel for each class."""

from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go
from plotly.colors import hex_to_rgb

from hetnet.analysis.plot import style
from hetnet.analysis.plot.style import plain
from hetnet.analysis.trends import Trend
from hetnet.errors import InputError, check_count

COLUMNS, GAP, TITLE_PIXELS = 3, 0.05, 64  # The gap between columns is a share of the width.
MOST_DOTS = 60  # A longer series has dots only where no line would show.
HOVER = (
    "%{customdata[0]:.1%} (%{customdata[1]:.1%} to %{customdata[2]:.1%})<br>"
    "predicted: %{customdata[3]:,} of %{customdata[4]:,}"
)


def trend(result: Trend, *, top: int = 12) -> go.Figure:
    """Plot each class's share with its interval: as a line over time, or as a dot for each group.

    Args:
        result: The result of `hetnet.trend`.
        top: The most classes to show. Those with a clear change come first, and then the largest.
    """
    if not isinstance(result, Trend):
        raise InputError(f"This takes what hetnet.trend(model, docs, ...) returns, not {type(result).__name__}.")
    check_count(top, "top")
    table, changes = result.table, result.changes.set_index("label")
    sizes = (table["share"] * table["total"]).groupby(table["label"]).sum().sort_values(ascending=False, kind="stable")
    changed = changes.index[changes["verdict"] != "no clear change"] if result.every else []
    shown = sizes.index[np.argsort(~sizes.index.isin(changed), kind="stable")][:top]
    groups = list(table["group"].unique()) if result.by else [""]
    columns = 2 if len(shown) == 4 else min(COLUMNS, len(shown))
    rows, pixels = -(-len(shown) // columns), TITLE_PIXELS + (150 if result.every else 20 * len(groups) + 10)
    names = changes["name"].groupby(level=0).first()
    traces, notes, axes = [], [], dict[str, Any]()
    for number, label in enumerate(shown):
        own, key, (row, column) = (
            table[table["label"] == label],
            str(number + 1 if number else ""),
            divmod(number, columns),
        )
        left, upper = column * (1 + GAP) / columns, 1 - row / rows
        x: dict[str, Any] = {"domain": [left, min(left + (1 + GAP) / columns - GAP, 1)], "anchor": f"y{key}"}
        y: dict[str, Any] = {"domain": [max(upper - 1 / rows, 0) + 40 / pixels / rows, upper - 24 / pixels / rows]}
        shares = {"tickformat": ".2~%", "rangemode": "tozero", "nticks": 5, "ticklabelstandoff": 5}
        title = f"<b>{plain(label if names.eq(names[label]).sum() > 1 else names[label], 30)}</b>"
        if result.every:
            drawn = [trace for at, group in enumerate(groups) for trace in _series(own, group, at, not number, result)]
            x, y = (
                x
                | {
                    "type": "date",
                    "showgrid": False,
                    "nticks": 4,
                    "ticklabelstandoff": 6,
                    "matches": "x" if number else None,
                },
                y | shares,
            )
            title += "" if result.by else f"  {changes.at[label, 'verdict']}"
        else:
            listed = style.named_axis([plain(group, 24) for group in groups], showticklabels=not column)
            drawn, x, y = [_dots(own)], x | shares, y | listed | {"range": [len(groups) - 0.5, -0.5]}
        traces += [trace.update(xaxis=f"x{key}", yaxis=f"y{key}") for trace in drawn]
        axes |= {f"xaxis{key}": x, f"yaxis{key}": y | {"anchor": f"x{key}"}}
        place = {"x": left, "y": upper, "xref": "paper", "yref": "paper", "xanchor": "left", "yanchor": "top"}
        notes.append({"text": title, "showarrow": False, **place})
    more = f" {len(shown)} of {len(sizes):,} classes." * (len(shown) < len(sizes))
    more += " Dotted: as predicted." * bool(result.answers and not result.by)
    legend = bool(result.every and result.by)
    heading = plain(result.title, 80), plain(result.basis + more, 200)
    return style.figure(traces, *heading, 100 + rows * pixels, annotations=notes, showlegend=legend, **axes)


def _series(table: pd.DataFrame, group: str, number: int, in_legend: bool, result: Trend) -> list[go.Scatter]:
    """A group's band, line and, if an audit has corrected it, predicted line. Empty periods are gaps."""
    rows, colour = table[table["group"] == group] if result.by else table, style.colour_of(number)
    x, filled = rows["period"].dt.strftime("%Y-%m-%d").to_numpy(), np.pad(rows["total"].to_numpy() > 0, 1)
    outline: list[tuple[Any, Any]] = []
    for start, end in np.flatnonzero(np.diff(filled)).reshape(-1, 2):  # A band for each run of periods.
        low, high = (list(zip(x[start:end], rows[side].iloc[start:end], strict=True)) for side in ("low", "high"))
        outline += [*high, *low[::-1], (None, None)]
    tint = "rgba({}, {}, {}, {})".format(*hex_to_rgb(colour), 0.09 if result.by else 0.2)
    common = {"legendgroup": str(number), "showlegend": False, "mode": "lines", "hoverinfo": "skip"}
    edge = {"x": [point[0] for point in outline], "y": [point[1] for point in outline]}
    traces = [go.Scatter(**edge, fill="toself", fillcolor=tint, line={"width": 1, "color": tint}, **common)]
    if result.answers and not result.by:
        traces.append(
            go.Scatter(x=x, y=rows["predicted"], line={"color": style.MUTED, "width": 1, "dash": "dot"}, **common)
        )
    dots = np.where((len(x) <= MOST_DOTS) | ~(filled[:-2] | filled[2:]), 5, 0)
    look = {"mode": "lines+markers", "line": {"color": colour}, "marker": {"size": dots, "opacity": 1, "line_width": 0}}
    legend = {"name": plain(group, 24), "legendgroup": str(number), "showlegend": in_legend}
    return [
        *traces,
        go.Scatter(x=x, y=rows["share"], **look, **legend, **_hover(rows, f"{plain(group)} %{{x|%Y-%m-%d}}")),
    ]


def _dots(rows: pd.DataFrame) -> go.Scatter:
    """Each group's share as a dot, with its interval as a bar."""
    bars = {"array": rows["high"] - rows["share"], "arrayminus": rows["share"] - rows["low"], "width": 0}
    look = {"mode": "markers", "marker": {"color": style.BLUE, "size": 7}, "text": [*map(plain, rows["group"])]}
    return go.Scatter(x=rows["share"], y=np.arange(len(rows)), error_x=bars, **look, **_hover(rows, "%{text}"))


def _hover(rows: pd.DataFrame, heading: str) -> dict[str, Any]:
    data = rows[["share", "low", "high", "documents", "total"]].to_numpy(float)
    return {"customdata": data, "hovertemplate": f"<b>{heading}</b><br>{HOVER}<extra></extra>"}
