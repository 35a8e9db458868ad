"""First scores for a class that takes whatever the others leave."""

import torch
from torch import Tensor
from torch.nn import functional as F

from hetnet.graph.hetgraph import HetGraph
from hetnet.graph.keys import CANDIDATES
from hetnet.ops.base import Operator
from hetnet.ops.constants import FITTED
from hetnet.ops.maths import corpus_direction, evenly, present
from hetnet.ops.utils.hierarchy import have_rest, leaf_vectors, top_catch_alls, unnamed_leaves
from hetnet.ops.utils.knn import nearest
from hetnet.ops.utils.score_layout import choices_of

SAMPLE, SAMPLE_SCORES = 4096, 1 << 24  # the most documents on which rivals are chosen, and the most scores
SAME_TOPIC = 0.5  # A subject whose scores correlate this much with a name's is no rival of it.


class MatchRest(Operator):
    """Score the leaves without a name, such as `other`, in `doc.logit`, by the subjects that the classes leave out.

    A few of `label.subjects` are chosen as rivals: those that fit the most documents better than any name does. An
    unnamed leaf leads where a rival beats the best name, or where `MatchNames` found that no name fits.

    Args:
        rivals: The number of rivals.
        margin: By how much it must lead, in units of the names' spread.

    Example:
        >>> import hetnet
        >>> graph = hetnet.Auto().fit(hetnet.read(["A rye loaf", "A late goal"], labels="food,other")).graph_
        >>> hetnet.ops.MatchRest()(graph)["doc"].logit.argmax(1).tolist()
        [0, 1]
    """

    rivals: int = 3
    margin: float = FITTED.rest_margin

    reads = (("doc", "x"), ("doc", "h"), ("doc", "logit"), ("label", "x"))
    optional_reads = (CANDIDATES, ("label", "subjects"))
    writes = (("doc", "logit"),)

    def learn(self, graph: HetGraph) -> None:
        self.unnamed_, self.rivals_ = unnamed_leaves(graph), None
        self.idle_ = top_catch_alls(graph) & have_rest(graph)
        if self.unnamed_.any() and "subjects" in graph["label"]:
            docs, subjects = graph["doc"], graph["label"].subjects
            width, order = subjects.shape[1], docs.key.argsort()  # `Enrich` may have made the vectors longer.
            names = F.normalize(leaf_vectors(graph, FITTED.family)[~self.unnamed_, :width])
            size = max(min(SAMPLE, SAMPLE_SCORES // len(names)), 2)
            h = docs.h[evenly(order[present(docs.h)[order]], size), :width]
            scale = (h @ names.T).square().mean().sqrt().clamp_min(1e-6)
            self.names_, self.lead_ = names / scale, corpus_direction(docs.x)[:width]
            own, theirs = ((h + self.lead_) @ vectors.T / scale for vectors in (names, subjects))
            gains = (theirs - own.amax(1, keepdim=True)).clamp_min(0).sum(0)
            gains *= (_standardised(theirs).T @ _standardised(own)).amax(1) < SAME_TOPIC
            best = gains.topk(min(self.rivals, len(gains)))
            self.rivals_ = subjects[best.indices[best.values > 0]] / scale
        self.attach(graph)

    def attach(self, graph: HetGraph) -> None:
        if not self.unnamed_.any():
            return
        docs, choices = graph["doc"], choices_of(graph)
        rest, unnamed = docs.logit, choices.each(self.unnamed_)
        if self.rivals_ is not None:
            x, best = docs.h[:, : len(self.lead_)] + self.lead_, rest.masked_fill(unnamed, -torch.inf).amax(1, True)
            named = nearest(x, self.names_, 1)[0]
            rest = rest.minimum(best + 1 - named)  # A name that scores a whole spread above chance does fit.
            if len(self.rivals_):
                rest = rest.maximum(best + (x @ self.rivals_.T).amax(1, keepdim=True) - named)
        rest = rest.where(~choices.each(self.idle_), docs.logit.amin(1, keepdim=True) - 1)
        docs.logit = torch.where(unnamed, rest - self.margin, docs.logit)


def _standardised(scores: Tensor) -> Tensor:
    """Columns whose products are their correlations."""
    return F.normalize(scores - scores.mean(0), dim=0)
