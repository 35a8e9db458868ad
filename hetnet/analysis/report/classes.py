"""Each class's size, evidence and clearest documents."""

from collections import Counter, defaultdict
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from hetnet.errors import InputError
from hetnet.graph.hetgraph import CONTAINS, EdgeType, HetGraph
from hetnet.graph.taxonomy import Taxonomy
from hetnet.methods.auto import Auto
from hetnet.methods.base import Method
from hetnet.methods.predictions import Predictions
from hetnet.text.words import stop_words

TOP, SAMPLES = 10, 3

Evidence = dict[str, list[tuple[str, float]]]  # the items and weights of each column, and under "" the words


def full_names(taxonomy: Taxonomy) -> list[str]:
    """Each class's path of names, from the top; and its id, if another has the same path."""
    paths = [taxonomy.path_name(own, " › ") for own in range(len(taxonomy))]  # noqa: RUF001
    count = Counter(paths)
    return [f"{path} ({id})" if count[path] > 1 else path for path, id in zip(paths, taxonomy.ids, strict=True)]


def short_names(taxonomy: Taxonomy) -> list[str]:
    """Each class's name, or its full one if another class is called the same."""
    count = Counter(label.name for label in taxonomy.labels)
    pairs = zip(taxonomy.labels, full_names(taxonomy), strict=True)
    return [full if count[label.name] > 1 else label.name for label, full in pairs]


def describe(model: Method, graph: HetGraph, predictions: Predictions) -> list[dict[str, Any]]:
    """The classes from the largest down. Auto gives its own evidence; for other methods it is the documents'."""
    taxonomy, sizes = predictions.taxonomy, predictions.sizes()
    label, confidence = predictions.label.numpy(), predictions.confidence.numpy()
    evidence = {} if isinstance(model, Auto) else _distinctive(graph, label)
    order, names = np.argsort(-confidence, kind="stable"), short_names(taxonomy)
    order = order[np.argsort(confidence[order] == 1, kind="stable")]  # the user knows their own examples
    classes = []
    for id, _, count, sure in sizes.itertuples():
        position = taxonomy.index(id)
        samples = [
            {"id": predictions.ids[row], "text": graph["doc"].text[row], "confidence": confidence[row]}
            for row in _different(graph, order[label[order] == position])
        ]
        classes.append(
            {
                "position": position,
                "label": taxonomy.labels[position],
                "name": names[position],
                "above": [taxonomy.labels[step].name for step in taxonomy.path(position)[:-1]],
                "documents": count,
                "confidence": sure,
                "evidence": _explained(model, id) if isinstance(model, Auto) and count else evidence.get(position, {}),
                "samples": samples,
            }
        )
    return classes


def _different(graph: HetGraph, rows: NDArray[np.int64]) -> list[int]:
    """The first few rows, without repeats of a text."""
    first: dict[object, int] = {}
    for row in rows[: 20 * SAMPLES].tolist():
        first.setdefault(graph["doc"].text[row] or row, row)
    return list(first.values())[:SAMPLES]


def _explained(model: Auto, id: str) -> Evidence:
    try:
        found = model.explain(label=id, top=2 * TOP).evidence
    except InputError:  # `none`, or a lone class beside it, has no terms of its own
        return {}
    evidence: Evidence = {"": []}
    for (kind, item, weight, _), stop in zip(found.to_numpy(), stop_words(found["item"].to_numpy()), strict=True):
        if not (stop and kind == "word"):
            evidence.setdefault("" if kind == "word" else kind, []).append((item, weight))
    return {kind: items[:TOP] for kind, items in evidence.items() if items}


def _distinctive(graph: HetGraph, label: NDArray[np.int64]) -> dict[int, Evidence]:
    """What each class's documents have and the others lack: p log(p / q), of the shares inside and outside."""
    known = np.flatnonzero(label >= 0)
    members = csr_array((np.ones(len(known)), (label[known], known)), (len(graph.taxonomy), graph.num_docs))
    sizes = members.sum(1)
    edges: list[tuple[str, EdgeType]] = [("", CONTAINS)]
    edges += [(column.name, ("doc", "has", column.node_type)) for column in graph.schema.metadata]
    evidence: dict[int, Evidence] = defaultdict(dict)
    for kind, edge in edges:
        matrix, names = graph.matrix(edge), graph[edge[2]].name
        has = csr_array((np.ones(len(matrix.row)), (matrix.row.cpu().numpy(), matrix.col.cpu().numpy())), matrix.shape)
        counts = members @ has
        total = counts.sum(0)
        usable = (total > 1) & ~(stop_words(names) & (edge == CONTAINS))
        for position in np.flatnonzero(sizes).tolist():
            span = slice(*counts.indptr[position : position + 2])
            item, count = counts.indices[span], counts.data[span]
            inside, outside = count / sizes[position], (total[item] - count + 1) / (len(known) - sizes[position] + 1)
            weight = inside * np.log(inside / outside) * usable[item] * (count >= min(2, sizes[position]))
            best = np.argsort(-weight, kind="stable")[:TOP]
            if found := [(names[item[place]], float(weight[place])) for place in best if weight[place] > 0]:
                evidence[position][kind] = found
    return evidence
