"""TaxoClass's head: it matches a document with each class on its own, or in training with a sample of them."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch_geometric.utils import scatter

from hetnet.graph.sparse import Sparse

SHARPNESS = 10.0  # of the first logits, which are cosines
GNN_WIDTH = 128
MOST_CLASSES = 4096  # with more, a training step sees a sample
SAMPLE = 1024
RELATIVES = 16  # of a class that the GCN then reads, its parents first


class Matcher(nn.Module):
    """A head whose logit is c'Bd. A class's vector c is its name's, plus a GCN's mean over its parents and children."""

    def __init__(self, width: int, classes: int, gnn: bool) -> None:
        from torch_geometric.nn import GCNConv  # slow to import

        super().__init__()
        widths = [width, GNN_WIDTH] if gnn else []
        self.layers = nn.ModuleList([GCNConv(inputs, GNN_WIDTH, normalize=False) for inputs in widths])
        self.output = nn.Linear(GNN_WIDTH, width, bias=False)
        self.change = nn.Parameter(torch.empty(width, width))  # B less the identity
        self.bias = nn.Parameter(torch.empty(classes))
        self.samples = classes > MOST_CLASSES

    def start(self, names: Tensor, parents: Sparse, prior: float, generator: torch.Generator) -> "Matcher":
        """Begin at the cosine to the names."""
        ends = torch.cat([parents.row, parents.col]), torch.cat([parents.col, parents.row])
        relatives = Sparse(*ends, None, parents.shape)
        if self.samples:
            place = torch.arange(len(relatives.row), device=names.device)
            relatives = relatives.where(place - torch.searchsorted(relatives.row, relatives.row) < RELATIVES)
        self.names, self.relatives, self.generator = names, relatives, generator
        self.every = self._stars(torch.arange(len(names), device=names.device))
        self.sample: tuple[Tensor, Tensor] | None = None
        nn.init.zeros_(self.change)
        nn.init.constant_(self.bias, prior)
        return self

    def draw(self, urgency: Tensor) -> None:
        """Choose the next step's classes: half by `urgency`, and half at random, which stand for all the others."""
        urgent = urgency.topk(SAMPLE // 2).indices
        luck = torch.rand(len(urgency), generator=self.generator, device=urgency.device).index_fill_(0, urgent, -1)
        weight = luck.new_ones(2, len(urgent))
        weight[1] = (len(urgency) - len(urgent)) / len(urgent)
        self.sample = torch.cat([urgent, luck.topk(len(urgent)).indices]), weight.flatten()

    def forward(self) -> tuple[Tensor, Tensor]:
        """Of the classes that were drawn, while there are any and gradients are on; else of all."""
        classes, bias, (node, star, edges, weight) = self.names, self.bias[:], self.every
        if self.sample and torch.is_grad_enabled():
            chosen = self.sample[0]
            classes, bias, (node, star, edges, weight) = classes[chosen], bias[chosen], self._stars(chosen)
        if self.layers:
            states = self.names[node].mul_(classes.shape[1] ** 0.5)
            for layer in self.layers:
                states = layer(states, edges, weight).relu()
            means = scatter(states, star, dim_size=len(classes), reduce="mean")
            classes = classes + self.output(means) / GNN_WIDTH**0.5
        return SHARPNESS * (classes + classes @ self.change), SHARPNESS * bias

    def _stars(self, classes: Tensor) -> tuple[Tensor, ...]:
        """Each class with its own copies of its relatives: every node's class and star, and the weighted edges."""
        from torch_geometric.nn.conv.gcn_conv import gcn_norm

        own, near = torch.arange(len(classes), device=classes.device), self.relatives.rows(classes)
        copy = len(own) + torch.arange(len(near.row), device=own.device)
        edges = torch.stack([torch.cat([near.row, copy]), torch.cat([copy, near.row])])
        return torch.cat([classes, near.col]), torch.cat([own, near.row]), *gcn_norm(edges, None, len(own) + len(copy))


def matching_loss(head: nn.Module, logits: Tensor, targets: Tensor, counted: Tensor | None = None) -> Tensor:
    """Binary cross-entropy summed over the classes, or its estimate from those that the head drew."""
    if isinstance(head, Matcher) and head.sample:
        chosen, weight = head.sample
        targets, counted = targets[:, chosen], weight if counted is None else weight * counted[:, chosen]
    return F.binary_cross_entropy_with_logits(logits, targets, counted, reduction="none").sum(1)
