"""Plots of an evaluation: the confusion matrix and the reliability diagram."""

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from hetnet.analysis.evaluation import Evaluation
from hetnet.analysis.html.jinja import counted
from hetnet.analysis.plot import style
from hetnet.analysis.plot.style import plain
from hetnet.errors import InputError, check_count

MAX_CLASSES_WITH_COUNTS = 40  # The cells show their counts up to this many classes.
MIN_BIN_SIZE = 10  # A bin with fewer documents is left out of the curve.
# The colour scale is steep at first, so that a confusion of a few percent shows.
SHADES = [[0, "#ffffff"], [0.001, "#f1f5fd"], [0.1, "#cfdef8"], [0.4, "#9bb9ef"], [1, "#1f4699"]]


def confusion(evaluation: Evaluation, *, top: int = 25) -> go.Figure:
    """Plot the confusion matrix, with a row for each gold class, shaded by the share of it that got each label.

    Args:
        evaluation: The result of `hetnet.evaluate`.
        top: The most classes to show. If there are more, the plot shows the classes in the commonest confusions, and
            one column for all the others.
    """
    _check(evaluation)
    check_count(top, "top", 2)
    pairs, names = evaluation.confusion, evaluation.per_class["name"]
    wrong = pairs[pairs["gold"] != pairs["predicted"]]
    # Neighbours in this order were confused with each other.
    used = pd.Index(pd.concat([wrong, pairs])[["gold", "predicted"]].to_numpy().ravel()).dropna().unique()
    shown = used[:top] if len(used) > top else names.index[names.index.isin(used)]
    row, column = shown.get_indexer(pairs["gold"]), shown.get_indexer(pairs["predicted"])
    column = np.where(pairs["predicted"].isna(), len(shown) + 1, np.where(column < 0, len(shown), column))
    counts = np.zeros((len(shown), len(shown) + 2), int)
    np.add.at(counts, (row[row >= 0], column[row >= 0]), pairs["documents"].to_numpy()[row >= 0])
    names = names[shown].mask(names[shown].duplicated(keep=False), shown.to_series())  # Equal names become ids.
    rows = [plain(name, 30) for name in names]
    kept = np.flatnonzero(counts.any(0) | (np.arange(len(shown) + 2) < len(shown)))
    counts, columns = counts[:, kept], np.array([*rows, "<i>other classes</i>", "<i>no label</i>"], object)[kept]
    shares = counts / counts.sum(1, keepdims=True).clip(1)
    hover = np.full(counts.shape, "", object)
    for y, x in np.argwhere(counts):
        size = f"{counted(counts[y, x], 'document')} ({shares[y, x]:.0%} of the row)"
        hover[y, x] = f"gold: <b>{rows[y]}</b><br>predicted: <b>{columns[x]}</b><br>{size}"
    written = {"text": np.where(counts > 0, counts.astype(str), "").tolist(), "texttemplate": "%{text}"}
    cells = go.Heatmap(
        z=shares.astype(np.float32),
        zmin=0,
        zmax=1,
        colorscale=SHADES,
        colorbar={"tickformat": ".0%", "thickness": 10, "outlinewidth": 0, "len": 0.6},
        hovertext=hover.tolist(),
        hoverinfo="text",
        **(written | {"xgap": 1, "ygap": 1} if len(shown) <= MAX_CLASSES_WITH_COUNTS else {}),
        textfont={"size": 12 if len(shown) <= 15 else 10},
    )
    subtitle = f"{counted(evaluation.documents, 'document')}, {evaluation['accuracy']:.1%} right."
    if len(used) > top:
        subtitle += f" The {top} of {len(used):,} classes with the commonest confusions."
    ticks = {"showticklabels": len(shown) <= 60, "constrain": "domain"}
    xaxis = style.named_axis(columns.tolist(), title={"text": "predicted"}, tickangle=-45 * (len(columns) > 4), **ticks)
    yaxis = style.named_axis(rows, title={"text": "gold"}, autorange="reversed", **ticks)
    height = int(np.clip(330 + 20 * len(shown), 400, 1200))
    return style.figure([cells], "Confusion", subtitle, height, xaxis=xaxis, yaxis=yaxis, plot_bgcolor=style.FAINT)


def reliability(evaluation: Evaluation) -> go.Figure:
    """Plot how often labels of each confidence are right, with 95% Wilson intervals, above a histogram.

    Args:
        evaluation: The result of `hetnet.evaluate`, for predictions that have confidences.
    """
    _check(evaluation)
    bins = evaluation.reliability
    if not len(bins):
        raise InputError("The predictions have no confidences. Evaluate some with a column 'confidence' from 0 to 1.")
    n, right = bins["documents"].to_numpy(), bins["accuracy"].to_numpy()
    centre = (n * right + 1.92) / (n + 3.84)  # This is Wilson's interval with z = 1.96, so z² = 3.84.
    margin = 1.96 * np.sqrt(n * right * (1 - right) + 0.96) / (n + 3.84)
    hover = [
        f"confidence {own.low:.0%} to {own.high:.0%}, mean {own.confidence:.1%}<br>"
        f"<b>{own.accuracy:.1%}</b> right of {counted(own.documents, 'document')}"
        for own in bins.itertuples()
    ]
    tooltips = {"hovertext": hover, "hoverinfo": "text"}
    errors = {"array": (centre + margin - right).clip(0), "arrayminus": (right - centre + margin).clip(0)}
    x, large = bins["confidence"], n >= MIN_BIN_SIZE
    dots = {"marker": {"color": style.BLUE, "size": 5 + 4 * large}, "cliponaxis": False, **tooltips}
    errors |= {"color": "#9bb9ef", "thickness": 1.5, "width": 0}
    bars = {"text": [f"{count:,}" for count in n], "textposition": "outside", "cliponaxis": False, **tooltips}
    traces = [
        go.Scatter(x=[0, 1], y=[0, 1], mode="lines", line={"color": style.GREY, "dash": "dash"}, hoverinfo="skip"),
        go.Scatter(x=x[large], y=right[large], mode="lines", line={"color": style.BLUE}, hoverinfo="skip"),
        go.Scatter(x=x, y=right, mode="markers", error_y=errors, **dots),
        go.Bar(x=(bins["low"] + bins["high"]) / 2, y=n, width=0.094, yaxis="y2", marker={"color": "#b9cdf2"}, **bars),
    ]
    percent = {"tickformat": ".0%", "range": [-0.01, 1.01]}
    return style.figure(
        traces,
        "Reliability",
        f"Calibration error {100 * evaluation['ece']:.1f} points. Below the dashed line, the model is too sure.",
        560,
        xaxis={"title": {"text": "confidence"}, "anchor": "y2", "dtick": 0.1, **percent},
        yaxis={"title": {"text": "labels that are right"}, "domain": [0.27, 1], **percent},
        yaxis2={"title": {"text": "documents"}, "domain": [0, 0.18], "showticklabels": False, "showgrid": False},
    )


def _check(evaluation: object) -> None:
    if not isinstance(evaluation, Evaluation):
        kind = type(evaluation).__name__
        raise InputError(f"This takes what hetnet.evaluate(predictions, gold) returns, not {kind}.")
