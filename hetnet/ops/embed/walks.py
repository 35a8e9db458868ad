"""Skip-gram on random walks that follow metapaths."""

from math import inf
from typing import ClassVar

import torch
from torch import Tensor
from torch.nn import functional as F
from torch_geometric.data import HeteroData

from hetnet.graph.hetgraph import HetGraph
from hetnet.graph.keys import CONTAINS, KEYWORD
from hetnet.graph.sparse import Sparse
from hetnet.ops.base import Operator
from hetnet.ops.embed.nodes import EmbedNodes
from hetnet.ops.maths import mean_of_present, present
from hetnet.ops.score.retrieve import keyword_weights
from hetnet.ops.utils.tfidf import Bags

CONTEXT = ("node", "context", "node")
MOST_WALKS = 100_000  # in a large corpus, fewer start from each document


class EmbedWalks(Operator):
    """Write `doc.z` and `label.z`, from skip-gram on walks along doc-word-doc, doc-user-doc and so on.

    A walk picks its metapath anew at each document, and takes edges by their TF-IDF weights. A document's vector
    is the centred mean of its words' and values', so a new one is placed as a fitted one is. A leaf's vector is the
    same mean of its keywords'.

    Args:
        walks, length: how many walks start from each document, and how many steps each takes.
        window: how many steps apart two nodes may be to count as context.
        context: as in `Bags`.
    """

    dim: int = 64
    walks: int = 20
    length: int = 20
    window: int = 3
    context: float = 0.5
    seed: int = 0

    bounds: ClassVar = {"dim": (2, 1024), "walks": (1, inf), "length": (1, inf), "window": (1, inf)}
    reads = (CONTAINS, KEYWORD)
    writes = (("doc", "z"), ("label", "z"))

    def learn(self, graph: HetGraph) -> None:
        self.bags_ = Bags(context=self.context)
        bags = self.bags_.fit(graph)
        walks, size = self._walk(bags), sum(bags.shape)
        gaps = range(1, min(self.window, self.length) + 1)
        pairs, counts = torch.cat([(walks[:-gap] * size + walks[gap:]).flatten() for gap in gaps]).unique(
            return_counts=True
        )
        seen = HeteroData()
        seen["node"].num_nodes = size
        seen[CONTEXT].update({"edge_index": torch.stack([pairs // size, pairs % size]), "edge_weight": counts.float()})
        embed = EmbedNodes(dim=self.dim, seed=self.seed, samples=int(counts.sum()), centre=True)
        vectors = embed(seen)["node"].z
        self.terms_ = vectors[graph.num_docs :].clone()
        self.mean_ = mean_of_present(F.normalize(bags @ self.terms_, dim=1))
        graph["doc"].z = self._centred(bags @ self.terms_)
        graph["label"].z = self.terms_.new_zeros(len(graph.taxonomy), self.dim)
        graph["label"].z[graph.leaves] = self._centred(keyword_weights(graph, bags.shape[1]).T @ self.terms_)

    def attach(self, graph: HetGraph) -> None:
        graph["doc"].z = self._centred(self.bags_(graph) @ self.terms_)

    def _centred(self, sums: Tensor) -> Tensor:
        return F.normalize(F.normalize(sums, dim=1) - self.mean_, dim=1) * present(sums)[:, None]

    def _walk(self, bags: Sparse) -> Tensor:
        """Nodes shaped [steps, walks]. The documents are numbered first, and then the terms."""
        docs, size = bags.shape[0], sum(bags.shape)
        row, col = torch.cat([bags.row, bags.col + docs]), torch.cat([bags.col + docs, bags.row])
        edges = Sparse(row, col, bags.weight.repeat(2), (size, size)).normalised()
        # Each node's edges share a stretch of length 1 on a line, so one search finds a step for every walk.
        ends, last = edges.weight.double().cumsum(0), edges.lengths.cumsum(0) - 1
        generator = torch.Generator(row.device).manual_seed(self.seed)
        steps = [bags.row.unique().repeat(min(self.walks, -(-MOST_WALKS // docs)))]
        for _ in range(self.length):
            at = steps[-1]
            drawn = ends[last[at]] - torch.rand(len(at), generator=generator, device=row.device, dtype=ends.dtype)
            steps.append(edges.col[torch.searchsorted(ends, drawn).clamp_min(last[at] - edges.lengths[at] + 1)])
        return torch.stack(steps)
