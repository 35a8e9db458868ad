"""X-Class's class-oriented document vectors, and their alignment with the classes."""

from math import inf
from typing import ClassVar

import torch
from torch import Tensor
from torch.nn import functional as F

from hetnet.graph.hetgraph import HetGraph
from hetnet.graph.keys import CANDIDATES, CUT_AT, LABELLED, SCORE, TEXT
from hetnet.graph.sparse import Sparse
from hetnet.ops.base import Operator
from hetnet.ops.maths import finished, has_text, present, spread
from hetnet.ops.utils.examples import example_leaves
from hetnet.ops.utils.hierarchy import ROOT, Tree
from hetnet.ops.utils.language_model import UsesModel, occurrences
from hetnet.ops.utils.memory import check_memory
from hetnet.ops.utils.segments import ranks_in_runs
from hetnet.text.encoders.contextual import ContextEncoder
from hetnet.text.passages import Passages

LEAST_PER_CLASS = 5  # with fewer documents for each class than this, nothing is clustered
TOLERANCE = 1e-3  # EM stops when the mean log-likelihood gains less than this
ROWS_PER_DIMENSION = 8  # fewer documents get fewer dimensions


class OrientDocuments(UsesModel[ContextEncoder], Operator):
    """Embed each document by attending to the words that matter to the classes, and score it (Wang et al., 2021).

    A document's words are ranked in four ways: by their contextual or their static vector (`word.x`), compared with the
    nearest class or with the mean class (`label.x`). The word with the n-th lowest product of ranks has the weight 1/n.
    Static vectors of another size than the encoder's also take the place of the contextual ones. Writes the weighted
    mean to `doc.x`, the probabilities to `doc.score`, and the best class's log-odds to `doc.margin`.

    Args:
        nested: Whether to choose level by level, embedding the document again for each choice, and not among all
            leaves.
        align: Whether to score by a Gaussian mixture that starts at the classes, and not by the nearest class.
        dim: The number of principal components in which the mixture is fitted.
        rounds: The most iterations of EM.
        even: Whether the mixture's weights stay equal. Otherwise, clusters of sentiment drift towards topics.

    Example:
        >>> from hetnet import ops, read
        >>> graph = ops.PickKeywords()(ops.LinkWords()(read(["Fresh bread", "A late goal"], labels="bread,goal")))
        >>> graph = ops.GrowClasses()(ops.AverageContexts(encoder="auto")(graph))
        >>> ops.OrientDocuments(encoder="auto")(graph)["doc"].score.argmax(1)
        tensor([0, 1])
    """

    nested: bool = False
    align: bool = True
    dim: int = 64
    rounds: int = 20
    even: bool = True

    bounds: ClassVar = {**UsesModel.bounds, "dim": (1, inf), "rounds": (1, inf)}
    opens = ContextEncoder
    reads = (TEXT, LABELLED, ("word", "x"), ("label", "x"))
    optional_reads = (CUT_AT, CANDIDATES)
    writes = (("doc", "x"), SCORE, CANDIDATES, ("doc", "margin"), CUT_AT)

    def check(self, graph: HetGraph) -> None:
        check_memory(self, graph, docs=4 if self.nested and graph.taxonomy.depth > 1 else 10)
        super().check(graph)

    def seconds(self, graph: HetGraph) -> float:
        return 0.0  # `AverageContexts` has filled the cache

    def learn(self, graph: HetGraph) -> None:
        self.taxonomy_, self.classes_, self.words_ = graph.taxonomy, graph["label"].x, graph.names("word")
        if graph["word"].x.shape[1] != self.model(graph).width:
            self.static_ = graph["word"].x
        self.choices_: dict[int, tuple[Tensor, Tensor]] = {}
        self.interest_ = {
            parent: _significance(graph["word"].x, self.classes_[below])
            for parent, below in Tree(graph.taxonomy, self.nested).choices.items()
        }
        self._descend(graph, self.passages(graph), fitting=True)

    def attach(self, graph: HetGraph) -> None:
        self._descend(graph, self.passages(graph), fitting=False)

    def _descend(self, graph: HetGraph, passages: Passages, fitting: bool) -> None:
        tree, docs = Tree(self.taxonomy_, self.nested), graph["doc"]
        mass = self.classes_.new_ones(graph.num_docs, tree.size + 1)
        at = torch.full((graph.num_docs,), ROOT, device=graph.device)
        docs.x, docs.margin = mass.new_zeros(len(at), self.classes_.shape[1]), mass.new_full(at.shape, torch.inf)
        rows, leaves = example_leaves(graph)
        allowed = (tree.from_leaves(present(self.classes_[graph.leaves])[None].float()) > 0).repeat(len(at), 1)
        allowed[rows] = tree.from_leaves(leaves.float()) > 0
        for parent, below in tree.children.items():
            local = mass.new_full((len(at), len(below)), 1 / len(below))
            rows, children = (at == parent).nonzero()[:, 0], at.new_tensor(below)
            if len(below) > 1 and len(rows):
                classes, possible = self.classes_[below], allowed[rows][:, below]
                possible |= ~possible.any(1, keepdim=True)
                texts = passages if parent == ROOT else passages.take(rows.cpu().numpy())
                x = self._attend(graph, texts, parent, classes)
                if fitting:
                    self.choices_[parent] = self._fit(x[present(x)], classes, possible[present(x)])
                weight, bias = self.choices_.get(parent) or self._fit(x[:0], classes, possible[:0])
                logits = ((x @ weight.T + bias) * present(x)[:, None]).where(possible, -torch.inf)
                best = logits.sort(1, descending=True).values
                docs.margin[rows] = docs.margin[rows].minimum(best[:, 0] - best[:, 1:].logsumexp(1))
                local[rows], docs.x[rows] = logits.softmax(1), x
            at[rows] = children[local[rows].argmax(1)]
            mass[:, below] = mass[:, parent, None] * local
        # A shallow leaf mustn't overtake the one that the choices led to.
        mass = mass.minimum(0.99 * mass.gather(1, at[:, None])).scatter_(1, at[:, None], mass.gather(1, at[:, None]))
        docs.score, docs.candidate = finished(graph, mass[:, tree.leaves], has_text(graph)), None

    def _fit(self, x: Tensor, classes: Tensor, allowed: Tensor) -> tuple[Tensor, Tensor]:
        """The weights and biases of a linear scorer: the mixture's, or else standardised cosines."""
        unit = F.normalize(classes, dim=1)
        if self.align and len(x) >= LEAST_PER_CLASS * len(classes):
            return align(x, unit, allowed, dim=self.dim, rounds=self.rounds, even=self.even)
        return unit / spread((x if len(x) else unit) @ unit.T), unit.new_zeros(len(unit))

    def _attend(self, graph: HetGraph, passages: Passages, parent: int, classes: Tensor) -> Tensor:
        x = classes.new_zeros(len(passages.texts), classes.shape[1])
        for text, word, vectors in occurrences(self.model(graph), passages, self.words_):
            if hasattr(self, "static_"):
                vectors = self.static_[word] * (word >= 0)[:, None]
            first, text = int(text[0]), text - text[0]
            known = (word >= 0) & present(vectors)
            scores = torch.cat([_significance(vectors, classes), self.interest_[parent][word]], 1)[known]
            product = torch.stack([1 + ranks_in_runs(text[known], score) for score in scores.T]).prod(0)
            no_known_word = text[known].bincount(minlength=int(text[-1]) + 1) == 0
            weight = (no_known_word[text] & present(vectors)).float()
            weight[known] = 1 / (1 + ranks_in_runs(text[known], -product))
            size = len(no_known_word)
            attention = Sparse(text, torch.arange(len(text), device=text.device), weight, (size, len(text)))
            x[first : first + size] = F.normalize(attention @ vectors, dim=1)
        return x


def _significance(vectors: Tensor, classes: Tensor) -> Tensor:
    """For each vector, its highest softmax cosine with a class, and its cosine with the mean class."""
    classes = classes[present(classes)] if classes.any() else classes
    cosine = vectors @ F.normalize(torch.cat([classes, classes.mean(0, keepdim=True)]), dim=1).T
    cosine /= vectors.norm(dim=1, keepdim=True).clamp_min(1e-12)
    return torch.stack([cosine[:, :-1].softmax(1).amax(1), cosine[:, -1]], 1)


def align(x: Tensor, classes: Tensor, allowed: Tensor, *, dim: int, rounds: int, even: bool) -> tuple[Tensor, Tensor]:
    """Fit PCA and a Gaussian mixture with a tied covariance. Returns the weights and biases of its log-posterior.

    Each cluster starts from the rows of `x` that are nearest to its row of `classes`. `allowed`, shaped [documents,
    classes], marks the clusters that each document may join. The options are those of `OrientDocuments`.
    """
    x, classes = x.double(), classes.double()
    mean = x.mean(0)
    centred = x - mean
    dim = min(dim, x.shape[1], max(len(x) // ROWS_PER_DIMENSION, 1))
    axes = torch.linalg.eigh(centred.T @ centred).eigenvectors[:, -dim:]
    z, anchors = centred @ axes, (classes - mean) @ axes
    nearest = (z @ F.normalize(anchors, dim=1).T).where(allowed, -torch.inf).argmax(1)
    responsibility, scatter, before = F.one_hot(nearest, len(classes)).double(), z.T @ z, -torch.inf
    floor = 1e-6 * (scatter.trace() / z.numel()).clamp_min(1e-12) * torch.eye(dim, dtype=z.dtype, device=z.device)
    for _ in range(rounds):
        size = responsibility.sum(0)[:, None]
        means = (responsibility.T @ z + 1e-6 * anchors) / (size + 1e-6)  # an empty cluster stays at its class
        covariance = (scatter - (size * means).T @ means) / len(z) + floor
        inverse = torch.linalg.inv(covariance)
        weight = means @ inverse
        bias = (0 if even else ((size[:, 0] + 1e-3) / len(z)).log()) - (weight * means).sum(1) / 2
        logits = (z @ weight.T + bias).where(allowed, -torch.inf)
        likelihood = logits.logsumexp(1).mean() - (covariance.logdet() + (inverse * scatter).sum() / len(z)) / 2
        if likelihood - before < TOLERANCE:
            break
        responsibility, before = logits.softmax(1), likelihood
    weight = weight @ axes.T
    return weight.float(), (bias - weight @ mean).float()
