"""The contract of every operator: learn from one graph, then attach new documents to it."""

import copy
from collections.abc import Iterable, Sequence
from typing import Any, ClassVar, Self

import numpy as np
from torch_geometric.data import HeteroData
from torch_geometric.transforms import BaseTransform

from hetnet.errors import InputError, OperatorError, suggest
from hetnet.graph.hetgraph import HetGraph
from hetnet.graph.keys import CONTAINS, DESCRIBED_BY, to_fitted
from hetnet.ops.component import Component

Key = tuple[str, str] | tuple[str, str, str]  # (node type, attribute), or an edge type


class Operator(Component, BaseTransform):
    """A step from a graph to a new graph, which shares every tensor that the step leaves alone.

    A subclass declares `reads` and `writes` and implements `attach`, and `learn` if it learns.
    Both get a shallow copy of the graph, and assign their results to it; neither may change a
    tensor in place. `attach` must treat each document on its own.

    Calling a fitted operator on the graph it was fitted on gives the fitted results; on any other
    graph, the documents count as new. An unfitted operator learns from the graph it is called on
    and keeps nothing, so operators work in PyG's `Compose`.
    """

    reads: ClassVar[tuple[Key, ...]] = ()
    writes: ClassVar[tuple[Key, ...]] = ()
    takes_any_graph: ClassVar[bool] = False  # whether a plain `HeteroData` will do

    def check(self, graph: HetGraph) -> None:
        """Raise if this can't work on the graph. A method checks every step before it runs any."""

    def seconds(self, graph: HetGraph) -> float:
        """About how long learning takes on this machine's CPU, if it is long enough to mention."""
        return 0.0

    def relocate(self, encoder: str) -> None:
        """Take the pretrained model that `attach` needs, if any, from this folder."""

    def learn(self, graph: HetGraph) -> None:
        """Set the learned attributes, and write the results for the graph's own documents."""
        self.attach(graph)

    def attach(self, graph: HetGraph) -> None:
        """Write the results for new documents, from the learned attributes alone."""
        raise NotImplementedError

    def fit(self, graph: HetGraph) -> Self:
        """Learn from the graph."""
        self.fit_transform(graph)
        return self

    def fit_transform(self, graph: HetGraph) -> HetGraph:
        """Learn from the graph, and return it with the results."""
        self.check_params()
        check_order([self], graph)
        self.check(graph)
        result = copy.copy(graph)
        self.learn(result)
        self.fitted_ = True
        self._fitted_on = self._inputs(graph), copy.copy(result), _changed(graph, result)
        return result

    def forward(self, data: HetGraph) -> HetGraph:
        if not getattr(self, "fitted_", False):
            return self.clone().fit_transform(data)
        # All that isn't about the new documents themselves is frozen in the learned attributes.
        frozen = [key for key in self.reads if key[0] != "doc" or isinstance(self, Preparation)]
        attached = [key for key in self.reads if len(key) == 3 and to_fitted(key) in getattr(data, "edge_types", ())]
        check_order([self], data, [*frozen, *attached])
        inputs, fitted, changed = getattr(self, "_fitted_on", ([], None, []))
        if fitted is not None and list(map(id, inputs)) == list(map(id, self._inputs(data))):
            _copy_results([*self.writes, *changed], fitted, data)
        else:
            self.attach(data)
        return data

    def _inputs(self, graph: HetGraph) -> list[Any]:
        """Copies of a graph share these very objects, so identity tells the fitted graph."""
        derived = [key for key in self.reads if key not in (CONTAINS, DESCRIBED_BY)]
        identity = [("doc", "key")] if isinstance(graph, HetGraph) else graph.edge_types
        return [_lookup(graph, key) for key in (*identity, *derived)]


class Preparation(Operator):
    """A step that only serves fitting, such as making training documents. New documents pass it by."""

    def attach(self, graph: HetGraph) -> None:
        pass


class Prepare(Preparation):
    """Run a step for its results on the fitted graph alone, and keep nothing of what it learned."""

    step: Operator

    @property
    def takes_any_graph(self) -> bool:  # type: ignore[override]
        """Whether the step does."""
        return self.step.takes_any_graph or not _is_ours(self.step)

    @property
    def reads(self) -> tuple[Key, ...]:  # type: ignore[override]
        """What the step reads."""
        return self.step.reads

    @property
    def writes(self) -> tuple[Key, ...]:  # type: ignore[override]
        """What the step writes."""
        return self.step.writes

    def check(self, graph: HetGraph) -> None:
        self.step.check_params()
        self.step.check(graph)

    def seconds(self, graph: HetGraph) -> float:
        return self.step.seconds(graph)

    def learn(self, graph: HetGraph) -> None:
        copy.copy(self.step).learn(graph)


def check_order(steps: Sequence[Operator], graph: HetGraph, given: Iterable[Key] = ()) -> None:
    """Raise unless each step finds what it reads, in the graph or from a step before it."""
    _check_graph(steps, graph)
    written: set[Key] = {CONTAINS, DESCRIBED_BY, *given}
    for step in steps:
        for key in step.reads:
            if key not in written and _lookup(graph, key) is None:
                makers = [
                    cls.__name__
                    for cls in Component.registry.values()
                    if issubclass(cls, Operator) and cls not in (type(step), Prepare) and key in _declared(cls)
                ]
                remedy = f"Run {' or '.join(makers)} before it." if makers else "Add it to the graph first."
                if key[:2] == ("doc", "has"):
                    remedy = suggest(key[-1], graph.node_types)
                raise OperatorError(f"{type(step).__name__} reads {key}, which the graph doesn't have. {remedy}")
        written.update(step.writes)


def _check_graph(steps: Sequence[Operator], graph: HetGraph) -> None:
    if not isinstance(graph, HeteroData):
        raise InputError(f"Operators take a graph, not {type(graph).__name__}. Build one with hetnet.read or from_pyg.")
    if not isinstance(graph, HetGraph):
        if strict := [type(step).__name__ for step in steps if _is_ours(step) and not step.takes_any_graph]:
            raise InputError(f"{strict[0]} takes a HetGraph, not a plain HeteroData. Convert it with hetnet.from_pyg.")
    elif "label" in graph.node_types and graph["label"].num_nodes != len(graph.taxonomy):
        raise InputError(
            f"The graph has {graph['label'].num_nodes} label nodes for its {len(graph.taxonomy)} classes. "
            "Leave out the transform that dropped them, such as RemoveIsolatedNodes."
        )


def _is_ours(step: Operator) -> bool:
    return type(step).__module__.startswith("hetnet.")


def _declared(cls: type[Operator]) -> tuple[Key, ...]:
    """What an operator writes with its default options."""
    return cls.writes if isinstance(cls.writes, tuple) else cls().writes


def _lookup(graph: HetGraph, key: Key) -> Any:
    if len(key) == 3:
        return graph[key].get("edge_index") if key in graph.edge_types else None
    return graph[key[0]].get(key[1]) if key[0] in graph.node_types else None


def _changed(before: HetGraph, after: HetGraph) -> list[Key]:
    """The node attributes that a step wrote. Not all can be declared, such as a metadata column's `x`."""
    stores = ((key, store) for key, store in after.node_items() if key in before.node_types)
    return [(key, name) for key, store in stores for name, value in store.items() if before[key].get(name) is not value]


def _copy_results(keys: Sequence[Key], source: HetGraph, target: HetGraph) -> None:
    renewed = any("word" in key for key in keys) and "word" in source.node_types and "word" in target.node_types
    if renewed and not np.array_equal(source["word"].get("name"), target["word"].get("name")):
        for edge in [edge for edge in target.edge_types if "word" in (edge[0], edge[2])]:
            del target[edge]  # they lead to other words than the results are for
        target["word"].clear()
        target["word"].update(source["word"])
        keys = [*keys, *(edge for edge in source.edge_types if "word" in (edge[0], edge[2]))]
    for key in keys:
        if len(key) == 3:
            for node_type in {key[0], key[2]} - set(target.node_types):
                target[node_type].update(source[node_type])
            target[key].update(source[key])
        elif key[1] in source[key[0]]:
            if key[0] not in target.node_types:
                target[key[0]].update(source[key[0]])
            target[key[0]][key[1]] = source[key[0]][key[1]]
