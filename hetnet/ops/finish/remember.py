"""What a model must keep of its graph to be fitted again, with more documents, once the texts are gone."""

from typing import Any

import numpy as np
import pandas as pd
import torch

from hetnet.graph.hetgraph import HetGraph
from hetnet.graph.keys import CONTAINS, LABELLED, LINKS, LINKS_OUTSIDE
from hetnet.graph.sparse import Sparse
from hetnet.graph.table.corpus import opening_keys
from hetnet.ops.base import Preparation


class Remember(Preparation):
    """Keep the documents' ids, examples, metadata, links, word counts and a hash of the text, but no text.

    A word that only one document has is left out: it tells nothing about any other, and most about that one.
    """

    reads = (CONTAINS, LABELLED)

    def learn(self, graph: HetGraph) -> None:
        self.ids_, self.extra_ = graph.names("doc"), int(graph["doc"].extra.sum())
        self.examples_ = graph[LABELLED].edge_index
        openings = torch.as_tensor(opening_keys(graph["doc"].text), device=graph.device)
        earlier = graph["doc"].get("earlier")
        self.openings_: torch.Tensor = (
            openings if earlier is None else openings.where(earlier < 0, self.openings_[earlier])
        )
        counts = graph.matrix(CONTAINS)
        shared, words = counts.where(counts.col.bincount()[counts.col] > 1).compacted()
        self.edges_ = {"word": _packed(shared, graph.names("word")[words.cpu().numpy()])}
        for edge in graph.metadata_edges:
            self.edges_[edge[2]] = _packed(graph.matrix(edge), graph.names(edge[2]))
        if LINKS in graph.edge_types:
            inside, outside = graph.matrix(LINKS), graph.matrix(LINKS_OUTSIDE)
            names = self.ids_.append(graph.names("outside"))
            row, col = torch.cat([inside.row, outside.row]), torch.cat([inside.col, outside.col + len(self.ids_)])
            self.edges_["outside"] = _packed(Sparse(row, col, None, (len(self.ids_), len(names))), names)

    def edges(self, node_type: str) -> tuple[Sparse, pd.Index]:
        """The documents' edges to `word`, to a column or, for all links, to `outside`; and the targets' names."""
        kept = self.edges_[node_type]
        row = torch.repeat_interleave(kept["lengths"].long())
        return Sparse(row, kept["targets"].long(), kept["counts"], (len(self.ids_), len(kept["names"]))), kept["names"]

    def cells(self, node_type: str) -> list[list[str]]:
        """The names that each document has edges to."""
        edges, names = self.edges(node_type)
        ends = edges.lengths.cumsum(0).cpu().numpy()
        return [part.tolist() for part in np.split(names.to_numpy()[edges.col.cpu().numpy()], ends[:-1])]


def _packed(edges: Sparse, names: pd.Index) -> dict[str, Any]:
    counts = edges.weight.clamp_max(2**15 - 1).short()
    return {"names": names, "lengths": edges.lengths.int(), "targets": edges.col.int(), "counts": counts}
