"""Values passed down or up a DAG of classes, a level at a time."""

import torch
from torch import Tensor

from hetnet.graph.hetgraph import PARENT_OF, HetGraph


def along_paths(graph: HetGraph, values: Tensor, decay: float = 1.0, upwards: bool = False) -> Tensor:
    """Each class's row, plus `decay` times the mean of that result at its parents, or `upwards` at its children."""
    children = graph.matrix(PARENT_OF)
    step, total = (children if upwards else children.T).normalised(), values.clone()
    for generation in graph.taxonomy.generations[-2::-1] if upwards else graph.taxonomy.generations[1:]:
        rows = torch.tensor(generation, device=values.device)
        rows = rows[step.lengths[rows] > 0]
        total[rows] += decay * (step.rows(rows) @ total)
    return total
