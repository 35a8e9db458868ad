"""A tree of local classifiers: a class's probability is the product along its path."""

from collections.abc import Callable, Iterator
from functools import cached_property, partial
from itertools import islice
from typing import Literal

import torch
from torch import Tensor
from torch.nn import functional as F

from hetnet.graph.hetgraph import HetGraph
from hetnet.ops.component import Component
from hetnet.ops.nn.cnn_han import Classifier, Cnn, Texts, initialised
from hetnet.ops.utils.hierarchy import ROOT, Tree
from hetnet.runtime import Budget

NEGLIGIBLE = 0.01  # a document that is less likely than this to reach a class isn't scored below it
BATCHES_PER_BUCKET = 8  # this many training batches are cut from one bucket of documents sorted by length
INFERENCE_TOKENS = {"cpu": 1 << 16, "cuda": 1 << 21}  # the number of tokens in a batch at inference

Network = Literal["cnn", "han", "bihan"]  # `bihan` is a HAN with bidirectional GRUs
Optimiser = Literal["adam", "sgd"]


class Classifiers(Component):
    """One network for the root, and one for each class that has several children."""

    kind: Network = "cnn"
    filters: int = 20
    nested: bool = False
    side: float = 0.0

    def start(self, graph: HetGraph, generator: torch.Generator) -> "Classifiers":
        """Take the tokens' vectors from the graph, and initialise the networks."""
        self.table_, self.taxonomy_ = F.pad(graph["token"].z, (0, 0, 1, 0)), graph.taxonomy
        self.networks = self._build(generator)
        return self.keep()

    def keep(self) -> "Classifiers":
        """Record the networks' weights as the learned state."""
        self.weights_ = [dict(network.state_dict()) for network in self.networks.values()]
        return self

    def copy(self) -> "Classifiers":
        """Return a copy with the same weights, which can be trained separately."""
        return self.clone().load_state_dict(self.state_dict())

    @cached_property
    def tree(self) -> Tree:
        """The tree of classes that the networks choose among."""
        return Tree(self.taxonomy_, self.nested)

    @cached_property
    def networks(self) -> dict[int, Classifier]:
        """Each parent's network. In a loaded model, they are rebuilt from the saved weights."""
        networks = self._build(torch.Generator(self.table_.device))
        for network, weights in zip(networks.values(), self.weights_, strict=True):
            network.load_state_dict(weights)
        return networks

    def texts(self, graph: HetGraph, node_type: str = "doc") -> Texts:
        """The networks' input for documents or pseudo-documents."""
        store = graph[node_type]
        z = self.side * F.normalize(store.z, dim=1) if self.side else self.table_.new_zeros(store.num_nodes, 0)
        return Texts(store.tokens, store.stops, z)

    @torch.no_grad()
    def probabilities(self, texts: Texts, level: int | None = None, blocking: float = 1.0) -> tuple[Tensor, Tensor]:
        """Return the products along the paths down to a level, shaped [docs, classes], and where each document stops.

        A document stops at the first inner class on its best path where the normalised entropy over the children is
        above `blocking`. A document that doesn't stop gets -1.
        """
        tree = self.tree
        last = set(tree.frontier(level or tree.depth))
        mass = self.table_.new_zeros(len(texts), tree.size + 1)
        mass[:, ROOT] = 1
        entropy, reached = torch.zeros_like(mass), {ROOT}
        for parent, below in tree.children.items():
            if parent in reached and parent not in last:
                reached.update(below)
                local = mass.new_full((len(texts), len(below)), 1 / len(below))
                if parent in self.networks:
                    rows = (mass[:, parent] >= NEGLIGIBLE).nonzero()[:, 0]
                    Budget(INFERENCE_TOKENS[rows.device.type]).run(partial(self._score, parent, texts, rows, local))
                    entropy[:, parent] = torch.special.entr(local).sum(1) / torch.tensor(len(below)).log()
                mass[:, below] = mass[:, parent, None] * local
        stop = torch.full((len(texts),), -1, device=mass.device)
        if blocking < 1:
            paths = torch.tensor([[*p, *p[-1:] * (tree.depth - len(p))] for p in tree.paths], device=mass.device)
            paths = paths[:, : level or tree.depth]
            best = paths[mass[:, paths[:, -1]].argmax(1)]
            unsure = entropy.gather(1, best) > blocking
            stop = best.gather(1, unsure.byte().argmax(1, keepdim=True))[:, 0].where(unsure.any(1), -1)
        return mass[:, :-1], stop

    def optimiser(self, parent: int, kind: Optimiser, rate: float) -> torch.optim.Optimizer:
        """Build an optimiser for one parent's network."""
        weights = self.networks[parent].parameters()
        if kind == "sgd":
            return torch.optim.SGD(weights, rate, momentum=0.9, fused=True)
        return torch.optim.Adam(weights, rate, fused=True)

    @torch.enable_grad()
    def train(
        self, parent: int, optimiser: torch.optim.Optimizer, texts: Texts, targets: Callable[[Tensor], Tensor],
        rows: Tensor, *, steps: int, batch: int, dropout: float, generator: torch.Generator,
    ) -> None:  # fmt: skip
        """Minimise the cross-entropy on batches of `rows`. `targets` maps a batch to probabilities of the children."""
        network = self.networks[parent]
        for part, width in islice(_shuffled(texts, rows, batch, generator), steps):
            inputs = texts.take(part, width)
            if dropout:
                dropped = torch.rand(inputs.tokens.shape, generator=generator, device=part.device) < dropout
                inputs = Texts(inputs.tokens.masked_fill(dropped, -1), inputs.stops, inputs.z)
            optimiser.zero_grad()
            F.cross_entropy(network(self.table_, inputs), targets(part)).backward()
            optimiser.step()

    def _score(self, parent: int, texts: Texts, rows: Tensor, into: Tensor, tokens: int) -> None:
        network = self.networks[parent]
        many = len(rows) * texts.tokens.shape[1] > 4 * len(self.table_)  # then most tokens recur across batches
        projected = [network.body.project(self.table_)] if many and isinstance(network.body, Cnn) else []
        for part, batch in _by_length(texts, rows, tokens):
            into[part] = network(self.table_, batch, *projected).softmax(1)

    def _build(self, generator: torch.Generator) -> dict[int, Classifier]:
        dim = self.table_.shape[1]
        build = partial(Classifier, self.kind, dim, self.filters, dim if self.side else 0)
        choices = self.tree.choices.items()
        return {parent: initialised(partial(build, len(below)), generator) for parent, below in choices}


def _by_length(texts: Texts, rows: Tensor, tokens: int) -> Iterator[tuple[Tensor, Texts]]:
    """Yield batches of about `tokens` tokens, from the longest documents to the shortest."""
    lengths, order = texts.lengths[rows].sort(descending=True, stable=True)
    lengths, start = lengths.cpu(), 0
    while start < len(rows):
        width = int(lengths[start])
        part = rows[order[start : start + max(tokens // width, 1)]]
        yield part, texts.take(part, width)
        start += len(part)


def _shuffled(texts: Texts, rows: Tensor, batch: int, generator: torch.Generator) -> Iterator[tuple[Tensor, int]]:
    """Yield batches of rows forever, each with its greatest length. Bucketing by length reduces padding."""
    lengths = texts.lengths
    while len(rows):
        order = rows[torch.randperm(len(rows), generator=generator, device=rows.device)]
        for bucket in order.tensor_split(-(-len(rows) // (batch * BATCHES_PER_BUCKET))):
            # Jitter the lengths, so that pseudo-documents, which all have one length, mix with real ones.
            jitter = 1 + torch.rand(len(bucket), generator=generator, device=rows.device)
            parts = bucket[(lengths[bucket] * jitter).argsort()].tensor_split(-(-len(bucket) // batch))
            widths = torch.stack([lengths[part].max() for part in parts]).tolist()
            for position in torch.randperm(len(parts), generator=generator, device=rows.device).tolist():
                yield parts[position], widths[position]
