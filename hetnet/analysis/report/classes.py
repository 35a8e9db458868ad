"""Each class's size, evidence and clearest documents."""

from collections import Counter, defaultdict
from typing import Any

import numpy as np
import pandas as pd

from hetnet.analysis.html.jinja import usefulness
from hetnet.analysis.label_sets import Indices
from hetnet.analysis.views.corpus_view import Nodes
from hetnet.graph.taxonomy import Taxonomy
from hetnet.ops.utils.characteristic import characteristic

MOST_LISTED, SAMPLES, MOST_ITEMS = 2000, 3, 10  # classes; and for each, documents and items of each kind of evidence
LEAST_USEFULNESS = 0.05  # A column that the model weighs less than this only marks a class by chance.

Evidence = dict[str, list[tuple[str, float]]]  # the items and weights of each column, and under "" the words


def full_names(taxonomy: Taxonomy) -> list[str]:
    """Each class's path of names, from the top; and its id, if another has the same path."""
    paths = [taxonomy.path_name(own, " › ") for own in range(len(taxonomy))]  # noqa: RUF001
    count = Counter(paths)
    return [f"{path} ({id})" if count[path] > 1 else path for path, id in zip(paths, taxonomy.ids, strict=True)]


def short_names(taxonomy: Taxonomy, full: list[str]) -> list[str]:
    """Each class's name, or its full one if another class is called the same."""
    count = Counter(label.name for label in taxonomy.labels)
    return [path if count[label.name] > 1 else label.name for label, path in zip(taxonomy.labels, full, strict=True)]


def describe(nodes: Nodes, sizes: pd.DataFrame, names: list[str]) -> list[dict[str, Any]]:
    """The first classes of `Predictions.sizes`, which are the largest."""
    taxonomy, sizes, ids = nodes.taxonomy, sizes.head(MOST_LISTED), nodes.names("doc")
    positions = nodes.names("label").get_indexer(sizes.index)
    evidence, confidence = _evidence(nodes, positions), nodes.confidence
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
    evidence: dict[int, Evidence] = defaultdict(dict)
    for node_type, kind in _kinds(nodes).items():
        has, names = nodes.has(node_type), nodes.names(node_type)
        found = characteristic(has, names, nodes.label, classes, MOST_ITEMS, words=node_type == "word")
        for position, items in zip(classes.tolist(), found, strict=True):
            evidence[position] |= {kind: items} if items else {}
    return evidence


def _kinds(nodes: Nodes) -> dict[str, str]:
    """The heading for each node type that can be evidence."""
    assert nodes.model is not None
    useful, links = usefulness(nodes.model), nodes.schema.links
    kinds = {c.node_type: c.name for c in nodes.schema.metadata if useful.get(c.name, 1) >= LEAST_USEFULNESS}
    return {"word": "", **kinds, **({"outside": links.name} if links else {})}
