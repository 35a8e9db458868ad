"""A graph's text and edges may be edited after it was read. They are then what counts, and its table follows them."""

import copy
from collections.abc import Collection
from dataclasses import replace

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray
from torch import Tensor

from hetnet.graph.build import assemble, checksums, exact_numbers, fire_rules, value_hashes, values_in
from hetnet.graph.hetgraph import HetGraph, index_lists
from hetnet.graph.keys import CONTAINS, DESCRIBED_BY, LABELLED, LINKS, LINKS_OUTSIDE, PARENT_OF, WEAK, Key
from hetnet.graph.table.cells import as_list, find_column, fold
from hetnet.graph.table.columns import Column, Values
from hetnet.graph.table.corpus import Corpus, join_text
from hetnet.graph.table.layout import Layout
from hetnet.graph.table.schema import RESERVED
from hetnet.graph.table.votes import Votes, pooled
from hetnet.graph.taxonomy import Taxonomy
from hetnet.graph.weak_edges import set_votes, votes_in


def with_edits(graph: HetGraph) -> HetGraph:
    """A shallow copy whose keys, table and schema agree with its text, vectors and edges.

    An edited document gets another `doc.key`, so that no model mistakes it for the document that it was. The
    classes' rules are applied to it again.
    """
    graph = copy.copy(graph)
    if "checksum" not in (docs := graph["doc"]):
        return graph
    _add_columns(graph)
    _add_relations(graph)
    if len(votes := votes_in(graph)) == 0:  # Edges that were all removed may have taken their `labeller` along.
        set_votes(graph, votes)
    docs.text = np.asarray(docs.text, object)
    if "word_checksum" in docs and CONTAINS in graph.edge_types:
        words = graph.edge_hashes(CONTAINS, graph[CONTAINS].get("edge_weight", torch.tensor(1)))
        docs.key, docs.word_checksum = docs.key + (words - docs.word_checksum), words
    change = checksums(graph) - docs.checksum
    if (edited := (change != 0).cpu().numpy()).any():
        docs.key, docs.checksum = docs.key + change, docs.checksum + change
        schema = graph.schema
        columns = [_rewritten(graph, column, edited) for column in schema.linked]
        metadata, links = tuple(columns[: len(schema.metadata)]), schema.links and columns[-1]
        graph.schema = replace(schema, metadata=metadata, links=links)
        if schema.binned:
            docs.numbers = exact_numbers(graph)
        rows = join_text(graph.table, schema) != docs.text
        if graph.taxonomy.rules:  # After an update of a saved model, a text may be blank only because it is gone.
            fired = fire_rules(graph, docs.text, (docs.text == "") & ~rows, votes)
            outdated = edited[votes.row] & votes.by(fired.names)
            set_votes(graph, pooled([votes.take(~outdated), fired.take(edited[fired.row])]))
        if schema.text and rows.any():
            texts = {name: graph.table[name].astype(object).mask(rows, "") for name in schema.text}
            texts[schema.text[0]] = texts[schema.text[0]].mask(rows, docs.text)
            graph.table = graph.table.assign(**texts)
            graph.drop_words()
    return graph


def new_documents(graph: HetGraph, corpus: Corpus, rows: NDArray[np.int64], carried: Collection[Key]) -> HetGraph:
    """Some of a graph's documents, as a graph of their own that a model can attach to its fitted one.

    Args:
        graph: the source of the text and edges.
        corpus: the same documents under the model's schema. A column is read from its table only if the graph has split
            or binned that column otherwise than the model.
        rows: the documents to take.
        carried: further attributes and edge types of the documents, which are taken along if the graph has them.
    """
    part, own = corpus.rows(rows), {fold(column.name): column for column in graph.schema.linked}
    if WEAK in carried:
        part = replace(part, weak=_votes_for(graph, rows, corpus.taxonomy))
    values = {}
    for column in corpus.schema.linked:
        found = own.get(fold(column.name))
        if found and (found.separators, found.bins) == (column.separators, column.bins):
            values[column] = _of_rows(values_in(graph, found.node_type), rows, graph.num_docs)
        else:
            values[column] = column.values(part.table[column.name])
    new, index = assemble(part, graph["doc"].text[rows], values, apart=True), torch.as_tensor(rows, device=graph.device)
    same = part.vectors is None or ("x" in graph["doc"] and np.array_equal(part.vectors, graph["doc"].x[index].cpu()))
    if same and replace(graph.schema, keep=()) == corpus.schema:
        new["doc"].key = graph["doc"].key[index].cpu()  # These also tell of edited words and weights.
    for key in carried:
        if len(key) == 2 and key[0] == "doc" and key[1] in graph["doc"] and key[1] not in new["doc"]:
            value = graph["doc"][key[1]]
            new["doc"][key[1]] = value[index] if isinstance(value, Tensor) else np.asarray(value)[rows]
        elif len(key) == 3 and key[0] == "doc" != key[2] and key != WEAK and key in graph.edge_types:
            if key not in new.edge_types:
                new.add_nodes(key[2], graph[key[2]].name)
            elif "edge_weight" not in graph[key]:
                continue
            edges = graph.matrix(key, new.names(key[2])).rows(index)
            new.add_edges(key, torch.stack([edges.row, edges.col]), edges.weight)
    if CONTAINS in new.edge_types:
        new.add_edges(DESCRIBED_BY, [])
    return new


def _votes_for(graph: HetGraph, rows: NDArray[np.int64], taxonomy: Taxonomy) -> Votes:
    """These documents' weak labels in the classes of a model, but for those that its own rules decide."""
    votes = votes_in(graph).without(taxonomy.rule_names).of_rows(rows, graph.num_docs)
    used, code = np.unique(votes.label, return_inverse=True)
    labels = [taxonomy.index(graph.taxonomy.ids[label], "A weak label") for label in used]
    return replace(votes, label=np.array(labels, np.int64)[code])


def _of_rows(values: Values, rows: NDArray[np.int64], size: int) -> Values:
    place = np.full(size, -1)
    place[rows] = np.arange(len(rows))
    kept = place[values.row] >= 0
    used, code = np.unique(values.code[kept], return_inverse=True)
    return Values(place[values.row[kept]], code, values.names[used]).renamed(values.names[used])


def _rewritten(graph: HetGraph, column: Column, edited: NDArray[np.bool_]) -> Column:
    """Write the edges' targets to the cells that say otherwise, and return the column that now holds them."""
    values, cells = values_in(graph, column.node_type), graph.table[column.name]
    differ = edited & (value_hashes([values], len(cells)) != value_hashes([column.values(cells)], len(cells)))
    if not differ.any():
        return column
    lists = pd.Series(values.names[values.code], values.row)[differ[values.row]].groupby(level=0).agg(list)
    written = cells.to_numpy(dtype=object, copy=True)
    written[differ] = None
    for row, names in lists.items():
        written[row] = names[0] if as_list(names[0], column.separators) == names else names
    if column.name in (
        graph.schema.id,
        *graph.schema.text,
        *graph.schema.keep,
    ):  # For those uses it must stay as it is.
        column = replace(column, name=_unused_name(graph, column.name))
    graph.table = graph.table.assign(**{column.name: written})
    return column


def _add_columns(graph: HetGraph) -> None:
    """Give the table and the schema an empty column for any kind of `has` edges or links that was added."""

    def added(name: str) -> str:
        name = _unused_name(graph, name)
        graph.table = graph.table.assign(**{name: None})
        return name

    metadata, links = {column.node_type: column for column in graph.schema.metadata}, graph.schema.links
    for edge in graph.metadata_edges:
        if (node_type := edge[2]) not in metadata:
            store, (row, col) = graph[node_type], graph[edge].edge_index
            size = store.num_nodes if len(store) else max(col.tolist(), default=-1) + 1
            graph.add_nodes(node_type, list(map(str, store.get("name", range(size)))))
            store.role = "local" if len(row.unique()) < len(row) else "global"
            metadata[node_type] = Column(added(node_type), node_type, store.role)
    if LINKS in graph.edge_types and not links:
        links = Column(added("links"), "outside", "local")
        graph.add_nodes("outside", [])
        graph.add_edges(LINKS_OUTSIDE, [])
    if (tuple(metadata.values()), links) != (graph.schema.metadata, graph.schema.links):
        graph.schema = replace(graph.schema, metadata=tuple(metadata.values()), links=links)


def _add_relations(graph: HetGraph) -> None:
    """Take into the layout any edge types that were added among other nodes, and the columns that lead to them."""
    layout = graph.schema.layout or Layout("doc")
    known = {*map(layout.edge_type, layout.relations)}
    added = [edge for edge in graph.edge_types if not ({edge[0], edge[2]} & RESERVED or edge[1].startswith("rev_"))]
    if not (added := [edge for edge in added if edge not in known and "edge_index" in graph[edge]]):
        return
    names, columns = {node_type: name for name, node_type in layout.types}, dict(layout.columns)
    for edge in added:
        for end, node_type in enumerate((edge[0], edge[2])):
            store, reached = graph[node_type], max(graph[edge].edge_index[end].tolist(), default=-1) + 1
            if "name" not in store:
                graph.add_nodes(node_type, list(map(str, range(store.num_nodes if len(store) else reached))))
            if node_type not in names and ("doc", "has", node_type) in graph.edge_types:
                columns[layout.target, "has", node_type] = node_type
            names.setdefault(node_type, node_type)
    relations = *layout.relations, *columns, *((names[a], name, names[b]) for a, name, b in added)
    types = tuple((name, node_type) for node_type, name in names.items())
    layout = replace(layout, types=types, relations=tuple(dict.fromkeys(relations)), columns=tuple(columns.items()))
    graph.schema = replace(graph.schema, layout=layout)


def _unused_name(graph: HetGraph, name: str) -> str:
    while find_column(graph.table, name) is not None:
        name += "_value"
    return name


def with_more_classes(graph: HetGraph, taxonomy: Taxonomy) -> HetGraph:
    """A shallow copy with a taxonomy that has all of the graph's classes, in any order, and further ones."""
    place = torch.tensor([*map(taxonomy.index, graph.taxonomy.ids)], dtype=torch.long, device=graph.device)
    graph = copy.copy(graph)
    graph.drop_words()  # They include the classes' words.
    graph.taxonomy = taxonomy
    graph.add_nodes("label", taxonomy.ids)
    graph.add_edges(PARENT_OF, index_lists(taxonomy.parents)[::-1].copy())
    for edge in {LABELLED, WEAK}.intersection(graph.edge_types):
        row, label = graph[edge].edge_index
        graph[edge].edge_index = torch.stack([row, place[label]])
    return graph
