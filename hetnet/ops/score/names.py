"""First scores for every document and leaf, from the user's names and examples."""

import torch
from torch import Tensor

from hetnet.graph.hetgraph import HetGraph
from hetnet.graph.keys import CONTAINS, DESCRIBED_BY
from hetnet.ops.base import Operator
from hetnet.ops.maths import distinctive, mean_of_present, present, spread
from hetnet.ops.utils.hierarchy import leaf_vectors
from hetnet.ops.utils.score_layout import Choices, choices_of
from hetnet.ops.utils.tfidf import TfIdf

LEAD = 0.85  # of a name's cosine to the corpus's mean, which it keeps


class MatchNames(Operator):
    """Write `doc.logit`, of unit spread: how well the words of each leaf, or of each `doc.candidate`, fit.

    A name that is near the whole corpus keeps most of that lead, which is the first sign of a large class.
    A catch-all with nothing to describe it gets the score that as many documents fail to reach as a
    class has on average.

    Args:
        ancestors: the weight of a leaf's ancestors beside the leaf itself.
        relatives: the weight of the leaves below those ancestors, which say what they mean.
        apart: the weight of what sets a name apart from the others.
        words: the weight of finding a class's very words in the text.
        evenness: how much of the differences in the names' spreads to even out, from 0 to 1.
    """

    ancestors: float = 0.5
    relatives: float = 0.6
    apart: float = 0.55
    words: float = 7.5
    evenness: float = 0.9

    reads = (("doc", "x"), ("doc", "h"), ("label", "x"), CONTAINS, DESCRIBED_BY)
    writes = (("doc", "logit"),)

    def learn(self, graph: HetGraph) -> None:
        self.vectors_: Tensor
        self.bias_: Tensor
        docs, choices = graph["doc"], choices_of(graph)
        vectors, stand_ins = leaf_vectors(graph, self.ancestors, self.relatives), choices.stand_ins(docs.h)
        shared = self.aim(graph, vectors, stand_ins)._shared(graph, choices)
        unnamed = ~present(vectors)
        if unnamed.any() and not unnamed.all():
            logit = self._raw(docs.h, shared, choices).masked_fill_(choices.each(unnamed), -torch.inf)
            best = logit.amax(1)[present(docs.h)]
            self.bias_ = self.bias_.where(~unnamed, best.kthvalue(max(1, len(best) // len(vectors))).values)
        self.vectors_, self.bias_ = self.vectors_ - self.vectors_.mean(0), self.bias_ - self.bias_.mean()
        logit, rest = self._raw(docs.h, shared, choices), shared.square().sum(1).mean() / len(vectors)
        self.spread_ = choices.spread(logit, stand_ins, self.vectors_, self.bias_, rest)
        docs.logit = choices.contrasts(logit) / self.spread_

    def aim(self, graph: HetGraph, vectors: Tensor, h: Tensor) -> "MatchNames":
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
