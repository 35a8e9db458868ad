"""Small tensor routines that several operators use."""

import torch
from torch import Tensor
from torch.nn import functional as F

from hetnet.graph.hetgraph import HetGraph
from hetnet.graph.sparse import Sparse
from hetnet.ops.utils.examples import Examples, example_leaves

MEAN_PSEUDO_COUNT = 5  # shrinks a mean before centring, since the mean of a few vectors is mostly those vectors
COVARIANCE_ROWS = 32_768  # the sample that sigma points are made from


def present(vectors: Tensor) -> Tensor:
    """Mark the rows that aren't all zero. A vector of zeros stands for missing information."""
    return vectors.detach().norm(dim=1) != 0 if vectors.dtype == torch.float32 else vectors.any(1)  # `norm` is faster


def mean_of_present(vectors: Tensor, pseudo_count: float = 0) -> Tensor:
    """The mean of the rows that aren't zero, shrunk towards zero: sum / (count + pseudo_count)."""
    return vectors.sum(0) / (present(vectors).sum() + pseudo_count).clamp_min(1)


def moments(vectors: Tensor, weight: Tensor) -> tuple[Tensor, Tensor]:
    """The mean and the covariance of the rows, each with its weight. The weights are shaped [rows, 1]."""
    total, parts = weight.sum().clamp_min(1e-9), zip(vectors.split(65_536), weight.split(65_536), strict=True)
    mean = (weight.T @ vectors)[0] / total
    return mean, sum((part * own).T @ part for part, own in parts) / total - mean.outer(mean)


def sigma_points(x: Tensor) -> Tensor:
    """Few points with the rows' mean and covariance, as in the unscented transform: two for each dimension.

    They take the documents' place in a statistic over all leaves.
    """
    if len(x) <= 2 * x.shape[1]:
        return x
    sample = evenly(x, COVARIANCE_ROWS)
    mean, covariance = moments(sample, sample.new_ones(len(sample), 1))
    variance, axes = torch.linalg.eigh(covariance.double())
    root = (axes * (variance.clamp_min(0) * len(mean)).sqrt()).T.float()
    return torch.cat([mean + root, mean - root])


def corpus_direction(x: Tensor) -> Tensor:
    """The mean of unit vectors, in units of their distance from it, which is what centring them takes away."""
    mean = mean_of_present(x, 1)
    return mean / (1 - mean.square().sum()).clamp_min(1e-6).sqrt()


def centred(vectors: Tensor, mean: Tensor) -> Tensor:
    """Subtract the mean from each row and scale the result to unit length. Rows of zeros stay zeros."""
    result = vectors - mean
    return result.div_(result.norm(dim=1, keepdim=True).clamp_min(1e-12)).mul_(present(vectors)[:, None])


def without_direction(vectors: Tensor, direction: Tensor) -> Tensor:
    """Project a direction out of each row, and scale the rest to unit length."""
    direction = F.normalize(direction, dim=0)
    return F.normalize(vectors - (vectors @ direction)[:, None] * direction, dim=1)


def contrasts(scores: Tensor) -> Tensor:
    """Subtract from each score the mean of its row."""
    return scores - scores.mean(1, keepdim=True)


def spread(scores: Tensor) -> Tensor:
    """The root mean square of the contrasts. Dividing by it puts scores from any source on one scale."""
    return contrasts(scores).square().mean().sqrt().clamp_min(1e-6)


def ridge(features: Tensor, targets: Tensor | Sparse, penalty: float) -> Tensor:
    """Solve ridge regression, (X'X + penalty I)^-1 X'Y, for weights shaped [features, targets]."""
    gram = features.T @ features
    gram.diagonal().add_(penalty)
    return torch.linalg.solve(gram, (targets.T @ features).T)


def distinctive(vectors: Tensor) -> Tensor:
    """Centre the rows, whiten them with their regularised covariance, and normalise. This separates similar rows."""
    deviations = (vectors - mean_of_present(vectors)) * present(vectors)[:, None]
    gram = deviations.T @ deviations
    gram.diagonal().add_(gram.trace() / present(vectors).sum().clamp_min(1) + 1e-6)
    return F.normalize(torch.linalg.solve(gram, deviations.T).T, dim=1)


def exceeds(value: Tensor, threshold: float) -> Tensor:
    """A soft verdict from 0 to 1, which turns from no to yes within about a fifth of the threshold."""
    return torch.special.ndtr(5 * (value / threshold - 1))


def evenly(rows: Tensor, most: int) -> Tensor:
    """Take at most `most` rows, evenly spaced."""
    return rows[:: max(1, -(-len(rows) // most))]


def restricted(logits: Tensor, allowed: Tensor) -> Tensor:
    """Compute the softmax over the allowed classes alone."""
    return logits.masked_fill(~allowed, -torch.inf).softmax(1)


def finished(graph: HetGraph, probabilities: Tensor, informed: Tensor, examples: Examples | None = None) -> Tensor:
    """Turn the leaves' probabilities into a valid `doc.score`.

    Rows are normalised, documents that `informed` doesn't mark get zeros, and examples are held to their labels.
    """
    score = F.normalize(probabilities, p=1, dim=1) * informed[:, None]
    rows, allowed = examples or example_leaves(graph)
    score[rows] = restricted(score[rows].clamp_min(1e-30).log(), allowed)
    return score


def has_text(graph: HetGraph) -> Tensor:
    """Mark the documents that aren't blank."""
    return torch.as_tensor(graph["doc"].text != "", device=graph.device)


def sharpened(probabilities: Tensor, evenness: float = 1.0) -> Tensor:
    """The self-training target p_j^2 / f_j^evenness, normalised in each row, where f_j is class j's total."""
    return F.normalize(probabilities**2 / probabilities.sum(0).clamp_min(1e-9) ** evenness, p=1, dim=1)


def best_matches(scores: Tensor, count: int) -> Tensor:
    """Mark for each class at most `count` documents: the ones that prefer it by the widest margin."""
    top, label = scores.topk(2, dim=1)
    margin = torch.zeros_like(scores).scatter_(1, label[:, :1], top[:, :1] - top[:, 1:])
    margin, rows = margin.topk(min(count, len(scores)), dim=0)
    return torch.zeros_like(scores).scatter_(0, rows, (margin > 0).float())
