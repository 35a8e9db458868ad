"""The random sample of an audit: which documents it has, and which of the answers can be used."""

from functools import lru_cache
from typing import TypedDict

import numpy as np
from numpy.typing import NDArray

from hetnet.methods.base import Method

Rows = NDArray[np.int64]
UNKNOWN = -1  # In an answer, this is a class that was removed, or one that the user couldn't tell.
KEPT = 0.9  # To cover more documents, the figures may go without all but this share of the answers.


class Frozen(TypedDict):
    """The last prediction that the model made for a document before it was edited or became an example."""

    label: int
    path: list[int]
    confidence: float


class Entry(TypedDict):
    """A document that was drawn. Classes are positions in the model's taxonomy."""

    id: str
    opening: int  # The hash of the text on the sheet finds a row whose id a spreadsheet has rewritten.
    answer: list[int] | None  # The empty list means that no class fits.
    unoffered: list[int]  # the classes that were added after the answer was given
    frozen: Frozen | None
    edited: bool  # whether the text has changed since it was answered
    shown: bool  # whether a sheet has had the present text


class Sample(TypedDict):
    """What a model saves of its audit, as `audit_`.

    Each fitted row has a random priority, and the sample is the rows with the lowest. A larger sample therefore
    extends a smaller one, and documents that an update appends fall into place among the earlier ones.
    """

    seed: int
    sizes: list[int]  # the number of documents at the first draw, and after each update that added some
    spent: float  # The rows up to this priority have taught the model, and are used no more.
    entries: dict[int, Entry]


def new_entry(id: str) -> Entry:
    """The entry of a document that is yet to be shown."""
    return {"id": id, "opening": 0, "answer": None, "unoffered": [], "frozen": None, "edited": False, "shown": False}


def sample_of(model: Method) -> Sample | None:
    """The model's sample, if one was drawn."""
    return getattr(model, "audit_", None)


def priorities(sample: Sample) -> NDArray[np.float64]:
    """Each fitted row's priority."""
    return _shuffled(sample["seed"], sample["sizes"][-1])[0]


def queue(model: Method, sample: Sample, last: float = 1.0) -> Rows:
    """The rows that can be asked about, in order, up to the priority `last`.

    These are the documents that the model has labelled itself, and those that it had when they were drawn.
    """
    _, order, ascending = _shuffled(sample["seed"], sample["sizes"][-1])
    rows = order[slice(*ascending.searchsorted([sample["spent"], last], side="right"))]
    label, confidence = (model.results_[name].cpu().numpy()[rows] for name in ("label", "confidence"))
    return rows[((label >= 0) & (confidence < 1)) | np.isin(rows, list(sample["entries"]))]


def reached(model: Method, sample: Sample) -> Rows:
    """The queue as far as its last answered row."""
    return queue(model, sample, priorities(sample)[_answered(sample)].max(initial=0))


def usable(model: Method, sample: Sample) -> tuple[Rows, int]:
    """The drawn rows as far as they were answered, and the number of fitted documents of which they are a sample.

    Documents that were added since a draw count once their share of the sample has been answered too.
    """
    rows = reached(model, sample)
    done, stop, choices = np.isin(rows, _answered(sample)), len(rows), []
    for first, size in zip([0, *sample["sizes"]], sample["sizes"], strict=False):
        cohort = np.flatnonzero((rows >= first) & (rows < size))
        stop = int(cohort[cohort > cohort[done[cohort]].max(initial=-1)].min(initial=stop))
        choices.append((np.flatnonzero(rows[:stop] < size), size))
    most = max(done[places].sum() for places, _ in choices)
    places, size = next(choice for choice in reversed(choices) if done[choice[0]].sum() >= KEPT * most)
    return rows[places][np.isin(rows[places], list(sample["entries"]))], size


def _answered(sample: Sample) -> list[int]:
    return [row for row, entry in sample["entries"].items() if entry["answer"] is not None]


@lru_cache(2)
def _shuffled(seed: int, size: int) -> tuple[NDArray[np.float64], Rows, NDArray[np.float64]]:
    """The priorities, the rows in their order, and the priorities in that order."""
    # A stream of its own keeps the sample independent of anything else that was drawn with this seed.
    priority = np.random.default_rng(np.random.SeedSequence(seed, spawn_key=tuple(b"audit"))).random(size)
    return priority, (order := priority.argsort()), priority[order]
