"""The report's plots."""

from html import unescape
from typing import Any

from hetnet.analysis.nodes import Nodes
from hetnet.analysis.plot import taxonomy
from hetnet.analysis.plot.atlas import map_of
from hetnet.analysis.plot.training import usefulness_of
from hetnet.runtime import quietly

HEADING = 64  # pixels that a figure's own title takes


def figures(nodes: Nodes) -> dict[str, dict[str, Any]]:
    """Those that have something to show, as plotly's `data` and `layout`, and a `caption` that the page can wrap."""
    assert nodes.model is not None and nodes.predictions is not None
    with quietly():  # finding new documents' vectors would repeat the notices of `predict`
        drawn = {"map": map_of(nodes)}
        if nodes.taxonomy.depth > 1:  # flat classes are all in the list of sizes
            drawn["taxonomy"] = taxonomy(nodes.predictions)
        drawn["columns"] = usefulness_of(nodes.model, lambda: nodes)
    found = {}
    for name, figure in drawn.items():
        if figure.data:
            caption = unescape(figure.layout.title.subtitle.text or "")
            figure.update_layout(title=None, height=figure.layout.height - HEADING, margin={"t": 24})
            found[name] = {**figure.to_plotly_json(), "caption": caption}
    return found
