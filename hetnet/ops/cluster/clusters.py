"""Clusters of documents, from their vectors and their neighbour graph."""

import math
from collections.abc import Iterable, Iterator
from itertools import chain

import torch
from torch import Tensor
from torch.nn import functional as F

from hetnet.graph.hetgraph import HetGraph
from hetnet.graph.keys import SIMILAR
from hetnet.graph.sparse import Sparse
from hetnet.ops.base import Preparation
from hetnet.ops.maths import evenly, moments, present
from hetnet.ops.utils.aggregation import blend
from hetnet.ops.utils.knn import centres, nearest

SAMPLE = 20_000  # documents that the centres are fitted on
FINE_CLUSTERS, FINE_PER_CLUSTER = 120, 3  # The merging starts from this many, or from that many for each one wanted.
KMEANS_STEPS = 10
COUNT_RATIO = 1.12  # between one number of clusters that is tried and the next
LEAST_TREE_LEAVES = 8
SPLINTER = 0.1  # A clustering is worth nothing if a cluster has less than this share of the mean size.


class Cluster(Preparation):
    """Group the documents by `doc.h`, and write `doc.cluster`, `doc.centrality` and the `cluster` nodes.

    The vectors' principal components are first averaged over `doc similar doc`, which draws dense regions together.
    Spherical k-means then makes many small clusters, Ward's method merges them, and k-means refines the cut. Copies of
    a document count once, and a blank one gets the cluster -1. The largest cluster comes first.

    Args:
        count: The number of clusters. By default it rises from 2 until the quality falls, which is the modularity in
            the neighbour graph times the mean simplified silhouette.
        tolerance: The share by which the quality must fall. Classes are easier to merge than to split.
        most: The largest number that is tried. It is also at most the square root of the number of documents.
        tree: Whether to merge on, and add the merged clusters as nodes that `cluster.parent` points to.
        hops: How often the vectors are averaged.
        share: How much of each average comes from the neighbours.
        dim: The number of principal components.

    Example:
        >>> from hetnet import ops, read
        >>> graph = ops.Centre()(ops.Encode()(read(["Rye loaf", "Rye bun", "Rye toast", "A goal", "Goals"])))
        >>> ops.Cluster()(ops.LinkNeighbours(k=1)(graph))["doc"].cluster.tolist()
        [0, 0, 0, 1, 1]
    """

    count: int | None = None
    tolerance: float = 0.04
    most: int = 60
    tree: bool = False
    hops: int = 4
    share: float = 0.75
    dim: int = 96

    reads = (("doc", "h"), SIMILAR)
    optional_reads = (("doc", "copies"),)
    writes = (("doc", "cluster"), ("doc", "centrality"), ("cluster", "parent"))

    def learn(self, graph: HetGraph) -> None:
        docs, order = graph["doc"], graph["doc"].key.argsort()  # by hash: the rows' order doesn't matter
        known = present(docs.h)
        weight = known / docs.get("copies", 1)
        edges = graph.matrix(SIMILAR)
        edges = edges.weighted(edges.weight * weight[edges.row])
        ends = torch.cat([edges.row, edges.col]), torch.cat([edges.col, edges.row])
        edges = Sparse(*ends, edges.weight.repeat(2), edges.shape)
        vectors = self._smoothed(docs.h, weight, edges)
        rows = evenly(order[known[order]], SAMPLE)
        search = _Search(vectors, weight, rows, edges)
        most = max(min(self.most, math.isqrt(round(float(weight.sum())))), 2)
        fine = search.fine(max(FINE_CLUSTERS, FINE_PER_CLUSTER * (self.count or most)))
        least = min(LEAST_TREE_LEAVES, most) if self.tree else 2
        cuts = _ward(search.sums(fine), [self.count] if self.count else _counts(least, most))
        cluster = search.choose((search.refined(cut[fine]) for cut in cuts), self.tolerance)
        sizes = cluster[known].bincount()
        cluster = sizes.argsort(descending=True, stable=True).argsort()[cluster]
        sums, count = search.sums(cluster[rows]), int(sizes.count_nonzero())
        parent = cluster.new_full((count,), -1)
        if self.tree and count > 3:
            cuts = _ward(sums, _counts(2, count // 2))  # A cut is worth less for each cluster that it leaves alone.
            groups = max(cuts, key=lambda cut: search.quality(cut[cluster]) * int((cut.bincount()[cut] > 1).sum()))
            several = groups.bincount() > 1  # An only child needs no parent.
            parent = (count - 1 + several.cumsum(0))[groups].where(several[groups], -1)
            parent = F.pad(parent, (0, int(several.sum())), value=-1)
        docs.cluster, docs.centrality = cluster.where(known, -1), (vectors * F.normalize(sums)[cluster]).sum(1)
        graph.add_nodes("cluster", [f"group {number + 1}" for number in range(len(parent))])
        graph["cluster"].parent = parent

    def _smoothed(self, h: Tensor, weight: Tensor, edges: Sparse) -> Tensor:
        mean, covariance = moments(h, weight[:, None])
        axes = torch.linalg.eigh(covariance.double())[1][:, -self.dim :].float()
        vectors = F.normalize(h @ axes - mean @ axes) * (weight > 0)[:, None]
        neighbours, support = edges.normalised(), edges.sums()
        for _ in range(self.hops):
            vectors = F.normalize(blend(vectors, neighbours @ vectors, support, self.share))
        return vectors


class _Search:
    """Spherical k-means on the sample `rows` of the unit vectors, and the judging of its results on all."""

    def __init__(self, vectors: Tensor, weight: Tensor, rows: Tensor, edges: Sparse) -> None:
        self.vectors, self.rows, self.edges = vectors, rows, edges
        self.sample, self.weight = vectors[rows], weight[rows]

    def sums(self, cluster: Tensor) -> Tensor:
        """The weighted sum of each cluster's vectors, given the clusters of the sample."""
        return _members(cluster, self.weight) @ self.sample

    def fine(self, count: int) -> Tensor:
        """At most that many clusters of the sample, none of them empty."""
        copies_last = self.sample[self.weight.argsort(descending=True, stable=True)]
        found = centres(copies_last, min(count, len(self.sample)), KMEANS_STEPS)
        return _assigned(self.sample, found).unique(return_inverse=True)[1]

    def refined(self, cluster: Tensor) -> Tensor:
        """Every document's cluster after k-means from these clusters of the sample. No cluster is lost."""
        for _ in range(KMEANS_STEPS):
            moved = _assigned(self.sample, sums := self.sums(cluster))
            if moved.equal(cluster) or not moved.bincount(minlength=len(sums)).all():
                break
            cluster = moved
        return _assigned(self.vectors, self.sums(cluster)).index_put_((self.rows,), cluster)

    def choose(self, clusterings: Iterator[Tensor], tolerance: float) -> Tensor:
        """Of ever finer clusterings, the last before the quality falls from its best so far by more than that share.

        A later peak doesn't count: smoothing draws any small group together, so very fine clusterings look good too.
        """
        chosen, best = next(clusterings), 0.0
        for clustering in chain([chosen], clusterings):
            if (quality := self.quality(clustering)) > (1 - tolerance) * best:
                chosen, best = clustering, max(best, quality)
            elif quality > 0:
                break
        return chosen

    def quality(self, cluster: Tensor) -> float:
        """The modularity times the mean simplified silhouette, for every document's cluster."""
        own, edges = cluster[self.rows], self.edges
        sizes = _members(own, self.weight).sums()
        if len(sizes) < 2 or sizes.min() < SPLINTER * sizes.mean():
            return 0.0
        distance = 1 - self.sample @ F.normalize(self.sums(own)).T
        inner = distance.gather(1, own[:, None])[:, 0]
        outer = distance.scatter_(1, own[:, None], torch.inf).amin(1)
        silhouette = self.weight @ ((outer - inner) / inner.maximum(outer).clamp_min(1e-6)) / self.weight.sum()
        source, total = cluster[edges.row], edges.weight.sum().clamp_min(1e-9)
        expected = (_members(cluster, edges.sums()[:, 0]).sums() / total).square().sum()
        return float((edges.weight[source == cluster[edges.col]].sum() / total - expected) * silhouette)


def _members(cluster: Tensor, weight: Tensor) -> Sparse:
    """A [clusters, documents] matrix of the documents' weights."""
    rows = torch.arange(len(cluster), device=cluster.device)
    return Sparse(cluster, rows, weight, (int(cluster.max()) + 1, len(cluster)))


def _assigned(vectors: Tensor, sums: Tensor) -> Tensor:
    return nearest(vectors, F.normalize(sums), 1)[1][:, 0]


def _counts(least: int, most: int) -> set[int]:
    """The numbers of clusters to try."""
    steps = math.floor(math.log(most / least, COUNT_RATIO))
    return {round(least * COUNT_RATIO**step) for step in range(steps + 1)} | {most}


def _ward(sums: Tensor, counts: Iterable[int]) -> list[Tensor]:
    """Merge clusters by Ward's method on the sphere, and give each one's group at each count, the lowest first.

    The cosines of a cluster's unit vectors with its centre add up to the length of their sum. So the pair that is
    merged is the one whose two lengths exceed their joint length by least.
    """
    wanted, gram = {min(count, len(sums)) for count in counts}, (sums @ sums.T).double().cpu()
    group, cuts = torch.arange(len(sums)), []
    while True:
        if len(gram) in wanted:
            cuts.append(group.to(sums.device))
        if len(gram) <= min(wanted):
            return cuts[::-1]
        squares = gram.diagonal()
        loss = squares.sqrt()[:, None] + squares.sqrt() - (squares[:, None] + squares + 2 * gram).clamp_min(0).sqrt()
        kept, gone = sorted(divmod(int(loss.fill_diagonal_(torch.inf).argmin()), len(gram)))
        gram[kept] += gram[gone]
        gram[:, kept] += gram[:, gone]
        rest = torch.arange(len(gram)) != gone
        gram, group = gram[rest][:, rest], (group - (group > gone).long()).where(group != gone, kept)
