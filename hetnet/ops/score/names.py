"""First scores for every document and leaf, from the user's names and examples."""

import torch
from torch import Tensor

from hetnet.graph.hetgraph import HetGraph
from hetnet.graph.keys import CANDIDATES, CONTAINS, DESCRIBED_BY
from hetnet.ops.base import Operator
from hetnet.ops.maths import distinctive, mean_of_present, present, spread
from hetnet.ops.utils.hierarchy import leaf_vectors
from hetnet.ops.utils.score_layout import Choices, choices_of
from hetnet.ops.utils.tfidf import TfIdf

LEAD = 0.85  # of a name's cosine to the corpus's mean, which it keeps


class MatchNames(Operator):
    """Score each leaf, or each `doc.candidate`, by its name and keywords. Writes `doc.logit` with unit spread.

    A name that is close to the whole corpus keeps most of that advantage, which is the first sign of a large class. A
    catch-all class without a description gets the score that an average class's share of the documents fails to reach.

    Args:
        ancestors: The weight of a leaf's ancestors, where the leaf itself has 1.
        relatives: The weight of the other leaves below those ancestors.
        apart: The weight of the direction that distinguishes a name from the other names.
        words: The weight of finding a class's exact words in the text.
        evenness: How far the spreads of the names' scores are equalised, from 0 to 1.

    Example:
        >>> import hetnet
        >>> graph = hetnet.Auto().fit(hetnet.read(["A rye loaf", "A late goal"], labels="food,sport")).graph_
        >>> hetnet.ops.MatchNames()(graph)["doc"].logit.argmax(1).tolist()
        [0, 1]
    """

    ancestors: float = 0.5
    relatives: float = 0.6
    apart: float = 0.55
    words: float = 7.5
    evenness: float = 0.9

    reads = (("doc", "x"), ("doc", "h"), ("label", "x"), CONTAINS, DESCRIBED_BY)
    optional_reads = (CANDIDATES,)
    writes = (("doc", "logit"),)

    def learn(self, graph: HetGraph) -> None:
        self.vectors_: Tensor
        self.bias_: Tensor
        docs, choices = graph["doc"], choices_of(graph)
        vectors, sigma_points = leaf_vectors(graph, self.ancestors, self.relatives), choices.sigma_points(docs.h)
        shared = self.fit_classes(graph, vectors, sigma_points)._shared(graph, choices)
        unnamed = ~present(vectors)
        if unnamed.any() and not unnamed.all():
            logit = self._raw(docs.h, shared, choices).masked_fill_(choices.each(unnamed), -torch.inf)
            best = logit.amax(1)[present(docs.h)]
            self.bias_ = self.bias_.where(~unnamed, best.kthvalue(max(1, len(best) // len(vectors))).values)
        self.vectors_, self.bias_ = self.vectors_ - self.vectors_.mean(0), self.bias_ - self.bias_.mean()
        logit, rest = self._raw(docs.h, shared, choices), shared.square().sum(1).mean() / len(vectors)
        self.spread_ = choices.spread(logit, sigma_points, self.vectors_, self.bias_, rest)
        docs.logit = choices.contrasts(logit) / self.spread_

    def fit_classes(self, graph: HetGraph, vectors: Tensor, h: Tensor) -> "MatchNames":
        """Learn to score the leaves that have these vectors. `h` stands for the documents'."""
        evenness = self.evenness * graph.num_docs / (graph.num_docs + 2 * len(vectors) + 10)
        cosine, apart = h @ vectors.T, distinctive(vectors)
        scale = cosine.square().mean(0).clamp_min(1e-8) ** (-evenness / 2) * present(vectors)
        scaled = vectors * (scale / spread(cosine * scale))[:, None]
        self.vectors_ = scaled + self.apart * apart / spread(h @ apart.T)
        self.bias_ = LEAD * scaled @ mean_of_present(graph["doc"].x)
        self.tfidf_ = TfIdf().fit(graph)
        self.named_ = self.tfidf_(graph, DESCRIBED_BY).rows(graph.leaves)
        return self

    def attach(self, graph: HetGraph) -> None:
        docs, choices = graph["doc"], choices_of(graph)
        docs.logit = choices.contrasts(self._raw(docs.h, self._shared(graph, choices), choices)) / self.spread_

    def _shared(self, graph: HetGraph, choices: Choices) -> Tensor:
        return self.words * choices.through(self.tfidf_(graph), self.named_.T)

    def _raw(self, h: Tensor, shared: Tensor, choices: Choices) -> Tensor:
        return choices.products(h, self.vectors_) + choices.each(self.bias_) + shared
