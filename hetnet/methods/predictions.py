"""A model's answers for some documents, as tables."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import pairwise
from typing import Any, TypedDict

import numpy as np
import pandas as pd
import psutil
import pyarrow as pa
import torch
from numpy.typing import NDArray
from torch import Tensor

from hetnet.errors import InputError, check_count
from hetnet.graph.table.schema import OUTPUT_COLUMNS, OWN_SOURCES
from hetnet.graph.taxonomy import Taxonomy
from hetnet.notebook import Displayed

DIGITS = 4
PAIRS_AT_ONCE = 1 << 24  # pairs of a document and an ancestor whose probabilities are added up together


class Calibration(TypedDict):
    """A line in log-odds for the confidence, and the `threshold` from which labels have the wanted `precision`."""

    precision: float
    slope: float
    intercept: float
    threshold: float | None


def rescaled(confidence: NDArray[np.floating], slope: float = 1, intercept: float = 0) -> NDArray[np.float64]:
    """The confidence on that line, rounded as in the output. 0 and 1 stay, as the marks of blanks and examples."""
    least = 10.0**-DIGITS
    own = confidence.astype(float).round(DIGITS).clip(least, 1 - least)
    chance = 1 / (1 + np.exp(-intercept) * ((1 - own) / own) ** slope)
    return np.where((confidence > 0) & (confidence < 1), chance.clip(least, 1 - least).round(DIGITS), confidence)


@dataclass(frozen=True, repr=False, eq=False)
class Predictions(Displayed):
    """A model's answers, with one row for each document in input order. `to_frame` gives them as a table.

    Attributes:
        ids: the documents' ids.
        taxonomy: the classes, which the tensors refer to by position.
        kept: the columns that are copied to the output.
        label: each document's class, or -1 if there was nothing to go on.
        confidence: the estimated probability that `label` is right.
        path: the classes from the top down to `label`, padded with -1.
        score: the probability of each leaf, or of each candidate.
        candidate: on a large input, the classes that the columns of `score` stand for.
        index: the index of the DataFrame or Series that the documents came from, unless it only counts the rows.
        labeller: with weak labels, the most accurate of the `labellers` that each label agrees with, or -1.
        labellers: the names of the sources of weak labels.
        near: how close each document's nearest fitted neighbours are. Where some are new, it is NaN for the others.
        threshold: after an audit's recalibration, the confidence from which labels are accepted; 1 if none is safe.
    """

    ids: NDArray[np.object_]
    taxonomy: Taxonomy
    kept: pd.DataFrame
    label: Tensor
    confidence: Tensor
    path: Tensor
    score: Tensor
    candidate: Tensor | None = None
    index: pd.Index | None = None
    labeller: Tensor | None = None
    labellers: tuple[str, ...] = ()
    near: Tensor | None = None
    threshold: float | None = None

    @property
    def example(self) -> Tensor:
        """Which documents were given as examples. No label of the model's own is certain."""
        return self.confidence == 1

    @property
    def accepted(self) -> NDArray[np.bool_] | None:
        """Which labels can be used unseen, if an audit has recalibrated the model."""
        if self.threshold is None:
            return None
        return (self.confidence.double().numpy().round(DIGITS) >= self.threshold) & (self.label.numpy() >= 0)

    def calibrated(self, calibration: Calibration | None) -> "Predictions":
        """Apply a model's calibration to its raw confidence. `predict` has done that already."""
        if calibration is None:
            return self
        confidence = rescaled(self.confidence.numpy(), calibration["slope"], calibration["intercept"])
        threshold = 1.0 if calibration["threshold"] is None else calibration["threshold"]
        return replace(self, confidence=torch.from_numpy(confidence).float(), threshold=threshold)

    def __len__(self) -> int:
        return len(self.ids)

    def __repr__(self) -> str:
        return f"Predictions({len(self):,} documents, {len(self.taxonomy.leaves):,} classes)"

    def to_frame(self, top: int = 5, *, arrow: bool = False) -> pd.DataFrame:
        """Return the table of `id`, `label`, `name`, `labels`, `confidence`, `top`, `source` and any kept columns.

        After an audit's recalibration, `accepted` comes before the kept columns.
        The table has the index of the documents' DataFrame or Series, so its columns can be assigned to that.
        With `arrow`, `labels` and `top` are Arrow columns, which for many rows are far quicker and smaller.
        """
        ids, names, arrow_ids = _spellings(self.taxonomy)
        label, path, (best, score) = self.label.numpy(), self.path.numpy(), self.best(top)
        on_path, ranked, scores = path[path >= 0], best[best >= 0], score[best >= 0].round(DIGITS)
        if arrow:
            steps = arrow_ids.take(on_path)
            pairs = pa.StructArray.from_arrays([arrow_ids.take(ranked), scores], ["label", "score"])
        else:
            steps = ids[on_path].tolist()
            pairs = [{"label": c, "score": s} for c, s in zip(ids[ranked].tolist(), scores.tolist(), strict=True)]
        columns: dict[str, Any] = {
            "id": self.ids,
            "label": pd.Series(ids[label], dtype=object),
            "name": pd.Series(names[label], dtype=object),
            "labels": _lists(steps, (path >= 0).sum(1)),
            "confidence": self.confidence.double().numpy().round(DIGITS),
            "top": _lists(pairs, (best >= 0).sum(1)),
            "source": self._sources(),
        }
        if self.threshold is not None:
            columns["accepted"] = self.accepted
        own = {*OUTPUT_COLUMNS, *columns}
        for name in self.kept.columns:
            columns[f"input_{name}" if name.lower() in own else name] = self.kept[name]
        frame = pd.DataFrame(columns)
        return frame if self.index is None else frame.set_axis(self.index)

    def top(self, k: int = 5) -> pd.DataFrame:
        """List each document's `k` likeliest leaves, one to a row: `id`, `rank`, `label`, `name`, `score`."""
        (ids, names, _), (best, score) = _spellings(self.taxonomy), self.best(k)
        row, rank = np.nonzero(best >= 0)
        label = best[row, rank]
        return pd.DataFrame(
            {
                "id": self.ids[row],
                "rank": rank + 1,
                "label": ids[label],
                "name": names[label],
                "score": score[row, rank],
            }
        )

    def probabilities(self) -> pd.DataFrame:
        """Return a table of documents by classes. The leaves sum to 1, and a parent has the sum of its leaves."""
        needed, free = 4 * len(self) * len(self.taxonomy), psutil.virtual_memory().available
        if needed > free:
            raise InputError(
                f"The probabilities of {len(self):,} documents for {len(self.taxonomy):,} classes take "
                f"{needed / 1e9:,.1f} GB, and {free / 1e9:,.1f} GB of memory are free. "
                "Use top(k), or take them for each part of split(rows)."
            )
        table = torch.zeros(len(self), len(self.taxonomy)).scatter_add_(1, self._candidates(), self.score)
        scored = self.taxonomy.leaves if self.candidate is None else self._candidates().unique().tolist()
        pairs = [(leaf, up) for leaf in scored for up in self.taxonomy.ancestors[leaf]]
        leaf, ancestor = torch.tensor(pairs, dtype=torch.long).view(-1, 2).T
        for rows in table.split(PAIRS_AT_ONCE // (len(pairs) + 1) + 1):
            rows.index_add_(1, ancestor, rows[:, leaf]).clamp_(max=1)
        return pd.DataFrame(table.numpy(), pd.Index(self.ids, name="id"), self.taxonomy.ids, copy=False)

    def sizes(self) -> pd.DataFrame:
        """Count the `documents` of each leaf and of any other predicted class, with their mean `confidence`."""
        return Tally(self.taxonomy).add(self.label.numpy(), self.confidence.numpy()).sizes()

    def split(self, rows: int) -> Iterator["Predictions"]:
        """Yield parts of up to `rows` documents, which share their memory with the whole."""
        check_count(rows, "rows")
        for start in range(0, len(self) or 1, rows):
            yield self.rows(slice(start, start + rows))

    def rows(self, indices: slice | NDArray[np.int64]) -> "Predictions":
        """Return the predictions for the documents at these positions."""
        arrays = Tensor | np.ndarray | pd.Index
        part: dict[str, Any] = {name: value[indices] for name, value in vars(self).items() if isinstance(value, arrays)}
        kept = self.kept.iloc[indices].reset_index(drop=True) if len(self.kept) else self.kept
        return replace(self, kept=kept, **part)

    def best(self, k: int) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
        """Return each document's `k` likeliest leaves, padded with -1, and their probabilities, as two matrices."""
        if k < 1:
            raise InputError(f"Ask for at least one class, not {k}.")
        score, column = self.score.topk(min(k, self.score.shape[1]), dim=1)
        return self._candidates().gather(1, column).where(score > 0, -1).numpy(), score.double().numpy()

    def _sources(self) -> NDArray[np.object_]:
        source = self.example.long()
        if self.labeller is not None:
            source = source.where(self.labeller < 0, self.labeller + len(OWN_SOURCES))
        return np.array([*OWN_SOURCES, *self.labellers], object)[source.numpy()]

    def _candidates(self) -> Tensor:
        if self.candidate is None:
            return torch.tensor(self.taxonomy.leaves).expand(len(self), -1)
        return self.candidate.long().clamp_min(0)  # padding has no score


class Tally:
    """The classes' sizes over any number of predictions, which needn't be kept. Its length is their number."""

    def __init__(self, taxonomy: Taxonomy) -> None:
        self.taxonomy = taxonomy
        self._count, self._confidence = np.zeros(len(taxonomy) + 1, np.int64), np.zeros(len(taxonomy) + 1)

    def __len__(self) -> int:
        return int(self._count.sum())

    def add(self, label: NDArray[np.int64], confidence: NDArray[np.float32]) -> "Tally":
        """Count more documents. The label -1 is none."""
        self._count += np.bincount(label + 1, minlength=len(self._count))
        self._confidence += np.bincount(label + 1, confidence, len(self._count))
        return self

    def sizes(self) -> pd.DataFrame:
        """As `Predictions.sizes`."""
        count, names = self._count[1:], _spellings(self.taxonomy)[1][:-1]
        mean = self._confidence[1:] / np.where(count, count, np.nan)
        index = pd.Index(self.taxonomy.ids, name="label")
        table = pd.DataFrame({"name": names, "documents": count, "confidence": mean}, index)
        shown = np.union1d(self.taxonomy.leaves, np.flatnonzero(count))
        return table.iloc[shown].sort_values("documents", ascending=False, kind="stable")


@lru_cache(1)
def _spellings(taxonomy: Taxonomy) -> tuple[NDArray[np.object_], NDArray[np.object_], Any]:
    """The ids and the names, each ending in None for the index -1 to find; and the ids in Arrow."""
    names = [label.name for label in taxonomy.labels]
    return np.array([*taxonomy.ids, None], object), np.array([*names, None], object), pa.array(taxonomy.ids)


def _lists(items: Any, lengths: NDArray[np.int64]) -> Any:
    """A column whose cells take that many of the items each."""
    offsets = np.append(0, lengths.cumsum())
    if isinstance(items, list):
        return [items[start:end] for start, end in pairwise(offsets.tolist())]
    return pd.arrays.ArrowExtensionArray(pa.ListArray.from_arrays(offsets, items))
