"""The documents' working vectors."""

import pandas as pd
import torch
from torch import Tensor
from torch.nn import functional as F

from hetnet.graph.hetgraph import HetGraph, positions
from hetnet.graph.keys import METADATA_EDGES, of_metadata
from hetnet.ops.base import Operator
from hetnet.ops.maths import MEAN_PSEUDO_COUNT, centred, mean_of_present, present


class Centre(Operator):
    """Write `doc.h`: `doc.x` minus the corpus's mean, plus the centred vectors of the document's tags, at unit length.

    Args:
        tags: The weight of the metadata values that have an `x`.

    Example:
        >>> import hetnet
        >>> graph = hetnet.ops.Encode()(hetnet.read(["A rye loaf", "A late goal"], labels="food,sport"))
        >>> hetnet.ops.Centre()(graph)["doc"].h.norm(dim=1).round(decimals=3).tolist()
        [1.0, 1.0]
    """

    tags: float = 2.0

    reads = (("doc", "x"),)
    optional_reads = (*METADATA_EDGES, *of_metadata("x"))
    writes = (("doc", "h"),)

    def learn(self, graph: HetGraph) -> None:
        self.mean_ = mean_of_present(graph["doc"].x, MEAN_PSEUDO_COUNT)
        self.column_means_: dict[str, Tensor] = {}
        self.column_values_: dict[str, pd.Index] = {}
        for edge in graph.metadata_edges:
            if (vectors := graph[edge[2]].get("x")) is not None:
                uses = graph.matrix(edge).T.sums() * present(vectors)[:, None]
                self.column_means_[edge[2]] = (uses * vectors).sum(0) / (uses.sum() + MEAN_PSEUDO_COUNT)
                self.column_values_[edge[2]] = graph.names(edge[2])
        self.attach(graph)

    def attach(self, graph: HetGraph) -> None:
        x = graph["doc"].x
        h, has_text = centred(x, self.mean_), present(x)
        for column, mean in self.column_means_.items():
            has, vectors = graph.matrix(("doc", "has", column)), graph[column].x
            known = torch.as_tensor(positions(self.column_values_[column], graph[column].name) >= 0, device=x.device)
            has = has.where(present(vectors)[has.col] & (has_text[has.row] | known[has.col]))
            h.addcdiv_(has @ (vectors - mean), (has.sums() + 1).sqrt(), value=self.tags)
        graph["doc"].h = F.normalize(h, out=h) if self.column_means_ else h
