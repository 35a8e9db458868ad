"""Read documents, classes and examples into one graph."""

import os
from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any, cast

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from hetnet.errors import InputError, SupervisionError, listing
from hetnet.graph.network.checks import check_tables
from hetnet.graph.network.corpora import first_corpus, single_table, with_kept
from hetnet.graph.network.spec import Tables
from hetnet.graph.table import pandas_index
from hetnet.graph.table.cells import as_texts, fold, get_column, without_blank_rows
from hetnet.graph.table.corpus import make_corpus
from hetnet.graph.table.examples import add_examples
from hetnet.graph.table.rules import check_rules, note_idle
from hetnet.graph.table.schema import Metadata, Names, Schema, as_names, infer_schema
from hetnet.graph.table.weak_labels import WHAT, as_parts, table_votes, with_sources
from hetnet.graph.taxonomy import NONE, Taxonomy, check_classes_given
from hetnet.io.folders import is_folder, read_folder
from hetnet.io.graph_file import Graph, is_graph, read_tables
from hetnet.io.labels import Labels, read_labels
from hetnet.io.labels.examples import Labelled, classes_of, read_examples
from hetnet.io.labels.weak_labels import WeakLabels
from hetnet.io.streaming.sample import IdWatch, draw_sample
from hetnet.io.tables import Table, read_batches, read_table

if TYPE_CHECKING:
    from hetnet.graph.hetgraph import HetGraph


def read(
    docs: Table | Graph,
    *,
    target: str | None = None,
    text: Names | None = None,
    metadata: Metadata = (),
    labels: Labels | None = None,
    examples: Labelled | None = None,
    weak_labels: WeakLabels | None = None,
    id: str | None = None,
    links: str | None = None,
    keep: Names = (),
    separators: Mapping[str, str | None] | None = None,
    encoding: str | None = None,
    vectors: ArrayLike | None = None,
    allow_none: bool = False,
    allow_pickle: bool = False,
    sample: int | None = None,
    seed: int = 0,
) -> "HetGraph":
    """Read documents, classes and examples, and build the graph that a method is fitted on.

    Args:
        docs: Anything that `read_table` takes, or a corpus folder. A folder brings its own columns, classes and
            examples, which the other arguments replace; `examples={}` leaves its examples out. A graph file, or a
            dictionary of the same form, names several tables of nodes and edges together with their columns.
        target: The node type to label in a graph of several tables, or a column of a single table whose values are to
            be labelled. Examples and weak labels may then be for any type, which their column `type` names.
        text: The column or columns of text. The default is `text`, or the only column.
        metadata: The columns whose values become nodes, such as users or tags. A dictionary gives each column its
            role, or None to have it inferred: `{"owner": "global", "topics": "local", "year": None}`.
        labels: The classes, in any form that `read_labels` takes. The default is the classes of the examples.
            A graph without either can't be fitted, but `discover`, the map and the queries take it.
        examples: Labelled documents: `{id: label}`, a table with `label` and either `id` or the text, or such files.
        weak_labels: Labels that may be wrong, in the forms of `examples` or a list of them. A column `source` names
            the rule or system behind each row. Without it, the source is the file's stem, or else `weak`.
        id: The column of ids. Without one, the rows are numbered from 0.
        links: The column with the ids of the documents that each document cites or answers.
        keep: The columns to copy to the output.
        separators: The text between a cell's values, by column of metadata or links. None keeps the cells whole.
        encoding: The encoding of any files that aren't UTF-8, such as `cp1252`.
        vectors: Your own document vectors, shaped [documents, dim].
        allow_none: Whether to add the catch-all class `none`, for documents that fit no other.
        allow_pickle: Whether to open a folder's pickle, which can run any code.
        sample: How many documents to draw at random besides the examples, from a corpus that needn't fit in memory.
            `graph["doc"].row` holds their rows in the whole corpus.
        seed: The random seed of the sample.

    Example:
        >>> read(["Rye loaf", "Late goal"], labels=["food", "sport"]).num_docs
        2
    """
    columns: dict[str, Any] = {"text": text, "metadata": metadata, "id": id, "links": links, "keep": keep}
    if is_folder(docs):
        source = read_folder(str(docs), allow_pickle, encoding=encoding)
        docs, columns = source.table, source.arguments(labels=labels, examples=examples, **columns)
        labels, examples = columns.pop("labels"), columns.pop("examples")
    if target is not None or is_graph(docs):
        if sample is not None:
            raise InputError("`sample` draws rows of one table, so it doesn't go with a target or a graph file.")
        tables = _tables(docs, target, columns | {"separators": separators}, vectors, encoding)
        return _read_network(tables, target, labels, examples, weak_labels, allow_none, encoding)
    docs = cast(Table, docs)
    if isinstance(docs, pd.DataFrame) and id is not None:
        docs = without_blank_rows(docs, str(id))
    taxonomy = None if labels is None else read_labels(labels, encoding=encoding)
    expected, numbers, id, index = named_columns(columns), None, columns["id"], pandas_index.own_index(docs)
    pandas_index.check_aligned(vectors, docs)
    examples = _keyed(examples, docs, id, "example")
    labelled = None if examples is None else read_examples(examples, encoding=encoding)
    parts = [_keyed(part, docs, id, WHAT) for part in as_parts(weak_labels)]
    weak, whole = [read_examples(part, encoding=encoding) for part in parts], None
    if sample is None:
        table = read_table(docs, expected, encoding=encoding)
    elif vectors is None:
        batches = read_batches(docs, expected, encoding=encoding)
        named = Schema(as_names(columns["text"]), None if id is None else str(id))
        watch = IdWatch(weak, named.id)
        table, numbers = draw_sample(watch.over(batches), sample, seed, labelled, named)
        whole = np.array([*watch.found], object)
    else:
        raise InputError("`sample` doesn't go with your own vectors. Pass a part of the table and of the vectors.")
    if not len(table):
        where = "the table" if isinstance(docs, pd.DataFrame | list) else docs
        raise InputError(f"There are no documents in {where}. Give at least one row.")
    if id is None and labelled is not None:
        pandas_index.check_row_numbers(examples, labelled, index, len(table))
    for part, rows in zip(parts, weak, strict=True) if id is None else ():
        pandas_index.check_row_numbers(part, rows, index, len(table), WHAT)
    schema = infer_schema(table, vectors=vectors is not None, separators=separators, **columns)
    corpus = make_corpus(table, schema, classes_for(taxonomy, labelled, allow_none, bool(weak)), vectors)
    if numbers is not None:
        corpus = replace(corpus, numbers=numbers, ids=corpus.ids if schema.id else as_texts(numbers))
    check_rules(corpus.taxonomy, schema)
    corpus = replace(corpus, weak=table_votes(corpus, with_sources(weak), table, whole)[0])
    corpus = corpus if labelled is None else add_examples(corpus, labelled, table)
    del table  # The columns that aren't read would take up memory while the graph is built.
    from hetnet.graph.build import build_graph  # torch loads only once the input is known to be good
    from hetnet.graph.weak_edges import votes_in

    graph = build_graph(corpus)
    note_idle(votes_in(graph), graph.taxonomy)
    if numbers is not None:
        graph["doc"].row = graph["doc"].key.new_tensor(np.pad(numbers, (0, corpus.extra), constant_values=-1))
    if index is not None:
        graph.given_index = index if numbers is None else index[numbers]
    return graph


def _tables(docs: Any, target: str | None, columns: dict[str, Any], vectors: Any, encoding: str | None) -> Tables:
    """The tables of a graph file, or a single table as the nodes of a graph that the target's values belong to."""
    if is_graph(docs):
        if given := [name for name, value in columns.items() if value and name != "keep"] + ["vectors"] * (
            vectors is not None
        ):
            raise InputError(f"A graph file names its own columns. Move `{given[0]}` to a node type in it.")
        return with_kept(read_tables(docs, encoding=encoding), target, as_names(columns["keep"]))
    table = read_table(docs, [*named_columns(columns), str(target)], encoding=encoding)
    pandas_index.check_aligned(vectors, docs)
    return single_table(
        table, str(docs) if isinstance(docs, str | os.PathLike) else "the table", str(target), columns, vectors
    )


def _read_network(
    tables: Tables,
    target: str | None,
    labels: Labels | None,
    examples: Labelled | None,
    weak_labels: WeakLabels | None,
    allow_none: bool,
    encoding: str | None,
) -> "HetGraph":
    taxonomy = None if labels is None else read_labels(labels, encoding=encoding)
    labelled = None if examples is None else read_examples(examples, encoding=encoding)
    weak = with_sources([read_examples(part, encoding=encoding) for part in as_parts(weak_labels)])
    corpus = first_corpus(
        check_tables(tables, target), classes_for(taxonomy, labelled, allow_none, bool(weak)), labelled, weak
    )
    check_rules(corpus.taxonomy, corpus.schema)
    from hetnet.graph.build import build_graph

    return build_graph(corpus)


def _keyed(labelled: Any, docs: Table, id: str | None, what: str) -> Any:
    """Check that the keys of a dictionary or Series can't be mistaken, and turn a pandas index into row numbers."""
    if id is None:
        return pandas_index.by_row_number(labelled, pandas_index.own_index(docs), what)
    if isinstance(docs, pd.DataFrame) and isinstance(labelled, pd.Series):
        ids = as_texts(get_column(docs, str(id), "the ids"))
        pandas_index.check_keyed_by_id(labelled, str(id), ids, docs.index, what)
    return labelled


def classes_for(taxonomy: Taxonomy | None, examples: pd.DataFrame | None, allow_none: bool, weak: bool) -> Taxonomy:
    """The classes that were given, or else those that the examples name. Without either, there are none."""
    if taxonomy is None:
        if examples is None:
            check_classes_given(not (allow_none or weak))  # Those two mean nothing without classes.
            return Taxonomy(())
        taxonomy = Taxonomy(c for c in classes_of(examples).labels if not (allow_none and fold(c.id) == NONE.id))
    taxonomy = taxonomy.with_catch_all() if allow_none else taxonomy
    if len(taxonomy.leaves) < 2:
        found = f"only {listing([taxonomy.ids[taxonomy.leaves[0]]])}" if len(taxonomy) else "none"
        raise SupervisionError(
            f"At least two classes are needed to choose from, but there is {found}. "
            "Give a labels file, or names separated by commas."
        )
    return taxonomy


def named_columns(given: Mapping[str, Any]) -> list[str]:
    """The columns that the arguments of `read` name."""
    return [name for role in ("text", "metadata", "id", "links", "keep") for name in as_names(given.get(role))]
