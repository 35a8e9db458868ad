"""A transformer as the classifier, fine-tuned by a list of lessons."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from math import inf
from typing import Any, ClassVar, Literal

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from hetnet.errors import InputError
from hetnet.graph.hetgraph import HetGraph
from hetnet.ops.base import Key, Operator
from hetnet.ops.component import Component
from hetnet.ops.maths import has_text
from hetnet.ops.utils.examples import allowed_leaves
from hetnet.ops.utils.hierarchy import along_paths
from hetnet.ops.utils.language_model import UsesModel
from hetnet.text.encoders.transformer import Transformer
from hetnet.text.finetuning.pooling import Pooling, pooled, restored
from hetnet.text.finetuning.trainer import Loss, Plan, Tuner
from hetnet.text.passages import Integers, Passages

logger = logging.getLogger("hetnet")

MOST_SCORES = 1000  # with more leaves, a document keeps only its best ones
KEPT = 32
CELLS = 1 << 24  # scores that exist at once
POINTS = 40  # that are kept of a loss curve


@dataclass(frozen=True)
class Reading:
    """The documents as a lesson gets them: their `passages`, their `ids`, and the `rows` that aren't blank."""

    passages: Passages
    ids: list[Integers]
    rows: Integers


class Recorder(Tuner):
    """A tuner that notes each run's losses, as the `steps` at which stretches end and the mean `losses` in them."""

    runs: list[dict[str, Any]]

    def train(self, ids: Sequence[Integers], plan: Plan, **options: Any) -> None:
        parts: list[tuple[int, int, Tensor]] = []  # the step, the number of losses, and their sum

        def noted(step: int, loss: Loss, logits: Tensor, rows: Tensor) -> Tensor:
            losses = loss(logits, rows)
            parts.append((step, len(losses), losses.detach().sum()))
            return losses

        super().train(ids, ((rows, partial(noted, step, loss)) for step, (rows, loss) in enumerate(plan)), **options)
        if parts:
            steps, counts, sums = zip(*parts, strict=True)
            span = -(-(steps[-1] + 1) // POINTS)
            stretch = np.array(steps) // span
            means = np.bincount(stretch, torch.stack(sums).tolist()) / np.bincount(stretch, counts).clip(1)
            ends = (span * np.arange(1, len(means) + 1)).clip(max=steps[-1] + 1)
            self.runs.append({"steps": ends.tolist(), "losses": means.tolist()})


class Lesson(Component):
    """One stage of fine-tuning. It may write to the graph, as an operator does.

    Args:
        epochs: passes over the lesson's documents.
        batch: documents in a step.
        rate, head_rate: the learning rates of the transformer and of the head.
        dropout: the share of a text's pieces that are left out in training.
        least_steps, most_steps: so that a small corpus is learned at all, and a large one ends.
    """

    epochs: float = 1.0
    batch: int = 32
    rate: float = 1e-4
    head_rate: float = 0.03
    dropout: float = 0.2
    least_steps: int = 40
    most_steps: int = 2000

    bounds: ClassVar = {"batch": (1, inf), "most_steps": (1, inf), "dropout": (0, 0.95)}
    reads: ClassVar[tuple[Key, ...]] = ()
    writes: ClassVar[tuple[Key, ...]] = ()
    multi_label: ClassVar[bool] = False  # an output for every class, summed along a leaf's paths; else for each leaf
    share: ClassVar[float] = 1.0  # of the documents, about how many it trains on

    def check(self, graph: HetGraph) -> None:
        """Raise if the graph lacks what this needs."""

    def teach(self, tuner: Tuner, graph: HetGraph, reading: Reading) -> None:
        """Train the model."""
        raise NotImplementedError

    def workload(self, graph: HetGraph) -> tuple[float, float]:
        """About how many documents are trained on, and how many are only scored."""
        size = int(self.share * graph.num_docs) + 1
        return self.steps(size) * min(self.batch, size) * (1 - self.dropout), 0.0

    def steps(self, size: int) -> int:
        """For that many documents."""
        return min(max(round(self.epochs * -(-size // self.batch)), self.least_steps, 1), self.most_steps)

    def train(self, tuner: Tuner, ids: Sequence[Integers], plan: Plan, size: int, at: int | None = None) -> None:
        """Run the loop with this lesson's options, for a plan over `size` documents."""
        tuner.train(
            ids, plan, steps=self.steps(size), rate=self.rate, head_rate=self.head_rate, dropout=self.dropout, at=at
        )


class FineTune(UsesModel[Transformer], Operator):
    """Fine-tune a transformer with a linear head, and write `doc.score` from it.

    Only the trained layers are kept; the rest is read from the pretrained model again. With over
    1,000 leaves, the scores are each document's best 32, named by `doc.candidate`.

    Args:
        lessons: what it is trained on, in order.
        layers: how many of the top layers are trained; `all` includes the embeddings.
        pooling: the head reads the `mean` of the states, or the `first`, which is BERT's [CLS].

    Attributes:
        losses_: for each run of training, its `lesson`, and the mean `losses` up to some `steps`.
    """

    lessons: Sequence[Lesson] = ()
    layers: int | Literal["all"] = 2
    pooling: Pooling = "mean"
    seed: int = 0

    opens = Transformer

    @property
    def reads(self) -> tuple[Key, ...]:  # type: ignore[override]
        """What the lessons read, while there is still something to learn."""
        return () if hasattr(self, "weight_") else tuple(key for lesson in self.lessons for key in lesson.reads)

    @property
    def writes(self) -> tuple[Key, ...]:  # type: ignore[override]
        """The scores, and what the lessons write."""
        return ("doc", "score"), ("doc", "candidate"), *(key for lesson in self.lessons for key in lesson.writes)

    def check(self, graph: HetGraph) -> None:
        if len({lesson.multi_label for lesson in self.lessons}) != 1:
            raise InputError("FineTune needs lessons, and they must all be multi-label or all not. Change them.")
        for lesson in self.lessons:
            lesson.check_params()
            lesson.check(graph)
        super().check(graph)

    def seconds(self, graph: HetGraph) -> float:
        trained, scored = np.sum([(0, graph.num_docs), *(lesson.workload(graph) for lesson in self.lessons)], 0)
        each = self.pieces(graph) / graph.num_docs
        return self._model.seconds(trained * each, self._layers) + self._model.seconds(scored * each)

    def learn(self, graph: HetGraph) -> None:
        model, passages = self.model(graph), self.passages(graph)
        reading = Reading(passages, model.sequences(passages.texts), has_text(graph).nonzero()[:, 0].cpu().numpy())
        outputs = len(graph.taxonomy if self.lessons[0].multi_label else graph.leaves)
        tuner = Recorder(model, self._layers, self.pooling, outputs, self.seed)
        tuner.standardise([reading.ids[row] for row in reading.rows])
        self.losses_: list[dict[str, Any]] = []
        for lesson in self.lessons:
            tuner.runs = []
            lesson.teach(tuner, graph, reading)
            self.losses_ += [{"lesson": type(lesson).__name__, **run} for run in tuner.runs]
        self.trained_, self.weight_, self.bias_ = tuner.state()
        self._body: Any = None
        self._head: Tensor | None = None
        self._score(graph, reading.ids, tuner.pooled(reading.ids))

    def attach(self, graph: HetGraph) -> None:
        model = self.model(graph)
        if getattr(self, "_body", None) is None:
            self._body = restored(model, self.trained_)
        ids = model.sequences(self.passages(graph).texts)
        self._score(graph, ids, pooled(model, self._body, ids, self.pooling))

    @property
    def _layers(self) -> int | None:
        return None if self.layers == "all" else self.layers

    def _score(self, graph: HetGraph, ids: list[Integers], x: Tensor) -> None:
        model, leaves, docs = self.model(graph), graph.leaves, graph["doc"]
        if full := sum(len(own) == model.limit for own in ids):
            logger.warning(
                "%s documents fill the classifier's %d pieces; it reads no further.", f"{full:,}", model.limit
            )
        if (head := getattr(self, "_head", None)) is None:
            head = torch.cat([self.weight_, self.bias_[:, None]], 1)
            head = self._head = along_paths(graph, head)[leaves] if self.lessons[0].multi_label else head
        examples, allowed = allowed_leaves(graph)
        example = examples.new_full((len(x),), -1)
        example[examples] = torch.arange(len(examples), device=x.device)

        def best(part: Tensor, own: Tensor) -> tuple[Tensor, Tensor]:
            logits, held = F.pad(part, (0, 1), value=1) @ head.T, (own >= 0).nonzero()[:, 0]
            logits[held] = logits[held].where(allowed.rows(own[held]).dense() > 0, -inf)
            if len(leaves) <= MOST_SCORES:
                return logits.softmax(1), leaves.new_zeros(len(logits), 0)
            logits, column = logits.topk(KEPT)
            return logits.softmax(1), leaves[column]

        size = max(CELLS // len(leaves), 1)
        score, candidate = map(torch.cat, zip(*map(best, x.split(size), example.split(size)), strict=True))
        score *= (has_text(graph) | (example >= 0))[:, None]
        docs.score, docs.candidate = score, candidate if candidate.shape[1] else None
