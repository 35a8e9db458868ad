"""One vector space for a model's documents, classes, words, metadata values and free phrases."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.sparse import csr_array

from hetnet.analysis.class_scores import leaf_scores, some
from hetnet.analysis.label_sets import Indices, lineages
from hetnet.analysis.views.corpus_view import Nodes, unsaved
from hetnet.errors import InputError
from hetnet.runtime import quietly
from hetnet.text.words import tokenise

if TYPE_CHECKING:
    from hetnet.graph.hetgraph import HetGraph
    from hetnet.graph.table.corpus import Corpus
    from hetnet.methods.base import Method
    from hetnet.ops import Operator

Vectors = NDArray[np.float32]

ATTRIBUTES = ("h", "z", "x")  # of `doc`, in order of preference
TOPICS = 64  # dimensions that the words are reduced to, for a method without document vectors
SCORES = 0.6  # beside those, the weight of the class probabilities
LEAVES = 16  # of a document, whose probabilities count
SAMPLE = 50_000  # documents from which components are found
DOUBT = 5  # the mean of a handful of documents is mostly the documents themselves


class Space:
    """Unit vectors, or zeros for a node that nothing is known of.

    Documents have the vectors that the method gave them or, if it keeps none, the main components of
    their words and of their class probabilities. Any other node lies in the mean direction of its documents.
    In a learned embedding, words and values have their own `z` instead, and a class lies between the two.

    Args:
        linked: if the method passed vectors along the links, take those, as the documents were labelled by them.
        rows: only these documents, in rising order; by default all.

    Attributes:
        title: what the space is, in a few words.
    """

    def __init__(self, nodes: Nodes, linked: bool, rows: Indices | None = None) -> None:
        from hetnet.ops import LinkNeighbours, Propagate

        assert nodes.model is not None
        self.nodes, self.model = nodes, nodes.model
        self.rows = np.arange(len(nodes)) if rows is None else rows
        self.attribute, self.steps = _embedding_steps(self.model)
        self.title = {"h": "sentence vectors", "z": "learned embedding", "x": "document vectors"}.get(
            self.attribute, "words and class probabilities"
        )
        self.embedded: HetGraph | None = None
        fitted = self._fitted_rows()
        search = next((step for step in self.model.steps_ if isinstance(step, LinkNeighbours)), None)
        mixed = next((step for step in self.model.steps_ if isinstance(step, Propagate)), None)
        if not self.attribute:
            docs = self._from_words()
        elif search and mixed and linked and (fitted >= 0).all():
            docs, self.title = _array(mixed.vectors_[fitted]), f"{self.title} and links"
        elif search and (fitted >= 0).all():
            docs = _array(search.vectors_[fitted])
        elif hasattr(self.model, "graph_") and (fitted >= 0).all():
            self.embedded = self.model.graph_
            docs = _array(self.embedded["doc"][self.attribute][fitted])
        elif nodes.graph is not None:
            self.embedded = self._attach(self.model.corpus_of(nodes.graph).rows(self.rows))
            docs = _array(self.embedded["doc"][self.attribute].clone())
        else:
            raise unsaved(self.model)
        known = _normalise(docs).any(1, keepdims=True)  # in place from here on, as this may be gigabytes
        mean = docs.sum(0, np.float64) / (known.sum() + DOUBT)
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
        """Those of the chosen nodes, or of all, of any type but the documents."""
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
        rarity = np.log1p(len(self.nodes) / self.nodes.counts("word")[words].clip(1))
        vector = unit(rarity @ self.vectors("word", words))
        if not vector.any():
            raise InputError(f"No word of {text[:60]!r} is common enough in the documents to be placed. Try others.")
        return vector

    def _own(self, node_type: str, names: pd.Index) -> Vectors | None:
        graph = self.embedded
        if self.attribute != "z" or graph is None or node_type not in graph.node_types or "z" not in graph[node_type]:
            return None
        place = graph.names(node_type).get_indexer(names)
        return unit(np.pad(_array(graph[node_type].z), ((0, 1), (0, 0)))[place])

    def _fitted_rows(self) -> NDArray[np.int64]:
        graph = self.nodes.graph
        return self.rows if graph is None else self.model.fitted_rows(graph).cpu().numpy()[self.rows]

    def _attach(self, corpus: "Corpus") -> "HetGraph":
        from hetnet.graph.build import build_graph

        graph = build_graph(corpus, apart=True).to(self.model.keys_.device)
        for step in self.steps:
            graph = step(graph)
        return graph

    def _from_words(self) -> Vectors:
        words, predictions = self.has("word"), self.nodes.predictions
        assert predictions is not None
        rarity = np.log((len(self.nodes) + 1) / self.nodes.counts("word").clip(1)).astype(np.float32)
        weighted = words * rarity
        weighted = weighted * (1 / np.sqrt(weighted.power(2).sum(1)).clip(1e-9))[:, None]
        lineage = lineages(self.nodes.taxonomy).matrix(len(self.nodes.taxonomy)).astype(np.float32)
        scores = (leaf_scores(some(predictions, self.rows), LEAVES) @ lineage).sqrt()
        return np.hstack([_components(csr_array(weighted)), SCORES * _components(scores)])


def space_of(nodes: Nodes, *, linked: bool = False, most: int | None = None) -> Space:
    """The space of a model's nodes, made once. With `most`, it has a sample of no more documents."""
    linked &= nodes.schema.links is not None
    size = min(most or len(nodes), len(nodes))
    return nodes.once(f"the space, {linked=}, {size=}", lambda: Space(nodes, linked, sample(len(nodes), size)))


def sample(size: int, most: int | None) -> Indices:
    """At most so many of `size` places, in rising order. They are the same on every call."""
    return np.sort(np.random.default_rng(0).permutation(size)[:most])


def unit(vectors: NDArray[Any]) -> Vectors:
    """At length 1 along the last axis; zeros stay."""
    return _normalise(vectors.astype(np.float32))


def _normalise(vectors: Vectors) -> Vectors:
    """`unit`, in place."""
    vectors /= np.sqrt(np.einsum("...i,...i", vectors, vectors)).clip(1e-9)[..., None]
    return vectors


def _embedding_steps(model: "Method") -> tuple[str, list["Operator"]]:
    """The attribute that holds the documents' vectors, and the steps that give it to new ones."""
    from hetnet.ops import LinkNeighbours, Preparation

    steps = [step for step in model.steps_ if not isinstance(step, Preparation)]
    for attribute in ATTRIBUTES:
        if writers := [place for place, step in enumerate(steps) if ("doc", attribute) in step.writes]:
            # The vectors that neighbours were found by are saved, so a loaded model shows the same space.
            searches = [place for place, step in enumerate(steps) if isinstance(step, LinkNeighbours)]
            return attribute, steps[: min([writers[-1] + 1, *searches])]
    return "", []


def _components(table: Any) -> Vectors:
    from sklearn.utils.extmath import randomized_svd

    if not table.shape[1]:
        return np.zeros((table.shape[0], 1), np.float32)
    few = table[sample(table.shape[0], SAMPLE)]
    _, _, axes = randomized_svd(few, min(TOPICS, *few.shape), n_iter=2, random_state=0)
    return unit(table @ axes.T)


def _array(tensor: Any) -> Vectors:
    return tensor.detach().float().cpu().numpy()
