"""Notice each use of a PyG graph's attributes and edge types, by standing in for its stores' private dictionaries."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from torch_geometric.data import HeteroData

# Gets the node or edge type (None for the graph itself), the attribute's name, and whether that attribute exists.
Listener = Callable[[Any, str, bool], None]


@contextmanager
def tracing(graph: HeteroData, listener: Listener) -> Iterator[None]:
    """Report each look at a value that was there, or absent, before the block. Shallow copies report theirs too."""

    class EdgeTypes(list[Any]):
        def __contains__(self, edge: object) -> bool:
            if not (found := super().__contains__(edge)):
                listener(edge, "edge_index", False)
            return found

    kind = type(graph)
    edge_types = property(lambda self: EdgeTypes(kind.edge_types.fget(self)))
    object.__setattr__(graph, "__class__", type(kind.__name__, (kind,), {"edge_types": edge_types}))
    for store in graph.stores:
        vars(store)["_mapping"] = _Recording(store._mapping, store._mapping, store._key, listener)
    try:
        yield
    finally:
        object.__setattr__(graph, "__class__", kind)
        for store in graph.stores:
            vars(store)["_mapping"] = dict(dict.items(store._mapping))


def private_attributes(graph: HeteroData) -> set[tuple[Any, str]]:
    """The attributes that PyG keeps outside the stores' dictionaries, because their names begin with `_`."""
    owners = [(None, graph), *((store._key, store) for store in graph.stores)]
    own = ("_mapping", "_parent", "_key", "_cached_attr")
    return {(owner, name) for owner, holder in owners for name in vars(holder) if name not in own}


class _Recording(dict[str, Any]):
    def __init__(self, values: dict[str, Any], given: dict[str, Any], owner: Any, listener: Listener) -> None:
        super().__init__(values)
        self.given, self.owner, self.listener = given, owner, listener

    def __copy__(self) -> "_Recording":
        return _Recording(self, self.given, self.owner, self.listener)

    def __getitem__(self, name: str) -> Any:
        self._note(name)
        return super().__getitem__(name)

    def __contains__(self, name: object) -> bool:
        self._note(str(name))
        return super().__contains__(name)

    def get(self, name: str, default: Any = None) -> Any:
        self._note(name)
        return super().get(name, default)

    def _note(self, name: str) -> None:
        value = "edge_index" if isinstance(self.owner, tuple) else name  # An edge type is given or set as a whole.
        if name[:1] != "_" and super().get(value) is self.given.get(value):
            self.listener(self.owner, name, name in self.given)
