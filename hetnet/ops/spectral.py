"""A first embedding from the leading eigenvectors of a graph's positive PMI matrix."""

import torch
from torch import Tensor

from hetnet.graph.sparse import Sparse

OVERSAMPLING = 32
ITERATIONS = 2


def spectral_vectors(edges: Sparse, dim: int, generator: torch.Generator) -> Tensor:
    """Vectors whose dot products approximate the pointwise mutual information along the edges.

    That is what negative sampling converges to, so training can begin near its end.
    """
    row, col = torch.cat([edges.row, edges.col]), torch.cat([edges.col, edges.row])
    joint = Sparse(row, col, edges.weight.repeat(2), edges.shape)
    degree = joint.sums()[:, 0]
    pmi = (joint.weight * degree.sum() / (degree[joint.row] * degree[joint.col])).log()
    matrix = joint.weighted(pmi).where(pmi > 0)
    size = min(dim + OVERSAMPLING, matrix.shape[0])
    basis = matrix @ torch.randn(matrix.shape[0], size, generator=generator, device=row.device)
    for _ in range(ITERATIONS):
        # A bipartite graph has -x for every eigenvalue x, and only the positive ones can be dot
        # products. Multiplying by A(A + s) rather than by A squared favours those.
        basis = _orthonormal(basis)
        image = matrix @ basis
        basis = matrix @ (image + image.norm(dim=0).median() * basis)
    basis = _orthonormal(basis)
    values, rotation = torch.linalg.eigh(basis.T @ (matrix @ basis))
    vectors = (basis @ (rotation * values.clamp_min(0).sqrt())).flip(1)[:, :dim]
    return torch.nn.functional.pad(vectors, (0, dim - vectors.shape[1]))


def _orthonormal(columns: Tensor) -> Tensor:
    """Through the small Gram matrix, which is much faster than QR and bears dependent columns."""
    values, rotation = torch.linalg.eigh((columns.T @ columns).double())
    scale = torch.where(values > 1e-6 * values[-1], values.clamp_min(1e-30).rsqrt(), 0)
    return columns @ (rotation * scale).float()
