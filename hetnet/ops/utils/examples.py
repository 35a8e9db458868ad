"""The user's labelled examples, as constraints on the leaves and as training targets."""

import torch
from torch import Tensor
from torch.nn import functional as F

from hetnet.graph.hetgraph import HetGraph
from hetnet.graph.keys import LABELLED, PSEUDO_LABELLED
from hetnet.graph.sparse import Sparse
from hetnet.ops.utils.hierarchy import leaves_below

Examples = tuple[Tensor, Tensor]  # the examples' rows, and a mask of the score columns that each one allows

EXAMPLES_PSEUDO_COUNT = 3  # with this many examples, their mean counts half as much as the class's name
RELIANCE_PSEUDO_COUNT = 7  # with this many examples in all, they are relied on by half


def allowed_leaves(graph: HetGraph) -> tuple[Tensor, Sparse]:
    """The examples' rows, and for each a 1 at the leaves that its labels allow, shaped [examples, leaves]."""
    given = graph.matrix(LABELLED)
    rows, row = given.row.unique(return_inverse=True)
    allowed = Sparse(row, given.col, None, (len(rows), given.shape[1])) @ leaves_below(graph)
    return rows, allowed.weighted(torch.ones_like(allowed.weight))


def example_leaves(graph: HetGraph) -> tuple[Tensor, Tensor]:
    """The examples' rows, and a dense [examples, leaves] mask of the leaves that their labels allow."""
    rows, allowed = allowed_leaves(graph)
    return rows, allowed.dense() > 0


def have_examples(graph: HetGraph) -> Tensor:
    """Mark the leaves that at least one example allows."""
    return allowed_leaves(graph)[1].T.lengths > 0


def reliance(examples: int) -> float:
    """How far to go by that many examples, from 0 to 1."""
    return examples / (examples + RELIANCE_PSEUDO_COUNT)


def with_examples(graph: HetGraph, vectors: Tensor) -> Tensor:
    """Add to each leaf's vector the direction of its n examples' `doc.h`, with the weight n / (n + 3)."""
    rows, allowed = allowed_leaves(graph)
    given = allowed.normalised().T
    count = given.sums()
    return vectors + count / (count + EXAMPLES_PSEUDO_COUNT) * F.normalize(given @ graph["doc"].h[rows], dim=1)


def pseudo_targets(graph: HetGraph) -> Tensor:
    """One-hot pseudo-labels shaped [docs, leaves], or zeros. An example's own labels overrule its pseudo-label."""
    pseudo = graph.matrix(PSEUDO_LABELLED)
    targets = torch.zeros(graph.num_docs, len(graph.leaves), device=graph.device)
    targets[pseudo.row, torch.searchsorted(graph.leaves, pseudo.col)] = 1
    rows, allowed = example_leaves(graph)
    targets[rows] = (targets[rows] + 1e-6) * allowed
    return F.normalize(targets, p=1, dim=1)


def trust(scores: Tensor, target: Tensor, suspect: bool = False) -> Tensor:
    """Rate standardised scores by how well they rank the examples' classes, from 0 for chance up to 1.

    `suspect` scores count only as far as they beat chance by two standard deviations.
    """
    credit = -2 * len(scores) ** 0.5 if suspect else 1
    return (2.5 * ((target * scores).sum() + credit) / (scores.amax(1).sum() + 1)).clamp(0, 1)


def example_weights(graph: HetGraph) -> Tensor:
    """A [docs, leaves] matrix in which each example's weight of 1 is shared among the leaves that it allows."""
    rows, allowed = example_leaves(graph)
    weights = torch.zeros(graph.num_docs, len(graph.leaves), device=graph.device)
    return weights.index_put_((rows,), F.normalize(allowed.float(), p=1, dim=1))
