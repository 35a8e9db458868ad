"""TaxoClass's search of a DAG from the top, which scores only the children of classes that it kept."""

import copy
from collections.abc import Iterator
from dataclasses import dataclass, field, fields
from typing import Self

import torch
from torch import Tensor
from torch.nn import functional as F

from hetnet.graph.hetgraph import CANDIDATE, LABELLED, PARENT_OF, HetGraph
from hetnet.graph.sparse import Sparse
from hetnet.ops.base import Key, Operator
from hetnet.ops.maths import has_text, present, ranks_within
from hetnet.ops.relevance import Cosine, Relevance

PAIRS = 1 << 22  # about as many as are held at once
SHOWN = 5  # leaves in a greedy result


@dataclass(frozen=True)
class Pairs:
    """Documents and classes, with the relevance, the path's score, and the best of the class's parents and siblings."""

    doc: Tensor
    label: Tensor
    relevance: Tensor
    path: Tensor
    rival: Tensor

    def where(self, keep: Tensor) -> "Pairs":
        """Some of the pairs."""
        return Pairs(*(getattr(self, part.name)[keep] for part in fields(self)))

    @classmethod
    def joined(cls, parts: list[Self]) -> Self:
        """All of the pairs."""
        return cls(*(torch.cat([getattr(part, own.name) for part in parts]) for own in fields(cls)))

    def merged(self, size: int) -> "Pairs":
        """Each pair once, with the highest values that any of its paths gave."""
        keys, group = (self.doc * size + self.label).unique(return_inverse=True)
        values = (_highest(group, value, len(keys)) for value in (self.relevance, self.path, self.rival))
        return Pairs(keys // size, keys % size, *values)


class Explore(Operator):
    """Write `doc candidate label`, level by level for all documents at once.

    The root keeps its 2 best children. At level l each kept class proposes its l+2 best, and the
    (l+1)^2 with the highest product of relevance along their path are kept. An edge's weight is
    the relevance, `path` that product, and `lead` how far it is above the class's parents and siblings.
    An example only goes where its labels allow.

    Args:
        relevance: what scores the pairs.
        greedy: keep one class at each level, and write `doc.score` from the last choice. This is
            the zero-shot baseline.

    Attributes:
        pairs_: how many pairs were scored.
    """

    relevance: Relevance = field(default_factory=Cosine)
    greedy: bool = False

    @property
    def reads(self) -> tuple[Key, ...]:  # type: ignore[override]
        """What the relevance reads."""
        return self.relevance.reads

    @property
    def writes(self) -> tuple[Key, ...]:  # type: ignore[override]
        """The candidates and, if greedy, the scores."""
        return CANDIDATE, *[("doc", "score"), ("doc", "candidate")] * self.greedy

    def check(self, graph: HetGraph) -> None:
        self.relevance.check_params()
        self.relevance.check(graph)

    def seconds(self, graph: HetGraph) -> float:
        widths = _children(graph).lengths.float()
        usual = float(widths[widths > 0].mean())
        kept = sum(1 if self.greedy else max(level**2, 2) for level in range(1, graph.taxonomy.depth))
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

    def _explore(self, graph: HetGraph) -> int:
        children, docs, size = _children(graph), graph["doc"], len(graph.taxonomy)
        informed = has_text(graph) | (present(docs.x) if ("doc", "x") in self.reads else False)
        informed[graph.matrix(LABELLED).row] = True
        score = torch.zeros(graph.num_docs, SHOWN, device=graph.device)
        candidate, kept, count = graph.leaves[:1].repeat(graph.num_docs, SHOWN), [], 0
        widest = int(children.lengths.max()) * graph.taxonomy.depth**2
        for rows in informed.nonzero()[:, 0].split(max(PAIRS // widest, 1)):
            for scored, chosen in self._levels(graph, children, rows):
                kept.append(chosen)
                count += len(scored.doc)
                if self.greedy:
                    score[scored.doc] = 0
                    leaves = scored.where(children.lengths[scored.label] == 0)
                    rank = ranks_within(leaves.doc, leaves.relevance)
                    leaves, rank = leaves.where(rank < SHOWN), rank[rank < SHOWN]
                    score[leaves.doc, rank], candidate[leaves.doc, rank] = leaves.relevance, leaves.label
        found = Pairs.joined(kept).merged(size)
        graph.add_edges(CANDIDATE, torch.stack([found.doc, found.label]), found.relevance)
        graph[CANDIDATE].update({"path": found.path, "lead": found.relevance - found.rival})
        if self.greedy:
            docs.score, docs.candidate = F.normalize(score, p=1, dim=1), candidate
        return count

    def _levels(self, graph: HetGraph, children: Sparse, rows: Tensor) -> Iterator[tuple[Pairs, Pairs]]:
        """For each level, the pairs that were scored and those that were kept."""
        size, ones = len(graph.taxonomy), torch.ones(len(rows), device=rows.device)
        kept, (examples, allowed) = Pairs(rows, torch.full_like(rows, size), 0 * ones, ones, 0 * ones), _allowed(graph)
        for level in range(graph.taxonomy.depth):
            below = children.rows(kept.label)
            doc = kept.doc[below.row]
            below = below.where(~torch.isin(doc, examples) | torch.isin(doc * size + below.col, allowed))
            below = below.where(self.relevance_.shortlist(graph, kept.doc[below.row], below.col, below.row))
            parent, doc = kept.where(below.row), kept.doc[below.row]
            relevance = self.relevance_.score(graph, doc, below.col).clamp_min(1e-9)
            rank, groups = ranks_within(below.row, relevance), len(kept.doc)
            first, second = (_highest(below.row, relevance * (rank == n), groups)[below.row] for n in (0, 1))
            rival = second.where(rank == 0, first).maximum(parent.relevance)
            scored = Pairs(doc, below.col, relevance, relevance * parent.path, rival)
            proposed = scored.where(rank < level + 2).merged(size)
            kept = proposed.where(
                ranks_within(proposed.doc, proposed.path) < (1 if self.greedy else max((level + 1) ** 2, 2))
            )
            yield scored, kept


def _children(graph: HetGraph) -> Sparse:
    """Each class's children and, in one more row, the classes at the top."""
    parents, size = graph.matrix(PARENT_OF).T, len(graph.taxonomy)
    top = (parents.lengths == 0).nonzero()[:, 0]
    return Sparse(
        torch.cat([parents.col, torch.full_like(top, size)]), torch.cat([parents.row, top]), None, (size + 1, size)
    )


def _allowed(graph: HetGraph) -> tuple[Tensor, Tensor]:
    """The examples' rows, and their pairs with the classes above and below their labels, as row x classes + class."""
    given, ancestry = graph.matrix(LABELLED), graph.ancestry()
    related = [matrix.rows(given.col) for matrix in (ancestry, ancestry.T)]
    return given.row, torch.cat([given.row[part.row] * len(graph.taxonomy) + part.col for part in related])


def _highest(group: Tensor, values: Tensor, size: int) -> Tensor:
    return values.new_zeros(size).scatter_reduce_(0, group, values, "amax")
