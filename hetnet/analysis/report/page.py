"""The parts of the report, put together."""

import gzip
import hashlib
import json
from base64 import b64encode
from collections.abc import Sequence
from importlib.resources import files
from typing import Any

import numpy as np
import torch
from plotly.io.json import to_json_plotly
from plotly.offline import get_plotlyjs

from hetnet import __version__
from hetnet.analysis import pages
from hetnet.analysis.nodes import fitted_predictions
from hetnet.analysis.report import documents, notices
from hetnet.analysis.report.classes import describe
from hetnet.analysis.report.figures import figures
from hetnet.errors import InputError
from hetnet.graph.build import build_graph
from hetnet.graph.hetgraph import HetGraph
from hetnet.methods.auto import Auto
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
) -> str:
    """As `report`, but returns the HTML."""
    graph, predictions = _subject(model, docs, predictions)
    size = len(predictions)
    fitted = size == len(fitted_predictions(model)) and torch.equal(
        graph["doc"].key[:size].cpu(), model.keys_[:size].cpu()
    )
    if said is None:
        said = notices.of_graph(model.graph_) if fitted and hasattr(model, "graph_") else []
    lengths = np.array([len(text) for text in graph["doc"].text[:size]])
    length = documents.longest_text(lengths, characters)
    classes, drawn = describe(model, graph, predictions), figures(model, docs, predictions)
    packed = {"documents": json.dumps(documents.table(graph, predictions, length), ensure_ascii=False)}
    plotly = get_plotlyjs()
    if drawn:
        packed |= {"figures": to_json_plotly(drawn), "plotly": plotly}
    script = "\n".join(files("hetnet.analysis").joinpath("templates", name).read_text("utf-8") for name in SCRIPTS)
    return pages.TEMPLATES.get_template("report.html").render(
        title=title,
        about=_about(model),
        tiles=_tiles(predictions, classes),
        warnings=notices.warnings(model, predictions, classes, said, fitted),
        classes=classes,
        explained=isinstance(model, Auto),
        total=size,
        shortened=int((lengths > length).sum()),
        length=length,
        figures=drawn,
        packed={name: _packed(text) for name, text in packed.items()},
        script=script,
        hashes=[b64encode(hashlib.sha256(code.encode()).digest()).decode() for code in (script, plotly)],
        version=__version__,
    )


def _subject(model: Method, docs: Documents | None, predictions: Predictions | None) -> tuple[HetGraph, Predictions]:
    """The documents as a graph, and their predictions."""
    if docs is None and not hasattr(model, "graph_"):
        raise InputError("A saved model holds no text. Give the documents too: report(model, path, docs).")
    if predictions is None:
        predictions = model.predict(model.graph_ if docs is None else docs)
    with quietly():  # `predict` has said it all
        graph = model.graph_ if docs is None else build_graph(model.corpus_of(docs, vectors=False))
    ids = graph["doc"].name[~graph["doc"].extra.cpu().numpy()]
    if not np.array_equal(ids, getattr(predictions, "ids", ())) or predictions.taxonomy.ids != model.taxonomy_.ids:
        raise InputError("These predictions aren't the model's for these documents. Pass model.predict(docs).")
    return graph, predictions


def _about(model: Method) -> list[str]:
    schema, options = model.schema_, pages.changed_options(model)
    columns = {
        "text": schema.text,
        "metadata": [column.name for column in schema.metadata],
        "links": [schema.links.name] if schema.links else [],
    }
    method = f"{type(model).__name__}({options})" if options else type(model).__name__
    return [f"Labelled by {method}", *(f"{use}: {', '.join(names)}" for use, names in columns.items() if names)]


def _tiles(predictions: Predictions, classes: list[dict[str, Any]]) -> dict[str, str]:
    confidence = predictions.confidence[predictions.label >= 0].numpy()
    return {
        "Documents": f"{len(predictions):,}",
        "Classes used": f"{sum(one['documents'] > 0 for one in classes):,} of {len(classes):,}",
        "Mean confidence": f"{confidence.mean():.2f}" if len(confidence) else "none",
        f"Confidence below {UNSURE}": f"{int((predictions.confidence < UNSURE).sum()):,}",
    }


def _packed(text: str) -> str:
    """Gzip in base64: about half the size, and nothing in it can end its `<script>`."""
    return b64encode(gzip.compress(text.encode(errors="replace"), 6, mtime=0)).decode()
