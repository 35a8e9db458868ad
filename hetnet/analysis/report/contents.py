"""What the report shows besides its figures: the classes with their evidence, the documents and the warnings."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from hetnet.analysis.html import jinja
from hetnet.analysis.html.jinja import counted, shortened
from hetnet.analysis.label_sets import Indices
from hetnet.analysis.views.corpus_view import Nodes
from hetnet.errors import listing
from hetnet.graph.context import shown_texts
from hetnet.graph.hetgraph import HetGraph
from hetnet.graph.keys import CONTAINS
from hetnet.graph.table.cells import as_text
from hetnet.graph.table.columns import Values
from hetnet.graph.taxonomy import Taxonomy
from hetnet.methods.auto.explain import best_terms
from hetnet.methods.auto.explain_network import is_source, path_titles
from hetnet.methods.predictions import DIGITS, Predictions
from hetnet.ops.maths import has_text
from hetnet.ops.utils.characteristic import characteristic
from hetnet.text.passages import Passages

MOST_LISTED, SAMPLES, MOST_ITEMS = 2000, 3, 10  # classes; and for each, documents and items of each kind of evidence
LEAST_USEFULNESS = 0.05  # A column that the model weighs less than this only marks a class by chance.

Evidence = dict[str, list[tuple[str, float]]]  # the items and weights of each column, and under "" the words
TOP_CLASSES = 3
KEPT_CELL_CHARACTERS = 200
MOST_FLAGS = 100  # of each kind


def distinct_names(taxonomy: Taxonomy) -> list[dict[str, str]]:
    """Give each class its `full` path of names and its own `name`. An id or the path tells equal ones apart."""
    paths = [taxonomy.path_name(own, " › ") for own in range(len(taxonomy))]  # noqa: RUF001
    with_path, with_name, found = Counter(paths), Counter(label.name for label in taxonomy.labels), []
    for label, path in zip(taxonomy.labels, paths, strict=True):
        full = f"{path} ({label.id})" if with_path[path] > 1 else path
        found.append({"name": full if with_name[label.name] > 1 else label.name, "full": full})
    return found


def describe_classes(nodes: Nodes, sizes: pd.DataFrame, names: list[str]) -> list[dict[str, Any]]:
    """The first classes of `Predictions.sizes`, which are the largest."""
    taxonomy, sizes, ids = nodes.taxonomy, sizes.head(MOST_LISTED), nodes.names("doc")
    positions = nodes.names("label").get_indexer(sizes.index)
    evidence, confidence = _evidence(nodes, positions) if len(nodes) else {}, nodes.confidence
    order = np.lexsort((-confidence, confidence == 1, nodes.label))  # the user knows their own examples
    starts = np.searchsorted(nodes.label[order], positions)
    return [
        {
            "position": position,
            "label": taxonomy.labels[position],
            "name": names[position],
            "above": [taxonomy.labels[step].name for step in taxonomy.path(position)[:-1]],
            "documents": count,
            "confidence": sure,
            "evidence": evidence.get(position, {}),
            "samples": [
                {"row": row, "id": ids[row], "text": nodes.texts[row], "confidence": confidence[row]}
                for row in _different(nodes, order[start : start + count])
            ],
        }
        for position, start, (_, _, count, sure) in zip(positions.tolist(), starts, sizes.itertuples(), strict=True)
    ]


def _different(nodes: Nodes, rows: Indices) -> list[int]:
    """The first few rows, without repeats of a text."""
    first: dict[object, int] = {}
    for row in rows[: 20 * SAMPLES].tolist():
        first.setdefault(nodes.texts[row] or row, row)
    return list(first.values())[:SAMPLES]


def _evidence(nodes: Nodes, classes: Indices) -> dict[int, Evidence]:
    """The words, metadata values and links that are characteristic of each class."""
    assert nodes.model is not None
    useful, links = getattr(nodes.model, "usefulness_", {}), nodes.schema.links
    columns = {c.node_type: c.name for c in nodes.schema.metadata if not is_source(nodes.schema, c)}
    columns = {kind: name for kind, name in columns.items() if useful.get(f"doc has {kind}", 1) >= LEAST_USEFULNESS}
    evidence: dict[int, Evidence] = defaultdict(dict)
    for node_type, kind in {"word": "", **columns, **({"outside": links.name} if links else {})}.items():
        has, names = nodes.has(node_type), nodes.names(node_type)
        found = characteristic(has, names, nodes.label, classes, MOST_ITEMS, words=node_type == "word")
        for position, items in zip(classes.tolist(), found, strict=True):
            evidence[position] |= {kind: items} if items else {}
    for node_type, kind in path_titles(nodes.schema).items():
        for position in classes.tolist() if useful.get(kind, 0) >= LEAST_USEFULNESS else ():
            if items := best_terms(nodes.model, position, node_type, MOST_ITEMS):
                evidence[position][kind] = [(name, weight) for name, weight in items if weight > 0]
    return evidence


def longest_text(lengths: NDArray[np.int64], characters: int) -> int:
    """Find the greatest length to cut texts at, so that together they fit in `characters`."""
    lengths = np.sort(lengths)
    budget = (characters - (lengths.cumsum() - lengths)) // np.arange(len(lengths), 0, -1)
    return int(min(budget.max(initial=0), lengths.max(initial=0)))


def chosen_rows(confidence: NDArray[np.float32], named: Sequence[int], most: int) -> Indices:
    """Choose up to `most` rows: half are the least certain, then come the `named` rows, then a random sample."""
    rank = 3 + np.random.default_rng(0).random(len(confidence))
    rank[np.array(named, int)] = 2
    rank[np.argsort(confidence, kind="stable")[: most // 2]] = 1
    return np.sort(np.argsort(rank, kind="stable")[:most])


def document_table(graph: HetGraph, predictions: Predictions, rows: Indices, length: int) -> dict[str, Any]:
    """Build the data that `documents.js` reads: a list for each attribute, with classes as indices."""
    predictions, cells, schema = predictions.rows(rows), graph.table.iloc[rows], graph.schema
    columns = {c.name: _lists(c.values(cells[c.name]), len(rows)) for c in schema.linked}
    for name in predictions.kept.columns.difference([*columns, *schema.text, schema.id], sort=False):
        texts = map(as_text, predictions.kept[name].to_numpy(dtype=object))
        columns[name] = [[cell] if (cell := shortened(text, KEPT_CELL_CHARACTERS)) else [] for text in texts]
    best, score = predictions.best(TOP_CLASSES)
    ranked = zip(best.tolist(), score.round(2).tolist(), strict=True)
    return {
        "id": predictions.ids.tolist(),
        "text": [text if len(text) <= length else f"{text[:length]}…" for text in shown_texts(graph, rows)],
        "label": predictions.label.tolist(),
        "path": [[step for step in path if step >= 0] for path in predictions.path.tolist()],
        "confidence": predictions.confidence.double().numpy().round(DIGITS).tolist(),
        "top": [[pair for pair in zip(*row, strict=True) if pair[0] >= 0] for row in ranked],
        "columns": list(columns.items()),
    }


def _lists(values: Values, size: int) -> list[list[str]]:
    names = values.names[values.code].tolist()
    return [names[start:end] for start, end in pairwise(np.searchsorted(values.row, np.arange(size + 1)).tolist())]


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


def list_warnings(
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
            message = flag["message"] if fitted else f"In the fitted documents: {flag['message']}"
            classes = _places(nodes.names("label"), flag["classes"])
            documents = _places(nodes.names("doc"), flag["documents"]) if fitted else []
            found.append({"message": message, "classes": classes, "documents": documents})
    if more := [f"{count - MOST_FLAGS:,} {kind}" for kind, count in seen.items() if count > MOST_FLAGS]:
        message = f"More flags than these are in model.flags_, and in hetnet explain MODEL: {', '.join(more)}."
        found.append({"message": message, "classes": [], "documents": []})
    return found


def _places(known: pd.Index, ids: Sequence[str]) -> list[int]:
    return [known.get_loc(id) for id in ids if id in known]
