"""Bring vectors from elsewhere into an embedding's space."""

import torch
from torch import Tensor
from torch.nn import functional as F

from hetnet.errors import InputError
from hetnet.ops.maths import mean_of_present, present

DOUBT = 5  # the mean of a handful of vectors is mostly those vectors


def centred(vectors: Tensor) -> Tensor:
    """Unit vectors without what they all share. Zeros stay zeros."""
    unit = F.normalize(vectors, dim=1)
    return F.normalize(unit - mean_of_present(unit, DOUBT), dim=1) * present(unit)[:, None]


def blend_in(learned: Tensor, given: Tensor, share: float, centre: bool) -> Tensor:
    """Turn each learned vector by that share towards the given one, unless that is zero.

    The given vectors are rotated to lie nearest the learned ones (orthogonal Procrustes), which keeps
    their angles as far as the dimensions allow.
    """
    if not 0 <= share <= 1:
        raise InputError(f"The share of the pretrained vectors is {share!r}. It must be from 0 to 1.")
    unit = F.normalize(learned, dim=1)
    given = centred(given.float()) if centre else F.normalize(given.float(), dim=1)
    left, _, right = torch.linalg.svd(given.T @ unit, full_matrices=False)
    mixed = F.normalize(unit.lerp(F.normalize(given @ left @ right, dim=1), share), dim=1)
    length = learned.norm(dim=1, keepdim=True)
    return (mixed * length.where(length > 0, mean_of_present(length))).where(present(given)[:, None], learned)
