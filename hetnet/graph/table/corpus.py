"""A table that has been checked against its schema and taxonomy, and is ready to become a graph."""

import logging
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import xxhash
from numpy.typing import ArrayLike, NDArray

from hetnet.errors import InputError, listing
from hetnet.graph.table.cells import as_texts, fields_of, find_column, get_column, without_blank_rows
from hetnet.graph.table.columns import check_digits
from hetnet.graph.table.layout import PASSAGE
from hetnet.graph.table.schema import Schema
from hetnet.graph.table.votes import NO_VOTES, Votes
from hetnet.graph.taxonomy import Taxonomy
from hetnet.limits import MAX_CHARS

if TYPE_CHECKING:
    from hetnet.graph.network.network import Network

logger = logging.getLogger("hetnet")

SHOWN_IDS = 5  # how many duplicate ids an error names
OPENING = 2000  # A text is recognised by a hash of this many first characters.


@dataclass(frozen=True)
class Corpus:
    """Checked documents and examples. The last `extra` rows are examples with their own text, and get no output."""

    table: pd.DataFrame
    schema: Schema
    taxonomy: Taxonomy
    ids: NDArray[np.object_]
    vectors: NDArray[np.float32] | None = None
    examples: list[tuple[int, int]] = field(default_factory=list)  # (row, class)
    extra: int = 0
    openings: NDArray[np.int64] | None = None  # as `opening_keys` gives them, where the text itself is gone
    numbers: NDArray[np.int64] | None = None  # of a sample, its rows in the whole
    weak: Votes = NO_VOTES  # The weak labels from tables. The rules add theirs when the graph is built.
    network: "Network | None" = None  # the nodes and edges of `schema.layout`, if they came with the documents

    def rows(self, rows: NDArray[np.int64]) -> "Corpus":
        """Some of the documents, without any examples or weak labels."""
        vectors = None if self.vectors is None else self.vectors[rows]
        table = self.table.iloc[rows].reset_index(drop=True)
        return Corpus(table, self.schema, self.taxonomy, self.ids[rows], vectors, network=self.network)


def make_corpus(table: pd.DataFrame, schema: Schema, taxonomy: Taxonomy, vectors: ArrayLike | None = None) -> Corpus:
    """Take the schema's columns from a table. New documents may lack any of them but the text."""
    if not (len(table) or len(table.columns)):  # an empty list names no columns, so it lacks none
        table = pd.DataFrame(columns=schema.columns, dtype=object)
    table = without_blank_rows(table, schema.id) if schema.id else table
    if is_bare(table, schema):
        table = table.set_axis([schema.text[0]], axis=1)
    found = {name: find_column(table, name) for name in schema.columns}
    check_absent(table, schema, absent := [name for name, column in found.items() if column is None])
    selected = select_columns(table, schema, found)
    if schema.id is None or schema.id in absent:
        ids = as_texts(np.arange(len(table)))
    else:
        ids = filled_ids(selected[schema.id], schema.id)
        if len(set(ids)) < len(ids):
            raise repeated_ids(schema.id, list(pd.unique(ids[pd.Index(ids, dtype=object).duplicated()])))
    return Corpus(selected, schema, taxonomy, ids, _check_vectors(vectors, len(table), schema))


def is_bare(table: pd.DataFrame, schema: Schema) -> bool:
    """Whether the table came from plain texts, so that its one column stands for the schema's first text column."""
    return bool(schema.text) and list(table.columns) == ["text"] and "text" not in schema.columns


def check_absent(table: pd.DataFrame, schema: Schema, absent: list[str]) -> None:
    """Raise if every text column is absent, and warn about any other absent column."""
    if schema.layout and "text" in schema.layout.gathered and {*schema.columns} - {schema.id, *absent}:
        absent = [name for name in absent if name != schema.text[-1]]  # Such documents can be known by their edges.
    elif schema.text and set(schema.text) <= set(absent):
        get_column(table, schema.text[0], "the text")
    if absent:
        logger.warning("These documents have no %s, which the fitted ones had.", listing(absent))


def select_columns(table: pd.DataFrame, schema: Schema, found: dict[str, Any] | None = None) -> pd.DataFrame:
    """Select the schema's columns, unless they are already `found`. A column that the table lacks is left empty."""
    found = found or {name: find_column(table, name) for name in schema.columns}
    for name, column in found.items():
        if column is not None and name not in schema.keep and fields_of(column):
            get_column(table, name, "reading")  # which refuses objects
    rows = pd.RangeIndex(len(table))
    return pd.DataFrame({name: pd.Series(None, rows, object) if c is None else c for name, c in found.items()}, rows)


def join_text(table: pd.DataFrame, schema: Schema, start: int = 0) -> NDArray[np.object_]:
    """Join each row's text columns with line breaks. `start` counts the rows before the table, for errors."""
    texts, *others = [as_texts(table[name]) for name in schema.text] or [np.full(len(table), "", object)]
    for other in others:
        joint = PASSAGE if other is others[-1] and schema.layout and "text" in schema.layout.gathered else "\n"
        texts = np.fromiter((a + joint + b if a and b else a or b for a, b in zip(texts, other, strict=True)), object)
    if max(map(len, texts), default=0) > MAX_CHARS:
        row = start + max(range(len(texts)), key=lambda row: len(texts[row]))
        raise InputError(f"Document {row + 1} has over {MAX_CHARS:,} characters. Split it, or check the file's format.")
    return texts


def opening_keys(texts: Iterable[str]) -> NDArray[np.int64]:
    """Hash the first characters of each text, ignoring whitespace. A blank text gets 0."""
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
    """Convert ids to strings, and raise if one is blank. `start` counts the rows before the column."""
    ids = as_ids(column)
    if (blank := ids == "").any():
        raise InputError(
            f"Document {start + np.argmax(blank) + 1} has no id in the column {name!r}. "
            "Fill it in, or go without an id column to have the rows numbered."
        )
    return ids


def repeated_ids(name: str, first: list[str], count: int = 0) -> InputError:
    """Build the error for duplicate ids, given all of them or the first few and their count."""
    more = max(count, len(first)) - SHOWN_IDS
    return InputError(
        f"The column {name!r} has duplicate ids: {listing(first[:SHOWN_IDS])}{f' and {more:,} more' * (more > 0)}. "
        "Make them unique, or go without an id column to have the rows numbered."
    )


def _check_vectors(vectors: ArrayLike | None, rows: int, schema: Schema) -> NDArray[np.float32] | None:
    if schema.vectors != (vectors is not None):
        raise InputError(
            "The model was fitted on your own vectors. Pass the new documents' too, as `vectors=` in Python."
            if schema.vectors
            else "The model encodes documents itself. Leave `vectors` out."
        )
    return None if vectors is None else check_vectors(vectors, rows, "documents")


def check_vectors(vectors: ArrayLike, rows: int, what: str) -> NDArray[np.float32]:
    """The vectors as an array. Raises unless it has so many rows of finite numbers."""
    detach = getattr(vectors, "detach", None)
    try:
        array = np.array(detach().float().cpu().numpy() if detach else vectors, dtype=np.float32)
    except (ValueError, TypeError) as error:
        raise InputError(f"The vectors must be a dense array of numbers, not {type(vectors).__name__}.") from error
    if array.ndim != 2 or len(array) != rows:
        raise InputError(f"The vectors have shape {array.shape}. Give one row for each of the {rows:,} {what}.")
    if not np.isfinite(array).all():
        row = np.argmin(np.isfinite(array).all(1))
        raise InputError(f"The vector in row {row} isn't finite. Use zeros for a document without one.")
    return array
