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
from hetnet.graph.table.layout import end_of
from hetnet.graph.table.schema import Schema
from hetnet.ops.base import Operator
from hetnet.ops.embed.working_vectors import Centre, Propagate
from hetnet.ops.maths import present
from hetnet.ops.utils.node_vectors import KeptVectors, source_type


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
    writes = ((ANY, "h"),)

    def learn(self, graph: HetGraph) -> None:
        kept = getattr(self, "vectors_", None) if "earlier" in graph["doc"] else None
        self.vectors_: KeptVectors | None = None
        if (kind := source_type(graph)) is None or (kept is None and _given(graph, kind) is None):
            return
        x = KeptVectors.filled(kept, graph.names(kind), _given(graph, kind))
        view = _as_documents(graph, kind, np.arange(len(x)), x, apart=False)
        self.steps_: list[Operator] = [self.centre.clone(), self.propagate.clone()]
        for step in self.steps_:
            step.learn(view)
        self.vectors_, self.mixed_ = KeptVectors().fit(graph.names(kind), x), view["doc"].h.half()
        graph[kind].h = self.mixed_
        self._pool(graph, torch.arange(len(x), device=x.device), x, self.mixed_.float())

    def attach(self, graph: HetGraph) -> None:
        if self.vectors_ is None or (kind := source_type(graph)) is None:
            return
        used = graph["doc", "has", kind].edge_index[1].unique()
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
        self._pool(graph, used, x, h)

    def carry_over(self, fitted: Self | None) -> Self:
        return copy.copy(fitted or self).set_params(**self.get_params())

    def _pool(self, graph: HetGraph, nodes: Tensor, x: Tensor, h: Tensor) -> None:
        """`x` and `h` belong to these nodes. They fill the first dimensions of `doc.h`, whose length stays."""
        docs, width, kind = graph["doc"], x.shape[1], str(source_type(graph))
        place = nodes.new_full((graph[kind].num_nodes,), -1).index_put_(
            (nodes,), torch.arange(len(nodes), device=x.device)
        )
        edges, own, before = (
            graph.matrix(("doc", "has", kind)).with_columns(place, len(nodes)),
            docs.x[:, :width],
            docs.h[:, :width],
        )
        pooled = F.normalize(edges @ h, dim=1)
        rest = (own - F.normalize(edges @ x, dim=1)) * present(own)[:, None]
        length = before.norm(dim=1, keepdim=True).where(present(before)[:, None], 1)
        mixed = before.where(~present(pooled)[:, None], length * F.normalize(pooled + rest, dim=1))
        docs.h = mixed if width == docs.h.shape[1] else F.normalize(torch.cat([mixed, docs.h[:, width:]], 1), dim=1)


def _given(graph: HetGraph, kind: str) -> Tensor | None:
    if not graph.schema.vectors:
        return graph[kind].get("encoded")  # type: ignore[no-any-return,unused-ignore]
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
