"""Get a model's examples and classes out, in forms that read back to the same."""

import json
import logging
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from hetnet.errors import InputError, listing
from hetnet.graph.class_documents import are_class_documents
from hetnet.graph.keys import LABELLED
from hetnet.graph.table.cells import as_texts, fold
from hetnet.graph.table.corpus import opening_keys
from hetnet.graph.table.examples import own_texts
from hetnet.graph.taxonomy import Taxonomy
from hetnet.io.files import kind_of
from hetnet.io.write import check_output, write
from hetnet.methods.auto.fitted_graph import fitted_steps, remembered, restored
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
    memory, schema = remembered(model), model.schema_
    extra = memory["doc"].name[memory["doc"].extra.cpu().numpy() & ~are_class_documents(memory)]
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


def classes_of(model: Method, earlier: Taxonomy | None = None) -> Taxonomy:
    """A model's present classes with their typical `documents`, whose text a saved model doesn't hold.

    Args:
        model: A fitted method. Only `Auto` remembers which typical documents it has.
        earlier: The classes that the model was given, from `read_labels`. Their documents go to the classes that have
            them now, after any renaming or merging.
    """
    memory, labels = restored(fitted_steps(model), model.keys_, LABELLED), model.taxonomy_.labels
    if "name" not in memory["doc"]:
        return model.taxonomy_
    texts = [text for label in (*(earlier.labels if earlier else ()), *labels) for text in label.documents]
    known = dict(zip(opening_keys(texts).tolist(), texts, strict=True))
    row, owner = memory[LABELLED].edge_index.cpu().numpy()
    typical, openings = are_class_documents(memory)[row], memory["doc"].opening.cpu().numpy()[row]
    found, lacking = [list(label.documents) for label in labels], 0
    for opening, own in zip(openings[typical].tolist(), owner[typical].tolist(), strict=True):
        if opening not in known:
            lacking += 1
        elif not labels[own].documents:
            found[own].append(known[opening])
    if lacking:
        logger.warning(
            "A saved model holds no text, so %s of the classes' typical documents are left out, and a new fit may "
            "differ. Give the labels file that they came from (--earlier-labels FILE).", f"{lacking:,}",
        )  # fmt: skip
    return Taxonomy([replace(label, documents=tuple(own)) for label, own in zip(labels, found, strict=True)])


def _cell(labels: pd.Series) -> str:
    """Several classes are separated by semicolons, unless an id has a separator of its own."""
    plain = len(labels) == 1 or not any(mark in label for label in labels for mark in ";|,")
    return "; ".join(labels) if plain else json.dumps(list(labels), ensure_ascii=False)
