"""Weigh all the evidence about each document's class, and estimate each source again from the result."""

import math
from collections.abc import Callable, Sequence
from typing import ClassVar

import pandas as pd
import torch
from torch import Tensor

from hetnet.graph.hetgraph import HetGraph
from hetnet.graph.keys import ACCURACY, LABELLED, LINK_EDGES, METADATA_EDGES, SIMILAR, WEAK, WEIGHED, Key
from hetnet.graph.sparse import Sparse
from hetnet.ops.base import Operator
from hetnet.ops.constants import FITTED
from hetnet.ops.maths import evenly, present, restricted, spread
from hetnet.ops.self_train.example_correction import Correction
from hetnet.ops.self_train.voters import Discriminant, Voter, WordCentroids, document_weights
from hetnet.ops.utils.aggregation import Relation, blend, relations
from hetnet.ops.utils.examples import have_examples
from hetnet.ops.utils.hierarchy import leaf_labels
from hetnet.ops.utils.labelled import WeakLabels, labelled_documents
from hetnet.ops.utils.score_layout import Choices, choices_of, example_choices
from hetnet.runtime import progress, release_memory

Gathered = tuple[Tensor, Tensor]  # the others' mean, and how much stands behind it

SPREAD_DOCUMENTS = 32_768  # the sample that tells the spread of the evidence
LEAST_SPREAD = 0.75


class SelfTrain(Operator):
    """Turn `doc.logit` into `doc.score`, the probability of each leaf, by self-training over the graph.

    Each round fits every source of evidence to the current soft labels, and adds them up: the class priors, the first
    scores, the voters, and the votes of similar documents and of those that share a metadata value or a link. Last, a
    kernel regression on the examples corrects the sum. The page on the model of evidence has the equations.

    Args:
        voters: The classifiers that are refitted. By default, `Discriminant` and `WordCentroids`.
        rounds: How often they are refitted.
        anchor: The weight of the first scores.
        smoothing: The share of a document's scores that is replaced by its neighbours' scores.
        neighbours: The weight of the similar documents' votes.
        metadata: The weight of an edge type's votes if its usefulness is 1.
        neighbour_doubt: The pseudo-count that shrinks the neighbours' votes towards the class priors.
        metadata_doubt: The same pseudo-count for the votes of metadata and links.
        correction: The prior variance of the examples' correction, if there are many.
        doubt, corpus_doubt: What is learned from the documents counts half if there are `doubt` for each class and
            `corpus_doubt` more.
        priors: The exponent of a class's estimated share.
        skew: Is added to that exponent as far as the classes differ in size.
        sharpness: The inverse temperature of the soft labels that the sources are fitted to.
        softness: The inverse temperature of the result.
        catch_all: Whether a catch-all class without a description or an example takes part. See `Reject`.

    Attributes:
        usefulness_: For each edge type, how well its votes agree with the text, from 0 (chance) to 1.
        changed_: For each round, the share of documents whose label changed.

    Example:
        >>> import hetnet
        >>> graph = hetnet.Auto().fit(hetnet.read(["A rye loaf", "A late goal"], labels="food,sport")).graph_
        >>> hetnet.ops.SelfTrain(rounds=2)(graph)["doc"].score.argmax(1).tolist()
        [0, 1]
    """

    voters: Sequence[Voter] = (Discriminant(), WordCentroids())
    rounds: int = 6
    anchor: float = FITTED.names
    smoothing: float = 0.0
    neighbours: float = FITTED.neighbours
    metadata: float = 1.0
    neighbour_doubt: float = 1.0
    metadata_doubt: float = 1.0
    correction: float = FITTED.correction
    doubt: float = FITTED.pseudo_count
    corpus_doubt: float = FITTED.corpus_doubt
    priors: float = FITTED.priors
    skew: float = 0.0
    sharpness: float = FITTED.sharpness
    softness: float = 1.0
    catch_all: bool = True

    bounds: ClassVar = dict.fromkeys(("neighbour_doubt", "metadata_doubt", "sharpness", "softness"), (0.01, math.inf))
    optional_reads = (
        *(("doc", name) for name in ("candidate", "typical", "copies", "earlier")),
        *WEIGHED,
        ("label", "level"),
        WEAK,
        *METADATA_EDGES,
        *LINK_EDGES,
    )
    writes = (("doc", "score"), ACCURACY)

    @property
    def reads(self) -> tuple[Key, ...]:
        return (("doc", "h"), ("doc", "logit"), SIMILAR, LABELLED, *(key for v in self.voters for key in v.reads))

    def learn(self, graph: HetGraph) -> None:
        docs, choices, weight = graph["doc"], choices_of(graph), document_weights(graph)
        rows, allowed = example_choices(graph, choices)
        informed = present(docs.h).index_fill(0, rows, True)
        labelled, weak = labelled_documents(graph, choices), docs.get("weak", 0)
        if "weak" in docs:
            informed |= present(weak)
        self.closed_ = self._closed(graph)

        def probabilities(logit: Tensor) -> Tensor:
            logit = self._opened(logit, choices)
            return logit.softmax(1).mul_(informed[:, None]).index_copy_(0, rows, restricted(logit[rows], allowed))

        self.voters_ = [voter.clone() for voter in self.voters if self.rounds]  # else one pass for the edges' votes
        refits = [voter.start(graph) for voter in self.voters_]
        self.similar_, *self.relations_ = relations(graph, informed, [SIMILAR]) + relations(graph, informed)
        variance = self.correction * labelled.plenty(self.doubt) if len(labelled) else 0
        self.correction_ = Correction(variance=variance) if variance else None
        if self.correction_:
            self.correction_.start(docs.h, labelled, choices, float(docs.get("typical", 1)))
        # If a document's own leaf scores d more than chance, at unit spread, then the log-odds are d times the scores.
        alone = float(docs.logit.amax(1)[informed].mean()) / self.sharpness
        # The other sources know little while there are few documents, and the first scores then stand alone. The steps
        # of a rating scale form no clusters, so only examples can teach those.
        size = float(labelled.weight.sum()) if "level" in graph["label"] else float(weight.sum())
        plenty = size / (size + self.doubt * choices.count + self.corpus_doubt + 1e-9)
        anchor = alone + (self.anchor - alone) * (plenty if refits else 0)
        self.changed_: list[float] = []
        self.usefulness_: dict[str, float] = {}
        logit = alone * docs.logit + weak
        with progress("Self-training", self.rounds, "round") as bar:
            for _ in range(self.rounds or 1):
                before, votes = logit.argmax(1), choices.pruned(probabilities(self.sharpness * logit))
                self.votes_ = choices.table(votes)
                self.shares_ = _shares(choices.totals(votes * weight))
                self.offset_ = plenty * self._prior()
                logit, scales = anchor * docs.logit, []
                for voter, refit in zip(self.voters_, refits, strict=True):
                    score = refit(votes * weight)
                    scales.append(plenty * voter.scale(score))
                    logit.addcmul_(score, scales[-1])
                    del score  # each of these is large
                # Beside faint evidence the priors would feed on themselves, until one class has all documents.
                gain = max(1, plenty * LEAST_SPREAD / float(spread(evenly(logit, SPREAD_DOCUMENTS))))
                self.anchor_, self.scales_, logit = gain * anchor, [gain * s for s in scales], logit.mul_(gain)
                self.own_ = choices.scores_table(choices.contrasts(logit)) if self.smoothing else None
                if self.own_ is not None:
                    logit = blend(logit, *self.similar_.among_fitted(self.own_, choices), self.smoothing)
                belief = (
                    probabilities(self.sharpness * (logit + choices.each(self.offset_))) if self.relations_ else votes
                )
                del votes

                def gather(relation: Relation, belief: Tensor = belief) -> Gathered:
                    mean, support = relation.among_fitted(self.votes_, choices)
                    if relation is not self.similar_:
                        useful = agreement(belief, mean, support * informed[:, None], choices, self.shares_)
                        self.usefulness_[" ".join(relation.edge)] = plenty * useful
                    return mean, support

                release_memory(graph.num_docs)
                logit = self._vote(logit, gather, choices)
                if self.correction_:
                    logit += self.correction_.refit(logit, self.shares_)
                logit += weak
                del gather, belief
                self.changed_.append(float((logit.argmax(1) != before).float().mean()))
                bar.update()
        if self.correction_:
            self.correction_.finish()
        docs.score = probabilities(self.softness * logit)
        if "weak" in docs:
            graph["labeller"].accuracy = WeakLabels(graph, choices).accuracy(docs.score)

    def attach(self, graph: HetGraph) -> None:
        docs, choices = graph["doc"], choices_of(graph)
        logit = self.anchor_ * docs.logit
        for voter, scale in zip(self.voters_, self.scales_, strict=True):
            logit += scale * voter.score(graph)
        if self.own_ is not None:
            logit = blend(logit, *self.similar_.from_new(graph, self.own_, choices), self.smoothing)
        logit = self._vote(logit, lambda relation: relation.from_new(graph, self.votes_, choices), choices)
        if self.correction_:
            logit += self.correction_(docs.h, choices)
        informed = present(docs.h)
        if "weak" in docs:
            logit += docs.weak
            informed |= present(docs.weak)
        docs.score = self._opened(self.softness * logit, choices).softmax(1) * informed[:, None]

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

    def _prior(self) -> Tensor:
        uneven = 1 + (self.shares_ * self.shares_.log()).sum() / math.log(max(len(self.shares_), 2))
        return (self.priors + self.skew * uneven) * self.shares_.log()

    def _vote(self, text: Tensor, gather: Callable[[Relation], Gathered], choices: Choices) -> Tensor:
        logit, shares = text + choices.each(self.offset_), choices.each(self.shares_)
        logit.add_(_log_odds(*gather(self.similar_), shares, self.neighbour_doubt), alpha=self.neighbours)
        for relation in self.relations_:
            odds = _log_odds(*gather(relation), shares, self.metadata_doubt)
            logit.add_(odds, alpha=self.metadata * self.usefulness_[" ".join(relation.edge)])
            del odds
        return logit


def _shares(sizes: Tensor) -> Tensor:
    return (sizes + 1) / (sizes.sum() + len(sizes))


def _log_odds(mean: Tensor, support: Tensor, shares: Tensor, pseudo_count: float) -> Tensor:
    """How much likelier than their usual shares some documents' votes make the leaves, in logarithms."""
    return mean.clamp_min(0).mul_(support).div_(shares).add_(pseudo_count).div_(support + pseudo_count).log_()


def agreement(own: Tensor, others: Tensor, support: Tensor, choices: Choices, shares: Tensor) -> float:
    """The slope of the others' probabilities on a document's own, where there are any others.

    The leaves' `shares` stand for the others' mean.
    """
    weight = support / (support + 1)
    weighted, total = weight * own, weight.sum().clamp_min(1e-9)
    sums = choices.totals(weighted)
    covariance = torch.einsum("dl,dl->d", weighted, others).sum() - sums @ shares
    variance = weighted.mul_(own).sum() - sums @ sums / total
    return float((covariance / (variance + 1)).clamp(0, 1))
