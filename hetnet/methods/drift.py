"""Notice when new documents no longer look like the fitted ones."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

logger = logging.getLogger("hetnet")

FAR = 0.05  # This share of a class's fitted documents counts as far from the others.
TOLERATED = 0.06  # No batch is so large that a smaller share of far documents raises the warning.
LEAST_Z = 3.1  # standard errors above that share
LEAST_MEMBERS = 40  # A class with fewer fitted documents is judged by the whole corpus.
MESSAGE = (
    "These documents no longer look like the fitted ones: %.0f%% of the %d new ones are far from all fitted documents, "
    "where %.0f%% is usual. Their labels and any audit may not hold. Look for a missing class, and update or refit "
    "the model."
)


@dataclass(frozen=True)
class Usual:
    """For each class, the `doc.near` below which a document is far, and the number of documents that tell so.

    Classes differ in how close together their documents lie, so a mere change in their shares would otherwise count.
    """

    limits: NDArray[np.float32]
    members: NDArray[np.int64]

    @classmethod
    def of(cls, results: Mapping[str, Tensor], classes: int) -> "Usual":
        """Measure the fitted documents. Each one's neighbours exclude itself, so it compares with a new document."""
        label, near = (results[name].cpu().numpy() for name in ("label", "near"))
        order = np.flatnonzero(label >= 0)[near[label >= 0].argsort()]
        label, near = label[order], near[order]
        members = np.bincount(label, minlength=classes)
        rank, own = int(FAR * (len(near) + 1)) - 1, members >= LEAST_MEMBERS
        limits = np.full(classes, near[rank] if rank >= 0 else -np.inf, np.float32)
        ranks = members.cumsum() - members + (FAR * (members + 1)).astype(int) - 1
        limits[own] = near[label.argsort(kind="stable")[ranks[own]]]
        return cls(limits, members.clip(LEAST_MEMBERS))


class Drift:
    """Counts the far documents over any number of batches, and tests their share."""

    def __init__(self, usual: Usual | None) -> None:
        self.usual, self.far = usual, 0
        self.counts = np.zeros(0 if usual is None else len(usual.limits), np.int64)

    def add(self, label: Tensor, near: Tensor | None) -> "Drift":
        """Count more documents. `near` is NaN for the fitted ones."""
        if self.usual is not None and near is not None:
            new = (label >= 0) & ~near.isnan()
            classes = label[new].numpy()
            self.far += int(
                (near[new].numpy() < self.usual.limits[classes] - 1e-4).sum()
            )  # Copies tie, up to rounding.
            self.counts += np.bincount(classes, minlength=len(self.counts))
        return self

    def warn(self) -> bool:
        """Warn if too many are far for chance, be it the batch's or that in the limits, and tell whether they are."""
        if self.usual is None or not self.far:
            return False
        size = int(self.counts.sum())
        # After Anscombe's transform, a share's variance depends only on the number of documents.
        excess = 2 * (np.arcsin(np.sqrt((self.far + 3 / 8) / (size + 3 / 4))) - np.arcsin(np.sqrt(TOLERATED)))
        variance = 1 / size + ((self.counts / size) ** 2 / self.usual.members).sum()
        if drifted := bool(excess > LEAST_Z * np.sqrt(variance)):
            logger.warning(MESSAGE, 100 * self.far / size, size, 100 * FAR)
        return drifted
