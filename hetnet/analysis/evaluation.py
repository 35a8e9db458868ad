"""Compare predictions with gold labels."""

import json
import logging
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from hetnet.analysis import metrics
from hetnet.errors import InputError, listing
from hetnet.graph.cells import LISTS, as_list, as_text, find_column, fold, get_column
from hetnet.graph.corpus import as_ids, find_ids
from hetnet.graph.examples import label_cells
from hetnet.graph.hugging_face import from_dataset, is_dataset
from hetnet.graph.taxonomy import NONE, Label, Taxonomy
from hetnet.io.labels import Labels, read_labels
from hetnet.io.read import Labelled, read_labelled
from hetnet.io.tables import Table, read_table
from hetnet.io.targets import in_class_ids
from hetnet.notebook import Displayed

if TYPE_CHECKING:
    from hetnet.methods.predictions import Predictions

logger = logging.getLogger("hetnet")


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation(Mapping[str, float], Displayed):
    """Scores between 0 and 1, by name (`result["accuracy"]`), and a table of the classes.

    Attributes:
        confusion: the `documents` of each pair of `gold` and `predicted` class that occurs.
        reliability: the `accuracy` in each tenth of `confidence`. Predictions without confidences leave it
            empty, and have no score `ece`.
    """

    scores: dict[str, float]
    per_class: pd.DataFrame
    documents: int
    confusion: pd.DataFrame = field(default_factory=pd.DataFrame)
    reliability: pd.DataFrame = field(default_factory=pd.DataFrame)

    def __getitem__(self, name: str) -> float:
        return self.scores[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.scores)

    def __len__(self) -> int:
        return len(self.scores)

    def __repr__(self) -> str:
        scores = ", ".join(f"{name}={value:.3f}" for name, value in self.scores.items())
        return f"Evaluation({self.documents:,} documents: {scores})"


def evaluate(
    predictions: "Predictions | Table",
    gold: Labelled | Sequence[Any],
    *,
    labels: Labels | None = None,
    examples: Labelled | None = None,
) -> Evaluation:
    """Score the documents that have both a prediction and a gold label.

    Args:
        predictions: what `predict` returned, or its table or file.
        gold: `{id: label}`, a table with `id` and `label` or `labels`, or a list, array or tensor in the documents'
            order. There, numbers that are no classes count the leaves from 0, and -1 is no label.
        labels: the classes, for a table of predictions; without them, nesting is read from its paths.
        examples: documents to leave out, because the model was told their labels.
    """
    taxonomy = getattr(predictions, "taxonomy", None) if labels is None else read_labels(labels)
    to_frame = getattr(predictions, "to_frame", None)
    table = to_frame() if to_frame else read_table(predictions, ("id", "label"))
    ids = _unique_ids(table, "the predictions")
    truth = _gold_cells(gold, ids, taxonomy)
    if examples is not None:
        truth = truth[~truth.index.isin(_labelled(read_labelled(examples), "examples").index)]
    if not len(truth):
        raise InputError("There is no gold label to score by. Fill in some that aren't examples.")
    if not truth.index.is_unique:
        _unique_ids(truth.index.to_frame(name="id"), "the gold labels")
    rows = find_ids(ids, truth.index)
    if (rows < 0).all():
        raise InputError(
            f"No gold label belongs to a predicted document: gold ids are {listing(list(truth.index), 3)}, "
            f"predicted ones {listing(list(ids), 3)}. Classify with the same id column (--id)."
        )
    if (rows < 0).any():
        logger.warning("%d documents with a gold label have no prediction, and are left out.", (rows < 0).sum())
    if to_frame and (told := int((table["confidence"].to_numpy()[rows[rows >= 0]] == 1).sum())):
        logger.warning(
            "%d of the scored documents were the model's examples. Pass `examples=` to leave them out.", told
        )
    if taxonomy is None:
        taxonomy = _infer_taxonomy(table, truth)
    elif NONE.id not in taxonomy and _mention_none(table):  # no labels file lists what `allow_none` added
        taxonomy = taxonomy.extended([NONE])
    return _score(table.iloc[rows[rows >= 0]], truth[rows >= 0], taxonomy)


def _score(table: pd.DataFrame, truth: pd.Series, taxonomy: Taxonomy) -> Evaluation:
    def with_ancestors(labels: Sequence[int]) -> list[int]:
        return list(dict.fromkeys(up for label in labels for up in (*taxonomy.ancestors[label], label)))

    true = [taxonomy.indices(cell, f"The gold label of {id!r}") for id, cell in truth.items()]
    true_paths = [_gold_path(cell, found, taxonomy) for cell, found in zip(truth, true, strict=True)]
    said = [taxonomy.indices(cell, "A predicted label") for cell in label_cells(table, "predictions")]
    paths = [[taxonomy.index(id, "A predicted label") for id in path] for path in _lists(table, "labels")]
    paths = [path or with_ancestors(found) for path, found in zip(paths, said, strict=True)]
    ranked = [
        list(dict.fromkeys([*path, *with_ancestors([taxonomy.index(label) for label in top])]))
        for path, top in zip(paths, _lists(table, "top"), strict=True)
    ]
    leaf, overall = (
        [metrics.indicator(rows, len(taxonomy)) for rows in pair] for pair in ((true, said), (true_paths, paths))
    )
    scores = {
        "accuracy": float(np.mean([bool(set(gold) & set(path)) for gold, path in zip(true, paths, strict=True)])),
        "micro_f1": metrics.micro_f1(*leaf),
        "macro_f1": metrics.macro_f1(*leaf),
        "overall_micro_f1": metrics.micro_f1(*overall),
        "overall_macro_f1": metrics.macro_f1(*overall),
        "example_f1": metrics.example_f1(*overall),
        **metrics.ranking_scores(true_paths, ranked, (1, 3, 5)),
    }
    classes = metrics.per_class(*overall).set_axis(pd.Index(taxonomy.ids, name="label"))
    classes.insert(0, "name", [label.name for label in taxonomy.labels])
    bins = _reliability(table, true, said, taxonomy)
    scores |= {"ece": metrics.calibration_error(bins)} if len(bins) else {}
    return Evaluation(scores, classes, len(truth), metrics.confusion(true, said, paths, taxonomy.ids), bins)


def _reliability(table: pd.DataFrame, true: metrics.Rows, said: metrics.Rows, taxonomy: Taxonomy) -> pd.DataFrame:
    """Over the documents with a label and a probability. The label is right if it is above, at or below a gold one."""
    column, above = find_column(table, "confidence"), taxonomy.ancestors
    confidence = np.full(len(table), np.nan) if column is None else pd.to_numeric(column, errors="coerce")
    confidence = np.asarray(confidence, float)
    rows = np.flatnonzero((confidence >= 0) & (confidence <= 1) & np.array(list(map(bool, said))))
    if (confidence > 1).any():  # another tool's scores, and no probabilities
        rows = rows[:0]
    pairs = ((said[row][0], true[row]) for row in rows.tolist())
    right = [any(label in (gold, *above[gold]) or gold in above[label] for gold in golds) for label, golds in pairs]
    return metrics.reliability(confidence[rows], np.array(right, bool))


def _gold_path(cell: Any, specific: list[int], taxonomy: Taxonomy) -> list[int]:
    """The classes with their ancestors. Where gold names one of several parents, only that one counts."""
    forks = any(len(taxonomy.parents[up]) > 1 for label in specific for up in (label, *taxonomy.ancestors[label]))
    named = set(taxonomy.indices(cell, specific=False)) if forks else set()
    path = list(specific)
    for label in path:
        parents = taxonomy.parents[label]
        path += [parent for parent in named.intersection(parents) or parents if parent not in path]
    return path


def _unique_ids(table: pd.DataFrame, what: str) -> Any:
    ids = as_ids(get_column(table, "id", what))
    if len(repeated := pd.unique(ids[pd.Index(ids).duplicated()])):
        raise InputError(f"There are duplicate ids in {what}: {listing(list(repeated), 5)}. Keep one row for each.")
    return ids


def _mention_none(table: pd.DataFrame) -> bool:
    said = (as_text(cell) for cell in label_cells(table, "predictions"))
    return NONE.id in said or any(NONE.id in ranked for ranked in _lists(table, "top"))


def _gold_cells(gold: Any, ids: Any, taxonomy: Taxonomy | None) -> pd.Series:
    if hasattr(gold, "detach"):  # a tensor
        gold = gold.tolist()
    if is_dataset(gold) and find_column(table := from_dataset(gold), "id") is None:
        gold = list(label_cells(table, "gold labels"))
    if isinstance(gold, list | tuple | np.ndarray) and not any(isinstance(row, Mapping) for row in gold):
        if len(gold) != len(ids):
            raise InputError(f"There are {len(gold):,} gold labels for {len(ids):,} documents. Give them by id.")
        gold = dict(zip(ids, in_class_ids(gold, taxonomy), strict=True))
    if isinstance(gold, pd.Series) and len(gold) == len(ids) and gold.index.dtype.kind == "i":
        numbered = (ids == np.arange(len(ids)).astype(str)).all()
        if numbered and not gold.index.equals(pd.RangeIndex(len(ids))):
            raise InputError(
                "The predictions are numbered by row, and the gold Series has another index. "
                "Pass list(gold) to match by position, or gold.to_dict() to match by index."
            )
    return _labelled(read_labelled(gold), "gold labels")


def _labelled(table: pd.DataFrame, what: str) -> pd.Series:
    """The label cells that are filled in, by id."""
    cells = label_cells(table, what)
    filled = np.array([bool(as_list(cell)) for cell in cells], dtype=bool)
    return cells[filled].set_axis(as_ids(get_column(table, "id", f"the {what}"))[filled])


def _lists(table: pd.DataFrame, name: str) -> list[Any]:
    column = find_column(table, name)
    if column is None:
        return [[]] * len(table)
    return [as_list(cell, "") if name == "labels" else _ranked(cell) for cell in column]


def _ranked(cell: Any) -> list[str]:
    """The classes in a `top` cell."""
    try:
        entries = json.loads(cell or "[]") if isinstance(cell, str) else cell
        return [as_text(entry["label"]) for entry in (entries if isinstance(entries, LISTS) else ())]
    except (ValueError, TypeError, KeyError) as error:
        raise InputError(f"The predictions' column 'top' holds {str(cell)[:40]!r}. Remove the column.") from error


def _infer_taxonomy(table: pd.DataFrame, truth: pd.Series) -> Taxonomy:
    """As much of the taxonomy as the predictions show, and the classes that only gold names."""
    said = [as_text(cell) for cell in label_cells(table, "predictions")]
    paths = dict(zip(map(tuple, _lists(table, "labels")), said, strict=True))
    given_names = find_column(table, "name")
    names = dict(zip(said, said if given_names is None else map(as_text, given_names), strict=True))
    ranked = {label for top in _lists(table, "top") for label in top}
    parents: dict[str, set[str]] = {id: set() for id in sorted({*said, *ranked}.union(*paths) - {""})}
    for path, own in paths.items():
        for parent, child in pairwise(path):
            if parent != own and parent not in (ranked or names):  # after a final class, the next path begins
                parents[child].add(parent)
    known = {fold(text) for text in (*parents, *names.values())}
    values = (v for cell in truth for v in ([as_text(cell)] if fold(cell) in known else as_list(cell)))
    unseen = {fold(value): value for value in values if fold(value) not in known}
    above = set().union(*parents.values())
    for cell in truth:  # a class that was never predicted, listed after a parent that was
        for parent, child in pairwise(as_list(cell)):
            if parent in above and child not in above and not parents.get(child):
                parents[child] = {parent}
                unseen.pop(fold(child), None)
    if unseen:
        logger.warning(
            "No prediction mentions %s. If that is a spelling or a parent, give the classes (--labels).",
            listing(list(unseen.values()), 5),
        )
    seen = [Label(id, names.get(id) or id, tuple(ups)) for id, ups in parents.items()]
    return Taxonomy([*seen, *(Label(value, value) for value in unseen.values())])
