"""`Nodes` from a graph, a fitted model or a loaded one."""

import copy
from dataclasses import replace
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

from hetnet.analysis.nodes import Nodes, check_model, fitted_predictions, memory_of, unsaved
from hetnet.errors import InputError

if TYPE_CHECKING:
    from hetnet.graph.hetgraph import HetGraph
    from hetnet.methods.base import Documents, Method

# For each model, and whether a graph was given: the documents' keys, the model's results, and the nodes.
_KEPT: "WeakKeyDictionary[Method, dict[bool, tuple[Any, Any, Nodes]]]" = WeakKeyDictionary()


def of_graph(graph: "HetGraph") -> Nodes:
    """The nodes of a graph that no model has labelled."""
    from hetnet.ops import Remember

    graph.get_node_store("word")  # built on the graph itself, they serve the next call too
    return Nodes(graph.taxonomy, graph.schema, Remember().fit(graph), graph)


def of_model(model: "Method", docs: "Documents | None" = None) -> Nodes:
    """The nodes of the fitted documents or of `docs`. Those, and the last graph's, are kept as long as the model."""
    from hetnet.graph.hetgraph import HetGraph

    check_model(model)
    if docs is not None and not isinstance(docs, HetGraph):
        return _labelled(model, docs)
    keys, kept = model.keys_ if docs is None else docs["doc"].key, _KEPT.setdefault(model, {})
    known = kept.get(docs is not None)
    if known is None or known[0] is not keys or known[1] is not model.results_:
        twin = copy.copy(model)  # nodes that held the model itself would keep it alive
        known = kept[docs is not None] = keys, model.results_, _fitted(twin) if docs is None else _labelled(twin, docs)
    return known[2]


def _fitted(model: "Method") -> Nodes:
    graph = getattr(model, "graph_", None)
    if memory := memory_of(model):
        return Nodes(model.taxonomy_, model.schema_, memory, graph, model, fitted_predictions(model))
    if graph is None:
        raise unsaved(model)
    return _labelled(model, graph)


def _labelled(model: "Method", docs: "Documents") -> Nodes:
    from hetnet.graph.build import build_graph
    from hetnet.graph.hetgraph import HetGraph

    if model.schema_.vectors and "vectors" not in model.ignores and not isinstance(docs, HetGraph):
        raise InputError("The model was fitted on your own vectors. Pass docs=hetnet.read(..., vectors=...).")
    predictions = model.predict(docs, keep=())
    return replace(of_graph(build_graph(model.corpus_of(docs))), model=model, predictions=predictions)
