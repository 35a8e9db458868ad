"""TaxoClass's lessons for `FineTune`: a network that matches documents with classes, each on its own."""

from typing import ClassVar

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch_geometric.nn import GCNConv
from torch_geometric.utils import scatter

from hetnet.graph.hetgraph import CORE, LABELLED, PARENT_OF, HetGraph
from hetnet.graph.sparse import Sparse
from hetnet.ops.lessons import Sharpening
from hetnet.ops.networks import initialised
from hetnet.ops.tune import Lesson, Reading
from hetnet.text.passages import Passages
from hetnet.text.tuning import Loss, Tuner

SHARPNESS = 10.0  # of the first logits, which are cosines
GNN_WIDTH = 128


class Matcher(nn.Module):
    """A head whose logit is c'Bd. A class's vector c is its name's, plus a GCN's mean over its parents and children."""

    def __init__(self, width: int, classes: int, gnn: bool) -> None:
        super().__init__()
        self.layers = nn.ModuleList([GCNConv(width, GNN_WIDTH), GCNConv(GNN_WIDTH, GNN_WIDTH)] if gnn else [])
        self.output = nn.Linear(GNN_WIDTH, width, bias=False)
        self.change = nn.Parameter(torch.empty(width, width))  # B less the identity
        self.bias = nn.Parameter(torch.empty(classes))

    def start(self, names: Tensor, parents: Sparse, prior: float) -> "Matcher":
        """Begin at the cosine to the names. Each class gets its own copy of its neighbours, as a star."""
        own = torch.arange(len(names), device=names.device)
        centre, other = torch.cat([parents.row, parents.col]), torch.cat([parents.col, parents.row])
        copy = len(names) + torch.arange(len(other), device=names.device)
        self.names, self.node, self.star = names, torch.cat([own, other]), torch.cat([own, centre])
        self.edges = torch.stack([torch.cat([centre, copy]), torch.cat([copy, centre])])
        nn.init.zeros_(self.change)
        nn.init.constant_(self.bias, prior)
        return self

    def forward(self) -> tuple[Tensor, Tensor]:
        classes = self.names
        if self.layers:
            states = classes[self.node] * classes.shape[1] ** 0.5
            for layer in self.layers:
                states = layer(states, self.edges).relu()
            classes = classes + self.output(scatter(states, self.star, reduce="mean")) / GNN_WIDTH**0.5
        return SHARPNESS * (classes + classes @ self.change), SHARPNESS * self.bias


class CoreClasses(Lesson):
    """Binary cross-entropy on the documents that have `doc core label` edges.

    Core classes and their ancestors are positive, their descendants are left out, and the rest are negative.

    Args:
        gnn: let a class's parents and children shape its vector.
    """

    gnn: bool = True
    head_rate: float = 0.004

    reads = (CORE,)
    multi_label = True

    def teach(self, tuner: Tuner, graph: HetGraph, reading: Reading) -> None:
        core, ancestry = graph.matrix(CORE), graph.ancestry()
        labels = graph.taxonomy.labels
        phrases = Passages.of([label.phrase for label in labels], reading.passages.length)
        names = tuner.features(tuner.base.sequences(phrases.texts))
        names = F.normalize(names - names.sum(0) / (len(names) + 1), dim=1)
        names[[label.catch_all for label in labels]] = 0
        generator = torch.Generator(graph.device).manual_seed(int(tuner.random.integers(2**32)))
        matcher = initialised(lambda: Matcher(names.shape[1], len(names), self.gnn), generator)
        prior = -float(np.log(len(names) / graph.taxonomy.depth)) / SHARPNESS
        tuner.head = matcher.start(names, graph.matrix(PARENT_OF).T, prior)

        def loss(logits: Tensor, rows: Tensor) -> Tensor:
            positive, counted = _targets(core.rows(rows), ancestry)
            return F.binary_cross_entropy_with_logits(logits, positive, counted, reduction="none").sum(1)

        rows = np.intersect1d(core.row.cpu().numpy(), reading.rows)
        self.train(tuner, reading.ids, ((part, loss) for part in tuner.shuffled(rows, self.batch)), len(rows))


class MultiLabelSharpening(Sharpening):
    """Self-training for each class alone: the target is A/(A+E), with A = y^2/sum(y) and E = (1-y)^2/sum(1-y).

    Args:
        evenness: the power of the two sums. At 1, a rare class gains every document that it has any chance of.
    """

    interval: int = 25
    head_rate: float = 0.0005
    evenness: float = 1.0

    bounds: ClassVar = {**Sharpening.bounds, "evenness": (0, 1)}
    multi_label = True

    def loss(self, graph: HetGraph, rows: Tensor, logits: Tensor) -> Loss:
        odds = F.logsigmoid(logits).logsumexp(0) - F.logsigmoid(-logits).logsumexp(0)
        targets, given = (2 * logits - self.evenness * odds).sigmoid(), graph.matrix(LABELLED).rows(rows)
        positive, counted = _targets(given, graph.ancestry())
        targets = positive.where((counted > 0) & (given.lengths > 0)[:, None], targets)
        return lambda logits, own: F.binary_cross_entropy_with_logits(logits, targets[own], reduction="none").sum(1)


def _targets(classes: Sparse, ancestry: Sparse) -> tuple[Tensor, Tensor]:
    """Shaped as `classes`: 1 for those and their ancestors; and 1 for all but their descendants."""
    positive, below = (torch.zeros(classes.shape, device=classes.row.device) for _ in range(2))
    for table, matrix in ((positive, ancestry), (below, ancestry.T)):
        related = matrix.rows(classes.col)
        table[classes.row[related.row], related.col] = 1
    return positive, positive.maximum(1 - below)
