"""The one graph that holds documents, words, metadata and classes."""

from collections.abc import Callable
from functools import wraps
from itertools import chain
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch_geometric.data import HeteroData

from hetnet.errors import OperatorError
from hetnet.graph.keys import (
    CONTAINS,
    DESCRIBED_BY,
    PARENT_OF,
    WEAK,
    EdgeType,
)
from hetnet.graph.sparse import Sparse
from hetnet.graph.table.schema import Schema
from hetnet.graph.taxonomy import Taxonomy
from hetnet.notebook import Displayed
from hetnet.text.words import count_words

FEW_NAMES = 64  # Up to this many names are looked up faster one by one.


def per_taxonomy[Derived](derive: Callable[[Any], Derived]) -> Callable[[Any], Derived]:
    """Cache a function that depends only on a graph's taxonomy, for each taxonomy and device."""
    kept: WeakKeyDictionary[Taxonomy, dict[torch.device, Derived]] = WeakKeyDictionary()

    @wraps(derive)
    def cached(graph: "HetGraph") -> Derived:
        known, device = kept.setdefault(graph.taxonomy, {}), graph.device
        if device not in known:
            with torch.inference_mode(False):
                known[device] = derive(graph)
        return known[device]

    return cached


def positions(known: pd.Index, names: NDArray[np.object_]) -> NDArray[np.int64]:
    """Find each name's position among the known ones, or -1."""
    if len(names) > FEW_NAMES:
        return known.get_indexer(pd.Index(names, dtype=object))
    return np.array([known.get_loc(name) if name in known else -1 for name in names], np.int64)


def index_lists(lists: list[list[int]]) -> NDArray[np.int64]:
    """Turn adjacency lists into an edge index, shaped [2, items]."""
    number = np.repeat(np.arange(len(lists)), list(map(len, lists)))
    return np.stack([number, np.fromiter(chain.from_iterable(lists), np.int64, len(number))])


class HetGraph(HeteroData, Displayed):
    """PyG's `HeteroData` with the names behind the indices. `hetnet.read` builds one.

    Every node type has `name`, an array of strings; `hetnet.graph.keys` lists all other attributes and the edge types.
    Words and their edges are built when they are first asked for. `to` moves the graph in place, as in PyG.

    Attributes:
        taxonomy: the classes, in the order of the `label` nodes.
        schema: which columns were read, and how.
        table: those columns, as they were given.
        apart: whether these are new documents for a fitted model, which are not linked to each other.
    """

    taxonomy: Taxonomy
    schema: Schema
    table: pd.DataFrame

    @property
    def device(self) -> torch.device:
        """Where the tensors are."""
        return self["doc"].key.device

    @property
    def frame_index(self) -> pd.Index | None:
        """The index of the DataFrame or Series that the documents came from, unless it only counts the rows."""
        return getattr(self, "given_index", None)

    @property
    def num_docs(self) -> int:
        """The number of document nodes."""
        return self["doc"].num_nodes

    @property
    def roles(self) -> dict[str, str]:
        """For the node type of each metadata column, `global` or `local`."""
        return {edge[2]: self[edge[2]].get("role", "local") for edge in self.metadata_edges}

    @property
    def metadata_edges(self) -> list[EdgeType]:
        """One edge type for each metadata column."""
        return [edge for edge in self.edge_types if edge[:2] == ("doc", "has")]

    @property
    def value_edges(self) -> list[EdgeType]:
        """The metadata's edge types, and then those along the metapaths that have been followed."""
        layout = self.schema.layout
        followed = [layout.edge_along(path) for path in layout.paths if len(path) > 1] if layout else []
        return [*self.metadata_edges, *(edge for edge in followed if edge in self.edge_types)]

    @property
    @per_taxonomy
    def leaves(self) -> Tensor:
        """The indices of the classes that have no children."""
        return torch.tensor(self.taxonomy.leaves, dtype=torch.long, device=self.device)

    @property
    @per_taxonomy
    def leaf_places(self) -> Tensor:
        """Each class's place among `leaves`, or -1."""
        places = torch.full((len(self.taxonomy),), -1, dtype=torch.int32, device=self.device)
        places[self.leaves] = torch.arange(len(self.leaves), dtype=torch.int32, device=self.device)
        return places

    def add_nodes(self, node_type: str, names: NDArray[np.object_] | list[str]) -> None:
        """Set the nodes of a type."""
        super().get_node_store(node_type).update({"name": np.asarray(names, object), "num_nodes": len(names)})

    def add_edges(self, edge_type: EdgeType, index: Any, weight: Any = None) -> None:
        """Set the edges of a type from sources and targets shaped [2, edges]."""
        store = super().get_edge_store(*edge_type)
        store.edge_index = torch.as_tensor(index, dtype=torch.long, device=self.device).reshape(2, -1)
        if weight is not None:
            store.edge_weight = torch.as_tensor(weight, dtype=torch.float32, device=self.device)

    def drop_words(self) -> None:
        """Remove the word nodes and their edges. They are built again from the text when they are next asked for."""
        for key in [*(edge for edge in self.edge_types if "word" in (edge[0], edge[2])), "word"]:
            del self[key]
        del self["doc"].word_checksum

    def edge_hashes(self, edge_type: EdgeType, weight: Tensor) -> Tensor:
        """For each document, an integer hash of its edges' targets and these weights. A weight of 0 adds nothing."""
        row, col = self[edge_type].edge_index
        terms = (col + 1).mul_(0x2545F4914F6CDD1D).bitwise_xor_(col).mul_(weight.detach().float().view(torch.int32))
        return row.new_zeros(self.num_docs).index_add_(0, row, terms)

    def names(self, node_type: str) -> pd.Index:
        """The names of a type's nodes: `names("word").get_loc("rye")` finds a node."""
        return pd.Index(self[node_type].name, dtype=object)

    def matrix(self, edge_type: EdgeType, columns: pd.Index | None = None) -> Sparse:
        """The edges as a [sources, targets] matrix.

        With `columns`, targets are matched to those names and the others are dropped. That is how
        new documents attach to the words and metadata of a fitted graph.
        """
        if edge_type not in (*self.edge_types, CONTAINS, DESCRIBED_BY):
            raise OperatorError(f"The graph has no edges {edge_type}. Read it with the columns that were fitted.")
        store, (source, _, target) = self[edge_type], edge_type
        shape = (self[source].num_nodes, self[target].num_nodes)
        matrix = Sparse(store.edge_index[0], store.edge_index[1], store.get("edge_weight"), shape)
        if edge_type == PARENT_OF and store.num_edges > sum(map(len, self.taxonomy.parents)):
            # ToUndirected or AddSelfLoops has added edges, which would lead a walk down the taxonomy in circles.
            down = [parent in self.taxonomy.parents[child] for parent, child in store.edge_index.T.tolist()]
            row, col = store.edge_index[:, down]
            matrix = Sparse(row, col, None, shape)
        if columns is None:
            return matrix
        position = torch.as_tensor(positions(columns, self[target].name), device=self.device)
        return matrix.with_columns(position, len(columns))

    @per_taxonomy
    def ancestry(self) -> Sparse:
        """A [labels, labels] matrix that joins each class to itself and to all its ancestors."""
        lineages = [[own, *above] for own, above in enumerate(self.taxonomy.ancestors)]
        row, col = torch.as_tensor(index_lists(lineages), device=self.device)
        return Sparse(row, col, None, (len(self.taxonomy),) * 2)

    def sizes(self) -> pd.Series:
        """How many nodes and edges of each type there are."""
        nodes = {name: store.num_nodes for name, store in self.node_items()}
        edges = {" ".join(name): store.num_edges for name, store in self.edge_items()}
        return pd.Series(nodes | edges, name="count")

    def __repr__(self) -> str:
        return f"HetGraph({', '.join(f'{name}: {size:,}' for name, size in self.sizes().items())})"

    def subgraph(self, subset_dict: dict[str, Tensor]) -> "HetGraph":
        """As in PyG; the table follows the documents, and weak labels follow their labellers."""
        graph = super().subgraph(subset_dict)
        if "doc" in subset_dict:
            rows = np.arange(self.num_docs)[subset_dict["doc"].cpu().numpy()]
            graph.table = self.table.iloc[rows].reset_index(drop=True)
            if (index := self.frame_index) is not None:
                graph.given_index = index[rows[rows < len(index)]]
        for node_type, kept in subset_dict.items():  # NumPy takes a tensor of one index for a scalar
            arrays = {name: value for name, value in self[node_type].items() if isinstance(value, np.ndarray)}
            graph[node_type].update({name: value[kept.cpu().numpy()] for name, value in arrays.items()})
        if "labeller" in subset_dict and WEAK in graph.edge_types:
            place = torch.full((self["labeller"].num_nodes,), -1, device=self.device)
            place[subset_dict["labeller"]] = torch.arange(graph["labeller"].num_nodes, device=self.device)
            graph[WEAK].labeller = place[graph[WEAK].labeller]
            graph = graph.edge_subgraph({WEAK: graph[WEAK].labeller >= 0})
        return graph

    def _to_canonical(self, *args: Any) -> Any:
        if args[0] in ("contains", "described_by", ("doc", "word"), ("label", "word")):
            self._build_words()  # PyG's shorthands only find edge types that exist
        return super()._to_canonical(*args)

    def get_node_store(self, key: str) -> Any:
        if key == "word":
            self._build_words()
        return super().get_node_store(key)

    def get_edge_store(self, src: str, rel: str, dst: str) -> Any:
        if (src, rel, dst) in (CONTAINS, DESCRIBED_BY):
            self._build_words()
        return super().get_edge_store(src, rel, dst)

    def _build_words(self) -> None:
        if "word" in self.node_types or "doc" not in self.node_types or "text" not in self["doc"]:
            return
        described = [] if getattr(self, "apart", False) else [label.words for label in self.taxonomy.labels]
        vocabulary, pairs, counts = count_words(np.append(self["doc"].text, np.array(described, object)))
        end = np.searchsorted(pairs[0], self.num_docs)
        self.add_nodes("word", vocabulary)
        self.add_edges(CONTAINS, np.ascontiguousarray(pairs[:, :end]), counts[:end])
        self.add_edges(DESCRIBED_BY, pairs[:, end:] - [[self.num_docs], [0]], counts[end:])
        if "checksum" in self["doc"]:
            self["doc"].word_checksum = self.edge_hashes(CONTAINS, self[CONTAINS].edge_weight)
