"""Further dimensions for the documents' vectors: the features of the nodes that they reach, or which those are."""

import copy
import math
from collections.abc import Iterator
from typing import Self, TypedDict

import torch
from torch import Tensor
from torch.nn import functional as F

from hetnet.errors import InputError
from hetnet.graph.hetgraph import HetGraph
from hetnet.graph.keys import ANY, LABELLED, LEVELS, VALUE_EDGES, EdgeType, levels_of
from hetnet.graph.network.network import Nodes
from hetnet.graph.sparse import Sparse
from hetnet.graph.table.layout import Hop, end_of
from hetnet.ops.base import Operator
from hetnet.ops.maths import centred, contrasts, evenly, mean_of_present, present
from hetnet.ops.utils.examples import example_leaves
from hetnet.ops.utils.node_vectors import KeptVectors

SAMPLE = 2048  # nodes that give the principal components, and documents that give the weights
SAMPLE_LEAVES = 256
POWER_STEPS = 3
SEVERAL = 1.5  # edges a node, on average
LEAST_WEIGHT = 0.1
LEAST_FOR_HUBS = 1 / 3  # Hubs form such clean clusters that self-training would follow even those that say little.
LEAST_OWN = 0.3  # Beside the blocks' length. With less, documents that reach the same nodes would pass for copies.


class Scaling(TypedDict):
    """The map `(features - mean) @ basis`."""

    mean: Tensor
    basis: Tensor


class JoinFeatures(Operator):
    """Append to `doc.h` a block for each path: the mean vector of the nodes that a document reaches along it.

    A node's vector is its `features`. Nodes without any that are two or more hops away get the leading singular vectors
    of their edges, so the block tells which of a few venues an author's papers are in. Self-training then learns each
    venue's class as it learns any other dimension. Beside a text, numerous tags or terms get no such block.
    A column of numbers or dates gives a block too, once `OrderValues` has linked it.

    A block's length is how well it predicts, or is predicted by, the names' scores or the examples' labels: the best
    such correlation in leave-one-out validation. So a block that has nothing to do with the classes is left out. If no
    names are matched, the documents' own vectors are weighed in the same way. `doc.x` and `label.x` get as many zeros.

    Args:
        dim: Wider features are reduced to so many principal components.
        components: The number of singular vectors for nodes without features, at most 128.

    Attributes:
        weights_: The length of the block of each edge type.

    Example:
        >>> import hetnet
        >>> graph = hetnet.read("datasets/papers/graph.yaml", target="author", labels="datasets/papers/labels.txt")
        >>> list(hetnet.Auto().fit(graph).step(hetnet.ops.JoinFeatures).weights_)
        [('doc', 'path_1', 'venue')]
    """

    dim: int = 128
    components: int = 64

    writes = (("doc", "x"), ("doc", "h"), ("label", "x"))
    reads, optional_reads = (*writes, LABELLED), ((ANY, "features"), *VALUE_EDGES, LEVELS, ("doc", "earlier"))

    def learn(self, graph: HetGraph) -> None:
        docs, is_update = graph["doc"], "earlier" in graph["doc"]
        self.scalings_: dict[str, Scaling] = {**getattr(self, "scalings_", {})} if is_update else {}
        self.kept_: dict[str, KeptVectors] = {kind: self.kept_[kind] for kind in self.scalings_}
        self.types_: dict[EdgeType, str] = {}
        for edge, kind, is_hub in _sources(graph, self.components):
            if "features" in graph[kind] or kind in self.scalings_:
                if kind not in self.scalings_:
                    self.scalings_[kind] = _scaling(graph[kind].features.float(), self.dim)
                vectors = self._vectors(graph, kind)
            elif is_hub:
                vectors = _singular(graph.matrix(edge).normalised(2), Nodes(graph.names(kind)), self.components)
            else:
                continue
            self.types_[edge], self.kept_[kind] = kind, KeptVectors().fit(graph.names(kind), vectors)
        blocks = {edge: self._pooled(graph, edge) for edge in self.types_}
        hubs = [edge for edge, kind in self.types_.items() if kind not in self.scalings_]
        self.means_ = {edge: mean_of_present(block, 1) for edge, block in blocks.items()}
        blocks = {edge: centred(block, self.means_[edge]) for edge, block in blocks.items()}
        self.own_, self.weights_ = _weights(graph, blocks, hubs) if blocks else (1.0, {})
        needed = {*self.scalings_, *(self.types_[edge] for edge in self.weights_)}
        self.kept_ = {kind: kept for kind, kept in self.kept_.items() if kind in needed}
        if self.weights_:
            self._append(graph, blocks)
            graph["label"].x = F.pad(graph["label"].x, (0, docs.h.shape[1] - graph["label"].x.shape[1]))

    def attach(self, graph: HetGraph) -> None:
        if self.weights_:
            self._append(graph, {edge: centred(self._pooled(graph, edge), self.means_[edge]) for edge in self.weights_})

    def carry_over(self, fitted: Self | None) -> Self:
        return copy.copy(fitted or self)

    def _vectors(self, graph: HetGraph, kind: str) -> Tensor:
        """The nodes' scaled features or, where they are given none, the vectors that they were fitted with."""
        given = graph[kind].get("features") if kind in self.scalings_ else None
        if given is not None:
            mean, basis = self.scalings_[kind]["mean"], self.scalings_[kind]["basis"]
            if given.shape[1] != len(mean):
                raise InputError(
                    f"The vectors of {kind!r} have {given.shape[1]} dimensions; the fitted had {len(mean)}."
                )
            given = torch.cat([(part - mean) @ basis * present(part)[:, None] for part in given.float().split(65_536)])
        return KeptVectors.filled(self.kept_.get(kind), graph.names(kind), given)

    def _pooled(self, graph: HetGraph, edge: EdgeType) -> Tensor:
        kind = self.types_[edge]
        edges, vectors = graph.matrix(edge, None if edge[2] == kind else graph.names(kind)), self._vectors(graph, kind)
        return edges.where(present(vectors)[edges.col]).normalised() @ vectors

    def _append(self, graph: HetGraph, blocks: dict[EdgeType, Tensor]) -> None:
        docs, parts = graph["doc"], [weight * blocks[edge] for edge, weight in self.weights_.items()]
        docs.h = F.normalize(torch.cat([self.own_ * docs.h, *parts], 1), dim=1)
        docs.x = F.pad(docs.x, (0, docs.h.shape[1] - docs.x.shape[1]))


def _sources(graph: HetGraph, few: int) -> Iterator[tuple[EdgeType, str, bool]]:
    """The edge types that may give a block, each with its node type and whether that may go without features."""
    layout, ordered = graph.schema.layout, graph.schema.ordered
    yield from ((edge, edge[2], False) for edge in map(levels_of, ordered) if edge in graph.edge_types)
    for path in layout.paths if layout else ():
        assert layout is not None
        edge, kind = layout.edge_along(path), layout.node_type(end_of(path))
        # The vectors that the documents have gathered are their own, and `MixSources` adds those that are linked.
        is_own = (
            "vectors" in layout.gathered
            and layout.source in (path, path[:-1])
            and end_of(path) == end_of(layout.source)
        )
        if edge in graph.edge_types and not is_own:
            is_hub = len(path) > 1 and path == layout.path_to(end_of(path)) and edge not in ordered
            # Numerous tags or terms mostly repeat the text.
            repeats = (
                is_hub and graph[kind].num_nodes > few and graph["label"].x.any() and _are_several(graph, path[-1])
            )
            yield edge, kind, is_hub and not repeats


def _are_several(graph: HetGraph, hop: Hop) -> bool:
    """Whether a node usually has several edges of this relation, in this direction."""
    assert graph.schema.layout is not None
    starts = graph[graph.schema.layout.edge_type(hop[0])].edge_index[int(hop[1])]
    return len(starts) >= SEVERAL * len(starts.unique())


def _scaling(features: Tensor, dim: int) -> Scaling:
    """Centre the features, reduce them to at most `dim` principal components, and bring them to a length of about 1."""
    sample = features[evenly(present(features).nonzero()[:, 0], SAMPLE)]
    mean = mean_of_present(sample, 1)
    sample = sample - mean
    basis = torch.eye(len(mean), device=mean.device) if len(mean) <= dim else _axes(sample, dim)
    return {"mean": mean, "basis": basis / (sample @ basis).norm().clamp_min(1e-30) * max(len(sample), 1) ** 0.5}


def _axes(rows: Tensor, count: int) -> Tensor:
    """The leading right singular vectors of a wide matrix, as columns."""
    return F.normalize(rows.T @ torch.linalg.eigh((rows @ rows.T).double()).eigenvectors[:, -count:].float(), dim=0)


def _singular(edges: Sparse, nodes: Nodes, count: int) -> Tensor:
    """An orthonormal basis near the leading right singular vectors, by subspace iteration. Few nodes are one-hot."""
    if edges.shape[1] <= count:
        return torch.eye(edges.shape[1], device=edges.col.device)
    basis = torch.from_numpy(nodes.signs[:, :count]).to(edges.col.device)
    for _ in range(POWER_STEPS):
        basis = torch.linalg.qr(edges.T @ (edges @ basis)).Q
    return basis


def _weights(
    graph: HetGraph, blocks: dict[EdgeType, Tensor], hubs: list[EdgeType]
) -> tuple[float, dict[EdgeType, float]]:
    """The length of the documents' own vectors, and that of each block that is worth having."""
    h, rows = graph["doc"].h, evenly(graph["doc"].key.argsort(), SAMPLE)
    examples, allowed = (evenly(part, SAMPLE) for part in example_leaves(graph))
    labels = F.normalize(allowed[:, allowed.any(0)][:, :SAMPLE_LEAVES].float(), p=1)
    names = graph["label"].x[evenly(graph.leaves, SAMPLE_LEAVES)]
    scores = contrasts(h[rows] @ names.T)

    def weight(block: Tensor) -> float:
        pairs = (block[rows], scores), (block[examples], labels)
        return max(_predictable(*pair[::step]) for pair in pairs for step in (1, -1))

    own, weights = 1.0, {edge: weight(block) for edge, block in blocks.items()}
    weights = {edge: value * (edge not in hubs or value >= LEAST_FOR_HUBS) for edge, value in weights.items()}
    if not names.any():
        own = weight(h)
        if (best := max(own, *weights.values())) < LEAST_WEIGHT:  # Nothing tells which is best.
            own, best, weights = 1, 1, dict.fromkeys(weights, 1.0)
        weights = {edge: value / best for edge, value in weights.items()}
        own = max(own / best, LEAST_OWN * math.hypot(*weights.values()))
    return own, {edge: value for edge, value in weights.items() if value >= LEAST_WEIGHT}


def _predictable(targets: Tensor, features: Tensor) -> float:
    """The correlation of the targets with their leave-one-out ridge predictions, less its standard error."""
    known = present(targets) & present(features)
    if known.sum() < 3:
        return 0.0
    y, x = (part[known].double() - part[known].double().mean(0) for part in (targets, features))
    gram = x.T @ x
    gram.diagonal().add_(gram.diagonal().mean() + 1e-9)
    solved = torch.linalg.solve(gram, x.T)
    leverage = (x * solved.T).sum(1, keepdim=True) + 1 / len(x)  # The mean is estimated too.
    predicted = (x @ (solved @ y) - leverage * y) / (1 - leverage).clamp_min(1e-3)
    correlation = float((predicted * y).sum() / (predicted.norm() * y.norm()).clamp_min(1e-12))
    return max(0.0, correlation - (1 - correlation**2) / math.sqrt(len(x)))
