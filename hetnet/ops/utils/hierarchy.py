"""The taxonomy as a tree of local decisions, and as sparse matrices between leaves and their ancestors."""

from collections import defaultdict

import torch
from torch import Tensor
from torch.nn import functional as F

from hetnet.graph.hetgraph import HetGraph, per_taxonomy
from hetnet.graph.keys import PARENT_OF
from hetnet.graph.sparse import Sparse
from hetnet.graph.taxonomy import Taxonomy

ROOT = -1


class Tree:
    """Each class stands below its first parent; or, if not `nested`, all leaves below the root.

    Attributes:
        children: for the root and each inner class, top down, its children.
        paths: for each leaf, the classes from the top down to it.
    """

    def __init__(self, taxonomy: Taxonomy, nested: bool) -> None:
        self.size, self.leaves = len(taxonomy), taxonomy.leaves
        self.paths = [taxonomy.path(leaf) if nested else [leaf] for leaf in taxonomy.leaves]
        self.depth = max(map(len, self.paths))
        children: dict[int, dict[int, None]] = defaultdict(dict)
        for level in range(self.depth):
            for path in self.paths:
                if level < len(path):
                    children[path[level - 1] if level else ROOT][path[level]] = None
        self.children = {parent: list(below) for parent, below in children.items()}

    @property
    def choices(self) -> dict[int, list[int]]:
        """The part of `children` where there is more than one."""
        return {parent: below for parent, below in self.children.items() if len(below) > 1}

    def frontier(self, level: int) -> list[int]:
        """The classes at a level, counted from 1, and the leaves that end above it."""
        return list(dict.fromkeys(path[:level][-1] for path in self.paths))

    def add_up(self, mass: Tensor) -> Tensor:
        """Add to each class's column, of [rows, classes], those of the classes below it."""
        mass = mass.clone()
        for parent, below in reversed(self.children.items()):
            if parent != ROOT:
                mass[:, parent] += mass[:, below].sum(1)
        return mass

    def from_leaves(self, mass: Tensor) -> Tensor:
        """`add_up`, for columns of leaves."""
        leaves = torch.tensor(self.leaves, device=mass.device)
        return self.add_up(mass.new_zeros(len(mass), self.size).index_copy_(1, leaves, mass))


def along_paths(graph: HetGraph, values: Tensor, decay: float = 1.0, upwards: bool = False) -> Tensor:
    """Each class's row, plus `decay` times the mean of that result at its parents, or `upwards` at its children."""
    children = graph.matrix(PARENT_OF)
    step, total = (children if upwards else children.T).normalised(), values.clone()
    for generation in graph.taxonomy.generations[-2::-1] if upwards else graph.taxonomy.generations[1:]:
        rows = torch.tensor(generation, device=values.device)
        rows = rows[step.lengths[rows] > 0]
        total[rows] += decay * (step.rows(rows) @ total)
    return total


@per_taxonomy
def above_leaves(graph: HetGraph) -> Sparse:
    """A [leaves, labels] matrix that joins each leaf to its ancestors."""
    ancestry = graph.ancestry()
    return ancestry.where(ancestry.row != ancestry.col).rows(graph.leaves)


@per_taxonomy
def leaves_below(graph: HetGraph) -> Sparse:
    """A [labels, leaves] matrix that joins each class to the leaves below it, and a leaf to itself."""
    return graph.ancestry().rows(graph.leaves).T


@per_taxonomy
def top_catch_alls(graph: HetGraph) -> Tensor:
    """Which leaves are catch-alls without a parent: "none of these"."""
    labels = (graph.taxonomy.labels[leaf] for leaf in graph.taxonomy.leaves)
    return torch.tensor([label.catch_all and not label.parents for label in labels], device=graph.device)


def leaf_vectors(graph: HetGraph, ancestors: float, relatives: float = 0) -> Tensor:
    """The leaves' `label.x` at unit length, with these weights of their ancestors' and of the leaves below those."""
    x, above = graph["label"].x, above_leaves(graph)
    own = x[graph.leaves]
    own = F.normalize(own + relatives * (above.normalised() @ F.normalize(above.T @ own, dim=1)), dim=1)
    return F.normalize(own + ancestors * (above.normalised(2) @ x), dim=1)
