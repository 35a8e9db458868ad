"""Write a model's results as one self-contained HTML file."""

import gzip
import hashlib
import json
from base64 import b64encode
from collections.abc import Sequence
from html import unescape
from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from plotly.io.json import to_json_plotly
from plotly.offline import get_plotlyjs

from hetnet import __version__
from hetnet.analysis import plot
from hetnet.analysis.html import check_report
from hetnet.analysis.html.jinja import TEMPLATES, labeller_rows, options_text
from hetnet.analysis.report import contents
from hetnet.analysis.views.corpus_view import check_model, fitted_predictions, of_predictions
from hetnet.errors import InputError, check_count
from hetnet.io.files import writing_text
from hetnet.methods.base import Documents, Method
from hetnet.methods.predictions import Predictions
from hetnet.runtime import quietly
from hetnet.storage.paths import PathLike, as_path

SCRIPTS = ("report.js", "documents.js")
LOW_CONFIDENCE = 0.5
TITLE_PIXELS = 64  # A figure's own title takes this height, and the page replaces that title.


def report(
    model: Method,
    path: PathLike,
    docs: Documents | None = None,
    *,
    predictions: Predictions | None = None,
    title: str = "Classification report",
    notices: Sequence[str] | None = None,
    characters: int = 24_000_000,
    most: int = 100_000,
) -> Path:
    """Write the class sizes, evidence, map, warnings and a searchable table of the documents, with their text.

    Args:
        model: A fitted method.
        path: The file to write, whose name ends in `.html`.
        docs: The documents, as `predict` takes them; by default the fitted graph. A loaded model needs them.
        predictions: The model's predictions for `docs`, if you have them already.
        title: The page's heading.
        notices: Warnings to show beside the model's flags; by default, how many documents were truncated.
        characters: The total text that the table holds. Beyond this limit, the longest documents are shortened.
        most: The most documents in the table. With more, it holds the least certain and a sample of the others.

    Returns:
        The path that was written.
    """
    check_model(model)
    check_count(characters, "characters")
    check_count(most, "most")
    check_report(path := as_path(path))
    notices = [notices] if isinstance(notices, str) else notices
    if docs is None and not hasattr(model, "graph_"):
        raise InputError("A saved model holds no text. Give the documents too: report(model, path, docs).")
    if predictions is None:
        predictions = model.predict(model.graph_ if docs is None else docs)
    nodes = of_predictions(model, docs, predictions)
    assert nodes.graph is not None
    same_keys = nodes.graph["doc"].key.cpu().equal(model.keys_[: nodes.graph.num_docs].cpu())
    fitted = docs is None or (same_keys and len(nodes) == len(fitted_predictions(model)))
    if notices is None:
        notices = contents.graph_notices(model.graph_) if fitted and hasattr(model, "graph_") else []
    sizes, spelled = predictions.sizes(), contents.distinct_names(nodes.taxonomy)
    names = [one["name"] for one in spelled]
    classes = contents.describe_classes(nodes, sizes, names)
    warned = contents.list_warnings(nodes, sizes, names, notices, fitted)
    named = [row for warning in warned for row in warning["documents"]]
    named += [sample["row"] for one in classes for sample in one["samples"]]
    rows = contents.chosen_rows(nodes.confidence, named, most)
    lengths = np.array([len(text) for text in nodes.texts[rows]])
    length = contents.longest_text(lengths, characters)
    table = contents.document_table(nodes.graph, predictions, rows, length) | {"classes": spelled}
    packed = {"documents": json.dumps(table, ensure_ascii=False, separators=(",", ":"))}
    drawn, plotly = _figures(model, nodes) if len(nodes) else {}, get_plotlyjs()
    if drawn:
        packed |= {"figures": to_json_plotly(drawn), "plotly": plotly}
    script = "\n".join(files("hetnet.analysis.html").joinpath("templates", name).read_text("utf-8") for name in SCRIPTS)
    html = TEMPLATES.get_template("report.html").render(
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
        labellers=labeller_rows(model),
        figures=drawn,
        packed={name: _packed(text) for name, text in packed.items()},
        script=script,
        hashes=[b64encode(hashlib.sha256(code.encode()).digest()).decode() for code in (script, plotly)],
        version=__version__,
    )
    with writing_text(path) as file:
        file.write(html)
    return path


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


def _figures(model: Method, nodes: Any) -> dict[str, dict[str, Any]]:
    """Draw the figures that have something to show, as plotly's `data` and `layout` with a separate `caption`."""
    with quietly():  # Finding new documents' vectors would repeat the notices of `predict`.
        drawn = {"map": plot.map(model, docs=nodes)}
        if nodes.taxonomy.depth > 1:  # The list of class sizes already shows a flat taxonomy.
            drawn["taxonomy"] = plot.taxonomy(nodes.predictions)
        drawn["columns"] = plot.usefulness(model, docs=nodes)
    found = {}
    for name, figure in drawn.items():
        if figure.data:
            caption = unescape(figure.layout.title.subtitle.text or "")
            figure.update_layout(title=None, height=figure.layout.height - TITLE_PIXELS, margin={"t": 24})
            found[name] = {**figure.to_plotly_json(), "caption": caption}
    return found
