"""The taxonomy as a tree of local decisions, and as sparse matrices between leaves and their ancestors."""

from collections import defaultdict

import torch
from torch import Tensor
from torch.nn import functional as F

from hetnet.graph.hetgraph import HetGraph, per_taxonomy
from hetnet.graph.keys import PARENT_OF
from hetnet.graph.sparse import Sparse
from hetnet.graph.taxonomy import Label, Taxonomy

ROOT = -1


class Tree:
    """The taxonomy as a tree: each class is below its first parent or, if not `nested`, each leaf below the root.

    Attributes:
        children: the children of the root and of each inner class, from the top down.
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
        """The children of each parent that has more than one."""
        return {parent: below for parent, below in self.children.items() if len(below) > 1}

    def frontier(self, level: int) -> list[int]:
        """The classes at a level, counted from 1, and the leaves that end above it."""
        return list(dict.fromkeys(path[:level][-1] for path in self.paths))

    def add_up(self, mass: Tensor) -> Tensor:
        """In a [rows, classes] matrix, add to each class's column the columns of its descendants."""
        mass = mass.clone()
        for parent, below in reversed(self.children.items()):
            if parent != ROOT:
                mass[:, parent] += mass[:, below].sum(1)
        return mass

    def from_leaves(self, mass: Tensor) -> Tensor:
        """Turn a [rows, leaves] matrix into [rows, classes], where an inner class has the sum of its leaves."""
        leaves = torch.tensor(self.leaves, device=mass.device)
        return self.add_up(mass.new_zeros(len(mass), self.size).index_copy_(1, leaves, mass))


def along_paths(graph: HetGraph, values: Tensor, decay: float = 1.0, upwards: bool = False) -> Tensor:
    """Compute total = values + decay * (the mean total of the parents), or of the children if `upwards`."""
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


def leaf_labels(graph: HetGraph) -> list[Label]:
    """The classes that have no children, in the order of the scores' columns."""
    return [graph.taxonomy.labels[leaf] for leaf in graph.taxonomy.leaves]


@per_taxonomy
def top_catch_alls(graph: HetGraph) -> Tensor:
    """Mark the leaves that are catch-all classes without a parent, which mean "none of these"."""
    return torch.tensor([label.catch_all and not label.parents for label in leaf_labels(graph)], device=graph.device)


def unnamed_leaves(graph: HetGraph) -> Tensor:
    """Mark the leaves that neither their own nor an ancestor's `label.x` describes, unless that is all of them."""
    unnamed = ~leaf_vectors(graph, 1).any(1)
    return unnamed & ~unnamed.all()


def have_rest(graph: HetGraph) -> bool:
    """Whether one of the user's own classes, such as `other`, takes what the others leave, so no catch-all needs to."""
    return bool((unnamed_leaves(graph) & ~top_catch_alls(graph)).any())


def leaf_vectors(graph: HetGraph, ancestors: float, relatives: float = 0) -> Tensor:
    """The leaves' unit `label.x`, mixed by these weights with their ancestors and with those ancestors' leaves."""
    x, above = graph["label"].x, above_leaves(graph)
    own = x[graph.leaves]
    own = F.normalize(own + relatives * (above.normalised() @ F.normalize(above.T @ own, dim=1)), dim=1)
    return F.normalize(own + ancestors * (above.normalised(2) @ x), dim=1)
