"""Edges between documents along a metapath, such as doc-author-doc."""

from collections.abc import Sequence
from itertools import pairwise
from math import inf
from typing import ClassVar

import torch
from torch import Tensor

from hetnet.errors import InputError, listing
from hetnet.graph import keys
from hetnet.graph.hetgraph import HetGraph
from hetnet.graph.keys import ANY, EdgeType, Key, backwards, to_fitted
from hetnet.graph.sparse import Sparse
from hetnet.ops.base import Operator
from hetnet.ops.utils.edge_types import edges_of
from hetnet.ops.utils.segments import ranks_within, split_by_size

WALKS_PER_CHUNK = 1 << 21  # how many walks are held in memory at once
WALKS_PER_FAN = 8  # in one step, a document follows about this many times `fan` edges
HASH_PRIME = 2**31 - 1
BUILT_IN_EDGES = (keys.CONTAINS, keys.DESCRIBED_BY, keys.LABELLED, keys.LINKS, keys.LINKS_OUTSIDE, keys.NEAR)


class LinkMetapath(Operator):
    """Link each document to the `k` others where a random walk along a metapath is likeliest to end.

    Writes the edge type `self.edge`, such as `doc via_author doc`, in which a document's likeliest edge weighs 1. New
    documents get `doc via_author fitted`, whose targets are rows of the fitted graph. Ties are broken by the documents'
    hashes, so the documents of a prolific author don't all choose the same few neighbours.

    Args:
        path: node types from `doc` to `doc`, or edge types, in which the prefix `rev_` reverses an edge. Between
            two other types, the walk follows whichever relations join them, in either direction.
        k: the most edges from a document.
        fan: the most edges that are followed from a node. In one step, a document follows about eight times as many,
            from its rarest nodes first. So the cost of a hub is linear in its degree, not quadratic.
        name: the name of the new edge type.

    Example:
        >>> import hetnet
        >>> graph = hetnet.read(["rye bread", "late goal", "white bread"], labels="food,sport")
        >>> hetnet.ops.LinkMetapath(path=("doc", "word", "doc"))(graph)["doc", "via_word", "doc"].edge_index.tolist()
        [[0, 2], [2, 0]]
    """

    path: Sequence[str] | Sequence[EdgeType] = ("doc", "word", "doc")
    k: int = 20
    fan: int = 128
    name: str | None = None

    bounds: ClassVar = {"k": (1, inf), "fan": (1, inf)}

    @property
    def optional_reads(self) -> tuple[Key, ...]:
        unnamed = [hop for hop in self._hops() if hop[1] == ANY]
        return keys.LINKS_OUTSIDE, ("doc", "earlier"), *unnamed, *(hop[::-1] for hop in unnamed)

    @property
    def edge(self) -> EdgeType:
        """The edge type that is written."""
        hops = self._hops()
        passed = [
            hop[1] if hop[0] == hop[2] and hop[1] != ANY else hop[2]
            for hop in hops
            if hop[2] != "doc" or hop[0] == "doc"
        ]
        return "doc", self.name or "_".join(["via", *passed]), "doc"

    @property
    def reads(self) -> tuple[Key, ...]:
        hops = (hop for hop in self._hops() if hop[1] != ANY)
        return tuple(dict.fromkeys(backwards(hop) if hop[1].startswith("rev_") else hop for hop in hops))

    @property
    def writes(self) -> tuple[Key, ...]:
        return (self.edge,)

    def check(self, graph: HetGraph) -> None:
        for source, relation, target in self._hops():
            if relation == ANY and not _joining(graph, source, target):
                raise InputError(f"No edges join {source!r} and {target!r}. The graph has {listing(graph.edge_types)}.")

    def learn(self, graph: HetGraph) -> None:
        first, *rest = (_edges(graph, hop).normalised() for hop in self._hops())
        fan = max(self.fan, self.k + 1)
        self.names_, self.size_ = graph.names(self._hops()[0][2]), graph.num_docs
        self.hops_ = [_best(hop, torch.arange(hop.shape[0], device=graph.device), fan) for hop in rest]
        own = torch.arange(graph.num_docs, device=graph.device)
        graph.add_edges(self.edge, *self._walk(first, graph["doc"].key, own))

    def attach(self, graph: HetGraph) -> None:
        hop, docs = self._hops()[0], graph["doc"]
        if to_fitted(hop) in graph.edge_types:
            first = graph.matrix(to_fitted(hop))
        elif hop[2] != "doc" or hop == keys.LINKS:  # new documents' links all lead outside
            first = graph.matrix(keys.LINKS_OUTSIDE if hop == keys.LINKS else hop, self.names_)
        else:  # nothing leads to a new document
            first = Sparse(docs.key[:0], docs.key[:0], None, (graph.num_docs, self.size_))
        graph["fitted"].num_nodes = self.size_
        own = docs.get("earlier", torch.full_like(docs.key, -1))
        graph.add_edges(to_fitted(self.edge), *self._walk(first.normalised(), docs.key, own))

    def _walk(self, walks: Sparse, hashes: Tensor, own: Tensor) -> tuple[Tensor, Tensor]:
        """Follow the remaining hops. `own` is each document's fitted row, or -1; no walk may end there."""
        fan = max(self.fan, self.k + 1)
        for number, hop in enumerate(self.hops_, start=1):
            most = self.k + 1 if number == len(self.hops_) else fan
            walks = _advance(_heaviest(walks, hop, WALKS_PER_FAN * fan), hop, hashes, most)
        walks = _best(walks.where((walks.col != own[walks.row]) & (walks.weight > 0)), hashes, self.k)
        top = walks.weight.new_zeros(len(hashes)).scatter_reduce_(0, walks.row, walks.weight, "amax")
        return torch.stack([walks.row, walks.col]), walks.weight / top[walks.row]

    def _hops(self) -> list[EdgeType]:
        path = list(self.path)
        hops = [_between(a, b) for a, b in pairwise(map(str, path))] if all(isinstance(s, str) for s in path) else path
        edges = [(hop[0], hop[1], hop[2]) for hop in hops if not isinstance(hop, str) and len(hop) == 3]
        joined = len(edges) == len(hops) and all(before[2] == after[0] for before, after in pairwise(edges))
        if not (edges and joined and edges[0][0] == edges[-1][2] == "doc"):
            raise InputError(
                f"The metapath {self.path!r} doesn't lead from 'doc' to 'doc'. Write it as ('doc', 'author', 'doc'); "
                "PyG's AddMetaPaths joins other node types."
            )
        return edges


def _between(source: str, target: str) -> EdgeType:
    for edge in BUILT_IN_EDGES:
        if {source, target} == {edge[0], edge[2]}:
            return edge if source == edge[0] else backwards(edge)
    return backwards(("doc", "has", source)) if target == "doc" else (source, "has" if source == "doc" else ANY, target)


def _joining(graph: HetGraph, source: str, target: str) -> list[EdgeType]:
    """Every way in which the graph's edges lead from one type to the other. A reversed copy isn't counted again."""
    own = [e for e in graph.edge_types if not (e[1].startswith("rev_") and backwards(e) in graph.edge_types)]
    return [hop for edge in own for hop in (edge, backwards(edge)) if (hop[0], hop[2]) == (source, target)]


def _edges(graph: HetGraph, hop: EdgeType) -> Sparse:
    if hop[1] == ANY:
        parts = [edges_of(graph, edge) for edge in _joining(graph, hop[0], hop[2])]
        row, col, weight = (torch.cat([getattr(part, name) for part in parts]) for name in ("row", "col", "weight"))
        return Sparse(row, col, weight, parts[0].shape).merged()
    return graph.matrix(backwards(hop)).T if hop[1].startswith("rev_") else graph.matrix(hop)


def _heaviest(walks: Sparse, hop: Sparse, budget: int) -> Sparse:
    """Keep each row's nodes that pass on the most weight per edge, until they have `budget` edges in all."""
    order = (walks.weight / hop.lengths[walks.col].clamp_min(1)).argsort(descending=True, stable=True)
    order = order[walks.row[order].argsort(stable=True)]
    lengths = hop.lengths[walks.col[order]]
    before = lengths.cumsum(0) - lengths
    return walks.entries(order[before - before[walks.starts[walks.row]] < budget])


def _advance(walks: Sparse, hop: Sparse, hashes: Tensor, most: int) -> Sparse:
    """Compute `walks @ hop` in chunks of rows, and keep the `most` largest entries of each row."""
    work = torch.zeros_like(hashes).index_add_(0, walks.row, hop.lengths[walks.col])
    parts, width = [], max(hop.shape[1], 1)
    for rows in split_by_size(work, WALKS_PER_CHUNK):
        block = walks.rows(rows)
        step = hop.rows(block.col)
        cells, group = (block.row[step.row] * width + step.col).unique(return_inverse=True)
        mass = (block.weight[step.row] * step.weight).double()  # so that the order of the sum breaks no tie
        mass = mass.new_zeros(len(cells)).index_add_(0, group, mass)
        best = _best(Sparse(cells // width, cells % width, mass, (len(rows), width)), hashes[rows], most)
        parts.append((rows[best.row], best.col, best.weight))
    row, col, weight = map(torch.cat, zip(*parts, strict=True))
    return Sparse(row, col, weight, (len(hashes), hop.shape[1]))


def _best(matrix: Sparse, hashes: Tensor, most: int) -> Sparse:
    """Keep the `most` largest entries of each row. Ties are broken by a hash of the row's key and the column."""
    mixed = (hashes[matrix.row] % HASH_PRIME * 48_271 + matrix.col * 1_103_515_245 + 12_345) % HASH_PRIME
    # Non-negative floats sort as their bit patterns do, so the hash can go in the low bits.
    score = matrix.weight.contiguous().view(torch.int32).long() << 31 | mixed * mixed % HASH_PRIME
    return matrix.where(ranks_within(matrix.row, score) < most)
