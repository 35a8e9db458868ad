"""Questions about a fitted model, answered as DataFrames."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from hetnet.analysis.label_sets import Rows
from hetnet.analysis.views.corpus_view import Nodes, of_model
from hetnet.analysis.views.vector_space import Vectors, space_of
from hetnet.errors import InputError, check_count
from hetnet.graph.hetgraph import HetGraph
from hetnet.graph.table.schema import as_names
from hetnet.methods.base import Documents, Method
from hetnet.text.words import stop_words

PSEUDO_COUNT = 2  # The cosine of a word or a value with this many documents counts half.
SHOWN_CHARACTERS = 200  # of a document's text
MOST_CELLS = 10_000_000  # A larger table gets sparse columns.


def nearest(
    model: Method | HetGraph,
    kind: str | Sequence[str] | None = None,
    to: str | tuple[str, Any] | None = None,
    *,
    top: int = 10,
    docs: Documents | None = None,
) -> pd.DataFrame:
    """The nodes that lie closest to a node or a phrase: `nearest(model, "user", to=("class", "sport"))`.

    The columns are `type`, `name`, `similarity`, `documents`, and `text`: a document's opening or a class's
    name. The similarity is the cosine; for a word or a value with n documents, times n / (n + 2), so that
    those which happen to be in one close document don't crowd out the rest.

    Args:
        model: A fitted method, or a graph without classes, which then gets those that `discover` proposes.
        kind: `document`, `word`, `class` or a metadata column; or several; by default all.
        to: A phrase, or a node as `(kind, name)`.
        top: How many nodes of each kind to return.
        docs: The documents to look among; by default the fitted ones.
    """
    check_count(top, "top")
    if not (to.strip() if isinstance(to, str) else isinstance(to, tuple | list) and len(to) == 2):
        raise InputError(f"Nearest to what? Give to='a phrase', or a node such as to=('class', name), not {to!r}.")
    nodes = of_model(model, docs)
    wanted = list(dict.fromkeys(map(nodes.node_type, as_names(kind)))) or list(nodes.titles)
    own, vector = _target(nodes, to)
    tables = []
    for node_type in wanted:
        vectors, names = space_of(nodes)[node_type], nodes.names(node_type)
        counts = np.ones(len(nodes), int) if node_type == "doc" else nodes.counts(node_type)
        similarity = (vectors @ vector).astype(float).clip(-1, 1)
        similarity *= 1 if node_type in ("doc", "label") else counts / (counts + PSEUDO_COUNT)
        shown = np.asarray(vectors.any(1))
        if node_type == "word":
            shown &= ~stop_words(names.to_numpy())
        if node_type == own[0]:
            shown[own[1]] = False
        best = np.flatnonzero(shown)[np.argsort(-similarity[shown], kind="stable")[:top]]
        table = {"type": nodes.titles[node_type], "name": names[best], "similarity": similarity[best].round(4)}
        tables.append(pd.DataFrame({**table, "documents": counts[best], "text": _texts(nodes, node_type, best)}))
    return pd.concat(tables, ignore_index=True)


def profile(model: Method | HetGraph, column: str, value: object, *, docs: Documents | None = None) -> pd.DataFrame:
    """The classes of the documents that have a metadata value, the commonest first.

    For each class: its `name`, those `documents`, their `share` of the value's, the class's `usual` share of
    all documents, the `lift` from that to the share, and the documents' mean `confidence`.
    """
    nodes = of_model(model, docs)
    node_type = nodes.node_type(column, metadata=True)
    rows = nodes.members(node_type, nodes.find(node_type, value))
    label, confidence = nodes.label, nodes.confidence
    rows = rows[label[rows] >= 0]
    found, group, counts = np.unique(label[rows], return_inverse=True, return_counts=True)
    share, usual = counts / len(rows), np.bincount(label[label >= 0])[found] / (label >= 0).sum()
    table = {
        "name": _texts(nodes, "label", found),
        "documents": counts,
        "share": share,
        "usual": usual,
        "lift": share / usual,
        "confidence": np.bincount(group, confidence[rows]) / counts,
    }
    frame = pd.DataFrame(table, nodes.names("label")[found].rename("label"))
    return frame.sort_values(["documents", "lift"], ascending=False).round(4)


def crosstab(
    model: Method | HetGraph,
    column: str,
    *,
    top: int | None = None,
    level: int | None = None,
    shares: bool = False,
    docs: Documents | None = None,
) -> pd.DataFrame:
    """Documents by metadata value and class: a row for each value, the commonest first, and a column for each class.

    A table of more than ten million cells has sparse columns.

    Args:
        model: A fitted method, or a graph without classes, which then gets those that `discover` proposes.
        column: A metadata column. A document with several values counts in each one's row.
        top: The largest number of rows.
        level: Count at this depth of the taxonomy, from 1 for the top; by default the documents' own classes.
        shares: Divide each row by its sum.
        docs: The documents to count; by default the fitted ones.
    """
    for name, count in (("top", top), ("level", level)):
        if count is not None:
            check_count(count, name)
    nodes = of_model(model, docs)
    node_type, taxonomy = nodes.node_type(column, metadata=True), nodes.taxonomy
    paths = nodes.paths[:, :level]
    label = paths[np.arange(len(paths)), (paths >= 0).sum(1) - 1]
    empty = [taxonomy.path(leaf)[:level][-1] for leaf in taxonomy.leaves]
    classes = np.union1d(empty, label[label >= 0])
    counts = nodes.counts(node_type)
    rows = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)][:top]
    table = nodes.has(node_type)[:, rows].T @ Rows.of_padded(label[:, None]).matrix(len(taxonomy))[:, classes]
    table = table / table.sum(1).clip(1)[:, None] if shares else table.astype(int)
    axes = nodes.names(node_type)[rows].rename(nodes.titles[node_type]), nodes.names("label")[classes].rename("label")
    if len(rows) * len(classes) <= MOST_CELLS:
        return pd.DataFrame(table.toarray(), *axes)
    frame = pd.DataFrame.sparse.from_spmatrix(table, *axes)
    return frame.fillna(0) if shares else frame  # pandas 3 takes a float that is left out for NaN


def _target(nodes: Nodes, to: Any) -> tuple[tuple[str, int], Vectors]:
    """The node, if it is one, and its vector."""
    if isinstance(to, str):
        return ("", -1), space_of(nodes).phrase(to)
    node_type = nodes.node_type(to[0])
    node = nodes.find(node_type, to[1])
    space = space_of(nodes)
    vector = space["doc"][node] if node_type == "doc" else space.vectors(node_type, np.array([node]))[0]
    if node_type == "label" and not vector.any() and nodes.taxonomy.labels[node].words:  # a class without documents
        vector = space.phrase(nodes.taxonomy.labels[node].words)
    if not vector.any():
        raise InputError(f"The model knows too little of the {nodes.titles[node_type]} {to[1]!r}. Choose another.")
    return (node_type, node), vector


def _texts(nodes: Nodes, node_type: str, chosen: Any) -> list[str]:
    if node_type == "label":
        return [nodes.taxonomy.labels[label].name for label in chosen]
    return [" ".join(nodes.texts[row][:SHOWN_CHARACTERS].split()) if node_type == "doc" else "" for row in chosen]
