"""Cheap classifiers that self-training refits in every round."""

from collections.abc import Callable
from typing import ClassVar

import pandas as pd
import torch
from torch import Tensor

from hetnet.graph.hetgraph import HetGraph
from hetnet.graph.keys import Key
from hetnet.ops.component import Component
from hetnet.ops.maths import spread
from hetnet.ops.utils.score_layout import Choices, choices_of

Refit = Callable[[Tensor], Tensor]


class Voter(Component):
    """The base class of the classifiers that `SelfTrain` refits: it learns from soft labels and scores the leaves.

    Args:
        weight: The weight of its scores in the vote.

    Example:
        >>> from hetnet import ops
        >>> [isinstance(voter, ops.Voter) for voter in ops.SelfTrain().voters]
        [True, True]
    """

    weight: float = 1.0

    reads: ClassVar[tuple[Key, ...]] = ()
    rescaled: ClassVar[float] = 1  # 0 if the size of its scores means something, 1 if it doesn't

    def scale(self, scores: Tensor) -> Tensor:
        """What these scores are multiplied by."""
        return self.weight / spread(scores) ** self.rescaled if self.rescaled else scores.new_tensor(self.weight)

    def start(self, graph: HetGraph) -> Refit:
        """Prepare, and return the function from weighted soft labels to scores, both laid out as `Choices`."""
        raise NotImplementedError

    def score(self, graph: HetGraph) -> Tensor:
        """Score new documents as the last refit would."""
        raise NotImplementedError

    def evidence(self, shares: Tensor, node_type: str) -> tuple[pd.Index, Tensor] | None:
        """As `Operator.evidence`, for the leaves mixed in these shares."""
        return None


class Discriminant(Voter):
    """A voter that runs linear discriminant analysis on `doc.h`.

    Args:
        shrinkage: Is added to the diagonal of the covariance, in units of the mean variance.
        doubt: The pseudo-count, in documents, that shrinks each class's mean towards the corpus's mean.

    Example:
        >>> import hetnet
        >>> graph = hetnet.Auto().fit(hetnet.read(["A rye loaf", "A late goal"], labels="food,sport")).graph_
        >>> hetnet.ops.SelfTrain(voters=[hetnet.ops.Discriminant()])(graph)["doc"].score.argmax(1).tolist()
        [0, 1]
    """

    weight: float = 1.15
    shrinkage: float = 0.56
    doubt: float = 13.0

    rescaled = 0.35  # classes that lie far apart are trusted more
    reads = (("doc", "h"),)

    def scale(self, scores: Tensor) -> Tensor:
        return self.weight / self._spread**self.rescaled

    def start(self, graph: HetGraph) -> Refit:
        h, choices = graph["doc"].h, choices_of(graph)
        centre, sigma_points = h.mean(0), choices.sigma_points(h)
        total = h.T @ h / len(h) - centre.outer(centre)
        total.diagonal().add_(self.shrinkage * total.diagonal().mean() + 1e-6)

        def refit(labels: Tensor) -> Tensor:
            sizes = choices.totals(labels)
            means = (choices.table(labels).T @ h - sizes.outer(centre)) / (sizes[:, None] + self.doubt + 1e-6)
            # Examples may weigh more than 1, but no more can be taken out than the total holds.
            between = (means.T * (sizes / sizes.sum()) * len(h) / sizes.sum().clamp_min(len(h))) @ means
            self.weights_ = torch.linalg.solve(total - between, means.T)
            self.bias_ = -((centre + means / 2) * self.weights_.T).sum(1)
            scores = self._score(h, choices)
            self._spread = choices.spread(scores, sigma_points, self.weights_.T, self.bias_)
            return scores

        return refit

    def score(self, graph: HetGraph) -> Tensor:
        return self._score(graph["doc"].h, choices_of(graph))

    def _score(self, h: Tensor, choices: Choices) -> Tensor:
        return choices.products(h, self.weights_.T).add_(choices.each(self.bias_))
