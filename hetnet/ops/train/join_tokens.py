"""What a classifier reads: a document's metadata values, then its words, from one table of vectors."""

from collections.abc import Sequence

import pandas as pd
import torch
from torch.nn import functional as F

from hetnet.graph.hetgraph import HetGraph
from hetnet.graph.keys import METADATA_EDGES, of_metadata
from hetnet.graph.table.columns import Role
from hetnet.ops.base import Operator

MOST_VALUES = 32  # the most values of one column that are read for a document


class JoinTokens(Operator):
    """Prepare a text classifier's input: put each document's metadata values before its words in `doc.tokens`.

    Writes `token` nodes, which are the words and then each column's values. They have the vectors `z`, and a `kind`
    that is 0 for a word and otherwise the number of the column. Values that weren't seen in fitting are left out.

    Args:
        roles: the roles of the metadata columns to read. Columns that have no vectors `z` are left out.
        unit: scale the vectors to unit length.
        least: values whose edges weigh less than this on average, as hubs do after `WeighValues`, are left out.

    Example:
        >>> import hetnet
        >>> graph = hetnet.ops.LinkWords()(hetnet.read(["rye bread", "late goal"], labels="bread,goal"))
        >>> hetnet.ops.JoinTokens()(hetnet.ops.EmbedNodes(dim=8)(graph))["token"].z.shape
        torch.Size([4, 8])
    """

    roles: Sequence[Role] = ()
    unit: bool = True
    least: float = 0.1

    reads = (("doc", "tokens"), ("doc", "stops"), ("word", "z"))
    optional_reads = (*METADATA_EDGES, *of_metadata("z"))
    writes = (("doc", "tokens"), ("doc", "stops"), ("token", "z"), ("token", "kind"))

    def learn(self, graph: HetGraph) -> None:
        self.values_: dict[str, pd.Index] = {}
        self.words_, tables = graph["word"].num_nodes, [graph["word"].z]
        for column, role in graph.roles.items():
            if role in self.roles and "z" in graph[column]:
                uses = graph.matrix(("doc", "has", column)).T
                informative = uses.sums()[:, 0] >= self.least * uses.lengths
                self.values_[column] = graph.names(column)[informative.cpu().numpy()]
                tables.append(graph[column].z[informative])
        vectors = F.normalize(torch.cat(tables), dim=1) if self.unit else torch.cat(tables)
        kind = torch.repeat_interleave(torch.tensor([len(table) for table in tables], device=graph.device))
        graph["token"].update({"num_nodes": len(vectors), "z": vectors, "kind": kind})
        self.attach(graph)

    def attach(self, graph: HetGraph) -> None:
        docs, first, parts = graph["doc"], self.words_, []
        for column, names in self.values_.items():
            has = graph.matrix(("doc", "has", column), names)
            place = torch.arange(len(has.row), device=graph.device) - has.starts[has.row]
            part = docs.tokens.new_full((graph.num_docs, min(int(has.lengths.max()), MOST_VALUES)), -1)
            kept = place < MOST_VALUES
            parts.append(part.index_put_((has.row[kept], place[kept]), (has.col[kept] + first).int()))
            first += len(names)
        if parts:
            tokens = torch.cat([*parts, docs.tokens], 1)
            order = (tokens < 0).byte().argsort(dim=1, stable=True)
            docs.stops = F.pad(docs.stops, (tokens.shape[1] - docs.stops.shape[1], 0)).gather(1, order)
            docs.tokens = tokens.gather(1, order)
