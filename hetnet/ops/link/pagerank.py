"""Each document's nearest documents in the whole network, by personalised PageRank."""

from collections.abc import Sequence
from functools import partial
from math import inf
from typing import ClassVar

import torch
from torch import Tensor

from hetnet.graph.hetgraph import HetGraph
from hetnet.graph.keys import LINK_EDGES, MENTIONS, METADATA_EDGES, REACHES, EdgeType
from hetnet.graph.sparse import Sparse
from hetnet.ops.base import Preparation
from hetnet.ops.utils.segments import ranks_in_runs
from hetnet.runtime import Budget, progress

RESIDUALS = {"cpu": 1 << 23, "cuda": 1 << 30}  # sources times nodes, for the sources that are pushed together
MOST_SOURCES = 8192


class PageRank(Preparation):
    """Write `doc reaches doc` to each document's nearest documents by personalised PageRank, itself included.

    Edges are unweighted and undirected. The forward push algorithm (Andersen et al., 2006) bounds the work for each
    document, so a hub that it barely reaches costs nothing.

    Args:
        edges: The edge types, which must start at documents. By default, the metadata, links and mined phrases.
        k: How many documents are kept for each.
        restart: The probability that the walk returns to its document at a step.
        tolerance: A node is pushed while its residual is at least this times its degree.

    Example:
        >>> from hetnet import ops, read
        >>> graph = read([{"text": "Rye", "by": "Ann"}, {"text": "Oats", "by": "Ann"}], metadata="by", labels="a,b")
        >>> ops.PageRank()(graph)["reaches"].edge_index.tolist()
        [[0, 0, 1, 1], [0, 1, 0, 1]]
    """

    edges: Sequence[EdgeType] | None = None
    k: int = 50
    restart: float = 0.15
    tolerance: float = 1e-4

    bounds: ClassVar = {"k": (1, inf), "restart": (0.01, 1), "tolerance": (1e-9, 1)}
    reads = property(lambda self: self.edges or ())
    optional_reads = (*METADATA_EDGES, *LINK_EDGES, MENTIONS)
    writes = (REACHES,)

    def learn(self, graph: HetGraph) -> None:
        network = self._network(graph)
        batch = min(max(RESIDUALS[graph.device.type] // network.shape[0], 1), MOST_SOURCES)
        Budget(batch).run(partial(self._rank, graph, network))

    def _rank(self, graph: HetGraph, network: Sparse, batch: int) -> None:
        parts = []
        residual = torch.zeros(min(batch, graph.num_docs) * network.shape[0], device=graph.device)
        with progress("Ranking", graph.num_docs) as bar:
            for sources in torch.arange(graph.num_docs, device=graph.device).split(batch):
                row, node, mass = self._push(network, sources, residual, graph.num_docs)
                kept = ranks_in_runs(row, mass) < self.k
                parts.append((sources[row[kept]], node[kept], mass[kept]))
                bar.update(len(sources))
        row, col, weight = map(torch.cat, zip(*parts, strict=True))
        graph.add_edges(REACHES, torch.stack([row, col]), weight)

    def _push(self, network: Sparse, sources: Tensor, residual: Tensor, docs: int) -> tuple[Tensor, Tensor, Tensor]:
        """Each source's place, the documents that it reaches, and their mass. `residual` is left all zeros."""
        size, degree = network.shape[0], network.lengths
        cell = torch.arange(len(sources), device=sources.device) * size + sources
        mass, cells, masses, touched = torch.ones(len(cell), device=cell.device), [], [], []
        while len(cell):
            node = cell % size
            cells.append(cell[node < docs])
            masses.append(mass[node < docs])
            out = network.rows(node)
            reached = (cell - node)[out.row] + out.col
            residual.index_add_(0, reached, ((1 - self.restart) * mass / degree[node])[out.row])
            touched.append(reached)
            cell = reached[residual[reached] >= self.tolerance * degree[out.col]].unique()
            mass = residual[cell]
            residual[cell] = 0
        # Count the residual left at each document too. Otherwise, all documents behind a large hub would get zero.
        touched_cells = torch.cat(touched)
        left = touched_cells[touched_cells % size < docs].unique()
        cell, group = torch.cat([*cells, left]).unique(return_inverse=True)
        mass = residual.new_zeros(len(cell)).index_add_(0, group, torch.cat([*masses, residual[left]]))
        residual[touched_cells] = 0
        return cell // size, cell % size, self.restart * mass

    def _network(self, graph: HetGraph) -> Sparse:
        """The adjacency matrix of all nodes, with the documents first."""
        usual = [*graph.metadata_edges, *(edge for edge in (*LINK_EDGES, MENTIONS) if edge in graph.edge_types)]
        pairs, first, size = [torch.zeros(2, 0, dtype=torch.long, device=graph.device)], {"doc": 0}, graph.num_docs
        for edge in usual if self.edges is None else self.edges:
            matrix = graph.matrix(edge)
            if edge[2] not in first:
                first[edge[2]], size = size, size + matrix.shape[1]
            if edge[2] != "doc":  # a value of one document only sends the walk back
                matrix = matrix.where(matrix.T.lengths[matrix.col] > 1)
            pairs.append(torch.stack([matrix.row, matrix.col + first[edge[2]]]))
        row, col = torch.cat(pairs, 1)
        keys = torch.cat([row * size + col, col * size + row]).unique()
        return Sparse(keys // size, keys % size, None, (size, size))
