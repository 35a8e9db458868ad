"""The graph of the fitted documents, rebuilt from what the steps have kept. Updates, explanations and plots read it."""

from collections.abc import Iterable

import pandas as pd
from torch import Tensor

from hetnet.errors import OperatorError
from hetnet.graph.hetgraph import HetGraph
from hetnet.graph.keys import Key
from hetnet.methods.base import Method
from hetnet.ops.base import Operator


def fitted_steps(model: Method) -> list[Operator]:
    """The model's steps. Raises if it isn't fitted."""
    model.step(Operator)
    return model.steps_


def restored(steps: Iterable[Operator], doc_keys: Tensor, *wanted: Key) -> HetGraph:
    """A graph of the documents with this `doc.key`, and as much of what is wanted as the steps can restore.

    Only what is wanted is unpacked, since the edges of a large corpus take gigabytes.
    """
    graph = HetGraph()
    graph["doc"].update({"key": doc_keys, "num_nodes": len(doc_keys)})
    for step in steps:
        for key in (("doc", "name"), *wanted):
            step.restore(graph, key)
    return graph


def remembered(model: Method, *wanted: Key) -> HetGraph:
    """`restored` for a model that must have kept its documents, with their `name`, `extra` and `opening`."""
    graph = restored(fitted_steps(model), model.keys_, *wanted)
    if "name" not in graph["doc"]:
        raise OperatorError("This needs the step Remember, which the model was fitted without.")
    return graph


def count_given(graph: HetGraph) -> int:
    """The number of documents, without the examples that came with their own text. Those are the last nodes."""
    return int((~graph["doc"].extra).sum())


def fitted_index(model: Method) -> pd.Index | None:
    """The pandas index that the fitted documents came with, unless it only counted the rows."""
    if hasattr(model, "graph_"):
        return model.graph_.frame_index
    saved = getattr(model, "index_", None)  # Format 3 doesn't have it.
    return None if saved is None else pd.Index(saved.cpu().numpy())


def usefulness(model: Method) -> dict[str, float]:
    """How far the steps rely on each edge type."""
    return {edge: value for step in fitted_steps(model) for edge, value in step.usefulness().items()}
