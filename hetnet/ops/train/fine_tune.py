"""A transformer as the classifier, fine-tuned by a list of lessons."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from math import inf
from typing import Any, ClassVar, Literal

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from hetnet.errors import InputError
from hetnet.graph.hetgraph import HetGraph
from hetnet.graph.keys import CANDIDATES, CUT_AT, LABELLED, PARENT_OF, SCORE, TEXT, Key
from hetnet.ops.base import Operator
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

MOST_LEAVES = 1000  # with more leaves, a document keeps only its `KEPT_LEAVES` best scores
KEPT_LEAVES = 32
SCORES_AT_ONCE = 1 << 24


@dataclass(frozen=True)
class TrainingData:
    """The documents' `passages`, their subword `ids`, and the `rows` that aren't blank."""

    passages: Passages
    ids: list[Integers]
    rows: Integers


class Lesson(Component):
    """One training objective for `FineTune`. A subclass implements `teach`, and declares its keys as an operator does.

    Args:
        epochs: The number of passes over the lesson's documents.
        batch: The number of documents in a step.
        rate: The transformer's learning rate.
        head_rate: The head's learning rate.
        dropout: The share of a text's subwords that is left out in training.
        least_steps: The fewest steps, so that a small corpus is learned at all.
        most_steps: The most steps, which bounds the time on a large corpus.

    Example:
        >>> from hetnet import ops
        >>> ops.Lesson(epochs=2, batch=10).steps(1000)
        200
    """

    epochs: float = 1.0
    batch: int = 32
    rate: float = 1e-4
    head_rate: float = 0.03
    dropout: float = 0.2
    least_steps: int = 40
    most_steps: int = 2000

    bounds: ClassVar = {"batch": (1, inf), "most_steps": (1, inf), "dropout": (0, 0.95)}
    reads: ClassVar[Sequence[Key]] = ()
    optional_reads: ClassVar[Sequence[Key]] = ()
    writes: ClassVar[Sequence[Key]] = ()
    multi_label: ClassVar[bool] = False  # whether inner classes have outputs too, which add to their leaves'
    share: ClassVar[float] = 1.0  # about what share of the documents it trains on, for estimates of time

    def check(self, graph: HetGraph) -> None:
        """Raise if the graph lacks what this needs."""

    def teach(self, tuner: Tuner, graph: HetGraph, data: TrainingData) -> None:
        """Train the model."""
        raise NotImplementedError

    def workload(self, graph: HetGraph) -> tuple[float, float]:
        """About how many documents are trained on, and how many are only scored."""
        size = int(self.share * graph.num_docs) + 1
        return self.steps(size) * min(self.batch, size) * (1 - self.dropout), 0.0

    def steps(self, size: int) -> int:
        """The number of training steps for `size` documents."""
        return min(max(round(self.epochs * -(-size // self.batch)), self.least_steps, 1), self.most_steps)

    def train_on(
        self, tuner: Tuner, ids: Sequence[Integers], rows: Integers, loss: Loss, at: int | None = None
    ) -> None:
        """Train on shuffled batches of `rows` with one loss."""
        self.train(tuner, ids, ((batch, loss) for batch in tuner.shuffled(rows, self.batch)), len(rows), at)

    def train(self, tuner: Tuner, ids: Sequence[Integers], plan: Plan, size: int, at: int | None = None) -> None:
        """Run the loop with this lesson's options, for a plan over `size` documents."""
        tuner.train(
            ids, plan, steps=self.steps(size), rate=self.rate, head_rate=self.head_rate, dropout=self.dropout, at=at
        )


class FineTune(UsesModel[Transformer], Operator):
    """Fine-tune a pretrained transformer with a linear head, and write its probabilities to `doc.score`.

    Only the trained layers are saved; the others are read from the pretrained model again. With over 1,000 leaves, each
    document keeps its 32 best scores, and `doc.candidate` names their classes.

    Args:
        lessons: The training objectives, in order.
        layers: How many of the top layers are trained; `all` includes the embeddings.
        pooling: Whether the head reads the `mean` of the hidden states or the `first`, which is BERT's [CLS].
        seed: The seed of the batches and the dropout.

    Attributes:
        losses_: For each training run, the name of its `lesson`, and the mean `losses` up to some `steps`.

    Example:
        >>> from hetnet import ops, read
        >>> graph = read(["Fresh bread", "A late goal"], labels="food,sport", examples={0: "food", 1: "sport"})
        >>> tune = ops.FineTune(encoder="auto", lessons=[ops.Sharpening(least_steps=3)])
        >>> tune(graph)["doc"].score.argmax(1)
        tensor([0, 1])
    """

    lessons: Sequence[Lesson] = ()
    layers: int | Literal["all"] = 2
    pooling: Pooling = "mean"
    seed: int = 0

    opens = Transformer

    @property
    def reads(self) -> Sequence[Key]:
        """The text and the examples, and until it is fitted also what the lessons read."""
        return TEXT, LABELLED, *(key for lesson in self.lessons if not hasattr(self, "weight_") for key in lesson.reads)

    @property
    def optional_reads(self) -> Sequence[Key]:
        of_lessons = (key for lesson in self.lessons for key in (*lesson.reads, *lesson.optional_reads))
        return CUT_AT, CANDIDATES, PARENT_OF, *of_lessons

    @property
    def writes(self) -> Sequence[Key]:
        return SCORE, CANDIDATES, CUT_AT, *(key for lesson in self.lessons for key in lesson.writes)

    def check(self, graph: HetGraph) -> None:
        if len({lesson.multi_label for lesson in self.lessons}) != 1:
            raise InputError("FineTune needs lessons, and they must all be multi-label or all not. Change them.")
        for lesson in self.lessons:
            lesson.check_params()
            lesson.check(graph)
        super().check(graph)

    def seconds(self, graph: HetGraph) -> float:
        trained, scored = np.sum([(0, graph.num_docs), *(lesson.workload(graph) for lesson in self.lessons)], 0)
        each = self.subwords(graph) / graph.num_docs
        return self._model.seconds(trained * each, self._layers) + self._model.seconds(scored * each)

    def learn(self, graph: HetGraph) -> None:
        model, passages = self.model(graph), self.passages(graph)
        data = TrainingData(passages, model.sequences(passages.texts), has_text(graph).nonzero()[:, 0].cpu().numpy())
        outputs = len(graph.taxonomy if self.lessons[0].multi_label else graph.leaves)
        tuner = Tuner(model, self._layers, self.pooling, outputs, self.seed)
        tuner.standardise([data.ids[row] for row in data.rows])
        self.losses_: list[dict[str, Any]] = []
        for lesson in self.lessons:
            tuner.curves = []
            lesson.teach(tuner, graph, data)
            self.losses_ += [{"lesson": type(lesson).__name__, **run} for run in tuner.curves]
        self.trained_, self.weight_, self.bias_ = tuner.state()
        self._body: Any = None
        self._head: Tensor | None = None
        self._score(graph, data.ids, tuner.pooled(data.ids))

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
            notice = "%s documents fill the classifier's %d subwords; it reads no further."
            logger.warning(notice, f"{full:,}", model.limit)
        if (head := getattr(self, "_head", None)) is None:
            head = torch.cat([self.weight_, self.bias_[:, None]], 1)
            head = self._head = along_paths(graph, head)[leaves] if self.lessons[0].multi_label else head

        def best(rows: Tensor) -> tuple[Tensor, Tensor]:
            logits = within_examples(graph, rows, F.pad(x[rows], (0, 1), value=1) @ head.T)
            if len(leaves) <= MOST_LEAVES:
                return logits.softmax(1), leaves.new_zeros(len(logits), 0)
            logits, column = logits.topk(KEPT_LEAVES)
            return logits.softmax(1), leaves[column]

        chunks = torch.arange(len(x), device=x.device).split(max(SCORES_AT_ONCE // len(leaves), 1))
        score, candidate = map(torch.cat, zip(*map(best, chunks), strict=True))
        score *= (has_text(graph) | (graph.matrix(LABELLED).lengths > 0))[:, None]
        docs.score, docs.candidate = score, candidate if candidate.shape[1] else None


def within_examples(graph: HetGraph, rows: Tensor, logits: Tensor) -> Tensor:
    """The leaves' logits for some documents, with -inf wherever an example's labels rule a leaf out."""
    examples, allowed = allowed_leaves(graph)
    held = torch.isin(rows, examples)
    possible = allowed.rows(torch.searchsorted(examples, rows[held])).dense() > 0
    return logits.index_put((held,), logits[held].where(possible, -inf))
