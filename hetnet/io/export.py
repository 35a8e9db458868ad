"""Write a model's examples as a file that reads back to the same examples."""

import json
import logging
from collections.abc import Sequence

import numpy as np
import pandas as pd

from hetnet.errors import InputError, listing
from hetnet.graph.class_documents import are_class_documents
from hetnet.graph.table.cells import as_texts, fold
from hetnet.graph.table.examples import own_texts
from hetnet.io.files import kind_of
from hetnet.io.write import check_output, write
from hetnet.methods.auto.fitted_graph import remembered
from hetnet.methods.auto.update_columns import fitted_sources
from hetnet.methods.auto.update_examples import examples_of
from hetnet.methods.base import Method
from hetnet.storage.paths import PathLike, as_path

logger = logging.getLogger("hetnet")


def write_examples(model: Method, path: PathLike, *, earlier: pd.DataFrame | Sequence[pd.DataFrame] = ()) -> int:
    """Write the examples that a model has now, as a file to give as `examples`. Return how many there are.

    A document is named by its id. An example that came with its own text is written with that text and its metadata.

    Args:
        model: A fitted `Auto`.
        path: A name that ends in `.csv`, `.tsv`, `.json`, `.jsonl` or `.parquet`.
        earlier: The tables that the examples with their own text came from. A saved model holds no text.
    """
    check_output(path := as_path(path))
    if kind_of(path) == ".txt":
        raise InputError(f"Can't write examples to {path}. End its name in .csv, .tsv, .json, .jsonl or .parquet.")
    if not len(pairs := examples_of(model)):
        raise InputError("The model has no examples to write. Leave out the examples file.")
    table = pairs.groupby("id", sort=False)["label"].agg(_cell).reset_index()
    memory = remembered(model)
    docs, schema = memory["doc"], model.schema_
    extra = docs.name[docs.extra.cpu().numpy() & ~are_class_documents(memory)]
    parts = [pd.DataFrame(columns=schema.columns, dtype=object)]
    for ids, source in fitted_sources(model, earlier):
        own, texts = own_texts(source[(rows := pd.Index(ids).isin(extra))], schema)
        parts.append(own.astype(object).set_axis(as_texts(ids[rows]))[texts != ""])
    found = pd.concat(parts)
    found = found[~found.index.duplicated()]  # The model's own rows come first.
    if len(unknown := np.setdiff1d(as_texts(extra), found.index)):
        logger.warning(
            "A saved model holds no text, so these examples lack theirs: %s. The file can't be used until it is filled "
            "in. Export again with the file that they came from (--earlier FILE).", listing(list(unknown)),
        )  # fmt: skip
    if len(extra):
        names = dict.fromkeys([*schema.text, *(column.name for column in schema.linked)])
        table = table.join(found[[name for name in names if fold(name) not in ("id", "label")]], on="id")
    write(table, path)
    return len(table)


def _cell(labels: pd.Series) -> str:
    """Several classes are separated by semicolons, unless an id has a separator of its own."""
    plain = len(labels) == 1 or not any(mark in label for label in labels for mark in ";|,")
    return "; ".join(labels) if plain else json.dumps(list(labels), ensure_ascii=False)
