"""A graph convolutional network over documents, words and metadata values."""

from math import ceil, inf
from typing import Any, ClassVar

import torch
from torch import Tensor
from torch.nn import functional as F

from hetnet.graph.hetgraph import HetGraph
from hetnet.graph.keys import CONTAINS
from hetnet.graph.sparse import Sparse
from hetnet.ops.base import Operator
from hetnet.ops.maths import finished, present
from hetnet.ops.score.retrieve import best_matches
from hetnet.ops.utils.examples import example_weights
from hetnet.ops.utils.tfidf import Bags

EXAMPLE_WEIGHT = 3.0  # against a document whose class is only guessed


class _Spread(torch.autograd.Function):
    """A product with a sparse matrix, whose gradient is the product with its transpose."""

    @staticmethod
    def forward(ctx: Any, matrix: Sparse, dense: Tensor) -> Tensor:
        ctx.matrix = matrix
        return matrix @ dense.detach()

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[None, Tensor]:
        return None, ctx.matrix.T @ gradient


class TrainGcn(Operator):
    """Replace `doc.score` with that of a two-layer GCN, trained on the examples and on the surest earlier scores.

    As in TextGCN, nodes have no features, and edges carry TF-IDF weights under symmetric normalisation. Only words
    and values have vectors of their own, so a new document is read as a fitted one is. Words aren't joined by PMI.

    Args:
        rounds: each one after the first trains a new network on the last one's surest documents.
        confident: how many documents of a class the first round takes as labelled, as a share of a class of
            average size. Each later round takes that many more.
        context: as in `Bags`.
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
    reads = (CONTAINS, ("doc", "score"))
    writes = (("doc", "score"),)

    def learn(self, graph: HetGraph) -> None:
        self.bags_ = Bags(context=self.context)
        bags = self.bags_.fit(graph)
        self.degrees_ = bags.T.sums() + 1
        generator = torch.Generator(graph.device).manual_seed(self.seed)
        given = EXAMPLE_WEIGHT * example_weights(graph)
        for done in range(self.rounds):
            count = ceil((done + 1) * self.confident * graph.num_docs / len(graph.leaves))
            guessed = best_matches(graph["doc"].score.clamp_min(1e-30).log(), count)
            self._train(bags, F.normalize(given.where(present(given)[:, None], guessed), p=1, dim=0), generator)
            self._score(graph, bags)

    def attach(self, graph: HetGraph) -> None:
        self._score(graph, self.bags_(graph))

    def _score(self, graph: HetGraph, bags: Sparse) -> None:
        edges, loops = self._normalised(bags)
        logits = loops * (edges @ self.first_).relu() @ self.second_ + edges @ self.terms_
        graph["doc"].score = finished(graph, logits.softmax(1), edges.lengths > 0)

    def _train(self, bags: Sparse, targets: Tensor, generator: torch.Generator) -> None:
        """`targets` weighs each document's classes, so that every class counts alike."""
        (edges, loops), rows = self._normalised(bags), present(targets).nonzero()[:, 0]
        known, device = edges.rows(rows), targets.device
        first = 0.01 * torch.randn(bags.shape[1], self.dim, generator=generator, device=device)
        second = torch.randn(self.dim, targets.shape[1], generator=generator, device=device) / self.dim**0.5
        optimiser = torch.optim.Adam([first.requires_grad_(), second.requires_grad_()], self.rate, fused=True)

        def first_layer() -> tuple[Tensor, Tensor]:
            docs = _Spread.apply(edges, first)
            return docs.relu(), (first / self.degrees_ + _Spread.apply(edges.T, docs)).relu()

        with torch.enable_grad():
            for _ in range(self.epochs):
                docs, terms = first_layer()
                hidden = loops[rows] * docs[rows] + _Spread.apply(known, terms)
                kept = torch.rand(hidden.shape, generator=generator, device=device) >= self.dropout
                optimiser.zero_grad()
                F.cross_entropy(hidden * kept / (1 - self.dropout) @ second, targets[rows], reduction="sum").backward()
                optimiser.step()
        with torch.no_grad():
            self.first_, self.second_, self.terms_ = first.detach(), second.detach(), first_layer()[1] @ second

    def _normalised(self, bags: Sparse) -> tuple[Sparse, Tensor]:
        """The documents' edges to the terms, and their loops, each over the roots of the degrees at its ends."""
        degrees = bags.sums() + 1
        return bags.weighted(bags.weight / (degrees[bags.row] * self.degrees_[bags.col])[:, 0].sqrt()), 1 / degrees
