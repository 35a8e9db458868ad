"""Values passed down or up a DAG of classes, a level at a time."""

import torch
from torch import Tensor

from hetnet.graph.sparse import Sparse
from hetnet.graph.taxonomy import Taxonomy


def parents_of(taxonomy: Taxonomy, device: torch.device) -> Sparse:
    """A [classes, classes] matrix that joins each class to its parents."""
    pairs = [(child, parent) for child, parents in enumerate(taxonomy.parents) for parent in parents]
    row, col = torch.tensor(pairs, dtype=torch.long, device=device).view(-1, 2).T.contiguous()
    return Sparse(row, col, None, (len(taxonomy),) * 2)


def along_paths(taxonomy: Taxonomy, values: Tensor, decay: float = 1.0, upwards: bool = False) -> Tensor:
    """Each class's row, plus `decay` times the mean of that result at its parents, or `upwards` at its children."""
    step = parents_of(taxonomy, values.device)
    step, total = (step.T if upwards else step).normalised(), values
    for _ in range(taxonomy.depth - 1):
        total = values + decay * (step @ total)
    return total
