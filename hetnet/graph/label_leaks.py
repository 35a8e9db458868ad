"""Metadata columns that only repeat the examples' labels."""

import pandas as pd

from hetnet.graph.hetgraph import HetGraph
from hetnet.graph.keys import LABELLED
from hetnet.graph.table.cells import fold

SHARE = 0.9  # of the examples that must bear it out
FEWEST = 8  # examples from which a code for the classes can be told from chance


def label_copies(graph: HetGraph) -> list[str]:
    """A warning for each column that holds the examples' classes, by name or in a code of its own."""
    given = pd.DataFrame(graph[LABELLED].edge_index.cpu().numpy().T, columns=["doc", "label"])
    if given["label"].nunique() < 2:
        return []
    return [
        f"The column {column.name!r} copies the examples' labels. If it holds the answers, leave it out: "
        "results will look better than they are on documents without it."
        for column in graph.schema.metadata
        if _copies(graph, given, column.node_type)
    ]


def _copies(graph: HetGraph, given: pd.DataFrame, node_type: str) -> bool:
    names, labels, examples = graph[node_type].name, graph.taxonomy.labels, given["doc"].nunique()
    if len(names) > 2 * len(labels):  # tags may well name a document's class, among much else
        return False
    pairs = given.merge(
        pd.DataFrame(graph["doc", "has", node_type].edge_index.cpu().numpy().T, columns=["doc", "value"])
    )
    if not len(pairs):
        return False
    named = [
        fold(names[v]) in (fold(labels[c].id), fold(labels[c].name)) for c, v in pairs[["label", "value"]].to_numpy()
    ]
    if pairs["doc"][named].nunique() >= SHARE * examples:
        return True
    counts = pairs.value_counts(["label", "value"])
    one_to_one = min(counts.groupby(level=level).max().sum() for level in ("label", "value"))
    return examples >= max(FEWEST, 2 * given["label"].nunique()) and one_to_one >= SHARE * max(examples, len(pairs))
