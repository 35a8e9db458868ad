"""Make one node type of a network the documents: its relations become columns, and it gathers text or vectors."""

import logging
from collections.abc import Mapping
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from hetnet.errors import InputError, listing
from hetnet.graph.network.checks import Checked, outside
from hetnet.graph.network.network import Matrix, Network, Nodes, matrix, rows_of, strongest, unweighted
from hetnet.graph.table.columns import Column
from hetnet.graph.table.corpus import Corpus, make_corpus
from hetnet.graph.table.layout import MOST_HOPS, PASSAGE, Layout, Path, Triple, end_of
from hetnet.graph.table.schema import RESERVED, Schema, node_type_for
from hetnet.graph.taxonomy import Taxonomy

logger = logging.getLogger("hetnet")

NAME_WORDS = 3  # A text of up to this many words is a mere name.
SAMPLE_TEXTS = 1000
MOST_PASSAGES, LATER_FAN, MOST_CHARACTERS = 64, 8, 50_000  # These limit the texts that one document gathers.


def plan(checked: Checked, names: Mapping[Triple, str] | None = None) -> Schema:
    """Decide how the network is seen from its target. `names` may name the columns that hold its relations."""
    network, target, own = checked.network, checked.target, checked.schemas[checked.target]
    taken, types = {*RESERVED, *(column.node_type for column in own.metadata)}, dict[str, str]()
    for name in network.nodes:
        if name not in (target, outside(target)):
            taken.add(types.setdefault(name, node_type_for(name, taken)))
    relations = tuple(relation for relation in network.edges if relation[2] != outside(target))
    used, metadata, links, columns = {*own.columns}, list[Column](), own.links, dict[Triple, str]()
    for relation in (relation for relation in relations if target in (relation[0], relation[2])):
        end = relation[2] if relation[0] == target else relation[0]
        name = (names or {}).get(relation) or (relation[1] if end == target else end)
        is_first = end != target and types[end] not in columns.values()
        name = name if is_first or end == target or relation in (names or {}) else f"{end}_{relation[1]}"
        while name in used:
            name += "_value"
        used.add(name)
        marks = () if any(";" in id for id in network.nodes[end].ids) else ";"
        if end == target and links is None:
            links = column = Column(name, "outside", "local", marks)
        else:
            several = np.diff(_first_hop(network, target, relation).indptr).max(initial=0) > 1
            taken.add(node_type := types[end] if is_first else node_type_for(name, taken))
            metadata.append(column := Column(name, node_type, "local" if several else "global", marks))
        columns[relation] = column.node_type
    layout = Layout(target, tuple(types.items()), relations, tuple(columns.items()), single=checked.single)
    if far := [name for name in types if layout.path_to(name) is None]:
        logger.warning(
            "No path of up to %d hops leads from %r to %s, so Auto can't use those.", MOST_HOPS, target, listing(far)
        )
    layout = _with_source(layout, network)
    text = own.text
    if "text" in layout.gathered:
        text += ((name := f"{end_of(layout.source)} text") + "_value" * (name in used),)
    vectors = own.vectors or bool({"vectors", "structure"} & {*layout.gathered})
    tables = tuple(checked.schemas.items())
    return Schema(text, own.id, (*metadata, *own.metadata), links, own.keep, vectors, layout, tables)


def _with_source(layout: Layout, network: Network) -> Layout:
    """Documents without a text, or with a mere name, gather the nearest text. Failing that, they gather vectors."""
    own = network.nodes[layout.target]
    reached = {path: network.nodes[end_of(path)] for path in layout.paths if network.hop(path[0]).nnz}
    words = {path: count for path, nodes in reached.items() if (count := _usual_words(nodes)) > _usual_words(own)}
    bare = all(nodes.vectors is None for nodes in (own, *reached.values()))
    if bare and max([_usual_words(own), *words.values()]) <= NAME_WORDS:
        terms = (path for path, nodes in reached.items() if _usual_words(nodes) == 1)
        if found := next((path for path in terms if _usual_reach(network, path) > NAME_WORDS), None):
            return replace(layout, source=found, gathered=("text",))  # So many terms are more than a name.
    if _usual_words(own) <= NAME_WORDS and words:
        source = min(words, key=lambda path: (words[path] <= NAME_WORDS, len(path), -words[path]))
        if words[source] > NAME_WORDS or (own.texts is None and bare):
            with_vectors = own.vectors is None and reached[source].vectors is not None
            return replace(layout, source=source, gathered=("text", "vectors")[: 1 + with_vectors])
    if own.texts is not None or own.vectors is not None:
        return layout
    source = next((path for path, nodes in reached.items() if nodes.vectors is not None), ())
    return replace(layout, source=source, gathered=("vectors",) if source else ("structure",))


def _usual_reach(network: Network, path: Path) -> float:
    return float(np.median(np.diff(network.walk(path, [LATER_FAN] * (len(path) - 1)).indptr)))


def _usual_words(nodes: Nodes) -> float:
    texts = np.zeros(0, object) if nodes.texts is None else nodes.texts[nodes.texts != ""]
    sample = texts[:: len(texts) // SAMPLE_TEXTS + 1]
    # Scripts without spaces have about two characters to the word.
    return float(np.median([len(t.split()) + sum(c > "\u2e80" for c in t[:99]) // 2 for t in sample] or [0]))


def rooted(network: Network, table: pd.DataFrame, schema: Schema, taxonomy: Taxonomy) -> Corpus:
    """The corpus of the target's nodes, whose own columns are in `table`."""
    assert schema.layout is not None
    layout, whole, network = schema.layout, network, network.arranged_as(schema.layout)
    own, names, cells = network.nodes[layout.target], {c.node_type: c.name for c in schema.linked}, {}
    for relation, found in whole.matched(layout).items():
        if (node_type := dict(layout.columns).get(relation)) is None:
            continue
        edges = _first_hop(network, layout.target, relation)
        ends = network.nodes[layout.other_end(relation)].ids.to_numpy(object)
        row, values = rows_of(edges), ends[edges.indices]
        if found and (away := whole.edges.get((*found[:2], outside(layout.target)))) is not None:
            beyond = whole.nodes[outside(layout.target)].ids.to_numpy(object)[away.indices]
            row, values = np.append(row, rows_of(away)), np.append(values, beyond)
        if relation[0] == relation[2] and node_type != "outside":  # Two linked documents share the id of one of them.
            row, values = np.append(row, np.arange(len(ends))), np.append(values, ends)
        cells[names[node_type]] = _lists(row, values, len(own.ids))
    texts, vectors = gathered(network, layout)
    cells |= {} if texts is None else {schema.text[-1]: texts}
    vectors = own.vectors if vectors is None else vectors
    table = table.assign(**{name: pd.Series(column, table.index, object) for name, column in cells.items()})
    corpus = make_corpus(table, schema, taxonomy, vectors)
    return replace(corpus, ids=own.ids.to_numpy(object), network=network)


def gathered(network: Network, layout: Layout) -> tuple[NDArray[np.object_] | None, NDArray[np.float32] | None]:
    """The texts and the vectors that the documents gather, each None unless the layout says that they do."""
    texts = _passages(network, layout.source) if "text" in layout.gathered else None
    if "vectors" not in layout.gathered:
        return texts, _structure(network, layout) if "structure" in layout.gathered else None
    if (given := network.nodes[end_of(layout.source)].vectors) is None:
        raise InputError(f"The model was fitted with vectors for {end_of(layout.source)!r}. Give those here too.")
    return texts, network.mean_along(layout.source, _unit(given))


def _unit(vectors: NDArray[np.float32]) -> NDArray[np.float32]:
    return np.asarray(vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(min=1e-30), np.float32)


def _first_hop(network: Network, target: str, relation: Triple) -> Matrix:
    return network.edges[relation] if relation[0] == target else network.hop((relation, True))


def _lists(row: NDArray[np.int64], values: NDArray[np.object_], size: int) -> NDArray[np.object_]:
    order = np.argsort(row, kind="stable")
    items, starts = values[order].tolist(), np.searchsorted(row[order], np.arange(size + 1)).tolist()
    return np.fromiter((items[start:end] for start, end in pairwise(starts)), object, size)


def _passages(network: Network, path: Path) -> NDArray[np.object_]:
    """The texts that each node reaches, the heaviest first. A node that reaches very many gets a sample."""
    ends, size = network.nodes[end_of(path)], network.hop(path[0]).shape[0]
    if ends.texts is None:
        return np.full(size, "", object)
    reach = network.walk(path, [LATER_FAN] * (len(path) - 1))
    reach = matrix(rows_of(reach), reach.indices, reach.data * (ends.texts != "")[reach.indices], reach.shape)
    reach = strongest(reach, MOST_PASSAGES, ends)
    row = rows_of(reach)
    texts = ends.texts[reach.indices[np.lexsort((ends.name_hashes[reach.indices], -reach.data, row))]]
    before = (lengths := np.fromiter(map(len, texts), np.int64, len(texts))).cumsum() - lengths
    kept = before - before[reach.indptr[row]] < MOST_CHARACTERS
    return np.fromiter(map(PASSAGE.join, _lists(row[kept], texts[kept], size)), object, size)


def _structure(network: Network, layout: Layout) -> NDArray[np.float32]:
    """A random projection of what each node reaches, so that those with neighbours in common lie close together."""
    own = network.nodes[layout.target]
    parts = [network.mean_along(path, network.nodes[end_of(path)].signs) for path in layout.paths]
    for relation in (relation for relation, _ in layout.columns if relation[0] == relation[2]):
        edges = unweighted(network.hop((relation, False)))
        parts.append(edges @ (edges @ own.signs + own.signs))
    total = np.zeros_like(own.signs)
    return sum(map(_unit, parts), total)
