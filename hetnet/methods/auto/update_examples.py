"""Join a model's examples with the new ones, and leave out those that are taken back or have lost their class."""

import logging
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from hetnet.errors import InputError, SupervisionError, listing
from hetnet.graph.class_documents import PREFIX, are_class_documents
from hetnet.graph.keys import LABELLED
from hetnet.graph.table.annotations import COLUMNS, FILE, FORM, ROW, origins, standardise
from hetnet.graph.table.cells import LISTS, as_list, as_text, as_texts
from hetnet.graph.table.corpus import Corpus, find_ids, opening_keys
from hetnet.graph.table.examples import add_examples, id_cells, locate, own_texts
from hetnet.graph.table.label_cells import verdicts
from hetnet.graph.taxonomy import Taxonomy
from hetnet.methods.auto.fitted_graph import remembered
from hetnet.methods.auto.update_classes import WAYS_OUT, Revision
from hetnet.methods.auto.update_relabel import waiting_rows
from hetnet.methods.base import Method

logger = logging.getLogger("hetnet")

type Withdrawals = str | int | pd.DataFrame | Collection[str | int | pd.DataFrame]

REASONS = ("withdrawn", "rejected", "new text", "class removed")
NOTICES = {
    "new text": "These documents have a new text, so they are examples no more: %s. "
    "Give their labels again if they hold.",
    "class removed": "These examples are withdrawn, as their class is removed: %s. Give them other labels if any fits.",
}


class Fate(NamedTuple):
    """What became of the earlier examples.

    Attributes:
        rows: The rows of the joined corpus that stay. An example with its own text goes when it is withdrawn.
        size: How many rows that corpus had.
        corrected: Which earlier documents have other labels from the user than they had.
        waiting: The rows, among those that stay, to offer for relabelling.
        withdrawn: As `Update.withdrawn`.
    """

    rows: NDArray[np.int64]
    size: int
    corrected: NDArray[np.bool_]
    waiting: NDArray[np.int64]
    withdrawn: pd.DataFrame


def examples_of(model: Method) -> pd.DataFrame:
    """As `Auto.examples_`."""
    memory = remembered(model, LABELLED)
    edges = memory[LABELLED].edge_index.cpu().numpy()
    row, label = edges[:, ~are_class_documents(memory)[edges[0]]]
    return pd.DataFrame(
        {"id": as_texts(memory["doc"].name[row]), "label": np.array(model.taxonomy_.ids, object)[label]}
    )


def with_examples(
    model: Method,
    corpus: Corpus,
    examples: pd.DataFrame | None,
    withdraw: Withdrawals | None,
    revision: Revision,
    rewritten: NDArray[np.bool_],
) -> tuple[Corpus, Fate]:
    """Give the joined corpus the new examples, and the earlier ones that still hold."""
    memory, old, new, moved = remembered(model, LABELLED), revision.old, revision.taxonomy, revision.moved
    kept, size, given = len(rewritten), len(corpus.ids), len(corpus.ids) - corpus.extra
    place = np.append(np.arange(kept), np.arange(given, size))  # Examples with their own text follow the new documents.
    pairs = [(int(place[row]), label) for row, label in memory[LABELLED].edge_index.T.tolist()]
    # A class's documents are no examples of the user's. They stay while their class does, unless it lists them anew.
    theirs = set(place[are_class_documents(memory)].tolist())
    typical = [(row, int(moved[c])) for row, c in pairs if row in theirs and moved[c] >= 0 and not revision.removed[c]]
    pairs = [pair for pair in pairs if pair[0] not in theirs]
    known = np.unique([row for row, _ in pairs]).astype(np.int64)
    taken, rejected = _taken_back(corpus, withdraw, known), {}
    if examples is not None:
        examples = standardise(examples)
        out, wrong = verdicts(examples, corpus.schema.columns)
        rejected = _rejected(corpus, examples, wrong, known)
        if not rejected or _has_labels(examples[~out]):
            corpus = add_examples(corpus, examples, pd.DataFrame())
    overruled = {row for row, _ in corpus.examples}

    def reason(row: int, label: int) -> str | None:
        implied = {None, *([moved[label], *new.ancestors[moved[label]]] if moved[label] >= 0 else ())}
        tests = row in taken, implied & rejected.get(row, set()), row < kept and rewritten[row], revision.removed[label]
        return next((reason for reason, holds in zip(REASONS, tests, strict=True) if holds), None)

    fates = {pair: reason(*pair) for pair in pairs if pair[0] not in overruled}
    staying = [pair for pair, why in fates.items() if why is None]
    if lost := sorted({old.ids[label] for _, label in staying if moved[label] < 0}):
        raise SupervisionError(
            f"The model has examples of {listing(lost)}, which the new classes lack. "
            f"{WAYS_OUT} or give those examples other labels."
        )
    records = [(corpus.ids[row].strip(), old.ids[label], why) for (row, label), why in fates.items() if why]
    withdrawn = pd.DataFrame(records, columns=["id", "label", "reason"], dtype=object)
    for why, notice in NOTICES.items():
        if len(ids := withdrawn["id"][withdrawn["reason"] == why].unique()):
            logger.warning(notice, listing(ids))
    before = _by_row([(row, int(moved[label])) for row, label in pairs], new)
    after = _by_row([*corpus.examples, *((row, int(moved[label])) for row, label in staying)], new)
    corrected = np.isin(np.arange(kept), [row for row in before | after if before.get(row) != after.get(row)])

    asked, was_leaf, is_leaf = set(place[waiting_rows(model)].tolist()), set(old.leaves), set(new.leaves)
    waiting = [row for row, c in staying if (c in was_leaf or row in asked) and moved[c] not in is_leaf]
    waiting += [row for (row, _), why in fates.items() if why == "class removed" and row not in after]
    after |= {row: [label] for row, label in typical if not new.labels[label].documents}
    rows = np.union1d(np.arange(given), np.fromiter(after, np.int64))
    fate = Fate(rows, len(corpus.ids), corrected, np.flatnonzero(np.isin(rows, waiting)), withdrawn)
    return _with_rows(corpus, rows, after, given, size), fate


def _with_rows(
    corpus: Corpus, rows: NDArray[np.int64], classes: Mapping[int, list[int]], given: int, size: int
) -> Corpus:
    """These rows of the corpus with their examples. The rows from `size` on are new examples with their own text."""
    # The earlier ones keep their ids, by which a sheet that is still being filled in names them.
    numbers = (id.split()[-1] for id in corpus.ids[given:size] if not id.startswith(PREFIX))
    last = max((int(number) for number in numbers if number.isdecimal()), default=0)
    ids = np.array([*corpus.ids[:size], *(f" example {last + 1 + n}" for n in range(len(corpus.ids) - size))], object)
    pairs = [(int(rows.searchsorted(row)), label) for row in sorted(classes) for label in classes[row]]
    part = replace(corpus, ids=ids).rows(rows) if len(rows) < len(ids) else replace(corpus, ids=ids)
    return replace(part, examples=pairs, extra=len(rows) - given, weak=corpus.weak.of_rows(rows, len(ids)))


def _by_row(pairs: list[tuple[int, int]], taxonomy: Taxonomy) -> dict[int, list[int]]:
    """Each row's classes, without one that a merge has put above another of them."""
    found = defaultdict(set)
    for row, label in pairs:
        found[row].add(label)
    return {
        row: sorted(labels.difference(*(taxonomy.ancestors[label] for label in labels if label >= 0)))
        for row, labels in found.items()
    }


def _has_labels(table: pd.DataFrame) -> bool:
    cells = table["label"]
    return any(as_texts(cells)) or any(isinstance(cell, LISTS) for cell in cells) or COLUMNS in table[FORM].to_numpy()


def _taken_back(corpus: Corpus, withdraw: Withdrawals | None, known: NDArray[np.int64]) -> set[int]:
    """The rows that `withdraw` names, each of which must be among the `known` examples."""
    if isinstance(withdraw, Mapping):
        raise InputError("`withdraw` takes ids, texts or a table of the examples to take back. Leave out their labels.")
    single = isinstance(withdraw, pd.DataFrame) or not isinstance(withdraw, Iterable) or isinstance(withdraw, str)
    items: list[Any] = [withdraw] if single else list(withdraw)  # type: ignore[arg-type]
    tables = [item for item in items if isinstance(item, pd.DataFrame)]
    if len(names := np.array([n for i in items if not isinstance(i, pd.DataFrame) and (n := as_text(i))], object)):
        is_id = (find_ids(corpus.ids, names) >= 0) | (find_ids(corpus.ids, " " + names) >= 0)
        tables.append(pd.DataFrame({"id": np.where(is_id, names, ""), "text": np.where(is_id, "", names)}))
    return {row for table in tables for row in _examples_in(corpus, standardise(table), known)}


def _examples_in(corpus: Corpus, table: pd.DataFrame, known: NDArray[np.int64]) -> set[int]:
    """The rows that a table names. If it has labels, as a partly filled sheet does, only those rows count."""
    filled = np.logical_or.reduce([as_texts(table[name]) != "" for name in table.columns.drop([FILE, ROW, FORM])])
    if (labelled := as_texts(table["label"]) != "").any():
        filled = labelled & ~verdicts(table, corpus.schema.columns)[0]
    if not len(table := table[filled].reset_index(drop=True)):
        return set()
    found = locate(corpus, table, pd.DataFrame(), np.ones(len(table), bool), "withdrawn example", origins(table))
    examples = set(known.tolist())
    if strangers := [id or text for id, text, rows in zip(*found[1:], strict=True) if examples.isdisjoint(rows)]:
        raise SupervisionError(
            f"Can't withdraw {listing(strangers, 5)}: no example has that id or text. "
            "`hetnet export MODEL --examples FILE` lists the model's examples."
        )
    return {row for rows in found.rows for row in rows}


def _rejected(
    corpus: Corpus, table: pd.DataFrame, wrong: NDArray[np.bool_], known: NDArray[np.int64]
) -> dict[int, set[int | None]]:
    """The classes that the `wrong` rows reject for each of the `known` examples. None stands for whichever it has."""
    if not (wrong.any() and len(known)) or corpus.openings is None:
        return {}
    ids, keys = id_cells(table, corpus.schema.id), opening_keys(own_texts(table, corpus.schema)[1])
    concerned = np.isin(keys, corpus.openings[known]) & (keys != 0)
    if ids is not None:
        concerned |= find_ids(as_texts(corpus.ids[known]), ids) >= 0
    found = locate(corpus, table, pd.DataFrame(), wrong & concerned, "rejected example", origins(table))
    rejected: dict[int, set[int | None]] = defaultdict(set)
    for cell, rows in zip(table["label"], found.rows, strict=True):
        for row in rows:
            names = [cell] if isinstance(cell, str) and cell in corpus.taxonomy else as_list(cell, ";|,")
            rejected[row].update([own for name in names for own in corpus.taxonomy.matches(name)] if names else [None])
    return dict(rejected)
