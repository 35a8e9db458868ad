"""Refit cheap classifiers on their own labels, and let the graph's edges vote."""

import math
from collections.abc import Callable, Sequence
from typing import ClassVar

import pandas as pd
import torch
from torch import Tensor

from hetnet.graph.hetgraph import HetGraph
from hetnet.graph.keys import CANDIDATES, LABELLED, LINK_EDGES, METADATA_EDGES, SIMILAR, Key
from hetnet.graph.sparse import Sparse
from hetnet.ops.base import Operator
from hetnet.ops.maths import present, restricted, spread
from hetnet.ops.self_train.example_correction import Correction, SparseCorrection
from hetnet.ops.self_train.voters import Discriminant, Voter, WordCentroids
from hetnet.ops.utils.aggregation import Relation, blend, relations
from hetnet.ops.utils.examples import have_examples, reliance
from hetnet.ops.utils.hierarchy import leaf_labels
from hetnet.ops.utils.score_layout import EVERY, Candidates, Choices, choices_of, example_choices
from hetnet.runtime import progress, release_memory

Gathered = tuple[Tensor, Tensor]  # the others' mean, and how much stands behind it

FIRST_SHARPNESS = 3.2  # from first scores of unit spread to the first soft labels
FIRST_SMOOTHING = 0.25
SMOOTHED = 0.8  # about the spread of the first scores after that, where candidates don't tell it
GAIN = 0.22  # scores grow with this power of the number of classes' logarithm
FEW = 3.7  # documents a class at which the voters count half
# With very few, sizes and votes are mostly chance. Below so many a class these fade quickly:
SCARCE, SCARCER, SCARCEST = 6, 4, 1.5  # `skew` and the metadata's votes; the voters; `priors`
EARLY = 0.43  # how much the voters count in the first round, if in the last it is 1
NULL = 0.27  # of a name's mean score among the other classes' documents, which is taken off
UNEVEN, SWITCH = 0.07, 1.7  # the divergence from equal sizes at which `skew` counts half, and how sharply
FLOOR, MOST_FLOOR = 0.01, 0.2  # added to each class's share, so that none dies out; and at most to all
EXAMPLE_SHARE = 0.006  # of an average class's documents, by which an example outweighs two documents
EXAMPLE_PRIOR = 0.4  # of the priors that examples are judged with, since they are seldom drawn at random


class SelfTrain(Operator):
    """Turn `doc.logit` into `doc.score`, the probability of each leaf, by self-training over the graph.

    Each round refits the voters on the current probabilities and adds their scores to the first scores, which keeps
    the classes from drifting. It then adds the class priors, the votes of similar documents, and the votes of the
    documents that share a metadata value or a link. Last, a kernel regression on the examples corrects the result.

    Args:
        voters: The classifiers that are refitted. By default, `Discriminant` and `WordCentroids`.
        rounds: How often they are refitted.
        anchor: The weight of the first scores.
        smoothing: The share of a document's scores that is replaced by its neighbours' scores.
        neighbours: The weight of the similar documents' votes.
        metadata: The weight of an edge type's votes if its usefulness is 1.
        neighbour_doubt: The pseudo-count that shrinks the neighbours' votes towards the class priors.
        metadata_doubt: The same pseudo-count for the votes of metadata and links.
        priors: The exponent of a class's estimated share while the classes are of about equal size.
        skew: Is added to that exponent once they clearly aren't. Small differences in size are mostly the names' fault.
        softness: The inverse temperature of the result, relative to the soft labels that were trained on.
        catch_all: Whether a catch-all class without a description or an example takes part. See `Reject`.

    Attributes:
        usefulness_: For each edge type, how well its votes agree with the text, from 0 (chance) to 1, times
            n³ / (n³ + 6³) for n documents a class. That factor fades the votes out where classes are scarce.
        changed_: For each round, the share of documents whose label changed.

    Example:
        >>> import hetnet
        >>> graph = hetnet.Auto().fit(hetnet.read(["A rye loaf", "A late goal"], labels="food,sport")).graph_
        >>> hetnet.ops.SelfTrain(rounds=2)(graph)["doc"].score.argmax(1).tolist()
        [0, 1]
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
    optional_reads = (CANDIDATES, ("doc", "typical"), ("doc", "earlier"), *METADATA_EDGES, *LINK_EDGES)
    writes = (("doc", "score"),)

    @property
    def reads(self) -> tuple[Key, ...]:
        return (("doc", "h"), ("doc", "logit"), SIMILAR, LABELLED, *(key for v in self.voters for key in v.reads))

    def learn(self, graph: HetGraph) -> None:
        first, h, choices = graph["doc"].logit, graph["doc"].h, choices_of(graph)
        size, classes, every = len(first), choices.count, not isinstance(choices, Candidates)
        rows, allowed = example_choices(graph, choices)
        weight = present(h).float()[:, None]
        informed = weight[:, 0].bool().index_fill(0, rows, True)
        weight[rows] *= 1 + reliance(len(rows)) * (1 + EXAMPLE_SHARE * size / classes)
        self.closed_ = self._closed(graph)

        def probabilities(logit: Tensor) -> Tensor:
            logit = self._opened(logit, choices)
            return logit.softmax(1).mul_(informed[:, None]).index_copy_(0, rows, restricted(logit[rows], allowed))

        self.voters_ = [voter.clone() for voter in self.voters if self.rounds]  # else one pass for the edges' votes
        refits = [voter.start(graph) for voter in self.voters_]
        self.similar_, *self.relations_ = relations(graph, informed, [SIMILAR]) + relations(graph, informed)
        linear = Correction.linear * float(graph["doc"].get("typical", 1))
        plenty, enough, some = (_faded(size / classes, few) for few in (SCARCE, SCARCER, SCARCEST))
        covered = float(have_examples(graph)[~self.closed_].float().mean())
        covered **= 1 - _faded(size / classes, 2 * SCARCE)  # enough documents keep the other classes up
        correction = (Correction if every else SparseCorrection)(linear=linear, covered=covered)
        self.correction_ = correction.start(h, rows, allowed, choices) if len(rows) else None
        self.gain_ = math.log10(classes) ** GAIN
        self.changed_: list[float] = []
        self.usefulness_: dict[str, float] = {}
        logit = blend(first, *self.similar_.among_fitted(choices.scores_table(first), choices), FIRST_SMOOTHING)
        logit *= FIRST_SHARPNESS / (spread(logit) if every else SMOOTHED)
        with progress("Self-training", self.rounds, "round") as bar:
            for growth in torch.linspace(1, EARLY, self.rounds or 1).flip(0).tolist():
                before, votes = logit.argmax(1), choices.pruned(probabilities(logit))
                self.votes_, sizes = choices.table(votes), choices.totals(votes)
                self.shares_ = (sizes + 1) / (sizes.sum() + classes)
                # With a few documents a class, the voters would only learn those by heart.
                trust = enough * growth * size / (size + FEW * classes)
                logit, self.scales_ = self.anchor * first, []
                for voter, refit in zip(self.voters_, refits, strict=True):
                    score = refit(votes * weight)
                    self.scales_.append(trust * voter.scale(score))
                    logit.addcmul_(score, self.scales_[-1])
                    del score  # each of these is large
                logit = choices.contrasts(logit)
                self.own_ = choices.scores_table(logit) if self.smoothing else None
                if self.own_ is not None:
                    logit = blend(logit, *self.similar_.among_fitted(self.own_, choices), self.smoothing)
                null = -self.gain_ * self.anchor * NULL * _among_others(first, votes, informed, choices)
                prior = some * self._prior(plenty)
                self.offset_ = null + prior
                belief = probabilities(self.gain_ * logit + choices.each(null)) if self.relations_ else votes
                del votes

                def gather(relation: Relation, belief: Tensor = belief) -> Gathered:
                    mean, support = relation.among_fitted(self.votes_, choices)
                    if relation is not self.similar_:
                        useful = agreement(belief, mean, support * informed[:, None], choices, self.shares_)
                        self.usefulness_[" ".join(relation.edge)] = plenty * useful
                    return mean, support

                release_memory(size)
                logit = self._vote(logit, gather, choices)
                if self.correction_:
                    logit += self.correction_.refit(logit - (1 - EXAMPLE_PRIOR) * choices.each(prior))
                del gather, belief
                self.changed_.append(float((logit.argmax(1) != before).float().mean()))
                bar.update()
        if self.correction_:
            self.correction_.finish()
        graph["doc"].score = probabilities(self.softness * logit)

    def attach(self, graph: HetGraph) -> None:
        docs, choices = graph["doc"], choices_of(graph)
        logit = self.anchor * docs.logit
        for voter, scale in zip(self.voters_, self.scales_, strict=True):
            logit += scale * voter.score(graph)
        logit = choices.contrasts(logit)
        if self.own_ is not None:
            logit = blend(logit, *self.similar_.from_new(graph, self.own_, choices), self.smoothing)
        logit = self._vote(logit, lambda relation: relation.from_new(graph, self.votes_, choices), choices)
        if self.correction_:
            logit += self.correction_(docs.h, choices)
        docs.score = self._opened(self.softness * logit, choices).softmax(1) * present(docs.h)[:, None]

    def usefulness(self) -> dict[str, float]:
        return self.usefulness_

    def evidence(self, leaves: Tensor, node_type: str) -> tuple[pd.Index, Tensor] | None:
        if self.closed_[leaves].all() or (~self.closed_).sum() < 2:
            return None
        for relation, useful in zip(self.relations_, self.usefulness_.values(), strict=True):
            if relation.edge[2] == node_type != "doc":
                return relation.names_, self.metadata * useful * self._value_odds(relation, leaves)
        shares = self.shares_ * leaves / self.shares_[leaves].sum()
        return next(filter(None, (voter.evidence(shares, node_type) for voter in self.voters_)), None)

    def _value_odds(self, relation: Relation, leaves: Tensor) -> Tensor:
        """How strongly the votes of each metadata value's documents speak for these leaves."""
        votes = self.votes_
        if isinstance(votes, Tensor):
            row, place = (theirs := votes[:, leaves]).nonzero().T
            votes = Sparse(row, leaves.nonzero()[place, 0], theirs[row, place], (len(votes), len(leaves)))
        sums = relation.members_ @ votes.where(leaves[votes.col])
        support = relation.members_.sums()[sums.row, 0]
        odds = _log_odds(sums.weight / support, support, self.shares_[sums.col], self.metadata_doubt)
        # Among values of equal odds, the one with more documents says more about the class.
        return sums.weighted(odds * sums.weight / (support + 5)).sums()[:, 0]

    def _opened(self, logit: Tensor, choices: Choices) -> Tensor:
        return logit.masked_fill(choices.each(self.closed_), -torch.inf) if self.closed_.any() else logit

    def _closed(self, graph: HetGraph) -> Tensor:
        """The leaves that take no part."""
        labels = leaf_labels(graph)
        bare = [c.catch_all and not (self.catch_all or c.parents or c.keywords or c.description) for c in labels]
        closed = torch.tensor(bare, device=graph.device) & ~have_examples(graph)
        return closed & ~closed.all()

    def _prior(self, plenty: float) -> Tensor:
        shares = self.shares_[~self.closed_] / self.shares_[~self.closed_].sum()
        divergence = 2 * (shares * (shares * len(shares)).log()).sum() / max(math.log10(len(shares)), 0.6)
        uneven = plenty / (1 + (UNEVEN / divergence.clamp_min(1e-6)) ** SWITCH)
        return (self.priors + self.skew * uneven) * (self.shares_ + min(FLOOR, MOST_FLOOR / len(shares))).log()

    def _vote(self, text: Tensor, gather: Callable[[Relation], Gathered], choices: Choices) -> Tensor:
        logit, shares = self.gain_ * text + choices.each(self.offset_), choices.each(self.shares_)
        logit.add_(_log_odds(*gather(self.similar_), shares, self.neighbour_doubt), alpha=self.neighbours)
        for relation in self.relations_:
            odds = _log_odds(*gather(relation), shares, self.metadata_doubt)
            logit.add_(odds, alpha=self.metadata * self.usefulness_[" ".join(relation.edge)])
            del odds
        return logit


def _log_odds(mean: Tensor, support: Tensor, shares: Tensor, pseudo_count: float) -> Tensor:
    """How much likelier than their usual shares some documents' votes make the leaves, in logarithms."""
    return mean.clamp_min(0).mul_(support).div_(shares).add_(pseudo_count).div_(support + pseudo_count).log_()


def agreement(
    own: Tensor, others: Tensor, support: Tensor, choices: Choices = EVERY, shares: Tensor | None = None
) -> float:
    """The slope of the others' probabilities on a document's own, where there are any others.

    Candidates don't tell the others' mean, so the leaves' `shares` stand for it.
    """
    weight = support / (support + 0.5)
    weighted, total = weight * own, weight.sum().clamp_min(1e-9)
    sums = choices.totals(weighted)
    usual = shares if shares is not None and isinstance(choices, Candidates) else (weight * others).sum(0) / total
    covariance = torch.einsum("dl,dl->d", weighted, others).sum() - sums @ usual
    variance = weighted.mul_(own).sum() - sums @ sums / total
    return float((covariance / (variance + 1)).clamp(0, 1))


def _faded(documents: float, half: float) -> float:
    """From 0 to 1 as a class's documents pass `half`."""
    return 1 / (1 + (half / documents) ** 3)


def _among_others(first: Tensor, votes: Tensor, informed: Tensor, choices: Choices) -> Tensor:
    """Each leaf's mean first score among the other leaves' documents. Candidates alone don't tell it."""
    if isinstance(choices, Candidates):
        return first.new_zeros(choices.count)
    others = informed[:, None].float() - votes
    return (others * first).sum(0) / (others.sum(0) + 1)
