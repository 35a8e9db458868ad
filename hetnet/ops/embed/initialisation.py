"""Starting points for an embedding: the eigenvectors of a graph's positive PMI matrix, and pretrained vectors."""

import logging
import os

import torch
from torch import Tensor
from torch.nn import functional as F

from hetnet.errors import InputError, listing
from hetnet.graph.hetgraph import HetGraph
from hetnet.graph.keys import CONTAINS
from hetnet.graph.sparse import Sparse
from hetnet.ops.base import Operator
from hetnet.ops.maths import MEAN_PSEUDO_COUNT, centred, mean_of_present, present
from hetnet.text.word2vec_format import read_word_vectors, vector_lines

logger = logging.getLogger("hetnet")

OVERSAMPLING = 32  # extra dimensions in the randomised eigendecomposition
POWER_ITERATIONS = 2


class LoadWordVectors(Operator):
    """Write `word.x` from a word2vec, fastText or GloVe text file. A word that the file lacks gets zeros.

    Only the fitted graph's words are kept, so a saved model doesn't need the file, and a word that first occurs in a
    new document gets zeros too. Run this step after `LinkWords`, which replaces the word nodes.

    Args:
        path: the file, which may be gzipped.

    Example:
        >>> import hetnet, pathlib, tempfile
        >>> graph = hetnet.read(["bread", "goal"], labels="bread,goal")
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     _ = pathlib.Path(folder, "vectors.txt").write_text("bread 1 0\\ngoal 0 1")
        ...     hetnet.ops.LoadWordVectors(path=f"{folder}/vectors.txt")(graph)["word"].x.shape
        torch.Size([2, 2])
    """

    path: str | os.PathLike[str]

    reads = (CONTAINS,)
    writes = (("word", "x"),)

    def check(self, graph: HetGraph) -> None:
        next(vector_lines(self.path))

    def learn(self, graph: HetGraph) -> None:
        words = graph.names("word")
        vectors = torch.as_tensor(read_word_vectors(self.path, words), device=graph.device)
        found = present(vectors)
        if not found.any():
            raise InputError(
                f"{self.path} has none of the documents' words, such as {listing(list(words), 3)}. "
                "Give vectors of their language."
            )
        level = logging.INFO if found.float().mean() > 0.25 else logging.WARNING
        logger.log(level, "%s has vectors for %s of the %s words.", self.path, f"{found.sum():,}", f"{len(words):,}")
        self.words_, self.vectors_ = words[found.cpu().numpy()], vectors[found]
        graph["word"].x = vectors

    def attach(self, graph: HetGraph) -> None:
        index = torch.as_tensor(self.words_.get_indexer(graph.names("word")), device=graph.device)
        graph["word"].x = F.pad(self.vectors_, (0, 0, 0, 1))[index]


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
