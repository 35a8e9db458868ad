"""Train any PyG network on the graph."""

import logging
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from itertools import count, islice
from math import ceil, inf
from typing import ClassVar

import torch
from torch import Tensor, nn
from torch_geometric.data import HeteroData

from hetnet.errors import InputError, OperatorError, SupervisionError, listing
from hetnet.graph.hetgraph import HetGraph
from hetnet.graph.keys import ANY, ANY_EDGE, LABELLED, PSEUDO_LABELLED, SCORE, EdgeType, Key
from hetnet.graph.sparse import Sparse
from hetnet.ops.base import Operator
from hetnet.ops.maths import evenly, finished, present
from hetnet.ops.nn.hetero_gnns import HEADS, Architecture, HeteroGnn, Metadata
from hetnet.ops.utils.examples import example_weights, pseudo_targets
from hetnet.ops.utils.frozen_graph import FEATURES, FrozenGraph, Newcomers
from hetnet.ops.utils.hierarchy import leaf_labels
from hetnet.ops.utils.memory import check_memory
from hetnet.ops.utils.sampling import Neighbourhood
from hetnet.runtime import progress

logger = logging.getLogger("hetnet")

SAMPLE_SIZE = 1 << 20  # the nodes and edges that go through the network together in prediction
PROBES, PROBE_TOLERANCE = 8, 1e-3  # how many documents are scored again alone, and how far their logits may move


class TrainGnn(Operator):
    """Write `doc.score` from a graph neural network, trained on the examples and on any `pseudo_labelled` edges.

    To train a network of your own, derive from this class and override `network`. It sees every node type that can be
    reached from the documents, but not the words, classes or labels. Each relation comes with its reverse, and each
    type with self-loops and standardised features. Training takes a fixed number of steps on sampled neighbourhoods.

    A new document gets messages from the fitted graph, which is saved with the weights, and sends none. If the network
    turns out to mix the documents of a batch, as one with more layers than `hops` does, each is scored on its own.

    Args:
        architecture: the network that is built unless `network` is overridden.
        dim: the size of its hidden layers.
        dropout: the share of its hidden units that are dropped in training.
        hops: how far a sample reaches from a document, which should be the number of layers.
        neighbours: how many neighbours of a node are drawn in each relation, in training.
        predict_neighbours: how many it keeps in prediction. These are always the same ones.
        vectors: the attribute that holds the documents' features, such as `x` or `h`.
        pseudo_labels: whether to learn from the confident labels of an earlier step, if there are any.
        epochs: the number of passes over the labelled documents.
        least_steps: the least number of training steps, which is what counts when there are few labels.
        batch: the number of labelled documents in a step.
        rate: AdamW's first learning rate, which falls to 0 along a cosine.
        weight_decay: AdamW's weight decay.
        seed: the seed of the initial weights, the samples and dropout.

    Example:
        >>> import hetnet
        >>> graph = hetnet.read(["A rye loaf", "A late goal"], labels="food,sport", examples={0: "food", 1: "sport"})
        >>> hetnet.ops.TrainGnn(least_steps=5)(hetnet.ops.Encode()(graph))["doc"].score.argmax(1)
        tensor([0, 1])
    """

    architecture: Architecture = "graphsage"
    dim: int = 64
    dropout: float = 0.5
    hops: int = 2
    neighbours: int = 10
    predict_neighbours: int = 50
    vectors: str = "x"
    pseudo_labels: bool = True
    epochs: int = 20
    least_steps: int = 100
    batch: int = 128
    rate: float = 0.005
    weight_decay: float = 0.01
    seed: int = 0

    bounds: ClassVar = {
        **dict.fromkeys(("dim", "hops", "neighbours", "predict_neighbours", "least_steps", "batch"), (1, inf)),
        "dropout": (0, 0.99),
    }
    optional_reads = (("doc", "x"), *((ANY, name) for name in FEATURES), ANY_EDGE)
    writes = (SCORE,)

    @property
    def reads(self) -> tuple[Key, ...]:
        return (LABELLED,) if self.vectors == "x" else (LABELLED, ("doc", self.vectors))

    def network(self, metadata: Metadata, classes: int) -> nn.Module:
        """Build the untrained network. This is called again when a saved model first predicts.

        Args:
            metadata: the node types and edge types, as PyG's `to_hetero` and heterogeneous layers take them. The types'
                features differ in width, so the first layers should be lazy, with `in_channels=-1`.
            classes: how many logits a document needs.
        """
        return HeteroGnn(self.architecture, metadata, classes, self.dim, self.hops, self.dropout)

    def run(self, network: nn.Module, sample: HeteroData) -> Tensor | Mapping[str, Tensor]:
        """Call the network for the logits of a sample's documents, which may be under `doc` in a dictionary.

        Override this if the network takes other arguments, such as `sample.edge_weight_dict`.
        """
        return network(sample.x_dict, sample.edge_index_dict)

    def check(self, graph: HetGraph) -> None:
        if self.architecture != "graphsage" and self.dim % HEADS:
            raise InputError(f"The option 'dim' is {self.dim}. It must be a multiple of the {HEADS} attention heads.")
        if not self.pseudo_labels:
            self._targets(graph)
        check_memory(self, graph, docs=3)

    def learn(self, graph: HetGraph) -> None:
        allowed, generator = self._targets(graph), torch.Generator(graph.device).manual_seed(self.seed)
        if lacking := [c.id for c, has in zip(leaf_labels(graph), allowed.any(0).tolist(), strict=True) if not has]:
            logger.warning("The network can't learn these classes, which have no examples: %s.", listing(lacking))
        self.frozen_, self.classes_ = FrozenGraph(vectors=self.vectors).fit(graph, generator), len(graph.leaves)
        with self._own_random_state(graph.device):
            network = self._built(graph.device)
            self._train(network, allowed, generator)
        self.weights_ = dict(network.state_dict())
        self._loaded = self.weights_, network
        docs = torch.arange(graph.num_docs, device=graph.device)
        logits, probes = self._predict(self.frozen_, docs, len(docs)), evenly(docs, PROBES)
        if not logits.isfinite().all():
            raise OperatorError(f"The network of {type(self).__name__} gives logits that aren't finite. Lower `rate`.")
        alone = self._predict(self.frozen_, probes, 1)
        self.alone_ = not alone.allclose(logits[probes], PROBE_TOLERANCE, PROBE_TOLERANCE)
        self._write(graph, logits, self.frozen_.relations)

    def attach(self, graph: HetGraph) -> None:
        frozen, docs = self.frozen_.extended(graph), torch.arange(graph.num_docs, device=graph.device)
        new = frozen.attach(graph)
        self._write(graph, self._predict(frozen, docs, 1 if self.alone_ else len(docs), new), new.relations)

    def _targets(self, graph: HetGraph) -> Tensor:
        """A [docs, leaves] mask of the leaves that each document's labels allow."""
        guessed = self.pseudo_labels and PSEUDO_LABELLED in graph.edge_types
        allowed = (pseudo_targets if guessed else example_weights)(graph) > 0
        if not allowed.any():
            other = ", or put SelectConfident before it" if self.pseudo_labels else ""
            raise SupervisionError(f"A graph neural network needs labelled documents. Give examples{other}.")
        return allowed

    def _train(self, network: nn.Module, allowed: Tensor, generator: torch.Generator) -> None:
        """Maximise the probability of the allowed leaves, so that an example of an inner class counts too."""
        rows = allowed.any(1).nonzero()[:, 0]
        parts = ceil(len(rows) / self.batch)
        steps = max(self.least_steps, self.epochs * parts)
        orders = (torch.randperm(len(rows), generator=generator, device=rows.device) for _ in count())
        batches = (docs for order in orders for docs in rows[order].tensor_split(parts))
        optimiser = torch.optim.AdamW(network.parameters(), self.rate, weight_decay=self.weight_decay, fused=True)
        schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, steps)
        network.train()
        with torch.enable_grad(), progress("Training", steps, "step") as bar:
            for docs in islice(batches, steps):
                logits = self._logits(network, Neighbourhood(self.frozen_, docs, self.hops, self.neighbours, generator))
                (logits.logsumexp(1) - logits.masked_fill(~allowed[docs], -inf).logsumexp(1)).mean().backward()
                optimiser.step()
                optimiser.zero_grad()
                schedule.step()
                bar.update()
        network.eval()

    @torch.no_grad()
    def _predict(self, frozen: FrozenGraph, docs: Tensor, together: int, new: Newcomers | None = None) -> Tensor:
        """The documents' logits. Fewer than `together` are taken at a time if their sample would be too large."""
        weights, network = getattr(self, "_loaded", (None, None))
        if network is None or weights is not self.weights_:
            with self._own_random_state(docs.device):
                network = self._built(docs.device)
            network.load_state_dict(self.weights_)
            self._loaded = self.weights_, network
        parts = [torch.zeros(0, self.classes_, device=docs.device)]
        while len(docs):
            sample = Neighbourhood(frozen, docs[:together], self.hops, self.predict_neighbours, new=new)
            if sample.size > SAMPLE_SIZE and together > 1:
                together //= 2
            else:
                parts.append(self._logits(network, sample))
                docs = docs[together:]
        return torch.cat(parts)

    @torch.no_grad()
    def _built(self, device: torch.device) -> nn.Module:
        """A new network in evaluation mode, which has run once so that its lazy layers have their shapes."""
        sample = Neighbourhood(self.frozen_, torch.arange(1, device=device), self.hops, self.neighbours)
        network = self.network(sample.to_pyg().metadata(), self.classes_).to(device).eval()
        self._logits(network, sample)
        return network

    def _logits(self, network: nn.Module, sample: Neighbourhood) -> Tensor:
        out = self.run(network, sample.to_pyg())
        logits, wanted = out.get("doc") if isinstance(out, Mapping) else out, (len(sample.nodes["doc"]), self.classes_)
        if logits is None or (logits.shape != wanted):
            raise OperatorError(
                f"The network of {type(self).__name__} must give logits shaped [documents, classes], here {wanted}, "
                f"but gives {None if logits is None else tuple(logits.shape)}."
            )
        return logits[: sample.count]

    def _write(self, graph: HetGraph, logits: Tensor, relations: Mapping[EdgeType, Sparse]) -> None:
        informed = torch.zeros_like(logits[:, 0], dtype=torch.bool)
        if (x := graph["doc"].get(self.vectors)) is not None:
            informed |= present(x.reshape(len(x), -1))
        for edge, matrix in relations.items():
            if edge[2] == "doc":
                informed |= matrix.lengths > 0
        graph["doc"].score = finished(graph, logits.softmax(1), informed)

    @contextmanager
    def _own_random_state(self, device: torch.device) -> Iterator[None]:
        """Modules draw their weights and dropout from torch's global generators, so those are seeded and put back."""
        gpus = [device.index] if device.type == "cuda" else []
        with torch.random.fork_rng(gpus):
            for generator in (torch.default_generator, *(torch.cuda.default_generators[gpu] for gpu in gpus)):
                generator.manual_seed(self.seed)
            yield
