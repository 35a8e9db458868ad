"""A taxonomy as the tree of choices that local classifiers make."""

from collections import defaultdict

import torch
from torch import Tensor

from hetnet.graph.hetgraph import HetGraph
from hetnet.graph.keys import PARENT_OF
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
