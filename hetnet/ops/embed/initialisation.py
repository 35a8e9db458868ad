"""Starting points for an embedding: the eigenvectors of a graph's positive PMI matrix, and pretrained vectors."""

import torch
from torch import Tensor
from torch.nn import functional as F

from hetnet.errors import InputError
from hetnet.graph.sparse import Sparse
from hetnet.ops.maths import MEAN_PSEUDO_COUNT, centred, mean_of_present, present

OVERSAMPLING = 32  # extra dimensions in the randomised eigendecomposition
POWER_ITERATIONS = 2


def spectral_vectors(edges: Sparse, dim: int, generator: torch.Generator) -> Tensor:
    """Compute vectors whose dot products approximate the positive pointwise mutual information (PMI) of the edges.

    Negative sampling converges to such a factorisation (Levy and Goldberg, 2014), so training starts near its end.
    """
    row, col = torch.cat([edges.row, edges.col]), torch.cat([edges.col, edges.row])
    joint = Sparse(row, col, edges.weight.repeat(2), edges.shape)
    degree = joint.sums()[:, 0]
    pmi = (joint.weight * degree.sum() / (degree[joint.row] * degree[joint.col])).log()
    matrix = joint.weighted(pmi).where(pmi > 0)
    size = min(dim + OVERSAMPLING, matrix.shape[0])
    basis = matrix @ torch.randn(matrix.shape[0], size, generator=generator, device=row.device)
    for _ in range(POWER_ITERATIONS):
        # A bipartite graph has -x for every eigenvalue x, and only the positive ones can be dot
        # products. Multiplying by A(A + s) rather than by A squared favours the positive ones.
        basis = _orthonormal(basis)
        image = matrix @ basis
        basis = matrix @ (image + image.norm(dim=0).median() * basis)
    basis = _orthonormal(basis)
    values, rotation = torch.linalg.eigh(basis.T @ (matrix @ basis))
    vectors = (basis @ (rotation * values.clamp_min(0).sqrt())).flip(1)[:, :dim]
    return F.pad(vectors, (0, dim - vectors.shape[1]))


def _orthonormal(columns: Tensor) -> Tensor:
    """Orthonormalise through the Gram matrix, which is much faster than QR and tolerates dependent columns."""
    values, rotation = torch.linalg.eigh((columns.T @ columns).double())
    scale = torch.where(values > 1e-6 * values[-1], values.clamp_min(1e-30).rsqrt(), 0)
    return columns @ (rotation * scale).float()


def self_centred(vectors: Tensor) -> Tensor:
    """Scale the rows to unit length, and centre them on their own mean."""
    unit = F.normalize(vectors, dim=1)
    return centred(unit, mean_of_present(unit, MEAN_PSEUDO_COUNT))


def blend_in(learned: Tensor, given: Tensor, share: float, centre: bool) -> Tensor:
    """Move each learned vector by `share` towards the given pretrained vector, unless that is zero.

    The given vectors are first rotated to lie nearest the learned ones (orthogonal Procrustes), which keeps their
    angles as far as the dimensions allow.
    """
    if not 0 <= share <= 1:
        raise InputError(f"The share of the pretrained vectors is {share!r}. It must be from 0 to 1.")
    unit = F.normalize(learned, dim=1)
    given = self_centred(given.float()) if centre else F.normalize(given.float(), dim=1)
    left, _, right = torch.linalg.svd(given.T @ unit, full_matrices=False)
    mixed = F.normalize(unit.lerp(F.normalize(given @ left @ right, dim=1), share), dim=1)
    length = learned.norm(dim=1, keepdim=True)
    return (mixed * length.where(length > 0, mean_of_present(length))).where(present(given)[:, None], learned)
