"""The figures of an audit, from the verdicts on its sample and the model's labels for all documents."""

import json
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from hetnet.analysis.audit.intervals import Floats, binomial, powered
from hetnet.analysis.label_sets import Rows
from hetnet.graph.taxonomy import Taxonomy
from hetnet.methods.audit.threshold import answers_for_threshold, platt, safe_threshold
from hetnet.methods.audit.verdicts import Verdicts
from hetnet.methods.base import Method
from hetnet.methods.predictions import DIGITS, Calibration, rescaled
from hetnet.notebook import Displayed

FEWEST_MORE = 20  # A sample that just misses a threshold needs at least this many more answers.


@dataclass(frozen=True, eq=False, repr=False)
class AuditFigures(Displayed):
    """What an audit shows. All intervals are of 95%, and all shares are from 0 to 1.

    Attributes:
        answers: The number of answers that the figures rest on.
        documents: The number of documents that they describe.
        accuracy: The share of the model's own labels that are right, or None without answers.
        accuracy_interval: Its interval.
        precision: The precision that was asked for.
        threshold: The confidence from which labels have that precision, or None where none is safe.
        coverage: The share of the model's own labels that reach the threshold.
        needed: About how many more answers would show a threshold: 0 if there is one, and None if no number would.
        per_class: Each class's `name`, its number of `answers`, its `precision` and `recall`, its `predicted` share
            and its true `share`. The intervals are in columns such as `share_low` and `share_high`.
        skipped: The number of rows that were left blank above an answered one.
        undecided: The number of documents whose label the answers neither confirm nor rule out.
        frozen: The number of documents that are scored by their label from before they were edited or became examples.
        notes: Sentences on whatever limits the figures, and on what to do about it.
    """

    answers: int
    documents: int
    accuracy: float | None
    accuracy_interval: tuple[float, float]
    precision: float
    threshold: float | None
    coverage: float
    needed: int | None
    per_class: pd.DataFrame
    skipped: int
    undecided: int
    frozen: int
    notes: tuple[str, ...] = ()

    def __repr__(self) -> str:
        low, high = self.accuracy_interval
        return f"AuditFigures({self.answers:,} answers: accuracy {low:.3f} to {high:.3f}, threshold {self.threshold})"

    def to_dict(self) -> dict[str, Any]:
        """Return the figures as JSON values."""
        classes = json.loads(self.per_class.reset_index().to_json(orient="records", double_precision=6))
        return {field.name: getattr(self, field.name) for field in fields(self)} | {"per_class": classes}


@dataclass(frozen=True, eq=False)
class Population:
    """The labelled documents that a sample is of. This is all the work that grows with the corpus.

    Attributes:
        examples: The number of examples.
        given: How many of them each class has.
        said: How many of the other documents the model gives to each class.
        confidence: The distinct confidences of those, before any recalibration and in ascending order.
        counts: How many have each.
    """

    examples: int
    given: NDArray[np.int64]
    said: NDArray[np.int64]
    confidence: Floats
    counts: NDArray[np.int64]

    @classmethod
    def of(cls, model: Method, size: int) -> "Population":
        """Count the model's first `size` documents."""
        label, confidence, path = (
            model.results_[name][:size].cpu().numpy() for name in ("label", "confidence", "path")
        )
        example, own = confidence == 1, (label >= 0) & (confidence < 1)
        given, said = (np.bincount(p[p >= 0], minlength=len(model.taxonomy_)) for p in (path[example], path[own]))
        return cls(int(example.sum()), given, said, *np.unique(rescaled(confidence[own]), return_counts=True))

    @property
    def own(self) -> int:
        """The number of documents that the model labelled itself."""
        return int(self.counts.sum())

    def with_examples(self, share: Floats) -> Floats:
        """Turn the classes' shares of the model's own documents into shares of all, examples included."""
        return (self.given + self.own * share.clip(0, 1)) / max(self.own + self.examples, 1)


def figures(
    verdicts: Verdicts, population: Population, taxonomy: Taxonomy, precision: float, calibration: Calibration | None
) -> AuditFigures:
    """Compute the figures. A label in doubt counts as wrong, except at the upper end of an interval."""
    size, right, frozen = len(verdicts), verdicts.right, verdicts.frozen
    line = () if calibration is None else (calibration["slope"], calibration["intercept"])
    threshold = safe_threshold(rescaled(verdicts.confidence, *line), right, precision)
    accepted = rescaled(population.confidence, *line) >= (np.inf if threshold is None else threshold)
    low, high = binomial([right.sum(), (right | verdicts.undecided | frozen).sum()], size)
    return AuditFigures(
        answers=verdicts.answers,
        documents=population.own + population.examples,
        accuracy=float(right.mean()) if size else None,
        accuracy_interval=(float(low[0]), float(high[1])),
        precision=precision,
        threshold=None if threshold is None else round(threshold, DIGITS),
        coverage=float(population.counts[accepted].sum() / max(population.own, 1)),
        needed=_needed(verdicts, population, precision) if threshold is None else 0,
        per_class=_with_open_shares(per_class(verdicts, population, taxonomy), verdicts, population),
        skipped=verdicts.skipped,
        undecided=int(verdicts.undecided.sum()),
        frozen=int(frozen.sum()),
    )


def per_class(verdicts: Verdicts, population: Population, taxonomy: Taxonomy) -> pd.DataFrame:
    """The table of classes. Its intervals also hold if the model has since learned from the frozen documents."""
    columns = _columns(verdicts, population, taxonomy)
    if verdicts.frozen.any():
        said = [true if f else own for own, true, f in zip(verdicts.said, verdicts.true, verdicts.frozen, strict=True)]
        learned = _columns(replace(verdicts, said=said), population, taxonomy)
        for end, outer in (("_low", np.minimum), ("_high", np.maximum)):
            columns |= {name: outer(columns[name], learned[name]) for name in columns if name.endswith(end)}
    names = {"name": [label.name for label in taxonomy.labels]}
    return pd.DataFrame(names | columns, pd.Index(taxonomy.ids, name="label"))


def _with_open_shares(table: pd.DataFrame, verdicts: Verdicts, population: Population) -> pd.DataFrame:
    """Blank the share of a class that neither the labels nor the answers name, but that some answers leave possible."""
    possible = np.isin(np.arange(len(table)), Rows.of(verdicts.possible).label)
    return table.assign(share=table["share"].mask(possible & (table["answers"] == 0) & (population.said == 0)))


def _columns(verdicts: Verdicts, population: Population, taxonomy: Taxonomy) -> dict[str, NDArray[Any]]:
    said, true, possible = map(Rows.of, (verdicts.said, verdicts.true, verdicts.possible))
    unknown = verdicts.unknown

    def count(rows: Rows, keep: Any = slice(None)) -> NDArray[np.int64]:
        return np.bincount(rows.label[keep], minlength=len(taxonomy))

    # Each class splits the sample by whether it was predicted. `doubt` counts the documents that may yet be of it.
    confirmed, size, answers = said.within(true), count(said), count(true)
    hit, hit_doubt = count(said, confirmed), count(said, ~confirmed & (unknown[said.row] | said.within(possible)))
    doubt = count(possible, ~unknown[possible.row]) + unknown.sum() - count(true, unknown[true.row])
    miss, miss_doubt = answers - hit, doubt - hit_doubt

    predicted, sizes = population.said / max(population.own, 1), np.stack([size, len(verdicts) - size])
    guess = float(verdicts.right.mean()) if len(verdicts) else 1.0
    low = powered(predicted, np.stack([hit, miss]), sizes, guess)[1]
    high = powered(predicted, np.stack([hit + hit_doubt, miss + miss_doubt]), sizes, guess)[2]
    share = powered(predicted, np.stack([hit + hit_doubt, miss]), sizes, guess)[0]  # Doubt corrects nothing.
    if len(verdicts) and share[leaves := taxonomy.leaves].sum():  # The separate estimates are made to add up.
        share[leaves] *= (answers + hit_doubt)[leaves].sum() / len(verdicts) / share[leaves].sum()
    return {
        "answers": answers,
        "precision": np.where(size > 2 * hit_doubt, hit / size.clip(1), np.nan),
        "precision_low": binomial(hit, size)[0],
        "precision_high": binomial(hit + hit_doubt, size)[1],
        "recall": np.where(answers > 0, hit / answers.clip(1), np.nan),
        "recall_low": binomial(hit, answers + miss_doubt)[0],
        "recall_high": binomial(hit + hit_doubt, answers + hit_doubt)[1],
        "predicted": population.with_examples(predicted),
        "share": population.with_examples(share.clip(low, high)),
        "share_low": population.with_examples(low.round(12)),
        "share_high": population.with_examples(high.round(12)),
    }


def _needed(verdicts: Verdicts, population: Population, precision: float) -> int | None:
    """How many more answers would likely show a threshold, going by the recalibrated confidence."""
    places = (np.arange(100) + 0.5) / 100 * population.own
    percentiles = population.confidence[population.counts.cumsum().searchsorted(places)] if population.own else places
    total = answers_for_threshold(rescaled(percentiles, *platt(verdicts.confidence, verdicts.right)), precision)
    if max(total, len(verdicts) + 1) > population.own:
        return None
    more = int(np.ceil(max(total - len(verdicts), FEWEST_MORE) / 10) * 10)
    return min(more, population.own - len(verdicts))
