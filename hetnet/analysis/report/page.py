"""Assemble the report's page from its tables, warnings and figures."""

import gzip
import hashlib
import json
from base64 import b64encode
from collections.abc import Sequence
from html import unescape
from importlib.resources import files
from typing import Any

import numpy as np
import pandas as pd
from plotly.io.json import to_json_plotly
from plotly.offline import get_plotlyjs

from hetnet import __version__
from hetnet.analysis.html.jinja import TEMPLATES, options_text
from hetnet.analysis.plot import taxonomy
from hetnet.analysis.plot.document_map import map_of
from hetnet.analysis.plot.training import usefulness_of
from hetnet.analysis.report import documents
from hetnet.analysis.report.classes import describe, full_names, short_names
from hetnet.analysis.report.warnings import graph_notices, warnings
from hetnet.analysis.views.corpus_view import Nodes, fitted_predictions, of_predictions
from hetnet.errors import InputError
from hetnet.methods.base import Documents, Method
from hetnet.methods.predictions import Predictions
from hetnet.runtime import quietly

SCRIPTS = ("report.js", "documents.js")
LOW_CONFIDENCE = 0.5
TITLE_PIXELS = 64  # A figure's own title takes this height, and the page replaces that title.


def page(
    model: Method,
    docs: Documents | None,
    predictions: Predictions | None,
    title: str,
    notices: Sequence[str] | None,
    characters: int,
    most: int,
) -> str:
    """Return the HTML that `report` writes. The arguments are the same."""
    if docs is None and not hasattr(model, "graph_"):
        raise InputError("A saved model holds no text. Give the documents too: report(model, path, docs).")
    if predictions is None:
        predictions = model.predict(model.graph_ if docs is None else docs)
    nodes = of_predictions(model, docs, predictions)
    assert nodes.graph is not None
    fitted = docs is None or _are_fitted(model, nodes)
    if notices is None:
        notices = graph_notices(model.graph_) if fitted and hasattr(model, "graph_") else []
    sizes, full = predictions.sizes(), full_names(nodes.taxonomy)
    names = short_names(nodes.taxonomy, full)
    classes, warned = describe(nodes, sizes, names), warnings(nodes, sizes, names, notices, fitted)
    named = [row for warning in warned for row in warning["documents"]]
    named += [sample["row"] for one in classes for sample in one["samples"]]
    rows = documents.chosen(nodes.confidence, named, most)
    lengths = np.array([len(text) for text in nodes.texts[rows]])
    length = documents.longest_text(lengths, characters)
    table = documents.table(nodes.graph, predictions, rows, length)
    table["classes"] = [{"name": name, "full": path} for name, path in zip(names, full, strict=True)]
    packed, drawn = {"documents": json.dumps(table, ensure_ascii=False, separators=(",", ":"))}, figures(nodes)
    plotly = get_plotlyjs()
    if drawn:
        packed |= {"figures": to_json_plotly(drawn), "plotly": plotly}
    script = "\n".join(files("hetnet.analysis.html").joinpath("templates", name).read_text("utf-8") for name in SCRIPTS)
    return TEMPLATES.get_template("report.html").render(
        title=title,
        about=_about(model),
        tiles=_tiles(predictions, sizes),
        warnings=warned,
        classes=classes,
        listed={one["position"]: one["name"] for one in classes},
        unlisted=sizes["documents"].iloc[len(classes) :],
        ids=predictions.ids,
        total=len(nodes),
        rows=len(rows),
        shortened=int((lengths > length).sum()),
        length=length,
        figures=drawn,
        packed={name: _packed(text) for name, text in packed.items()},
        script=script,
        hashes=[b64encode(hashlib.sha256(code.encode()).digest()).decode() for code in (script, plotly)],
        version=__version__,
    )


def _are_fitted(model: Method, nodes: Nodes) -> bool:
    assert nodes.graph is not None
    keys = nodes.graph["doc"].key.cpu()
    return len(nodes) == len(fitted_predictions(model)) and keys.equal(model.keys_[: len(keys)].cpu())


def _about(model: Method) -> list[str]:
    schema, options = model.schema_, options_text(model)
    names, count = [column.name for column in schema.linked], len(schema.metadata)
    columns = {"text": schema.text, "metadata": names[:count], "links": names[count:]}
    method = f"{type(model).__name__}({options})" if options else type(model).__name__
    return [f"Labelled by {method}", *(f"{use}: {', '.join(used)}" for use, used in columns.items() if used)]


def _tiles(predictions: Predictions, sizes: pd.DataFrame) -> dict[str, str]:
    confidence = predictions.confidence[predictions.label >= 0].numpy()
    return {
        "Documents": f"{len(predictions):,}",
        "Classes used": f"{(sizes['documents'] > 0).sum():,} of {len(sizes):,}",
        "Mean confidence": f"{confidence.mean():.2f}" if len(confidence) else "none",
        f"Confidence below {LOW_CONFIDENCE}": f"{int((predictions.confidence < LOW_CONFIDENCE).sum()):,}",
    }


def _packed(text: str) -> str:
    """Compress text as gzip in base64, which halves its size and can't close its `<script>` element."""
    return b64encode(gzip.compress(text.encode(errors="replace"), 6, mtime=0)).decode()


def figures(nodes: Nodes) -> dict[str, dict[str, Any]]:
    """Draw the figures that have something to show, as plotly's `data` and `layout` with a separate `caption`."""
    assert nodes.model is not None and nodes.predictions is not None
    with quietly():  # Finding new documents' vectors would repeat the notices of `predict`.
        drawn = {"map": map_of(nodes)}
        if nodes.taxonomy.depth > 1:  # The list of class sizes already shows a flat taxonomy.
            drawn["taxonomy"] = taxonomy(nodes.predictions)
        drawn["columns"] = usefulness_of(nodes.model, lambda: nodes)
    found = {}
    for name, figure in drawn.items():
        if figure.data:
            caption = unescape(figure.layout.title.subtitle.text or "")
            figure.update_layout(title=None, height=figure.layout.height - TITLE_PIXELS, margin={"t": 24})
            found[name] = {**figure.to_plotly_json(), "caption": caption}
    return found
