"""Train a tree of text classifiers on pseudo-documents, self-train it on the corpus, and score with it."""

from functools import partial
from math import inf
from typing import ClassVar, Literal

import torch
from torch import Tensor
from torch.nn import functional as F

from hetnet.errors import InputError
from hetnet.graph.hetgraph import HetGraph
from hetnet.graph.keys import CANDIDATES, LABELLED, SCORE, TEXT, Key
from hetnet.graph.sparse import Sparse
from hetnet.ops.base import Operator, Preparation
from hetnet.ops.maths import finished, has_text, present, restricted, sharpened
from hetnet.ops.nn.local_classifiers import NEGLIGIBLE, Classifiers, Optimiser
from hetnet.ops.utils.examples import example_leaves
from hetnet.ops.utils.hierarchy import Tree
from hetnet.ops.utils.memory import check_memory
from hetnet.runtime import progress

SIDE_INITIAL_SCALE = 3.0  # the length of the class centres that initialise the weights for a document's vector
CLASSIFIERS = ("label", "classifiers")
SEQUENCES = (("doc", "tokens"), ("doc", "stops"))


class Pretrain(Preparation):
    """Train text classifiers on the pseudo-documents and the examples, and write them to `label.classifiers`.

    It follows `Synthesise`. An inner class without pseudo-documents of its own is trained on those of its leaves.

    Args:
        kind: a convolutional network (`cnn`) or a hierarchical attention network (`han`).
        filters: the CNN's number of filters of each width, and the size of its dense layer.
        nested: train a classifier for each parent, instead of one over all leaves.
        side: the scale at which a document's own vector `z` is read beside its tokens; 0 leaves it out.
        smoothing: the label smoothing of the pseudo-documents' targets.
        examples: how many copies of a class's examples there are for each of its pseudo-documents.
        epochs: the passes over the training documents.
        optimiser: `adam` or `sgd`.
        rate: the learning rate.
        batch: the number of documents in a batch.
        dropout: the share of tokens that are hidden in training.
        seed: the seed of the initial weights and of the batches.

    Example:
        >>> import hetnet
        >>> graph = hetnet.WeSTClass(per_class=8).fit(hetnet.read(["rye bread", "a goal"], labels="bread,goal")).graph_
        >>> hetnet.ops.Pretrain(kind="han", epochs=1)(graph)["label"].classifiers.kind
        'han'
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
    writes = (CLASSIFIERS,)

    @property
    def reads(self) -> tuple[Key, ...]:
        vectors = [("doc", "z"), ("pseudo", "z")] if self.side else []
        pseudo = ("pseudo", "tokens"), ("pseudo", "stops"), ("pseudo", "label")
        return *pseudo, ("token", "z"), *SEQUENCES, LABELLED, *vectors

    def learn(self, graph: HetGraph) -> None:
        generator = torch.Generator(graph.device).manual_seed(self.seed)
        model = Classifiers(kind=self.kind, filters=self.filters, nested=self.nested, side=self.side)
        tree = model.start(graph, generator).tree
        pseudo, docs = model.texts(graph, "pseudo"), model.texts(graph)
        rows, allowed = example_leaves(graph)
        below_each, by_class = tree.from_leaves(allowed.float()), _rows_by_class(tree, graph["pseudo"].label)
        with progress("Training", len(tree.choices), "classifier") as bar:
            for parent, below in tree.choices.items():
                own = by_class.rows(torch.tensor(below, device=graph.device))
                synthetic, order = own.col.sort()
                if self.side:  # Start as a nearest-centroid classifier, and let the network learn the rest.
                    sums = own @ pseudo.z
                    means = F.normalize((1 - self.smoothing) * sums + self.smoothing * sums.mean(0), dim=1)
                    model.networks[parent].output.weight.data[:, -means.shape[1] :] = SIDE_INITIAL_SCALE * means
                # An example of an inner class says nothing about the choices below it.
                known = below_each[:, below] > 0
                example, example_child = (known & ~known.all(1, keepdim=True)).nonzero().T
                quota = self.examples * len(synthetic) / len(below)
                copies = (quota / example_child.bincount(minlength=len(below))[example_child]).ceil().long()
                texts = pseudo.take(synthetic).followed_by(docs.take(rows[example]))
                smoothing = F.pad(pseudo.z.new_full((len(synthetic),), self.smoothing), (0, len(example)))
                targets = partial(_smoothed, torch.cat([own.row[order], example_child]), smoothing, len(below))
                used = torch.repeat_interleave(F.pad(copies, (len(synthetic), 0), value=1))
                model.train(
                    parent, model.optimiser(parent, self.optimiser, self.rate), texts, targets, used,
                    steps=self.epochs * max(-(-len(used) // self.batch), 8), batch=self.batch,
                    dropout=self.dropout, generator=generator,
                )  # fmt: skip
                bar.update()
        graph["label"].classifiers = model.keep()


class Sharpen(Preparation):
    """Self-train `label.classifiers`, level by level, towards their own sharpened predictions on the corpus.

    The target of class j is p_j^2 / f_j, normalised, where f_j is the class's total probability (Meng et al., 2018).
    Each parent's classifier is trained only on the documents that reach that parent.

    Args:
        steps: the most batches that a classifier takes at each level; 0 turns self-training off.
        interval: the number of batches between two updates of the targets.
        tolerance: stop when an update changes fewer than this share of the labels.
        blocking: documents that stay at a parent by this threshold (see `Classify`) are left out of training.
        optimiser: `adam` or `sgd`.
        rate: the learning rate.
        batch: the number of documents in a batch.
        dropout: the share of tokens that are hidden, so that the label must follow from the other tokens.
        evenness: the exponent of f_j. Less than 1 lets large classes stay large.
        examples: hold the examples to their labels.
        seed: the seed of the batches and of dropout.

    Attributes:
        changed_: the share of labels that changed at each update.

    Example:
        >>> import hetnet
        >>> graph = hetnet.WeSTClass(per_class=8).fit(hetnet.read(["rye bread", "a goal"], labels="bread,goal")).graph_
        >>> hetnet.ops.Sharpen().fit(graph).changed_
        [0.0]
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
    reads = (CLASSIFIERS, *SEQUENCES, LABELLED)
    optional_reads = (("doc", "z"),)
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
    """Write `doc.score` from `label.classifiers`: for each leaf, the product of the probabilities along its path.

    Args:
        greedy: take the best child at each level from the top, instead of the best product.
        blocking: a document stays at a parent if the entropy over its children, divided by the highest possible, is
            above this. Below 1, the step also writes `doc.candidate`, which includes the inner classes.

    Example:
        >>> import hetnet
        >>> graph = hetnet.WeSTClass(per_class=8).fit(hetnet.read(["rye bread", "a goal"], labels="bread,goal")).graph_
        >>> hetnet.ops.Classify()(graph)["doc"].score.shape
        torch.Size([2, 2])
    """

    greedy: bool = False
    blocking: float = 1.0

    reads = (CLASSIFIERS, *SEQUENCES, TEXT, LABELLED)
    optional_reads = (("doc", "z"),)
    writes = (SCORE, CANDIDATES)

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
        docs.score = finished(graph, mass[:, tree.leaves], informed)
        if self.blocking < 1:
            stop[graph.matrix(LABELLED).row] = -1
            docs.score = _with_blocked_parents(graph, docs.score, stop)
            docs.candidate = torch.arange(tree.size, device=graph.device).expand_as(mass)


def _rows_by_class(tree: Tree, label: Tensor) -> Sparse:
    """A [classes, pseudo-documents] matrix. An inner class that has no pseudo-documents takes those of its leaves."""
    drawn = set(label.unique().tolist())
    pairs = {(above, above if above in drawn else path[-1]) for path in tree.paths for above in path}
    taker, giver = torch.tensor(sorted(pairs), device=label.device).T
    own = Sparse(label, torch.arange(len(label), device=label.device), None, (tree.size, len(label)))
    return Sparse(taker, giver, None, (tree.size, tree.size)) @ own


def _smoothed(child: Tensor, smoothing: Tensor, size: int, rows: Tensor) -> Tensor:
    """The one-hot targets of some rows, with label smoothing."""
    share = smoothing[rows, None]
    return (share / size).repeat(1, size).scatter_add_(1, child[rows, None], 1 - share)


def _with_blocked_parents(graph: HetGraph, score: Tensor, stop: Tensor) -> Tensor:
    """Scores over all classes, where the parent at which a document stays takes over its leaves' probability."""
    size = len(graph.taxonomy)
    below = (graph.ancestry() @ F.one_hot(stop + 1, size + 1)[:, 1:].T.float())[graph.leaves].T
    whole = score.new_zeros(len(score), size).index_copy_(1, graph.leaves, score * (1 - below))
    return whole.scatter_add_(1, stop.clamp_min(0)[:, None], (score * below).sum(1, keepdim=True))
