"""A table checked against its schema and taxonomy: all that can go wrong before the graph is built."""

import logging
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
import xxhash
from numpy.typing import ArrayLike, NDArray

from hetnet.errors import InputError, listing
from hetnet.graph.table.cells import as_texts, check_digits, fields_of, find_column, get_column, without_blank_rows
from hetnet.graph.table.schema import Schema
from hetnet.graph.taxonomy import Taxonomy
from hetnet.limits import DOCUMENT

logger = logging.getLogger("hetnet")

SHOWN = 5  # duplicate ids that an error names
OPENING = 2000  # characters by which a text is known again


@dataclass(frozen=True)
class Corpus:
    """The last `extra` rows are examples that came with their own text, and get no output row."""

    table: pd.DataFrame
    schema: Schema
    taxonomy: Taxonomy
    ids: NDArray[np.object_]
    vectors: NDArray[np.float32] | None = None
    examples: list[tuple[int, int]] = field(default_factory=list)  # (row, class)
    extra: int = 0
    openings: NDArray[np.int64] | None = None  # as `opening_keys` gives them, where the text itself is gone
    numbers: NDArray[np.int64] | None = None  # of a sample, its rows in the whole

    def rows(self, rows: NDArray[np.int64]) -> "Corpus":
        """Some of the documents, without any examples."""
        vectors = None if self.vectors is None else self.vectors[rows]
        table = self.table.iloc[rows].reset_index(drop=True)
        return Corpus(table, self.schema, self.taxonomy, self.ids[rows], vectors)


def make_corpus(table: pd.DataFrame, schema: Schema, taxonomy: Taxonomy, vectors: ArrayLike | None = None) -> Corpus:
    """Take the schema's columns from a table. New documents may lack any of them but the text."""
    if not (len(table) or len(table.columns)):  # an empty list names no columns, so it lacks none
        table = pd.DataFrame(columns=schema.columns, dtype=object)
    table = without_blank_rows(table, schema.id) if schema.id else table
    if is_bare(table, schema):
        table = table.set_axis([schema.text[0]], axis=1)
    found = {name: find_column(table, name) for name in schema.columns}
    check_absent(table, schema, absent := [name for name, column in found.items() if column is None])
    selected = _selected(table, schema, found)
    if schema.id is None or schema.id in absent:
        ids = as_texts(np.arange(len(table)))
    else:
        ids = filled_ids(selected[schema.id], schema.id)
        if len(set(ids)) < len(ids):
            raise repeated_ids(schema.id, list(pd.unique(ids[pd.Index(ids, dtype=object).duplicated()])))
    return Corpus(selected, schema, taxonomy, ids, _check_vectors(vectors, len(table), schema))


def is_bare(table: pd.DataFrame, schema: Schema) -> bool:
    """Whether this is a text file or a list of texts, whose one column stands for the schema's first of text."""
    return bool(schema.text) and list(table.columns) == ["text"] and "text" not in schema.columns


def check_absent(table: pd.DataFrame, schema: Schema, absent: list[str]) -> None:
    """Raise if all the text is among the columns that the documents lack, and warn of any other."""
    if schema.text and set(schema.text) <= set(absent):
        get_column(table, schema.text[0], "the text")
    if absent:
        logger.warning("These documents have no %s, which the fitted ones had.", listing(absent))


def select_columns(table: pd.DataFrame, schema: Schema) -> pd.DataFrame:
    """The schema's columns under the schema's names; one that the table lacks is empty."""
    return _selected(table, schema, {name: find_column(table, name) for name in schema.columns})


def _selected(table: pd.DataFrame, schema: Schema, found: dict[str, pd.Series | None]) -> pd.DataFrame:
    for name, column in found.items():
        if column is not None and name not in schema.keep and fields_of(column):
            get_column(table, name, "reading")  # which refuses objects
    rows = pd.RangeIndex(len(table))
    return pd.DataFrame({name: pd.Series(None, rows, object) if c is None else c for name, c in found.items()}, rows)


def join_text(table: pd.DataFrame, schema: Schema, start: int = 0) -> NDArray[np.object_]:
    """Each row's text columns, one a line. `start` is the number of rows that came before the table."""
    texts, *others = [as_texts(table[name]) for name in schema.text] or [np.full(len(table), "", object)]
    for other in others:
        texts = np.fromiter((f"{a}\n{b}" if a and b else a or b for a, b in zip(texts, other, strict=True)), object)
    if max(map(len, texts), default=0) > DOCUMENT:
        row = start + max(range(len(texts)), key=lambda row: len(texts[row]))
        raise InputError(f"Document {row + 1} has over {DOCUMENT:,} characters. Split it, or check the file's format.")
    return texts


def opening_keys(texts: Iterable[str]) -> NDArray[np.int64]:
    """A hash of each text's opening, whatever a spreadsheet did to its spaces; 0 for a blank one."""
    openings = ("".join(text[:OPENING].split()).encode() for text in texts)
    return np.array([xxhash.xxh3_64_intdigest(text) >> 1 if text else 0 for text in openings], np.int64)


def as_ids(column: pd.Series) -> NDArray[np.object_]:
    """Ids as strings. Floats too large to have kept their digits are refused."""
    check_digits(column)
    return as_texts(column)


def find_ids(known: Any, ids: Any) -> NDArray[np.intp]:
    """Where each id stands among the known ones, or -1. pandas writes 7 as `7.0` in a column with blanks."""
    index, wanted = pd.Index(known, dtype=object), np.asarray(ids, object)
    rows = index.get_indexer(pd.Index(wanted, dtype=object))
    whole = [id[:-2] if id[-2:] == ".0" and id[:-2].isdecimal() else id for id in wanted[rows < 0]]
    rows[rows < 0] = index.get_indexer(pd.Index(whole, dtype=object))
    return rows


def filled_ids(column: pd.Series, name: str, start: int = 0) -> NDArray[np.object_]:
    """`as_ids`, where none may be blank."""
    ids = as_ids(column)
    if (blank := ids == "").any():
        raise InputError(
            f"Document {start + np.argmax(blank) + 1} has no id in the column {name!r}. "
            "Fill it in, or go without an id column to have the rows numbered."
        )
    return ids


def repeated_ids(name: str, first: list[str], count: int = 0) -> InputError:
    """The error for ids that repeat, from all of them or from the first few and their count."""
    more = max(count, len(first)) - SHOWN
    return InputError(
        f"The column {name!r} has duplicate ids: {listing(first[:SHOWN])}{f' and {more:,} more' * (more > 0)}. "
        "Make them unique, or go without an id column to have the rows numbered."
    )


def _check_vectors(vectors: ArrayLike | None, rows: int, schema: Schema) -> NDArray[np.float32] | None:
    if schema.vectors != (vectors is not None):
        raise InputError(
            "The model was fitted on your own vectors. Pass the new documents' too, as `vectors=` in Python."
            if schema.vectors
            else "The model encodes documents itself. Leave `vectors` out."
        )
    if vectors is None:
        return None
    detach = getattr(vectors, "detach", None)
    try:
        array = np.array(detach().float().cpu().numpy() if detach else vectors, dtype=np.float32)
    except (ValueError, TypeError) as error:
        raise InputError(f"The vectors must be a dense array of numbers, not {type(vectors).__name__}.") from error
    if array.ndim != 2 or len(array) != rows:
        raise InputError(f"The vectors have shape {array.shape}. Give one row for each of the {rows:,} documents.")
    if not np.isfinite(array).all():
        row = np.argmin(np.isfinite(array).all(1))
        raise InputError(f"The vector in row {row} isn't finite. Use zeros for a document without one.")
    return array
