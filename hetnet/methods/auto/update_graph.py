"""Join what a model remembers of its graph with the new documents."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray

from hetnet.errors import InputError
from hetnet.graph.build import build_graph
from hetnet.graph.class_documents import add_class_documents
from hetnet.graph.hetgraph import HetGraph
from hetnet.graph.keys import CONTAINS, DESCRIBED_BY
from hetnet.graph.sparse import Sparse
from hetnet.graph.table.corpus import Corpus
from hetnet.graph.taxonomy import Taxonomy
from hetnet.methods.auto.fitted_graph import count_given, remembered
from hetnet.methods.base import Method
from hetnet.ops.finish.remember import document_edges, edge_types_to


def joined(
    model: Method, memory: HetGraph, new: Corpus | None, taxonomy: Taxonomy, absent: list[str]
) -> tuple[Corpus, NDArray[np.int64], NDArray[np.bool_]]:
    """Join the fitted documents, the new ones, and then the examples that have their own text.

    A document that replaces a fitted one keeps that one's values in the `absent` columns.

    Returns:
        The corpus, each document's fitted row or -1, and which fitted documents now have another text or vector.
    """
    schema, size = replace(model.schema_, keep=()), memory.num_docs
    kept, ids, earlier = count_given(memory), memory["doc"].name, np.arange(size)
    table = _fitted_table(model, memory)[schema.columns]
    vectors = np.zeros((size, memory["doc"].x.shape[1]), np.float32) if schema.vectors else None
    rewritten = np.zeros(kept, bool)
    if new is None:
        return Corpus(table, schema, taxonomy, ids, vectors, extra=size - kept), earlier, rewritten
    if vectors is not None and new.vectors is not None and new.vectors.shape[1] != vectors.shape[1]:
        raise InputError(f"The vectors have {new.vectors.shape[1]} dimensions; the fitted ones had {vectors.shape[1]}.")
    place, fresh = memory.names("doc").get_indexer(pd.Index(new.ids)), size + np.arange(len(new.ids))
    known = np.flatnonzero(place >= 0)
    earlier[place[known]] = fresh[known]

    if len(known):  # With its earlier metadata, a document has its earlier key unless its content has changed.
        linked = [column.name for column in schema.linked if column.name not in schema.text]
        same_edges = build_graph(_with_cells(new, table, place, linked).rows(known), apart=True)
        rewritten[place[known]] = same_edges["doc"].key != model.keys_[place[known]].cpu()
        new = _with_cells(new, table, place, absent)
    order = np.concatenate([earlier[:kept], fresh[place < 0], earlier[kept:]])
    table = pd.concat([table, new.table.astype(object)], ignore_index=True).iloc[order].reset_index(drop=True)
    vectors = None if vectors is None or new.vectors is None else np.concatenate([vectors, new.vectors])[order]
    corpus = Corpus(table, schema, taxonomy, np.concatenate([ids, new.ids])[order], vectors, extra=size - kept)
    return corpus, np.where(order < size, order, -1), rewritten


def _with_cells(new: Corpus, fitted: pd.DataFrame, place: NDArray[np.intp], names: list[str]) -> Corpus:
    """In these columns, give each document that has a `place` among the fitted ones the cell that it had there."""
    cells = {name: np.where(place >= 0, fitted[name].to_numpy()[place], new.table[name]) for name in names}
    return replace(new, table=new.table.assign(**cells))


def _fitted_table(model: Method, memory: HetGraph) -> pd.DataFrame:
    """The fitted table, with its text only if the model hasn't been saved since."""
    if hasattr(model, "graph_"):
        return model.graph_.table.astype(object)
    schema = model.schema_
    cells: dict[str, Any] = dict.fromkeys(schema.columns)
    for column in schema.linked:
        edges, names = document_edges(remembered(model, *edge_types_to(column.node_type)), column.node_type)
        values, ends = names.to_numpy()[edges.col.cpu().numpy()], edges.lengths.cumsum(0).cpu().numpy()
        cells[column.name] = [part.tolist() for part in np.split(values, ends[:-1])]
    if schema.id:
        cells[schema.id] = memory["doc"].name
    return pd.DataFrame(cells, pd.RangeIndex(memory.num_docs), dtype=object)


def graph_with_words(model: Method, corpus: Corpus, earlier: NDArray[np.int64]) -> HetGraph:
    """The corpus's graph, in which the fitted documents have their keys, edge weights and words again."""
    graph = build_graph(corpus).to(model.keys_.device)
    add_class_documents(graph)
    docs, texts = graph["doc"], graph["doc"].text
    earlier = np.pad(earlier, (0, graph.num_docs - len(earlier)), constant_values=-1)
    docs.earlier = torch.as_tensor(earlier, device=graph.device)
    docs.key = docs.key.where(docs.earlier < 0, model.keys_[docs.earlier])
    memory = remembered(model, *graph.metadata_edges)
    for edge in graph.metadata_edges:
        if edge in memory.edge_types and (memory[edge].edge_weight != 1).any():
            row, col = graph[edge].edge_index
            weight = memory.matrix(edge, graph.names(edge[2])).at(docs.earlier[row].clamp_min(0), col)
            graph[edge].edge_weight = weight.where(docs.earlier[row] >= 0, 1)
    docs.text = np.where(earlier < 0, docs.text, "")
    fresh, (counts, words) = graph.matrix(CONTAINS), document_edges(remembered(model, CONTAINS), "word")
    docs.text = texts
    vocabulary = graph.names("word").append(words).unique().sort_values()
    counts, columns = counts.rows(docs.earlier), []
    for edges, names in ((fresh, graph.names("word")), (counts, words)):
        columns.append(torch.as_tensor(vocabulary.get_indexer(names), device=graph.device)[edges.col])
    described = graph.matrix(DESCRIBED_BY, vocabulary)
    graph.add_nodes("word", vocabulary.to_numpy())
    graph.add_edges(DESCRIBED_BY, torch.stack([described.row, described.col]), described.weight)
    # Models of format 3 hold each document's words in the order of their first use, which must not be kept.
    row, weight = torch.cat([fresh.row, counts.row]), torch.cat([fresh.weight, counts.weight])
    merged = Sparse(row, torch.cat(columns), weight, (graph.num_docs, len(vocabulary))).merged()
    graph.add_edges(CONTAINS, torch.stack([merged.row, merged.col]), merged.weight)
    return graph
