"""What a classifier reads: a document's metadata values, then its words, from one table of vectors."""

from collections.abc import Sequence

import pandas as pd
import torch
from torch.nn import functional as F

from hetnet.graph.hetgraph import HetGraph
from hetnet.graph.table.columns import Role
from hetnet.ops.base import Operator

MOST_VALUES = 32  # of one column, for one document


class JoinTokens(Operator):
    """Put each document's metadata values before its words in `doc.tokens`, where no cut reaches them.

    The `token` nodes are the words and then each column's values. They have the vectors `z`, and
    `kind`: 0 for a word, or the number of the column. A value that wasn't fitted is left out.

    Args:
        roles: the columns to read, by role; they must have been embedded.
        unit: scale the vectors to unit length.
        least: values whose edges weigh less than this, as hubs do after `WeighValues`, are left out.
    """

    roles: Sequence[Role] = ()
    unit: bool = True
    least: float = 0.1

    reads = (("doc", "tokens"), ("doc", "stops"), ("word", "z"))
    writes = (("doc", "tokens"), ("doc", "stops"), ("token", "z"), ("token", "kind"))

    def learn(self, graph: HetGraph) -> None:
        columns = [edge[2] for edge in graph.metadata_edges if graph[edge[2]].role in self.roles]
        telling = {column: _telling(graph, column, self.least) for column in columns}
        self.values_: dict[str, pd.Index] = {c: graph.names(c)[telling[c].cpu().numpy()] for c in columns}
        self.words_ = graph["word"].num_nodes
        tables = [graph["word"].z, *(graph[column].z[telling[column]] for column in columns)]
        vectors = F.normalize(torch.cat(tables), dim=1) if self.unit else torch.cat(tables)
        kind = torch.repeat_interleave(torch.tensor([len(table) for table in tables], device=graph.device))
        graph["token"].update({"num_nodes": len(vectors), "z": vectors, "kind": kind})
        self.attach(graph)

    def attach(self, graph: HetGraph) -> None:
        docs, first, parts = graph["doc"], self.words_, []
        for column, names in self.values_.items():
            has = graph.matrix(("doc", "has", column), names)
            place = torch.arange(len(has.row), device=graph.device) - (has.lengths.cumsum(0) - has.lengths)[has.row]
            part = docs.tokens.new_full((graph.num_docs, min(int(has.lengths.max()), MOST_VALUES)), -1)
            kept = place < MOST_VALUES
            parts.append(part.index_put_((has.row[kept], place[kept]), (has.col[kept] + first).int()))
            first += len(names)
        if parts:
            tokens = torch.cat([*parts, docs.tokens], 1)
            order = (tokens < 0).byte().argsort(dim=1, stable=True)
            docs.stops = F.pad(docs.stops, (tokens.shape[1] - docs.stops.shape[1], 0)).gather(1, order)
            docs.tokens = tokens.gather(1, order)


def _telling(graph: HetGraph, column: str, least: float) -> torch.Tensor:
    values = graph.matrix(("doc", "has", column)).T
    return values.sums()[:, 0] >= least * values.lengths
