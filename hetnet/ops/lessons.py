"""Lessons for `FineTune` with one class a document: pseudo-labels, masked words and its own predictions."""

from collections.abc import Iterator
from math import inf
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from hetnet.errors import EncoderError
from hetnet.graph.hetgraph import INDICATES, PSEUDO_LABELLED, HetGraph
from hetnet.ops.maths import example_leaves, pseudo_targets, restricted
from hetnet.ops.train import sharpened
from hetnet.ops.tune import Lesson, Reading
from hetnet.text.passages import Integers
from hetnet.text.tuning import Loss, Tuner


class PseudoLabels(Lesson):
    """Cross-entropy on the documents that have a `doc pseudo_labelled label` edge, and on the examples."""

    reads = (PSEUDO_LABELLED,)
    share = 0.5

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
        place = edges.place.cpu().numpy()
        pairs, group = np.unique(np.stack([doc, label]), axis=1, return_inverse=True)
        order = np.argsort(group, kind="stable")
        ids = []
        for row, places in zip(pairs[0], np.split(place[order], np.bincount(group).cumsum()[:-1]), strict=False):
            (pieces,), (words,) = tuner.base.pieces([reading.passages.texts[row]], windows=False)
            hidden = np.isin(words, places)
            ids.append(np.where(hidden, mask, pieces)[~hidden | (words != np.roll(words, 1))])  # one mask a word
        leaf = torch.searchsorted(graph.leaves, torch.as_tensor(pairs[1].copy(), device=graph.device))
        masks = torch.tensor([float((own == mask).sum()) for own in ids], device=graph.device)
        weight = leaf.bincount(masks, len(graph.leaves)).clamp_min(1) ** -self.balance
        weight = weight[leaf] * masks.sum() / (weight[leaf] * masks).sum().clamp_min(1e-9)
        loss = towards(F.one_hot(leaf, len(graph.leaves)) * weight[:, None])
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
        targets, (examples, allowed) = sharpened(logits.softmax(1)), example_leaves(graph)
        held = torch.isin(rows, examples)
        targets[held] = restricted(logits[held], allowed[torch.searchsorted(examples, rows[held])])
        return towards(targets)

    def _plan(self, tuner: Tuner, graph: HetGraph, reading: Reading) -> Iterator[tuple[Integers, Loss]]:
        batches, left = tuner.shuffled(reading.rows, self.batch), self.steps(len(reading.rows))
        while left:
            parts = [next(batches) for _ in range(min(self.interval, left))]
            rows = torch.as_tensor(np.unique(np.concatenate(parts)), device=graph.device)
            loss = self.loss(graph, rows, tuner.logits([reading.ids[row] for row in rows.tolist()]))
            for part in parts:
                yield part, lambda logits, own, loss=loss, rows=rows: loss(logits, torch.searchsorted(rows, own))  # type: ignore[misc]
            left -= len(parts)


def towards(targets: Tensor) -> Loss:
    """Cross-entropy with a row of `targets` for each sequence; a row's sum is its weight."""
    return lambda logits, rows: -(targets[rows] * logits.log_softmax(1)).sum(1)
