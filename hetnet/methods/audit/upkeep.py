"""Keep an audit with its model, through new answers and through refits."""

import logging
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray

from hetnet.errors import listing
from hetnet.graph.taxonomy import Taxonomy
from hetnet.methods.audit.sample import UNKNOWN, Entry, Frozen, Sample, priorities, sample_of
from hetnet.methods.audit.threshold import platt, safe_threshold
from hetnet.methods.audit.verdicts import judge, predictions_at
from hetnet.methods.base import Method
from hetnet.methods.predictions import Calibration, rescaled

logger = logging.getLogger("hetnet")


def calibrated_for(model: Method) -> float | None:
    """The precision that the model's accepted labels are to have, if it was recalibrated."""
    return None if (calibration := model.calibration) is None else calibration["precision"]


def store(model: Method, sample: Sample, precision: float | None) -> None:
    """Keep the sample with the model and, if there is a `precision`, recalibrate the model by its answers."""
    verdicts = judge(model, sample)
    if 2 * verdicts.frozen.sum() > len(verdicts):
        logger.warning(
            "Most of the audit's documents have become examples or were edited, so its %d answers no longer measure "
            "this model. The next draw gives a fresh sample.",
            verdicts.answers,
        )
        sample = sample | {"spent": float(priorities(sample)[verdicts.rows].max())}
        verdicts = judge(model, sample)
    calibration: Calibration | None = None
    if precision is not None:
        slope, intercept = platt(verdicts.confidence, verdicts.right)
        threshold = safe_threshold(rescaled(verdicts.confidence, slope, intercept), verdicts.right, precision)
        calibration = {"precision": precision, "slope": slope, "intercept": intercept, "threshold": threshold}
    model.amend(audit_=sample, calibration_=calibration)


def suits(model: Method, keys: torch.Tensor) -> bool:
    """Whether the documents with these keys begin with all those of the model's audit."""
    size = sample["sizes"][-1] if (sample := sample_of(model)) else 0
    return torch.equal(keys[:size].cpu(), model.keys_[:size].cpu())


@dataclass(frozen=True)
class Handover:
    """An audit, with what it needs of the model from before a refit."""

    sample: Sample | None
    precision: float | None
    taxonomy: Taxonomy
    before: list[Frozen]

    @classmethod
    def of(cls, model: Method) -> "Handover":
        """Take the model's audit, which a refit drops."""
        sample = sample_of(model)
        rows = np.fromiter(sample["entries"] if sample else (), np.int64)
        return cls(sample, calibrated_for(model), model.taxonomy_, predictions_at(model, rows))

    def to(self, model: Method, size: int, moved: NDArray[np.int64], rewritten: NDArray[np.bool_]) -> None:
        """Give the audit to the refitted model, whose `size` documents begin with the earlier ones.

        Args:
            model: The model after the refit.
            size: Its number of documents, without the examples that have their own text.
            moved: Each earlier class's position among the present ones, or -1.
            rewritten: Which of the earlier documents have a new text.
        """
        if (sample := self.sample) is None:
            return
        new, now = model.taxonomy_, [*moved.tolist(), UNKNOWN]
        split = {now[leaf] for leaf in self.taxonomy.leaves}.difference(new.leaves)
        added = [c for c in set(range(len(new))).difference(now) if split.isdisjoint(new.ancestors[c])]
        confidence, entries = model.results_["confidence"].cpu().numpy(), dict[int, Entry]()
        for (row, entry), before in zip(sample["entries"].items(), self.before, strict=True):
            entry = entries[row] = entry.copy()
            if rewritten[row]:
                entry["edited"], entry["shown"] = True, False
            if entry["answer"] is not None:
                entry["answer"] = list(dict.fromkeys(now[c] for c in entry["answer"]))
                entry["unoffered"] = sorted({*(now[c] for c in entry["unoffered"]), *added} - {UNKNOWN})
            # To drop these documents would flatter the model, since it is the errors that get corrected.
            last, entry["frozen"] = entry["frozen"] or before, None
            if entry["edited"] or confidence[row] == 1:
                label, path = now[last["label"]], sorted({now[c] for c in last["path"]} - {UNKNOWN})
                entry["frozen"] = last | {"label": UNKNOWN if label in split else label, "path": path}
        answered = {c for entry in sample["entries"].values() for c in entry["answer"] or ()}
        if gone := [id for c, id in enumerate(self.taxonomy.ids) if c in answered and now[c] == UNKNOWN]:
            logger.warning(
                "The audit has answers of %s, which the classes no longer have. Those labels count as wrong until you "
                "draw the sheet again and answer its blank rows.",
                listing(gone),
            )
        drawn = {earlier for earlier in sample["sizes"] if earlier < size}
        store(model, sample | {"sizes": [*sorted(drawn), size], "entries": entries}, self.precision)
        if model.calibration is not None and model.calibration["threshold"] is None:
            logger.warning(
                "The audit shows no threshold for a precision of %g in the new fit, so only examples are accepted. "
                "`hetnet audit MODEL` tells what is needed.",
                self.precision,
            )
