"""The documents of a model or a graph, with the classes, words and metadata values that each has."""

import copy
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any
from weakref import WeakKeyDictionary, finalize

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.sparse import csr_array

from hetnet.analysis.discovery import discover
from hetnet.analysis.label_sets import Indices, Rows, lineages
from hetnet.errors import InputError, listing, suggest
from hetnet.graph.build import build_graph
from hetnet.graph.context import shown_texts
from hetnet.graph.edits import with_edits
from hetnet.graph.hetgraph import HetGraph
from hetnet.graph.keys import LABELLED
from hetnet.graph.table.cells import as_text, fold
from hetnet.graph.table.schema import Schema
from hetnet.graph.taxonomy import Taxonomy
from hetnet.methods.auto.fitted_graph import count_given, fitted_steps, restored
from hetnet.methods.base import Documents, Method
from hetnet.methods.predictions import Predictions
from hetnet.ops.finish.remember import Remember, document_edges, edge_types_to
from hetnet.ops.utils.characteristic import incidence
from hetnet.runtime import quietly

SPELLING_CANDIDATES = 20_000  # A misspelt value is compared with this many of a column's commonest values.
TITLES = {"doc": "document", "label": "class", "word": "word"}
SPELLINGS = {"doc": "doc docs document documents", "label": "label labels class classes", "word": "word words"}


@dataclass(eq=False)
class Nodes:
    """What queries and plots read. Examples that came with their own text are left out, as in predictions.

    Attributes:
        restore: Rebuilds the documents' graph with the keys that it is given.
        graph: The graph with the documents' text, or None for a loaded model that was given no documents.
        model: The fitted method, or None for a plain graph, whose documents have a class only if they are examples.
        predictions: The model's predictions for the documents.
    """

    taxonomy: Taxonomy
    schema: Schema
    restore: Callable[..., HetGraph]
    graph: HetGraph | None
    model: Method | None = None
    predictions: Predictions | None = None
    cache: dict[str, Any] = field(default_factory=dict)

    def __len__(self) -> int:
        return self.once("the number of documents", lambda: count_given(self.restore()))

    @cached_property
    def texts(self) -> NDArray[np.object_]:
        """The documents' texts, or blanks if they aren't available."""
        return np.full(len(self), "", object) if self.graph is None else shown_texts(self.graph)[: len(self)]

    @cached_property
    def label(self) -> NDArray[np.int64]:
        """Each document's predicted class, or -1."""
        return np.full(len(self), -1) if self.predictions is None else self.predictions.label.numpy()

    @cached_property
    def confidence(self) -> NDArray[np.float32]:
        """Each document's confidence in its predicted class."""
        return np.zeros(len(self), np.float32) if self.predictions is None else self.predictions.confidence.numpy()

    @cached_property
    def paths(self) -> Indices:
        """For each document, the classes from the top down to its own, and then -1."""
        return np.full((len(self), 1), -1) if self.predictions is None else best_paths(self.predictions)

    @cached_property
    def titles(self) -> dict[str, str]:
        """The user's word for each node type."""
        return TITLES | {column.node_type: column.name for column in self.schema.metadata}

    def once[Made](self, key: str, make: Callable[[], Made]) -> Made:
        """Compute a slow result on first use, and cache it under the key."""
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
            return self.once("the documents' ids", lambda: self.restore().names("doc")[: len(self)])
        if node_type == "label":
            return self.once("the classes' ids", lambda: pd.Index(self.taxonomy.ids))
        return self._edges(node_type)[1]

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
            remedy = suggest(text, names[np.argsort(-self.counts(node_type), kind="stable")[:SPELLING_CANDIDATES]])
        raise InputError(f"There is no {self.titles[node_type]} {text!r}. {remedy}")

    def has(self, node_type: str) -> csr_array:
        """A [documents, nodes] matrix of ones. A document has its class and the ancestors on its path.

        `outside` gives the links, whose first targets are the documents.
        """
        return self.once("the classes", self._classes) if node_type == "label" else self._edges(node_type)[0]

    def counts(self, node_type: str) -> NDArray[np.int64]:
        """How many documents each node has."""
        has = self.has(node_type)
        return self.once(f"the counts of {node_type}", lambda: np.bincount(has.indices, minlength=has.shape[1]))

    def members(self, node_type: str, node: int) -> NDArray[np.int64]:
        """The documents that have a node."""
        return self.has(node_type)[:, [node]].nonzero()[0]

    def _edges(self, node_type: str) -> tuple[csr_array, pd.Index]:
        if (key := f"the edges to {node_type}") not in self.cache:
            edges, names = document_edges(self.restore(*edge_types_to(node_type)), node_type)
            self.cache[key] = incidence(edges, len(self)), names
        return self.cache[key]

    def _classes(self) -> csr_array:
        if self.predictions is not None:
            classes = Rows.of_padded(self.predictions.path.numpy())
        else:
            graph = self.restore(LABELLED)
            row, label = graph[LABELLED].edge_index.cpu().numpy()
            order = np.argsort(row, kind="stable")
            classes = Rows(row[order], label[order], graph.num_docs).through(lineages(self.taxonomy))
        return classes.matrix(len(self.taxonomy))[: len(self)].astype(np.float32)


def check_model(model: Method) -> None:
    """Raise unless this is a fitted method."""
    if not isinstance(model, Method):
        raise InputError(f"This takes a fitted model, not {type(model).__name__}. Pass hetnet.Auto().fit(graph).")
    fitted_steps(model)


def fitted_predictions(model: Method) -> Predictions:
    """The results for the fitted documents, not copied. A loaded model that kept no ids has them numbered."""
    graph = model.graph_ if hasattr(model, "graph_") else restored(model.steps_, model.keys_)
    if "name" in graph["doc"]:
        ids = graph["doc"].name[: count_given(graph)]
    else:
        ids = pd.RangeIndex(len(model.keys_) - getattr(model, "extra_", 0)).astype(str).to_numpy(object)
    results: dict[str, Any] = {name: value[: len(ids)].cpu() for name, value in model.results_.items()}
    found = Predictions(ids, model.taxonomy_, pd.DataFrame(), labellers=tuple(model.labellers_["source"]), **results)
    return found.calibrated(model.calibration)


def unsaved(model: Method) -> InputError:
    """The error for a loaded model that lacks what is needed."""
    return InputError(f"This saved {type(model).__name__} doesn't hold its documents. Pass them as docs=.")


def best_paths(predictions: Predictions) -> Indices:
    """Each document's path as far as its label, and then -1: without the further ones of a multi-label prediction."""
    path = predictions.path.numpy()
    end = (path == predictions.label.numpy()[:, None]).argmax(1)
    return np.where(np.arange(path.shape[1]) <= end[:, None], path, -1)


# For each model, and whether a graph was given: the documents' keys, the model's results, and the nodes.
_KEPT: WeakKeyDictionary[Method, dict[bool, tuple[Any, Any, Nodes]]] = WeakKeyDictionary()
_DISCOVERED: dict[int, tuple[Any, Method]] = {}  # by the identity of a graph, which can't be hashed


def of_graph(graph: HetGraph) -> Nodes:
    """The nodes of a graph that no model has labelled."""
    graph.get_node_store("word")  # Words that are built on the graph itself serve the next call too.
    return Nodes(graph.taxonomy, graph.schema, partial(restored, [Remember().fit(graph)], graph["doc"].key), graph)


def _discovered(graph: HetGraph) -> Method:
    """The model of the classes that `discover` proposes. It is kept until the graph is edited or gone."""
    keys, known = with_edits(graph)["doc"].key, _DISCOVERED.get(id(graph))
    if known is None or not known[0].equal(keys.cpu()):
        known = _DISCOVERED[id(graph)] = keys.cpu(), discover(graph).model
        finalize(graph, _DISCOVERED.pop, id(graph), None)
    return known[1]


def of_model(model: Method | HetGraph, docs: Documents | Nodes | None = None) -> Nodes:
    """The nodes of the fitted documents or of `docs`. They are cached for the fitted ones and the last graph.

    A graph without classes stands for the model of its discovered classes. The report passes the nodes that it has
    built as `docs`, so that its plots share them.
    """
    if isinstance(model, HetGraph) and not model.taxonomy:
        model = _discovered(model)
    check_model(model)
    if docs is not None and not isinstance(docs, HetGraph):
        return docs if isinstance(docs, Nodes) else _nodes(model, docs)
    keys, kept = model.keys_ if docs is None else docs["doc"].key, _KEPT.setdefault(model, {})
    known = kept.get(docs is not None)
    if known is None or known[0] is not keys or known[1] is not model.results_ or _is_recalibrated(model, known[2]):
        twin = copy.copy(model)  # nodes that held the model itself would keep it alive
        known = kept[docs is not None] = keys, model.results_, _nodes(twin, docs)
    return known[2]


def _is_recalibrated(model: Method, nodes: Nodes) -> bool:
    return nodes.model is not None and nodes.model.calibration != model.calibration


def of_predictions(model: Method, docs: Documents | None, predictions: Predictions) -> Nodes:
    """As `of_model`, with predictions that were already made for these documents."""
    nodes = _nodes(model, docs, predictions)
    same = np.array_equal(nodes.names("doc").to_numpy(object), getattr(predictions, "ids", ()))
    if not same or predictions.taxonomy.ids != model.taxonomy_.ids:
        raise InputError("These predictions aren't the model's for these documents. Pass model.predict(docs).")
    return replace(nodes, predictions=predictions)


def _nodes(model: Method, docs: Documents | None, predictions: Predictions | None = None) -> Nodes:
    if docs is None:
        docs, predictions = getattr(model, "graph_", None), fitted_predictions(model)
        restore = partial(restored, model.steps_, model.keys_)
        if "name" in restore()["doc"]:
            return Nodes(model.taxonomy_, model.schema_, restore, docs, model, predictions)
        if docs is None:
            raise unsaved(model)
    docs = model.as_graph(docs)[0]
    if model.schema_.vectors and "vectors" not in model.ignores and not isinstance(docs, HetGraph):
        raise InputError("The model was fitted on your own vectors. Pass docs=hetnet.read(..., vectors=...).")
    if predictions is None:
        predictions = model.predict(docs, keep=())
    with quietly():  # `predict` has already logged the warnings.
        graph = build_graph(model.corpus_of(docs))
    return replace(of_graph(graph), model=model, predictions=predictions)
