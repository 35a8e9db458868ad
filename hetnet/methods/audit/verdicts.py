"""Set an audit's answers against the model's present labels."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from hetnet.graph.taxonomy import Taxonomy
from hetnet.methods.audit.sample import UNKNOWN, Frozen, Rows, Sample, usable
from hetnet.methods.base import Method

HARD_Z = 2.33  # Rows that were skipped at random look this much less certain once in a hundred times.


@dataclass(frozen=True, eq=False)
class Verdicts:
    """What is known of each document of the sample. An answer that may be in doubt is never left out.

    Attributes:
        rows: The documents' rows in the model.
        size: They are a sample of the first `size` fitted documents.
        label: The model's label, or the frozen one.
        confidence: Its confidence before any recalibration.
        said: The classes on its paths.
        true: The classes of the answer, with their ancestors.
        possible: Further classes that may be true: those below an answer, and those that were added since.
        unknown: Whether any class may be true.
        frozen: Whether the prediction is from before the document was edited or became an example.
        skipped: The number of rows that were left blank above an answered one.
        skipped_hard: Whether those were the harder ones. If so, they are among the documents, as `unknown`.
    """

    rows: Rows
    size: int
    label: list[int]
    confidence: NDArray[np.float64]
    said: list[list[int]]
    true: list[list[int]]
    possible: list[list[int]]
    unknown: NDArray[np.bool_]
    frozen: NDArray[np.bool_]
    skipped: int
    skipped_hard: bool

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def answers(self) -> int:
        """The number of documents that were answered."""
        return len(self) - self.skipped * self.skipped_hard

    @cached_property
    def right(self) -> NDArray[np.bool_]:
        """Which labels the answers confirm."""
        return np.array([label in true for label, true in zip(self.label, self.true, strict=True)], bool)

    @cached_property
    def undecided(self) -> NDArray[np.bool_]:
        """Which labels the answers neither confirm nor rule out."""
        possible = np.array([label in some for label, some in zip(self.label, self.possible, strict=True)], bool)
        return (possible | self.unknown) & ~self.right


def predictions_at(model: Method, rows: Rows) -> list[Frozen]:
    """The model's predictions for these fitted rows."""
    columns = (model.results_[name].cpu().numpy()[rows].tolist() for name in ("label", "path", "confidence"))
    return [
        {"label": label, "path": [step for step in path if step >= 0], "confidence": confidence}
        for label, path, confidence in zip(*columns, strict=True)
    ]


def judge(model: Method, sample: Sample) -> Verdicts:
    """Judge the labels of the usable rows."""
    rows, size = usable(model, sample)
    entries, taxonomy = [sample["entries"][row] for row in rows.tolist()], model.taxonomy_
    made = [entry["frozen"] or present for entry, present in zip(entries, predictions_at(model, rows), strict=True)]
    confidence = np.array([one["confidence"] for one in made])
    blank = np.array([entry["answer"] is None for entry in entries], bool)
    hard = _less_certain(confidence, blank)
    kept = np.flatnonzero(~blank | hard)
    entries, made = [entries[at] for at in kept], [made[at] for at in kept]
    answers = [[UNKNOWN] if entry["answer"] is None else entry["answer"] for entry in entries]
    below = _descendants(taxonomy, {c for answer in answers for c in answer} - {UNKNOWN})
    true = [{up for c in answer if c != UNKNOWN for up in (c, *taxonomy.ancestors[c])} for answer in answers]
    possible = [
        {*entry["unoffered"], *(down for c in answer for down in below.get(c, ()))} - own
        for entry, answer, own in zip(entries, answers, true, strict=True)
    ]
    return Verdicts(
        rows=rows[kept],
        size=size,
        label=[one["label"] for one in made],
        confidence=confidence[kept],
        said=[one["path"] for one in made],
        true=list(map(sorted, true)),
        possible=list(map(sorted, possible)),
        unknown=np.array([UNKNOWN in answer for answer in answers], bool),
        frozen=np.array([entry["frozen"] is not None for entry in entries], bool),
        skipped=int(blank.sum()),
        skipped_hard=hard,
    )


def _less_certain(confidence: NDArray[np.float64], skipped: NDArray[np.bool_]) -> bool:
    """Whether the model is less sure of the skipped rows than of the others, by the Mann-Whitney test."""
    size, count = len(skipped), skipped.sum()
    shortfall = count * (size + 1) / 2 - pd.Series(confidence).rank().to_numpy()[skipped].sum()
    return bool(shortfall > HARD_Z * np.sqrt(count * (size - count) * (size + 1) / 12))


def _descendants(taxonomy: Taxonomy, classes: set[int]) -> dict[int, list[int]]:
    """The classes below each of these that has any."""
    found: dict[int, list[int]] = {inner: [] for inner in classes.difference(taxonomy.leaves)}
    for own, above in enumerate(taxonomy.ancestors if found else ()):
        for up in found.keys() & above:
            found[up].append(own)
    return found
