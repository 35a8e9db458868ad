"""Bring a model's predictions, or any table of predictions, into one form for scoring."""

import json
import logging
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

import hetnet
from hetnet.analysis.evaluation.gold import distinct_cells
from hetnet.analysis.label_sets import Indices, Rows
from hetnet.errors import InputError, listing
from hetnet.graph.table.cells import LISTS, as_list, as_text, as_texts, find_column, fold, get_column
from hetnet.graph.table.corpus import as_ids
from hetnet.graph.table.label_cells import label_cells
from hetnet.graph.table.pandas_index import own_index
from hetnet.graph.taxonomy import Label, Taxonomy

TOP_CLASSES, DIGITS = 5, 4  # These match the output file, so that a model and its file score alike.


@dataclass(frozen=True, eq=False)
class NameLists:
    """A list of class names for each document, stored as indices into `names`."""

    rows: Rows
    names: Sequence[Any]

    def classes(self, taxonomy: Taxonomy, rows: Indices, several: bool = False) -> Rows:
        """Resolve the chosen rows' names to classes. With `several`, one name may list several classes."""
        chosen, what = self.rows.take(rows), "A predicted label"
        if self.names is taxonomy.ids:
            return chosen
        code, used = pd.factorize(chosen.label)
        names = (self.names[place] for place in used)
        found = [taxonomy.indices(name, what) if several else [taxonomy.index(name, what)] for name in names]
        return Rows(chosen.row, code, chosen.size).through(Rows.of(found))


@dataclass(frozen=True, eq=False)
class Answers:
    """The predictions' columns, with a row for each document."""

    ids: NDArray[np.object_]
    label: NameLists
    paths: NameLists  # This is the column `labels`.
    top: NameLists
    confidence: NDArray[np.float64]  # It is NaN where the predictions have none.
    example: NDArray[np.bool_] | None  # This marks the examples, if the predictions tell which they are.
    index: pd.Index | None  # This is the documents' pandas index, unless that only counts the rows.


def of_predictions(predictions: "hetnet.Predictions") -> Answers:
    """Read the answers from a model's tensors, without building a table."""
    padded = predictions.label.numpy()[:, None], predictions.path.numpy(), predictions.best(TOP_CLASSES)[0]
    label, paths, top = (NameLists(Rows.of_padded(matrix), predictions.taxonomy.ids) for matrix in padded)
    confidence = predictions.confidence.double().numpy().round(DIGITS)
    return Answers(predictions.ids, label, paths, top, confidence, predictions.example.numpy(), predictions.index)


def of_table(table: pd.DataFrame) -> Answers:
    """Read the answers from a table, which needs only the columns `id` and `label`."""
    ids = as_ids(get_column(table, "id", "the predictions"))
    code, cells = distinct_cells(label_cells(table, "predictions").to_numpy(object))
    label = NameLists(Rows(np.arange(len(ids)), code, len(ids)), cells)
    paths, top, confidence = (
        np.full(len(ids), None) if (column := find_column(table, name)) is None else column.to_numpy(object)
        for name in ("labels", "top", "confidence")
    )
    code, cells = distinct_cells(paths)
    distinct = _name_lists(as_list(cell, "") for cell in cells)
    numbers = np.asarray(pd.to_numeric(confidence, errors="coerce"), float)
    example = None if (source := find_column(table, "source")) is None else as_texts(source) == "example"
    on_paths, ranked = NameLists(distinct.rows.take(code), distinct.names), _name_lists(map(_ranked, top))
    return Answers(ids, label, on_paths, ranked, numbers, example, own_index(table))


def _name_lists(lists: Iterable[list[str]]) -> NameLists:
    codes: dict[str, int] = {}
    rows = Rows.of([tuple([codes.setdefault(name, len(codes)) for name in names]) for names in lists])
    return NameLists(rows, list(codes))


def _ranked(cell: Any) -> list[str]:
    """Parse the classes in a cell of the column `top`."""
    try:
        entries = json.loads(cell or "[]") if isinstance(cell, str) else cell
        return [as_text(entry["label"]) for entry in (entries if isinstance(entries, LISTS) else ())]
    except (ValueError, TypeError, KeyError) as error:
        raise InputError(f"The predictions' column 'top' holds {str(cell)[:40]!r}. Remove the column.") from error


def infer_taxonomy(answers: Answers, given_names: pd.Series | None, gold: Sequence[Any]) -> Taxonomy:
    """Infer a taxonomy from a table's predicted paths, and add the classes that only the gold labels name."""
    code, label = answers.label.rows.label, [as_text(cell) for cell in answers.label.names]
    last = np.flatnonzero(~pd.Index(code).duplicated(keep="last"))
    names = {label[code[row]]: "" if given_names is None else as_text(given_names.iloc[row]) for row in last}
    steps, flat = answers.paths.rows, answers.paths.rows.label.tolist()
    spans = zip(steps.starts.tolist(), steps.lengths.tolist(), code.tolist(), strict=True)
    paths = {tuple(flat[start : start + length]): own for start, length, own in spans}
    ranked = set(answers.top.names)
    parents: dict[str, set[str]] = {id: set() for id in sorted({*label, *ranked, *answers.paths.names} - {""})}
    for path, own in paths.items():
        for parent, child in pairwise(answers.paths.names[step] for step in path):
            if parent != label[own] and parent not in (ranked or names):  # A final class ends its path.
                parents[child].add(parent)
    known = {fold(text) for text in (*parents, *names.values())}
    values = (v for cell in gold for v in ([as_text(cell)] if fold(cell) in known else as_list(cell)))
    unseen = {fold(value): value for value in values if fold(value) not in known}
    above = set().union(*parents.values())
    for cell in gold:  # Gold may list a class that was never predicted after a parent that was.
        for parent, child in pairwise(as_list(cell)):
            if parent in above and child not in above and not parents.get(child):
                parents[child] = {parent}
                unseen.pop(fold(child), None)
    if unseen:
        logging.getLogger("hetnet").warning(
            "No prediction mentions %s. If that is a spelling or a parent, give the classes (--labels).",
            listing(list(unseen.values()), 5),
        )
    seen = [Label(id, names.get(id) or id, tuple(ups)) for id, ups in parents.items()]
    return Taxonomy([*seen, *(Label(value, value) for value in unseen.values())])
