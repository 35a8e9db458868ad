"""Examples and weak labels for nodes of other types than the target."""

import logging
from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from hetnet.errors import InputError, SupervisionError
from hetnet.graph.network.network import Network, Nodes, matrix, rows_of, unweighted
from hetnet.graph.network.spec import id_names, type_named
from hetnet.graph.table.annotations import SOURCE, origins, standardise
from hetnet.graph.table.cells import as_texts, find_column, fold
from hetnet.graph.table.corpus import Corpus, as_ids, find_ids
from hetnet.graph.table.examples import answered_for, id_cells
from hetnet.graph.table.layout import Layout
from hetnet.graph.table.schema import Schema
from hetnet.graph.table.votes import NO_VOTES, Votes, pooled
from hetnet.graph.table.weak_labels import WHAT, classes_in
from hetnet.graph.taxonomy import Taxonomy

logger = logging.getLogger("hetnet")


def by_type(table: pd.DataFrame, network: Network, schema: Schema, what: str) -> dict[str, pd.DataFrame]:
    """Split a table of labels by node type, with the ids of each part in its column `id`.

    The column `type` tells each row's type. Without it, a column of ids may be named after a type. Otherwise the rows
    are the target's, unless all their ids belong to just one other type.
    """
    assert schema.layout is not None
    table, target, types = standardise(table), schema.layout.target, [*network.nodes]
    given, named = id_cells(table, schema.id), {fold(name): name for name in table.columns}
    cells = find_column(table, "type")
    if cells is not None and {*map(fold, as_texts(cells))} & {*map(fold, types)} and given is not None:
        kinds = as_texts(cells)
        first = dict(zip(kinds[::-1], origins(table)[::-1], strict=True))
        found = {kind: type_named(kind or target, types, f"The type in {place}") for kind, place in first.items()}
        kinds = np.array([found[kind] for kind in kinds], object)
        parts = {kind: table[kinds == kind] for kind in dict.fromkeys(kinds)}
        return {kind: part.reset_index(drop=True) for kind, part in parts.items()}
    if given is None:
        for kind in types:
            for name in id_names(kind):
                if name in named:
                    return {kind: table.drop(columns=named[name]).assign(id=as_ids(table[named[name]]))}
        return {target: table}
    given = given[given != ""]
    if not len(given) or ("id" not in named and schema.id != "id"):
        return {target: table}
    with_tables = [kind for kind in dict(schema.tables) if kind != target and kind in types]
    fits = [kind for kind in (target, *with_tables) if (find_ids(network.nodes[kind].ids, given) >= 0).all()]
    if schema.layout.single and fits == [target, *with_tables] and fold(schema.id) not in named:
        raise SupervisionError(
            f"The ids of the {what}s could be those of the table's rows or values of {target!r}. "
            f"Add a column 'type' that says {with_tables[0]!r} or {target!r}."
        )
    if len(fits) == 1 and fits != [target]:
        logger.info("The %ss' ids are those of the type %r.", what, fits[0])
        return {fits[0]: table}
    return {target: table}


def node_votes(table: pd.DataFrame, kind: str, nodes: Nodes, taxonomy: Taxonomy, what: str) -> Votes:
    """The labels that a part from `by_type` gives to the nodes of its type."""
    places, blank = origins(table), pd.DataFrame()
    cells = answered_for(Corpus(blank, Schema(()), taxonomy, np.zeros(0, object)), table, blank, what)
    classes, ids = classes_in(cells, taxonomy, places), id_cells(table)
    counts = np.fromiter(map(len, classes), np.int64, len(classes))
    if ids is None:
        raise InputError(f"The {what}s for the type {kind!r} need a column 'id'.")
    if (lost := ((row := find_ids(nodes.ids, ids)) < 0) & (counts > 0)).any():
        at = int(lost.argmax())
        raise SupervisionError(f"The {what} in {places[at]} names the {kind} {ids[at]!r}, which doesn't exist.")
    code, names = pd.factorize(table[SOURCE].to_numpy(object) if what == WHAT else np.full(len(table), "examples"))
    label = np.array([label for found in classes for label in found], np.int64)
    return Votes(
        row.astype(np.int64).repeat(counts), label, code.repeat(counts), tuple(f"{n} of {kind}" for n in names)
    )


def passed_on(votes: Votes, kind: str, network: Network, layout: Layout, classes: int) -> Votes:
    """Each source gives a document the commonest of its labels among the nodes that the document reaches."""
    if (path := layout.path_to(kind)) is None:
        raise SupervisionError(
            f"There are labels for the type {kind!r}, but no path leads there from {layout.target!r}."
        )
    parts, size = [NO_VOTES], len(network.nodes[kind].ids)
    for source, name in enumerate(votes.names):
        own = votes.take(votes.source == source)
        counts = matrix(own.row, own.label, None, (size, classes))
        for hop in path[::-1]:
            counts = network.hop(hop) @ counts
        row, most = rows_of(counts), np.zeros(counts.shape[0], np.float32)
        np.maximum.at(most, row, counts.data)
        kept = counts.data >= 0.999 * most[row]
        parts.append(Votes(row[kept], counts.indices[kept].astype(np.int64), np.zeros(kept.sum(), np.int64), (name,)))
    return pooled(parts)


def wholly_labelled(votes: Votes, network: Network, layout: Layout, classes: int) -> list[tuple[int, int]]:
    """The (row, class) pairs of the documents all of whose nodes of the source type have that class."""
    edges = unweighted(network.hop(layout.source[0]))
    counts = edges @ matrix(votes.row, votes.label, None, (edges.shape[1], classes))
    row = rows_of(counts)
    whole = counts.data == np.diff(edges.indptr)[row]
    return list(zip(row[whole].tolist(), counts.indices[whole].tolist(), strict=True))


def with_stand_ins(network: Network, layout: Layout, nodes: NDArray[np.int64]) -> Network:
    """Add a target for each of these nodes of the source type, which is joined to that node alone."""
    ((relation, backwards),) = layout.source
    kind = relation[0 if backwards else 2]
    ids, own = network.nodes[kind].ids[nodes], np.arange(len(nodes))
    # No id begins with a space, so these can't clash with the documents' own.
    added = {layout.target: Nodes(pd.Index([f" {kind} {id}" for id in ids], dtype=object)), kind: Nodes(ids)}
    weight = np.full(len(own), network.edges[relation].data.mean())
    return network.joined(Network(added, {relation: matrix(own, own, weight, (len(own),) * 2)}))


def with_votes(corpus: Corpus, *votes: Votes) -> Corpus:
    """The corpus with further weak labels."""
    return replace(corpus, weak=pooled([corpus.weak, *votes]))
