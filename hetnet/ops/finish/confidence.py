"""How sure each label is, without gold labels: calibration, the fit to its class, and rejection."""

import math

import torch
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

# For `Calibrate`: the log-odds that a label is right, by logistic regression on the benchmark corpora and resamples.
OWN, OWN_KEPT, OWN_NEAR = 0.89, 0.44, 0.21  # times the inverse sinh of its own log-odds: alone, and times the below
CLASSES = -0.16  # the power of the number of classes that scales those three
KEPT, NEAR = 0.18, 0.71  # times the log-odds of the two agreements
SIZE = 0.4  # times the logarithm of its class's size over the mean: small classes are more often wrong
EXAMPLES = 0.15  # times the logarithm of one more than the examples a class
INTERCEPT = -1.94
LEAST_SLOPE = 0.3
USUAL, PSEUDO_COUNT = 0.8, 5  # an agreement starts as if that share of so many had agreed
POWERS, NEWTON_STEPS = (0.05, 3.0), 6

# For `GaugeFit`:
HOPS, NEIGHBOUR_SHARE = 5, 0.85  # The fit is averaged over the neighbour graph, as in personalised PageRank.
COSINE_WEIGHT = 0.5  # of the plain cosine, beside the direction that distinguishes a class
LEAST_NEIGHBOURS = 3  # With fewer neighbours a document, none counts as an outlier.
OUTLIER_QUANTILE = 0.25  # Below this quantile of `doc.near`, a new document's fit is lowered.
FITTED_OUTLIER_FACTOR = 0.7  # lowers that threshold for the fitted documents
UNIT_QUANTILE = 0.75  # This quantile of the documents' fits is scaled to 1.
QUANTILE_DOCUMENTS = 100_000


class Calibrate(Operator):
    """Calibrate `doc.score` with a temperature for each document, which changes no label and needs no gold labels.

    Most labels are right if self-training kept most of those in `doc.logit`, and if similar documents got the same one.
    A logistic regression on these two agreements, the document's margin and its class's size gives the confidence.

    Attributes:
        agreement_: The share of documents that kept their first label.
        coherence_: The share of `doc similar doc` edges that stay within a class.

    Example:
        >>> import hetnet
        >>> graph = hetnet.Auto().fit(hetnet.read(["A rye loaf", "A late goal"], labels="food,sport")).graph_
        >>> hetnet.ops.Calibrate()(graph)["doc"].score.argmax(1).tolist()
        [0, 1]
    """

    reads = (("doc", "logit"), ("doc", "score"), SIMILAR, LABELLED)
    optional_reads = (CANDIDATES,)
    writes = (("doc", "score"),)

    def learn(self, graph: HetGraph) -> None:
        docs, similar, choices = graph["doc"], graph.matrix(SIMILAR), choices_of(graph)
        known, label, used = present(docs.score), choices.best(docs.score), choices.totals(docs.score) > 0
        kept = (label == choices.best(docs.logit.where(choices.each(used), -torch.inf)))[known]
        self.agreement_, self.coherence_ = _share(kept), _share(label[similar.row] == label[similar.col])
        classes = max(int(used.sum()), 1)
        kept_odds, near_odds = _log_odds(self.agreement_), _log_odds(self.coherence_)
        sizes = (label[known].bincount(minlength=len(used)) + 1) / (int(known.sum()) + classes) * classes
        examples = math.log1p(graph[LABELLED].num_edges / classes)
        self.powers_ = POWERS
        self.slope_ = max(OWN + OWN_KEPT * kept_odds + OWN_NEAR * near_odds, LEAST_SLOPE) * classes**CLASSES
        self.intercepts_ = SIZE * sizes.log() + KEPT * kept_odds + NEAR * near_odds + EXAMPLES * examples + INTERCEPT
        self.attach(graph)

    def attach(self, graph: HetGraph) -> None:
        score, choices = graph["doc"].score, choices_of(graph)
        best, column = score.max(1, keepdim=True)
        gaps = (score / best.clamp_min(1e-30)).log_().scatter_(1, column, -torch.inf).clamp_(min=-1e4)
        intercepts = self.intercepts_.expand(choices.count)[choices.best(score), None]
        wanted = self.slope_ * (-gaps.logsumexp(1, keepdim=True)).asinh() + intercepts
        power = torch.ones_like(best)
        for _ in range(NEWTON_STEPS):  # Newton's method on the best leaf's log-odds, which are concave in the power
            scaled = power * gaps
            slope = -(scaled.softmax(1) * gaps).sum(1, keepdim=True)
            power = (power + (wanted + scaled.logsumexp(1, keepdim=True)) / slope.clamp_min(1e-3)).clamp(*self.powers_)
        graph["doc"].score = F.normalize(score**power, p=1, dim=1)


def _share(agrees: Tensor) -> float:
    return (int(agrees.sum()) + USUAL * PSEUDO_COUNT) / (len(agrees) + PSEUDO_COUNT)


def _log_odds(share: float) -> float:
    return math.log((share + 0.005) / (1.005 - share))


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
