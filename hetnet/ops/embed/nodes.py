"""Embed the nodes of any heterogeneous graph by a generative objective on its edges."""

from collections.abc import Mapping, Sequence
from typing import ClassVar, Literal

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F
from torch_geometric.data import HeteroData

from hetnet.errors import InputError
from hetnet.graph.hetgraph import HetGraph
from hetnet.graph.keys import LABELLED, LINKS, SIMILAR, EdgeType, backwards, to_fitted
from hetnet.graph.sparse import Sparse
from hetnet.kernels.embedding.alias_tables import Pool
from hetnet.kernels.embedding.train import train_edges
from hetnet.ops.base import Key, Operator
from hetnet.ops.embed.initialisation import DOUBT, blend_in, centred, spectral_vectors
from hetnet.ops.maths import evenly, mean_of_present, present, ridge
from hetnet.ops.utils.edge_types import edges_of, has_edges, names_of, node_types, resolve_edges

RATES = {"euclidean": 0.025, "spherical": 0.04}
NOISE_POWER = 0.75
FOLD_SAMPLE = 8192  # nodes of a type from which its fold-in is learned
WARM_NORM = 1.5


class EmbedNodes(Operator):
    """Write a vector `z` for each node that the chosen edges touch. Takes any PyG `HeteroData`.

    Edges are drawn by weight, and each is contrasted with five negatives. `euclidean` is MetaCat's
    negative sampling, and skip-gram when the edges are `word near word`. `spherical` is HIMECat's
    margin between unit vectors. In an edge type from a node type to itself, targets have separate
    context vectors. A node without edges gets zeros.

    On a CPU, the same seed and number of threads give the same vectors. On CUDA they give the same
    start and the same draws, but updates land in any order, so the vectors differ slightly.

    On another graph, nodes that were fitted keep their vectors, matched by `name` or else by
    index, and new ones are folded in: a linear map, learned from the fitted nodes, of the mean
    vector of their known neighbours.

    Args:
        edges: each edge type's weight, which multiplies its `edge_weight`; by default all, with 1.
            `(target, "rev_" + name, source)` embeds a type backwards; negatives replace its target.
            In a HetGraph, `global` or `local` as a node type stands for all columns with that role.
        objective: `euclidean` or `spherical`.
        dim: the vectors' size.
        samples: edges to draw; by default in proportion to the graph's size.
        rate: the first learning rate; by default the papers' for the objective.
        warm_start: begin from a spectral solution, and not from noise.
        turns: the weights are the edge types' shares of the draws, however many edges each has.
        negatives: draw them among `all` nodes, or among the edge type's own `targets`.
        centre: afterwards, take each node type's mean off its vectors, so that cosines tell topics.
        pooled: node types whose `z` is the centred mean of their neighbours' vectors, when fitted
            as when new. For short documents that is much less noisy than their own vector.
        pretrained: for node types that have an `x`, such as pretrained word vectors, its share of their `z`.
            It is first rotated to fit the learned vectors, so that all node types stay in one space.
    """

    edges: Mapping[EdgeType, float] | None = None
    objective: Literal["euclidean", "spherical"] = "euclidean"
    dim: int = 128
    samples: int | None = None
    rate: float | None = None
    warm_start: bool = True
    turns: bool = False
    negatives: Literal["all", "targets"] = "targets"
    centre: bool = False
    pooled: Sequence[str] = ()
    pretrained: Mapping[str, float] | None = None
    seed: int = 0

    takes_any_graph = True
    bounds: ClassVar = {"dim": (2, 1024)}

    @property
    def reads(self) -> tuple[Key, ...]:  # type: ignore[override]
        """The pretrained vectors, if any."""
        return tuple((node_type, "x") for node_type in self.pretrained or ())

    @property
    def writes(self) -> tuple[Key, ...]:  # type: ignore[override]
        """`z` of every node type at an end of the edges."""
        edges = getattr(self, "weights_", None) or self.edges or {}
        return tuple((node_type, "z") for node_type in node_types(edge for edge in edges if len(edge) == 3))

    def learn(self, graph: HeteroData) -> None:
        self.weights_ = resolve_edges(graph, self.edges)
        for kind, chosen in (("pooled", self.pooled), ("pretrained", self.pretrained or ())):
            if unknown := set(chosen) - set(node_types(self.weights_)):
                raise InputError(f"No chosen edge touches the {kind} node type {unknown.pop()!r}. Add one that does.")
        matrices = {edge: edges_of(graph, edge) for edge in self.weights_}
        if self.turns:
            for edge, matrix in matrices.items():
                self.weights_[edge] /= max(float(matrix.weight.sum()), 1e-12)
        sizes = {node_type: graph[node_type].num_nodes for node_type in node_types(self.weights_)}
        contexts = {(edge[2],): sizes[edge[2]] for edge in matrices if edge[0] == edge[2]}
        *starts, rows = np.cumsum([0, *sizes.values(), *contexts.values()]).tolist()
        first = dict(zip([*sizes, *contexts], starts, strict=True))
        parts = []
        for edge, matrix in matrices.items():
            target = first[(edge[2],) if edge[0] == edge[2] else edge[2]]
            part = Sparse(
                matrix.row + first[edge[0]], matrix.col + target, self.weights_[edge] * matrix.weight, (rows, rows)
            )
            parts.append(part.where(part.weight > 0))
        table = self._train([part for part in parts if len(part.row)] or parts[:1])
        self.vectors_ = {node_type: table[first[node_type] :][:size].clone() for node_type, size in sizes.items()}
        if self.centre:
            self.vectors_ = {node_type: centred(vectors) for node_type, vectors in self.vectors_.items()}
        for node_type, share in (self.pretrained or {}).items():
            self.vectors_[node_type] = blend_in(self.vectors_[node_type], graph[node_type].x, share, self.centre)
        self.names_ = {node_type: names_of(graph, node_type) for node_type in sizes}
        self.folds_ = {}
        for node_type, vectors in self.vectors_.items():
            if node_type in self.pooled:
                context = self._neighbourhood(
                    graph, node_type, self.vectors_, torch.arange(len(vectors), device=vectors.device)
                )
                self.folds_[node_type] = mean_of_present(context, DOUBT)
                graph[node_type].z = self._fold(node_type, context)
                continue
            graph[node_type].z = vectors
            rows = evenly(present(vectors).nonzero()[:, 0], FOLD_SAMPLE)
            context = self._neighbourhood(graph, node_type, self.vectors_, rows)
            self.folds_[node_type] = ridge(context, vectors[rows], 0.01 * float(context.square().sum(0).mean()) + 1e-6)

    def attach(self, graph: HeteroData) -> None:
        def fitted(node_type: str, among: str) -> Tensor:
            index = self.names_[among].get_indexer(names_of(graph, node_type))
            return F.pad(self.vectors_[among], (0, 0, 0, 1))[torch.as_tensor(index)]

        known = {node_type: fitted(node_type, node_type) for node_type in self.vectors_}
        if isinstance(graph, HetGraph) and "doc" in known:
            known["doc"] = torch.zeros_like(known["doc"])  # an id may have been used again for another text
            if LINKS in self.weights_ and "outside" in known:  # new documents' links all lead outside
                known["outside"] = known["outside"] + fitted("outside", "doc")
        for node_type in sorted(known, key=lambda name: name != "doc"):  # a new user's documents come first
            vectors = known[node_type] * (node_type not in self.pooled)
            new = (~present(vectors)).nonzero()[:, 0]
            if len(new):
                vectors[new] = self._fold(node_type, self._neighbourhood(graph, node_type, known, new, fitting=False))
            graph[node_type].z = (
                F.normalize(vectors, dim=1) if self.objective == "spherical" or self.centre else vectors
            )
            if node_type == "doc":
                known["doc"] = graph["doc"].z

    def _fold(self, node_type: str, context: Tensor) -> Tensor:
        if node_type in self.pooled:
            return F.normalize(context - self.folds_[node_type], dim=1) * present(context)[:, None]
        return context @ self.folds_[node_type]

    def _train(self, parts: list[Sparse]) -> Tensor:
        row, col, weight = (torch.cat([getattr(part, name) for part in parts]) for name in ("row", "col", "weight"))
        whole = Sparse(row, col, weight, parts[0].shape)
        rows, spherical = whole.shape[0], self.objective == "spherical"
        generator = torch.Generator(whole.row.device).manual_seed(self.seed)
        table = (torch.rand(rows, self.dim, generator=generator, device=generator.device) - 0.5) / self.dim
        touched = torch.cat([whole.row, whole.col]).bincount(minlength=rows) > 0
        if not touched.any():
            return torch.zeros_like(table)
        if self.warm_start:
            table = WARM_NORM * F.normalize(spectral_vectors(whole, self.dim, generator), dim=1) + table
        # Enough for each row to settle, and for each edge to be drawn a few times.
        budget = (200 * int(touched.sum()) + 4 * len(whole.row)) * (1 if self.warm_start else 8)
        self.samples_ = budget if self.samples is None else self.samples
        total = float(whole.weight.double().sum())
        pools = [self._pool(part, total) for part in (parts if self.negatives == "targets" else [whole])]
        table = train_edges(
            F.normalize(table, dim=1) if spherical else table,
            pools,
            samples=self.samples_,
            rate=RATES[self.objective] if self.rate is None else self.rate,
            spherical=spherical,
            seed=self.seed,
        )
        if not table.square().sum(1).isfinite().all():
            raise InputError("The embedding diverged. Lower its rate.")
        return table * touched[:, None]

    def _pool(self, edges: Sparse, total: float) -> Pool:
        weight = edges.weight.double() / total
        degree = edges.col.bincount(weight, edges.shape[0])
        if self.negatives == "all":
            degree += edges.row.bincount(weight, edges.shape[0])
        return Pool(edges.row, edges.col, weight, degree.double() ** NOISE_POWER)

    def _neighbourhood(
        self, graph: HeteroData, node_type: str, vectors: dict[str, Tensor], rows: Tensor, fitting: bool = True
    ) -> Tensor:
        """For some nodes, the direction of their known neighbours' vectors, weighted as in training."""
        total = torch.zeros_like(vectors[node_type][rows])
        for edge, weight in self.weights_.items():
            if node_type in (edge[0], edge[2]) and has_edges(graph, edge):
                edge = edge if edge[0] == node_type else backwards(edge)
                if edge == LABELLED:  # which no new document has
                    continue
                matrix = edges_of(graph, edge)
                chosen = matrix.rows(rows)
                if fitting:  # a neighbour with no other edge merely mirrors the node, and a new one has none such
                    chosen = chosen.where(matrix.col.bincount(minlength=matrix.shape[1])[chosen.col] > 1)
                total += weight * (chosen @ vectors[edge[2]])
            elif node_type == edge[2] and edge != SIMILAR and to_fitted(edge) in graph.edge_types:  # a metapath
                total += weight * (edges_of(graph, to_fitted(edge)).rows(rows) @ self.vectors_[node_type])
        return F.normalize(total, dim=1)
