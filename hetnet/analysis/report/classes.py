"""Each class's size, evidence and clearest documents."""

from collections import Counter, defaultdict
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from hetnet.analysis.html.jinja import usefulness
from hetnet.analysis.label_sets import Indices, Rows
from hetnet.analysis.views.corpus_view import Nodes
from hetnet.graph.taxonomy import Taxonomy
from hetnet.text.words import stop_words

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


TOP = 10
LIFT = 1.1  # at least, so that what nearly all documents have marks no class
USELESS = 0.05  # a column that Auto weighs less than this only marks a class by chance

Evidence = dict[str, list[tuple[str, float]]]  # the items and weights of each column, and under "" the words


def distinctive(nodes: Nodes, classes: Indices) -> dict[int, Evidence]:
    """Words, values and links by p log(p / q), of the shares of documents inside and outside the class."""
    labelled = Rows.of_padded(nodes.label[:, None]).matrix(len(nodes.taxonomy)).astype(np.float32)
    members, known = csr_array(labelled[:, classes].T), labelled.sum(1)
    sizes = np.diff(members.indptr)
    evidence: dict[int, Evidence] = defaultdict(dict)
    for node_type, kind in _kinds(nodes).items():
        has, names = nodes.has(node_type), nodes.names(node_type).to_numpy(object)
        counts, total = (members @ has).sorted_indices(), known @ has
        usable = (total > 1) & (~stop_words(names) if node_type == "word" else True)
        for position, size, (start, end) in zip(classes.tolist(), sizes, pairwise(counts.indptr), strict=True):
            item, count = counts.indices[start:end], counts.data[start:end]
            inside, outside = count / size, (total[item] - count + 1) / (labelled.nnz - size + 1)
            weight = inside * np.log(inside / outside) * usable[item] * (count >= min(2, size))
            marking = np.flatnonzero((weight > 0) & (inside > LIFT * outside))
            if len(best := marking[np.argsort(-weight[marking], kind="stable")[:TOP]]):
                evidence[position][kind] = list(zip(names[item[best]], weight[best].tolist(), strict=True))
    return evidence


def _kinds(nodes: Nodes) -> dict[str, str]:
    """The heading for each node type that can be evidence."""
    assert nodes.model is not None
    useful, links = usefulness(nodes.model), nodes.schema.links
    kinds = {c.node_type: c.name for c in nodes.schema.metadata if useful.get(c.name, 1) >= USELESS}
    return {"word": "", **kinds, **({"outside": links.name} if links else {})}
