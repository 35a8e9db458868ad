"""Documents, classes and examples to one graph."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from hetnet.errors import InputError, SupervisionError, listing
from hetnet.graph.table.cells import as_texts, fold, get_column, without_blank_rows
from hetnet.graph.table.corpus import Corpus, make_corpus
from hetnet.graph.table.examples import add_examples
from hetnet.graph.table.pandas_index import by_row_number, check_aligned, check_keyed_by_id, own_index
from hetnet.graph.table.schema import Metadata, Names, as_names, infer_schema
from hetnet.graph.taxonomy import NONE, Taxonomy
from hetnet.io.folders import is_folder, read_folder
from hetnet.io.labels import Labels, read_labels
from hetnet.io.labels.examples import classes_of, read_examples
from hetnet.io.streaming.sample import read_sample
from hetnet.io.tables import Table, read_table

if TYPE_CHECKING:
    from hetnet.graph.hetgraph import HetGraph

Labelled: TypeAlias = Table | Mapping[Any, Any] | pd.Series | Sequence[Table]


def read(
    docs: Table,
    *,
    text: Names | None = None,
    metadata: Metadata = (),
    labels: Labels | None = None,
    examples: Labelled | None = None,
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
    """Build the graph of a corpus.

    Args:
        docs: a file, Parquet shards, a DataFrame, or a list of texts or of dictionaries. A corpus folder brings its
            own columns, classes and examples, which the other arguments replace; `examples={}` leaves those out.
        text: the column or columns of text; by default `text`, or the only column.
        metadata: columns such as user or tags. A dictionary gives each its role:
            `{"owner": "global", "topics": "local", "year": None}`.
        labels: the classes, as `read_labels` takes them; by default, those of the examples.
        examples: `{id: label}`, or a table with `label` and either `id` or the text columns; or a list of files.
        id: the column of ids; without one, rows are numbered from 0.
        links: a column with the ids of the documents that each cites or answers.
        keep: columns to copy to the output.
        separators: for a column of metadata or links, what separates a cell's values; None keeps them whole.
        encoding: that of the files which aren't UTF-8, such as `cp1252`.
        vectors: your own document vectors, shaped [documents, dim].
        allow_none: add the catch-all class `none`, for documents that fit no other.
        allow_pickle: open a folder's pickle, which can run any code.
        sample: read only this many documents, drawn at random, and the examples. The rest never are in memory
            together. `graph["doc"].row` tells where each stood.
        seed: of that draw.

    Example:
        >>> read(["Rye loaf", "Late goal"], labels=["food", "sport"]).num_docs
        2
    """
    given: dict[str, Any] = {
        "text": text, "metadata": metadata, "labels": labels, "examples": examples,
        "id": id, "links": links, "keep": keep, "separators": separators,
    }  # fmt: skip
    if is_folder(docs):
        source = read_folder(str(docs), allow_pickle, encoding=encoding)
        docs, given = source.table, source.arguments(**given)
    if isinstance(docs, pd.DataFrame) and id is not None:
        docs = without_blank_rows(docs, str(id))
    given |= {"vectors": vectors, "allow_none": allow_none, "sample": sample, "seed": seed, "encoding": encoding}
    corpus = read_corpus(docs, **given)
    from hetnet.graph.build import build_graph  # torch loads only once the input is known to be good

    graph = build_graph(corpus)
    if corpus.numbers is not None:
        graph["doc"].row = graph["doc"].key.new_tensor(np.pad(corpus.numbers, (0, corpus.extra), constant_values=-1))
    if (index := own_index(docs)) is not None:
        graph.given_index = index if corpus.numbers is None else index[corpus.numbers]
    return graph


def read_corpus(
    docs: Table,
    *,
    labels: Labels | None,
    examples: Labelled | None,
    vectors: ArrayLike | None,
    allow_none: bool = False,
    sample: int | None = None,
    seed: int = 0,
    encoding: str | None = None,
    **columns: Any,
) -> Corpus:
    """Read and check everything that `read` is given."""
    taxonomy = None if labels is None else read_labels(labels, encoding=encoding)
    expected, numbers, id = named_columns(columns), None, columns.get("id")
    check_aligned(vectors, docs)
    if id is None:
        examples = by_row_number(examples, own_index(docs))
    elif isinstance(docs, pd.DataFrame) and isinstance(examples, pd.Series):
        check_keyed_by_id(examples, str(id), as_texts(get_column(docs, str(id), "the ids")), docs.index)
    given = None if examples is None else read_examples(examples, encoding=encoding)
    if sample is None:
        table = read_table(docs, expected, encoding=encoding)
    elif vectors is None:
        table, numbers = read_sample(
            docs, expected, sample, seed, given, id=id, text=columns.get("text"), encoding=encoding
        )
    else:
        raise InputError("`sample` doesn't go with your own vectors. Pass a part of the table and of the vectors.")
    if not len(table):
        where = "the table" if isinstance(docs, pd.DataFrame | list) else docs
        raise InputError(f"There are no documents in {where}. Give at least one row.")
    schema = infer_schema(table, vectors=vectors is not None, **columns)
    if taxonomy is None:
        taxonomy = Taxonomy(c for c in classes_of(given).labels if not (allow_none and fold(c.id) == NONE.id))
    taxonomy = taxonomy.with_catch_all() if allow_none else taxonomy
    if len(taxonomy.leaves) < 2:
        found = f"only {listing([taxonomy.ids[taxonomy.leaves[0]]])}" if len(taxonomy) else "none"
        raise SupervisionError(
            f"At least two classes are needed to choose from, but there is {found}. "
            "Give a labels file, or names separated by commas."
        )
    corpus = make_corpus(table, schema, taxonomy, vectors)
    if numbers is not None:
        corpus = replace(corpus, numbers=numbers, ids=corpus.ids if schema.id else as_texts(numbers))
    return corpus if given is None else add_examples(corpus, given, table)


def named_columns(given: Mapping[str, Any]) -> list[str]:
    """The columns that the arguments of `read` name."""
    return [name for role in ("text", "metadata", "id", "links", "keep") for name in as_names(given.get(role))]
