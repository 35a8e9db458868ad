"""Find the fitted documents' text and kept columns, which a saved model lacks, in whichever tables are at hand."""

import logging
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from hetnet.errors import InputError, listing
from hetnet.graph.table.cells import find_column
from hetnet.graph.table.corpus import find_ids, opening_keys
from hetnet.graph.table.examples import id_cells, own_texts
from hetnet.graph.table.schema import OUTPUT_COLUMNS, Names, as_names
from hetnet.methods.auto.fitted_graph import remembered
from hetnet.methods.base import Method

logger = logging.getLogger("hetnet")


class Source(NamedTuple):
    """A table, and the id that each of its rows has in the model, or a blank."""

    ids: NDArray[np.object_]
    table: pd.DataFrame


def fitted_sources(model: Method, tables: pd.DataFrame | Sequence[pd.DataFrame]) -> list[Source]:
    """What a model that wasn't loaded still has of its documents' table, and then the user's tables of them."""
    tables = [tables] if isinstance(tables, pd.DataFrame) else tables
    if not isinstance(tables, list | tuple) or not all(isinstance(table, pd.DataFrame) for table in tables):
        raise InputError("`earlier` takes a table or a list of tables. For a file, use hetnet.read_table.")
    sources = []
    if hasattr(model, "graph_"):
        docs, held = model.graph_["doc"], vars(model).get("_held")
        # After an update, a row without its text may be one that was put together from what the model remembers.
        sources = [Source(docs.name if held is None else np.where(docs.text != "", docs.name, ""), model.graph_.table)]
        sources += held or ()
    return [*sources, *(_matched(model, table.reset_index(drop=True), place) for place, table in enumerate(tables, 1))]


def _matched(model: Method, table: pd.DataFrame, place: int) -> Source:
    """Match a table's rows to the fitted documents by id or, where there is none to go by, by text."""
    docs, schema = remembered(model)["doc"], model.schema_
    ids = id_cells(table, schema.id) if schema.id else None
    if {"id", "confidence", "top"} <= {*table.columns}:  # In hetnet's own output, `name` is the class's name.
        ids, spelt = id_cells(table), {str(name): str(name).removeprefix("input_") for name in table.columns}
        table = table.drop(columns=list(OUTPUT_COLUMNS), errors="ignore")
        table = table.rename(columns={name: own for name, own in spelt.items() if own.lower() in OUTPUT_COLUMNS})
    rows = np.full(len(table), -1) if ids is None else find_ids(docs.name, ids)
    texts = own_texts(table, schema)[1]
    free = np.flatnonzero(docs.extra.cpu().numpy() | (ids is None))
    same = _pairs(docs.opening.cpu().numpy()[free], np.where(rows < 0, opening_keys(texts), 0))
    rows = np.where(same >= 0, np.append(free, -1)[same], rows)
    if not (rows >= 0).any():
        by = f"its column {schema.id!r}" if schema.id else "its text"
        raise InputError(f"The earlier table {place} has none of the model's documents. Check {by}, or leave it out.")
    return Source(np.append(docs.name, "")[rows], table)


def _pairs(known: NDArray[np.int64], given: NDArray[np.int64]) -> NDArray[np.intp]:
    """Each given hash's place among the known ones, or -1. Copies pair up in order, if there are as many of each."""

    def numbered(keys: NDArray[np.int64]) -> pd.MultiIndex:
        copies = pd.Series(keys).groupby(keys)
        return pd.MultiIndex.from_arrays([keys, copies.cumcount(), copies.transform("size")])

    return np.where(given != 0, numbered(known).get_indexer(numbered(given)), -1)


def cells_in(sources: Sequence[Source], name: str) -> pd.Series | None:
    """A column's cells by id, each from the last source that has it; None if no source has the column."""
    parts = [
        cells.set_axis(ids)[ids != ""] for ids, table in sources if (cells := find_column(table, name)) is not None
    ]
    if not (parts := [part for part in parts if len(part)]):
        return None
    cells = pd.concat(parts if len({part.dtype for part in parts}) == 1 else [part.astype(object) for part in parts])
    return cells[~cells.index.duplicated(keep="last")]


def kept_columns(
    model: Method, sources: Sequence[Source], ids: NDArray[np.object_], keep: Names | None
) -> tuple[pd.DataFrame, list[Source]]:
    """The columns to copy to the output for these documents, and what to hold on to for the next update."""
    schema, held = model.schema_, [name for source in vars(model).get("_held", ()) for name in source.table]
    wanted = [name for name in as_names(schema.keep if keep is None else keep) if not name == schema.id == "id"]
    found = {name: cells_in(sources, name) for name in (*wanted, *schema.keep, *held)}
    if schema.id in found:
        found[schema.id] = pd.Series(ids, ids)
    columns, lacking = {}, np.zeros(len(ids), bool)
    for name in wanted:
        if (cells := found[name]) is not None:
            lacking |= (rows := cells.index.get_indexer(ids)) < 0
            cells = cells if rows.min() >= 0 else pd.Series([*cells.astype(object), None], dtype=object)
            columns[name] = cells.iloc[rows].reset_index(drop=True)
        elif keep is not None:
            raise InputError(
                f"There is no column {name!r} to keep, and a saved model holds none. "
                "Give documents that have it, and the fitted ones as --earlier FILE."
            )
        else:
            logger.info("A saved model holds no kept columns, so %r is left out. Give its file as --earlier.", name)
    if lacking.any():
        logger.warning(
            "A saved model holds no kept columns, so %s documents have blanks in %s. Give their file as --earlier.",
            f"{lacking.sum():,}", listing(list(columns)),
        )  # fmt: skip
    known = {name: cells for name, cells in found.items() if cells is not None}
    return pd.DataFrame(columns), [Source(c.index.to_numpy(object), c.to_frame(name)) for name, c in known.items()]


def texts_in(
    model: Method,
    sources: Sequence[Source],
    rows: NDArray[np.int64],
    texts: NDArray[np.object_],
) -> NDArray[np.object_]:
    """The documents' texts, with those of these rows filled in where a source has them."""
    texts, openings = texts.copy(), remembered(model)["doc"].opening.cpu().numpy()
    for _, table in sources:
        if len(gone := rows[texts[rows] == ""]) and len(table):
            given = own_texts(table, model.schema_)[1]
            text_of = dict(zip(opening_keys(given).tolist(), given, strict=True))
            texts[gone] = [text_of.get(key, "") for key in openings[gone].tolist()]
    return texts
