"""One vector space for a model's documents, classes, words, metadata values and free phrases."""

from typing import Any

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray
from scipy.sparse import csr_array

from hetnet.analysis.label_sets import Indices, leaf_scores, lineages
from hetnet.analysis.views.corpus_view import Nodes, unsaved
from hetnet.errors import InputError
from hetnet.graph.build import build_graph
from hetnet.graph.hetgraph import HetGraph
from hetnet.graph.keys import SIMILAR
from hetnet.graph.table.corpus import Corpus
from hetnet.methods.auto.fitted_graph import restored
from hetnet.methods.base import Method
from hetnet.ops.base import Operator, Preparation
from hetnet.ops.maths import MEAN_PSEUDO_COUNT
from hetnet.ops.utils.tfidf import idf
from hetnet.runtime import quietly
from hetnet.text.words import tokenise

Vectors = NDArray[np.float32]

TITLES = {"h": "sentence vectors", "z": "learned embedding", "x": "document vectors"}  # in order of preference
SVD_DIMENSIONS, SVD_DOCUMENTS = 64, 50_000  # For a method without document vectors, the words are reduced by SVD.
PROBABILITY_WEIGHT, TOP_LEAVES = 0.6, 16  # The probabilities of each document's best leaves are then added.


class Space:
    """Unit vectors, or zeros for a node that nothing is known of.

    Documents have the vectors that the method gave them or, if it keeps none, the main components of
    their words and of their class probabilities. Any other node lies in the mean direction of its documents.
    In a learned embedding, words and values have their own `z` instead, and a class lies between the two.

    Args:
        nodes: A model's nodes.
        linked: Whether to take the vectors after the method has mixed them along the links, if it does.
        rows: The documents to place, in rising order. By default, all.
    """

    def __init__(self, nodes: Nodes, linked: bool, rows: Indices | None = None) -> None:
        assert nodes.model is not None
        self.nodes, self.model = nodes, nodes.model
        self.rows = np.arange(len(nodes)) if rows is None else rows
        self.attribute, self.steps = _embedding_steps(self.model)
        self.title = TITLES.get(self.attribute, "words and class probabilities")
        self.embedded: HetGraph | None = None
        fitted = self.rows if nodes.graph is None else self.model.fitted_rows(nodes.graph).cpu().numpy()[self.rows]
        graphs = (restored(steps, self.model.keys_, ("doc", "h")) for steps in (self.steps, self.model.steps_))
        before, after = (graph["doc"].get("h") for graph in graphs)  # before and after the metadata and links mix in
        kept = after if linked or before is None else before
        if not self.attribute:
            docs = self._from_words()
        elif kept is not None and (fitted >= 0).all():
            docs = _array(kept[fitted])
            self.title += " and links" if linked and after is not before else ""
        elif hasattr(self.model, "graph_") and (fitted >= 0).all():
            self.embedded = self.model.graph_
            docs = _array(self.embedded["doc"][self.attribute][fitted])
        elif nodes.graph is not None:
            self.embedded = self._attach(self.model.corpus_of(nodes.graph).rows(self.rows))
            docs = _array(self.embedded["doc"][self.attribute].clone())
        else:
            raise unsaved(self.model)
        known = _normalise(docs).any(1, keepdims=True)  # in place from here on, as this may be gigabytes
        mean = docs.sum(0, np.float64) / (known.sum() + MEAN_PSEUDO_COUNT)
        self.mean = mean.astype(np.float32) * (self.attribute != "z")  # other types share z's origin
        self._vectors = {"doc": _normalise(np.subtract(docs, self.mean, out=docs, where=known))}

    def __getitem__(self, node_type: str) -> Vectors:
        if node_type not in self._vectors:
            self._vectors[node_type] = self.vectors(node_type)
        return self._vectors[node_type]

    def has(self, node_type: str) -> csr_array:
        """As for `Nodes`, with a row for each of this space's documents."""
        has = self.nodes.has(node_type)
        return has if len(self.rows) == len(self.nodes) else has[self.rows]

    def vectors(self, node_type: str, chosen: Indices | None = None) -> Vectors:
        """The vectors of the chosen nodes, or of all nodes, of any type except the documents."""
        has, names = self.has(node_type), self.nodes.names(node_type)
        if chosen is not None:
            has, names = has[:, chosen], names[chosen]
        vectors = _normalise(has.T @ self["doc"])
        if (own := self._own(node_type, names)) is None:
            return vectors
        # A class's own vector rests on a few examples. A word without one was too rare to be read.
        kept = {"label": True, "word": False}.get(node_type, ~own.any(1, keepdims=True))
        return unit(own + kept * vectors)

    def phrase(self, text: str) -> Vectors:
        """Where a new document with this text would lie or, if the method can't tell, the mean of its words."""
        if self.attribute and not self.model.schema_.vectors:
            with quietly():
                vector = unit(_array(self._attach(self.model.corpus_of([text]))["doc"][self.attribute]))[0]
            if vector.any():
                return unit(vector - self.mean)
        words = self.nodes.names("word").get_indexer(tokenise([text]).vocabulary)
        words = words[words >= 0]
        counts = torch.as_tensor(self.nodes.counts("word")[words]).clamp_min(1)
        vector = unit(idf(counts, len(self.nodes), extra_documents=counts).numpy() @ self.vectors("word", words))
        if not vector.any():
            raise InputError(f"No word of {text[:60]!r} is common enough in the documents to be placed. Try others.")
        return vector

    def _own(self, node_type: str, names: pd.Index) -> Vectors | None:
        graph = self.embedded
        if self.attribute != "z" or graph is None or node_type not in graph.node_types or "z" not in graph[node_type]:
            return None
        place = graph.names(node_type).get_indexer(names)
        return unit(np.pad(_array(graph[node_type].z), ((0, 1), (0, 0)))[place])

    def _attach(self, corpus: Corpus) -> HetGraph:
        graph = build_graph(corpus, apart=True).to(self.model.keys_.device)
        for step in self.steps:
            graph = step(graph)
        return graph

    def _from_words(self) -> Vectors:
        words, predictions = self.has("word"), self.nodes.predictions
        assert predictions is not None
        weighted = words * idf(torch.as_tensor(self.nodes.counts("word")), len(self.nodes)).numpy()
        weighted = weighted * (1 / np.sqrt(weighted.power(2).sum(1)).clip(1e-9))[:, None]
        lineage = lineages(self.nodes.taxonomy).matrix(len(self.nodes.taxonomy)).astype(np.float32)
        scores = (leaf_scores(predictions.rows(self.rows), TOP_LEAVES) @ lineage).sqrt()
        return np.hstack([_components(csr_array(weighted)), PROBABILITY_WEIGHT * _components(scores)])


def space_of(nodes: Nodes, *, linked: bool = False, most: int | None = None) -> Space:
    """The space of a model's nodes, made once. With `most`, it has a sample of no more documents."""
    linked &= nodes.schema.links is not None
    size = min(most or len(nodes), len(nodes))
    return nodes.once(f"the space, {linked=}, {size=}", lambda: Space(nodes, linked, sample(len(nodes), size)))


def sample(size: int, most: int | None) -> Indices:
    """A sorted sample of at most `most` indices below `size`, which is the same on every call."""
    return np.sort(np.random.default_rng(0).permutation(size)[:most])


def unit(vectors: NDArray[Any]) -> Vectors:
    """At length 1 along the last axis; zeros stay."""
    return _normalise(vectors.astype(np.float32))


def _normalise(vectors: Vectors) -> Vectors:
    """`unit`, in place."""
    vectors /= np.sqrt(np.einsum("...i,...i", vectors, vectors)).clip(1e-9)[..., None]
    return vectors


def _embedding_steps(model: Method) -> tuple[str, list[Operator]]:
    """The attribute that holds the documents' vectors, and the steps that give it to new ones."""
    steps = [step for step in model.steps_ if not isinstance(step, Preparation)]
    for attribute in TITLES:
        if writers := [place for place, step in enumerate(steps) if ("doc", attribute) in step.writes]:
            # The vectors that neighbours were found by are saved, so a loaded model shows the same space.
            searches = [place for place, step in enumerate(steps) if SIMILAR in step.writes]
            return attribute, steps[: min([writers[-1] + 1, *searches])]
    return "", []


def _components(table: Any) -> Vectors:
    from sklearn.utils.extmath import randomized_svd

    if not table.shape[1]:
        return np.zeros((table.shape[0], 1), np.float32)
    few = table[sample(table.shape[0], SVD_DOCUMENTS)]
    _, _, axes = randomized_svd(few, min(SVD_DIMENSIONS, *few.shape), n_iter=2, random_state=0)
    return unit(table @ axes.T)


def _array(tensor: Any) -> Vectors:
    return tensor.detach().float().cpu().numpy()
