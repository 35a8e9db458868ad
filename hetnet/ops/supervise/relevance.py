"""How relevant a class is to a document, for chosen pairs: by sentence vectors, NLI, or one after the other."""

import copy
from math import inf
from typing import ClassVar

import torch
from torch import Tensor
from torch.nn import functional as F

from hetnet.errors import InputError
from hetnet.graph.hetgraph import HetGraph
from hetnet.graph.sparse import chosen_products
from hetnet.ops.base import Key
from hetnet.ops.component import Component
from hetnet.ops.maths import evenly, mean_of_present, present
from hetnet.ops.utils.hierarchy import along_paths
from hetnet.ops.utils.language_model import PIECES_PER_WORD, UsesModel, require_text
from hetnet.ops.utils.segments import ranks_in_runs
from hetnet.runtime import cpu_seconds
from hetnet.text.encoders.nli import DEFAULT_NLI, Entailment
from hetnet.text.encoders.transformer import ModelName

SAMPLE = 1024  # documents and classes that give the spread of the cosines
RUN = 8  # of a document's pairs, for which its vector is fetched once
DENSE = 10  # one matrix product beats single pairs unless it computes this many times as many
OPERATIONS = 15_000  # that take as long as the search does over one pair
HYPOTHESIS = 10  # pieces, for estimates of time


class Relevance(Component):
    """What `Explore` asks. Write your own by implementing `score`."""

    reads: ClassVar[tuple[Key, ...]] = ()

    def check(self, graph: HetGraph) -> None:
        """Raise if this can't work on the graph."""

    def fit(self, graph: HetGraph) -> None:
        """Learn what `score` needs, in attributes that end in an underscore."""

    def relocate(self, encoder: str) -> None:
        """As in `Operator`."""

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
    """The logistic function of the standardised cosine between centred `doc.x` and `label.x`.

    Args:
        above: how much of its parents' vectors a class takes in, which tells namesakes apart.
        below: how much of its children's, since a broad name says less than the names under it.
    """

    above: float = 0.5
    below: float = 2.0

    reads = (("doc", "x"), ("label", "x"))

    def check(self, graph: HetGraph) -> None:
        require_text(graph)  # without it, the names have no vectors

    def pair_seconds(self, graph: HetGraph) -> float:
        return cpu_seconds(OPERATIONS)

    def fit(self, graph: HetGraph) -> None:
        x, names = graph["doc"].x, graph["label"].x
        names = (names - mean_of_present(names, 1)) * present(names)[:, None]
        classes = along_paths(graph, names, self.above) + along_paths(graph, names, self.below, True)
        self.centre_, self.classes_ = mean_of_present(x, 1), F.normalize(classes - names, dim=1)
        cosines = F.normalize(evenly(x, SAMPLE) - self.centre_, dim=1) @ evenly(self.classes_, SAMPLE).T
        self.spread_ = float(cosines.square().mean().sqrt().clamp_min(1e-6))

    def score(self, graph: HetGraph, doc: Tensor, label: Tensor) -> Tensor:
        docs, row, counts = doc.unique_consecutive(return_inverse=True, return_counts=True)
        x = F.normalize(graph["doc"].x[docs] - self.centre_, dim=1)
        used = torch.zeros(len(self.classes_), dtype=torch.bool, device=doc.device).index_fill_(0, label, True)
        if len(docs) > RUN and len(docs) * int(used.sum()) <= DENSE * len(doc):
            cosine = (x @ self.classes_[used].T)[row, used.cumsum(0)[label] - 1]
        else:  # each document's pairs fill a whole number of runs
            runs = (counts + RUN - 1) // RUN
            shift = RUN * (runs.cumsum(0) - runs) - (counts.cumsum(0) - counts)
            place = torch.arange(len(doc), device=doc.device) + shift[row]
            columns = label.new_zeros(RUN * int(runs.sum())).index_copy_(0, place, label).view(-1, RUN)
            cosine = chosen_products(x.repeat_interleave(runs, 0), self.classes_, columns).flatten()[place]
        return (cosine / self.spread_ - 3).sigmoid()


class Nli(UsesModel[Entailment], Relevance):
    """The probability that the document entails a sentence about the class. Pairs are cached.

    Args:
        template: the sentence, with `{}` for the class's name, or a catch-all's keywords.
        length: how many of a document's words are read, about.
    """

    encoder: ModelName = DEFAULT_NLI
    template: str = "This is about {}."
    length: int = 50

    opens = Entailment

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
        return self._model.seconds(self.pieces(graph) / graph.num_docs + HYPOTHESIS)

    def score(self, graph: HetGraph, doc: Tensor, label: Tensor) -> Tensor:
        hypotheses = [self.hypotheses_[index] for index in label.tolist()]
        pieces = round(self.length * PIECES_PER_WORD)
        logits = self.model(graph).logits(graph["doc"].text[doc.cpu().numpy()], hypotheses, pieces)
        return logits.softmax(1)[:, 0] * self.named_[label]


class Shortlist(Relevance):
    """Score with `slow` only the `k` children of a class that `fast` ranks first."""

    fast: Relevance
    slow: Relevance
    k: int = 4

    bounds: ClassVar = {"k": (1, inf)}

    @property
    def reads(self) -> tuple[Key, ...]:  # type: ignore[override]
        """What either reads."""
        return *self.fast.reads, *self.slow.reads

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
