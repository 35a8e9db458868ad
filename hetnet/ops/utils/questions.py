"""The documents whose labels would teach a model the most. A teacher is asked these, and `suggest` lists them."""

import torch
from torch import Tensor

from hetnet.ops.maths import evenly

POOL_DOCUMENTS = 4096  # Documents that teach others are chosen from a sample of this size.
UNCERTAINTY_POWER = 0.125  # A pick's own uncertainty counts a little, since an expected answer teaches nothing.


def pick_questions(h: Tensor, score: Tensor, waiting: Tensor, taught: Tensor, count: int, reach: float = 1) -> Tensor:
    """Choose up to `count` of the `waiting` rows, the most useful first.

    Args:
        h: All documents' vectors.
        score: Their probabilities.
        waiting: The rows to choose from, in an order that is as good as random.
        taught: The rows that have a label already.
        count: How many to choose.
        reach: The share that is chosen for lying among many uncertain documents. The others are the most uncertain
            themselves, which pays once there are few answers left to teach anything.
    """
    best = score[waiting].topk(min(2, score.shape[1])).values
    uncertainty = 1 - best[:, 0] + best[:, 1:].sum(1)
    pool = evenly(torch.arange(len(waiting), device=h.device), POOL_DOCUMENTS)
    vectors, known = h[waiting[pool]].float(), h[evenly(taught, POOL_DOCUMENTS)].float()
    covered = (vectors @ known.T).amax(1).clamp_min(0) if len(known) else uncertainty.new_zeros(len(pool))
    central = pool[_cover(vectors, uncertainty[pool] ** 2 + 1e-6, covered, min(round(reach * count), len(pool) // 2))]
    doubtful = uncertainty.index_fill(0, central, -1).argsort(descending=True, stable=True)
    return waiting[torch.cat([central, doubtful[: min(count, len(waiting)) - len(central)]])]


def _cover(h: Tensor, uncertainty: Tensor, covered: Tensor, count: int) -> list[int]:
    """Greedy facility location: each pick is the one that most raises the uncertain documents' cosine to a pick."""
    near = (h @ h.T).clamp_(min=0).fill_diagonal_(0)  # A document without neighbours teaches nothing.
    gain, picks = uncertainty @ (near - covered[:, None]).clamp_(min=0), []
    for _ in range(min(count, len(h))):
        picks.append(pick := int((gain * uncertainty**UNCERTAINTY_POWER).argmax()))
        now = torch.maximum(covered, near[pick])
        now[pick] = 1
        rows = (now > covered).nonzero()[:, 0]
        gain -= uncertainty[rows] @ (near[rows].clamp(covered[rows, None], now[rows, None]) - covered[rows, None])
        covered, gain[pick] = now, -torch.inf
    return picks
