"""Trace what a step reads from its graph and writes to it, and compare that with what it declares."""

import copy
import sys
from collections.abc import Callable, Iterator, Sequence
from types import FrameType
from typing import Any

from hetnet.graph.hetgraph import HetGraph
from hetnet.graph.keys import CONTAINS, PARENT_OF, Key, is_among
from hetnet.internals.store_tracing import private_attributes, tracing
from hetnet.ops.base import Operator, changes
from hetnet.ops.maths import finished

# What every step may read: the nodes' names and roles, and what the graph knows of itself.
STRUCTURE = {"name", "num_nodes", "role", "key", "taxonomy", "schema", "apart"}
# The functions that touch all of a graph to copy, move or show it, which is no use of its content.
HANDLING = {"__copy__", "__deepcopy__", "__repr__", "apply", "subgraph", "changes", "lookup", "drop_words"}


def undeclared(step: Operator, faults: list[str] | None = None) -> list[str]:
    """Trace the step from now on. The list that is returned gains a line for each use that the step doesn't declare."""
    faults = [] if faults is None else faults
    running: list[HetGraph] = []

    def traced(call: Callable[[HetGraph], None]) -> Callable[[HetGraph], None]:
        def run(graph: HetGraph) -> None:
            if running:  # `learn` is calling `attach`.
                return call(graph)
            running.append(graph)
            try:
                faults.extend(_faults(step, call, graph))
            finally:
                running.clear()

        return run

    step.__dict__.update({name: traced(getattr(step, name)) for name in ("learn", "attach")})
    return faults


def _faults(step: Operator, call: Callable[[HetGraph], None], graph: HetGraph) -> Iterator[str]:
    graph.get_node_store("word")  # Building the words on first use is neither a read nor a write.
    before, private, roles, read = copy.copy(graph), private_attributes(graph), graph.roles, set[Key]()

    def note(owner: Any, name: str, exists: bool) -> None:
        callers = list(_library_callers(sys._getframe()))
        # PyG looks for node types among the graph's own attributes, and for `x_dict` and the like in every store.
        # A step that follows edges may likewise ask whether new documents have them `to_fitted`.
        searching = not exists and (owner is None or "collect" in callers or owner[-1] == "fitted")
        if not (name in STRUCTURE or searching or {*HANDLING, finished.__name__}.intersection(callers)):
            read.add(owner if isinstance(owner, tuple) else (owner or "graph", name))

    with tracing(graph, note):
        call(graph)
    written = [*changes(before, graph), *changes(graph, before)]
    written += [(owner or "graph", name) for owner, name in private_attributes(graph) - private]
    for verb, where, keys, declared in (
        ("reads", "`reads` or `optional_reads`", sorted(read), (*step.reads, *step.optional_reads, PARENT_OF)),
        ("writes", "`writes`", [key for key in written if not _goes_with(key, step.writes, roles)], step.writes),
    ):
        for key in keys:
            if not is_among(key, declared, roles | graph.roles):
                name = type(getattr(step, "step", step)).__name__
                yield f"{name} {verb} {key}, which it doesn't declare. Add that to its {where}."


def _goes_with(key: Key, writes: Sequence[Key], roles: dict[str, str]) -> bool:
    """Whether a change is part of a declared one: the nodes that a result is for, or what new words make obsolete."""
    if CONTAINS in writes and ("word" in key or key == ("doc", "word_checksum")):
        return True
    is_node = len(key) == 2 and key[1] in ("name", "num_nodes", "role")
    kinds = {key[0], roles.get(key[0]), "doc" if key[0] == "fitted" else None, "*"}
    return is_node and any(kinds & {*other} for other in writes)


def _library_callers(frame: FrameType | None) -> Iterator[str]:
    """The names of the functions of PyG and hetnet that are running."""
    while frame:
        if frame.f_globals.get("__name__", "").startswith(("torch_geometric.", "hetnet.")):
            yield frame.f_code.co_name
        frame = frame.f_back
