"""First scores for every document and leaf: from the names, and smoothed over the neighbours."""

from typing import ClassVar

import torch
from torch import Tensor

from hetnet.graph.hetgraph import HetGraph
from hetnet.graph.keys import CANDIDATES, CONTAINS, DESCRIBED_BY, SIMILAR
from hetnet.ops.base import Operator
from hetnet.ops.constants import FITTED
from hetnet.ops.maths import corpus_direction, distinctive, present, sigma_points, spread
from hetnet.ops.utils.aggregation import Relation, blend
from hetnet.ops.utils.hierarchy import leaf_vectors, unnamed_leaves
from hetnet.ops.utils.score_layout import Choices, choices_of
from hetnet.ops.utils.tfidf import TfIdf


class MatchNames(Operator):
    """Score each leaf, or each `doc.candidate`, by its name and keywords. Writes `doc.logit` with unit spread.

    A name that is close to the whole corpus has an advantage, which is the first sign of a large class. A leaf
    without a name, such as a catch-all, gets the score that an average class's share of the documents fails to reach.

    Args:
        ancestors: The weight of a leaf's ancestors, where the leaf itself has 1.
        relatives: The weight of the other leaves below those ancestors.
        apart: The weight of the direction that distinguishes a name from the other names.
        words: The weight of finding a class's exact words in the text.
        evenness: How far the spreads of the names' scores are equalised, from 0 to 1.
        chance_lead: The least variance that such advantages have by chance. They are shrunk as random effects are.

    Example:
        >>> import hetnet
        >>> graph = hetnet.Auto().fit(hetnet.read(["A rye loaf", "A late goal"], labels="food,sport")).graph_
        >>> hetnet.ops.MatchNames()(graph)["doc"].logit.argmax(1).tolist()
        [0, 1]
    """

    ancestors: float = FITTED.family
    relatives: float = FITTED.family
    apart: float = FITTED.apart
    words: float = FITTED.literal
    evenness: float = 1.0
    chance_lead: float = FITTED.chance_lead

    reads = (("doc", "x"), ("doc", "h"), ("label", "x"), CONTAINS, DESCRIBED_BY)
    optional_reads = (CANDIDATES, ("label", "level"), ("label", "subjects"))
    writes = (("doc", "logit"),)

    def fit_classes(self, graph: HetGraph, vectors: Tensor, h: Tensor) -> "MatchNames":
        """Learn to score the leaves that have these vectors. `h` stands for the documents'."""
        cosine, apart, named = h @ vectors.T, distinctive(vectors), present(vectors)
        evenness = self.evenness * graph.num_docs / (graph.num_docs + 2 * len(vectors))
        scale = cosine.square().mean(0).clamp_min(1e-8) ** (-evenness / 2) * named
        scaled = vectors * (scale / spread(cosine * scale))[:, None]
        self.vectors_ = scaled + self.apart * apart / spread(h @ apart.T)
        self.vectors_ /= spread(h @ self.vectors_.T)
        direction, chance = corpus_direction(graph["doc"].x), self.chance_lead
        if (subjects := graph["label"].get("subjects")) is not None:  # Unrelated names show what chance does here.
            scores = torch.cat([direction[None], h])[:, : subjects.shape[1]] @ subjects.T
            chance = max(chance, float(spread(scores[:1]) / spread(scores[1:])) ** 2)
        leads = self.vectors_ @ direction
        variance = spread(leads[named][None]).square().nan_to_num()
        self.bias_ = leads * variance / (variance + chance + 1e-9)
        self.tfidf_ = TfIdf().fit(graph)
        self.named_ = self.tfidf_(graph, DESCRIBED_BY).rows(graph.leaves)
        literal = named
        if "level" in graph["label"]:  # Each step scores minus half its squared distance from the document.
            level, literal = graph["label"].level[graph.leaves], torch.zeros_like(named)
            self.vectors_, self.bias_ = (
                self.vectors_ * level.abs()[:, None],
                self.bias_ * level.abs() - level.square() / 2,
            )
        self.named_ = self.named_.where(literal[self.named_.row])
        return self

    def learn(self, graph: HetGraph) -> None:
        docs, choices = graph["doc"], choices_of(graph)
        vectors, points = leaf_vectors(graph, self.ancestors, self.relatives), sigma_points(docs.h)
        shared = self.fit_classes(graph, vectors, points)._shared(graph, choices)
        if (unnamed := unnamed_leaves(graph)).any():
            logit = self._raw(docs.h, shared, choices).masked_fill_(choices.each(unnamed), -torch.inf)
            best = logit.amax(1)[present(docs.h)]
            self.bias_ = self.bias_.where(~unnamed, best.kthvalue(max(1, len(best) // len(vectors))).values)
        self.vectors_, self.bias_ = self.vectors_ - self.vectors_.mean(0), self.bias_ - self.bias_.mean()
        literal = shared.square().sum(1).mean() / len(vectors)
        self.spread_ = (spread(points @ self.vectors_.T + self.bias_).square() + literal).sqrt()
        docs.logit = choices.contrasts(self._raw(docs.h, shared, choices)) / self.spread_

    def attach(self, graph: HetGraph) -> None:
        docs, choices = graph["doc"], choices_of(graph)
        docs.logit = choices.contrasts(self._raw(docs.h, self._shared(graph, choices), choices)) / self.spread_

    def _shared(self, graph: HetGraph, choices: Choices) -> Tensor:
        return self.words * choices.through(self.tfidf_(graph), self.named_.T)

    def _raw(self, h: Tensor, shared: Tensor, choices: Choices) -> Tensor:
        return choices.products(h, self.vectors_) + choices.each(self.bias_) + shared


class Smooth(Operator):
    """Mix each document's `doc.logit` with the mean of its neighbours in `doc similar doc`.

    Args:
        share: How much of the result comes from the neighbours, from 0 to 1.

    Example:
        >>> import hetnet
        >>> graph = hetnet.Auto().fit(hetnet.read(["A rye loaf", "A late goal"], labels="food,sport")).graph_
        >>> hetnet.ops.Smooth(share=0.2)(graph)["doc"].logit.argmax(1).tolist()
        [0, 1]
    """

    share: float = FITTED.smoothing

    bounds: ClassVar = {"share": (0, 1)}
    reads = (("doc", "h"), ("doc", "logit"), SIMILAR)
    optional_reads = (CANDIDATES,)
    writes = (("doc", "logit"),)

    def learn(self, graph: HetGraph) -> None:
        docs, choices = graph["doc"], choices_of(graph)
        self.logit_ = choices.scores_table(docs.logit)
        self.similar_ = Relation(edge=SIMILAR).fit(graph, present(docs.h))
        docs.logit = blend(docs.logit, *self.similar_.among_fitted(self.logit_, choices), self.share)

    def attach(self, graph: HetGraph) -> None:
        docs = graph["doc"]
        docs.logit = blend(docs.logit, *self.similar_.from_new(graph, self.logit_, choices_of(graph)), self.share)
