"""Edges from the documents to the nodes that lie two to four hops away."""

from typing import Any

import numpy as np
import pandas as pd
import torch

from hetnet.graph.context import network_of
from hetnet.graph.hetgraph import HetGraph
from hetnet.graph.keys import ANY_EDGE, METAPATH
from hetnet.graph.network.network import Matrix, Network, Nodes, matrix, rows_of
from hetnet.graph.table.layout import Layout, Path, end_of
from hetnet.ops.base import Operator


class FollowMetapaths(Operator):
    """Join each document to the nodes that it reaches in two to four hops, along every path of the graph's relations.

    Writes an edge type `doc path_N type` for each path, weighted by the number of walks. `Propagate` and `SelfTrain`
    weigh these as they weigh metadata. Documents meet in the nodes at a path's end and are never joined in pairs, so a
    hub costs as much as its edges. From a node that a new document only names, it follows the fitted edges.

    Args:
        walks: The most walks along a path, as a share of the number of edges in the graph. Where there would be more,
            only the heaviest edges of each node are followed, or a sample of equal ones. So the time is linear.
        least_walks: So many walks are followed in any graph.

    Example:
        >>> import hetnet
        >>> graph = hetnet.read("datasets/papers/graph.yaml", target="author", labels="databases,robotics")
        >>> [edge[2] for edge in hetnet.ops.FollowMetapaths()(graph).value_edges]
        ['paper', 'venue', 'year']
    """

    walks: float = 0.25
    least_walks: int = 1_000_000

    optional_reads, writes = (ANY_EDGE,), (METAPATH,)

    def learn(self, graph: HetGraph) -> None:
        self.names_: dict[str, pd.Index] = {}
        self.edges_: dict[tuple[str, str, str], list[Any]] = {}
        self.fans_: list[list[int]] = []
        self.scales_: list[float] = []
        self._network: Network | None = None
        if (layout := graph.schema.layout) is None:
            return
        network = network_of(graph, content=False)
        self.names_ = {name: nodes.ids for name, nodes in network.nodes.items() if name != layout.target}
        for relation, edges in network.edges.items():
            if layout.target not in (relation[0], relation[2]):
                parts = np.diff(edges.indptr).astype(np.int32), edges.indices.astype(np.int32), edges.data
                self.edges_[relation] = [torch.from_numpy(p.copy()) for p in parts[: 2 + (edges.data != 1).any()]]
        budget = max(self.least_walks, self.walks * sum(edges.nnz for edges in network.edges.values()))
        reached: dict[Path, Matrix] = {}
        for path in layout.paths:  # A path comes after the one that it continues.
            before = layout.paths.index(path[:-1]) if len(path) > 1 else None
            fans = (
                [] if before is None else [*self.fans_[before], _fan(reached[path[:-1]], network.hop(path[-1]), budget)]
            )
            weights = network.hop(path[-1]).data
            self.scales_.append(
                (1 if before is None else self.scales_[before]) * float(weights.mean() if len(weights) else 1)
            )
            self.fans_.append(fans)
            reached[path] = network.walk(path, fans)
        self._link(graph, layout, network, reached)

    def attach(self, graph: HetGraph) -> None:
        if (layout := graph.schema.layout) is not None and layout.metapaths:
            network = self.network().joined(network_of(graph, content=False), dict(p[-1] for p in layout.paths[::-1]))
            walks = {path: network.walk(path, fans) for path, fans in zip(layout.paths, self.fans_, strict=True)}
            self._link(graph, layout, network, walks)

    def network(self) -> Network:
        """The fitted nodes other than the documents, and the edges among them."""
        if (network := getattr(self, "_network", None)) is None:
            edges = {}
            for relation, (lengths, col, *weight) in self.edges_.items():
                row, shape = (
                    np.repeat(np.arange(len(lengths)), lengths.cpu().numpy()),
                    (len(lengths), len(self.names_[relation[2]])),
                )
                edges[relation] = matrix(row, col.cpu().numpy(), weight[0].cpu().numpy() if weight else None, shape)
            network = self._network = Network({name: Nodes(ids) for name, ids in self.names_.items()}, edges)
        return network

    def _link(self, graph: HetGraph, layout: Layout, network: Network, walks: dict[Path, Matrix]) -> None:
        """Write the walks as edges. A new graph gains the fitted nodes that they end in, after its own."""
        for path, scale in zip(layout.paths, self.scales_, strict=True):
            if not (edges := [metapath.edge for metapath in layout.metapaths if metapath.out == path]):
                continue
            reach, node_type, ids = walks[path], edges[0][2], network.nodes[end_of(path)].ids
            used = np.flatnonzero(np.bincount(reach.indices, minlength=len(ids)))
            place, names = np.zeros(len(ids), np.int64), graph.names(node_type)
            if (absent := (found := names.get_indexer(ids[used])) < 0).any():
                found[absent] = len(names) + np.arange(absent.sum())
                graph.add_nodes(node_type, names.append(ids[used[absent]]).to_numpy(object))
            place[used] = found
            index = torch.from_numpy(np.stack([rows_of(reach), place[reach.indices]])).to(graph.device)
            weight = torch.from_numpy(reach.data / np.float32(scale)).to(graph.device)
            for edge in edges:
                graph.add_edges(edge, index, weight)


def _fan(reach: Matrix, hop: Matrix, budget: float) -> int:
    """The most edges of each node that can be followed without exceeding the budget, but at least one."""
    degrees = np.diff(hop.indptr)
    visits = np.bincount(degrees, np.bincount(reach.indices, minlength=len(degrees)), minlength=1)
    walks = (visits.sum() - visits.cumsum()).cumsum()  # with a limit of 1, 2 and so on
    return max(1, int(np.searchsorted(walks, budget, side="right"))) if walks[-1] > budget else 2**31 - 1
