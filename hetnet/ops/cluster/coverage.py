"""How well the classes that there are account for each cluster."""

import torch
from torch.nn import functional as F

from hetnet.graph.hetgraph import HetGraph
from hetnet.graph.keys import LABELLED
from hetnet.graph.sparse import Sparse
from hetnet.ops.base import Preparation
from hetnet.ops.constants import FITTED
from hetnet.ops.maths import distinctive, present
from hetnet.ops.utils.examples import with_examples
from hetnet.ops.utils.hierarchy import leaf_vectors, top_catch_alls


class GaugeCoverage(Preparation):
    """Write `doc.coverage`: 1 if some class fits the document's cluster as well as any, and 0 if none fits it at all.

    A leaf is matched with the clusters' mean `doc.h` by what sets its name, keywords and examples apart from the other
    leaves'. Its cosines are divided by its best one or, if that is higher, by the median of all leaves' best ones.
    Catch-all classes and names such as `other` cover nothing. A document without a cluster has the coverage 1.

    Example:
        >>> from hetnet import ops, read
        >>> graph = read(["Rye loaf", "Rye bun", "A goal", "Goals", "A tax", "Taxes"], labels="bread,football")
        >>> for step in ops.Encode(contrast=True), ops.Centre(), ops.LinkNeighbours(k=1), ops.Cluster(count=3):
        ...     graph = step(graph)
        >>> (ops.GaugeCoverage()(graph)["doc"].coverage > 0.6).tolist()
        [True, True, True, True, False, False]
    """

    reads = (("doc", "h"), ("doc", "cluster"), ("label", "x"), LABELLED)
    writes = (("doc", "coverage"),)

    def learn(self, graph: HetGraph) -> None:
        docs, classes = graph["doc"], F.normalize(with_examples(graph, leaf_vectors(graph, FITTED.family)))
        classes, rows = classes[present(classes) & ~top_catch_alls(graph)], (docs.cluster >= 0).nonzero()[:, 0]
        members = Sparse(docs.cluster[rows], rows, None, (int(docs.cluster.max()) + 1, graph.num_docs))
        coverage = docs.h.new_zeros(members.shape[0])
        if len(classes):
            cosine = (distinctive(classes) if len(classes) > 1 else classes) @ F.normalize(members @ docs.h).T
            best = cosine.amax(1, keepdim=True)
            coverage = (cosine / best.clamp_min(max(float(best.median()), 1e-6))).amax(0).clamp(0, 1)
        docs.coverage = torch.where(docs.cluster >= 0, coverage[docs.cluster], 1)
