"""How far each source of weak labels can be believed, and what its labels then say."""

import itertools

import pandas as pd
import torch
from torch import Tensor
from torch.nn import functional as F

from hetnet.graph.hetgraph import HetGraph, positions
from hetnet.graph.keys import CANDIDATES, LABELLED, WEAK, WEIGHED
from hetnet.graph.sparse import Sparse
from hetnet.ops.base import Operator
from hetnet.ops.constants import FITTED
from hetnet.ops.maths import evenly, present, restricted
from hetnet.ops.utils.labelled import WeakLabels
from hetnet.ops.utils.names import meaningful_names
from hetnet.ops.utils.score_layout import Choices, choices_of, example_choices

JUDGED_LABELS = 20_000  # the sample from which the skills are estimated
EM_STEPS, FEW_LABELS = 50, 20
NAMES_WEIGHTS, OTHERS_WEIGHTS = (0, 0.5, 1, 2), (0, 4, 8, 16)  # whose likelihoods are compared


class WeighLabellers(Operator):
    """Estimate the skill of each source of weak labels, and write what its labels say to `doc.weak`.

    A source either knows a document's class, with the probability `skill_`, or draws from its own mix of labels. It is
    judged by `doc.logit`, by the examples, and by how well the other documents' labels predict each of its own. Nothing
    that has learned from a label takes part in judging that label. Without weak labels this step does nothing.

    Args:
        penalty: The ridge penalty of the regression that predicts a label from the others.

    Example:
        >>> import hetnet
        >>> graph = hetnet.read(["A rye loaf", "A late goal"], labels="food,sport", weak_labels={1: "sport"})
        >>> hetnet.ops.WeighLabellers()(hetnet.Auto().fit(graph).graph_)["doc"].weak.argmax(1).tolist()
        [0, 1]
    """

    penalty: float = FITTED.pseudo_count

    reads = (("doc", "h"), ("doc", "logit"), ("label", "x"), LABELLED)
    optional_reads = (WEAK, CANDIDATES)
    writes = WEIGHED

    def learn(self, graph: HetGraph) -> None:
        self.names_: pd.Index | None = None
        if WEAK not in graph.edge_types:
            return
        docs, choices = graph["doc"], choices_of(graph)
        self.names_, labels = graph.names("labeller"), WeakLabels(graph, choices)
        # If a document's own leaf scores d more than chance, at unit spread, then the log-odds are d times the scores.
        logit = docs.logit * docs.logit.amax(1)[present(docs.h)].mean() * meaningful_names(graph)
        sizes = choices.totals(logit.softmax(1)) + 1
        self.shares_ = sizes / sizes.sum()
        self.mix_ = labels.by_source @ labels.leaves.normalised()
        usual, one_sided = self._habits(labels, labels.source)
        order = docs.key[labels.rows].argsort(stable=True)  # By hash, so that row order doesn't matter.
        judged = evenly(order[present(docs.h)[labels.rows[order]]], JUDGED_LABELS)
        judge = _Judge(graph, choices, labels, judged, logit[labels.rows[judged]])
        # The likelihood can't tell a source's skill from few labels, or from labels that are all the same.
        blind = (labels.by_source.normalised() @ one_sided[:, None])[:, 0]
        blind = blind.maximum(FEW_LABELS / (FEW_LABELS + labels.by_source.lengths))
        self.skill_ = judge.by_likelihood(usual[judged], self.penalty).maximum(blind * judge.by_agreement(self.shares_))
        self.attach(graph)

    def attach(self, graph: HetGraph) -> None:
        if self.names_ is None or WEAK not in graph.edge_types:
            return
        docs, labels = graph["doc"], WeakLabels(graph, choices_of(graph))
        source = labels.source.new_tensor(positions(self.names_, graph["labeller"].name))[labels.source]
        skill = F.pad(self.skill_, (0, 1))[source, None]  # A source that the fit didn't have counts for nothing.
        usual, one_sided = self._habits(labels, source.clamp_min(0))
        docs.weak = labels.by_document @ (labels.allowed * torch.log1p(skill / (1 - skill) / usual[:, None]))
        docs.vouched = -(labels.by_document @ torch.log1p(-skill))[:, 0].expm1()
        docs.one_sided = (labels.by_document.normalised() @ one_sided[:, None])[:, 0]

    def _habits(self, labels: WeakLabels, source: Tensor) -> tuple[Tensor, Tensor]:
        """How likely its source is to give each label whatever the document, and how far that is from chance to 1."""
        leaves = labels.leaves
        count = leaves.weighted(self.mix_.at(source[leaves.row], leaves.col)).sums()[:, 0]
        kinds, prior = self.mix_.lengths[source].clamp_min(1), (leaves @ self.shares_[:, None])[:, 0]
        usual = (count + kinds * prior) / (self.mix_.sums()[source, 0] + kinds)  # Witten-Bell smoothing
        return usual, ((usual - prior) / (1 - prior).clamp_min(1e-6)).clamp(0, 1)


class _Judge:
    """Two estimates of each source's skill, from a sample of its labels."""

    def __init__(self, graph: HetGraph, choices: Choices, labels: WeakLabels, judged: Tensor, logit: Tensor) -> None:
        self.graph, self.choices, self.logit = graph, choices, logit
        self.rows, self.source, self.allowed = labels.rows[judged], labels.source[judged], labels.allowed[judged]
        own = torch.arange(len(judged), device=graph.device)
        self.by_source = Sparse(self.source, own, None, (labels.by_source.shape[0], len(own)))
        self.examples, self.examples_allow = example_choices(graph, choices)
        self.possible = torch.ones_like(self.allowed)
        if len(self.examples):
            place = torch.searchsorted(self.examples, self.rows).clamp_max(len(self.examples) - 1)
            self.possible = self.examples_allow[place] | (self.examples[place] != self.rows)[:, None]

    def by_agreement(self, shares: Tensor) -> Tensor:
        """How often the source agrees with the names, from 0 for chance to 1 for as often as the truth would.

        This can judge a rule that only ever gives one class.
        """
        belief, chance = restricted(self.logit, self.possible), self.choices.rows(self.rows).each(shares)
        chance = chance / chance.sum(-1, keepdim=True)
        found = self._sums(((belief - chance) * self.allowed).sum(1))
        perfect = self._sums((belief * (belief - chance)).sum(1)).clamp_min(0)
        count = self.by_source.lengths
        return ((found + 1) / (perfect + 2)).clamp_min(0).minimum((count + 1) / (count + 2))

    def by_likelihood(self, usual: Tensor, penalty: float) -> Tensor:
        """The skill under which the labels are likeliest, together with the weights of the two predictions."""
        others, best = self._left_out(penalty), []
        # A weak label is always a candidate, so its chance is measured among the candidates too.
        usual = usual / (usual + (1 - usual) * (self.logit.shape[1] - 1) / max(self.choices.count - 1, 1))
        for names_weight, others_weight in itertools.product(NAMES_WEIGHTS, OTHERS_WEIGHTS):
            belief = restricted(names_weight * self.logit + others_weight * others, self.possible)
            best.append((belief * self.allowed).sum(1) / usual)
        lift = torch.stack(best, 1)
        skill = lift.new_full((self.by_source.shape[0], lift.shape[1]), 0.5)
        for _ in range(EM_STEPS):
            knows = skill[self.source] * lift
            skill = self.by_source @ (knows / (1 - skill[self.source] + knows)) / (self.by_source.lengths[:, None] + 1)
        likelihood = self.by_source @ torch.log1p(skill[self.source] * (lift - 1))
        # The weights are averaged over. The Bayesian information criterion weighs them against having no skill.
        cost = (lift.shape[1] * (self.by_source.lengths[:, None] + 1).sqrt()).log()
        posterior = F.pad(likelihood - cost, (0, 1)).softmax(1)
        return (posterior[:, :-1] * skill).sum(1)

    def _left_out(self, penalty: float) -> Tensor:
        """What a ridge regression on all other documents' labels predicts for each label's document."""
        rows, place = torch.cat([self.rows, self.examples]).unique(return_inverse=True)
        votes = F.normalize(torch.cat([self.allowed, self.examples_allow]).float(), p=1)
        own = torch.arange(len(place), device=rows.device)
        targets = F.normalize(Sparse(place, own, None, (len(rows), len(own))) @ votes, p=1)
        h, theirs = self.graph["doc"].h[rows], self.choices.rows(rows)
        gram = h.T @ h
        gram.diagonal().add_(penalty)
        solved = torch.linalg.solve(gram, h.T).T
        leverage = (solved * h).sum(1, keepdim=True)
        fitted = theirs.products(solved, theirs.table(targets).T @ h)
        return ((fitted - leverage * targets) / (1 - leverage))[place[: len(self.rows)]]

    def _sums(self, values: Tensor) -> Tensor:
        return (self.by_source @ values[:, None])[:, 0]
