"""The documents of a model or a graph, with the classes, words and metadata values that each has."""

import copy
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeVar
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.sparse import csr_array

from hetnet.analysis.label_sets import Indices, Rows, lineages
from hetnet.errors import InputError, listing, suggest
from hetnet.graph.table.cells import as_text, fold
from hetnet.graph.table.schema import Schema
from hetnet.graph.taxonomy import Taxonomy

if TYPE_CHECKING:
    from hetnet.graph.hetgraph import HetGraph
    from hetnet.methods.base import Method
    from hetnet.methods.predictions import Predictions
    from hetnet.ops import Remember

Made = TypeVar("Made")

SUGGESTED = 20_000  # of a column's values, the commonest, among which a misspelt one is sought
TITLES = {"doc": "document", "label": "class", "word": "word"}
SPELLINGS = {"doc": "doc docs document documents", "label": "label labels class classes", "word": "word words"}


@dataclass(eq=False)
class Nodes:
    """What queries and plots read. Examples that came with their own text are left out, as in predictions.

    Attributes:
        memory: the documents' edges.
        graph: their text; None for a loaded model that was given no documents.
        model, predictions: None for a graph, whose documents have a class only if they are examples.
    """

    taxonomy: Taxonomy
    schema: Schema
    memory: "Remember"
    graph: "HetGraph | None"
    model: "Method | None" = None
    predictions: "Predictions | None" = None
    cache: dict[str, Any] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.memory.ids_) - self.memory.extra_

    @cached_property
    def texts(self) -> NDArray[np.object_]:
        """Blank where they aren't at hand."""
        return np.full(len(self), "", object) if self.graph is None else self.graph["doc"].text[: len(self)]

    @cached_property
    def label(self) -> NDArray[np.int64]:
        """Each document's predicted class, or -1."""
        return np.full(len(self), -1) if self.predictions is None else self.predictions.label.numpy()

    @cached_property
    def confidence(self) -> NDArray[np.float32]:
        """In that class."""
        return np.zeros(len(self), np.float32) if self.predictions is None else self.predictions.confidence.numpy()

    @cached_property
    def paths(self) -> Indices:
        """For each document, the classes from the top down to its own, and then -1."""
        return np.full((len(self), 1), -1) if self.predictions is None else best_paths(self.predictions)

    @cached_property
    def titles(self) -> dict[str, str]:
        """The user's word for each node type."""
        return TITLES | {column.node_type: column.name for column in self.schema.metadata}

    def once(self, key: str, make: Callable[[], Made]) -> Made:
        """Something that is slow to derive, made when it is first asked for."""
        if key not in self.cache:
            self.cache[key] = make()
        return self.cache[key]

    def node_type(self, kind: str, *, metadata: bool = False) -> str:
        """The node type that a user's word stands for. A column's name comes before the graph's own."""
        columns = self.schema.metadata
        own = {} if metadata else {word: node_type for node_type, words in SPELLINGS.items() for word in words.split()}
        known = own | {c.node_type: c.node_type for c in columns} | {fold(c.name): c.node_type for c in columns}
        if found := {c.name: c.node_type for c in columns}.get(str(kind)) or known.get(fold(kind)):
            return found
        if metadata and not columns:
            raise InputError(f"There is no metadata, so no column {kind!r}. Name it in hetnet.read(..., metadata=).")
        choices = [column.name for column in columns] if metadata else self.titles.values()
        raise InputError(
            f"{kind!r} is not a {'metadata column' if metadata else 'node type'}. {suggest(str(kind), choices)}"
        )

    def names(self, node_type: str) -> pd.Index:
        """Ids for documents and classes; the word or value for the others."""
        if node_type == "doc":
            return self.once("the documents' ids", lambda: self.memory.ids_[: len(self)])
        if node_type == "label":
            return self.once("the classes' ids", lambda: pd.Index(self.taxonomy.ids))
        return self.memory.edges_[node_type]["names"]

    def find(self, node_type: str, name: object) -> int:
        """A node's index. Case is ignored where that leaves one."""
        if node_type == "label":
            return self.taxonomy.index(name)
        names, text = self.names(node_type), as_text(name)
        if text in names:
            return int(names.get_loc(text))
        if len(alike := np.flatnonzero(names.str.casefold() == text.casefold())) == 1:
            return int(alike[0])
        if node_type == "word":
            raise InputError(f"The word {text!r} is in fewer than two documents. Choose a commoner one.")
        if node_type == "doc":
            remedy = f"Ids look like {listing(list(names[:3]))}."
        else:
            remedy = suggest(text, names[np.argsort(-self.counts(node_type), kind="stable")[:SUGGESTED]])
        raise InputError(f"There is no {self.titles[node_type]} {text!r}. {remedy}")

    def has(self, node_type: str) -> csr_array:
        """A [documents, nodes] matrix of ones. A document has its class and the ancestors on its path.

        `outside` gives the links, whose first targets are the documents.
        """
        return self.once(node_type, lambda: self._matrix(node_type))

    def counts(self, node_type: str) -> NDArray[np.int64]:
        """How many documents each node has."""
        has = self.has(node_type)
        return self.once(f"the counts of {node_type}", lambda: np.bincount(has.indices, minlength=has.shape[1]))

    def members(self, node_type: str, node: int) -> NDArray[np.int64]:
        """The documents that have a node."""
        return self.has(node_type)[:, [node]].nonzero()[0]

    def _matrix(self, node_type: str) -> csr_array:
        if node_type != "label":
            edges, names = self.memory.edges(node_type)
            starts = np.append(0, edges.lengths[: len(self)].cumsum(0).cpu().numpy())
            targets = edges.col[: starts[-1]].cpu().numpy()
            return csr_array((np.ones(len(targets), np.float32), targets, starts), shape=(len(self), len(names)))
        if self.predictions is not None:
            classes = Rows.of_padded(self.predictions.path.numpy())
        else:
            row, label = self.memory.examples_.cpu().numpy()
            order = np.argsort(row, kind="stable")
            classes = Rows(row[order], label[order], len(self.memory.ids_)).through(lineages(self.taxonomy))
        return classes.matrix(len(self.taxonomy))[: len(self)].astype(np.float32)


def check_model(model: "Method") -> None:
    """Raise unless this is a fitted method."""
    from hetnet.methods.base import Method
    from hetnet.ops import Operator

    if not isinstance(model, Method):
        raise InputError(f"This takes a fitted model, not {type(model).__name__}. Pass hetnet.Auto().fit(graph).")
    model.step(Operator)


def fitted_predictions(model: "Method") -> "Predictions":
    """The results for the fitted documents, not copied. A loaded model that kept no ids has them numbered."""
    from hetnet.methods.predictions import Predictions

    if hasattr(model, "graph_"):
        ids = model.graph_["doc"].name[: int((~model.graph_["doc"].extra).sum())]
    elif memory := memory_of(model):
        ids = memory.ids_[: len(memory.ids_) - memory.extra_].to_numpy(object)
    else:
        ids = pd.RangeIndex(len(model.keys_)).astype(str).to_numpy(object)
    results = {name: value[: len(ids)].cpu() for name, value in model.results_.items()}
    return Predictions(ids, model.taxonomy_, pd.DataFrame(), **results)


def memory_of(model: "Method") -> "Remember | None":
    """What the model keeps of its documents, if anything."""
    from hetnet.ops import Remember

    return next((step for step in model.steps_ if isinstance(step, Remember)), None)


def unsaved(model: "Method") -> InputError:
    """The error for a loaded model that lacks what is needed."""
    return InputError(f"This saved {type(model).__name__} doesn't hold its documents. Pass them as docs=.")


def best_paths(predictions: "Predictions") -> Indices:
    """Each document's path as far as its label, and then -1: without the further ones of a multi-label prediction."""
    path = predictions.path.numpy()
    end = (path == predictions.label.numpy()[:, None]).argmax(1)
    return np.where(np.arange(path.shape[1]) <= end[:, None], path, -1)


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
