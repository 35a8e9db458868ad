"""The report's plots."""

from html import unescape
from typing import Any

from hetnet.analysis import plot
from hetnet.methods.base import Documents, Method
from hetnet.methods.predictions import Predictions
from hetnet.runtime import quietly

MOST_POINTS = 50_000
HEADING = 64  # pixels that a figure's own title takes


def figures(model: Method, docs: Documents | None, predictions: Predictions) -> dict[str, dict[str, Any]]:
    """Those that have something to show, as plotly's `data` and `layout`, and a `caption` that the page can wrap."""
    with quietly():  # predicting `docs` once more would repeat its notices
        drawn = {"map": plot.map(model, docs=docs, most=MOST_POINTS)}
        if predictions.taxonomy.depth > 1:  # flat classes are all in the list of sizes
            drawn["taxonomy"] = plot.taxonomy(predictions)
        drawn["columns"] = plot.usefulness(model, docs=docs)
    found = {}
    for name, figure in drawn.items():
        if figure.data:
            caption = unescape(figure.layout.title.subtitle.text or "")
            figure.update_layout(title=None, height=figure.layout.height - HEADING, margin={"t": 24})
            found[name] = {**figure.to_plotly_json(), "caption": caption}
    return found
