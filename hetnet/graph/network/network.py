"""Named nodes of several types, the edges between them, and walks along those."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import scipy
import xxhash
from numpy.typing import NDArray

from hetnet.errors import InputError
from hetnet.graph.table.layout import Hop, Layout, Path, Triple, end_of

type Matrix = Any  # SciPy's `csr_array`, which is imported only by those who use it.


@dataclass(frozen=True, eq=False)
class Nodes:
    """The nodes of one type. A blank text or a vector of zeros is missing."""

    ids: pd.Index
    texts: NDArray[np.object_] | None = None
    vectors: NDArray[np.float32] | None = None

    @cached_property
    def name_hashes(self) -> NDArray[np.uint64]:
        """A hash of each id. Saved models depend on it."""
        return np.fromiter((xxhash.xxh3_64_intdigest(id.encode()) for id in self.ids), np.uint64, len(self.ids))

    @property
    def signs(self) -> NDArray[np.float32]:
        """A random vector of 128 signs for each node, which depends on its id alone."""
        bits = np.stack([self.name_hashes, self.name_hashes * np.uint64(0x9E3779B97F4A7C15)], 1).astype("<u8")
        return np.unpackbits(bits.view(np.uint8), 1).astype(np.float32) * 2 - 1

    @cached_property
    def content_hashes(self) -> NDArray[np.uint64]:
        """A hash of each node's text and vector, which is 0 if it has neither."""
        hashes = np.zeros(len(self.ids), np.uint64)
        if self.texts is not None:
            hashes += np.array([xxhash.xxh3_64_intdigest(t.encode()) if t else 0 for t in self.texts], np.uint64)
        if self.vectors is not None:
            rows = (xxhash.xxh3_64_intdigest(row.tobytes()) for row in self.vectors)
            hashes += np.fromiter(rows, np.uint64, len(hashes)) * self.vectors.any(1)
        return hashes


def matrix(row: Any, col: Any, weight: Any, shape: tuple[int, int]) -> Matrix:
    """Edges as a matrix. Those that are repeated count once or, if they have weights, add up."""
    values = np.ones(len(row), np.float32) if weight is None else np.asarray(weight, np.float32)
    edges = scipy.sparse.csr_array((values, (row, col)), shape)
    edges.eliminate_zeros()
    return unweighted(edges) if weight is None else edges


def unweighted(edges: Matrix, dtype: Any = np.float32) -> Matrix:
    """The same edges, each with the weight 1."""
    return scipy.sparse.csr_array((np.ones(edges.nnz, dtype), edges.indices, edges.indptr), edges.shape)


def rows_of(edges: Matrix) -> NDArray[np.int64]:
    """The row of each entry."""
    return np.repeat(np.arange(edges.shape[0]), np.diff(edges.indptr))


def strongest(edges: Matrix, most: int, ends: Nodes) -> Matrix:
    """Keep at most so many edges of each row: the heaviest and, among equals, a sample by the hash of their ends."""
    lengths = np.diff(edges.indptr)
    if lengths.max(initial=0) <= most:
        return edges
    row = rows_of(edges)
    crowded = np.flatnonzero(lengths[row] > most)
    order = crowded[np.lexsort((ends.name_hashes[edges.indices[crowded]], -edges.data[crowded], row[crowded]))]
    kept = edges.copy()
    kept.data[order[crowded - edges.indptr[row[crowded]] >= most]] = 0
    kept.eliminate_zeros()
    return kept


@dataclass(frozen=True, eq=False)
class Network:
    """Nodes by type, and a [sources, targets] matrix of weights for each relation, all under the user's names."""

    nodes: dict[str, Nodes]
    edges: dict[Triple, Matrix]
    _kept: dict[Any, Any] = field(default_factory=dict, init=False)

    def _once[Made](self, key: Any, make: Callable[[], Made]) -> Made:
        if key not in self._kept:
            self._kept[key] = make()
        return self._kept[key]

    def hop(self, hop: Hop) -> Matrix:
        """The edges of a relation in the direction that it is followed."""
        relation, backwards = hop
        edges = self.edges[relation]
        if relation[0] == relation[2]:
            return self._once(hop, lambda: edges.maximum(edges.T).tocsr())
        return self._once(hop, lambda: edges.T.tocsr()) if backwards else edges

    def walk(self, path: Path, fans: Sequence[int]) -> Matrix:
        """The weight of the walks from each node to where the path ends. `fans` limits each hop after the first."""
        reach = self.hop(path[0])
        for hop, fan in zip(path[1:], fans, strict=True):
            passed = np.flatnonzero(np.bincount(reach.indices, minlength=reach.shape[1]))
            reach = reach[:, passed] @ strongest(self.hop(hop)[passed], fan, self.nodes[end_of((hop,))])
            reach.sort_indices()
        return reach

    def mean_along(self, path: Path, values: NDArray[np.float32]) -> NDArray[np.float32]:
        """For each node, the sum over its first hop of the mean of the values that are reached from there."""
        for hop in path[:0:-1]:
            edges = self.hop(hop)
            values = edges @ values / np.maximum(edges @ values.any(1).astype(np.float32), 1e-30)[:, None]
        return self.hop(path[0]) @ values

    def surroundings(self, layout: Layout, hop: Hop) -> NDArray[np.uint64]:
        """For each node that a first hop may lead to, a hash of its content and of all that lies beyond it."""

        def hashed() -> NDArray[np.uint64]:
            total = self.nodes[end_of((hop,))].content_hashes.copy()
            for path in layout.paths:
                if path[0] == hop and len(path) > 1:
                    ends = self.nodes[end_of(path)]
                    hashes = ends.name_hashes + ends.content_hashes
                    for relation, backwards in path[:0:-1]:  # Being cited changes no node.
                        edges = unweighted(self.edges[relation], np.uint64)
                        hashes = (edges.T if backwards else edges) @ hashes
                    total += hashes
            return total

        return self._once((layout, hop), hashed)

    def joined(self, new: "Network", owners: Mapping[Triple, bool] | None = None) -> "Network":
        """These nodes and edges together with new ones, which are matched by their ids and take precedence.

        In the relations of `owners`, a source (or for True, a target) that has new edges loses its old ones.
        """
        nodes, places = dict(self.nodes), {}
        for name, theirs in new.nodes.items():
            ours = nodes.get(name, Nodes(theirs.ids[:0]))
            place = places[name] = ours.ids.get_indexer(theirs.ids) if len(ours.ids) else np.full(len(theirs.ids), -1)
            ids = ours.ids.append(theirs.ids[place < 0]) if (place < 0).any() else ours.ids
            place[place < 0] = np.arange(len(ours.ids), len(ids))
            texts = _overlaid(ours.texts, theirs.texts, place, len(ids))
            nodes[name] = Nodes(ids, texts, _overlaid(ours.vectors, theirs.vectors, place, len(ids)))
        edges = {}
        for relation in self.edges | new.edges:
            shape = len(nodes[relation[0]].ids), len(nodes[relation[2]].ids)
            old: Matrix = self.edges[relation] if relation in self.edges else matrix([], [], None, shape)
            starts = np.pad(old.indptr, (0, shape[0] - old.shape[0]), mode="edge")
            edges[relation] = old = scipy.sparse.csr_array((old.data, old.indices, starts), shape)
            if relation in new.edges and (given := new.edges[relation]).nnz:
                row, col = places[relation[0]][rows_of(given)], places[relation[2]][given.indices]
                added = matrix(row, col, given.data, shape)
                if owners and relation in owners:
                    ends, renewed = (old.indices, col) if owners[relation] else (rows_of(old), row)
                    old = matrix(rows_of(old), old.indices, old.data * ~np.isin(ends, renewed), shape)
                edges[relation] = old - old * unweighted(added) + added
        return Network(nodes, edges)

    def arranged_as(self, layout: Layout, target: str | None = None) -> "Network":
        """Exactly the layout's types and relations, of which those that are missing here are empty.

        A relation of another name stands in for a missing one between the same types, since files name relations.
        `target` is the type that was read as the documents, which must be the layout's.
        """
        if target not in (None, layout.target):
            raise InputError(f"The model labels {layout.target!r}, not {target!r}. Read the graph with that target.")
        blank = Nodes(pd.Index([], dtype=object))
        nodes = {name: self.nodes.get(name, blank) for name in (layout.target, *dict(layout.types))}
        edges = {}
        for relation, found in self.matched(layout).items():
            shape = len(nodes[relation[0]].ids), len(nodes[relation[2]].ids)
            given = matrix([], [], None, shape) if found is None else self.edges[found]
            edges[relation] = given if found is None or found[0] == relation[0] else given.T.tocsr()
        return Network(nodes, edges)

    def matched(self, layout: Layout) -> dict[Triple, Triple | None]:
        """For each of the layout's relations, the one that stands for it here."""
        spare, found = [relation for relation in self.edges if relation not in layout.relations], {}
        for relation in layout.relations:
            alike = [other for other in spare if {other[0], other[2]} == {relation[0], relation[2]}]
            found[relation] = (
                relation if relation in self.edges else spare.pop(spare.index(alike[0])) if alike else None
            )
        return found

    def with_nodes(self, name: str, **changes: Any) -> "Network":
        """The same with other ids, texts or vectors for a type."""
        return Network(self.nodes | {name: replace(self.nodes[name], **changes)}, self.edges)


def _overlaid(old: NDArray[Any] | None, new: NDArray[Any] | None, place: NDArray[np.intp], size: int) -> Any:
    """The old texts or vectors, lengthened to `size`, with the new ones at their places unless they are missing."""
    if (sample := old if new is None else new) is None:
        return None
    values = np.full((size, *sample.shape[1:]), "" if sample.dtype == object else 0, sample.dtype)
    if old is not None:
        values[: len(old)] = old
    if new is not None:
        given = new != "" if new.dtype == object else new.any(1)
        values[place[given]] = new[given]
    return values
