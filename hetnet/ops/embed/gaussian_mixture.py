"""X-Class's document-class alignment: PCA, then a Gaussian mixture with a tied covariance."""

import torch
from torch import Tensor
from torch.nn import functional as F

TOLERANCE = 1e-3  # EM stops when the mean log-likelihood gains less than this
ROWS_PER_DIMENSION = 8  # fewer documents get fewer dimensions


def align(x: Tensor, classes: Tensor, allowed: Tensor, *, dim: int, rounds: int, even: bool) -> tuple[Tensor, Tensor]:
    """Fit the mixture, and return the weights and biases that give a vector's log-posterior up to a constant.

    Each cluster starts from the rows of `x` that are nearest to its row of `classes`. `allowed`, shaped [documents,
    classes], marks the clusters that each document may join. The options are those of `OrientDocuments`.
    """
    x, classes = x.double(), classes.double()
    mean = x.mean(0)
    centred = x - mean
    dim = min(dim, x.shape[1], max(len(x) // ROWS_PER_DIMENSION, 1))
    axes = torch.linalg.eigh(centred.T @ centred).eigenvectors[:, -dim:]
    z, anchors = centred @ axes, (classes - mean) @ axes
    nearest = (z @ F.normalize(anchors, dim=1).T).where(allowed, -torch.inf).argmax(1)
    responsibility, scatter, before = F.one_hot(nearest, len(classes)).double(), z.T @ z, -torch.inf
    floor = 1e-6 * (scatter.trace() / z.numel()).clamp_min(1e-12) * torch.eye(dim, dtype=z.dtype, device=z.device)
    for _ in range(rounds):
        size = responsibility.sum(0)[:, None]
        means = (responsibility.T @ z + 1e-6 * anchors) / (size + 1e-6)  # an empty cluster stays at its class
        covariance = (scatter - (size * means).T @ means) / len(z) + floor
        inverse = torch.linalg.inv(covariance)
        weight = means @ inverse
        bias = (0 if even else ((size[:, 0] + 1e-3) / len(z)).log()) - (weight * means).sum(1) / 2
        logits = (z @ weight.T + bias).where(allowed, -torch.inf)
        likelihood = logits.logsumexp(1).mean() - (covariance.logdet() + (inverse * scatter).sum() / len(z)) / 2
        if likelihood - before < TOLERANCE:
            break
        responsibility, before = logits.softmax(1), likelihood
    weight = weight @ axes.T
    return weight.float(), (bias - weight @ mean).float()
