"""Correct the class shares of any group of documents by an audit, on the assumption of label shift."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hetnet.analysis.audit.figures import Population, per_class
from hetnet.analysis.audit.intervals import Floats, Z, binomial
from hetnet.analysis.label_sets import Indices, Rows
from hetnet.methods.audit.sample import sample_of
from hetnet.methods.audit.verdicts import judge
from hetnet.methods.base import Method

RIDGE = 0.02  # This bounds the correction between classes that the model can't tell apart.


@dataclass(frozen=True, eq=False)
class Correction:
    """The true shares of all documents, and the means to tell those of a period or a group from its predicted ones.

    The inverse of the confusion matrix turns a change in the predicted shares into one in the true shares. This assumes
    that a class's documents are always confused in the same way, while the classes' shares may change. It is the
    black-box shift estimator, regularised towards no correction.

    Attributes:
        answers: The number of answers.
        predicted: Each class's predicted share of the audited documents.
        share: Its true share, and the two ends of that one's interval, in three rows.
        seen: Which classes occur in the sample. The matrices below are of those alone.
        inverse: The regularised inverse of the confusion matrix.
        weights: The weight of each answer in each row of the confusion matrix.
        residuals: By how much each answer's prediction departs from that matrix.
        support: Each class's number of answers, plus the imagined one that the model got right.
    """

    answers: int
    predicted: Floats
    share: Floats
    seen: NDArray[np.bool_]
    inverse: Floats
    weights: Floats
    residuals: Floats
    support: Floats

    @classmethod
    def of(cls, model: Method, classes: Indices) -> "Correction | None":
        """The correction for these classes, if the model's audit has answers."""
        if (sample := sample_of(model)) is None or not len(verdicts := judge(model, sample)):
            return None
        table = per_class(verdicts, Population.of(model, verdicts.size), model.taxonomy_).iloc[classes]
        said, true = (
            Rows.of(lists).matrix(len(model.taxonomy_))[np.flatnonzero(~verdicts.undecided)][:, classes]
            for lists in (verdicts.said, verdicts.true)
        )
        seen = (said + true).sum(0) > 0
        said, true, identity = said[:, seen].toarray(), true[:, seen].toarray(), np.eye(seen.sum())
        # With one class to a document, this ridge regression counts the confusions. It also serves for several.
        weights = np.linalg.solve(true.T @ true + identity, true.T)
        confusion = identity + weights @ (said - true)
        inverse = np.linalg.solve(confusion @ confusion.T + RIDGE * identity, confusion + RIDGE * identity).T
        predicted, share = table["predicted"].to_numpy(), table[["share", "share_low", "share_high"]].to_numpy().T
        residuals = said - true @ confusion
        return cls(verdicts.answers, predicted, share, seen, inverse, weights, residuals, true.sum(0) + 1)

    def shift(self, predicted: Floats) -> tuple[Floats, Floats]:
        """For rows of changes in the predicted shares: the true changes, and how far the audit may put them off."""
        true, seen = predicted.copy(), self.seen
        true[:, seen] = predicted[:, seen] @ self.inverse
        variance = true**2  # A class that the audit hasn't seen may change by twice as much, or not at all.
        sandwich = (true[:, seen] @ self.weights) ** 2 @ (self.residuals @ self.inverse) ** 2
        variance[:, seen] = Z**2 * sandwich + (true[:, seen] / self.support) ** 2 @ self.inverse**2
        return true, np.sqrt(variance)

    def shares(
        self, counts: NDArray[Any], totals: NDArray[Any], usual: Floats | None = None
    ) -> tuple[Floats, Floats, Floats]:
        """Correct the shares in rows of `counts` of each class, and return them with their intervals.

        If the rows are of groups, `usual` has the predicted shares of each one's whole group. A model can often tell
        a group by its words or its metadata, and then errs differently in each. A group's own departure is therefore
        taken as predicted, and the interval also reaches as far as the inverse would take it. So is the part of
        a row's departure that chance explains, which the inverse would only magnify.
        """
        own, (low, high), seen = counts / totals, binomial(counts, totals), self.seen
        change, margin = self.shift(own - self.predicted)
        gain, others = np.ones(len(seen)), np.zeros_like(own)
        gain[seen] = self.inverse.diagonal()
        # A class's own count gets its exact interval, and the noise that the other counts bring in is taken as normal.
        noise = own[:, seen] @ self.inverse**2 - (own[:, seen] @ self.inverse) ** 2
        others[:, seen] = (noise - (gain**2 * own * (1 - own))[:, seen]).clip(0) / totals
        share, both = (self.share[0] + change).clip(0, 1), margin**2 + Z**2 * others
        below = np.sqrt(both + (gain * (own - low)) ** 2 + (self.share[0] - self.share[1]) ** 2)
        above = np.sqrt(both + (gain * (high - own)) ** 2 + (self.share[2] - self.share[0]) ** 2)
        apart = np.zeros_like(own) if usual is None else usual - self.predicted
        grouped, best = (
            (self.share[0] + change + taken - self.shift(taken)[0]).clip(0, 1)
            for taken in (apart, apart + _chance(own, totals, usual))
        )
        low, high = np.minimum(share, grouped) - below, np.maximum(share, grouped) + above
        return best, low.clip(0, best), high.clip(best, 1)


def _chance(own: Floats, totals: NDArray[Any], usual: Floats | None) -> Floats:
    """The part of each row's departure from its usual shares that is sampling noise, by James-Stein shrinkage."""
    centre = (own * totals).sum(0, keepdims=True) / max(totals.sum(), 1) if usual is None else usual
    departure, free = own - centre, len(own) - len(np.unique(centre, axis=0))
    scatter = (totals * departure**2 / (centre * (1 - centre)).clip(1e-12)).sum(0)
    return departure * (free / scatter.clip(1e-12)).clip(max=1)
