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
from hetnet.graph.keys import ANY_EDGE, LABELLED, LINKS, SIMILAR, EdgeType, Key, backwards, to_fitted
from hetnet.graph.sparse import Sparse
from hetnet.kernels.embedding.alias_tables import Pool
from hetnet.kernels.embedding.train import train_edges
from hetnet.ops.base import Operator
from hetnet.ops.embed.initialisation import blend_in, self_centred, spectral_vectors
from hetnet.ops.maths import MEAN_PSEUDO_COUNT, centred, evenly, mean_of_present, present, ridge
from hetnet.ops.utils.edge_types import edges_of, has_edges, names_of, node_types, resolve_edges

LEARNING_RATES = {"euclidean": 0.025, "spherical": 0.04}
NOISE_POWER = 0.75  # as in word2vec, negatives are drawn by their degree to this power
FOLD_IN_NODES = 8192  # the most nodes of a type that its fold-in regression is fitted on
WARM_START_NORM = 1.5


class EmbedNodes(Operator):
    """Learn a vector `z` for each node that the chosen edges touch, in a `HetGraph` or any PyG `HeteroData`.

    Edges are drawn by weight, and each is contrasted with five negatives. In an edge type from a node type to itself,
    targets have separate context vectors, so `word near word` gives skip-gram. A node without edges gets zeros.

    On a CPU, the same seed and number of threads give the same vectors. On CUDA, updates land in any order, so the
    vectors differ slightly between runs.

    On another graph, fitted nodes keep their vectors, matched by `name` or else by index. New nodes are folded in: a
    ridge regression, fitted on the known nodes, predicts a node's vector from the mean of its neighbours' vectors.

    Args:
        edges: each edge type's weight, which multiplies its `edge_weight`; by default every type has 1. Negatives
            replace an edge's target, and `(target, "rev_" + name, source)` embeds a type backwards. In a `HetGraph`,
            the node type `global` or `local` stands for all metadata columns with that role.
        objective: `euclidean` is MetaCat's negative sampling; `spherical` is HIMECat's margin loss on unit vectors.
        dim: the size of the vectors.
        samples: how many edges are drawn; by default in proportion to the graph's size.
        rate: the initial learning rate; by default that of the objective's paper.
        warm_start: start from a spectral solution instead of from noise.
        turns: take the weights as the edge types' shares of the draws, however many edges each type has.
        negatives: draw negatives among `all` nodes, or among the edge type's own `targets`.
        centre: subtract each node type's mean from its vectors afterwards, so that cosines reflect topics.
        pooled: node types whose `z` is the centred mean of their neighbours' vectors, for fitted and new nodes alike.
            For short documents, this is much less noisy than a learned vector.
        pretrained: for node types that have pretrained vectors `x`, the share of `x` in `z`. The pretrained vectors are
            rotated to fit the learned ones, so that all node types stay in one space.
        seed: the seed of the initial vectors and of the draws.

    Example:
        >>> import hetnet
        >>> graph = hetnet.read(["rye bread", "a late goal"], labels="bread,goal")
        >>> hetnet.ops.EmbedNodes(edges={("doc", "contains", "word"): 1}, dim=8)(graph)["doc"].z.shape
        torch.Size([2, 8])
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
    def reads(self) -> tuple[Key, ...]:
        return tuple((node_type, "x") for node_type in self.pretrained or ())

    @property
    def optional_reads(self) -> tuple[EdgeType, ...]:
        return (ANY_EDGE,) if self.edges is None else tuple(edge for edge in self.edges if len(edge) == 3)

    @property
    def writes(self) -> tuple[Key, ...]:
        return tuple((node_type, "z") for node_type in node_types(self.optional_reads))

    def learn(self, graph: HeteroData) -> None:
        self.weights_ = resolve_edges(graph, self.edges)
        for kind, named in (("pooled", self.pooled), ("pretrained", self.pretrained or ())):
            if unknown := set(named) - set(node_types(self.weights_)):
                raise InputError(f"No chosen edge touches the {kind} node type {unknown.pop()!r}. Add one that does.")
        matrices = {edge: edges_of(graph, edge) for edge in self.weights_}
        if self.turns:
            for edge, matrix in matrices.items():
                self.weights_[edge] /= max(float(matrix.weight.sum()), 1e-12)
        # All vectors are rows of one table: first each node type's, then the separate context vectors.
        sizes = {node_type: graph[node_type].num_nodes for node_type in node_types(self.weights_)}
        contexts = {(edge[2],): sizes[edge[2]] for edge in matrices if edge[0] == edge[2]}
        *starts, rows = np.cumsum([0, *sizes.values(), *contexts.values()]).tolist()
        first = dict(zip([*sizes, *contexts], starts, strict=True))
        parts = []
        for edge, matrix in matrices.items():
            target = first[(edge[2],) if edge[0] == edge[2] else edge[2]]
            row, col = matrix.row + first[edge[0]], matrix.col + target
            part = Sparse(row, col, self.weights_[edge] * matrix.weight, (rows, rows))
            parts.append(part.where(part.weight > 0))
        table = self._train([part for part in parts if len(part.row)] or parts[:1])
        self.vectors_ = {node_type: table[first[node_type] :][:size].clone() for node_type, size in sizes.items()}
        if self.centre:
            self.vectors_ = {node_type: self_centred(vectors) for node_type, vectors in self.vectors_.items()}
        for node_type, share in (self.pretrained or {}).items():
            self.vectors_[node_type] = blend_in(self.vectors_[node_type], graph[node_type].x, share, self.centre)
        self.names_ = {node_type: names_of(graph, node_type) for node_type in sizes}
        self.folds_ = {}
        for node_type, vectors in self.vectors_.items():
            pooled, every = node_type in self.pooled, torch.arange(len(vectors), device=vectors.device)
            chosen = every if pooled else evenly(every[present(vectors)], FOLD_IN_NODES)
            context = self._neighbourhood(graph, node_type, self.vectors_, chosen)
            if pooled:
                self.folds_[node_type] = mean_of_present(context, MEAN_PSEUDO_COUNT)
            else:
                penalty = 0.01 * float(context.square().sum(0).mean()) + 1e-6
                self.folds_[node_type] = ridge(context, vectors[chosen], penalty)
            graph[node_type].z = self._fold(node_type, context) if pooled else vectors

    def attach(self, graph: HeteroData) -> None:
        def fitted(node_type: str, among: str) -> Tensor:
            index = self.names_[among].get_indexer(names_of(graph, node_type))
            return F.pad(self.vectors_[among], (0, 0, 0, 1))[torch.as_tensor(index)]

        known = {node_type: fitted(node_type, node_type) for node_type in self.vectors_}
        if isinstance(graph, HetGraph) and "doc" in known:
            known["doc"] = torch.zeros_like(known["doc"])  # an id may have been used again for another text
            if LINKS in self.weights_ and "outside" in known:  # new documents' links all lead outside
                known["outside"] = known["outside"] + fitted("outside", "doc")
        for node_type in sorted(known, key=lambda name: name != "doc"):  # new authors are placed by their documents
            vectors = known[node_type] * (node_type not in self.pooled)
            new = (~present(vectors)).nonzero()[:, 0]
            if len(new):
                vectors[new] = self._fold(node_type, self._neighbourhood(graph, node_type, known, new, fitting=False))
            unit = self.objective == "spherical" or self.centre
            graph[node_type].z = F.normalize(vectors, dim=1) if unit else vectors
            if node_type == "doc":
                known["doc"] = graph["doc"].z

    def _fold(self, node_type: str, context: Tensor) -> Tensor:
        """Fold nodes in: estimate their vectors from the mean direction of their neighbours."""
        fold = self.folds_[node_type]
        return centred(context, fold) if node_type in self.pooled else context @ fold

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
            table = WARM_START_NORM * F.normalize(spectral_vectors(whole, self.dim, generator), dim=1) + table
        # Draw enough edges for each vector to converge, and for each edge to be drawn a few times.
        budget = (200 * int(touched.sum()) + 4 * len(whole.row)) * (1 if self.warm_start else 8)
        self.samples_ = budget if self.samples is None else self.samples
        total = float(whole.weight.double().sum())
        pools = [self._pool(part, total) for part in (parts if self.negatives == "targets" else [whole])]
        table = train_edges(
            F.normalize(table, dim=1) if spherical else table,
            pools,
            samples=self.samples_,
            rate=LEARNING_RATES[self.objective] if self.rate is None else self.rate,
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
        """The mean direction of some nodes' neighbours, with the edges weighted as in training."""
        total = torch.zeros_like(vectors[node_type][rows])
        for edge, weight in self.weights_.items():
            if node_type in (edge[0], edge[2]) and has_edges(graph, edge):
                edge = edge if edge[0] == node_type else backwards(edge)
                if edge == LABELLED:  # New documents have no labels, so the fold-in mustn't rely on them.
                    continue
                matrix = edges_of(graph, edge)
                chosen = matrix.rows(rows)
                if fitting:  # A neighbour without other edges only mirrors the node, and new nodes have none.
                    chosen = chosen.where(matrix.col.bincount(minlength=matrix.shape[1])[chosen.col] > 1)
                total += weight * (chosen @ vectors[edge[2]])
            elif node_type == edge[2] and edge != SIMILAR and to_fitted(edge) in graph.edge_types:  # a metapath
                total += weight * (edges_of(graph, to_fitted(edge)).rows(rows) @ self.vectors_[node_type])
        return F.normalize(total, dim=1)
