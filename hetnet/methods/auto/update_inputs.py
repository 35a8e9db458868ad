"""Check what an update is given: its documents, its examples and its weak labels."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from hetnet.errors import InputError
from hetnet.graph.build import build_graph
from hetnet.graph.hetgraph import HetGraph
from hetnet.graph.table.cells import as_texts, from_records
from hetnet.graph.table.corpus import Corpus, find_ids, opening_keys
from hetnet.graph.table.hugging_face import from_dataset, is_dataset
from hetnet.graph.table.pandas_index import by_row_number, check_keyed_by_id, check_row_numbers
from hetnet.graph.table.weak_labels import WHAT, as_parts, with_sources
from hetnet.methods.auto.fitted_graph import count_given, fitted_index, remembered
from hetnet.methods.auto.row_numbers import check_example_numbers, check_not_repeated, number_rows
from hetnet.methods.base import Method

logger = logging.getLogger("hetnet")


def unknown_documents(
    model: Method,
    memory: HetGraph,
    new: Corpus,
    labelled: Sequence[tuple[str, pd.DataFrame | None]],
    index: pd.Index | None,
) -> tuple[Corpus, NDArray[np.object_]]:
    """The documents that the model lacks or that have changed, with their rows; and all the given documents' ids.

    The ids are those in the model. `labelled` holds the update's tables of labels, each after the word for its rows.
    """
    graph, kept = build_graph(new, apart=True), count_given(memory)
    if name := model.schema_.id:
        if new.table[name].isna().all():
            raise InputError(f"The new documents need ids in the column {name!r}, as the fitted ones have.")
        unknown = model.fitted_rows(graph).cpu().numpy() < 0
    else:
        ids, fitted, keys = memory["doc"].name[:kept], model.keys_[:kept].cpu().numpy(), graph["doc"].key.numpy()
        numbers = number_rows(ids, fitted, keys)
        new = replace(new, ids=as_texts(numbers))
        unknown = find_ids(ids, new.ids) < 0
        if unknown.all():  # They are compared by text, since metadata may differ from one export to the next.
            texts = memory["doc"].opening[:kept].cpu().numpy(), opening_keys(graph["doc"].text)
            check_not_repeated(*(texts if model.schema_.text else (fitted, keys)))
        for what, table in labelled:
            if table is not None and (numbers[0] > 0 or index is not None):
                check_example_numbers(table, new.schema, len(numbers) if numbers[0] else 0, index, what)
    if known := len(unknown) - unknown.sum():
        logger.info("The model already has %s of these documents.", f"{known:,}")
    return replace(new.rows(rows := np.flatnonzero(unknown)), numbers=rows), new.ids


def examples_table(
    model: Method, examples: Any, new: Corpus | None, index: pd.Index | None, what: str = "example"
) -> pd.DataFrame | None:
    """The new examples as a table, if there are any. Keys that are a pandas index aren't taken for ids."""
    if isinstance(examples, Mapping | pd.Series):
        if name := model.schema_.id:
            ids = (memory := remembered(model))["doc"].name[: count_given(memory)]
            check_keyed_by_id(examples, name, ids, fitted_index(model), what)
            if new is not None:
                check_keyed_by_id(examples, name, new.ids, index, what)
        elif (fitted := fitted_index(model)) is not None:
            examples = by_row_number(examples, fitted, what)
        examples = pd.DataFrame(list(examples.items()), columns=["id", "label"], dtype=object)
    elif is_dataset(examples):
        examples = from_dataset(examples)
    elif isinstance(examples, pd.DataFrame) and not model.schema_.id:
        check_row_numbers(examples, examples, fitted_index(model), len(model.keys_), what)
    if not isinstance(examples, pd.DataFrame | None):
        reader = f"hetnet.read_{what.replace(' ', '_')}s"
        raise InputError(f"`update` takes the {what}s as {{id: label}} or a table. For a file, use {reader}.")
    return examples if examples is not None and len(examples) else None


def weak_tables(model: Method, weak_labels: Any, new: Corpus | None, index: pd.Index | None) -> list[pd.DataFrame]:
    """The new weak labels as tables that name their sources."""
    parts = (from_records(p, "The weak labels") if isinstance(p, list | tuple) else p for p in as_parts(weak_labels))
    tables = (examples_table(model, part, new, index, WHAT) for part in parts)
    return with_sources([table for table in tables if table is not None])
