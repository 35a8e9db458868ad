"""The examples and the weak labels, laid out as the documents' scores are."""

from dataclasses import dataclass

import torch
from torch import Tensor

from hetnet.graph.hetgraph import HetGraph
from hetnet.graph.sparse import Sparse
from hetnet.ops.maths import present
from hetnet.ops.utils.examples import selection_odds, typicality, weak_leaves
from hetnet.ops.utils.score_layout import Choices, example_choices

LEAST_VOUCHED = 0.1  # Weak labels that are less likely than this to be informed teach nothing about other documents.


class WeakLabels:
    """One row for each document and source that labelled it, with the leaves and the choices that the label allows."""

    def __init__(self, graph: HetGraph, choices: Choices) -> None:
        self.rows, self.source, self.leaves = weak_leaves(graph)
        self.allowed = choices.rows(self.rows).pick(self.leaves) > 0
        own = torch.arange(len(self.rows), device=graph.device)
        self.by_document = Sparse(self.rows, own, None, (graph.num_docs, len(own)))
        self.by_source = Sparse(self.source, own, None, (graph["labeller"].num_nodes, len(own)))

    def accuracy(self, probabilities: Tensor) -> Tensor:
        """The share of each source's labels that are expected to be right, by Laplace's rule of succession."""
        right = (probabilities[self.rows] * self.allowed).sum(1, keepdim=True)
        return ((self.by_source @ right)[:, 0] + 1) / (self.by_source.lengths + 2)


@dataclass(frozen=True)
class Labelled:
    """The documents that have a vector and a label to learn from.

    Attributes:
        rows: Their rows.
        choices: Their choices.
        evidence: The log-likelihood of each choice. An example has minus infinity where its label doesn't allow one.
        weight: How much the label says, where an example has 1: the square of `doc.vouched`, shaped [rows, 1].
        exact: Marks the examples, shaped [rows, 1].
        random: The probability that the examples are a random sample.
        one_sided: As `doc.one_sided`, but 0 for an example, shaped [rows, 1].
    """

    rows: Tensor
    choices: Choices
    evidence: Tensor
    weight: Tensor
    exact: Tensor
    random: float
    one_sided: Tensor

    def __len__(self) -> int:
        return len(self.rows)

    def plenty(self, pseudo_count: float) -> float:
        """How far there are enough labels to correct anything, from 0 to 1. It is a half at that many for each leaf."""
        count = float(self.weight.sum())
        return count / (count + pseudo_count * self.choices.count)

    def posterior(self, logit: Tensor) -> Tensor:
        """The probabilities under these scores and the labels."""
        return (logit + self.evidence).softmax(1)

    def error(self, logit: Tensor) -> Tensor:
        """The gradient of the labels' log-likelihood."""
        return self.posterior(logit) - logit.softmax(1)

    def counts(self, logit: Tensor, factor: Tensor | float = 1) -> Tensor:
        """How many labels each leaf has. These scores divide a label that allows several leaves."""
        named = self.evidence == self.evidence.amax(1, keepdim=True)
        return self.choices.totals(logit.masked_fill(~named, -torch.inf).softmax(1) * self.weight * factor)

    def offset(self, logit: Tensor, shares: Tensor) -> Tensor:
        """The `selection_odds` of the examples, and of the weak labels whose source picks its documents by class."""
        given, each = self.choices.totals(self.posterior(logit) * self.exact), self.choices.each
        odds = self.exact * each(selection_odds(given, shares, self.random))
        return odds + self.one_sided * each(selection_odds(self.counts(logit), shares, 0))


def labelled_documents(graph: HetGraph, choices: Choices) -> Labelled:
    """The examples, and the documents with a `doc.weak` that is worth learning from."""
    docs, (examples, allowed) = graph["doc"], example_choices(graph, choices)
    weight = docs.get("vouched", docs.h.new_zeros(graph.num_docs)).index_fill(0, examples, 1)
    known = present(docs.h)
    rows = ((weight >= LEAST_VOUCHED) & known).nonzero()[:, 0]
    exact = torch.isin(rows, examples)
    evidence = docs.weak[rows] if "weak" in docs else docs.h.new_zeros(len(rows), allowed.shape[1])
    evidence[exact] = allowed[known[examples]].float().log()
    random = typicality(docs.h, rows[exact])
    one_sided = docs.get("one_sided", weight)[rows] * ~exact
    return Labelled(
        rows, choices.rows(rows), evidence, weight[rows, None] ** 2, exact[:, None], random, one_sided[:, None]
    )
