"""Single-label lessons for `FineTune`: pseudo-labels, masked category prediction and self-training."""

from math import inf
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from hetnet.errors import EncoderError
from hetnet.graph.hetgraph import HetGraph
from hetnet.graph.keys import INDICATES, LABELLED, PSEUDO_LABELLED
from hetnet.ops.maths import sharpened
from hetnet.ops.train.fine_tune import Lesson, TrainingData, within_examples
from hetnet.ops.utils.examples import pseudo_targets
from hetnet.ops.utils.memory import check_memory
from hetnet.text.encoders.transformer import CHUNK_TEXTS, Transformer
from hetnet.text.finetuning.trainer import Loss, Plan, Tuner
from hetnet.text.inference.subwords import cut
from hetnet.text.passages import Integers, Passages


class PseudoLabels(Lesson):
    """A lesson of cross-entropy on the examples, and on the documents with a `doc pseudo_labelled label` edge.

    Example:
        >>> from hetnet import ops, read
        >>> graph = read(["Fresh bread", "A late goal"], labels="bread,goal")
        >>> graph.add_edges(("doc", "pseudo_labelled", "label"), [[0, 1], [0, 1]])
        >>> tune = ops.FineTune(encoder="auto", lessons=[ops.PseudoLabels(least_steps=3)])
        >>> tune(graph)["doc"].score.argmax(1)
        tensor([0, 1])
    """

    reads = (PSEUDO_LABELLED, LABELLED)
    share = 0.5

    def check(self, graph: HetGraph) -> None:
        check_memory(self, graph, docs=2)

    def teach(self, tuner: Tuner, graph: HetGraph, data: TrainingData) -> None:
        targets = pseudo_targets(graph)
        rows = np.intersect1d(targets.any(1).nonzero()[:, 0].cpu().numpy(), data.rows)
        self.train_on(tuner, data.ids, rows, soft_cross_entropy(targets))


class MaskedCategories(Lesson):
    """LOTClass's masked category prediction: mask each word that indicates a class, and predict the class there.

    Args:
        balance: Each class's loss is divided by its number of masked words to this power.

    Example:
        >>> from hetnet import ops, read
        >>> graph = ops.PickKeywords()(ops.LinkWords()(read(["Fresh bread", "A late goal"], labels="bread,goal")))
        >>> graph = ops.FindIndicators()(ops.BuildVocabularies()(graph))
        >>> tune = ops.FineTune(encoder="auto", lessons=[ops.MaskedCategories(least_steps=3)])
        >>> tune(graph)["doc"].score.argmax(1)
        tensor([0, 1])
    """

    balance: float = 1.0

    reads = (INDICATES,)
    share = 0.5

    def teach(self, tuner: Tuner, graph: HetGraph, data: TrainingData) -> None:
        mask, edges = tuner.base.tokenizer.mask_token_id, graph[INDICATES]
        if mask is None:
            raise EncoderError(f"{tuner.base.source.name!r} has no mask token. Give a model such as BERT.")
        (doc, label), place = edges.edge_index.cpu().numpy(), edges.place.cpu().numpy()
        read = place < data.passages.length  # The step that found the words may have read further.
        doc, label, place = doc[read], label[read], place[read]
        keys, group = np.unique(doc * len(graph.taxonomy) + label, return_inverse=True)
        (rows, labels), ids = np.divmod(keys, len(graph.taxonomy)), []
        for first in range(0, len(rows), CHUNK_TEXTS):
            own = group // CHUNK_TEXTS == first // CHUNK_TEXTS
            passages = data.passages.take(rows[first : first + CHUNK_TEXTS])
            ids += _masked(tuner.base, passages, passages.starts[group[own] - first] + place[own], mask)
        leaf = torch.searchsorted(graph.leaves, torch.as_tensor(labels, device=graph.device))
        masks = torch.tensor([float(np.count_nonzero(own == mask)) for own in ids], device=graph.device)
        weight = leaf.bincount(masks, len(graph.leaves)).clamp_min(1) ** -self.balance
        weight = weight[leaf] * masks.sum() / (weight[leaf] * masks).sum().clamp_min(1e-9)

        def loss(logits: Tensor, own: Tensor) -> Tensor:
            return weight[own] * F.cross_entropy(logits, leaf[own], reduction="none")

        self.train_on(tuner, ids, np.arange(len(ids)), loss, at=mask)


class Sharpening(Lesson):
    """A lesson of self-training on all documents, with the targets q_ic proportional to p_ic^2 / sum_j p_jc.

    Args:
        interval: The number of steps after which the targets are computed again.

    Example:
        >>> from hetnet import ops, read
        >>> graph = read(["Fresh bread", "A late goal"], labels="food,sport", examples={0: "food", 1: "sport"})
        >>> tune = ops.FineTune(encoder="auto", lessons=[ops.Sharpening(least_steps=3)])
        >>> tune(graph)["doc"].score.argmax(1)
        tensor([0, 1])
    """

    interval: int = 50

    bounds: ClassVar = {**Lesson.bounds, "interval": (1, inf)}
    reads = (LABELLED,)

    def workload(self, graph: HetGraph) -> tuple[float, float]:
        trained, _ = super().workload(graph)
        refreshes = -(-self.steps(graph.num_docs) // self.interval)
        return trained, min(trained / (1 - self.dropout), graph.num_docs * refreshes)

    def teach(self, tuner: Tuner, graph: HetGraph, data: TrainingData) -> None:
        self.train(tuner, data.ids, self._plan(tuner, graph, data), len(data.rows))

    def loss(self, graph: HetGraph, rows: Tensor, logits: Tensor) -> Loss:
        """The loss for the documents `rows`, given their current logits. It is called with positions in `rows`."""
        is_example = graph.matrix(LABELLED).lengths[rows, None] > 0
        held = within_examples(graph, rows, logits).softmax(1)
        return soft_cross_entropy(held.where(is_example, sharpened(logits.softmax(1))))

    def focus(self, logits: Tensor, places: Tensor) -> None:
        """Called before each step, with the positions of its documents among the `logits`."""

    def _plan(self, tuner: Tuner, graph: HetGraph, data: TrainingData) -> Plan:
        batches, left = tuner.shuffled(data.rows, self.batch), self.steps(len(data.rows))
        while left:
            parts = [next(batches) for _ in range(min(self.interval, left))]
            chosen = np.unique(np.concatenate(parts))
            rows, logits = torch.as_tensor(chosen, device=graph.device), tuner.logits([data.ids[r] for r in chosen])
            loss = self.loss(graph, rows, logits)
            for part in parts:
                self.focus(logits, torch.from_numpy(np.searchsorted(chosen, part)))
                yield part, lambda logits, own, loss=loss, rows=rows: loss(logits, torch.searchsorted(rows, own))  # type: ignore[misc]
            left -= len(parts)


def _masked(model: Transformer, passages: Passages, tokens: Integers, mask: int) -> list[Integers]:
    """The texts' subwords, with one mask in place of each of these tokens."""
    ids, words = model.subwords(passages.texts, windows=False)
    starts, word = np.cumsum([0, *map(len, ids)])[:-1], np.concatenate(words)
    hidden = np.isin(word, tokens)
    kept = ~hidden | (word != np.roll(word, 1))
    return cut(np.where(hidden, mask, np.concatenate(ids))[kept], np.add.reduceat(kept, starts))


def soft_cross_entropy(targets: Tensor) -> Loss:
    """Cross-entropy with a row of `targets` for each sequence; a row's sum is its weight."""
    return lambda logits, rows: -(targets[rows] * logits.log_softmax(1)).sum(1)
