"""The vectors that the user gave to other node types, as further dimensions of the documents' vectors."""

import copy
from typing import Self, TypedDict

import pandas as pd
import torch
from torch import Tensor
from torch.nn import functional as F

from hetnet.errors import InputError
from hetnet.graph.hetgraph import HetGraph
from hetnet.graph.keys import ANY, LABELLED, VALUE_EDGES, EdgeType
from hetnet.graph.table.layout import end_of
from hetnet.ops.base import Operator
from hetnet.ops.maths import centred, evenly, mean_of_present, present
from hetnet.ops.utils.examples import example_leaves
from hetnet.ops.utils.node_vectors import KeptVectors

SAMPLE = 2048  # nodes that give the principal components, and documents that give the weights
LEAST_WEIGHT = 0.1


class Scaling(TypedDict):
    """The map `(features - mean) @ basis`."""

    mean: Tensor
    basis: Tensor


class JoinFeatures(Operator):
    """Append to `doc.h` the mean `features` of the nodes that a document reaches, one block for each path.

    A block's length is its correlation, in leave-one-out validation, with what a ridge regression predicts from the
    document's own vector or from the examples' labels. So features that are noise get no weight. If no names are
    matched to the documents' own vectors, those are weighed in the same way. `doc.x` and `label.x` get as many zeros.

    Args:
        dim: Wider features are reduced to so many principal components.

    Attributes:
        weights_: The length of the block of each edge type.

    Example:
        >>> import hetnet
        >>> graph = hetnet.Auto().fit(hetnet.read(["A rye loaf", "A late goal"], labels="food,sport")).graph_
        >>> hetnet.ops.JoinFeatures().fit(graph).weights_
        {}
    """

    dim: int = 128

    writes = (("doc", "x"), ("doc", "h"), ("label", "x"))
    reads, optional_reads = (*writes, LABELLED), ((ANY, "features"), *VALUE_EDGES, ("doc", "earlier"))

    def learn(self, graph: HetGraph) -> None:
        docs, layout = graph["doc"], graph.schema.layout
        if "earlier" not in docs or not hasattr(self, "kept_"):
            self.scalings_: dict[str, Scaling] = {}
            self.kept_: dict[str, KeptVectors] = {}
        self.weights_: dict[EdgeType, float] = {}
        self.means_: dict[EdgeType, Tensor] = {}
        self.types_: dict[EdgeType, str] = {}
        self.own_ = 1.0
        for path in layout.paths if layout else ():
            assert layout is not None
            edge, node_type = layout.edge_along(path), layout.node_type(end_of(path))
            is_own = path == layout.source and "vectors" in layout.gathered
            if edge in graph.edge_types and not is_own and ("features" in graph[node_type] or node_type in self.kept_):
                self.types_[edge] = node_type
        for node_type in dict.fromkeys(self.types_.values()):
            if node_type not in self.scalings_:
                self.scalings_ = self.scalings_ | {node_type: _scaling(graph[node_type].features.float(), self.dim)}
            self.kept_ = self.kept_ | {node_type: KeptVectors().fit(graph.names(node_type), self._vectors(graph, node_type))}
        blocks = {edge: self._pooled(graph, edge) for edge in self.types_}
        self.means_ = {edge: mean_of_present(block, 1) for edge, block in blocks.items()}
        blocks = {edge: centred(block, self.means_[edge]) for edge, block in blocks.items()}
        if blocks:
            self._weigh(graph, blocks)
        if self.weights_:
            self._append(graph, blocks)
            graph["label"].x = F.pad(graph["label"].x, (0, docs.h.shape[1] - graph["label"].x.shape[1]))

    def attach(self, graph: HetGraph) -> None:
        if self.weights_:
            self._append(graph, {edge: centred(self._pooled(graph, edge), self.means_[edge]) for edge in self.weights_})

    def carry_over(self, fitted: Self | None) -> Self:
        return copy.copy(fitted or self)

    def _vectors(self, graph: HetGraph, node_type: str) -> Tensor:
        """The nodes' scaled features or, where they are given none, those that they were fitted with."""
        scaling, given = self.scalings_[node_type], graph[node_type].get("features")
        if given is not None:
            if given.shape[1] != len(scaling["mean"]):
                raise InputError(
                    f"The vectors of {node_type!r} have {given.shape[1]} dimensions; "
                    f"the fitted ones had {len(scaling['mean'])}."
                )
            parts = given.float().split(65_536)
            given = torch.cat([(part - scaling["mean"]) @ scaling["basis"] * present(part)[:, None] for part in parts])
        return KeptVectors.filled(self.kept_.get(node_type), graph.names(node_type), given)

    def _pooled(self, graph: HetGraph, edge: EdgeType) -> Tensor:
        node_type = self.types_[edge]
        names: pd.Index | None = None if edge[2] == node_type else graph.names(node_type)
        return graph.matrix(edge, names).normalised() @ self._vectors(graph, node_type)

    def _weigh(self, graph: HetGraph, blocks: dict[EdgeType, Tensor]) -> None:
        h, rows = graph["doc"].h, evenly(graph["doc"].key.argsort(), SAMPLE)
        examples, allowed = (evenly(part, SAMPLE) for part in example_leaves(graph))
        labels = F.normalize(allowed[:, allowed.any(0)].float(), p=1)

        def weight(block: Tensor, other: Tensor) -> float:
            return max(_predictable(block[rows], other), _predictable(block[examples], labels))

        weights = {edge: weight(block, h[rows]) for edge, block in blocks.items()}
        if not graph["label"].x.any():
            own = weight(h, torch.cat([weights[edge] * block[rows] for edge, block in blocks.items()], 1))
            if (best := max(own, *weights.values())) < LEAST_WEIGHT:  # Nothing tells which is best.
                own, best, weights = 1, 1, dict.fromkeys(weights, 1.0)
            self.own_, weights = max(own / best, LEAST_WEIGHT), {edge: value / best for edge, value in weights.items()}
        self.weights_ = {edge: value for edge, value in weights.items() if value >= LEAST_WEIGHT}

    def _append(self, graph: HetGraph, blocks: dict[EdgeType, Tensor]) -> None:
        docs, parts = graph["doc"], [weight * blocks[edge] for edge, weight in self.weights_.items()]
        docs.h = F.normalize(torch.cat([self.own_ * docs.h, *parts], 1), dim=1)
        docs.x = F.pad(docs.x, (0, docs.h.shape[1] - docs.x.shape[1]))


def _scaling(features: Tensor, dim: int) -> Scaling:
    """Centre the features, reduce them to at most `dim` principal components, and bring them to a length of about 1."""
    sample = features[evenly(present(features).nonzero()[:, 0], SAMPLE)]
    mean = mean_of_present(sample, 1)
    sample = sample - mean
    if features.shape[1] <= dim:
        basis = torch.eye(features.shape[1], device=features.device)
    else:
        basis = F.normalize(sample.T @ torch.linalg.eigh((sample @ sample.T).double()).eigenvectors[:, -dim:].float(), dim=0)
    return {"mean": mean, "basis": basis / (sample @ basis).norm().clamp_min(1e-30) * max(len(sample), 1) ** 0.5}


def _predictable(targets: Tensor, features: Tensor) -> float:
    """The correlation of the targets with their leave-one-out predictions by a ridge regression on the features."""
    known = present(targets) & present(features)
    if known.sum() < 3:
        return 0.0
    y, x = (part[known].double() - part[known].double().mean(0) for part in (targets, features))
    gram = x.T @ x
    gram.diagonal().add_(gram.diagonal().mean() + 1e-9)
    solved = torch.linalg.solve(gram, x.T)
    leverage = (x * solved.T).sum(1, keepdim=True)
    predicted = (x @ (solved @ y) - leverage * y) / (1 - leverage).clamp_min(1e-3)
    return float(((predicted * y).sum() / (predicted.norm() * y.norm()).clamp_min(1e-12)).clamp_min(0))
