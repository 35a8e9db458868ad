"""`Nodes` from a graph, a fitted model or a loaded one."""

import copy
from dataclasses import replace
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

import numpy as np

from hetnet.analysis.nodes import Nodes, check_model, fitted_predictions, memory_of, unsaved
from hetnet.errors import InputError

if TYPE_CHECKING:
    from hetnet.graph.hetgraph import HetGraph
    from hetnet.methods.base import Documents, Method
    from hetnet.methods.predictions import Predictions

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


def of_predictions(model: "Method", docs: "Documents | None", predictions: "Predictions") -> Nodes:
    """The same with the predictions at hand, which must be of these documents."""
    nodes = _fitted(model) if docs is None else _labelled(model, docs, predictions)
    same = np.array_equal(nodes.names("doc").to_numpy(object), getattr(predictions, "ids", ()))
    if not same or predictions.taxonomy.ids != model.taxonomy_.ids:
        raise InputError("These predictions aren't the model's for these documents. Pass model.predict(docs).")
    return replace(nodes, predictions=predictions)


def _fitted(model: "Method") -> Nodes:
    graph = getattr(model, "graph_", None)
    if memory := memory_of(model):
        return Nodes(model.taxonomy_, model.schema_, memory, graph, model, fitted_predictions(model))
    if graph is None:
        raise unsaved(model)
    return _labelled(model, graph, fitted_predictions(model))


def _labelled(model: "Method", docs: "Documents", predictions: "Predictions | None" = None) -> Nodes:
    from hetnet.graph.build import build_graph
    from hetnet.graph.hetgraph import HetGraph
    from hetnet.runtime import quietly

    if model.schema_.vectors and "vectors" not in model.ignores and not isinstance(docs, HetGraph):
        raise InputError("The model was fitted on your own vectors. Pass docs=hetnet.read(..., vectors=...).")
    if predictions is None:
        predictions = model.predict(docs, keep=())
    with quietly():  # `predict` has said it all
        graph = build_graph(model.corpus_of(docs))
    return replace(of_graph(graph), model=model, predictions=predictions)
