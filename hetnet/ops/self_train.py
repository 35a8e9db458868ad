"""Refit cheap classifiers on their own labels, and let the graph's edges vote."""

import math
from collections.abc import Sequence
from typing import ClassVar

import torch
from torch import Tensor

from hetnet.graph.hetgraph import LABELLED, SIMILAR, HetGraph
from hetnet.ops.base import Key, Operator
from hetnet.ops.correction import Correction, reliance
from hetnet.ops.maths import contrasts, example_leaves, present, restricted, spread
from hetnet.ops.relations import blend, relations
from hetnet.ops.voters import Discriminant, Voter, WordCentroids
from hetnet.runtime import progress

Gathered = tuple[Tensor, Tensor]  # the others' mean, and how much stands behind it

FIRST_SHARPNESS = 3.2  # from first scores of unit spread to the first soft labels
FIRST_SMOOTHING = 0.25
GAIN = 0.22  # scores grow with this power of the number of classes' logarithm
FEW = 3.7  # documents a class at which the voters count half
EARLY = 0.43  # how much the voters count in the first round, if in the last it is 1
NULL = 0.27  # of a name's mean score among the other classes' documents, which is taken off
UNEVEN, SWITCH = 0.07, 1.7  # the divergence from equal sizes at which `skew` counts half, and how sharply
FLOOR, MOST_FLOOR = 0.01, 0.2  # added to each class's share, so that none dies out; and at most to all
EXAMPLE_SHARE = 0.006  # of an average class's documents, by which an example outweighs two documents
EXAMPLE_PRIOR = 0.4  # of the priors that examples are judged with, since they are seldom drawn at random


class SelfTrain(Operator):
    """Turn `doc.logit` into `doc.score`, the probability of each leaf.

    Each round refits the voters on the current probabilities and adds their scores to the first
    ones, which keeps the classes from drifting. Then the classes' sizes count, similar documents
    vote, and so do the other documents of each metadata value and link, with a weight that follows
    how well their votes agree with the text. Last, the examples correct what is still wrong.

    Args:
        voters: by default `Discriminant` and `WordCentroids`.
        rounds: how often they are refitted.
        anchor: the weight of the first scores.
        smoothing: the share of a document's scores that is replaced by its neighbours'.
        neighbours: the weight of the similar documents' votes.
        metadata: the weight of a relation's votes if they agree fully.
        neighbour_doubt, metadata_doubt: votes for the classes' usual shares that every document starts with.
        priors: the power of a class's estimated share while the classes are of about equal size.
        skew: what is added to that power once they clearly aren't. Small differences in size are
            mostly the names' fault and would feed on themselves; large ones are real.
        softness: how sharp the result is beside the labels that were trained on.
        catch_all: whether a catch-all takes part that has no description or example. See `Reject`.

    Attributes:
        usefulness_: for each edge type, by name, that agreement: from 0 (chance) to 1.
        changed_: for each round, the share of documents whose label changed.
    """

    voters: Sequence[Voter] = (Discriminant(), WordCentroids())
    rounds: int = 8
    anchor: float = 1.55
    smoothing: float = 0.0
    neighbours: float = 0.21
    metadata: float = 1.3
    neighbour_doubt: float = 0.21
    metadata_doubt: float = 0.37
    priors: float = 0.45
    skew: float = 1.75
    softness: float = 0.35
    catch_all: bool = True

    bounds: ClassVar = dict.fromkeys(("neighbour_doubt", "metadata_doubt", "softness"), (0.01, math.inf))
    writes = (("doc", "score"),)

    @property
    def reads(self) -> tuple[Key, ...]:  # type: ignore[override]
        """The first scores, the neighbours, the examples, and what the voters read."""
        return (("doc", "h"), ("doc", "logit"), SIMILAR, LABELLED, *(key for v in self.voters for key in v.reads))

    def learn(self, graph: HetGraph) -> None:
        first, h = graph["doc"].logit, graph["doc"].h
        size, classes = first.shape
        rows, allowed = example_leaves(graph)
        weight = present(h).float()[:, None]
        weight[rows] *= 1 + reliance(len(rows)) * (1 + EXAMPLE_SHARE * size / classes)
        informed = present(h).index_fill(0, rows, True)
        self.closed_ = self._closed(graph, allowed)

        def probabilities(logit: Tensor) -> Tensor:
            logit = logit.masked_fill(self.closed_, -torch.inf)
            return (logit.softmax(1) * informed[:, None]).index_copy_(0, rows, restricted(logit[rows], allowed))

        self.voters_ = [voter.clone() for voter in self.voters if self.rounds]  # else one pass for the edges' votes
        refits = [voter.start(graph) for voter in self.voters_]
        self.similar_, *self.relations_ = relations(graph, informed, [SIMILAR]) + relations(graph, informed)
        correction = Correction(linear=Correction.linear * float(graph["doc"].get("typical", 1)))
        self.correction_ = correction.start(h, rows, allowed) if len(rows) else None
        self.gain_ = math.log10(classes) ** GAIN
        self.changed_: list[float] = []
        smoothed = blend(first, *self.similar_.among_fitted(first), FIRST_SMOOTHING)
        logit = FIRST_SHARPNESS * smoothed / spread(smoothed)
        with progress("Self-training", self.rounds, "round") as bar:
            for growth in torch.linspace(1, EARLY, self.rounds or 1).flip(0).tolist():
                self.votes_ = probabilities(logit)
                self.shares_ = (self.votes_.sum(0) + 1) / (self.votes_.sum() + classes)
                scores = [refit(self.votes_ * weight) for refit in refits]
                # With a few documents a class, the voters would only learn those by heart.
                trust = growth * size / (size + FEW * classes)
                self.scales_ = [trust * voter.scale(score) for voter, score in zip(self.voters_, scores, strict=True)]
                text = self._combine(first, scores)
                self.own_ = text if self.smoothing else None
                if self.own_ is not None:
                    text = blend(text, *self.similar_.among_fitted(self.own_), self.smoothing)
                others = informed[:, None].float() - self.votes_
                null = -self.gain_ * self.anchor * NULL * (others * first).sum(0) / (others.sum(0) + 1)
                prior = self._prior()
                self.offset_ = null + prior
                similar, *gathered = (edge.among_fitted(self.votes_) for edge in (self.similar_, *self.relations_))
                belief = probabilities(self.gain_ * text + null) if gathered else text
                self.usefulness_ = {
                    " ".join(relation.edge): agreement(belief, mean, support * informed[:, None])
                    for relation, (mean, support) in zip(self.relations_, gathered, strict=True)
                }
                logit, before = self._vote(text, similar, gathered), logit
                if self.correction_:
                    logit += self.correction_.refit(logit - (1 - EXAMPLE_PRIOR) * prior)
                self.changed_.append(float((logit.argmax(1) != before.argmax(1)).float().mean()))
                bar.update()
        if self.correction_:
            self.correction_.finish()
        graph["doc"].score = probabilities(self.softness * logit)

    def attach(self, graph: HetGraph) -> None:
        docs = graph["doc"]
        text = self._combine(docs.logit, [voter.score(graph) for voter in self.voters_])
        if self.own_ is not None:
            text = blend(text, *self.similar_.from_new(graph, self.own_), self.smoothing)
        similar, *gathered = (edge.from_new(graph, self.votes_) for edge in (self.similar_, *self.relations_))
        logit = self._vote(text, similar, gathered)
        if self.correction_:
            logit += self.correction_(docs.h)
        logit = logit.masked_fill(self.closed_, -torch.inf)
        docs.score = (self.softness * logit).softmax(1) * present(docs.h)[:, None]

    def log_odds(self, mean: Tensor, support: Tensor, doubt: float) -> Tensor:
        """How much likelier than usual some documents' votes make each leaf, in logarithms."""
        return ((support * mean.clamp_min(0) / self.shares_ + doubt) / (support + doubt)).log()

    def _closed(self, graph: HetGraph, allowed: Tensor) -> Tensor:
        """The leaves that take no part."""
        labels = (graph.taxonomy.labels[leaf] for leaf in graph.taxonomy.leaves)
        bare = [c.catch_all and not (self.catch_all or c.parents or c.keywords or c.description) for c in labels]
        closed = torch.tensor(bare, device=graph.device) & ~allowed.any(0)
        return closed & ~closed.all()

    def _prior(self) -> Tensor:
        shares = self.shares_[~self.closed_] / self.shares_[~self.closed_].sum()
        divergence = 2 * (shares * (shares * len(shares)).log()).sum() / max(math.log10(len(shares)), 0.6)
        uneven = 1 / (1 + (UNEVEN / divergence.clamp_min(1e-6)) ** SWITCH)
        return (self.priors + self.skew * uneven) * (self.shares_ + min(FLOOR, MOST_FLOOR / len(shares))).log()

    def _combine(self, first: Tensor, scores: list[Tensor]) -> Tensor:
        total = self.anchor * first
        for score, scale in zip(scores, self.scales_, strict=True):
            total = total + scale * score
        return contrasts(total)

    def _vote(self, text: Tensor, similar: Gathered, gathered: list[Gathered]) -> Tensor:
        logit = self.gain_ * text + self.offset_ + self.neighbours * self.log_odds(*similar, self.neighbour_doubt)
        for useful, votes in zip(self.usefulness_.values(), gathered, strict=True):
            logit += self.metadata * useful * self.log_odds(*votes, self.metadata_doubt)
        return logit


def agreement(own: Tensor, others: Tensor, support: Tensor) -> float:
    """The slope of the others' probabilities on a document's own, where there are any others."""
    weight = support / (support + 0.5)
    own = own - (weight * own).sum(0) / weight.sum().clamp_min(1e-9)
    return float(((weight * own * others).sum() / ((weight * own * own).sum() + 1)).clamp(0, 1))
