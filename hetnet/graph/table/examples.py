"""Match the user's labelled examples to the documents that they refer to."""

import logging
import re
from collections import defaultdict
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from hetnet.errors import SupervisionError, listing
from hetnet.graph.table.annotations import DOUBTFUL_ID, origins, standardise
from hetnet.graph.table.cells import as_text, as_texts, find_column, fold
from hetnet.graph.table.corpus import OPENING, Corpus, as_ids, find_ids, join_text, opening_keys, select_columns
from hetnet.graph.table.label_cells import answered
from hetnet.graph.table.schema import Schema
from hetnet.graph.taxonomy import Taxonomy

logger = logging.getLogger("hetnet")

ID_COLUMN = re.compile(r"(^|[ _])(id|key|index|no|nr|number)$")


def id_cells(table: pd.DataFrame, name: str | None = None) -> NDArray[np.object_] | None:
    """Each row's id, from the column that is named like the documents' id column or else from `id`."""
    found = [as_ids(cells) for own in filter(None, (name, "id")) if (cells := find_column(table, own)) is not None]
    return np.where(found[0] != "", found[0], found[-1]) if found else None


def id_like(table: pd.DataFrame) -> list[tuple[str, pd.Series]]:
    """The columns whose names suggest ids."""
    return [(str(name), cells) for name, cells in table.items() if ID_COLUMN.search(fold(name))]


def own_texts(examples: pd.DataFrame, schema: Schema) -> tuple[pd.DataFrame, NDArray[np.object_]]:
    """The examples in the documents' columns, and their texts, which may also stand in a column `text`."""
    own, plain = select_columns(examples, schema), find_column(examples, "text")
    if plain is not None and schema.text:
        own[schema.text[0]] = own[schema.text[0]].astype(object).where(join_text(own, schema) != "", plain)
    return own, join_text(own, schema)


class Located(NamedTuple):
    """For each row of a table of labels: its cells in the documents' columns, its id and text, and its documents."""

    own: pd.DataFrame
    ids: NDArray[np.object_]
    texts: NDArray[np.object_]
    rows: list[list[int]]


def answered_for(corpus: Corpus, table: pd.DataFrame, source: pd.DataFrame, what: str) -> NDArray[Any]:
    """The label cells of a standardised table, each row of which is a `what`: an example or a weak label."""
    # Prodigy's `answer` judges the label even where its export also serves as the documents.
    columns = corpus.schema.columns
    described = [*columns, *(name.partition(".")[0] for name in columns), *{*source.columns} - {"answer"}]
    return answered(table, corpus.taxonomy, f"{what}s", described)


def locate(
    corpus: Corpus, table: pd.DataFrame, source: pd.DataFrame, labelled: NDArray[np.bool_], what: str, places: list[str]
) -> Located:
    """Find the documents that the `labelled` rows mean. Only a row that has a text may be left without any."""
    schema = corpus.schema
    own, texts = own_texts(table, schema)
    ids = id_cells(table, schema.id)
    ids = np.full(len(table), "", object) if ids is None else ids
    if DOUBTFUL_ID in table:
        given = as_texts(table[DOUBTFUL_ID])
        rows = find_ids(corpus.ids, given)
        agree = (rows >= 0) & ((texts == "") | (opening_keys(texts) == _openings(corpus, rows)))
        ids = np.where(given != "", given, ids) if agree[labelled & (given != "")].all() else ids
    if schema.layout:  # A sheet shows other nodes' texts too, so an id that is known decides alone.
        texts = np.where(find_ids(corpus.ids, ids) < 0, texts, "")
    if (bare := labelled & (ids == "") & (texts == "")).any():
        raise SupervisionError(
            f"The {what}s need a column 'id', or their own text in {listing(schema.text or ['text'])}, "
            f"but {places[bare.argmax()]} has neither."
        )
    if any(ids[labelled]):
        _check_numbering(corpus, source, ids[labelled], what)
    found = _find_rows(corpus, own, np.where(labelled, ids, ""), np.where(labelled, texts, ""), places, what)
    if (lost := labelled & (texts == "") & np.array([not rows for rows in found], dtype=bool)).any():
        numbered = "" if schema.id else " Without an id column (--id), rows are numbered from 0."
        raise SupervisionError(
            f"The {what}s name ids that no document has: {listing(list(ids[lost]), 5)}. "
            f"Correct or remove them, beginning with {places[lost.argmax()]}.{numbered}"
        )
    return Located(own, ids, texts, found)


def add_examples(corpus: Corpus, examples: pd.DataFrame, source: pd.DataFrame) -> Corpus:
    """Label the documents that the examples point at, and append those that bring their own text.

    A row without a label is skipped, so a sheet that is only partly filled in can be used.
    """
    examples, schema = standardise(examples), corpus.schema
    cells = answered_for(corpus, examples, source, "example")
    places = origins(examples)
    classes = [corpus.taxonomy.indices(cell, f"The label in {at}") for cell, at in zip(cells, places, strict=True)]
    labelled = np.array([bool(found) for found in classes], dtype=bool)
    if not labelled.any():
        raise SupervisionError("None of the examples has a label. Fill some in, or leave the examples out.")
    own, ids, texts, found = locate(corpus, examples, source, labelled, "example", places)
    _check_rejections(examples, list(zip(ids, texts, as_texts(examples["label"]), strict=True)), labelled, places)
    new = labelled & np.array([not rows for rows in found], dtype=bool)
    if new.any() and corpus.vectors is not None:
        raise SupervisionError("With your own vectors, examples must be documents of the table. Give their ids.")
    about: dict[int | str, list[int]] = defaultdict(list)  # the examples of each document, and of each new text
    for example in np.flatnonzero(labelled).tolist():
        for key in found[example] or [texts[example]]:
            about[key].append(example)
    rows = np.array([key for key in about if isinstance(key, int) and schema.text and not schema.layout], np.intp)
    if len(blank := corpus.ids[rows[_openings(corpus, rows) == 0]]):
        logger.warning("These examples name blank documents: %s. Check their ids; blank rows count.", listing([*blank]))
    # Prodigy's binary tasks ask about one label at a time, so the labels that are accepted for a text add up.
    verdicts = examples.reindex(columns=["answer", "accept"])
    binary = (as_texts(verdicts["answer"]) == "accept") & verdicts["accept"].isna().to_numpy()
    agreed = {
        key: sorted({c for one in some for c in classes[one]})
        if binary[some].all()
        else _agreed_classes(corpus.taxonomy, some, classes, places)
        for key, some in about.items()
    }
    added = np.flatnonzero(new)
    pairs = [(key, label) for key, labels in agreed.items() if isinstance(key, int) for label in labels]
    pairs += [(len(corpus.ids) + n, label) for n, example in enumerate(added) for label in agreed[texts[example]]]
    if not new.any():
        return replace(corpus, examples=sorted(pairs))
    table = pd.concat([corpus.table.astype(object), own[new].astype(object)], ignore_index=True)
    # No id begins with a space, so these can't clash with the documents' own.
    ids = np.array([*corpus.ids, *(f" example {row + 1}" for row in added)], dtype=object)
    return replace(corpus, table=table, ids=ids, examples=sorted(pairs), extra=len(added))


def _openings(corpus: Corpus, rows: NDArray[np.intp]) -> NDArray[np.int64]:
    """The hashes of these documents' openings, which are 0 for a blank text."""
    known = corpus.openings
    return opening_keys(join_text(corpus.table.iloc[rows], corpus.schema)) if known is None else known[rows]


def _check_rejections(
    examples: pd.DataFrame, claims: list[tuple[str, str, str]], labelled: NDArray[np.bool_], places: list[str]
) -> None:
    """Raise if one row accepts the id, text and label that another rejects, as two users of Prodigy may."""
    if (answers := find_column(examples, "answer")) is None:
        return
    accepted = {claims[row]: row for row in np.flatnonzero(labelled)}
    for row in np.flatnonzero((as_texts(answers) == "reject") & ~labelled):
        if claims[row] in accepted:
            raise SupervisionError(
                f"Two examples contradict each other: {places[accepted[claims[row]]]} accepts the label "
                f"{claims[row][2]!r} for a document, and {places[row]} rejects it. Remove one."
            )


def _agreed_classes(taxonomy: Taxonomy, examples: list[int], classes: list[list[int]], places: list[str]) -> list[int]:
    """The classes of a document with several examples, one of which must imply the labels of all the others."""
    if len(examples) == 1:
        return classes[examples[0]]
    implied = {one: {up for c in classes[one] for up in (c, *taxonomy.ancestors[c])} for one in examples}
    fullest = max(examples, key=lambda one: len(implied[one]))
    for other in examples:
        if not implied[other] <= implied[fullest]:
            first, second = ("; ".join(taxonomy.ids[c] for c in classes[one]) for one in (fullest, other))
            raise SupervisionError(
                f"Two examples contradict each other: {places[fullest]} labels a document {first!r}, and "
                f"{places[other]} labels it {second!r}. Remove one or, if it has both labels, write "
                f"'{first}; {second}' in one row."
            )
    return classes[fullest]


def _check_numbering(corpus: Corpus, source: pd.DataFrame, given: NDArray[np.object_], what: str) -> None:
    """Raise if the examples' ids would be read as row numbers, although the table has a column of other ids."""
    for name, cells in () if corpus.schema.id else id_like(source):
        ids = pd.Index(as_texts(cells))
        meant = fold(name) == "id" or (ids.is_unique and pd.Index(given[given != ""]).isin(ids).all())
        if meant and (ids != corpus.ids).any():
            raise SupervisionError(
                f"The {what}s give ids and the documents have a column {name!r}, but their rows are being "
                f"numbered. Name that column as the id (--id {name})."
            )


def _find_rows(
    corpus: Corpus,
    own: pd.DataFrame,
    ids: NDArray[np.object_],
    texts: NDArray[np.object_],
    places: list[str],
    what: str,
) -> list[list[int]]:
    """Each example's document by its id, or else all the copies of the document that has its text, if any."""
    rows = find_ids(corpus.ids, ids)
    if corpus.extra:  # earlier examples that brought their own text, by the names that warnings give them
        rows = np.where(rows < 0, pd.Index(corpus.ids).get_indexer(pd.Index(" " + ids)), rows)
    found = [[row] if row >= 0 else [] for row in rows.tolist()]
    if not any(texts):
        return found
    known, keys = join_text(corpus.table, corpus.schema), opening_keys(texts)
    openings = opening_keys(known) if corpus.openings is None else corpus.openings
    alike = defaultdict(list)
    for row in np.flatnonzero(np.isin(openings, keys[texts != ""])).tolist():
        alike[openings[row]].append(row)
    for example in np.flatnonzero(texts != ""):
        row, text, place = rows[example], texts[example], places[example]
        # A saved model knows only the openings, and a sheet from `suggest` shows no more than those.
        same = [r for r in alike[keys[example]] if not known[r] or begins_with(known[r], text)]
        if row < 0:
            same = [r for r in same if known[r] == text] or same
            if len(text) > OPENING and not all(known[same]):
                raise SupervisionError(
                    f"The {what} in {place} begins like the document {corpus.ids[same[0]].strip()!r}, of which the "
                    f"model knows only the first {OPENING:,} characters. Give its id, or add it as a document first."
                )
            found[example] = _copies(corpus, same, own.iloc[example], known, len(text) < OPENING - 1, place, what)
        elif row not in same and (same or (not known[row] and openings[row]) or not _is_part(text, known[row])):
            reads = repr(known[row][:40]) if known[row] else "otherwise"
            problem = f"reads {text[:40]!r}, but that document reads {reads}"
            if same:
                problem += f", and it has the text of the document {corpus.ids[same[0]].strip()!r}"
            raise SupervisionError(
                f"The {what} {ids[example]!r} ({place}) {problem}. Drop the {what}s' id column if those aren't the "
                "documents' ids, as when an annotation tool has numbered its rows. If they are, drop the text."
            )
    return found


def _copies(
    corpus: Corpus, rows: list[int], example: pd.Series, known: NDArray[np.object_], whole: bool, place: str, what: str
) -> list[int]:
    """Narrow the rows with an example's text to those with its metadata. Raise unless they are identical."""
    if len(rows) < 2:
        return rows
    names = [column.name for column in corpus.schema.metadata]
    wanted = [as_text(example[name]) for name in names]
    cells = {row: tuple(as_text(corpus.table[name].iat[row]) for name in names) for row in rows}
    rows = [row for row in rows if all(a in ("", b) for a, b in zip(wanted, cells[row], strict=True))] or rows
    # A long text of which only the opening is known may go on in any way.
    if len({(cells[row], "" if whole else known[row] or row) for row in rows}) > 1:
        raise SupervisionError(
            f"The {what} in {place} could be any of {listing([corpus.ids[row].strip() for row in rows], 5)}, "
            f"which have its text or begin with it. Give the {what} the id of the one that it means."
        )
    return rows


def _is_part(text: str, document: str) -> bool:
    """Whether a text could be some of a document's columns. A document without text contradicts none."""
    return not document or all(fold(line) in fold(document) for line in text.splitlines())


def begins_with(document: str, text: str) -> bool:
    """Whether a document begins with a text, ignoring whitespace."""
    return "".join(document.split()).startswith("".join(text.split()))
