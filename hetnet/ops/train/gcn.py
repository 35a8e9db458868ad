"""A graph convolutional network over documents, words and metadata values."""

from math import ceil, inf
from typing import Any, ClassVar

import torch
from torch import Tensor
from torch.nn import functional as F

from hetnet.graph.hetgraph import HetGraph
from hetnet.graph.keys import CANDIDATES, CONTAINS, LABELLED, SCORE
from hetnet.graph.sparse import Sparse
from hetnet.ops.base import Operator
from hetnet.ops.maths import best_matches, finished, present
from hetnet.ops.utils.examples import example_weights
from hetnet.ops.utils.tfidf import CONTEXT_EDGES, Bags

EXAMPLE_WEIGHT = 3.0  # an example's weight in the loss, where a pseudo-labelled document has 1


class _SparseProduct(torch.autograd.Function):
    """A product with a sparse matrix, whose gradient is the product with its transpose."""

    @staticmethod
    def forward(ctx: Any, matrix: Sparse, dense: Tensor) -> Tensor:
        ctx.matrix = matrix
        return matrix @ dense.detach()

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[None, Tensor]:
        return None, ctx.matrix.T @ gradient


class TrainGcn(Operator):
    """Replace `doc.score` by that of a two-layer GCN, trained on the examples and the most confident earlier scores.

    As in TextGCN (Yao et al., 2019), nodes have no features, and edges have symmetrically normalised TF-IDF weights.
    Unlike there, only words and metadata values have vectors of their own, so that new documents can be scored, and
    words aren't joined by PMI edges.

    Args:
        dim: the size of the hidden layer.
        epochs: the full-batch training steps in each round.
        rate: Adam's learning rate.
        dropout: the share of hidden units that are dropped in training.
        rounds: how many networks are trained, each on the most confident predictions of the one before.
        confident: how many documents each round adds to a class's pseudo-labels, as a share of an average class.
        context: the weight of each metadata column and of the links, where the words have 1.
        seed: the seed of the initial weights and of dropout.

    Example:
        >>> import hetnet
        >>> graph = hetnet.ops.Retrieve()(hetnet.read(["rye bread", "a late goal"], labels="bread,goal"))
        >>> hetnet.ops.TrainGcn()(graph)["doc"].score.argmax(1)
        tensor([0, 1])
    """

    dim: int = 64
    epochs: int = 30
    rate: float = 0.02
    dropout: float = 0.5
    rounds: int = 2
    confident: float = 0.3
    context: float = 1.0
    seed: int = 0

    bounds: ClassVar = {"dim": (1, inf), "epochs": (1, inf), "rounds": (1, inf), "dropout": (0, 0.99)}
    reads = (CONTAINS, LABELLED, SCORE)
    optional_reads = (*CONTEXT_EDGES, CANDIDATES)
    writes = (SCORE,)

    def learn(self, graph: HetGraph) -> None:
        self.bags_ = Bags(context=self.context)
        bags = self.bags_.fit(graph)
        self.degrees_ = bags.T.sums() + 1
        generator = torch.Generator(graph.device).manual_seed(self.seed)
        given, docs = EXAMPLE_WEIGHT * example_weights(graph), graph["doc"]
        if "candidate" in docs:  # The columns stand for each document's candidates, which may be inner classes.
            every = given.new_zeros(graph.num_docs, len(graph.taxonomy))
            docs.score = every.scatter_add_(1, docs.candidate.long(), docs.score)[:, graph.leaves]
            del docs.candidate
        for done in range(self.rounds):
            count = ceil((done + 1) * self.confident * graph.num_docs / len(graph.leaves))
            guessed = best_matches(docs.score.clamp_min(1e-30).log(), count)
            self._train(bags, F.normalize(given.where(present(given)[:, None], guessed), p=1, dim=0), generator)
            self._score(graph, bags)

    def attach(self, graph: HetGraph) -> None:
        graph["doc"].pop("candidate", None)
        self._score(graph, self.bags_(graph))

    def _score(self, graph: HetGraph, bags: Sparse) -> None:
        edges, loops = self._normalised(bags)
        logits = loops * (edges @ self.first_).relu() @ self.second_ + edges @ self.terms_
        graph["doc"].score = finished(graph, logits.softmax(1), edges.lengths > 0)

    def _train(self, bags: Sparse, targets: Tensor, generator: torch.Generator) -> None:
        """Train a new network. `targets` is shaped [docs, leaves], and each class's column sums to 1."""
        (edges, loops), rows = self._normalised(bags), present(targets).nonzero()[:, 0]
        known, device = edges.rows(rows), targets.device
        first = 0.01 * torch.randn(bags.shape[1], self.dim, generator=generator, device=device)
        second = torch.randn(self.dim, targets.shape[1], generator=generator, device=device) / self.dim**0.5
        optimiser = torch.optim.Adam([first.requires_grad_(), second.requires_grad_()], self.rate, fused=True)

        def first_layer() -> tuple[Tensor, Tensor]:
            docs = _SparseProduct.apply(edges, first)
            return docs.relu(), (first / self.degrees_ + _SparseProduct.apply(edges.T, docs)).relu()

        with torch.enable_grad():
            for _ in range(self.epochs):
                docs, terms = first_layer()
                hidden = loops[rows] * docs[rows] + _SparseProduct.apply(known, terms)
                kept = torch.rand(hidden.shape, generator=generator, device=device) >= self.dropout
                optimiser.zero_grad()
                F.cross_entropy(hidden * kept / (1 - self.dropout) @ second, targets[rows], reduction="sum").backward()
                optimiser.step()
        with torch.no_grad():
            self.first_, self.second_, self.terms_ = first.detach(), second.detach(), first_layer()[1] @ second

    def _normalised(self, bags: Sparse) -> tuple[Sparse, Tensor]:
        """The weights of the document-term edges and of the documents' self-loops in D^-1/2 (A + I) D^-1/2."""
        degrees = bags.sums() + 1
        return bags.weighted(bags.weight / (degrees[bags.row] * self.degrees_[bags.col])[:, 0].sqrt()), 1 / degrees
