"""How well each document fits the class it got, and "none of these" for those that don't."""

from torch import Tensor
from torch.nn import functional as F

from hetnet.graph.hetgraph import HetGraph
from hetnet.graph.keys import CANDIDATES, LABELLED, SIMILAR
from hetnet.ops.base import Operator
from hetnet.ops.maths import distinctive, evenly, finished, mean_of_present, present
from hetnet.ops.utils.aggregation import Relation
from hetnet.ops.utils.examples import with_examples
from hetnet.ops.utils.hierarchy import leaf_vectors, top_catch_alls
from hetnet.ops.utils.score_layout import choices_of, example_choices

HOPS, NEIGHBOUR_SHARE = 5, 0.85  # The fit is averaged over the neighbour graph, as in personalised PageRank.
COSINE_WEIGHT = 0.5  # of the plain cosine, beside the direction that distinguishes a class
LEAST_NEIGHBOURS = 3  # With fewer neighbours a document, none counts as an outlier.
OUTLIER_QUANTILE = 0.25  # Below this quantile of `doc.near`, a new document's fit is lowered.
FITTED_OUTLIER_FACTOR = 0.7  # lowers that threshold for the fitted documents
UNIT_QUANTILE = 0.75  # This quantile of the documents' fits is scaled to 1.
QUANTILE_DOCUMENTS = 100_000


class GaugeFit(Operator):
    """Write `doc.fit`: about 1 where a document resembles its class's name and examples, and 0 where it doesn't.

    Self-training confidently gives documents that belong to no class to the nearest one. This step therefore uses only
    the names and examples, and averages the result over `doc similar doc`.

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
        vectors, h = with_examples(graph, leaf_vectors(graph, 0.5)), choices.sigma_points(docs.h)
        self.real_ = ~top_catch_alls(graph) & present(vectors)
        vectors = F.normalize(vectors, dim=1) * self.real_[:, None]
        apart = distinctive(vectors) if self.real_.sum() > 1 else vectors
        apart = apart / (h @ apart.T).square().mean(0).sqrt().clamp_min(1e-6)[:, None]
        scale = COSINE_WEIGHT / (h @ vectors[self.real_].T).square().mean().sqrt().clamp_min(1e-6)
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
        self.typical_ = evenly(fit[known], QUANTILE_DOCUMENTS).quantile(UNIT_QUANTILE).clamp_min(1e-3)
        linked = graph[SIMILAR].num_edges > LEAST_NEIGHBOURS * len(own)
        self.near_ = evenly(docs.near[known], QUANTILE_DOCUMENTS).quantile(OUTLIER_QUANTILE) * linked
        self._finish(graph, fit, FITTED_OUTLIER_FACTOR * self.near_)

    def attach(self, graph: HetGraph) -> None:
        self._finish(graph, _mixed(self._own(graph), *self.similar_.from_new(graph, self.fit_)), self.near_)

    def _finish(self, graph: HetGraph, fit: Tensor, near: Tensor) -> None:
        """Scale the fit, and lower it for an outlier, whose distant neighbours say little about it."""
        docs = graph["doc"]
        docs.fit = fit[:, 0] / self.typical_ * ((docs.near + 1e-6) / (near + 1e-6)).clamp_max(1) ** 2

    def _own(self, graph: HetGraph) -> Tensor:
        docs, choices = graph["doc"], choices_of(graph)
        sharp = F.normalize((docs.score * choices.each(self.real_)).square(), p=1, dim=1)
        return (sharp * (choices.products(docs.h, self.vectors_) + choices.each(self.bias_))).sum(1, keepdim=True)


class Reject(Operator):
    """Give a top-level catch-all class the probability sigmoid(steepness * (threshold - `doc.fit`)).

    Args:
        threshold: The fit at which that probability is a half.
        steepness: The slope of its log-odds.

    Example:
        >>> import hetnet
        >>> graph = hetnet.Auto().fit(hetnet.read(["Rye", "Goal"], labels="food,sport", allow_none=True)).graph_
        >>> hetnet.ops.Reject(threshold=9)(graph)["doc"].score.argmax(1).tolist()  # none of these
        [2, 2]
    """

    threshold: float = 0.52
    steepness: float = 7.0

    reads = (("doc", "score"), ("doc", "fit"))
    optional_reads = (CANDIDATES, LABELLED)
    writes = (("doc", "score"),)

    def attach(self, graph: HetGraph) -> None:
        docs, catch_alls = graph["doc"], top_catch_alls(graph)
        if catch_alls.any():
            none = (self.steepness * (self.threshold - docs.fit)).sigmoid()[:, None]
            choices = choices_of(graph)
            score = (1 - none) * docs.score + none * choices.each(catch_alls / catch_alls.sum())
            docs.score = finished(graph, score, present(docs.score), example_choices(graph, choices))


def _mixed(own: Tensor, mean: Tensor, support: Tensor) -> Tensor:
    return own.lerp(mean, NEIGHBOUR_SHARE * support.clamp_max(1))
