"""What the examples say that the other evidence doesn't."""

import torch
from torch import Tensor

from hetnet.graph.sparse import Sparse
from hetnet.ops.component import Component
from hetnet.ops.constants import FITTED
from hetnet.ops.utils.knn import ivf_index, nearest
from hetnet.ops.utils.labelled import Labelled
from hetnet.ops.utils.score_layout import Choices, Table

STEPS = 4  # of each refit, which goes on from the last
CURVATURE = 1 / 2  # Böhning's bound on the curvature of the cross-entropy
EXACT, PROBES = 4096, 8  # as in `LinkNeighbours` and `Cells`


class Correction(Component):
    """Kernel logistic regression on the examples, on top of the evidence that they already have.

    An example that is already right changes little; a wrong one moves the documents near it. The kernel is the cosine,
    plus its cube for a document's nearest examples. Examples that were picked for being wrong only have the cube, which
    is local.

    Args:
        variance: The prior variance of each of those two terms.
        near: For how many of a document's nearest examples the cube counts.
    """

    variance: float = FITTED.correction
    near: int = 8

    def start(self, h: Tensor, labelled: Labelled, choices: Choices, typical: float) -> "Correction":
        """Take in the examples and the weak labels. `typical` is as `doc.typical`."""
        self._h, self._labelled, self._choices, self._reach = h, labelled, choices, typical**0.5
        self.vectors_, self._local = h[labelled.rows], torch.zeros_like(labelled.evidence)
        self.cells_ = ivf_index(self.vectors_, EXACT, PROBES)
        self._cubes = self._near(h)
        self._features = self._reach * self.vectors_
        self._linear = h.new_zeros(self._features.shape[1], choices.count)
        bound = CURVATURE * self._features.T @ self._features
        bound.diagonal().add_(1 / self.variance)
        self._inverse = torch.linalg.inv(bound)
        return self

    def refit(self, evidence: Tensor, shares: Tensor) -> Tensor:
        """What to add to the fitted documents' evidence, in which the leaves have these shares."""
        labelled = self._labelled
        theirs, cubes, given = labelled.choices, self._cubes.rows(labelled.rows), evidence[labelled.rows]
        given = given + labelled.offset(given, shares)

        def error() -> Tensor:
            self.sums_ = self._reach * self._linear.T
            self.weights_: Table = theirs.table(self._local)
            return labelled.weight.sqrt() * labelled.error(given + self._apply(self.vectors_, cubes, theirs))

        for _ in range(STEPS):
            gradient = (theirs.table(error()).T @ self._features).T - self._linear / self.variance
            self._linear = self._linear + self._inverse @ gradient
            # At the optimum an example's weights are its errors. Examples that lie together take smaller steps.
            self._local += (self.variance * error() - self._local) / (1 + CURVATURE * self.variance * cubes.sums())
        error()
        # A weak label already counts for its own document, so that document's own local term is left out.
        own = self._local * ~labelled.exact
        return self._apply(self._h, self._cubes, self._choices).index_add_(0, labelled.rows, own, alpha=-1)

    def finish(self) -> None:
        """Free what only fitting needs."""
        del self._cubes, self._choices, self._h, self._labelled

    def __call__(self, h: Tensor, choices: Choices) -> Tensor:
        """What to add to new documents' evidence."""
        return self._apply(h, self._near(h), choices)

    def _near(self, h: Tensor) -> Sparse:
        search = self.cells_.nearest if self.cells_ else nearest
        cosine, example = search(h, self.vectors_, min(self.near, len(self.vectors_)))
        example, order = example.int().sort(dim=1)
        return Sparse.regular(example, cosine.gather(1, order).clamp_min_(0) ** 3, len(self.vectors_))

    def _apply(self, h: Tensor, cubes: Sparse, choices: Choices) -> Tensor:
        linear = choices.products(h, self.sums_)
        return linear.add_(choices.through(cubes, self.weights_))
