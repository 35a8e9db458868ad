"""Build a graph from a checked corpus."""

import logging
from collections.abc import Iterable, Mapping

import numpy as np
import torch
import xxhash
from numpy.typing import NDArray
from torch import Tensor

from hetnet.graph.context import add_context, surroundings
from hetnet.graph.hetgraph import HetGraph, index_lists, per_taxonomy
from hetnet.graph.keys import LABELLED, LINK_EDGES, LINKS, LINKS_OUTSIDE, PARENT_OF
from hetnet.graph.label_leaks import label_copies
from hetnet.graph.network.network import Network
from hetnet.graph.table.cells import as_texts
from hetnet.graph.table.columns import Column, Values
from hetnet.graph.table.corpus import Corpus, find_ids, join_text
from hetnet.graph.table.rules import rule_votes
from hetnet.graph.table.votes import Votes, pooled
from hetnet.graph.weak_edges import set_votes

Hashes = NDArray[np.uint64]


def build_graph(corpus: Corpus, *, apart: bool = False) -> HetGraph:
    """The graph of a corpus. With `apart`, the documents are new to a model, so none is linked to another."""
    values = {column: column.values(corpus.table[column.name]) for column in corpus.schema.linked}
    graph = assemble(corpus, join_text(corpus.table, corpus.schema), values, apart)
    for message in label_copies(graph) if corpus.examples else ():
        logging.getLogger("hetnet").warning("%s", message)
    return graph


def assemble(corpus: Corpus, texts: NDArray[np.object_], values: Mapping[Column, Values], apart: bool) -> HetGraph:
    """As `build_graph`, from the texts and from the values of each metadata column and of the links."""
    schema, size, graph = corpus.schema, len(corpus.ids), HetGraph()
    graph.taxonomy, graph.schema, graph.table = corpus.taxonomy, schema, corpus.table
    graph.add_nodes("doc", corpus.ids)
    content = _content_hashes(texts, corpus.ids if schema.id else None, corpus.vectors)
    docs = graph["doc"]
    docs.text, docs.key = texts, _as_tensor(content + value_hashes(values.values(), size))
    docs.extra = torch.arange(size) >= size - corpus.extra
    if corpus.vectors is not None:
        docs.x = torch.from_numpy(corpus.vectors)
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
    if schema.binned:
        docs.numbers = exact_numbers(graph)
    if schema.layout:
        add_context(graph, corpus.network or Network({}, {}).arranged_as(schema.layout), schema.layout)
        docs.key = docs.key + _as_tensor(around := surroundings(graph))
    if corpus.weak.names or corpus.taxonomy.rules:
        set_votes(graph, pooled([corpus.weak, rule_votes(corpus.taxonomy, schema, texts, values.__getitem__)]))
    if apart:
        graph.apart = True
    else:
        docs.checksum = checksums(graph, content + around if schema.layout else content)
    return graph


def exact_numbers(graph: HetGraph) -> Tensor:
    """The numbers in the table's binned columns."""
    columns = [column.numbers(as_texts(graph.table[column.name])) for column in graph.schema.binned]
    return torch.from_numpy(np.stack(columns, 1)).to(graph.device)


def values_in(graph: HetGraph, node_type: str) -> Values:
    """The documents' edges to the values of a metadata column or, for `outside`, to the ids that they link to."""
    parts, names = [np.zeros((2, 0), np.int64)], [np.zeros(0, object)]
    for edge in LINK_EDGES if node_type == "outside" else [("doc", "has", node_type)]:
        if edge in graph.edge_types:
            index = graph[edge].edge_index.cpu().numpy()
            index = index[:, index[0] != index[1]] if edge == LINKS else index  # `read` drops self-links too.
            parts.append(index + np.array([[0], [sum(map(len, names))]]))
            names.append(graph[edge[2]].name)
    row, code = np.concatenate(parts, 1)
    return Values(row, code, np.concatenate(names))


def fire_rules(graph: HetGraph, texts: NDArray[np.object_], gone: NDArray[np.bool_], earlier: Votes) -> Votes:
    """As `rule_votes`, for these texts and the metadata edges that the graph has now."""
    return rule_votes(graph.taxonomy, graph.schema, texts, lambda c: values_in(graph, c.node_type), gone, earlier)


def checksums(graph: HetGraph, content: Hashes | None = None) -> Tensor:
    """A hash of each document's id, text, given vector, weighted metadata edges, links and surroundings, as now."""
    docs, schema = graph["doc"], graph.schema
    if content is None:
        vectors = docs.x.detach().cpu().numpy() if schema.vectors and "x" in docs else None
        content = _content_hashes(docs.text, docs.name if schema.id else None, vectors) + surroundings(graph)
    columns = (values_in(graph, column.node_type) for column in schema.linked)
    hashes = _as_tensor(content + value_hashes(columns, graph.num_docs)).to(graph.device)
    for edge in graph.metadata_edges:
        if (weight := graph[edge].get("edge_weight")) is not None and (weight != 1).any():
            hashes += graph.edge_hashes(edge, weight - 1)
    return hashes


@per_taxonomy
def _classes(graph: HetGraph) -> tuple[NDArray[np.object_], NDArray[np.int64]]:
    """The classes' ids, and the edges from parents to children."""
    return np.array(graph.taxonomy.ids, object), index_lists(graph.taxonomy.parents)[::-1].copy()


def _add_links(graph: HetGraph, links: Values, apart: bool) -> None:
    inside = np.full(len(links.names), -1) if apart else find_ids(graph["doc"].name, links.names)
    target = inside[links.code]
    graph.add_edges(LINKS, np.stack([links.row, target])[:, (target >= 0) & (target != links.row)])
    outside = links.renamed(np.where(inside < 0, links.names, ""))
    graph.add_nodes("outside", outside.names)
    graph.add_edges(LINKS_OUTSIDE, np.stack([outside.row, outside.code]))


# Saved models hold these hashes, so neither they nor their seeds may change.
def _content_hashes(texts: Iterable[str], ids: Iterable[str] | None, vectors: NDArray[np.float32] | None) -> Hashes:
    hashes = _hashes(map(str.encode, texts), 0)
    if ids is not None:
        hashes += _hashes(map(str.encode, ids), 1)
    if vectors is not None:
        hashes += _hashes(map(np.ndarray.tobytes, vectors), 2)
    return hashes


def value_hashes(columns: Iterable[Values], size: int) -> Hashes:
    """What the metadata columns, and then the links, add to each document's key."""
    hashes = np.zeros(size, np.uint64)
    for seed, values in enumerate(columns, start=3):
        np.add.at(hashes, values.row, _hashes(map(str.encode, values.names), seed)[values.code])
    return hashes


def _hashes(items: Iterable[bytes], seed: int) -> Hashes:
    return np.array([xxhash.xxh3_64_intdigest(item, seed) for item in items], dtype=np.uint64)


def _as_tensor(hashes: Hashes) -> Tensor:
    return torch.from_numpy(hashes.view(np.int64))
