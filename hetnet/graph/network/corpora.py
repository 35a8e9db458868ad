"""From the tables of a graph to the corpus of its target: for a first fit, or as a fitted model reads them."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from hetnet.errors import InputError, listing
from hetnet.graph.network.checks import Checked, Known, check_tables, outside, target_of
from hetnet.graph.network.labels import by_type, node_votes, passed_on, wholly_labelled, with_stand_ins, with_votes
from hetnet.graph.network.network import Network, Nodes, unweighted
from hetnet.graph.network.rooting import plan, rooted
from hetnet.graph.network.spec import DOCUMENT, NodeTable, Tables
from hetnet.graph.table.cells import find_column, fold, require_column
from hetnet.graph.table.corpus import Corpus
from hetnet.graph.table.examples import add_examples
from hetnet.graph.table.layout import end_of
from hetnet.graph.table.schema import Schema, as_names
from hetnet.graph.table.votes import Votes
from hetnet.graph.table.weak_labels import WHAT, table_votes
from hetnet.graph.taxonomy import Taxonomy

logger = logging.getLogger("hetnet")


def first_corpus(
    checked: Checked, taxonomy: Taxonomy, examples: pd.DataFrame | None, weak: Sequence[pd.DataFrame]
) -> Corpus:
    """The corpus to fit on. `weak` is the result of `with_sources`.

    Labels for other types become weak labels of the documents that reach them. An example among the nodes that the
    documents gather their text or vectors from is also learned from directly, as an extra document. A document
    that has gathered from nothing but examples of one class is an example itself.
    """
    schema = plan(checked)
    assert schema.layout is not None
    layout, network = schema.layout, checked.network
    own, passed, given = split_labels(network, schema, taxonomy, examples, weak)
    network = _named_by_content(_without_idle(network, schema), schema)
    direct = given.get(end_of(layout.source)) if len(layout.source) == 1 else None
    size, pairs, decided = len(checked.table), [], []
    if direct is not None and len(direct):
        nodes, place = np.unique(direct.row, return_inverse=True)
        decided = wholly_labelled(direct, network, layout, len(taxonomy))
        rows, source = [row for row, _ in decided], direct.names  # Their label is not to count a second time.
        passed = [votes.take(~(votes.by(source) & np.isin(votes.row, rows))) for votes in passed]
        passed = [votes for votes in passed if len(votes)]
        network = with_stand_ins(network, layout, nodes)
        pairs = sorted({*zip((size + place).tolist(), direct.label.tolist(), strict=True)})
    ids = network.nodes[layout.target].ids
    table = checked.table.reindex(range(len(ids))).assign(**{str(schema.id): pd.Series(ids, dtype=object)})
    corpus = rooted(network, table, schema, taxonomy)
    corpus = with_votes(replace(corpus, weak=table_votes(corpus, own[1:], checked.table)[0]), *passed)
    corpus = add_examples(corpus, own[0], checked.table) if len(own[0]) else corpus
    named = {row for row, _ in corpus.examples}
    pairs += [pair for pair in decided if pair[0] not in named]
    return replace(corpus, examples=sorted({*corpus.examples, *pairs}), extra=corpus.extra + len(ids) - size)


def split_labels(
    network: Network, schema: Schema, taxonomy: Taxonomy, examples: pd.DataFrame | None, weak: Sequence[pd.DataFrame]
) -> tuple[list[pd.DataFrame], list[Votes], dict[str, Votes]]:
    """Set the target's labels apart from those of other types.

    Returns:
        The target's examples and then its tables of weak labels; the weak labels that it gets from other types; and
        the examples of each other type.
    """
    assert schema.layout is not None
    layout, own, passed, given = schema.layout, [pd.DataFrame()], [], dict[str, Votes]()
    for what, table in [*([] if examples is None else [("example", examples)]), *((WHAT, table) for table in weak)]:
        for kind, part in by_type(table, network, schema, what).items():
            if kind == layout.target:
                own = [*own, part] if what == WHAT else [part]
                continue
            votes = node_votes(part, kind, network.nodes[kind], taxonomy, what)
            passed.append(passed_on(votes, kind, network, layout, len(taxonomy)))
            given |= {} if what == WHAT else {kind: votes}
    return own, passed, given


def later_corpus(tables: Tables, schema: Schema, taxonomy: Taxonomy, known: Known) -> Corpus:
    """New tables, as the model with this schema reads them."""
    assert schema.layout is not None
    layout = schema.layout
    tables = replace(tables, nodes=tables.nodes if tables.single else {layout.target: None} | tables.nodes)
    checked = check_tables(tables, layout.target, schema, known)
    network, table, own = _named_by_content(checked.network, schema), checked.table, checked.schemas[layout.target]
    matched = network.matched(layout)
    if lacking := [
        " ".join(relation) for relation, found in matched.items() if not found and "outside" not in relation[2]
    ]:
        logger.warning("These tables have no edges %s, which the fitted ones had.", listing(lacking))
    unknown = [r for r in network.edges if r not in matched.values() and r[2] != outside(r[0])]
    if unknown:
        logger.warning(
            "The model was fitted without the edges %s, so it can't use them.", listing([*map(" ".join, unknown)])
        )
    keep = tuple(name for name in dict.fromkeys((*schema.keep, *own.keep)) if find_column(table, name) is not None)
    table = table.assign(**{str(schema.id): table[own.id]})
    return rooted(network, table, replace(schema, keep=keep), taxonomy)


def single_table(table: pd.DataFrame, where: str, target: str, columns: dict[str, Any], vectors: Any) -> Tables:
    """One table as a graph, in which the values of the column `target` are to be labelled."""
    require_column(table, target, "the target")
    if columns["keep"]:
        raise InputError(
            f"The output has a row for each value of {target!r}, so it can't keep a column. Leave that out."
        )
    if fold(target) == DOCUMENT:
        raise InputError(f"The table's own rows are called {DOCUMENT!r}. Give the target's column another name.")
    given = columns["metadata"]
    roles = dict(given) if isinstance(given, Mapping) else dict.fromkeys(as_names(given))
    if fold(target) not in map(fold, roles):
        roles[target] = None
    return Tables({DOCUMENT: NodeTable(table, where, columns | {"metadata": roles}, vectors)}, single=True)


def with_kept(tables: Tables, target: str | None, keep: Sequence[str]) -> Tables:
    """Have these columns of the target's table copied to the output too."""
    if not keep:
        return tables
    if (own := tables.nodes.get(name := target_of(tables, target))) is None:
        raise InputError(f"The type {name!r} has no table, so no column {keep[0]!r} to keep. Leave that out.")
    own = replace(own, columns=own.columns | {"keep": (*own.columns["keep"], *keep)})
    return replace(tables, nodes=tables.nodes | {name: own})


def as_fitted_table(table: pd.DataFrame, schema: Schema, vectors: Any = None) -> Tables:
    """A single table whose columns have the roles that they had when a model was fitted for one of them."""
    assert schema.layout is not None
    target, own = schema.layout.target, dict(schema.tables)[DOCUMENT]

    def present(name: str | None) -> str | None:
        return name if name is not None and find_column(table, name) is not None else None

    metadata = {column.name: None for column in own.metadata if column.name == target or present(column.name)}
    columns = {"id": present(own.id), "text": [*filter(present, own.text)] or own.text, "metadata": metadata}
    columns |= {
        "links": present(own.id) and present(own.links.name if own.links else None),
        "keep": (),
        "separators": None,
    }
    return Tables({DOCUMENT: NodeTable(table, "the table", columns, vectors)}, single=True)


def _named_by_content(network: Network, schema: Schema) -> Network:
    """The rows of a single table without ids are named by a hash, or a new table's would pass for the fitted ones."""
    assert schema.layout is not None
    if not schema.layout.single or dict(schema.tables)[DOCUMENT].id:
        return network
    hashes = network.nodes[DOCUMENT].content_hashes.copy()
    for relation, edges in network.edges.items():
        hashes += unweighted(edges, np.uint64) @ network.nodes[relation[2]].name_hashes
    copies = pd.Series(hashes).groupby(hashes).cumcount().to_numpy(np.uint64)
    return network.with_nodes(DOCUMENT, ids=pd.Index([f"#{own:016x}" for own in hashes + copies], dtype=object))


def _without_idle(network: Network, schema: Schema) -> Network:
    """A table of ids alone, which only the target's edges lead to, becomes just what a metadata column would."""
    assert schema.layout is not None
    nodes, edges, target = dict(network.nodes), dict(network.edges), schema.layout.target
    for name, own in network.nodes.items():
        touching = [relation for relation in edges if name in (relation[0], relation[2])]
        if name != target and own.texts is None and own.vectors is None and len(touching) == 1:
            (relation,) = touching
            if target in (relation[0], relation[2]):
                used = np.flatnonzero(np.diff(network.hop((relation, relation[2] == name)).indptr))
                used = used[np.argsort(own.ids.to_numpy(object)[used])]
                nodes[name] = Nodes(own.ids[used])
                edges[relation] = (
                    edges[relation][used] if relation[0] == name else edges[relation][:, used].sorted_indices()
                )
    return Network(nodes, edges)
