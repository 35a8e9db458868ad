"""Whether a document belongs to any class at all."""

import torch
from torch import Tensor
from torch.nn import functional as F

from hetnet.graph.hetgraph import HetGraph
from hetnet.graph.keys import CANDIDATES, LABELLED, SIMILAR, WEAK
from hetnet.ops.base import Operator
from hetnet.ops.constants import FITTED
from hetnet.ops.maths import (
    corpus_direction,
    distinctive,
    evenly,
    exceeds,
    finished,
    present,
    sigma_points,
    without_direction,
)
from hetnet.ops.utils.aggregation import Relation
from hetnet.ops.utils.examples import have_labels, with_examples
from hetnet.ops.utils.hierarchy import have_rest, leaf_vectors, top_catch_alls
from hetnet.ops.utils.score_layout import choices_of, example_choices

HOPS, NEIGHBOUR_SHARE = 5, 0.85  # The fit is averaged over the neighbour graph, as in personalised PageRank.
LEAST_NEIGHBOURS = 3  # With fewer neighbours a document, none counts as an outlier.
QUANTILE_DOCUMENTS = 100_000


class GaugeFit(Operator):
    """Write `doc.fit`: about 1 where a document resembles its class's name and examples, and 0 where it doesn't.

    Self-training confidently gives documents that belong to no class to the nearest one. This step therefore uses only
    the names and examples, and averages the result over `doc similar doc`. Where a class such as `other`
    takes those documents, every fit is 1.

    Example:
        >>> import hetnet
        >>> graph = hetnet.Auto().fit(hetnet.read(["A rye loaf", "A late goal"], labels="food,sport")).graph_
        >>> hetnet.ops.GaugeFit()(graph)["doc"].fit.shape
        torch.Size([2])
    """

    reads = (*(("doc", name) for name in ("x", "h", "near", "score")), ("label", "x"), SIMILAR, LABELLED)
    optional_reads = (CANDIDATES,)
    writes = (("doc", "fit"),)

    def learn(self, graph: HetGraph) -> None:
        docs, known, choices = graph["doc"], present(graph["doc"].h), choices_of(graph)
        vectors, h = with_examples(graph, leaf_vectors(graph, FITTED.family)), sigma_points(docs.h)
        self.judged_ = not have_rest(graph)
        self.real_ = ~top_catch_alls(graph) & present(vectors)
        vectors = F.normalize(vectors, dim=1) * self.real_[:, None]
        apart = distinctive(vectors) if self.real_.sum() > 1 else vectors
        apart = apart / (h @ apart.T).square().mean(0).sqrt().clamp_min(1e-6)[:, None]
        scale = 1 / (h @ vectors[self.real_].T).square().mean().sqrt().clamp_min(1e-6)
        self.vectors_ = apart + scale * vectors
        # A large class is near the corpus's mean, so its documents are measured from the others'.
        score = docs.score * known[:, None]
        others = (docs.h.sum(0) - choices.table(score).T @ docs.h) / (known.sum() - choices.totals(score) + 1)[:, None]
        lead = scale * vectors @ corpus_direction(docs.x)
        lead = lead - (lead * self.real_).sum() / self.real_.sum().clamp_min(1)
        self.bias_ = lead - (others * apart).sum(1)
        self.similar_ = Relation(edge=SIMILAR).fit(graph, known)
        own = fit = self._own(graph)
        for _ in range(HOPS):
            self.fit_ = fit
            fit = _mixed(own, *self.similar_.among_fitted(fit))
        self.typical_ = evenly(fit[known], QUANTILE_DOCUMENTS).quantile(0.75).clamp_min(1e-3)
        linked = graph[SIMILAR].num_edges > LEAST_NEIGHBOURS * len(own)
        self.near_ = evenly(docs.near[known], QUANTILE_DOCUMENTS).quantile(0.25) * linked
        self._finish(graph, fit, torch.zeros_like(self.near_))  # Only a new document can be an outlier.

    def attach(self, graph: HetGraph) -> None:
        self._finish(graph, _mixed(self._own(graph), *self.similar_.from_new(graph, self.fit_)), self.near_)

    def _finish(self, graph: HetGraph, fit: Tensor, near: Tensor) -> None:
        """Scale the fit, and lower it for an outlier, whose distant neighbours say little about it."""
        docs = graph["doc"]
        docs.fit = fit[:, 0] / self.typical_ * ((docs.near + 1e-6) / (near + 1e-6)).clamp_max(1) ** 2
        if not self.judged_:
            docs.fit = torch.ones_like(docs.fit)

    def _own(self, graph: HetGraph) -> Tensor:
        docs, choices = graph["doc"], choices_of(graph)
        sharp = F.normalize((docs.score * choices.each(self.real_)).square(), p=1, dim=1)
        return (sharp * (choices.products(docs.h, self.vectors_) + choices.each(self.bias_))).sum(1, keepdim=True)


class GaugeRelevance(Operator):
    """Write `doc.relevance`: the probability that a text says something, and that its class concerns the corpus.

    A text says nothing if it lies over halfway from the corpus to the phrases in `label.non_answers`, and is closer to
    one of them than to any subject or its class's name. A class without examples or weak labels concerns the corpus if
    its name scores higher among its documents than the unrelated `label.subjects` do by chance. Without those
    attributes, the result is 1.

    Example:
        >>> import hetnet
        >>> graph = hetnet.Auto().fit(hetnet.read(["A rye loaf", "A goal", "No idea"], labels="food,sport")).graph_
        >>> (hetnet.ops.GaugeRelevance()(graph)["doc"].relevance > 0.5).tolist()
        [True, True, False]
    """

    reads = (("doc", "x"), ("doc", "score"), ("label", "x"), LABELLED)
    optional_reads = (CANDIDATES, WEAK, ("doc", "copies"), ("label", "subjects"), ("label", "non_answers"))
    writes = (("doc", "relevance"),)

    def learn(self, graph: HetGraph) -> None:
        docs, labels, choices = graph["doc"], graph["label"], choices_of(graph)
        self.classes_, self.empty_ = docs.score.new_ones(choices.count), None
        if "non_answers" in labels:
            width, weight = labels.non_answers.shape[1], present(docs.x) / docs.get("copies", 1)
            x, self.names_ = docs.x[:, :width], F.normalize(leaf_vectors(graph, FITTED.family)[:, :width])
            self.empty_ = F.normalize(labels.non_answers.mean(0), dim=0)
            self.usual_ = weight @ x @ self.empty_ / weight.sum().clamp_min(1e-9)
            self.gap_ = (labels.non_answers.mean(0) @ self.empty_ - self.usual_).clamp_min(1e-3)
            self.particular_ = without_direction(labels.non_answers, self.empty_)
            self.subjects_ = labels.get("subjects", self.names_[:1])
            if "subjects" in labels:
                score = docs.score * weight[:, None]
                sizes, sums = choices.totals(score), choices.table(score).T @ x
                chance = (sigma_points(x) @ labels.subjects.T).square().mean().sqrt()
                own, named = (sums * self.names_).sum(1) / chance, present(self.names_)
                # A class is judged by its own documents and by all classes' together.
                standing = (own / sizes.clamp_min(1e-3) + own.sum() / (sizes * named).sum().clamp_min(1e-3)) / 2
                self.classes_ = exceeds(standing, 1).where(named & ~have_labels(graph), 1)
        self.attach(graph)

    def attach(self, graph: HetGraph) -> None:
        docs, best = graph["doc"], choices_of(graph).best(graph["doc"].score)
        docs.relevance = self.classes_[best]
        if self.empty_ is not None:
            x = docs.x[:, : len(self.empty_)]
            says_nothing = exceeds((x @ self.empty_ - self.usual_) / self.gap_, 0.5)
            # Any short text lies that way, so what is particular to it decides.
            rows = (says_nothing > 1e-3).nonzero()[:, 0]
            x = without_direction(x[rows], self.empty_)
            topical = torch.cat([x @ self.subjects_.T, (x * self.names_[best[rows]]).sum(1, keepdim=True)], 1).amax(1)
            says_nothing[rows] *= (x @ self.particular_.T).amax(1) > topical
            docs.relevance = docs.relevance * (1 - says_nothing)


class Reject(Operator):
    """Give a top-level catch-all class the probability sigmoid(steepness * (threshold - `doc.fit`)).

    It also gets what `doc.relevance` leaves. Without a catch-all, that part is spread evenly over the leaves.

    Args:
        threshold: The fit at which that probability is a half.
        steepness: The slope of its log-odds.

    Example:
        >>> import hetnet
        >>> graph = hetnet.Auto().fit(hetnet.read(["Rye", "Goal"], labels="food,sport", allow_none=True)).graph_
        >>> hetnet.ops.Reject(threshold=9)(graph)["doc"].score.argmax(1).tolist()  # none of these
        [2, 2]
    """

    threshold: float = FITTED.least_fit
    steepness: float = 7.0

    reads = (("doc", "score"), ("doc", "fit"))
    optional_reads = (CANDIDATES, LABELLED, ("doc", "relevance"))
    writes = (("doc", "score"),)

    def attach(self, graph: HetGraph) -> None:
        docs, catch_alls, choices = graph["doc"], top_catch_alls(graph), choices_of(graph)
        belongs, rest = docs.get("relevance", docs.score.new_ones(1))[:, None], 1 / docs.score.shape[1]
        if catch_alls.any():
            belongs = belongs * (self.steepness * (docs.fit - self.threshold)).sigmoid()[:, None]
            rest = choices.each(catch_alls / catch_alls.sum())
        else:
            belongs = belongs.clamp_min(1e-3)  # so that the order of the leaves stays
        score = belongs * docs.score + (1 - belongs) * rest
        docs.score = finished(graph, score, present(docs.score), example_choices(graph, choices))


def _mixed(own: Tensor, mean: Tensor, support: Tensor) -> Tensor:
    return own.lerp(mean, NEIGHBOUR_SHARE * support.clamp_max(1))
