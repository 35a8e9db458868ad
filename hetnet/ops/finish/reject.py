"""How well each document fits the class it got, and "none of these" for those that don't."""

from torch import Tensor
from torch.nn import functional as F

from hetnet.graph.hetgraph import HetGraph
from hetnet.graph.keys import LABELLED, SIMILAR
from hetnet.ops.base import Operator
from hetnet.ops.maths import distinctive, evenly, finished, mean_of_present, present
from hetnet.ops.utils.aggregation import Relation
from hetnet.ops.utils.examples import with_examples
from hetnet.ops.utils.hierarchy import leaf_vectors, top_catch_alls
from hetnet.ops.utils.score_layout import choices_of, example_choices

HOPS, REACH = 5, 0.85  # over which the fit is averaged, and the neighbours' share in each
PLAIN = 0.5  # the weight of the plain cosine beside that of what sets a class apart
FEW = 3  # neighbours a document, below which none is lonely
LONELY = 0.25  # the quantile of `doc.near` below which a new document's fit falls
LONELY_FITTED = 0.7  # of that, for a fitted one: those of a missing class have each other for neighbours
TYPICAL = 0.75  # the quantile of the documents' fits that becomes 1
SAMPLE = 100_000


class GaugeFit(Operator):
    """Write `doc.fit`: about 1 where a document is like its class's name and examples, and 0 where it isn't.

    Self-training gives a group of documents that belongs to no class to the nearest one, with confidence.
    So this goes by what the user gave alone, and averages it over `doc similar doc`.
    """

    reads = (*(("doc", name) for name in ("x", "h", "near", "score")), ("label", "x"), SIMILAR, LABELLED)
    writes = (("doc", "fit"),)

    def learn(self, graph: HetGraph) -> None:
        docs, known, choices = graph["doc"], present(graph["doc"].h), choices_of(graph)
        vectors, h = with_examples(graph, leaf_vectors(graph, 0.5)), choices.stand_ins(docs.h)
        self.real_ = ~top_catch_alls(graph) & present(vectors)
        vectors = F.normalize(vectors, dim=1) * self.real_[:, None]
        apart = distinctive(vectors) if self.real_.sum() > 1 else vectors
        apart = apart / (h @ apart.T).square().mean(0).sqrt().clamp_min(1e-6)[:, None]
        scale = PLAIN / (h @ vectors[self.real_].T).square().mean().sqrt().clamp_min(1e-6)
        self.vectors_ = apart + scale * vectors
        # A large class is near the corpus's mean, so its documents are measured from the others'.
        score = docs.score * known[:, None]
        others = (docs.h.sum(0) - choices.table(score).T @ docs.h) / (known.sum() - choices.totals(score) + 1)[:, None]
        lead = scale * vectors @ mean_of_present(docs.x)
        lead = lead - (lead * self.real_).sum() / self.real_.sum().clamp_min(1)
        self.bias_ = lead - (others * apart).sum(1)
        self.similar_ = Relation(edge=SIMILAR).fit(graph, known)
        own = fit = self._own(graph)
        for _ in range(HOPS):
            self.fit_ = fit
            fit = _mixed(own, *self.similar_.among_fitted(fit))
        self.typical_ = evenly(fit[known], SAMPLE).quantile(TYPICAL).clamp_min(1e-3)
        # In a corpus too small for neighbours, nothing is lonely.
        self.near_ = evenly(docs.near[known], SAMPLE).quantile(LONELY) * (graph[SIMILAR].num_edges > FEW * len(own))
        self._finish(graph, fit, LONELY_FITTED * self.near_)

    def attach(self, graph: HetGraph) -> None:
        self._finish(graph, _mixed(self._own(graph), *self.similar_.from_new(graph, self.fit_)), self.near_)

    def _finish(self, graph: HetGraph, fit: Tensor, near: Tensor) -> None:
        """Distant neighbours can't vouch for a document."""
        docs = graph["doc"]
        docs.fit = fit[:, 0] / self.typical_ * ((docs.near + 1e-6) / (near + 1e-6)).clamp_max(1) ** 2

    def _own(self, graph: HetGraph) -> Tensor:
        docs, choices = graph["doc"], choices_of(graph)
        sharp = F.normalize((docs.score * choices.each(self.real_)).square(), p=1, dim=1)
        return (sharp * (choices.products(docs.h, self.vectors_) + choices.each(self.bias_))).sum(1, keepdim=True)


class Reject(Operator):
    """Give the top-level catch-all, if there is one, a probability that rises as `doc.fit` falls.

    Args:
        threshold: the fit at which that probability is a half.
        steepness: the slope of its log-odds.
    """

    threshold: float = 0.52
    steepness: float = 7.0

    reads = (("doc", "score"), ("doc", "fit"))
    writes = (("doc", "score"),)

    def attach(self, graph: HetGraph) -> None:
        docs, catch_alls = graph["doc"], top_catch_alls(graph)
        if catch_alls.any():
            none = (self.steepness * (self.threshold - docs.fit)).sigmoid()[:, None]
            choices = choices_of(graph)
            score = (1 - none) * docs.score + none * choices.each(catch_alls / catch_alls.sum())
            docs.score = finished(graph, score, present(docs.score), example_choices(graph, choices))


def _mixed(own: Tensor, mean: Tensor, support: Tensor) -> Tensor:
    return own.lerp(mean, REACH * support.clamp_max(1))
