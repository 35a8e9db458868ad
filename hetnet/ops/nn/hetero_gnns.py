"""GraphSAGE, HAN and HGT from PyG's layers, as classifiers of the documents."""

from collections import defaultdict
from typing import Literal

import torch
import torch_geometric as pyg  # Its `nn` is slow to import, so it is only named where it is used.
from torch import Tensor, nn

from hetnet.graph.keys import EdgeType

Architecture = Literal["graphsage", "han", "hgt"]
Metadata = tuple[list[str], list[EdgeType]]
Features = dict[str, Tensor]
Edges = dict[EdgeType, Tensor]

HEADS = 4


class HeteroGnn(nn.Module):
    """A linear map of each node type to `dim`, the layers, and a linear classifier, with dropout before each."""

    def __init__(
        self, architecture: Architecture, metadata: Metadata, classes: int, dim: int, layers: int, dropout: float
    ) -> None:
        super().__init__()
        self.inputs = nn.ModuleDict({node_type: nn.LazyLinear(dim) for node_type in metadata[0]})
        self.layers = nn.ModuleList(LAYERS[architecture](dim, metadata) for _ in range(layers))
        self.dropout, self.output = nn.Dropout(dropout), nn.Linear(dim, classes)

    def forward(self, x: Features, edges: Edges) -> Tensor:
        x = {node_type: self.inputs[node_type](own) for node_type, own in x.items()}
        for layer in self.layers:
            x = layer({node_type: self.dropout(own) for node_type, own in x.items()}, edges)
        return self.output(self.dropout(x["doc"]))


class SageLayer(nn.Module):
    """A `SAGEConv` for each relation, summed. The self-loops take the place of each one's root weight."""

    def __init__(self, dim: int, metadata: Metadata) -> None:
        super().__init__()
        self.conv = pyg.nn.HeteroConv({edge: pyg.nn.SAGEConv(dim, dim, root_weight=False) for edge in metadata[1]})

    def forward(self, x: Features, edges: Edges) -> Features:
        return {node_type: own.relu() for node_type, own in self.conv(x, edges).items()}


class HanLayer(nn.Module):
    """`HANConv` with a skip connection, and with its semantic attention frozen for prediction.

    Without the skip connection, that attention can settle on the self-loops and ignore the rest of the graph.

    HAN weighs the relations by a mean over all nodes of the batch. As batch normalisation does, this layer keeps a
    running mean of those weights, so that a prediction doesn't depend on its batch.
    """

    shares: Tensor

    def __init__(self, dim: int, metadata: Metadata) -> None:
        super().__init__()
        self.conv = pyg.nn.HANConv(dim, dim, metadata, heads=HEADS)
        self.places: dict[str, list[int]] = defaultdict(list)
        for place, edge in enumerate(metadata[1]):
            self.places[edge[2]].append(place)
        self.register_buffer("shares", torch.tensor([1 / len(self.places[edge[2]]) for edge in metadata[1]]))

    def forward(self, x: Features, edges: Edges) -> Features:
        if self.training:
            out, attention = self.conv(x, edges, return_semantic_attention_weights=True)
            for node_type, places in self.places.items():
                if attention[node_type] is not None:
                    self.shares[places] = self.shares[places].lerp(attention[node_type].detach(), 0.1)
            return {node_type: own + out[node_type] for node_type, own in x.items()}
        out = {node_type: own.clone() for node_type, own in x.items()}
        for share, (edge, index) in zip(self.shares, edges.items(), strict=True):
            out[edge[2]] += share * self.conv({end: x[end] for end in edge[::2]}, {edge: index})[edge[2]]
        return out


def _hgt_layer(dim: int, metadata: Metadata) -> nn.Module:
    return pyg.nn.HGTConv(dim, dim, metadata, heads=HEADS)


LAYERS = {"graphsage": SageLayer, "han": HanLayer, "hgt": _hgt_layer}
