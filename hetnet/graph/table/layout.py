"""Which node types and relations surround the documents, and the metapaths that lead through them."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

type Triple = tuple[str, str, str]
type Hop = tuple[Triple, bool]  # A relation, and whether it is followed backwards. One within a type goes both ways.
type Path = tuple[Hop, ...]

MOST_HOPS = 4
MOST_PATHS = 24  # The shortest are kept, since their number can grow exponentially with that of the relations.
PASSAGE = "\n\f"  # This stands between the texts that a document has gathered from other nodes.


def end_of(path: Path) -> str:
    """The node type where a path ends."""
    relation, backwards = path[-1]
    return relation[0 if backwards else 2]


class Metapath(NamedTuple):
    """A document reaches others by going `out` to some nodes, and from those `back` along the reverse of a path.

    `edge` is the edge type that joins the documents to those nodes, and `meets` is the same for `back`.
    """

    title: str
    out: Path
    back: Path
    edge: Triple
    meets: Triple


@dataclass(frozen=True)
class Layout:
    """The node types and relations of a graph of several tables, under the user's names. A model saves this.

    Attributes:
        target: The type whose nodes are the documents.
        types: Each other type, with the name that it has in the graph.
        relations: Every relation, as (source, name, target).
        columns: For each relation of the target, the node type of the column that holds it; `outside` for the links.
        source: The path along which documents that have no text of their own gather text or vectors.
        gathered: What they gather: `text`, `vectors`, both, or else the `structure` of their edges.
        single: Whether all this came from one table, of which the target is a column.
        mirrors: For a graph from PyG, the relations that it also had in reverse, each with that edge type.
    """

    target: str
    types: tuple[tuple[str, str], ...] = ()
    relations: tuple[Triple, ...] = ()
    columns: tuple[tuple[Triple, str], ...] = ()
    source: Path = ()
    gathered: tuple[str, ...] = ()
    single: bool = False
    mirrors: tuple[tuple[Triple, Triple], ...] = ()

    @classmethod
    def from_dict(cls, saved: dict[str, Any]) -> "Layout":
        """The inverse of `dataclasses.asdict`."""

        def frozen(value: Any) -> Any:
            return tuple(map(frozen, value)) if isinstance(value, list | tuple) else value

        return cls(**{name: frozen(value) for name, value in saved.items()})

    def node_type(self, name: str) -> str:
        """What the graph calls a type."""
        return "doc" if name == self.target else dict(self.types)[name]

    def other_end(self, relation: Triple) -> str:
        """The type that one of the target's relations joins it to."""
        return relation[2] if relation[0] == self.target else relation[0]

    def edge_type(self, relation: Triple) -> Triple:
        """What the graph calls a relation."""
        if (column := dict(self.columns).get(relation)) is None:
            return self.node_type(relation[0]), relation[1], self.node_type(relation[2])
        return ("doc", "links", "doc") if column == "outside" else ("doc", "has", column)

    @cached_property
    def paths(self) -> list[Path]:
        """The paths that lead away from the target, shortest first."""
        found: list[Path] = []
        longest: list[Path] = [()]
        for _ in range(MOST_HOPS):
            longest = [(*path, hop) for path in longest for hop in self._hops(path)][: MOST_PATHS + len(self.columns)]
            found += longest
        return [path for place, path in enumerate(found) if len(path) == 1 or place < MOST_PATHS + len(self.columns)]

    def _hops(self, path: Path) -> Iterator[Hop]:
        """A path enters no type twice, but may take one step within each type other than the target."""
        here = end_of(path) if path else self.target
        passed = {self.target, *(end_of((hop,)) for hop in path)}
        for relation in self.relations:
            if relation[0] == relation[2]:
                if relation[0] == here != self.target and path[-1][0][0] != path[-1][0][2]:
                    yield relation, False
            elif here in (relation[0], relation[2]) and not {relation[0], relation[2]} <= passed:
                yield relation, here == relation[2]

    def path_to(self, name: str) -> Path | None:
        """The shortest path to a type."""
        return next((path for path in self.paths if end_of(path) == name), None)

    def edge_along(self, path: Path) -> Triple:
        """The edge type that joins the documents to where a path ends."""
        if len(path) == 1:
            return self.edge_type(path[0][0])
        return "doc", f"path_{self.paths.index(path)}", self.node_type(end_of(path))

    @cached_property
    def metapaths(self) -> list[Metapath]:
        """The ways from one document to another, besides sharing a value of a column."""
        found = [
            Metapath(self.title(path), path, path, self.edge_along(path), self.edge_along(path))
            for path in self.paths
            if len(path) > 1
        ]
        for path in self.paths:
            shortest = self.path_to(end_of(path)) or path
            if path != shortest and len(path) + len(shortest) <= MOST_HOPS:
                is_mutual = path[:-1] == shortest and path[-1][0][0] == path[-1][0][2]
                for out, back in [(path, shortest), (shortest, path)][: 2 - is_mutual]:
                    title = " > ".join([self.title(out), *self.title(back).split(" > ")[-2::-1]])
                    numbers = f"path_{self.paths.index(out)}_{self.paths.index(back)}"
                    edge = "doc", numbers, self.node_type(end_of(path))
                    found.append(Metapath(title, out, back, edge, self.edge_along(back)))
        return found

    def title(self, path: Path) -> str:
        """A path as in `author > paper > venue`. A relation is named where the types don't tell which it is."""
        words = [self.target]
        for hop in path:
            ends = {hop[0][0], hop[0][2]}
            is_clear = len(ends) == 2 and sum({other[0], other[2]} == ends for other in self.relations) == 1
            words += [end_of((hop,))] if is_clear else [hop[0][1], end_of((hop,))]
        return " > ".join(words)
