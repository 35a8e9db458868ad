"""The parts of the report, put together."""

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
import torch
from plotly.io.json import to_json_plotly
from plotly.offline import get_plotlyjs

from hetnet import __version__
from hetnet.analysis.html import jinja as pages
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
UNSURE = 0.5


def page(
    model: Method,
    docs: Documents | None,
    predictions: Predictions | None,
    title: str,
    said: Sequence[str] | None,
    characters: int,
    most: int,
) -> str:
    """As `report`, but returns the HTML."""
    if docs is None and not hasattr(model, "graph_"):
        raise InputError("A saved model holds no text. Give the documents too: report(model, path, docs).")
    if predictions is None:
        predictions = model.predict(model.graph_ if docs is None else docs)
    nodes = of_predictions(model, docs, predictions)
    assert nodes.graph is not None
    fitted = docs is None or _are_fitted(model, nodes)
    if said is None:
        said = graph_notices(model.graph_) if fitted and hasattr(model, "graph_") else []
    sizes, full = predictions.sizes(), full_names(nodes.taxonomy)
    names = short_names(nodes.taxonomy, full)
    classes, warned = describe(nodes, sizes, names), warnings(nodes, sizes, names, said, fitted)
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
    return pages.TEMPLATES.get_template("report.html").render(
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
    return len(nodes) == len(fitted_predictions(model)) and torch.equal(keys, model.keys_[: len(keys)].cpu())


def _about(model: Method) -> list[str]:
    schema, options = model.schema_, pages.changed_options(model)
    columns = {
        "text": schema.text,
        "metadata": [column.name for column in schema.metadata],
        "links": [schema.links.name] if schema.links else [],
    }
    method = f"{type(model).__name__}({options})" if options else type(model).__name__
    return [f"Labelled by {method}", *(f"{use}: {', '.join(names)}" for use, names in columns.items() if names)]


def _tiles(predictions: Predictions, sizes: pd.DataFrame) -> dict[str, str]:
    confidence = predictions.confidence[predictions.label >= 0].numpy()
    return {
        "Documents": f"{len(predictions):,}",
        "Classes used": f"{(sizes['documents'] > 0).sum():,} of {len(sizes):,}",
        "Mean confidence": f"{confidence.mean():.2f}" if len(confidence) else "none",
        f"Confidence below {UNSURE}": f"{int((predictions.confidence < UNSURE).sum()):,}",
    }


def _packed(text: str) -> str:
    """Gzip in base64: about half the size, and nothing in it can end its `<script>`."""
    return b64encode(gzip.compress(text.encode(errors="replace"), 6, mtime=0)).decode()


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
