"""The contract of every operator: learn from one graph, then attach new documents to it."""

import copy
from collections.abc import Iterable, Sequence
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from torch import Tensor
from torch_geometric.data import HeteroData
from torch_geometric.transforms import BaseTransform

from hetnet.errors import InputError, OperatorError, suggest
from hetnet.graph.hetgraph import HetGraph
from hetnet.graph.keys import CONTAINS, DESCRIBED_BY, SCORE, Key, is_among, to_fitted
from hetnet.ops.component import Component


class Operator(Component, BaseTransform):
    """A step that takes a graph and returns a new one, which shares every tensor that the step leaves alone.

    A subclass declares `reads`, `optional_reads` and `writes`, as class attributes or properties, with the keys of
    `hetnet.graph.keys`. It implements `attach`, and also `learn` if it learns anything. Both get a shallow copy of the
    graph and assign their results to it; neither may change a tensor in place. `attach` must treat each document on
    its own. `hetnet.check_method` tests all of this.

    Calling a fitted operator on the graph that it was fitted on gives the fitted results. On any other graph, the
    documents count as new. An unfitted operator learns from the graph that it is called on and keeps nothing, so
    operators work in PyG's `Compose`.

    Explanations, updates and plots find a step by what it writes, and ask it through four optional hooks: `restore`,
    `evidence`, `usefulness` and `carry_over`.

    Example:
        >>> import hetnet, torch
        >>> class CountCharacters(hetnet.ops.Operator):
        ...     reads, writes = (("doc", "text"),), (("doc", "letters"),)
        ...     def attach(self, graph):
        ...         graph["doc"].letters = torch.tensor([len(text) for text in graph["doc"].text])
        >>> CountCharacters()(hetnet.read(["Rye loaf", "Goal"], labels="food,sport"))["doc"].letters
        tensor([8, 4])
    """

    takes_any_graph: ClassVar[bool] = False  # whether a plain `HeteroData` will do

    @property
    def reads(self) -> Sequence[Key]:
        """The node attributes and edge types that must be there. A wrong order of steps fails before any runs."""
        return ()

    @property
    def optional_reads(self) -> Sequence[Key]:
        """The node attributes and edge types that the step uses if they are there."""
        return ()

    @property
    def writes(self) -> Sequence[Key]:
        """The node attributes and edge types that the step sets."""
        return ()

    def check(self, graph: HetGraph) -> None:
        """Raise if this step can't work on the graph. A method checks every step before it runs any."""

    def seconds(self, graph: HetGraph) -> float:
        """Estimate how long learning takes on this machine's CPU, if that is long enough to mention."""
        return 0.0

    def relocate(self, encoder: str) -> None:
        """Take the pretrained model that `attach` needs, if any, from this folder."""

    def restore(self, graph: HetGraph, key: Key) -> None:
        """Put this attribute or edge type back on a graph of the fitted documents, if the step has kept it.

        A saved model has no graph, so this is how plots and updates get one. A later step overwrites an earlier one.
        """

    def evidence(self, leaves: Tensor, node_type: str) -> tuple[pd.Index, Tensor] | None:
        """The names of words or metadata values, and how strongly each speaks for the leaves that this mask marks."""
        return None

    def usefulness(self) -> dict[str, float]:
        """How far the step relies on each edge type, from 0 to 1, under names such as `doc has author`."""
        return {}

    def carry_over(self, fitted: Self | None) -> Self:
        """Return the step that an update fits, given the model's fitted step of this class, if it has one.

        By default the step starts afresh. One that needs the earlier documents' text must go on from a copy of
        `fitted`, since that text may be gone. `doc.earlier` then gives each document's row in the earlier fit.
        """
        return self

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
        drop_stale_candidates(result)
        changed = changes(graph, result)
        if SCORE in changed and ("doc", "margin") not in changed:
            del result["doc"].margin  # It belonged to the earlier scores.
        self.fitted_, self._fitted_on = True, (self._inputs(graph), copy.copy(result), changed)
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
            _copy_results([*(key for key in self.writes if lookup(fitted, key) is not None), *changed], fitted, data)
        else:
            self.attach(data)
        drop_stale_candidates(data)
        return data

    def _inputs(self, graph: HetGraph) -> list[Any]:
        """The objects that the step reads. Copies of a graph share them, so their identity tells the fitted graph."""
        if not isinstance(graph, HetGraph):
            return [lookup(graph, key) for key in (*graph.edge_types, *self.reads)]
        given = [edge for edge in graph.metadata_edges if is_among(edge, self.optional_reads, graph.roles)]
        keys = [("doc", "key"), *self.reads, *given]
        return [lookup(graph, key) for key in keys if key not in (CONTAINS, DESCRIBED_BY)]


class Preparation(Operator):
    """A step that only serves fitting, such as making training documents. New documents pass it by.

    Example:
        >>> from hetnet import ops
        >>> issubclass(ops.PickKeywords, ops.Preparation)
        True
    """

    def attach(self, graph: HetGraph) -> None:
        pass


class Prepare(Preparation):
    """Run a step for its results on the fitted graph alone, and keep what it learned out of the saved model.

    Args:
        step: any operator.

    Example:
        >>> import hetnet
        >>> step = hetnet.ops.Prepare(step=hetnet.ops.LinkWords())
        >>> step.fit_transform(hetnet.read(["Rye loaf", "Goal"], labels="rye,goal"))["doc"].tokens.shape
        torch.Size([2, 2])
    """

    step: Operator

    @property
    def takes_any_graph(self) -> bool:  # type: ignore[override]
        """Whether the step does."""
        return self.step.takes_any_graph or not _is_ours(type(self.step))

    reads = property(lambda self: self.step.reads)
    optional_reads = property(lambda self: self.step.optional_reads)
    writes = property(lambda self: self.step.writes)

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
    written, roles = [CONTAINS, DESCRIBED_BY, *given], getattr(graph, "roles", {})
    for step in steps:
        for key in step.reads:
            if not is_among(key, written, roles) and lookup(graph, key) is None:
                raise OperatorError(
                    f"{type(step).__name__} reads {key}, which the graph doesn't have. {_remedy(step, key, graph)}"
                )
        written += step.writes


def lookup(graph: HetGraph, key: Key) -> Any:
    """The attribute, or the edge type's index; None if the graph doesn't have it."""
    if len(key) == 3:
        return graph[key].get("edge_index") if key in graph.edge_types else None
    return graph[key[0]].get(key[1]) if key[0] in graph.node_types else None


def changes(before: HetGraph, after: HetGraph) -> list[Key]:
    """The node attributes and edge types that were set between two shallow copies of a graph."""
    earlier = before.to_dict()
    return list(
        dict.fromkeys(
            owner if isinstance(owner, tuple) else ("graph" if owner == "_global_store" else owner, name)
            for owner, store in after.to_dict().items()
            for name, value in store.items()
            if earlier.get(owner, {}).get(name) is not value
        )
    )


def drop_stale_candidates(graph: HetGraph) -> None:
    """Once a step has scored all leaves, `doc.candidate` no longer says what the columns are, so it is removed.

    A `doc.logit` that is still laid out by the candidates is widened, with its lowest value for the other leaves.
    """
    if not isinstance(graph, HetGraph) or (candidate := lookup(graph, ("doc", "candidate"))) is None:
        return
    docs, leaves = graph["doc"], len(graph.leaves)
    latest = docs.get("score", docs.get("logit"))
    if latest is not None and latest.shape[1] == leaves != candidate.shape[1]:
        if "logit" in docs and docs.logit.shape[1] != leaves:
            lowest = docs.logit.amin(1, keepdim=True).repeat(1, leaves)
            docs.logit = lowest.scatter_(1, graph.leaf_places[candidate].long(), docs.logit)
        del docs.candidate


def _remedy(step: Operator, key: Key, graph: HetGraph) -> str:
    if key[:2] == ("doc", "has"):
        return suggest(key[-1], graph.node_types)
    others = (cls for cls in Component.registry.values() if issubclass(cls, Operator) and _is_ours(cls))
    kinds: list[Any] = [cls for cls in others if cls not in (type(step), Prepare)]
    usual = {cls.__name__: cls() if isinstance(cls.writes, property) else cls for cls in kinds}
    writers = [name for name, other in usual.items() if is_among(key, other.writes, {})]
    return f"Run {' or '.join(writers)} before it." if writers else "Add it to the graph first."


def _check_graph(steps: Sequence[Operator], graph: HetGraph) -> None:
    if not isinstance(graph, HeteroData):
        raise InputError(f"Operators take a graph, not {type(graph).__name__}. Build one with hetnet.read or from_pyg.")
    if not isinstance(graph, HetGraph):
        if strict := [type(step).__name__ for step in steps if _is_ours(type(step)) and not step.takes_any_graph]:
            raise InputError(f"{strict[0]} takes a HetGraph, not a plain HeteroData. Convert it with hetnet.from_pyg.")
    elif "label" in graph.node_types and graph["label"].num_nodes != len(graph.taxonomy):
        raise InputError(
            f"The graph has {graph['label'].num_nodes} label nodes for its {len(graph.taxonomy)} classes. "
            "Leave out the transform that dropped them, such as RemoveIsolatedNodes."
        )


def _is_ours(kind: type[Operator]) -> bool:
    return kind.__module__.startswith("hetnet.")


def _copy_results(keys: Sequence[Key], source: HetGraph, target: HetGraph) -> None:
    """Give `target` what a step wrote to its fitted graph, with the word nodes if the step replaced them."""
    renewed = any("word" in key for key in keys) and "word" in source.node_types and "word" in target.node_types
    if renewed and not np.array_equal(source["word"].get("name"), target["word"].get("name")):
        target.drop_words()  # Their edges lead to other words than the results are for.
        target.add_nodes("word", [])
        target["word"].update(source["word"])
        keys = [*keys, *(edge for edge in source.edge_types if "word" in (edge[0], edge[2]))]
    for key in keys:
        if len(key) == 3:
            for node_type in {key[0], key[2]} - set(target.node_types):
                target[node_type].update(source[node_type])
            target[key].update(source[key])
        elif lookup(source, key) is not None:
            if key[0] not in target.node_types:
                target[key[0]].update(source[key[0]])
            target[key[0]][key[1]] = source[key[0]][key[1]]
