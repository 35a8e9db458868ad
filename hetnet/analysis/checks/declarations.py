"""Trace what a step reads from its graph and writes to it, and compare that with what it declares."""

import copy
import sys
from collections.abc import Callable
from types import FrameType
from typing import Any

from hetnet.graph.hetgraph import HetGraph
from hetnet.graph.keys import Key, is_among
from hetnet.ops.base import Operator, changes
from hetnet.ops.maths import finished

# What every step may use: the nodes' names and roles, and what the graph knows of itself.
STRUCTURE = {"name", "num_nodes", "role", "key", "taxonomy", "schema", "apart"}


def undeclared(step: Operator, faults: list[str] | None = None) -> list[str]:
    """Trace the step from now on. The list that is returned gains a line for each use that the step doesn't declare."""
    faults = [] if faults is None else faults
    step.__dict__.update({name: _traced(step, getattr(step, name), faults) for name in ("learn", "attach")})
    return faults


class _Recording(dict[str, Any]):
    """Stands in for the dictionary of a PyG store, and notes each look at a value that the step hasn't set itself."""

    def __init__(self, given: dict[str, Any], owner: Any, seen: set[Key]) -> None:
        super().__init__(given)
        self.given, self.owner, self.seen = given, owner, seen

    def __copy__(self) -> "_Recording":
        twin = _Recording(self, self.owner, self.seen)
        twin.given = self.given
        return twin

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
        if isinstance(self.owner, tuple):  # An edge type is read as a whole, by way of its index.
            key, value = self.owner, "edge_index"
        elif self.owner != "graph" or name in self.given:  # PyG looks for every node type among the graph's attributes.
            key, value = (self.owner, name), name
        else:
            return
        if name not in STRUCTURE and name[:1] != "_" and super().get(value) is self.given.get(value):
            self.seen.update(() if _is_on_behalf(sys._getframe()) else [key])


def _is_on_behalf(frame: FrameType | None) -> bool:
    """Whether the caller is `finished`, which applies the examples for any step, or a copy or move of the graph."""
    while frame and not (frame.f_code is finished.__code__ or frame.f_code.co_name in ("__copy__", "changes")):
        frame = frame.f_back
    return frame is not None


def _traced(step: Operator, call: Callable[[HetGraph], None], faults: list[str]) -> Callable[[HetGraph], None]:
    def run(graph: HetGraph) -> None:
        if isinstance(graph["doc"]._mapping, _Recording):  # `learn` is calling `attach`.
            return call(graph)
        graph.get_node_store("word")  # Building the words on first use is neither a read nor a write.
        before, seen = copy.copy(graph), set[Key]()
        for store in graph.stores:
            vars(store)["_mapping"] = _Recording(store._mapping, store._key or "graph", seen)
        try:
            call(graph)
        finally:
            for store in graph.stores:
                vars(store)["_mapping"] = dict(dict.items(store._mapping))
        written = [key for key in changes(before, graph) if len(key) == 3 or key[1] not in STRUCTURE - {"key"}]
        for verb, where, keys, declared in (
            ("reads", "`reads` or `optional_reads`", sorted(seen), (*step.reads, *step.optional_reads)),
            ("writes", "`writes`", written, step.writes),
        ):
            faults.extend(
                f"{type(step).__name__} {verb} {key}, which it doesn't declare. Add that to its {where}."
                for key in keys
                if not is_among(key, declared, graph.roles)
            )

    return run
