"""Each class's size, evidence and clearest documents."""

from collections import Counter
from typing import Any

import numpy as np
import pandas as pd

from hetnet.analysis.nodes import Nodes
from hetnet.analysis.report.evidence import distinctive
from hetnet.analysis.rows import Indices
from hetnet.graph.taxonomy import Taxonomy

MOST_LISTED = 2000
SAMPLES = 3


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
    evidence, confidence = distinctive(nodes, positions), nodes.confidence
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
