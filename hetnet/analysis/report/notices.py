"""The report's warnings."""

from collections.abc import Sequence
from typing import Any

from hetnet.analysis import pages
from hetnet.analysis.pages import counted
from hetnet.errors import listing
from hetnet.graph.hetgraph import CONTAINS, HetGraph
from hetnet.methods.base import Method
from hetnet.methods.predictions import Predictions
from hetnet.ops.maths import has_text
from hetnet.text.passages import Passages


def of_graph(graph: HetGraph) -> list[str]:
    """What a fitted graph shows of texts that weren't read to their end, or are gone."""
    docs, notices = graph["doc"], []
    if "cut" in docs and (cut := int(docs.cut.sum())):
        notices.append(f"{cut:,} of {graph.num_docs:,} documents were cut at the encoder's length limit.")
    if "cut_at" in docs:
        cut = Passages.of(docs.text, docs.cut_at).cut
        notices.append(f"{cut:,} of {graph.num_docs:,} documents were cut at {docs.cut_at} words.")
    if "word" in graph.node_types and (gone := int((graph.matrix(CONTAINS).lengths.bool() & ~has_text(graph)).sum())):
        notices.append(f"A saved model holds no text, so {gone:,} documents show none. Pass them to `report`.")
    return notices


def warnings(
    model: Method, predictions: Predictions, classes: list[dict[str, Any]], notices: Sequence[str], fitted: bool
) -> list[dict[str, Any]]:
    """Each has a `message`, and the `classes` and `documents` of this report that it is about.

    Flags are about the fitted documents, and say so in a report on others.
    """
    messages, flags = list(dict.fromkeys(notices)), pages.flags(model)
    if unlabelled := int((predictions.label < 0).sum()):
        messages.append(f"{counted(unlabelled, 'document')} got no label, for lack of text and known metadata.")
    flagged = {id for flag in flags if flag["kind"] == "empty" for id in flag["classes"]}
    empty = [one for one in classes if not (one["documents"] or one["label"].catch_all or one["label"].id in flagged)]
    if fitted and empty:
        messages.append(f"Classes without any document: {listing([one['name'] for one in empty])}.")
    shown = {one["label"].id: (one["position"], one["name"]) for one in classes}
    return [{"message": message, "classes": [], "documents": []} for message in messages] + [
        {
            "message": flag["message"] if fitted else f"In the fitted documents: {flag['message']}",
            "classes": [shown[id] for id in flag["classes"] if id in shown],
            "documents": [id for id in flag["documents"] if fitted and id in predictions.ids],
        }
        for flag in flags
    ]
