"""Predictions to be scored, a model's or any table's, and the taxonomy that a table shows."""

import json
import logging
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from hetnet.analysis.class_scores import likeliest
from hetnet.analysis.evaluation.gold import distinct_cells
from hetnet.analysis.label_sets import Indices, Rows, numbered
from hetnet.errors import InputError, listing
from hetnet.graph.table.annotations import label_cells
from hetnet.graph.table.cells import LISTS, as_list, as_text, as_texts, find_column, fold, get_column
from hetnet.graph.table.corpus import as_ids
from hetnet.graph.table.pandas_index import own_index
from hetnet.graph.taxonomy import Label, Taxonomy

if TYPE_CHECKING:
    from hetnet.methods.predictions import Predictions

RANKED, DIGITS = 5, 4  # as in the output table, so that a model and its file score alike


@dataclass(frozen=True, eq=False)
class Named:
    """Lists whose entries are places in `names`."""

    rows: Rows
    names: Sequence[Any]

    def used(self) -> list[Any]:
        """The names that occur."""
        return [self.names[place] for place in np.flatnonzero(np.bincount(self.rows.label)).tolist()]

    def classes(self, taxonomy: Taxonomy, rows: Indices, several: bool = False) -> Rows:
        """Those rows as classes. With `several`, a name is a cell, which may list any number of them."""
        chosen, what = self.rows.take(rows), "A predicted label"
        if self.names is taxonomy.ids:
            return chosen
        code, used = pd.factorize(chosen.label)
        names = (self.names[place] for place in used)
        found = [taxonomy.indices(name, what) if several else [taxonomy.index(name, what)] for name in names]
        return Rows(chosen.row, code, chosen.size).through(Rows.of(found))


@dataclass(frozen=True, eq=False)
class Answers:
    """For each document: its id, its `label` cell, its `labels` and `top`, and its confidence or NaN.

    Attributes:
        example: which documents were examples, if the predictions say so.
        index: the documents' pandas index, unless it only counts the rows.
    """

    ids: NDArray[np.object_]
    said: Named
    paths: Named
    top: Named
    confidence: NDArray[np.float64]
    example: NDArray[np.bool_] | None
    index: pd.Index | None


def of_predictions(predictions: "Predictions") -> Answers:
    """Straight from the tensors."""
    padded = predictions.label.numpy()[:, None], predictions.path.numpy(), likeliest(predictions, RANKED)[0]
    said, paths, top = (Named(Rows.of_padded(matrix), predictions.taxonomy.ids) for matrix in padded)
    confidence = predictions.confidence.double().numpy().round(DIGITS)
    return Answers(predictions.ids, said, paths, top, confidence, predictions.example.numpy(), predictions.index)


def of_table(table: pd.DataFrame) -> Answers:
    """Only `id` and `label` must be there."""
    ids = as_ids(get_column(table, "id", "the predictions"))
    code, cells = distinct_cells(label_cells(table, "predictions").to_numpy(object))
    said = Named(Rows(np.arange(len(ids)), code, len(ids)), cells)
    paths, top, confidence = (
        np.full(len(ids), None) if (column := find_column(table, name)) is None else column.to_numpy(object)
        for name in ("labels", "top", "confidence")
    )
    code, cells = distinct_cells(paths)
    distinct = _named(as_list(cell, "") for cell in cells)
    sure = np.asarray(pd.to_numeric(confidence, errors="coerce"), float)
    example = None if (source := find_column(table, "source")) is None else as_texts(source) == "example"
    on_paths, ranked = Named(distinct.rows.take(code), distinct.names), _named(map(_ranked, top))
    return Answers(ids, said, on_paths, ranked, sure, example, own_index(table))


def _named(lists: Iterable[list[str]]) -> Named:
    lengths: list[int] = []

    def entries() -> Iterable[str]:  # the lists are never all held at once
        for names in lists:
            lengths.append(len(names))
            yield from names

    code, names = numbered(entries())
    return Named(Rows(np.repeat(np.arange(len(lengths)), np.array(lengths, int)), code, len(lengths)), names)


def _ranked(cell: Any) -> list[str]:
    """The classes in a `top` cell."""
    try:
        entries = json.loads(cell or "[]") if isinstance(cell, str) else cell
        return [as_text(entry["label"]) for entry in (entries if isinstance(entries, LISTS) else ())]
    except (ValueError, TypeError, KeyError) as error:
        raise InputError(f"The predictions' column 'top' holds {str(cell)[:40]!r}. Remove the column.") from error


def infer_taxonomy(answers: Answers, given_names: pd.Series | None, gold: Sequence[Any]) -> Taxonomy:
    """As much of the taxonomy as a table's answers show, and the classes that only the gold cells name."""
    code, said = answers.said.rows.label, [as_text(cell) for cell in answers.said.names]
    last = np.flatnonzero(~pd.Index(code).duplicated(keep="last"))
    names = {said[code[row]]: "" if given_names is None else as_text(given_names.iloc[row]) for row in last}
    steps, flat = answers.paths.rows, answers.paths.rows.label.tolist()
    spans = zip(steps.starts.tolist(), steps.lengths.tolist(), code.tolist(), strict=True)
    paths = {tuple(flat[start : start + length]): own for start, length, own in spans}
    ranked = set(answers.top.names)
    parents: dict[str, set[str]] = {id: set() for id in sorted({*said, *ranked, *answers.paths.names} - {""})}
    for path, own in paths.items():
        for parent, child in pairwise(answers.paths.names[step] for step in path):
            if parent != said[own] and parent not in (ranked or names):  # after a final class, the next path begins
                parents[child].add(parent)
    known = {fold(text) for text in (*parents, *names.values())}
    values = (v for cell in gold for v in ([as_text(cell)] if fold(cell) in known else as_list(cell)))
    unseen = {fold(value): value for value in values if fold(value) not in known}
    above = set().union(*parents.values())
    for cell in gold:  # a class that was never predicted, listed after a parent that was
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
