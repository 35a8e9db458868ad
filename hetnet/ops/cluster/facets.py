"""Metadata that cuts across the topics, and would otherwise decide the clusters."""

import torch
from torch import Tensor
from torch.nn import functional as F

from hetnet.graph.hetgraph import HetGraph
from hetnet.graph.keys import HAS_GLOBAL
from hetnet.ops.base import Preparation
from hetnet.ops.constants import FITTED
from hetnet.ops.maths import evenly, present, ridge
from hetnet.ops.utils.knn import nearest

LEAST_DOCUMENTS = 20  # The mean of a value with fewer documents is mostly those documents.
LEAST_AGREEMENT = 0.25  # A column on which neighbours agree less doesn't decide the clusters anyway.
QUERIES, SEARCHED, NEIGHBOURS = 1000, 20_000, 15  # the sample on which a column is judged


class RemoveFacets(Preparation):
    """Regress out of `doc.h` the common values of each global column that cuts across the topics.

    Complaints about six airlines cluster by airline, which the column tells already, and not by what went wrong. Such a
    column is a facet: once each value's mean is subtracted, documents no longer have neighbours of their own value,
    since every value has the same topics. A column whose values have topics of their own stays in.

    Args:
        common: The least share of the documents that a value must have.
        remaining: A column is a facet if less than this share of the neighbours' agreement on it remains.

    Attributes:
        facets_: The node types of the columns that were regressed out.

    Example:
        >>> import hetnet
        >>> graph = hetnet.ops.Centre()(hetnet.ops.Encode()(hetnet.read(["A rye loaf", "A late goal"])))
        >>> hetnet.ops.RemoveFacets().fit(graph).facets_
        []
    """

    common: float = 0.03
    remaining: float = 0.4

    reads = writes = (("doc", "h"),)
    optional_reads = (HAS_GLOBAL,)

    def learn(self, graph: HetGraph) -> None:
        docs, order = graph["doc"], graph["doc"].key.argsort()
        known = present(docs.h)[:, None]
        rows = evenly(order[known[order, 0]], SEARCHED)
        self.facets_: list[str] = []
        for column in (column for column, role in graph.roles.items() if role == "global"):
            has = graph.matrix(("doc", "has", column))
            sizes = has.T.sums()[:, 0]
            common = (sizes >= max(self.common * graph.num_docs, LEAST_DOCUMENTS)) & (sizes < graph.num_docs)
            if not common.any() or len(rows) <= NEIGHBOURS:
                continue
            values = has.where(common[has.col]).compacted()[0].dense()
            values = (values - values[rows].mean(0)) * known
            rest = F.normalize(docs.h - values @ ridge(values, docs.h, FITTED.pseudo_count))
            before, after = (_agreement(h[rows], values[rows]) for h in (docs.h, rest))
            if before > LEAST_AGREEMENT and after < self.remaining * before:
                docs.h = rest
                self.facets_.append(column)


def _agreement(h: Tensor, values: Tensor) -> float:
    """The slope of the neighbours' centred indicators on a document's own: 0 by chance, and 1 if they are the same."""
    rows = evenly(torch.arange(len(h), device=h.device), QUERIES)
    theirs = values[nearest(h[rows], h, NEIGHBOURS, rows)[1]].mean(1)
    return float((values[rows] * theirs).sum() / values[rows].square().sum().clamp_min(1e-9))
