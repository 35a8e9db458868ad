"""Join what a model remembers of a graph of several tables with new nodes and edges. No edge is ever removed."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from hetnet.graph.build import build_graph
from hetnet.graph.context import network_of
from hetnet.graph.hetgraph import HetGraph
from hetnet.graph.keys import LINK_EDGES
from hetnet.graph.network.corpora import split_labels
from hetnet.graph.network.network import Matrix, Network, matrix, rows_of
from hetnet.graph.network.rooting import gathered
from hetnet.graph.table.cells import as_list, as_text
from hetnet.graph.table.corpus import Corpus, join_text, opening_keys
from hetnet.graph.table.layout import PASSAGE, Layout, end_of
from hetnet.graph.table.weak_labels import with_sources
from hetnet.graph.taxonomy import Taxonomy
from hetnet.methods.auto.fitted_graph import remembered
from hetnet.methods.auto.update_graph import joined
from hetnet.methods.base import Method
from hetnet.ops import FollowMetapaths


class Joined(NamedTuple):
    """As `joined` returns them, and the text that each earlier document has newly gathered, by its id."""

    corpus: Corpus
    earlier: NDArray[np.int64]
    rewritten: NDArray[np.bool_]
    added: dict[str, str]


def joined_network(
    model: Method, memory: HetGraph, new: Corpus | None, offered: Corpus | None, taxonomy: Taxonomy
) -> Joined:
    """Join the fitted documents with those of the `offered` ones that are `new` or changed.

    A fitted document that comes again with all that it is made of takes its own place. One that comes with only a
    part, such as an author with just the new papers, keeps what it had and gains the rest.
    """
    layout = model.schema_.layout
    assert layout is not None
    fitted = _fitted_network(model, layout)
    given = None if offered is None else offered.network or network_of(build_graph(offered))
    network = fitted if given is None else fitted.joined(given)
    place = np.zeros(0, np.intp) if new is None else memory.names("doc").get_indexer(pd.Index(new.ids))
    fresh = None if new is None else new.rows(np.flatnonzero(place < 0))
    corpus, earlier, rewritten = joined(model, memory, fresh, taxonomy, [])
    if new is None or given is None or not (place >= 0).any():
        return Joined(replace(corpus, network=network), earlier, rewritten, {})
    again, rows = new.rows(np.flatnonzero(place >= 0)), place[place >= 0]
    texts, own = join_text(again.table, again.schema), given.nodes[layout.target].ids.get_indexer(pd.Index(again.ids))
    whole = (texts != "") if again.vectors is None else again.vectors.any(1)
    added_texts, added_vectors = None, None
    if layout.gathered:
        unseen, is_whole = _unseen(fitted, given, layout)
        whole &= is_whole[own]
        added_texts, added_vectors = gathered(unseen, layout)
    elif again.schema.text:
        rewritten[rows] = whole & (opening_keys(texts) != memory["doc"].opening.cpu().numpy()[rows])
    earlier[rows[whole]] = -1
    table, added = _with_cells(corpus, again, rows, whole), {}
    if added_texts is not None:
        added = dict(zip(again.ids[~whole], added_texts[own[~whole]], strict=True))
        cells = table[name := corpus.schema.text[-1]].to_numpy(object, copy=True)
        for row, text in zip(rows[~whole], added.values(), strict=True):
            cells[row] = PASSAGE.join(filter(None, [as_text(cells[row]), text]))
        table[name] = pd.Series(cells, dtype=object)
    if corpus.vectors is not None and again.vectors is not None:
        corpus.vectors[rows] = np.where(
            whole[:, None], again.vectors, 0 if added_vectors is None else added_vectors[own]
        )
    return Joined(replace(corpus, table=table, network=network), earlier, rewritten, added)


def _fitted_network(model: Method, layout: Layout) -> Network:
    if hasattr(model, "graph_"):
        return network_of(model.graph_)
    columns = [edge for edge in (layout.edge_type(relation) for relation, _ in layout.columns) if edge[1] == "has"]
    return network_of(remembered(model, *columns, *LINK_EDGES), layout).joined(model.step(FollowMetapaths).network())


def _unseen(fitted: Network, given: Network, layout: Layout) -> tuple[Network, NDArray[np.bool_]]:
    """The given network without the documents' fitted edges, and which documents have all of those in it again."""
    edges, whole = dict(given.edges), np.ones(len(given.nodes[layout.target].ids), bool)
    for relation in [layout.source[0][0]] if layout.source else [relation for relation, _ in layout.columns]:
        old, now = fitted.edges[relation], given.edges[relation]
        ends = [given.nodes[kind].ids.get_indexer(fitted.nodes[kind].ids) for kind in (relation[0], relation[2])]
        row, col = ends[0][rows_of(old)], ends[1][old.indices]
        both = (row >= 0) & (col >= 0)
        again: Matrix = now * matrix(row[both], col[both], None, now.shape)
        edges[relation] = now - again
        is_source = relation[0] == layout.target
        document, again = (row, again) if is_source else (col, again.T.tocsr())
        whole &= np.diff(again.indptr) == np.bincount(document[document >= 0], minlength=len(whole))
        if len(layout.source) == 1:  # A node that is only named has lost its text or vector, unless it never had one.
            whole &= again @ (given.nodes[end_of(layout.source)].content_hashes == 0).astype(np.float32) == 0
    return Network(given.nodes, edges), whole


def _with_cells(corpus: Corpus, again: Corpus, rows: NDArray[np.intp], whole: NDArray[np.bool_]) -> pd.DataFrame:
    """The table in which these rows have gained the edges that are given, and any other cells that aren't blank."""
    schema, table = corpus.schema, corpus.table.copy()
    assert schema.layout is not None
    relations = {
        column.name: column for column in schema.linked if column.node_type in dict(schema.layout.columns).values()
    }
    for name in schema.columns:
        cells = table[name].to_numpy(object, copy=True)
        for row, cell, is_whole in zip(rows, again.table[name].to_numpy(object), whole, strict=True):
            if column := relations.get(name):
                cells[row] = list(
                    dict.fromkeys([*as_list(cells[row], column.separators), *as_list(cell, column.separators)])
                )
            elif is_whole if name in schema.text else as_text(cell):
                cells[row] = cell
        table[name] = pd.Series(cells, dtype=object)
    return table


def own_labels(
    corpus: Corpus, examples: pd.DataFrame | None, weak: list[pd.DataFrame]
) -> tuple[pd.DataFrame | None, list[pd.DataFrame]]:
    """The examples and weak labels of the documents. Those for other types become weak labels of the documents."""
    assert corpus.network is not None and corpus.schema.layout is not None
    own, passed, _ = split_labels(corpus.network, corpus.schema, corpus.taxonomy, examples, weak)
    ids, classes = corpus.network.nodes[corpus.schema.layout.target].ids, np.array(corpus.taxonomy.ids, object)
    tables = [
        pd.DataFrame({"id": ids[v.row], "label": classes[v.label], "source": np.array(v.names, object)[v.source]})
        for v in passed
    ]
    tables = [table[~table["id"].str.startswith(" ")] for table in tables if len(table)]
    return own[0] if len(own[0]) else None, [*own[1:], *with_sources(tables)]
