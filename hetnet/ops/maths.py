"""Small tensor routines that several operators use."""

import torch
from torch import Tensor
from torch.nn import functional as F

from hetnet.graph.hetgraph import LABELLED, PSEUDO_LABELLED, HetGraph
from hetnet.graph.sparse import Sparse


def present(vectors: Tensor) -> Tensor:
    """Which rows aren't all zero. A zero vector stands for no information."""
    return vectors.any(1)


def mean_of_present(vectors: Tensor, doubt: float = 0) -> Tensor:
    """The mean of the rows that aren't zero, shrunk as if there were `doubt` more that are."""
    return vectors.sum(0) / (present(vectors).sum() + doubt).clamp_min(1)


def contrasts(scores: Tensor) -> Tensor:
    """Each score less the mean of its row."""
    return scores - scores.mean(1, keepdim=True)


def spread(scores: Tensor) -> Tensor:
    """The typical size of a contrast. Dividing by it puts scores from any source on one scale."""
    return contrasts(scores).square().mean().sqrt().clamp_min(1e-6)


def ridge(features: Tensor, targets: Tensor, penalty: float) -> Tensor:
    """The weights of ridge regression, shaped [features, targets]."""
    gram = features.T @ features
    gram.diagonal().add_(penalty)
    return torch.linalg.solve(gram, features.T @ targets)


def distinctive(vectors: Tensor) -> Tensor:
    """For each row that isn't zero, the unit direction that tells it from the others, even from its near twins."""
    centred = (vectors - mean_of_present(vectors)) * present(vectors)[:, None]
    gram = centred.T @ centred
    gram.diagonal().add_(gram.trace() / present(vectors).sum().clamp_min(1) + 1e-6)
    return F.normalize(torch.linalg.solve(gram, centred.T).T, dim=1)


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


def top_catch_alls(graph: HetGraph) -> Tensor:
    """Which leaves are catch-alls without a parent: "none of these"."""
    labels = (graph.taxonomy.labels[leaf] for leaf in graph.taxonomy.leaves)
    return torch.tensor([label.catch_all and not label.parents for label in labels], device=graph.device)


def evenly(rows: Tensor, most: int) -> Tensor:
    """At most `most` of the rows, evenly spaced."""
    return rows[:: max(1, -(-len(rows) // most))]


def example_leaves(graph: HetGraph) -> tuple[Tensor, Tensor]:
    """The examples' rows, and for each the leaves that its labels allow, shaped [examples, leaves]."""
    given = graph.matrix(LABELLED)
    rows, row = given.row.unique(return_inverse=True)
    named = torch.zeros(len(graph.taxonomy), len(rows), device=graph.device)
    named[given.col, row] = 1
    if not len(rows):
        return rows, named[graph.leaves].T.bool()
    return rows, (graph.ancestry() @ named)[graph.leaves].T > 0


def restricted(logits: Tensor, allowed: Tensor) -> Tensor:
    """Probabilities over the allowed classes alone."""
    return logits.masked_fill(~allowed, -torch.inf).softmax(1)


def trust(scores: Tensor, target: Tensor, suspect: bool = False) -> Tensor:
    """How far to go by scores of unit spread: 0 if they rank the examples' classes as chance would, up to 1.

    Suspect scores count only as far as they beat chance by two standard deviations.
    """
    scores, credit = contrasts(scores), -2 * len(scores) ** 0.5 if suspect else 1
    return (2.5 * ((target * scores).sum() + credit) / (scores.amax(1).sum() + 1)).clamp(0, 1)


def finished(graph: HetGraph, probabilities: Tensor, informed: Tensor) -> Tensor:
    """Leaves' probabilities as `doc.score`: zeros with nothing to go on, and examples within their classes."""
    score = F.normalize(probabilities, p=1, dim=1) * informed[:, None]
    rows, allowed = example_leaves(graph)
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
