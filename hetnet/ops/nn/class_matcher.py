"""TaxoClass's matching network, which scores a document against each class independently."""

from typing import cast

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch_geometric.utils import scatter

from hetnet.graph.sparse import Sparse

LOGIT_SCALE = 10.0  # the logits start as this multiple of the cosines
GNN_WIDTH = 128
MOST_CLASSES = 4096  # with more, a training step sees a sample
SAMPLED_CLASSES = 1024
MOST_RELATIVES = 16  # the GCN then reads this many relatives of a class, its parents first


class Matcher(nn.Module):
    """A head with the logit c'Bd, where c is the class name's vector plus a GCN's mean over its ego network."""

    def __init__(self, width: int, classes: int, gnn: bool) -> None:
        super().__init__()
        widths = [width, GNN_WIDTH] if gnn else []
        self.layers = nn.ModuleList([nn.Linear(inputs, GNN_WIDTH) for inputs in widths])
        self.output = nn.Linear(GNN_WIDTH, width, bias=False)
        self.change = nn.Parameter(torch.empty(width, width))  # B less the identity
        self.bias = nn.Parameter(torch.empty(classes))
        self.samples = classes > MOST_CLASSES

    def start(self, names: Tensor, parents: Sparse, prior: float, generator: torch.Generator) -> "Matcher":
        """Initialise the head so that its logits are scaled cosines to the class names."""
        ends = torch.cat([parents.row, parents.col]), torch.cat([parents.col, parents.row])
        relatives = Sparse(*ends, None, parents.shape)
        if self.samples:
            place = torch.arange(len(relatives.row), device=names.device)
            relatives = relatives.where(place - torch.searchsorted(relatives.row, relatives.row) < MOST_RELATIVES)
        self.names, self.relatives, self.generator = names, relatives, generator
        self.every = self._ego_networks(torch.arange(len(names), device=names.device))
        self.sample: tuple[Tensor, Tensor] | None = None
        nn.init.zeros_(self.change)
        nn.init.constant_(self.bias, prior)
        return self

    def draw(self, priority: Tensor) -> None:
        """Sample the next step's classes: half by `priority`, and half at random with weights for all the others."""
        top = priority.topk(SAMPLED_CLASSES // 2).indices
        noise = torch.rand(len(priority), generator=self.generator, device=priority.device).index_fill_(0, top, -1)
        weight = noise.new_ones(2, len(top))
        weight[1] = (len(priority) - len(top)) / len(top)
        self.sample = torch.cat([top, noise.topk(len(top)).indices]), weight.flatten()

    def forward(self) -> tuple[Tensor, Tensor]:
        """The weights and biases of the sampled classes in training, and otherwise of all classes."""
        classes, bias, (node, ego, edges, weight) = self.names, self.bias[:], self.every
        if self.sample and torch.is_grad_enabled():
            chosen = self.sample[0]
            classes, bias, (node, ego, edges, weight) = classes[chosen], bias[chosen], self._ego_networks(chosen)
        if self.layers:
            states = self.names[node].mul_(classes.shape[1] ** 0.5)
            for layer in self.layers:  # PyG's own layers can't be built on Python 3.15.
                messages = F.linear(states, cast(Tensor, layer.weight))[edges[0]] * weight[:, None]
                states = (scatter(messages, edges[1], dim_size=len(states)) + layer.bias).relu()
            means = scatter(states, ego, dim_size=len(classes), reduce="mean")
            classes = classes + self.output(means) / GNN_WIDTH**0.5
        return LOGIT_SCALE * (classes + classes @ self.change), LOGIT_SCALE * bias

    def _ego_networks(self, classes: Tensor) -> tuple[Tensor, ...]:
        """The classes' ego networks as one graph: each node's class and network, the edges, and their weights."""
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
