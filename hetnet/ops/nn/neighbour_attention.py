"""LTRN's graph model: a document's classes from those of its PageRank neighbours, weighed by attention."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from hetnet.graph.sparse import Sparse
from hetnet.ops.nn.cnn_han import initialised

HIDDEN, KEYS = 64, 32
DROPOUT, DECAY, BATCH = 0.1, 1e-4, 512
INITIAL_SCALE = 0.02  # of the first layer's weights; a few examples can't unlearn a large random start
DOCUMENTS_AT_ONCE = 1 << 14


class NeighbourAttention(nn.Module):
    """logits_i = sum_j ppr_ij sigmoid(Q z_i . K z_j) z_j, where z = MLP(x) is computed once a node."""

    def __init__(self, width: int, classes: int) -> None:
        super().__init__()
        self.hidden, self.classes = nn.Linear(width, HIDDEN, bias=False), nn.Linear(HIDDEN, classes, bias=False)
        self.query, self.key = nn.Linear(classes, KEYS, bias=False), nn.Linear(classes, KEYS, bias=False)

    def forward(self, x: Tensor, reaches: Sparse, rows: Tensor, generator: torch.Generator | None = None) -> Tensor:
        """The logits of some rows; with a generator, under dropout."""
        near = reaches.rows(rows)
        nodes, place = torch.cat([rows, near.col]).unique(return_inverse=True)
        hidden = self.hidden(x[nodes]).relu()
        if generator is not None:
            hidden = hidden * (torch.rand(hidden.shape, generator=generator, device=x.device) > DROPOUT) / (1 - DROPOUT)
        z, own, other = self.classes(hidden), place[: len(rows)], place[len(rows) :]
        queries, keys = F.embedding(near.row, self.query(F.embedding(own, z))), F.embedding(other, self.key(z))
        attention = torch.linalg.vecdot(queries, keys).sigmoid()
        return Sparse(near.row, other, near.weight * attention, (len(rows), len(nodes))) @ z


@torch.enable_grad()
def graph_probabilities(
    x: Tensor, reaches: Sparse, targets: Tensor, *, steps: int, rate: float, generator: torch.Generator
) -> Tensor:
    """Train a fresh model on the rows of `targets` that aren't zero, and score all documents."""
    model = initialised(lambda: NeighbourAttention(x.shape[1], targets.shape[1]), generator)
    model.hidden.weight.data *= INITIAL_SCALE
    optimiser = torch.optim.Adam(model.parameters(), rate, weight_decay=DECAY, fused=True)
    x, labelled, reaches = x * x.shape[1] ** 0.5, targets.any(1).nonzero()[:, 0], reaches.normalised()
    for _ in range(steps):
        rows = labelled[torch.randperm(len(labelled), generator=generator, device=x.device)[:BATCH]]
        optimiser.zero_grad()
        F.cross_entropy(model(x, reaches, rows, generator), targets[rows]).backward()
        optimiser.step()
    with torch.no_grad():
        chunks = torch.arange(len(x), device=x.device).split(DOCUMENTS_AT_ONCE)
        return torch.cat([model(x, reaches, rows) for rows in chunks]).softmax(1)
