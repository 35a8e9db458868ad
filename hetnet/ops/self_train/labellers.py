"""How far each source of weak labels can be believed, and what its labels then say."""

import pandas as pd
import torch
from torch import Tensor
from torch.nn import functional as F

from hetnet.graph.hetgraph import HetGraph, positions
from hetnet.graph.sparse import Sparse
from hetnet.ops.component import Component
from hetnet.ops.utils.examples import weak_leaves
from hetnet.ops.utils.score_layout import Choices

EM_STEPS = 20  # of each refit, which goes on from the last


class Labellers(Component):
    """A source either knows a document's class, with the probability `skill_`, or its label says nothing.

    Its skill is the one under which its labels are likeliest, given the other evidence about the same documents. Which
    documents it labels is not assumed to be random, so a rule that only ever names one class is judged fairly.
    """

    def start(self, graph: HetGraph, choices: Choices) -> "Labellers":
        """Take in the weak labels."""
        self.names_: pd.Index = graph.names("labeller")
        self.skill_ = torch.full((len(self.names_),), 0.5, device=graph.device)
        self._labels = _Labels(graph, choices, self.names_)
        return self

    def refit(self, belief: Tensor, shares: Tensor) -> Tensor:
        """Estimate each skill from the probabilities that the other evidence gives, and return the labels' evidence."""
        labels, self.shares_ = self._labels, shares
        lift = labels.mass(belief) / labels.prior(shares)
        for _ in range(EM_STEPS):
            skill = self.skill_[labels.source]
            self.skill_ = labels.means(skill * lift / (1 - skill + skill * lift))
        return labels.evidence(self.skill_, shares)

    def finish(self, probabilities: Tensor) -> Tensor:
        """Free what only fitting needs, and return the share of each source's labels that are expected to be right."""
        labels = vars(self).pop("_labels")
        return labels.means(labels.mass(probabilities))

    def __call__(self, graph: HetGraph, choices: Choices) -> Tensor:
        """The evidence of new documents' weak labels. A source that the fit didn't have counts for nothing."""
        return _Labels(graph, choices, self.names_).evidence(F.pad(self.skill_, (0, 1)), self.shares_)


class _Labels:
    """One row for each document and source that labelled it, with the leaves that the label allows."""

    def __init__(self, graph: HetGraph, choices: Choices, names: pd.Index) -> None:
        self.rows, source, self.leaves = weak_leaves(graph)
        self.source = source.new_tensor(positions(names, graph["labeller"].name))[source]
        self.allowed, own = choices.rows(self.rows).pick(self.leaves), torch.arange(len(source), device=graph.device)
        self.by_document = Sparse(self.rows, own, None, (graph.num_docs, len(own)))
        self.by_source = Sparse(self.source, own, None, (len(names), len(own)))

    def mass(self, probabilities: Tensor) -> Tensor:
        """Each label's probability. A blank document has none of its own, and so says nothing about the source."""
        return (probabilities[self.rows] * self.allowed).sum(1)

    def prior(self, shares: Tensor) -> Tensor:
        return (self.leaves @ shares[:, None])[:, 0]

    def means(self, values: Tensor) -> Tensor:
        """Each source's mean, by Laplace's rule of succession."""
        return ((self.by_source @ values[:, None])[:, 0] + 1) / (self.by_source.lengths + 2)

    def evidence(self, skill: Tensor, shares: Tensor) -> Tensor:
        skill = skill[self.source]
        return self.by_document @ (self.allowed * torch.log1p(skill / (1 - skill) / self.prior(shares))[:, None])
