"""Lessons for `FineTune` with one class a document: pseudo-labels, masked words and its own predictions."""

from collections.abc import Iterator
from math import inf
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from hetnet.errors import EncoderError
from hetnet.graph.hetgraph import HetGraph
from hetnet.graph.keys import INDICATES, PSEUDO_LABELLED
from hetnet.ops.maths import restricted
from hetnet.ops.train.fine_tune import Lesson, Reading
from hetnet.ops.train.text_classifier import sharpened
from hetnet.ops.utils.examples import allowed_leaves, pseudo_targets
from hetnet.ops.utils.memory import check_memory
from hetnet.text.encoders.transformer import BLOCK, Transformer
from hetnet.text.finetuning.trainer import Loss, Tuner
from hetnet.text.inference.subwords import cut
from hetnet.text.passages import Integers, Passages


class PseudoLabels(Lesson):
    """Cross-entropy on the documents that have a `doc pseudo_labelled label` edge, and on the examples."""

    reads = (PSEUDO_LABELLED,)
    share = 0.5

    def check(self, graph: HetGraph) -> None:
        check_memory(self, graph, docs=2)

    def teach(self, tuner: Tuner, graph: HetGraph, reading: Reading) -> None:
        targets = pseudo_targets(graph)
        rows = np.intersect1d(targets.any(1).nonzero()[:, 0].cpu().numpy(), reading.rows)
        loss = towards(targets)
        self.train(tuner, reading.ids, ((part, loss) for part in tuner.shuffled(rows, self.batch)), len(rows))


class MaskedCategories(Lesson):
    """LOTClass's masked category prediction: hide the words that indicate a class, and predict it there.

    Args:
        balance: the power of a class's number of masked words that its loss is divided by.
    """

    balance: float = 1.0

    reads = (INDICATES,)
    share = 0.5

    def teach(self, tuner: Tuner, graph: HetGraph, reading: Reading) -> None:
        mask, edges = tuner.base.tokenizer.mask_token_id, graph[INDICATES]
        if mask is None:
            raise EncoderError(f"{tuner.base.source.name!r} has no mask token. Give a model such as BERT.")
        doc, label = edges.edge_index.cpu().numpy()
        keys, group = np.unique(doc * len(graph.taxonomy) + label, return_inverse=True)
        (rows, labels), place, ids = np.divmod(keys, len(graph.taxonomy)), edges.place.cpu().numpy(), []
        for first in range(0, len(rows), BLOCK):
            own, passages = group // BLOCK == first // BLOCK, reading.passages.take(rows[first : first + BLOCK])
            ids += _masked(tuner.base, passages, passages.starts[group[own] - first] + place[own], mask)
        leaf = torch.searchsorted(graph.leaves, torch.as_tensor(labels, device=graph.device))
        masks = torch.tensor([float(np.count_nonzero(own == mask)) for own in ids], device=graph.device)
        weight = leaf.bincount(masks, len(graph.leaves)).clamp_min(1) ** -self.balance
        weight = weight[leaf] * masks.sum() / (weight[leaf] * masks).sum().clamp_min(1e-9)

        def loss(logits: Tensor, own: Tensor) -> Tensor:
            return weight[own] * F.cross_entropy(logits, leaf[own], reduction="none")

        plan = ((part, loss) for part in tuner.shuffled(np.arange(len(ids)), self.batch))
        self.train(tuner, ids, plan, len(ids), at=mask)


class Sharpening(Lesson):
    """Self-training towards the model's own squared predictions, as `Sharpen` does it.

    Args:
        interval: the steps whose targets are computed together. A small corpus is gone over again.
    """

    interval: int = 50

    bounds: ClassVar = {**Lesson.bounds, "interval": (1, inf)}

    def workload(self, graph: HetGraph) -> tuple[float, float]:
        trained, _ = super().workload(graph)
        return trained, min(
            trained / (1 - self.dropout), graph.num_docs * -(-self.steps(graph.num_docs) // self.interval)
        )

    def teach(self, tuner: Tuner, graph: HetGraph, reading: Reading) -> None:
        self.train(tuner, reading.ids, self._plan(tuner, graph, reading), len(reading.rows))

    def loss(self, graph: HetGraph, rows: Tensor, logits: Tensor) -> Loss:
        """Towards targets made from the logits of some documents; it is given their places in `rows`."""
        targets, (examples, allowed) = sharpened(logits.softmax(1)), allowed_leaves(graph)
        held = torch.isin(rows, examples)
        targets[held] = restricted(logits[held], allowed.rows(torch.searchsorted(examples, rows[held])).dense() > 0)
        return towards(targets)

    def focus(self, logits: Tensor, places: Tensor) -> None:
        """Called before each step, with its documents' places among those logits."""

    def _plan(self, tuner: Tuner, graph: HetGraph, reading: Reading) -> Iterator[tuple[Integers, Loss]]:
        batches, left = tuner.shuffled(reading.rows, self.batch), self.steps(len(reading.rows))
        while left:
            parts = [next(batches) for _ in range(min(self.interval, left))]
            chosen = np.unique(np.concatenate(parts))
            rows, logits = torch.as_tensor(chosen, device=graph.device), tuner.logits([reading.ids[r] for r in chosen])
            loss = self.loss(graph, rows, logits)
            for part in parts:
                self.focus(logits, torch.from_numpy(np.searchsorted(chosen, part)))
                yield part, lambda logits, own, loss=loss, rows=rows: loss(logits, torch.searchsorted(rows, own))  # type: ignore[misc]
            left -= len(parts)


def _masked(model: Transformer, passages: Passages, tokens: Integers, mask: int) -> list[Integers]:
    """The texts' pieces, with one mask in place of each of these tokens."""
    ids, words = model.pieces(passages.texts, windows=False)
    starts, word = np.cumsum([0, *map(len, ids)])[:-1], np.concatenate(words)
    hidden = np.isin(word, tokens)
    kept = ~hidden | (word != np.roll(word, 1))
    return cut(np.where(hidden, mask, np.concatenate(ids))[kept], np.add.reduceat(kept, starts))


def towards(targets: Tensor) -> Loss:
    """Cross-entropy with a row of `targets` for each sequence; a row's sum is its weight."""
    return lambda logits, rows: -(targets[rows] * logits.log_softmax(1)).sum(1)
