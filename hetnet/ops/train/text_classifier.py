"""Train the tree of classifiers on pseudo-documents, sharpen it on the corpus, and score with it."""

from functools import partial
from math import inf
from typing import ClassVar, Literal

import torch
from torch import Tensor
from torch.nn import functional as F

from hetnet.errors import InputError
from hetnet.graph.hetgraph import HetGraph
from hetnet.graph.keys import LABELLED
from hetnet.graph.sparse import Sparse
from hetnet.ops.base import Operator, Preparation
from hetnet.ops.maths import finished, has_text, present, restricted
from hetnet.ops.nn.local_classifiers import NEGLIGIBLE, Classifiers, Optimiser
from hetnet.ops.utils.examples import example_leaves
from hetnet.ops.utils.memory import check_memory
from hetnet.runtime import progress

SIDE_START = 3.0
CLASSIFIERS = ("label", "classifiers")


class Pretrain(Preparation):
    """Train a classifier for each choice on the pseudo-documents and examples, as `label.classifiers`.

    Args:
        kind: the network.
        filters: the CNN's filters of each width, and the size of its dense layer.
        nested: a classifier for each parent, rather than one over all leaves.
        side: the scale at which the document's own `z` is read beside its tokens; 0 leaves it out.
        smoothing: the share of a pseudo-document's target that is spread over all classes.
        examples: how many copies of a class's examples there are for each of its pseudo-documents.
        dropout: the share of tokens that are hidden in training.
    """

    kind: Literal["cnn", "han"] = "cnn"
    filters: int = 20
    nested: bool = False
    side: float = 0.0
    smoothing: float = 0.2
    examples: float = 0.2
    epochs: int = 5
    optimiser: Optimiser = "adam"
    rate: float = 0.003
    batch: int = 256
    dropout: float = 0.0
    seed: int = 0

    bounds: ClassVar = {"filters": (1, inf), "batch": (1, inf), "smoothing": (0, 1), "dropout": (0, 0.95)}
    reads = (("pseudo", "tokens"), ("token", "z"), ("doc", "tokens"), LABELLED)
    writes = (CLASSIFIERS,)

    def learn(self, graph: HetGraph) -> None:
        generator = torch.Generator(graph.device).manual_seed(self.seed)
        model = Classifiers(kind=self.kind, filters=self.filters, nested=self.nested, side=self.side)
        tree = model.start(graph, generator).tree
        pseudo, docs, label = model.texts(graph, "pseudo"), model.texts(graph), graph["pseudo"].label
        rows, allowed = example_leaves(graph)
        below_each = tree.from_leaves(allowed.float())
        by_class = Sparse(label, torch.arange(len(label), device=graph.device), None, (tree.size, len(label)))
        with progress("Training", len(tree.choices), "classifier") as bar:
            for parent, below in tree.choices.items():
                own = by_class.rows(torch.tensor(below, device=graph.device))
                made, order = own.col.sort()
                if self.side:  # begin at the nearest class centre, and let the network learn the rest
                    sums = own @ pseudo.z
                    means = F.normalize((1 - self.smoothing) * sums + self.smoothing * sums.mean(0), dim=1)
                    model.networks[parent].output.weight.data[:, -means.shape[1] :] = SIDE_START * means
                # An example of an inner class says nothing about the choices below it.
                known = below_each[:, below] > 0
                example, its_child = (known & ~known.all(1, keepdim=True)).nonzero().T
                quota = self.examples * len(made) / len(below)
                copies = (quota / its_child.bincount(minlength=len(below))[its_child]).ceil().long()
                texts = pseudo.take(made).followed_by(docs.take(rows[example]))
                smoothing = F.pad(
                    torch.full((len(made),), float(self.smoothing), device=graph.device), (0, len(example))
                )
                targets = partial(_smoothed, torch.cat([own.row[order], its_child]), smoothing, len(below))
                used = torch.repeat_interleave(F.pad(copies, (len(made), 0), value=1))
                model.train(
                    parent, model.optimiser(parent, self.optimiser, self.rate), texts, targets, used,
                    steps=self.epochs * max(-(-len(used) // self.batch), 8), batch=self.batch,
                    dropout=self.dropout, generator=generator,
                )  # fmt: skip
                bar.update()
        graph["label"].classifiers = model.keep()


class Sharpen(Preparation):
    """Self-train the classifiers, level by level, towards their own squared predictions.

    The target of class j is y_j^2 / f_j, normalised, where f_j is the class's total. The loss on
    path products is a sum over the choices, so each classifier only sees the documents that reach it.

    Args:
        steps: the most batches a classifier takes at each level; 0 turns this off.
        interval: the batches between two refreshes of the targets.
        tolerance: stop when fewer than this share of labels change in a refresh.
        blocking: documents that stop at a parent by this rule (see `Classify`) leave training.
        dropout: the share of tokens that are hidden, so that the rest must carry the label.
        evenness: the power of f_j. Less than 1 lets large classes stay large.
        examples: hold the examples to their labels.

    Attributes:
        changed_: for each refresh, the share of labels that changed.
    """

    steps: int = 500
    interval: int = 50
    tolerance: float = 0.001
    blocking: float = 1.0
    optimiser: Optimiser = "adam"
    rate: float = 0.001
    batch: int = 256
    dropout: float = 0.0
    evenness: float = 1.0
    examples: bool = True
    seed: int = 0

    bounds: ClassVar = {"interval": (1, inf), "batch": (1, inf), "dropout": (0, 0.95)}
    reads = (CLASSIFIERS, ("doc", "tokens"), LABELLED)
    writes = (CLASSIFIERS,)

    def check(self, graph: HetGraph) -> None:
        check_memory(self, graph, docs=7)

    def learn(self, graph: HetGraph) -> None:
        model = graph["label"].classifiers = graph["label"].classifiers.copy()
        generator = torch.Generator(graph.device).manual_seed(self.seed)
        tree, texts = model.tree, model.texts(graph)
        rows, allowed = example_leaves(graph)
        if not self.examples:
            rows, allowed = rows[:0], allowed[:0]
        allowed, readable = tree.from_leaves(allowed.float()) > 0, texts.tokens[:, 0] >= 0
        refreshes = -(-self.steps // self.interval)
        self.changed_: list[float] = []
        with progress("Self-training", tree.depth * refreshes, "round") as bar:
            for level in range(1, tree.depth + 1):
                frontier, before = tree.frontier(level), None
                optimisers = {parent: model.optimiser(parent, self.optimiser, self.rate) for parent in tree.choices}
                for _ in range(refreshes if len(frontier) > 1 else 0):
                    mass, stop = model.probabilities(texts, level, self.blocking)
                    current = mass[:, frontier]
                    if before is not None:
                        self.changed_.append(float((current.argmax(1) != before).float().mean()))
                        if self.changed_[-1] < self.tolerance:
                            break
                    before = current.argmax(1)
                    target = sharpened(current, self.evenness) * (readable & (stop < 0))[:, None]
                    target[rows] = restricted(current[rows].clamp_min(1e-30).log(), allowed[:, frontier])
                    mass = torch.zeros_like(mass)
                    mass[:, frontier] = target
                    mass = tree.add_up(mass)
                    for parent, below in tree.choices.items():
                        reaching = (mass[:, below].sum(1) >= NEGLIGIBLE).nonzero()[:, 0]
                        # A small corpus would otherwise be learned by heart between two refreshes.
                        steps = min(self.interval, 2 * -(-len(reaching) // self.batch))
                        model.train(
                            parent, optimisers[parent], texts, mass[:, below].__getitem__, reaching,
                            steps=steps, batch=self.batch, dropout=self.dropout, generator=generator,
                        )  # fmt: skip
                    bar.update()
        model.keep()


class Classify(Operator):
    """Write `doc.score` from the classifiers: for each leaf, the product along its path.

    Args:
        greedy: take the best child at each step from the top, and not the best product.
        blocking: a document stays at a parent if the entropy among its children, as a share of
            the most there can be, is above this. Then `doc.candidate` includes the inner classes.
    """

    greedy: bool = False
    blocking: float = 1.0

    reads = (CLASSIFIERS, ("doc", "tokens"))
    writes = (("doc", "score"), ("doc", "candidate"))

    def check(self, graph: HetGraph) -> None:
        check_memory(self, graph, docs=5)

    def learn(self, graph: HetGraph) -> None:
        self.classifiers_: Classifiers = graph["label"].classifiers
        if not all(weight.isfinite().all() for weights in self.classifiers_.weights_ for weight in weights.values()):
            raise InputError("The classifier's training diverged. Lower its learning rates.")
        self.attach(graph)

    def attach(self, graph: HetGraph) -> None:
        model, docs = self.classifiers_, graph["doc"]
        tree, texts = model.tree, model.texts(graph)
        mass, stop = model.probabilities(texts, blocking=self.blocking)
        if self.greedy:
            taken = F.pad(torch.zeros_like(mass), (0, 1), value=1)
            for parent, below in tree.children.items():
                best = F.one_hot(mass[:, below].argmax(1), len(below))
                taken[:, below] = taken[:, parent, None] * (best if tree.children.keys() & below else 1)
            mass = mass * taken[:, :-1]
        informed = (texts.tokens[:, 0] >= 0) | present(texts.z) | has_text(graph)
        docs.score = score = finished(graph, mass[:, tree.leaves], informed)
        stop[graph.matrix(LABELLED).row] = -1
        if self.blocking < 1:
            docs.score, docs.candidate = (
                _stopped(graph, score, stop),
                torch.arange(tree.size, device=graph.device).expand_as(mass),
            )


def _smoothed(child: Tensor, smoothing: Tensor, size: int, rows: Tensor) -> Tensor:
    """The targets of some rows, each with its share spread over all children."""
    share = smoothing[rows, None]
    return (share / size).repeat(1, size).scatter_add_(1, child[rows, None], 1 - share)


def sharpened(probabilities: Tensor, evenness: float = 1.0) -> Tensor:
    """Squared, divided by each class's total, and normalised."""
    return F.normalize(probabilities**2 / probabilities.sum(0).clamp_min(1e-9) ** evenness, p=1, dim=1)


def _stopped(graph: HetGraph, score: Tensor, stop: Tensor) -> Tensor:
    """Scores over all classes, in which a stopped document's parent has taken over its leaves'."""
    size = len(graph.taxonomy)
    below = (graph.ancestry() @ F.one_hot(stop + 1, size + 1)[:, 1:].T.float())[graph.leaves].T
    whole = score.new_zeros(len(score), size).index_copy_(1, graph.leaves, score * (1 - below))
    return whole.scatter_add_(1, stop.clamp_min(0)[:, None], (score * below).sum(1, keepdim=True))
