"""The peer for the speed of node embedding: PyG's MetaPath2Vec. The baseline for accuracy is `hetnet compare`'s."""

import time
from collections.abc import Iterator

import torch
from torch_geometric.nn import MetaPath2Vec

from hetnet import HetGraph
from hetnet.graph.keys import CONTAINS, backwards


def train(graph: HetGraph, seed: int = 0, dim: int = 128) -> Iterator[tuple[float, torch.Tensor]]:
    """Yield the seconds so far and the documents' vectors, after each pass over the documents.

    A walk goes from a document to a word and on to a document, then likewise through each metadata
    column. It would end at a document without such an edge, so each of those gets a node of its own.
    """
    start = time.perf_counter()
    torch.manual_seed(seed)
    edges, sizes, path = {}, {"doc": graph.num_docs}, []
    for edge in (CONTAINS, *graph.metadata_edges):
        lonely = (graph.matrix(edge).lengths == 0).nonzero()[:, 0].cpu()
        own = graph[edge[2]].num_nodes + torch.arange(len(lonely))
        edges[edge] = torch.cat([graph[edge].edge_index.cpu(), torch.stack([lonely, own])], 1)
        edges[backwards(edge)], sizes[edge[2]] = edges[edge].flip(0), graph[edge[2]].num_nodes + len(lonely)
        path += [edge, backwards(edge)]
    model = MetaPath2Vec(
        edges, dim, path, walk_length=24, context_size=5, walks_per_node=2, num_negative_samples=5,
        num_nodes_dict=sizes, sparse=True,
    ).to(graph.device)  # fmt: skip
    model.embedding.weight.data *= 0.1  # from its own N(0, 1) it learns almost nothing in ten passes
    optimiser = torch.optim.SparseAdam(list(model.parameters()), lr=0.01)
    loader = model.loader(batch_size=128, shuffle=True, num_workers=6 if graph.device.type == "cuda" else 0)
    seconds = 0.0
    while True:
        for positive, negative in loader:
            optimiser.zero_grad()
            model.loss(positive.to(graph.device), negative.to(graph.device)).backward()
            optimiser.step()
        vectors = model("doc").detach().cpu()
        seconds += time.perf_counter() - start
        yield seconds, vectors
        start = time.perf_counter()
