"""Skip-gram on random walks that follow metapaths."""

from math import inf
from typing import ClassVar

import torch
from torch import Tensor
from torch.nn import functional as F
from torch_geometric.data import HeteroData

from hetnet.graph.hetgraph import HetGraph
from hetnet.graph.keys import CONTAINS, DESCRIBED_BY, KEYWORD
from hetnet.graph.sparse import Sparse
from hetnet.ops.base import Operator
from hetnet.ops.embed.nodes import EmbedNodes
from hetnet.ops.maths import centred, mean_of_present
from hetnet.ops.utils.tfidf import CONTEXT_EDGES, Bags, keyword_weights

CONTEXT = ("node", "context", "node")
MOST_WALKS = 100_000  # in a large corpus, fewer walks start from each document


class EmbedWalks(Operator):
    """Write `doc.z` and `label.z` from skip-gram on random walks along doc-word-doc, doc-author-doc and so on.

    This follows metapath2vec (Dong et al., 2017), but a walk picks its metapath anew at each document, and takes edges
    by their TF-IDF weights. A document's vector is the centred mean of its words' and metadata values' vectors, so new
    documents can be placed too. A leaf's vector is the centred mean of its keywords' vectors.

    Args:
        dim: the size of the vectors.
        walks: how many walks start from each document.
        length: how many steps each walk takes.
        window: how many steps apart two nodes may be to count as each other's context.
        context: the weight of each metadata column and of the links, where the words have 1.
        seed: the seed of the walks and of the embedding.

    Example:
        >>> import hetnet
        >>> graph = hetnet.read(["rye bread", "a late goal"], labels="bread,goal")
        >>> hetnet.ops.EmbedWalks(dim=8)(graph)["doc"].z.shape
        torch.Size([2, 8])
    """

    dim: int = 64
    walks: int = 20
    length: int = 20
    window: int = 3
    context: float = 0.5
    seed: int = 0

    bounds: ClassVar = {"dim": (2, 1024), "walks": (1, inf), "length": (1, inf), "window": (1, inf)}
    reads = (CONTAINS,)
    optional_reads = (KEYWORD, DESCRIBED_BY, *CONTEXT_EDGES)
    writes = (("doc", "z"), ("label", "z"))

    def learn(self, graph: HetGraph) -> None:
        self.bags_ = Bags(context=self.context)
        bags = self.bags_.fit(graph)
        walks, size = self._walk(bags), sum(bags.shape)
        gaps = range(1, min(self.window, self.length) + 1)
        pairs = torch.cat([(walks[:-gap] * size + walks[gap:]).flatten() for gap in gaps])
        pairs, counts = pairs.unique(return_counts=True)
        seen = HeteroData()
        seen["node"].num_nodes = size
        seen[CONTEXT].update({"edge_index": torch.stack([pairs // size, pairs % size]), "edge_weight": counts.float()})
        embed = EmbedNodes(dim=self.dim, seed=self.seed, samples=int(counts.sum()), centre=True)
        self.terms_ = embed(seen)["node"].z[graph.num_docs :].clone()
        self.mean_ = mean_of_present(F.normalize(bags @ self.terms_, dim=1))
        graph["doc"].z = self._centred(bags @ self.terms_)
        graph["label"].z = self.terms_.new_zeros(len(graph.taxonomy), self.dim)
        graph["label"].z[graph.leaves] = self._centred(keyword_weights(graph, bags.shape[1]).T @ self.terms_)

    def attach(self, graph: HetGraph) -> None:
        graph["doc"].z = self._centred(self.bags_(graph) @ self.terms_)

    def _centred(self, sums: Tensor) -> Tensor:
        return centred(F.normalize(sums, dim=1), self.mean_)

    def _walk(self, bags: Sparse) -> Tensor:
        """Draw the walks, as nodes shaped [steps, walks]. The documents are numbered first, and then the terms."""
        docs, size = bags.shape[0], sum(bags.shape)
        row, col = torch.cat([bags.row, bags.col + docs]), torch.cat([bags.col + docs, bags.row])
        edges = Sparse(row, col, bags.weight.repeat(2), (size, size)).normalised()
        # Inverse transform sampling: each node's weights sum to 1, so one binary search moves all walks.
        ends, last = edges.weight.double().cumsum(0), edges.starts[1:] - 1
        generator = torch.Generator(row.device).manual_seed(self.seed)
        steps = [bags.row.unique().repeat(min(self.walks, -(-MOST_WALKS // docs)))]
        for _ in range(self.length):
            at = steps[-1]
            drawn = ends[last[at]] - torch.rand(len(at), generator=generator, device=row.device, dtype=ends.dtype)
            steps.append(edges.col[torch.searchsorted(ends, drawn).clamp_min(edges.starts[at])])
        return torch.stack(steps)
