"""What the examples say that self-training's scores don't."""

import torch
from torch import Tensor

from hetnet.ops.component import Component
from hetnet.ops.maths import evenly, restricted

MOST = 2048  # examples; any others still train the voters
MOST_PAIRS = 1 << 28  # of an example and a document, which leaves fewer examples in a large corpus
STEPS = 3  # of each refit, which goes on from the last
CURVATURE = 1 / 3  # about the most that the cross-entropy has
FEW = 7  # examples at which they count half


def reliance(examples: int) -> float:
    """How far to go by that many examples, from 0 to 1."""
    return examples / (examples + FEW)


class Correction(Component):
    """Kernel logistic regression on the examples, on top of the scores that they already have.

    An example that is already right changes nothing; a wrong one moves the documents near it.

    Args:
        linear, cubic: the weights of the cosine and of its cube in the kernel. The cube keeps a change local.
        softness: from the scores to the logits that the examples are judged by.
    """

    linear: float = 2.0
    cubic: float = 4.0
    softness: float = 0.32

    def start(self, h: Tensor, rows: Tensor, allowed: Tensor) -> "Correction":
        """Take in the examples, and the leaves that each allows."""
        chosen = evenly(torch.arange(len(rows), device=h.device), min(MOST, max(MOST_PAIRS // len(h), 1)))
        self._rows, self._allowed = rows[chosen], allowed[chosen]
        self.vectors_, self.weights_ = h[self._rows], h.new_zeros(self._allowed.shape)
        self._kernel = h.new_empty(len(h), len(chosen))
        for part, kernel in zip(h.split(MOST), self._kernel.split(MOST), strict=True):
            kernel.copy_(self._likeness(part))
        identity = torch.eye(len(chosen), device=h.device)
        self._inverse = torch.linalg.inv(self._kernel[self._rows] + identity / CURVATURE)
        return self

    def refit(self, scores: Tensor) -> Tensor:
        """What to add to the fitted documents' scores."""
        given, among = self.softness * scores[self._rows], self._kernel[self._rows]
        for _ in range(STEPS):
            change = among @ self.weights_
            error = restricted(given + change, self._allowed) - (given + change).softmax(1)
            self.weights_ = self._inverse @ (change + error / CURVATURE)
        return self._kernel @ self.weights_ / self.softness

    def finish(self) -> None:
        """Free what only fitting needs."""
        del self._kernel, self._inverse

    def __call__(self, h: Tensor) -> Tensor:
        """What to add to new documents' scores."""
        return self._likeness(h) @ self.weights_ / self.softness

    def _likeness(self, h: Tensor) -> Tensor:
        cosine = h @ self.vectors_.T
        return reliance(len(self.vectors_)) * (self.linear * cosine + self.cubic * cosine.clamp_min(0) ** 3)
