"""Small tensor routines that several operators use."""

import torch
from torch import Tensor
from torch.nn import functional as F

from hetnet.graph.hetgraph import HetGraph
from hetnet.graph.sparse import Sparse
from hetnet.ops.utils.examples import Examples, example_leaves

MEAN_PSEUDO_COUNT = 5  # shrinks a mean before centring, since the mean of a few vectors is mostly those vectors


def present(vectors: Tensor) -> Tensor:
    """Which rows aren't all zero. A zero vector stands for no information."""
    return vectors.detach().norm(dim=1) != 0 if vectors.dtype == torch.float32 else vectors.any(1)  # 8 times as fast


def mean_of_present(vectors: Tensor, pseudo_count: float = 0) -> Tensor:
    """The mean of the rows that aren't zero, shrunk towards zero: sum / (count + pseudo_count)."""
    return vectors.sum(0) / (present(vectors).sum() + pseudo_count).clamp_min(1)


def centred(vectors: Tensor, mean: Tensor) -> Tensor:
    """Subtract the mean from each row and scale the result to unit length. Rows of zeros stay zeros."""
    result = vectors - mean
    return F.normalize(result, dim=1, out=result).mul_(present(vectors)[:, None])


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
    deviations = (vectors - mean_of_present(vectors)) * present(vectors)[:, None]
    gram = deviations.T @ deviations
    gram.diagonal().add_(gram.trace() / present(vectors).sum().clamp_min(1) + 1e-6)
    return F.normalize(torch.linalg.solve(gram, deviations.T).T, dim=1)


def evenly(rows: Tensor, most: int) -> Tensor:
    """At most `most` of the rows, evenly spaced."""
    return rows[:: max(1, -(-len(rows) // most))]


def restricted(logits: Tensor, allowed: Tensor) -> Tensor:
    """Probabilities over the allowed classes alone."""
    return logits.masked_fill(~allowed, -torch.inf).softmax(1)


def finished(graph: HetGraph, probabilities: Tensor, informed: Tensor, examples: Examples | None = None) -> Tensor:
    """Leaves' probabilities as `doc.score`: zeros with nothing to go on, and examples within their classes."""
    score = F.normalize(probabilities, p=1, dim=1) * informed[:, None]
    rows, allowed = examples or example_leaves(graph)
    score[rows] = restricted(score[rows].clamp_min(1e-30).log(), allowed)
    return score


def has_text(graph: HetGraph) -> Tensor:
    """Which documents aren't blank."""
    return torch.as_tensor(graph["doc"].text != "", device=graph.device)
