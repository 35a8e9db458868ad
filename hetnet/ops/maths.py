"""Small tensor routines that several operators use."""

import torch
from torch import Tensor
from torch.nn import functional as F

from hetnet.graph.hetgraph import HetGraph, per_taxonomy
from hetnet.graph.keys import LABELLED, PSEUDO_LABELLED
from hetnet.graph.sparse import Sparse

Examples = tuple[Tensor, Tensor]  # their rows, and which columns of the scores each allows

FEW_EXAMPLES = 3  # of a class, at which they count half as much as its name


def present(vectors: Tensor) -> Tensor:
    """Which rows aren't all zero. A zero vector stands for no information."""
    return vectors.detach().norm(dim=1) != 0 if vectors.dtype == torch.float32 else vectors.any(1)  # 8 times as fast


def mean_of_present(vectors: Tensor, doubt: float = 0) -> Tensor:
    """The mean of the rows that aren't zero, shrunk as if there were `doubt` more that are."""
    return vectors.sum(0) / (present(vectors).sum() + doubt).clamp_min(1)


def contrasts(scores: Tensor) -> Tensor:
    """Each score less the mean of its row."""
    return scores - scores.mean(1, keepdim=True)


def spread(scores: Tensor) -> Tensor:
    """The typical size of a contrast. Dividing by it puts scores from any source on one scale."""
    return contrasts(scores).square().mean().sqrt().clamp_min(1e-6)


def ridge(features: Tensor, targets: Tensor | Sparse, penalty: float) -> Tensor:
    """The weights of ridge regression, shaped [features, targets]."""
    gram = features.T @ features
    gram.diagonal().add_(penalty)
    return torch.linalg.solve(gram, (targets.T @ features).T)


def distinctive(vectors: Tensor) -> Tensor:
    """For each row that isn't zero, the unit direction that tells it from the others, even from its near twins."""
    centred = (vectors - mean_of_present(vectors)) * present(vectors)[:, None]
    gram = centred.T @ centred
    gram.diagonal().add_(gram.trace() / present(vectors).sum().clamp_min(1) + 1e-6)
    return F.normalize(torch.linalg.solve(gram, centred.T).T, dim=1)


@per_taxonomy
def above_leaves(graph: HetGraph) -> Sparse:
    """A [leaves, labels] matrix that joins each leaf to its ancestors."""
    ancestry = graph.ancestry()
    return ancestry.where(ancestry.row != ancestry.col).rows(graph.leaves)


def leaf_vectors(graph: HetGraph, ancestors: float, relatives: float = 0) -> Tensor:
    """The leaves' `label.x` at unit length, with these weights of their ancestors' and of the leaves below those."""
    x, above = graph["label"].x, above_leaves(graph)
    own = x[graph.leaves]
    own = F.normalize(own + relatives * (above.normalised() @ F.normalize(above.T @ own, dim=1)), dim=1)
    return F.normalize(own + ancestors * (above.normalised(2) @ x), dim=1)


@per_taxonomy
def top_catch_alls(graph: HetGraph) -> Tensor:
    """Which leaves are catch-alls without a parent: "none of these"."""
    labels = (graph.taxonomy.labels[leaf] for leaf in graph.taxonomy.leaves)
    return torch.tensor([label.catch_all and not label.parents for label in labels], device=graph.device)


def evenly(rows: Tensor, most: int) -> Tensor:
    """At most `most` of the rows, evenly spaced."""
    return rows[:: max(1, -(-len(rows) // most))]


def allowed_leaves(graph: HetGraph) -> tuple[Tensor, Sparse]:
    """The examples' rows, and for each a 1 at the leaves that its labels allow, shaped [examples, leaves]."""
    given = graph.matrix(LABELLED)
    rows, row = given.row.unique(return_inverse=True)
    allowed = Sparse(row, given.col, None, (len(rows), given.shape[1])) @ leaves_below(graph)
    return rows, allowed.weighted(torch.ones_like(allowed.weight))


@per_taxonomy
def leaves_below(graph: HetGraph) -> Sparse:
    """A [labels, leaves] matrix that joins each class to the leaves below it, and a leaf to itself."""
    return graph.ancestry().rows(graph.leaves).T


def example_leaves(graph: HetGraph) -> tuple[Tensor, Tensor]:
    """`allowed_leaves`, as a mask."""
    rows, allowed = allowed_leaves(graph)
    return rows, allowed.dense() > 0


def with_examples(graph: HetGraph, vectors: Tensor) -> Tensor:
    """The leaves' vectors, each plus the direction of its examples' `doc.h`, which counts as their number grows."""
    rows, allowed = allowed_leaves(graph)
    given = allowed.normalised().T
    count = given.sums()
    return vectors + count / (count + FEW_EXAMPLES) * F.normalize(given @ graph["doc"].h[rows], dim=1)


def restricted(logits: Tensor, allowed: Tensor) -> Tensor:
    """Probabilities over the allowed classes alone."""
    return logits.masked_fill(~allowed, -torch.inf).softmax(1)


def trust(scores: Tensor, target: Tensor, suspect: bool = False) -> Tensor:
    """How far to go by contrasts of unit spread: 0 if they rank the examples' classes as chance would, up to 1.

    Suspect scores count only as far as they beat chance by two standard deviations.
    """
    credit = -2 * len(scores) ** 0.5 if suspect else 1
    return (2.5 * ((target * scores).sum() + credit) / (scores.amax(1).sum() + 1)).clamp(0, 1)


def finished(graph: HetGraph, probabilities: Tensor, informed: Tensor, examples: Examples | None = None) -> Tensor:
    """Leaves' probabilities as `doc.score`: zeros with nothing to go on, and examples within their classes."""
    score = F.normalize(probabilities, p=1, dim=1) * informed[:, None]
    rows, allowed = examples or example_leaves(graph)
    score[rows] = restricted(score[rows].clamp_min(1e-30).log(), allowed)
    return score


def has_text(graph: HetGraph) -> Tensor:
    """Which documents aren't blank."""
    return torch.as_tensor(graph["doc"].text != "", device=graph.device)


def ranks_within(group: Tensor, score: Tensor) -> Tensor:
    """Each entry's place in its group, from 0 for the highest score. Ties keep their order."""
    order = score.argsort(descending=True, stable=True)
    groups, again = group[order].sort(stable=True)
    place = torch.arange(len(order), device=order.device)
    return torch.empty_like(order).index_put_((order[again],), place - torch.searchsorted(groups, groups))


def pseudo_targets(graph: HetGraph) -> Tensor:
    """Shaped [docs, leaves]: a pseudo-label, unless the document is an example that rules it out; else zeros."""
    pseudo = graph.matrix(PSEUDO_LABELLED)
    targets = torch.zeros(graph.num_docs, len(graph.leaves), device=graph.device)
    targets[pseudo.row, torch.searchsorted(graph.leaves, pseudo.col)] = 1
    rows, allowed = example_leaves(graph)
    targets[rows] = (targets[rows] + 1e-6) * allowed
    return F.normalize(targets, p=1, dim=1)
