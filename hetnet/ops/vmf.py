"""The von Mises-Fisher distribution on the unit sphere: fitting, mixtures and sampling."""

import math

import torch
from torch import Tensor
from torch.nn import functional as F

MAX_KAPPA_PER_DIM = 20  # caps the concentration, which would be infinite for identical vectors


def fit_vmf(vectors: Tensor, weights: Tensor) -> tuple[Tensor, Tensor]:
    """Estimate a mean direction and a concentration for each row of `weights`, shaped [components, vectors].

    With r the length of the weighted mean, kappa = r (dim - r^2) / (1 - r^2), as in Banerjee et al. (2005).
    """
    dim = vectors.shape[1]
    mean = F.normalize(weights, p=1, dim=1) @ vectors
    length = mean.norm(dim=1)
    kappa = length * (dim - length**2) / (1 - length**2).clamp_min(1e-6)
    return F.normalize(mean, dim=1), kappa.clamp(0, MAX_KAPPA_PER_DIM * dim)


def log_normaliser(kappa: Tensor, dim: int) -> Tensor:
    """The logarithm of the density's normalising constant, by Debye's expansion of the Bessel function."""
    order = max(dim / 2 - 1, 0.5)
    root = (order**2 + kappa.double() ** 2).sqrt()
    correction = torch.log1p((3 - 5 * (order / root) ** 2) / (24 * root))
    over_power = root - order * (order + root).log() - (2 * math.pi * root).log() / 2 + correction
    return -over_power - dim / 2 * math.log(2 * math.pi)


def fit_mixture(vectors: Tensor, weights: Tensor, rounds: int = 20) -> tuple[Tensor, Tensor, Tensor]:
    """Fit a mixture's directions, concentrations and weights by EM, from responsibilities [components, vectors]."""
    mass = weights.sum(0)
    for _ in range(rounds):
        mean, kappa = fit_vmf(vectors, weights)
        prior = weights.sum(1).clamp_min(1e-12).log() + log_normaliser(kappa, vectors.shape[1])
        weights = (prior[:, None] + kappa[:, None] * (mean @ vectors.T)).softmax(0).float() * mass
    return *fit_vmf(vectors, weights), F.normalize(weights.sum(1), p=1, dim=0)


def sample_vmf(mean: Tensor, kappa: Tensor, generator: torch.Generator) -> Tensor:
    """Draw one direction for each row, by Wood's rejection method. A mean of zeros gives a uniform draw."""

    def directions(count: int) -> Tensor:
        return F.normalize(torch.randn(count, mean.shape[1], generator=generator, device=mean.device), dim=1)

    q, kappa = mean.shape[1] - 1, kappa.double()
    b = q / (2 * kappa + (4 * kappa**2 + q**2).sqrt())
    x = (1 - b) / (1 + b)
    cosine, todo = torch.empty_like(kappa), torch.arange(len(mean), device=mean.device)
    while len(todo):
        z = (1 - directions(len(todo))[:, 0].double()) / 2  # which is Beta(q / 2, q / 2)
        w = cosine[todo] = (1 - (1 + b[todo]) * z) / (1 - (1 - b[todo]) * z)
        level = kappa[todo] * (w - x[todo]) + q * ((1 - x[todo] * w) / (1 - x[todo] ** 2)).log()
        todo = todo[level < torch.rand(len(todo), generator=generator, device=mean.device).log()]
    tangent = directions(len(mean))
    tangent = F.normalize(tangent - (tangent * mean).sum(1, keepdim=True) * mean, dim=1)
    along = cosine.float()[:, None]
    return F.normalize(along * mean + (1 - along**2).clamp_min(0).sqrt() * tangent, dim=1)
