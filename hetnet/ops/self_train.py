"""Refit cheap classifiers on their own labels, and let the graph's edges vote."""

from collections.abc import Callable, Sequence

from torch import Tensor

from hetnet.graph.hetgraph import LABELLED, SIMILAR, HetGraph
from hetnet.ops.base import Key, Operator
from hetnet.ops.maths import contrasts, example_leaves, present, restricted, spread
from hetnet.ops.relations import Relation, relations
from hetnet.ops.voters import Discriminant, Voter, WordCentroids
from hetnet.runtime import progress

Gather = Callable[[Relation, Tensor], tuple[Tensor, Tensor]]

# Scores of unit spread are multiplied by these to give the soft labels of the first round and the rest.
FIRST_SHARPNESS, SHARPNESS = 6, 3
SOFTNESS = 0.5  # the result is less sharp than the labels that were trained on
EXAMPLE_WEIGHT = 10  # in documents
PRIOR_VOTES = 1  # votes for the classes' usual shares that every document starts with
FEW = 2  # documents a class at which the voters count half


class SelfTrain(Operator):
    """Turn `doc.logit` into `doc.score`, the probability of each leaf.

    Each round refits the voters on the current probabilities and adds their scores to the first
    ones, which keeps the classes from drifting. The sum is smoothed over `doc similar doc`. Then
    the other documents of each metadata value and link vote, with a weight that follows how well
    their votes agree with what the text alone says.

    Args:
        voters: by default `Discriminant` and `WordCentroids`.
        rounds: how often they are refitted.
        anchor: the weight of the first scores.
        smoothing: the share of a document's scores that comes from its neighbours.
        metadata: the weight of a relation's votes if they agree fully.
        priors: the power of a class's estimated share, from 0 (equal sizes) to 1.

    Attributes:
        usefulness_: for each edge type, by name, that agreement: from 0 (chance) to 1.
        changed_: for each round, the share of documents whose label changed.
    """

    voters: Sequence[Voter] = (Discriminant(), WordCentroids())
    rounds: int = 6
    anchor: float = 0.7
    smoothing: float = 0.3
    metadata: float = 1.4
    priors: float = 0.5

    writes = (("doc", "score"),)

    @property
    def reads(self) -> tuple[Key, ...]:  # type: ignore[override]
        """The first scores, the neighbours, the examples, and what the voters read."""
        return (("doc", "h"), ("doc", "logit"), SIMILAR, LABELLED, *(key for v in self.voters for key in v.reads))

    def learn(self, graph: HetGraph) -> None:
        first, informed = graph["doc"].logit, present(graph["doc"].h)
        rows, allowed = example_leaves(graph)
        weight = informed.float()[:, None]
        weight[rows] *= EXAMPLE_WEIGHT
        informed = informed.index_fill(0, rows, True)

        def probabilities(logit: Tensor) -> Tensor:
            return (logit.softmax(1) * informed[:, None]).index_copy_(0, rows, restricted(logit[rows], allowed))

        self.voters_ = [voter.clone() for voter in self.voters]
        refits = [voter.start(graph) for voter in self.voters_]
        self.similar_, *self.relations_ = relations(graph, informed, [SIMILAR]) + relations(graph, informed)
        # With a few documents a class, the voters would only learn those by heart.
        self.reliance_ = graph.num_docs / (graph.num_docs + FEW * first.shape[1])
        self.changed_: list[float] = []
        smoothed = self._smooth(first, first, Relation.among_fitted, 0.5)
        logit = FIRST_SHARPNESS * smoothed / spread(smoothed)
        if not self.rounds:  # one pass for the edges' votes, with the voters silent
            self.voters_, refits = [], []
        with progress("Self-training", self.rounds, "round") as bar:
            for _ in range(self.rounds or 1):
                self.votes_ = probabilities(logit)
                self.shares_ = (self.votes_.sum(0) + 1) / (self.votes_.sum() + first.shape[1])
                scores = [refit(self.votes_ * weight) for refit in refits]
                self.spreads_ = [spread(score) for score in scores]
                self.own_ = self._combine(first, scores)
                text = self._smooth(self.own_, self.own_, Relation.among_fitted, self.smoothing)
                self.spread_ = spread(text)
                gathered = [relation.among_fitted(self.votes_) for relation in self.relations_]
                belief = probabilities(SHARPNESS * text / self.spread_)
                self.usefulness_ = {
                    " ".join(relation.edge): _agreement(belief, mean, support * informed[:, None])
                    for relation, (mean, support) in zip(self.relations_, gathered, strict=True)
                }
                logit, before = self._vote(text, gathered), logit
                self.changed_.append(float((logit.argmax(1) != before.argmax(1)).float().mean()))
                bar.update()
        graph["doc"].score = probabilities(SOFTNESS * logit)

    def attach(self, graph: HetGraph) -> None:
        def gather(relation: Relation, values: Tensor) -> tuple[Tensor, Tensor]:
            return relation.from_new(graph, values)

        own = self._combine(graph["doc"].logit, [voter.score(graph) for voter in self.voters_])
        text = self._smooth(own, self.own_, gather, self.smoothing)
        logit = self._vote(text, [gather(relation, self.votes_) for relation in self.relations_])
        graph["doc"].score = (SOFTNESS * logit).softmax(1) * present(graph["doc"].h)[:, None]

    def _combine(self, first: Tensor, scores: list[Tensor]) -> Tensor:
        total = self.anchor * first
        for voter, score, size in zip(self.voters_, scores, self.spreads_, strict=True):
            total = total + (self.reliance_ * voter.weight / size) * score
        return contrasts(total)

    def _smooth(self, own: Tensor, fitted: Tensor, gather: Gather, share: float) -> Tensor:
        mean, support = gather(self.similar_, fitted)
        return own.lerp(mean, share * support / (support + 1))

    def _vote(self, text: Tensor, gathered: list[tuple[Tensor, Tensor]]) -> Tensor:
        logit = (SHARPNESS / self.spread_) * text + self.priors * self.shares_.log()
        for useful, (mean, support) in zip(self.usefulness_.values(), gathered, strict=True):
            odds = (support * mean.clamp_min(0) / self.shares_ + PRIOR_VOTES) / (support + PRIOR_VOTES)
            logit += self.metadata * useful * odds.log()
        return logit


def _agreement(own: Tensor, others: Tensor, support: Tensor) -> float:
    """The slope of the others' probabilities on a document's own, where there are any others."""
    weight = support / (support + 0.5)
    own = own - (weight * own).sum(0) / weight.sum().clamp_min(1e-9)
    return float(((weight * own * others).sum() / ((weight * own * own).sum() + 1)).clamp(0, 1))
