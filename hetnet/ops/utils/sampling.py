"""Neighbour sampling in plain torch, on the graph's device."""

import keyword
import re

import torch
from torch import Tensor
from torch_geometric.data import HeteroData

from hetnet.graph.keys import EdgeType
from hetnet.graph.sparse import Sparse
from hetnet.ops.utils.frozen_graph import FrozenGraph, Newcomers

SELF = "self"  # the relation that joins each node to itself


def pick(matrix: Sparse, rows: Tensor, most: int, generator: torch.Generator | None = None) -> Sparse:
    """Select rows, with at most `most` entries of each, in time that doesn't depend on the rows' lengths.

    This is systematic sampling: a longer row gives evenly spaced entries from a random start, so none comes twice and
    all are equally likely. Without a generator the start is fixed, so a row always gives the same entries.
    """
    lengths, device = matrix.lengths[rows], rows.device
    counts = lengths.clamp_max(most)
    row = torch.repeat_interleave(counts)
    rank = torch.arange(len(row), device=device) - (counts.cumsum(0) - counts)[row]
    start = lengths // 2
    if generator is not None:
        start = torch.randint(1 << 62, rows.shape, generator=generator, device=device) % lengths.clamp_min(1)
    entry = matrix.starts[rows][row] + (rank * lengths[row] + start[row]) // counts[row]
    return Sparse(row, matrix.col[entry], matrix.weight[entry], (len(rows), matrix.shape[1]))


class Neighbourhood:
    """The nodes within `hops` of some documents, and the edges that bring those documents their messages.

    Args:
        graph: the fitted graph.
        docs: distinct rows of its documents, or of `new`.
        hops: how far the sample reaches.
        most: how many neighbours a node keeps in each relation.
        generator: the source of the draws. Without one, a node keeps the same neighbours in every sample.
        new: documents that get messages from the graph, but send none to it or to each other.
    """

    def __init__(
        self,
        graph: FrozenGraph,
        docs: Tensor,
        hops: int,
        most: int,
        generator: torch.Generator | None = None,
        new: Newcomers | None = None,
    ) -> None:
        self.graph, self.new, none = graph, new, docs[:0]
        self.nodes = dict.fromkeys(graph.names_, none) | {"doc": docs}
        self.count = len(docs)
        places = {node_type: docs.new_full((len(names),), -1) for node_type, names in graph.names_.items()}
        if new is None:
            places["doc"][docs] = torch.arange(len(docs), device=docs.device)
        self.edges = {edge: [(none.reshape(2, 0), none.float())] for edge in graph.relations}
        done = dict.fromkeys(self.nodes, 0)
        for hop in range(hops):
            frontier = {node_type: nodes[done[node_type] :] for node_type, nodes in self.nodes.items()}
            for edge, matrix in (graph.relations if hop or new is None else new.relations).items():
                sender, _, receiver = edge
                picked, place = pick(matrix, frontier[receiver], most, generator), places[sender]
                fresh = picked.col[place[picked.col] < 0].unique()
                place[fresh] = len(self.nodes[sender]) + torch.arange(len(fresh), device=docs.device)
                self.nodes[sender] = torch.cat([self.nodes[sender], fresh])
                self.edges[edge].append((torch.stack([place[picked.col], done[receiver] + picked.row]), picked.weight))
            done = {node_type: count + len(frontier[node_type]) for node_type, count in done.items()}

    @property
    def size(self) -> int:
        """The number of nodes and edges."""
        edges = sum(len(weight) for parts in self.edges.values() for _, weight in parts)
        return edges + sum(map(len, self.nodes.values()))

    def to_pyg(self) -> HeteroData:
        """The sample with `x`, `edge_index`, `edge_weight` and self-loops. The chosen documents come first.

        Every sample of a graph has the same types in the same order, even if some of them are empty.
        """
        data, names = HeteroData(), _module_names([*self.nodes, *(edge[1] for edge in self.edges)])
        edges: dict[EdgeType, tuple[Tensor, Tensor]] = {}
        for node_type, nodes in self.nodes.items():
            x, name = self.graph.x[node_type], names[node_type]
            if node_type == "doc" and self.new is not None:
                data[name].x = torch.cat([self.new.x[nodes[: self.count]], x.index_select(0, nodes[self.count :])])
            else:
                data[name].x = x.index_select(0, nodes)
            edges[name, SELF, name] = torch.arange(len(nodes), device=x.device).repeat(2, 1), x.new_ones(len(nodes))
        for (source, relation, target), parts in self.edges.items():
            index, weight = zip(*parts, strict=True)
            edges[names[source], names[relation], names[target]] = torch.cat(index, 1), torch.cat(weight)
        for edge, (edge_index, edge_weight) in edges.items():
            data[edge].update({"edge_index": edge_index, "edge_weight": edge_weight})
        return data


def _module_names(names: list[str]) -> dict[str, str]:
    """Networks name their modules after the types, so a name such as `type` or `cited by` gets a stand-in."""
    taken, found = {SELF, *dir(torch.nn.ModuleDict), "training"}, {}
    for number, name in enumerate(dict.fromkeys(names)):
        usable = re.fullmatch("[A-Za-z](_?[A-Za-z0-9])*", name) and name not in taken and not keyword.iskeyword(name)
        found[name] = name if usable else f"type{number}"
        while not usable and found[name] in names:
            found[name] += "x"
    return found
