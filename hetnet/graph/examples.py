"""The user's labelled examples, joined to the documents they mean."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from hetnet.errors import InputError, SupervisionError, listing
from hetnet.graph.cells import as_texts, column_names, find_column, fold
from hetnet.graph.corpus import Corpus, as_ids, find_ids, join_text, opening_keys, select_columns
from hetnet.graph.schema import Schema

ID_COLUMN = re.compile(r"(^|[ _])(id|key|index|no|nr|number)$")


def label_cells(table: pd.DataFrame, what: str) -> pd.Series:
    """The `label` or `labels` column of an examples or gold table."""
    for name in ("label", "labels"):
        if (column := find_column(table, name)) is not None:
            return column
    raise InputError(
        f"The {what} need a column 'label' or 'labels'; they have {listing(column_names(table)) or 'no columns'}."
    )


def id_cells(table: pd.DataFrame, name: str | None = None) -> NDArray[np.object_] | None:
    """The ids in the column `id`, or else in the one named like the documents' id column."""
    for candidate in filter(None, (name, "id")):
        if (column := find_column(table, candidate)) is not None:
            return as_ids(column)
    return None


def id_like(table: pd.DataFrame) -> list[tuple[str, pd.Series]]:
    """The columns whose names suggest ids."""
    return [(str(name), cells) for name, cells in table.items() if ID_COLUMN.search(fold(name))]


def own_texts(examples: pd.DataFrame, schema: Schema) -> tuple[pd.DataFrame, NDArray[np.object_]]:
    """The examples in the documents' columns, and their texts, which may also stand in a column `text`."""
    own, plain = select_columns(examples, schema), find_column(examples, "text")
    if plain is not None and schema.text and not any(join_text(own, schema)):
        own[schema.text[0]] = plain
    return own, join_text(own, schema)


def add_examples(corpus: Corpus, examples: pd.DataFrame, source: pd.DataFrame) -> Corpus:
    """Label the documents that the examples point at, and append those that bring their own text.

    A row without a label is skipped, so a sheet that is only partly filled in can be used.
    """
    cells = label_cells(examples, "examples")
    classes = [corpus.taxonomy.indices(cell, f"The label of example {row + 1}") for row, cell in enumerate(cells)]
    labelled = np.array([bool(found) for found in classes], dtype=bool)
    if not labelled.any():
        raise SupervisionError("None of the examples has a label. Fill some in, or leave the examples out.")
    own, texts = own_texts(examples, corpus.schema)
    ids = id_cells(examples, corpus.schema.id)
    if ids is None and not any(texts):
        wanted = listing(corpus.schema.text or ["text"])
        raise SupervisionError(f"The examples need a column 'id', or their own text in {wanted}.")
    ids = np.full(len(examples), "", object) if ids is None else ids
    if any(ids[labelled]):
        _check_numbering(corpus, source, ids[labelled])
    rows = _find_rows(corpus, np.where(labelled, ids, ""), np.where(labelled, texts, ""))
    new = labelled & (rows < 0)
    if lost := [id or f"(row {row + 1})" for row, id in enumerate(ids) if new[row] and not texts[row]]:
        numbered = "" if corpus.schema.id else " Without an id column (--id), rows are numbered from 0."
        raise SupervisionError(
            f"The examples name ids that no document has: {listing(lost, 5)}. Correct or remove them.{numbered}"
        )
    if new.any() and corpus.vectors is not None:
        raise SupervisionError("With your own vectors, examples must be documents of the table. Give their ids.")
    rows[new] = len(corpus.ids) + np.arange(new.sum())
    pairs = sorted({(int(row), label) for row, found in zip(rows, classes, strict=True) for label in found})
    if not new.any():
        return replace(corpus, examples=pairs)
    return replace(
        corpus,
        table=pd.concat([corpus.table.astype(object), own[new].astype(object)], ignore_index=True),
        # No id begins with a space, so these can't clash with the documents' own.
        ids=np.array([*corpus.ids, *(f" example {row + 1}" for row in np.flatnonzero(new))], dtype=object),
        examples=pairs,
        extra=int(new.sum()),
    )


def _check_numbering(corpus: Corpus, source: pd.DataFrame, given: NDArray[np.object_]) -> None:
    """Row numbers must not stand in for ids that the table has and that say otherwise."""
    for name, cells in () if corpus.schema.id else id_like(source):
        ids = pd.Index(as_texts(cells))
        meant = fold(name) == "id" or (ids.is_unique and pd.Index(given[given != ""]).isin(ids).all())
        if meant and (ids != corpus.ids).any():
            raise SupervisionError(
                f"The examples give ids and the documents have a column {name!r}, but their rows are being "
                f"numbered. Name that column as the id (--id {name})."
            )


def _find_rows(corpus: Corpus, ids: NDArray[np.object_], texts: NDArray[np.object_]) -> NDArray[np.intp]:
    """Each example's document, by id or else by its text; -1 if there is none."""
    rows = find_ids(corpus.ids, ids)
    if corpus.extra:  # earlier examples that brought their own text, by the names that warnings give them
        rows = np.where(rows < 0, pd.Index(corpus.ids).get_indexer(pd.Index(" " + ids)), rows)
    if not any(texts):
        return rows
    known = join_text(corpus.table, corpus.schema)
    openings = opening_keys(known) if corpus.openings is None else corpus.openings
    row_of = {key: row for keys in (openings.tolist(), known) for row, key in reversed(list(enumerate(keys)))}
    for example, (row, text, opening) in enumerate(zip(rows, texts, opening_keys(texts).tolist(), strict=True)):
        if text and row < 0:
            alike = row_of.get(opening, -1)
            rows[example] = row_of.get(text, alike if known[alike].startswith(text) or not known[alike] else -1)
        elif text and not known[row] and opening != openings[row] and opening in row_of:
            raise SupervisionError(
                f"The example {ids[example]!r} has the text of the document {corpus.ids[row_of[opening]].strip()!r}. "
                "Correct its id, or drop the examples' id column."
            )
        elif text and known[row] and not all(fold(line) in fold(known[row]) for line in text.splitlines()):
            raise SupervisionError(
                f"The example {ids[example]!r} reads {text[:40]!r}, but that document reads {known[row][:40]!r}. "
                "Drop the examples' id column if they are other documents, or their text if they are not."
            )
    return rows
