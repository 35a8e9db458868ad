"""The report's warnings."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import pandas as pd

from hetnet.analysis.html import jinja
from hetnet.analysis.html.jinja import counted
from hetnet.analysis.views.corpus_view import Nodes
from hetnet.errors import listing
from hetnet.graph.hetgraph import HetGraph
from hetnet.graph.keys import CONTAINS
from hetnet.ops.maths import has_text
from hetnet.text.passages import Passages

MOST_FLAGS = 100  # of a kind


def graph_notices(graph: HetGraph) -> list[str]:
    """Notices about documents that were truncated, or whose text is no longer available."""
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
    nodes: Nodes, sizes: pd.DataFrame, names: list[str], notices: Sequence[str], fitted: bool
) -> list[dict[str, Any]]:
    """List the warnings, each with a `message`, the positions of its `classes` and the rows of its `documents`.

    Flags are about the fitted documents, and say so in a report on others.
    """
    assert nodes.model is not None
    messages, flags, labels = list(dict.fromkeys(notices)), jinja.flags(nodes.model), nodes.taxonomy.labels
    if unlabelled := int((nodes.label < 0).sum()):
        messages.append(f"{counted(unlabelled, 'document')} got no label, for lack of text and known metadata.")
    flagged = {id for flag in flags if flag["kind"] == "empty" for id in flag["classes"]}
    unused = nodes.names("label").get_indexer(sizes.index[sizes["documents"] == 0]).tolist()
    empty = [names[own] for own in unused if not (labels[own].catch_all or labels[own].id in flagged)]
    if fitted and empty:
        messages.append(f"Classes without any document: {listing(empty)}.")
    found: list[dict[str, Any]] = [{"message": message, "classes": [], "documents": []} for message in messages]
    seen: Counter[str] = Counter()
    for flag in flags:
        seen[flag["kind"]] += 1
        if seen[flag["kind"]] <= MOST_FLAGS:
            found.append(
                {
                    "message": flag["message"] if fitted else f"In the fitted documents: {flag['message']}",
                    "classes": _places(nodes.names("label"), flag["classes"]),
                    "documents": _places(nodes.names("doc"), flag["documents"]) if fitted else [],
                }
            )
    if more := [f"{count - MOST_FLAGS:,} {kind}" for kind, count in seen.items() if count > MOST_FLAGS]:
        message = f"More flags than these are in model.flags_, and in hetnet explain MODEL: {', '.join(more)}."
        found.append({"message": message, "classes": [], "documents": []})
    return found


def _places(known: pd.Index, ids: Sequence[str]) -> list[int]:
    return [known.get_loc(id) for id in ids if id in known]
