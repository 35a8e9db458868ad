"""What a model must keep of its graph to be fitted again, with more documents, once the texts are gone."""

import copy
from typing import Any, Self

import pandas as pd
import torch

from hetnet.graph.hetgraph import HetGraph
from hetnet.graph.keys import CONTAINS, LABELLED, LINK_EDGES, LINKS, METADATA_EDGES, TEXT, WEAK, EdgeType, Key
from hetnet.graph.sparse import Sparse
from hetnet.graph.table.corpus import opening_keys
from hetnet.ops.base import Preparation


class Remember(Preparation):
    """Keep the documents' ids, examples, weak labels, metadata, links, word counts and a hash of the text, but no text.

    With this step, a saved model can be updated and plotted. A word that only one document has is left out, because it
    says nothing about other documents and gives away most about that one.

    Example:
        >>> import hetnet
        >>> graph = hetnet.read(["A rye loaf", "Rye whisky"], labels="food,drink")
        >>> list(hetnet.ops.Remember().fit(graph).edges("word")[1])
        ['rye']
    """

    reads = (TEXT, ("doc", "extra"), CONTAINS, LABELLED)
    optional_reads = (("doc", "earlier"), WEAK, *METADATA_EDGES, *LINK_EDGES)

    def learn(self, graph: HetGraph) -> None:
        self.ids_, self.extra_ = graph.names("doc"), int(graph["doc"].extra.sum())
        self.examples_ = graph[LABELLED].edge_index
        self.weak_: dict[str, Any] | None = None
        if WEAK in graph.edge_types:
            store = graph[WEAK]
            self.weak_ = {"names": graph.names("labeller"), "edges": store.edge_index, "labeller": store.labeller}
        openings = torch.as_tensor(opening_keys(graph["doc"].text), device=graph.device)
        if (earlier := graph["doc"].get("earlier")) is not None:
            openings = openings.where(earlier < 0, self.openings_[earlier])
        self.openings_: torch.Tensor = openings
        counts = graph.matrix(CONTAINS)
        shared, words = counts.where(counts.col.bincount()[counts.col] > 1).compacted()
        self.edges_ = {"word": _packed(shared, graph.names("word")[words.cpu().numpy()])}
        for node_type in (*graph.roles, *(["outside"] if LINKS in graph.edge_types else ())):
            self.edges_[node_type] = _packed(*document_edges(graph, node_type))

    def carry_over(self, fitted: Self | None) -> Self:
        return copy.copy(fitted or self)

    def restore(self, graph: HetGraph, key: Key) -> None:
        size = len(self.ids_)
        if key == ("doc", "name"):
            graph.add_nodes("doc", self.ids_.to_numpy())
            graph["doc"].extra = torch.arange(size, device=graph.device) >= size - self.extra_
            graph["doc"].opening = self.openings_
        elif key == LABELLED:
            graph.add_edges(LABELLED, self.examples_)
        elif key == WEAK and (weak := getattr(self, "weak_", None)):  # Format 3 doesn't have it.
            graph.add_nodes("labeller", weak["names"].to_numpy())
            graph.add_edges(WEAK, weak["edges"])
            graph[WEAK].labeller = weak["labeller"]
        elif key in LINK_EDGES and "outside" in self.edges_:
            edges, names = self.edges("outside")
            edges = edges.where((edges.col < size) == (key == LINKS))
            weight = edges.weight if (edges.weight != 1).any() else None
            graph.add_nodes("outside", names[size:].to_numpy())
            graph.add_edges(key, torch.stack([edges.row, edges.col - size * (key != LINKS)]), weight)
        elif len(key) == 3 and key[2] in self.edges_ and key in edge_types_to(key[2]):
            kept = self.edges_[key[2]]
            index = torch.stack([torch.repeat_interleave(kept["lengths"]), kept["targets"]]).long()
            graph.add_nodes(key[2], kept["names"].to_numpy())
            graph.add_edges(key, index, kept["counts"])

    def edges(self, node_type: str) -> tuple[Sparse, pd.Index]:
        """What `document_edges` gave for the fitted graph."""
        kept = self.edges_[node_type]
        row = torch.repeat_interleave(kept["lengths"].long())
        return Sparse(row, kept["targets"].long(), kept["counts"], (len(self.ids_), len(kept["names"]))), kept["names"]


def edge_types_to(node_type: str) -> tuple[EdgeType, ...]:
    """The edge types from documents to `word`, to a metadata column or, for `outside`, all the links."""
    return {"word": (CONTAINS,), "outside": LINK_EDGES}.get(node_type, (("doc", "has", node_type),))


def document_edges(graph: HetGraph, node_type: str) -> tuple[Sparse, pd.Index]:
    """Those edges as one matrix, and the names of its columns. The links' first columns are the documents."""
    if node_type != "outside":
        return graph.matrix(edge_types_to(node_type)[0]), graph.names(node_type)
    (inside, outside), names = map(graph.matrix, LINK_EDGES), graph.names("doc").append(graph.names("outside"))
    row, col = torch.cat([inside.row, outside.row]), torch.cat([inside.col, outside.col + graph.num_docs])
    return Sparse(row, col, torch.cat([inside.weight, outside.weight]), (graph.num_docs, len(names))), names


def _packed(edges: Sparse, names: pd.Index) -> dict[str, Any]:
    counts = edges.weight if edges.weight.frac().any() else edges.weight.clamp_max(2**15 - 1).short()
    return {"names": names, "lengths": edges.lengths.int(), "targets": edges.col.int(), "counts": counts}
