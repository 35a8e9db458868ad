"""TaxoClass's top-down search, which scores only the children of the classes that it has kept."""

import copy
from collections.abc import Iterator
from dataclasses import field
from math import inf
from typing import ClassVar, NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from hetnet.graph.hetgraph import HetGraph
from hetnet.graph.keys import CANDIDATE, CANDIDATES, LABELLED, PARENT_OF, SCORE, TEXT
from hetnet.graph.sparse import Sparse
from hetnet.ops.base import Operator
from hetnet.ops.maths import has_text, present
from hetnet.ops.supervise.relevance import Cosine, Relevance
from hetnet.ops.utils.segments import ranks_in_runs, split_by_size
from hetnet.runtime import progress

PAIRS = {"cpu": 1 << 17, "cuda": 1 << 22}  # about how many pairs are scored at once
DOCUMENTS = {"cpu": 2048, "cuda": 16_384}  # how many go down the taxonomy together
GREEDY_LEAVES = 5  # how many leaves a greedy search gives scores for


class Pairs(NamedTuple):
    """Pairs of a document and a class. `path` is the path score, and `rival` the best relative's relevance."""

    doc: Tensor
    label: Tensor
    relevance: Tensor
    path: Tensor
    rival: Tensor

    def where(self, keep: Tensor) -> "Pairs":
        """The pairs that `keep` marks."""
        return self.take(keep.nonzero()[:, 0])

    def take(self, index: Tensor) -> "Pairs":
        """The pairs at these places."""
        return Pairs(*(part.index_select(0, index) for part in self))


def _merged(parts: list[Pairs], size: int) -> Pairs:
    """Each pair once, with the highest values that any of its paths gave."""
    doc, label, *values = map(torch.cat, zip(*parts, strict=True))
    keys, group = (doc * size + label).unique(return_inverse=True)
    return Pairs(keys // size, keys % size, *(_highest(group, value, len(keys)) for value in values))


class Explore(Operator):
    """Search the taxonomy from the top for each document's candidate classes (Shen et al., 2021).

    The root keeps its 2 best children. At level l, each kept class proposes its l + 2 best children, and the (l + 1)^2
    with the highest product of relevance along their path are kept. An example only goes where its labels allow. Writes
    `doc candidate label`: an edge's weight is the relevance, its `path` is that product, and its `lead` is the
    relevance less the highest among the class's parents and siblings.

    Args:
        relevance: What scores a document against a class.
        greedy: Whether to keep one class at each level and write `doc.score`. This is the zero-shot baseline.
        beam: The most classes that are kept at a level. The default only matters from the seventh level on.

    Attributes:
        pairs_: How many pairs were scored.

    Example:
        >>> from hetnet import ops, read
        >>> graph = ops.Encode()(read(["Fresh bread", "A late goal"], labels="bread,goal"))
        >>> ops.Decode()(ops.Explore(greedy=True)(graph))["doc"].label
        tensor([0, 1])
    """

    relevance: Relevance = field(default_factory=Cosine)
    greedy: bool = False
    beam: int = 36

    bounds: ClassVar = {"beam": (1, inf)}
    reads = property(lambda self: (TEXT, LABELLED, PARENT_OF, *self.relevance.reads))
    optional_reads = property(lambda self: self.relevance.optional_reads)
    writes = property(lambda self: (CANDIDATE, *self.relevance.writes, *[SCORE, CANDIDATES] * self.greedy))

    def check(self, graph: HetGraph) -> None:
        self.relevance.check_params()
        self.relevance.check(graph)

    def seconds(self, graph: HetGraph) -> float:
        widths = _children(graph).lengths.float()
        usual = float(widths[widths > 0].mean())
        kept = sum(map(self._width, range(graph.taxonomy.depth - 1)))
        pairs = min(float(widths[-1]) + kept * usual, len(graph.taxonomy))
        return graph.num_docs * pairs * self.relevance.pair_seconds(graph)

    def relocate(self, encoder: str) -> None:
        self.relevance_.relocate(encoder)

    def learn(self, graph: HetGraph) -> None:
        self.relevance_ = copy.copy(self.relevance)
        self.relevance_.fit(graph)
        self.pairs_ = self._explore(graph)

    def attach(self, graph: HetGraph) -> None:
        self._explore(graph)

    def _width(self, level: int) -> int:
        """How many classes are kept at a level, counted from 0."""
        return 1 if self.greedy else min(max((level + 1) ** 2, 2), self.beam)

    def _explore(self, graph: HetGraph) -> int:
        children, given, docs, size = _children(graph), graph.matrix(LABELLED), graph["doc"], len(graph.taxonomy)
        informed = has_text(graph) | (present(docs.x) if ("doc", "x") in self.reads else False)
        informed[given.row] = True
        score = torch.zeros(graph.num_docs, GREEDY_LEAVES, device=graph.device)
        candidate, found, count = graph.leaves[:1].repeat(graph.num_docs, GREEDY_LEAVES), [], 0
        with progress("Exploring", int(informed.sum())) as bar:
            for rows in informed.nonzero()[:, 0].split(DOCUMENTS[graph.device.type]):
                ones = torch.ones(len(rows), device=rows.device)
                levels = [Pairs(rows, torch.full_like(rows, size), 0 * ones, ones, 0 * ones)]
                for level in range(graph.taxonomy.depth):
                    proposals = []
                    for scored, rank in self._scored(graph, levels[-1], children, given):
                        count += len(rank)
                        proposals.append(scored.where(rank < level + 2))
                        if self.greedy:
                            score[scored.doc] = 0
                            leaves = scored.where(children.lengths[scored.label] == 0)
                            rank = ranks_in_runs(leaves.doc, leaves.relevance)
                            leaves, rank = leaves.where(rank < GREEDY_LEAVES), rank[rank < GREEDY_LEAVES]
                            score[leaves.doc, rank], candidate[leaves.doc, rank] = leaves.relevance, leaves.label
                    proposed = _merged(proposals, size)
                    levels.append(proposed.where(ranks_in_runs(proposed.doc, proposed.path) < self._width(level)))
                kept = _merged(levels[1:], size)
                edges = torch.stack([kept.doc, kept.label]).int()
                found.append((edges, kept.relevance, kept.path, kept.relevance - kept.rival))
                bar.update(len(rows))
        index, relevance, path, lead = (torch.cat(parts, -1) for parts in zip(*found, strict=True))
        found.clear()
        graph.add_edges(CANDIDATE, index, relevance)
        graph[CANDIDATE].update({"path": path, "lead": lead})
        if self.greedy:
            docs.score, docs.candidate = F.normalize(score, p=1, dim=1), candidate
        return count

    def _scored(self, graph: HetGraph, kept: Pairs, children: Sparse, given: Sparse) -> Iterator[tuple[Pairs, Tensor]]:
        """Yield the scored children of the kept classes in chunks, with each one's rank among its siblings."""
        for part in split_by_size(children.lengths[kept.label], PAIRS[graph.device.type]):
            parent = kept.take(part)
            below = children.rows(parent.label)
            group, label, doc = below.row, below.col, parent.doc[below.row]
            if not (keep := _allowed(graph, given, doc, label)).all():
                group, label, doc = group[keep], label[keep], doc[keep]
            if not (keep := self.relevance_.shortlist(graph, doc, label, group)).all():
                group, label, doc = group[keep], label[keep], doc[keep]
            relevance = self.relevance_.score(graph, doc, label).clamp_min(1e-9)
            rank = ranks_in_runs(group, relevance)
            first, second = (_highest(group, relevance * (rank == n), len(part))[group] for n in (0, 1))
            rival = second.where(rank == 0, first).maximum(parent.relevance[group])
            yield Pairs(doc, label, relevance, relevance * parent.path[group], rival), rank


def _children(graph: HetGraph) -> Sparse:
    """Each class's children and, in one more row, the classes at the top."""
    parents, size = graph.matrix(PARENT_OF).T, len(graph.taxonomy)
    top = (parents.lengths == 0).nonzero()[:, 0]
    parent, child = torch.cat([parents.col, torch.full_like(top, size)]), torch.cat([parents.row, top])
    return Sparse(parent, child, None, (size + 1, size))


def _allowed(graph: HetGraph, given: Sparse, doc: Tensor, label: Tensor) -> Tensor:
    """Which pairs are open: an example only goes to the classes above and below its labels."""
    allowed = (given.lengths == 0)[doc]
    if len(pair := (~allowed).nonzero()[:, 0]):
        own, ancestry = given.rows(doc[pair]), graph.ancestry()
        pair = pair[own.row]
        allowed[pair[ancestry.at(own.col, label[pair]) + ancestry.at(label[pair], own.col) > 0]] = True
    return allowed


def _highest(group: Tensor, values: Tensor, size: int) -> Tensor:
    return values.new_zeros(size).scatter_reduce_(0, group, values, "amax")
