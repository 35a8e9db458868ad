"""TaxoClass's multi-label lessons for `FineTune`, which score each class independently."""

from typing import ClassVar

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from hetnet.graph.hetgraph import HetGraph
from hetnet.graph.keys import CORE, LABELLED, PARENT_OF
from hetnet.graph.sparse import Sparse
from hetnet.ops.nn.class_matcher import LOGIT_SCALE, Matcher, matching_loss
from hetnet.ops.nn.cnn_han import initialised
from hetnet.ops.train.fine_tune import Lesson, TrainingData
from hetnet.ops.train.lessons import Sharpening
from hetnet.ops.utils.memory import check_memory
from hetnet.text.finetuning.trainer import Loss, Plan, Tuner
from hetnet.text.passages import Integers, Passages


class CoreClasses(Lesson):
    """A lesson of binary cross-entropy on `doc core label` edges, with TaxoClass's matching network as the head.

    Core classes and their ancestors are positive, their descendants are ignored, and the other classes are negative.
    With over 4,096 classes, a step sees its positive classes, their siblings, and a sample of the rest.

    Args:
        gnn: Whether a GCN adds a class's parents and children to its vector.

    Example:
        >>> from hetnet import ops, read
        >>> graph = read(["Fresh bread", "A late goal"], labels="bread,goal")
        >>> graph.add_edges(("doc", "core", "label"), [[0, 1], [0, 1]])
        >>> tune = ops.FineTune(encoder="auto", lessons=[ops.CoreClasses(least_steps=3)])
        >>> tune(graph)["doc"].score.argmax(1)
        tensor([0, 1])
    """

    gnn: bool = True
    head_rate: float = 0.004

    reads = (CORE, PARENT_OF)
    multi_label = True

    def teach(self, tuner: Tuner, graph: HetGraph, data: TrainingData) -> None:
        core, ancestry, labels = graph.matrix(CORE), graph.ancestry(), graph.taxonomy.labels
        phrases = Passages.of([label.phrase for label in labels], data.passages.length)
        names = tuner.features(tuner.base.sequences(phrases.texts))
        names = F.normalize(names - names.sum(0) / (len(names) + 1), dim=1)
        names[[label.catch_all for label in labels]] = 0
        generator = tuner.generator()
        matcher = initialised(lambda: Matcher(names.shape[1], len(names), self.gnn), generator)
        prior = -float(np.log(len(names) / graph.taxonomy.depth)) / LOGIT_SCALE
        children = graph.matrix(PARENT_OF)
        tuner.head = matcher.start(names, children.T, prior, generator)

        def loss(logits: Tensor, rows: Tensor) -> Tensor:
            return matching_loss(matcher, logits, *_targets(core.rows(rows), ancestry))

        def plan(rows: Integers) -> Plan:
            for batch in tuner.shuffled(rows, self.batch):
                if matcher.samples:
                    positive = ancestry.rows(core.rows(torch.as_tensor(batch, device=graph.device)).col).col.unique()
                    siblings = children.rows(children.T.rows(positive).col.unique()).col
                    priority = (children.T.lengths == 0).float().index_fill_(0, siblings, 1).index_fill_(0, positive, 2)
                    matcher.draw(priority + torch.rand(len(priority), generator=generator, device=graph.device))
                yield batch, loss

        rows = np.intersect1d(core.row.unique().cpu().numpy(), data.rows)
        self.train(tuner, data.ids, plan(rows), len(rows))
        matcher.sample = None


class MultiLabelSharpening(Sharpening):
    """TaxoClass's multi-label self-training.

    The target for a probability y is A / (A + B), with A = y^2 / sum(y)^e and B = (1 - y)^2 / sum(1 - y)^e. The sums
    are over the documents.

    Args:
        evenness: The power e. At 1, a rare class gains every document that it has any chance of.

    Example:
        >>> from hetnet import ops, read
        >>> graph = read(["Fresh bread", "A late goal"], labels="food,sport", examples={0: "food", 1: "sport"})
        >>> tune = ops.FineTune(encoder="auto", lessons=[ops.MultiLabelSharpening(least_steps=3)])
        >>> tune(graph)["doc"].score.argmax(1)
        tensor([0, 1])
    """

    interval: int = 25
    head_rate: float = 0.0005
    evenness: float = 1.0

    bounds: ClassVar = {**Sharpening.bounds, "evenness": (0, 1)}
    multi_label = True

    def check(self, graph: HetGraph) -> None:
        check_memory(self, graph, others=4 * min(self.interval * self.batch, graph.num_docs))

    def teach(self, tuner: Tuner, graph: HetGraph, data: TrainingData) -> None:
        self._head = tuner.head
        super().teach(tuner, graph, data)
        if isinstance(head := vars(self).pop("_head"), Matcher):
            head.sample = None

    def focus(self, logits: Tensor, places: Tensor) -> None:
        if isinstance(self._head, Matcher) and self._head.samples:
            self._head.draw(logits[places].amax(0))

    def loss(self, graph: HetGraph, rows: Tensor, logits: Tensor) -> Loss:
        odds = F.logsigmoid(logits).logsumexp(0) - F.logsigmoid(-logits).logsumexp(0)
        targets, given = (2 * logits).sub_(self.evenness * odds).sigmoid_(), graph.matrix(LABELLED).rows(rows)
        held = given.lengths.nonzero()[:, 0]
        positive, counted = _targets(given.rows(held), graph.ancestry())
        targets[held] = positive.where(counted > 0, targets[held])
        return lambda logits, own: matching_loss(self._head, logits, targets[own])


def _targets(classes: Sparse, ancestry: Sparse) -> tuple[Tensor, Tensor]:
    """Two masks shaped as `classes`: the classes with their ancestors, and all classes but their descendants."""
    positive, below = (torch.zeros(classes.shape, device=classes.row.device) for _ in range(2))
    for table, matrix in ((positive, ancestry), (below, ancestry.T)):
        related = matrix.rows(classes.col)
        table[classes.row[related.row], related.col] = 1
    return positive, positive.maximum(1 - below)
