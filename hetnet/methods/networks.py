"""How a model that was fitted on several tables, or for a column of one, takes new ones."""

from collections.abc import Sequence
from itertools import chain
from typing import Any

import pandas as pd

from hetnet.errors import InputError
from hetnet.graph.build import build_graph
from hetnet.graph.network.corpora import as_fitted_table, later_corpus
from hetnet.graph.network.spec import DOCUMENT, Tables, is_spec, parse_spec
from hetnet.graph.table.cells import find_column, from_records
from hetnet.graph.table.schema import Schema
from hetnet.graph.taxonomy import Taxonomy
from hetnet.ops.base import Operator
from hetnet.ops.finish.remember import Remember
from hetnet.ops.link.follow import FollowMetapaths
from hetnet.ops.train.gnn import TrainGnn


def as_graph(docs: Any, vectors: Any, schema: Schema, taxonomy: Taxonomy, steps: Sequence[Operator]) -> tuple[Any, Any]:
    """Turn tables of a graph, or the single table that the target is a column of, into the graph of the target.

    Anything else is returned as it is, with its vectors.
    """
    layout = schema.layout
    if isinstance(docs, Tables) or is_spec(docs):
        if layout is None or layout.single:
            raise InputError("The model was fitted on a single table. Give the new documents as one, not as a graph.")
        tables = docs if isinstance(docs, Tables) else parse_spec(docs)
    elif layout and layout.single and _holds_documents(docs, schema):
        tables = as_fitted_table(
            from_records(docs, "The documents") if isinstance(docs, list) else docs,
            schema,
            None if vectors is False else vectors,
        )
        vectors = None if vectors is not False else vectors
    else:
        return docs, vectors

    def known(name: str) -> pd.Index:
        found = (step.ids_ for step in steps if isinstance(step, Remember) and name == layout.target)
        others = (step.names_[name] for step in steps if isinstance(step, FollowMetapaths) and name in step.names_)
        own = "doc" if name == layout.target else dict(layout.types).get(name)
        frozen = (step.frozen_.names_ for step in steps if isinstance(step, TrainGnn))
        return next(chain(found, others, (names[own] for names in frozen if own in names)), pd.Index([], dtype=object))

    return build_graph(later_corpus(tables, schema, taxonomy, known)), vectors


def _holds_documents(docs: Any, schema: Schema) -> bool:
    """Whether these are rows of the single table, and not rows that each stand for a whole node of the target."""
    if isinstance(docs, list) and all(isinstance(row, dict) for row in docs):
        docs = from_records(docs, "The documents")
    if not isinstance(docs, pd.DataFrame) or list(docs.columns) == ["text"]:
        return False
    own = {*schema.text, *(column.name for column in schema.linked)} - {*dict(schema.tables)[DOCUMENT].columns}
    return not any(find_column(docs, name) is not None for name in own)
