"""Working vectors for the nodes that the documents have gathered their text or vectors from."""

import copy
from typing import Self

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from hetnet.graph.context import network_of
from hetnet.graph.hetgraph import HetGraph, positions
from hetnet.graph.keys import ANY, ANY_EDGE, LINKS, LINKS_OUTSIDE
from hetnet.graph.network.network import rows_of
from hetnet.graph.sparse import Sparse
from hetnet.graph.table.layout import end_of
from hetnet.graph.table.schema import Schema
from hetnet.ops.base import Operator
from hetnet.ops.embed.working_vectors import Centre, Propagate
from hetnet.ops.maths import present
from hetnet.ops.utils.node_vectors import KeptVectors, source_type
from hetnet.runtime import release_memory

DOCUMENTS_AT_ONCE = 16_384


class MixSources(Operator):
    """Make `doc.h` the mean working vector of the nodes that a document has gathered its text or vectors from.

    Those nodes, such as an author's papers, are first treated as documents themselves: each is centred, and mixed with
    its tags and with the nodes that it cites or shares a value with. They get the result as their `h`. Whatever else
    is in a document's own vector stays in it. In any other graph, this step changes nothing.

    Args:
        centre: The step that centres those nodes' vectors.
        propagate: The step that mixes them.

    Example:
        >>> import hetnet
        >>> graph = hetnet.read("datasets/papers/graph.yaml", target="author", labels="databases,robotics")
        >>> graph = hetnet.ops.Centre()(hetnet.ops.Encode()(graph))
        >>> hetnet.ops.MixSources()(graph)["paper"].h.shape
        torch.Size([120, 384])
    """

    centre: Centre = Centre()
    propagate: Propagate = Propagate()

    reads = (("doc", "x"), ("doc", "h"))
    optional_reads = ((ANY, "encoded"), (ANY, "features"), (ANY, "x"), ANY_EDGE, ("doc", "earlier"))
    writes = (("doc", "h"), (ANY, "h"))

    def learn(self, graph: HetGraph) -> None:
        kept = getattr(self, "vectors_", None) if "earlier" in graph["doc"] else None
        self.vectors_: KeptVectors | None = None
        if (kind := source_type(graph)) is None or ((given := _given(graph, kind)) is None and kept is None):
            return
        self.vectors_ = KeptVectors().fit(graph.names(kind), KeptVectors.filled(kept, graph.names(kind), given))
        del given  # Each copy of these vectors is large, so none is held for longer than it is needed.
        x = self.vectors_.vectors_
        view = _as_documents(graph, kind, np.arange(len(x)), x.float(), apart=False)
        self.steps_: list[Operator] = [self.centre.clone(), self.propagate.clone()]
        for step in self.steps_:
            release_memory(len(x))
            step.learn(view)
            del view["doc"].x
        graph[kind].h = self.mixed_ = view["doc"].h.half()
        del view
        release_memory(len(x))
        self._pool(graph, graph.matrix(("doc", "has", kind)), x, self.mixed_)

    def attach(self, graph: HetGraph) -> None:
        if self.vectors_ is None or (kind := source_type(graph)) is None:
            return
        edges, used = graph.matrix(("doc", "has", kind)).compacted()
        place = torch.as_tensor(
            positions(self.vectors_.names_, graph[kind].name[used.cpu().numpy()]), device=used.device
        )
        x, h = (vectors[place].float() * (place >= 0)[:, None] for vectors in (self.vectors_.vectors_, self.mixed_))
        if (given := _given(graph, kind)) is not None and (new := (place < 0) & (used < len(given))).any():
            x[new] = given[used[new]].half().float()
            view = _as_documents(graph, kind, used[new].cpu().numpy(), x[new], apart=True)
            for step in self.steps_:
                step.attach(view)
            h[new] = view["doc"].h
        self._pool(graph, edges, x, h)

    def carry_over(self, fitted: Self | None) -> Self:
        return copy.copy(fitted or self).set_params(**self.get_params())

    def _pool(self, graph: HetGraph, edges: Sparse, x: Tensor, h: Tensor) -> None:
        """The edges lead to the rows of `x` and `h`. Those fill the first dimensions of `doc.h`, whose length stays."""
        docs, width = graph["doc"], x.shape[1]
        result = docs.h.clone()
        for rows in torch.arange(graph.num_docs, device=graph.device).split(DOCUMENTS_AT_ONCE):
            (part, nodes), own, before = edges.rows(rows).compacted(), docs.x[rows, :width], result[rows, :width]
            pooled, usual = (F.normalize(part @ vectors[nodes].float(), dim=1) for vectors in (h, x))
            length = before.norm(dim=1, keepdim=True).where(present(before)[:, None], 1)
            mixed = length * F.normalize(pooled + (own - usual) * present(own)[:, None], dim=1)
            result[rows, :width] = mixed.where(present(pooled)[:, None], before)
        docs.h = F.normalize(result, dim=1, out=result)


def _given(graph: HetGraph, kind: str) -> Tensor | None:
    if not graph.schema.vectors:
        return graph[kind].get("encoded")
    return F.normalize(graph[kind].features.float(), dim=1) if "features" in graph[kind] else None


def _as_documents(graph: HetGraph, kind: str, nodes: np.ndarray, x: Tensor, apart: bool) -> HetGraph:
    """A graph whose documents are these nodes, with a column for each path that continues from them by one hop."""
    layout, network, view = graph.schema.layout, network_of(graph, content=False), HetGraph()
    assert layout is not None
    keys = network.nodes[end_of(layout.source)].name_hashes[nodes].view(np.int64)
    view["doc"].update({"key": torch.from_numpy(keys).to(x.device), "x": x})
    view.add_nodes("doc", graph[kind].name[nodes])
    view.schema = Schema((), vectors=True)
    for path in graph.schema.beside_source:
        edges, end = network.hop(path[-1])[nodes], layout.node_type(end_of(path))
        index, is_link = np.stack([rows_of(edges), edges.indices]), end == kind and LINKS not in view.edge_types
        if is_link:
            view.add_nodes("outside", graph[kind].name if apart else [])
            for edge in (LINKS, LINKS_OUTSIDE):
                used = slice(None if apart == (edge == LINKS_OUTSIDE) else 0)
                view.add_edges(edge, index[:, used], edges.data[used])
        else:
            view.add_nodes(column := layout.edge_along(path)[1], graph[end].name)
            view.add_edges(("doc", "has", column), index, edges.data)
            if "x" in graph[end]:
                view[column].x = graph[end].x
    return view
