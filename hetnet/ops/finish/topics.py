"""How much of a document is about other classes than its best one."""

import torch
from torch.nn import functional as F

from hetnet.graph.hetgraph import HetGraph
from hetnet.graph.keys import CANDIDATES, SCORE
from hetnet.ops.base import Operator
from hetnet.ops.constants import FITTED
from hetnet.ops.maths import moments, present
from hetnet.ops.utils.hierarchy import leaf_vectors
from hetnet.ops.utils.score_layout import choices_of


class MixTopics(Operator):
    """Write `doc.mixture`: how much each leaf adds to a document, where its best leaf adds 1.

    Probabilities can't tell this, since they assume one class: a text that is two thirds about sport is sport beyond
    doubt. So `doc.h` is regressed, by generalised least squares, on the mean vectors of the best leaf and of each other
    leaf in turn. The result is the ratio of the two coefficients. `Decode` reads it for `multi_label`.

    Example:
        >>> import hetnet
        >>> graph = hetnet.Auto().fit(hetnet.read(["A rye loaf", "A late goal"], labels="food,sport")).graph_
        >>> hetnet.ops.MixTopics()(graph)["doc"].mixture.shape
        torch.Size([2, 2])
    """

    reads = (("doc", "h"), SCORE, ("label", "x"))
    optional_reads = (CANDIDATES,)
    writes = (("doc", "mixture"),)

    def learn(self, graph: HetGraph) -> None:
        docs, choices = graph["doc"], choices_of(graph)
        sums, names = choices.table(docs.score).T @ docs.h, leaf_vectors(graph, FITTED.family)
        names = F.normalize(names - names.mean(0)) * present(names)[:, None]
        # A class with few documents leans on its name.
        self.means_ = (sums + FITTED.pseudo_count * names) / (choices.totals(docs.score)[:, None] + FITTED.pseudo_count)
        covariance = moments(docs.h, present(docs.h).float()[:, None])[1]
        covariance.diagonal().add_(FITTED.shrinkage * covariance.diagonal().mean() + 1e-6)
        # With fewer documents than dimensions, the covariance is mostly chance.
        covariance.diagonal().add_(covariance.trace() / len(docs.h))
        self.whitened_ = torch.linalg.solve(covariance, self.means_.T).T.contiguous()
        self.attach(graph)

    def attach(self, graph: HetGraph) -> None:
        docs, choices = graph["doc"], choices_of(graph)
        column, best = docs.score.argmax(1, keepdim=True), self.means_[choices.best(docs.score)]
        along, across = choices.products(docs.h, self.whitened_), choices.products(best, self.whitened_)
        own, length = along.gather(1, column), across.gather(1, column)
        lengths = choices.each((self.means_ * self.whitened_).sum(1))
        first, second = own * lengths - along * across, along * length - own * across
        docs.mixture = (second / first.clamp_min(1e-9)).clamp_(0, 1).scatter_(1, column, 1)
