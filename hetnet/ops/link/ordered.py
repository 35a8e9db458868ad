"""Numbers and dates as places on a line, where documents meet those with nearby values."""

import copy
from typing import Any, Self

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional as F

from hetnet.graph.hetgraph import HetGraph
from hetnet.graph.keys import ANY, LEVELS, VALUE_EDGES, EdgeType, levels_of
from hetnet.graph.sparse import Sparse
from hetnet.graph.table.columns import Column
from hetnet.ops.base import Operator
from hetnet.ops.maths import evenly, present
from hetnet.ops.utils.aggregation import Relation

KNOTS = (65, 33, 17, 9, 5, 3, 2)  # the numbers of quantiles that are tried
STEPS = 32  # the width of a knot's features
SAMPLE_ENTRIES, SAMPLE_DOCUMENTS = 200_000, 16_384

type Entries = tuple[Sparse, NDArray[np.float64]]  # the edges to a column's values, and each edge's number or NaN


class OrderValues(Operator):
    """Join each document to the two knots that its number or date lies between, weighted by how close they are.

    These edges take the place of those to the column's values in `Propagate` and `SelfTrain`, whose estimates thus
    become linear splines. The knots are all the values, or from 2 to 65 quantiles: whichever lets the other documents
    predict a document's `doc.h` best. So a smooth trend is pooled widely, and numbers that are mere codes stay apart.
    A value that is no number remains a category. The knots' `features` are a thermometer code, for `JoinFeatures`.

    Example:
        >>> import hetnet, pandas
        >>> table = pandas.DataFrame({"text": ["Rye", "Bun", "Goal"], "year": [1990, 1991, 2020]})
        >>> graph = hetnet.Auto().fit(hetnet.read(table, metadata="year", labels="food,sport")).graph_
        >>> list(hetnet.ops.OrderValues().fit(graph).knots_)
        [('doc', 'has', 'year')]
    """

    reads = (("doc", "h"),)
    optional_reads = (*VALUE_EDGES, ("doc", "numbers"), ("doc", "earlier"))
    writes = (LEVELS, (ANY, "features"))

    def learn(self, graph: HetGraph) -> None:
        docs, earlier = graph["doc"], getattr(self, "numbers_", None)
        self.numbers_: Tensor | None = docs.get("numbers")
        if earlier is not None and "earlier" in docs and "numbers" in docs:  # A saved model's table has only the bins.
            self.numbers_ = docs.numbers.where(docs.earlier[:, None] < 0, earlier[docs.earlier])
        self.knots_: dict[EdgeType, list[float]] = {}
        for edge, column in graph.schema.ordered.items():
            if edge in graph.edge_types:
                entries = _entries(graph, edge, column, self.numbers_)
                if candidates := _candidates(entries[1], column):
                    self.knots_[edge] = _best(graph, entries, candidates).tolist()
                    _link(graph, edge, column, entries, np.array(self.knots_[edge]))

    def attach(self, graph: HetGraph) -> None:
        for edge, knots in self.knots_.items():
            column = graph.schema.ordered[edge]
            _link(graph, edge, column, _entries(graph, edge, column, graph["doc"].get("numbers")), np.array(knots))

    def carry_over(self, fitted: Self | None) -> Self:
        return copy.copy(fitted or self)


def _entries(graph: HetGraph, edge: EdgeType, column: Column, exact: Tensor | None) -> Entries:
    edges = graph.matrix(edge)
    numbers = column.numbers(graph[edge[2]].name)[edges.col.cpu().numpy()]
    if exact is not None and column in graph.schema.binned:
        own = exact[edges.row, graph.schema.binned.index(column)].cpu().numpy()
        numbers = np.where(np.isnan(own), numbers, own)
    return edges, numbers


def _candidates(numbers: NDArray[np.float64], column: Column) -> list[NDArray[np.float64]]:
    """Sets of knots, from the finest to the coarsest."""
    numbers = np.sort(numbers[~np.isnan(numbers)])
    distinct, sample = np.unique(numbers), numbers[:: len(numbers) // SAMPLE_ENTRIES + 1]
    counts = [count for count in KNOTS if count < len(distinct)]
    quantiles = [np.unique(np.quantile(sample, np.linspace(0, 1, count), method="nearest")) for count in counts]
    recurs = not (column.bins and quantiles) and len(distinct) <= max(len(numbers) // 2, KNOTS[0])
    return [knots for knots in [distinct] * recurs + quantiles if len(knots) > 1]


def _spread(entries: Entries, knots: NDArray[np.float64]) -> tuple[Sparse, Tensor]:
    """The edges to the knots, which are followed by the values that are no numbers; and those values' nodes."""
    edges, numbers = entries
    place = torch.from_numpy(np.interp(numbers, knots, np.arange(len(knots)))).to(edges.col.device)
    others, code = edges.col[place.isnan()].unique(return_inverse=True)
    place[place.isnan()] = (len(knots) + code).double()
    low, upper = place.floor().long(), place.frac().float()
    weight = torch.cat([1 - upper, upper]) * edges.weight.repeat(2)
    row, col, kept = edges.row.repeat(2), torch.cat([low, low + 1]), weight > 0
    return Sparse(row[kept], col[kept], weight[kept], (edges.shape[0], len(knots) + len(others))).merged(), others


def _best(graph: HetGraph, entries: Entries, candidates: list[NDArray[np.float64]]) -> NDArray[np.float64]:
    """The knots with which the others' mean explains most of a document's vector, in leave-one-out validation."""
    edges, numbers = entries
    rows = evenly(graph["doc"].key.argsort(), SAMPLE_DOCUMENTS)
    numbered = Sparse(edges.row, torch.arange(len(numbers), device=rows.device), None, (edges.shape[0], len(numbers)))
    sample = edges.rows(rows), numbers[numbered.rows(rows).col.cpu().numpy()]
    h = graph["doc"].h[rows]
    known = present(h) & (sample[0].lengths > 0)
    h = (h - h[known].sum(0) / known.sum().clamp_min(1)) * known[:, None]

    def explained(knots: NDArray[np.float64]) -> float:
        mean, support = Relation(edge=LEVELS).fit_meetings(_spread(sample, knots)[0], None, known).among_fitted(h)
        mean *= support / (support + 1)
        return float((mean * h).sum().clamp_min(0) ** 2 / mean[known].square().sum().clamp_min(1e-9))

    return max(candidates, key=explained)


def _link(graph: HetGraph, edge: EdgeType, column: Column, entries: Entries, knots: NDArray[np.float64]) -> None:
    edges, others = _spread(entries, knots)
    names: Any = [f"around {column.written(knot)}" for knot in knots]
    graph.add_nodes(levels_of(edge)[2], pd.Index([*names, *graph[edge[2]].name[others.cpu().numpy()]]).to_numpy(object))
    steps = torch.linspace(0, STEPS, len(knots))[:, None] - torch.arange(STEPS)
    graph[levels_of(edge)[2]].features = F.pad(2 * steps.clamp(0, 1) - 1, (0, 0, 0, len(others))).to(graph.device)
    graph.add_edges(levels_of(edge), torch.stack([edges.row, edges.col]), edges.weight)
