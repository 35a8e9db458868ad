"""What the examples say that self-training's scores don't."""

from typing import Any

import torch
from torch import Tensor

from hetnet.graph.sparse import Sparse
from hetnet.ops.component import Component
from hetnet.ops.maths import evenly, restricted
from hetnet.ops.utils.examples import reliance
from hetnet.ops.utils.knn import ivf_index, nearest
from hetnet.ops.utils.score_layout import Choices

MOST = 2048  # examples; any others still train the voters
MOST_PAIRS = 1 << 28  # of an example and a document, which leaves fewer examples in a large corpus
STEPS = 3  # of each refit, which goes on from the last
CURVATURE = 1 / 3  # about the most that the cross-entropy has
NEAR, EXACT, PROBES = 8, 4096, 8  # examples in a sparse kernel's row, and as in `LinkNeighbours` and `Cells`
SPARSE_STEPS = 8


class Correction(Component):
    """Kernel logistic regression on the examples, on top of the scores that they already have.

    An example that is already right changes little; a wrong one moves the documents near it.

    Args:
        linear, cubic: the weights of the cosine and of its cube in the kernel. The cube keeps a change local.
        softness: from the scores to the logits that the examples are judged by.
        covered: how much an example pulls that is right but unsure. Where few leaves have examples, a full pull
            would let those gain on all the others.
    """

    linear: float = 2.0
    cubic: float = 4.0
    softness: float = 0.32
    covered: float = 1.0

    def start(self, h: Tensor, rows: Tensor, allowed: Tensor, choices: Choices) -> "Correction":
        """Take in the examples, and the choices that each allows."""
        chosen = evenly(torch.arange(len(rows), device=h.device), min(MOST, max(MOST_PAIRS // len(h), 1)))
        self._rows, self._allowed = rows[chosen], allowed[chosen]
        self.vectors_ = h[self._rows]
        self.weights_: Any = h.new_zeros(self._allowed.shape)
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
            self.weights_ = self._inverse @ (change + self._error(given, change) / CURVATURE)
        return self._kernel @ self.weights_ / self.softness

    def finish(self) -> None:
        """Free what only fitting needs."""
        del self._kernel, self._inverse

    def __call__(self, h: Tensor, choices: Choices) -> Tensor:
        """What to add to new documents' scores."""
        return self._likeness(h) @ self.weights_ / self.softness

    def _error(self, given: Tensor, change: Tensor) -> Tensor:
        right, logits = self._allowed.gather(1, given.argmax(1, keepdim=True)), given + change
        return (restricted(logits, self._allowed) - logits.softmax(1)) * torch.where(right, self.covered, 1.0)

    def _likeness(self, h: Tensor) -> Tensor:
        cosine = h @ self.vectors_.T
        return reliance(len(self.vectors_)) * (self.linear * cosine + self.cubic * cosine.clamp_min(0) ** 3)


class SparseCorrection(Correction):
    """The same for `Candidates`, and any number of examples.

    An example has weights for its own candidates alone, and the cube counts for a document's nearest examples.
    """

    def start(self, h: Tensor, rows: Tensor, allowed: Tensor, choices: Choices) -> "SparseCorrection":
        self._rows, self._allowed, self._h, self._choices = rows, allowed, h, choices
        self.vectors_, self._weights = h[rows], h.new_zeros(allowed.shape)
        self.cells_ = ivf_index(self.vectors_, EXACT, PROBES)
        self._cubes = self._near(h)
        return self

    def refit(self, scores: Tensor) -> Tensor:
        given, theirs = self.softness * scores[self._rows], self._choices.rows(self._rows)
        examples = self.vectors_, self._cubes.rows(self._rows), theirs

        def kernel_times(weights: Tensor, h: Tensor, cubes: Sparse, choices: Choices) -> Tensor:
            self.weights_ = theirs.table(weights)
            self.sums_ = self.weights_.T @ self.vectors_
            return self._apply(h, cubes, choices)

        for _ in range(SPARSE_STEPS):
            # At the optimum the weights are the errors. Examples that pull on one leaf together take smaller steps.
            error = self._error(given, kernel_times(self._weights, *examples))
            crowd = kernel_times((error.abs() + self._weights.abs()).sqrt().clamp_max(1), *examples)
            self._weights += (error - self._weights) / (1 + CURVATURE * crowd.clamp_min(self.linear + self.cubic))
        return kernel_times(self._weights, self._h, self._cubes, self._choices).div_(self.softness)

    def finish(self) -> None:
        del self._cubes, self._choices, self._h

    def __call__(self, h: Tensor, choices: Choices) -> Tensor:
        return self._apply(h, self._near(h), choices) / self.softness

    def _near(self, h: Tensor) -> Sparse:
        search = self.cells_.nearest if self.cells_ else nearest
        cosine, example = search(h, self.vectors_, min(NEAR, len(self.vectors_)))
        example, order = example.int().sort(dim=1)
        return Sparse.regular(example, cosine.gather(1, order).clamp_min_(0) ** 3, len(self.vectors_))

    def _apply(self, h: Tensor, cubes: Sparse, choices: Choices) -> Tensor:
        linear, local = choices.products(h, self.sums_), choices.through(cubes, self.weights_)
        return linear.mul_(self.linear).add_(local, alpha=self.cubic).mul_(reliance(len(self.vectors_)))
