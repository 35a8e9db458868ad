"""Ranks within groups, and chunks of bounded size."""

import torch
from torch import Tensor

from hetnet.kernels.topk import rank_runs


def ranks_within(group: Tensor, score: Tensor) -> Tensor:
    """Rank each entry within its group, from 0 for the highest score. Ties keep their order."""
    order = score.argsort(descending=True, stable=True)
    groups, again = group[order].sort(stable=True)
    place = torch.arange(len(order), device=order.device)
    return torch.empty_like(order).index_put_((order[again],), place - torch.searchsorted(groups, groups))


def ranks_in_runs(group: Tensor, score: Tensor) -> Tensor:
    """`ranks_within` for sorted groups, which a CPU ranks many times faster."""
    if group.is_cuda:
        return ranks_within(group, score)
    return torch.from_numpy(rank_runs(group.contiguous().numpy(), score.detach().contiguous().numpy()))


def split_by_size(sizes: Tensor, most: int) -> tuple[Tensor, ...]:
    """Split the items' indices into consecutive chunks, at least one, whose sizes add up to about `most`."""
    counts = ((sizes.cumsum(0) - sizes) // most).unique_consecutive(return_counts=True)[1]
    return torch.arange(len(sizes), device=sizes.device).split(counts.tolist() or [0])
