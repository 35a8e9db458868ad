"""A checked corpus to a graph."""

import logging
from collections.abc import Iterable

import numpy as np
import torch
import xxhash
from numpy.typing import NDArray

from hetnet.graph.hetgraph import HetGraph, index_lists, per_taxonomy
from hetnet.graph.keys import LABELLED, LINKS, LINKS_OUTSIDE, PARENT_OF
from hetnet.graph.label_leaks import label_copies
from hetnet.graph.table.columns import Values
from hetnet.graph.table.corpus import Corpus, find_ids, join_text


def build_graph(corpus: Corpus, *, apart: bool = False) -> HetGraph:
    """With `apart`, as for new documents, every link leads outside, even one within the table."""
    schema, taxonomy, size = corpus.schema, corpus.taxonomy, len(corpus.ids)
    texts = join_text(corpus.table, schema)
    values = {c: c.values(corpus.table[c.name]) for c in (*schema.metadata, schema.links) if c}

    graph = HetGraph()
    graph.taxonomy, graph.schema, graph.table = taxonomy, schema, corpus.table
    graph.add_nodes("doc", corpus.ids)
    docs = graph["doc"]
    docs.text, docs.key = texts, _content_keys(corpus, texts, values.values())
    docs.extra = torch.arange(size) >= size - corpus.extra
    if corpus.vectors is not None:
        docs.x = torch.from_numpy(corpus.vectors)

    if apart:
        graph.apart = True
    names, nesting = _classes(graph)
    graph.add_nodes("label", names)
    graph.add_edges(PARENT_OF, nesting)
    graph.add_edges(LABELLED, np.array(corpus.examples).T)

    for column in schema.metadata:
        found = values[column]
        graph.add_nodes(column.node_type, found.names)
        graph[column.node_type].role = column.role
        graph.add_edges(("doc", "has", column.node_type), np.stack([found.row, found.code]))
    if schema.links:
        _add_links(graph, values[schema.links], apart)
    for message in label_copies(graph) if corpus.examples else ():
        logging.getLogger("hetnet").warning("%s", message)
    return graph


@per_taxonomy
def _classes(graph: HetGraph) -> tuple[NDArray[np.object_], NDArray[np.int64]]:
    """Their names, and the edges from parents to children."""
    return np.array(graph.taxonomy.ids, object), index_lists(graph.taxonomy.parents)[::-1].copy()


def _add_links(graph: HetGraph, links: Values, apart: bool) -> None:
    inside = np.full(len(links.names), -1) if apart else find_ids(graph["doc"].name, links.names)
    target = inside[links.code]
    graph.add_edges(LINKS, np.stack([links.row, target])[:, (target >= 0) & (target != links.row)])
    outside = links.renamed(np.where(inside < 0, links.names, ""))
    graph.add_nodes("outside", outside.names)
    graph.add_edges(LINKS_OUTSIDE, np.stack([outside.row, outside.code]))


def _content_keys(corpus: Corpus, texts: NDArray[np.object_], columns: Iterable[Values]) -> torch.Tensor:
    """A 64-bit hash of all that is known of each document, by which a model knows it again."""
    keys = _hashes(map(str.encode, texts), 0) + value_keys(columns, len(texts))
    if corpus.schema.id:
        keys += _hashes(map(str.encode, corpus.ids), 1)
    if corpus.vectors is not None:
        keys += _hashes(map(np.ndarray.tobytes, corpus.vectors), 2)
    return torch.from_numpy(keys.view(np.int64))


def value_keys(columns: Iterable[Values], size: int) -> NDArray[np.uint64]:
    """What the metadata and then the links add to each document's key."""
    keys = np.zeros(size, np.uint64)
    for seed, values in enumerate(columns, start=3):
        np.add.at(keys, values.row, _hashes(map(str.encode, values.names), seed)[values.code])
    return keys


def _hashes(items: Iterable[bytes], seed: int) -> NDArray[np.uint64]:
    return np.array([xxhash.xxh3_64_intdigest(item, seed) for item in items], dtype=np.uint64)
