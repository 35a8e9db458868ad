"""The leaves that each document is scored against: all of them, or its candidates."""

from collections.abc import Callable
from functools import reduce

import torch
from torch import Tensor
from torch.nn import functional as F
from torch.utils.weak import WeakTensorKeyDictionary

from hetnet.graph.hetgraph import HetGraph
from hetnet.graph.sparse import Sparse, chosen_products
from hetnet.ops.maths import contrasts
from hetnet.ops.utils.examples import allowed_leaves

Table = Tensor | Sparse  # with a column for every leaf

LEAST_KEPT = 0.02  # a smaller value is left out of a sparse table
DOCUMENTS_AT_ONCE = 131_072


class Choices:
    """Every leaf for every document. Values are shaped [docs, leaves].

    An operator that only uses these methods also works with `Candidates`.
    """

    def __init__(self, count: int) -> None:
        self.count = count

    def rows(self, rows: Tensor) -> "Choices":
        """The choices of some of the documents."""
        return self

    def each(self, values: Tensor) -> Tensor:
        """Arrange one value for each leaf so that it broadcasts with the documents' values."""
        return values

    def best(self, values: Tensor) -> Tensor:
        """The leaf that has each document's highest value."""
        return values.argmax(1)

    def products(self, x: Tensor, vectors: Tensor) -> Tensor:
        """The dot products of the documents' vectors with the leaves' vectors."""
        return x @ vectors.T

    def through(self, edges: Sparse, table: Table) -> Tensor:
        """For each document, the weighted sum of the table's rows that its edges lead to."""
        return edges @ table if isinstance(table, Tensor) else (edges @ table).dense()

    def pick(self, table: Table) -> Tensor:
        """The values in a table that has a row for each document."""
        return table if isinstance(table, Tensor) else table.dense()

    def table(self, values: Tensor) -> Table:
        """The inverse of `pick`, except for values that are too small to matter."""
        return values

    def pruned(self, probabilities: Tensor) -> Tensor:
        """Renormalise probabilities without the small ones that `table` would leave out."""
        return probabilities

    def scores_table(self, scores: Tensor) -> Table:
        """A table of scores, whose rows may each be shifted."""
        return scores

    def totals(self, values: Tensor) -> Tensor:
        """For each leaf, the sum over the documents."""
        return values.sum(0)

    def contrasts(self, scores: Tensor) -> Tensor:
        """Scores less their mean over all leaves. With candidates, they must have been made so that it is 0."""
        return contrasts(scores)

    def grouped(self, edges: Sparse, table: Table, group: Tensor) -> Tensor:
        """As `through`, for a table with a column for each group of leaves. `group` gives each leaf's."""
        return self.through(edges, table)[:, group]


EVERY = Choices(0)  # for values whose columns aren't leaves
_PLACES = WeakTensorKeyDictionary()  # so that all steps share one copy for each `doc.candidate`


class Candidates(Choices):
    """A few leaves for each document, whose rising places among the leaves are `leaf`. Values are shaped as that."""

    def __init__(self, count: int, leaf: Tensor) -> None:
        self.count, self.leaf = count, leaf

    def rows(self, rows: Tensor) -> "Candidates":
        return Candidates(self.count, self.leaf[rows])

    def each(self, values: Tensor) -> Tensor:
        return values.index_select(0, self.leaf.flatten()).view(self.leaf.shape)

    def best(self, values: Tensor) -> Tensor:
        return self.leaf.gather(1, values.argmax(1, keepdim=True))[:, 0].long()

    def products(self, x: Tensor, vectors: Tensor) -> Tensor:
        return chosen_products(x, vectors, self.leaf)

    def through(self, edges: Sparse, table: Table) -> Tensor:
        assert isinstance(table, Sparse)
        return edges.times_at(table, self.leaf)

    def pick(self, table: Table) -> Tensor:
        rows = torch.arange(len(self.leaf), device=self.leaf.device)
        return self.through(Sparse(rows, rows, None, (len(rows),) * 2), table)

    def table(self, values: Tensor) -> Sparse:
        kept = (values.abs() >= LEAST_KEPT).flatten().nonzero()[:, 0]
        row, col = kept // values.shape[1], self.leaf.take(kept).long()
        return Sparse(row, col, values.take(kept), (len(values), self.count))

    def pruned(self, probabilities: Tensor) -> Tensor:
        return F.normalize(probabilities.masked_fill(probabilities < LEAST_KEPT, 0), p=1, dim=1)

    def scores_table(self, scores: Tensor) -> Sparse:
        # Any other leaf counts as the worst candidate.
        return Sparse.regular(self.leaf, scores - scores.amin(1, keepdim=True), self.count)

    def totals(self, values: Tensor) -> Tensor:
        parts = zip(self.leaf.split(DOCUMENTS_AT_ONCE), values.split(DOCUMENTS_AT_ONCE), strict=True)
        return reduce(Tensor.add_, (Candidates(self.count, leaf).table(own).T.sums() for leaf, own in parts))[:, 0]

    def contrasts(self, scores: Tensor) -> Tensor:
        return scores

    def grouped(self, edges: Sparse, table: Table, group: Tensor) -> Tensor:
        return Candidates(table.shape[1], self.each(group.int())).through(edges, table)


def scaled(table: Table, rows: Tensor, columns: Tensor) -> Table:
    """The table with each row and each column multiplied by its factor."""
    if isinstance(table, Tensor):
        return table * rows[:, None] * columns
    return table.weighted(table.weight * rows[table.row] * columns[table.col])


def mapped(table: Table, function: Callable[[Tensor], Tensor]) -> Table:
    """The table with a function applied to each value. The function must leave 0 as it is."""
    return function(table) if isinstance(table, Tensor) else table.weighted(function(table.weight))


def pooled(edges: Sparse, table: Table) -> Table:
    """`edges.T @ table`. The edges' transpose is spared where the table is sparse, since they may be very many."""
    return edges.T @ table if isinstance(table, Tensor) else (table.T @ edges).T


def choices_of(graph: HetGraph) -> Choices:
    """The leaves in `doc.candidate`, if the graph has that."""
    leaves = graph.leaves
    if "candidate" not in graph["doc"]:
        return Choices(len(leaves))
    if (candidate := graph["doc"].candidate) not in _PLACES:
        _PLACES[candidate] = graph.leaf_places[candidate]
    return Candidates(len(leaves), _PLACES[candidate])


def example_choices(graph: HetGraph, choices: Choices) -> tuple[Tensor, Tensor]:
    """The examples' rows, and which of their choices their labels allow."""
    rows, allowed = allowed_leaves(graph)
    return rows, choices.rows(rows).pick(allowed) > 0
