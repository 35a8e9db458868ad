"""Scorers of how relevant a class is to a document: by sentence vectors, by NLI, or by one after the other."""

import copy
from collections.abc import Sequence
from math import inf
from typing import ClassVar

import torch
from torch import Tensor
from torch.nn import functional as F

from hetnet.errors import InputError
from hetnet.graph.hetgraph import HetGraph
from hetnet.graph.keys import CUT_AT, PARENT_OF, TEXT, Key
from hetnet.graph.sparse import chosen_products
from hetnet.ops.component import Component
from hetnet.ops.maths import evenly, mean_of_present, present
from hetnet.ops.utils.hierarchy import along_paths
from hetnet.ops.utils.language_model import SUBWORDS_PER_WORD, UsesModel, require_text
from hetnet.ops.utils.segments import ranks_in_runs
from hetnet.runtime import cpu_seconds
from hetnet.text.encoders.nli import DEFAULT_NLI, Entailment
from hetnet.text.encoders.transformer import ModelName

SAMPLE_ROWS = 1024  # documents, and classes, from which the spread of the cosines is estimated
PAIRS_PER_RUN = 8  # a document's vector is fetched once for this many of its pairs
DENSE_RATIO = 10  # one matrix product beats single pairs unless it computes this many times as many
FLOPS_PER_PAIR = 15_000  # the search's time for one pair, as operations of a matrix product
HYPOTHESIS_SUBWORDS = 10  # a typical length, for estimates of time


class Relevance(Component):
    """Scores pairs of a document and a class for `Explore`. A subclass implements `score`, and declares its keys.

    Example:
        >>> from hetnet import ops, read
        >>> class LastClass(ops.Relevance):
        ...     def score(self, graph, doc, label): return (label + 1) / len(graph.taxonomy)
        >>> ops.Explore(relevance=LastClass(), greedy=True)(read(["Text"], labels="a,b"))["doc"].candidate[0, 0]
        tensor(1)
    """

    reads: ClassVar[Sequence[Key]] = ()
    optional_reads: ClassVar[Sequence[Key]] = ()
    writes: ClassVar[Sequence[Key]] = ()

    def check(self, graph: HetGraph) -> None:
        """Raise if this can't work on the graph."""

    def fit(self, graph: HetGraph) -> None:
        """Learn what `score` needs, in attributes that end in an underscore."""

    def relocate(self, encoder: str) -> None:
        """Take the pretrained model, if there is one, from this folder."""

    def pair_seconds(self, graph: HetGraph) -> float:
        """About how long a pair takes on this machine's CPU."""
        return 0.0

    def shortlist(self, graph: HetGraph, doc: Tensor, label: Tensor, group: Tensor) -> Tensor:
        """Which pairs are worth scoring. A group is the children of one class, for one document."""
        return torch.ones_like(doc, dtype=torch.bool)

    def score(self, graph: HetGraph, doc: Tensor, label: Tensor) -> Tensor:
        """A number from 0 to 1 for each pair."""
        raise NotImplementedError


class Cosine(Relevance):
    """Relevance from sentence vectors: sigmoid(c / s - 3), with c the cosine of the centred `doc.x` and `label.x`.

    The scale s is the root mean square of those cosines. This is far faster than `Nli`.

    Args:
        above: The weight of a class's parents in its vector, which tells classes of the same name apart.
        below: The weight of its children, since a broad name says less than the names under it.

    Example:
        >>> from hetnet import ops, read
        >>> graph = ops.Encode()(read(["Fresh bread", "A late goal"], labels="bread,goal"))
        >>> ops.Explore(relevance=ops.Cosine(), greedy=True)(graph)["doc"].candidate[:, 0]
        tensor([0, 1])
    """

    above: float = 0.5
    below: float = 2.0

    reads = (("doc", "x"), ("label", "x"), PARENT_OF)

    def check(self, graph: HetGraph) -> None:
        require_text(graph)  # without it, the names have no vectors

    def pair_seconds(self, graph: HetGraph) -> float:
        return cpu_seconds(FLOPS_PER_PAIR)

    def fit(self, graph: HetGraph) -> None:
        x, names = graph["doc"].x, graph["label"].x
        names = (names - mean_of_present(names, 1)) * present(names)[:, None]
        classes = along_paths(graph, names, self.above) + along_paths(graph, names, self.below, True)
        self.centre_, self.classes_ = mean_of_present(x, 1), F.normalize(classes - names, dim=1)
        cosines = F.normalize(evenly(x, SAMPLE_ROWS) - self.centre_, dim=1) @ evenly(self.classes_, SAMPLE_ROWS).T
        self.spread_ = float(cosines.square().mean().sqrt().clamp_min(1e-6))

    def score(self, graph: HetGraph, doc: Tensor, label: Tensor) -> Tensor:
        docs, row, counts = doc.unique_consecutive(return_inverse=True, return_counts=True)
        x = F.normalize(graph["doc"].x[docs] - self.centre_, dim=1)
        used = torch.zeros(len(self.classes_), dtype=torch.bool, device=doc.device).index_fill_(0, label, True)
        if len(docs) > PAIRS_PER_RUN and len(docs) * int(used.sum()) <= DENSE_RATIO * len(doc):
            cosine = (x @ self.classes_[used].T)[row, used.cumsum(0)[label] - 1]
        else:  # each document's pairs fill a whole number of runs
            runs = (counts + PAIRS_PER_RUN - 1) // PAIRS_PER_RUN
            shift = PAIRS_PER_RUN * (runs.cumsum(0) - runs) - (counts.cumsum(0) - counts)
            place = torch.arange(len(doc), device=doc.device) + shift[row]
            columns = label.new_zeros(int(runs.sum()), PAIRS_PER_RUN)
            columns.view(-1).index_copy_(0, place, label)
            cosine = chosen_products(x.repeat_interleave(runs, 0), self.classes_, columns).flatten()[place]
        return (cosine / self.spread_ - 3).sigmoid()


class Nli(UsesModel[Entailment], Relevance):
    """Relevance as the probability that the document entails a sentence about the class. Results are cached.

    Args:
        encoder: A natural language inference model, on huggingface.co or in a folder.
        template: The hypothesis, with `{}` for the class's name or a catch-all class's keywords.
        length: About how many words of each document are read.

    Example:
        >>> from hetnet import ops, read
        >>> graph = read(["Fresh bread", "A late goal"], labels="bread,goal")
        >>> ops.Explore(relevance=ops.Nli(), greedy=True)(graph)["doc"].candidate[:, 0]
        tensor([0, 1])
    """

    encoder: ModelName = DEFAULT_NLI
    template: str = "This is about {}."
    length: int = 50

    opens = Entailment
    reads = (TEXT,)
    optional_reads = writes = (CUT_AT,)

    def check(self, graph: HetGraph) -> None:
        if "{}" not in self.template:
            raise InputError(f"The template {self.template!r} has no place for the name. Put {{}} there.")
        super().check(graph)

    def fit(self, graph: HetGraph) -> None:
        names = [", ".join(label.keywords) if label.catch_all else label.phrase for label in graph.taxonomy.labels]
        self.hypotheses_ = [self.template.replace("{}", name) for name in names]
        self.named_ = torch.tensor(list(map(bool, names)), device=graph.device)
        self.passages(graph)  # says how many are cut

    def pair_seconds(self, graph: HetGraph) -> float:
        return self._model.seconds(self.subwords(graph) / graph.num_docs + HYPOTHESIS_SUBWORDS)

    def score(self, graph: HetGraph, doc: Tensor, label: Tensor) -> Tensor:
        hypotheses = [self.hypotheses_[index] for index in label.tolist()]
        subwords = round(self.length * SUBWORDS_PER_WORD)
        logits = self.model(graph).logits(graph["doc"].text[doc.cpu().numpy()], hypotheses, subwords)
        return logits.softmax(1)[:, 0] * self.named_[label]


class Shortlist(Relevance):
    """Score with a slow relevance only the children of a class that a fast one ranks first.

    Args:
        fast: What ranks all the children.
        slow: What scores the best of them.
        k: How many children of each class are passed on.

    Example:
        >>> from hetnet import ops, read
        >>> graph = ops.Encode()(read(["Fresh bread", "A late goal"], labels="bread,goal"))
        >>> ops.Explore(relevance=ops.Shortlist(fast=ops.Cosine(), slow=ops.Nli(), k=1)).fit(graph).pairs_
        2
    """

    fast: Relevance
    slow: Relevance
    k: int = 4

    bounds: ClassVar = {"k": (1, inf)}
    reads = property(lambda self: (*self.fast.reads, *self.slow.reads))
    optional_reads = property(lambda self: (*self.fast.optional_reads, *self.slow.optional_reads))
    writes = property(lambda self: (*self.fast.writes, *self.slow.writes))

    def check(self, graph: HetGraph) -> None:
        for part in (self.fast, self.slow):
            part.check_params()
            part.check(graph)

    def fit(self, graph: HetGraph) -> None:
        self.fast_, self.slow_ = copy.copy(self.fast), copy.copy(self.slow)
        self.fast_.fit(graph)
        self.slow_.fit(graph)

    def pair_seconds(self, graph: HetGraph) -> float:
        inner = len(graph.taxonomy) - len(graph.taxonomy.leaves) + 1
        return self.slow.pair_seconds(graph) * min(self.k * inner / len(graph.taxonomy), 1)

    def shortlist(self, graph: HetGraph, doc: Tensor, label: Tensor, group: Tensor) -> Tensor:
        return ranks_in_runs(group, self.fast_.score(graph, doc, label)) < self.k

    def score(self, graph: HetGraph, doc: Tensor, label: Tensor) -> Tensor:
        return self.slow_.score(graph, doc, label)
