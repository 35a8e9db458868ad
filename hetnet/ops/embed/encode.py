"""Vectors for documents, classes and metadata values, from one or two sentence encoders."""

import logging
import os
import re
from collections.abc import Sequence
from typing import ClassVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional as F

from hetnet.errors import InputError, SupervisionError, listing
from hetnet.graph.hetgraph import HetGraph
from hetnet.graph.keys import ANY, LABELLED, TEXT, VALUE_EDGES, EdgeType, Key
from hetnet.graph.table.layout import end_of
from hetnet.ops.constants import FITTED
from hetnet.ops.maths import centred, evenly, has_text, mean_of_present, present, ridge, spread, without_direction
from hetnet.ops.utils.examples import have_examples
from hetnet.ops.utils.hierarchy import leaf_labels
from hetnet.ops.utils.node_vectors import KeptVectors, source_type
from hetnet.ops.utils.sentence_encoder import LARGE_ENCODER, UsesEncoder, are_qualities
from hetnet.text.class_names import NON_ANSWERS
from hetnet.text.encoders.sentence import SentenceEncoder
from hetnet.text.hub import DEFAULT_ENCODER, MULTILINGUAL_ENCODER

logger = logging.getLogger("hetnet")

CORRELATION_DOCUMENTS = 256  # The sample on which a column's values are compared with the documents' text.
LEAST_CORRELATION = 0.1
REGRESSION_DOCUMENTS = 2048  # The sample on which the user's vectors are mapped to the encoder's.


class Encode(UsesEncoder):
    """Encode the documents and classes as unit vectors in `doc.x` and `label.x`. A blank text gets zeros.

    If a metadata column's values mean something, as tags do and user names don't, its nodes get an `x` too, scaled by
    their correlation with the documents' vectors. If the graph has its own document vectors, they stay, and a ridge
    regression on a sample of the texts maps the classes into their space. `UsesEncoder` has further options.

    Args:
        encoder: A sentence-transformers model or folder, `auto`, or None to use only the graph's own vectors.
        windows: How many windows of a long document are encoded. Each is as long as the encoder's limit.
        for_qualities: The encoder that `auto` takes for English text if the classes are qualities, such as `good` and
            `bad` or a rating scale, and not topics. The default encoder hardly tells those apart.

    Example:
        >>> import hetnet
        >>> graph = hetnet.read(["A rye loaf", "A late goal"], labels="food,sport")
        >>> hetnet.ops.Encode()(graph)["doc"].x.shape
        torch.Size([2, 384])
    """

    encoder: str | os.PathLike[str] | None = DEFAULT_ENCODER
    windows: int = 1
    for_qualities: str | os.PathLike[str] | None = None

    by_language = (DEFAULT_ENCODER, MULTILINGUAL_ENCODER)
    reads = (TEXT, LABELLED)
    optional_reads = (*(("doc", name) for name in ("x", "earlier", "added", "mass")), (ANY, "text"), *VALUE_EDGES)
    writes = (
        *(("doc", name) for name in ("x", "cut", "mass")),
        *(("label", name) for name in ("x", "subjects", "non_answers")),
        (ANY, "x"),
        (ANY, "encoded"),
    )

    def check(self, graph: HetGraph) -> None:
        own, docs = graph.schema.vectors, graph["doc"]
        if not own and self.encoder is None:
            raise InputError("Without an encoder the documents need vectors. Pass them: read(..., vectors=array).")
        if "earlier" not in docs and not (docs.x.any() if own else any(docs.text)):
            what = "vector is zero" if own else f"document is blank in {listing(graph.schema.text)}"
            raise InputError(f"Every {what}, so there is nothing to learn from. Check the column.")
        self.start(graph)
        chosen = self.encoder == "auto" and self.name_ == DEFAULT_ENCODER and not own and "earlier" not in docs
        if chosen and self.for_qualities is not None and are_qualities(graph, self.open(graph)):
            self.take(str(self.for_qualities), graph)
            self.brief_ = True
        covered = zip(leaf_labels(graph), have_examples(graph).tolist(), strict=True)
        if self.source_ is None and (lacking := [c.id for c, has in covered if not (has or c.catch_all)]):
            raise SupervisionError(
                "Without text and an encoder, names can't be matched to your vectors. "
                f"Give examples of {listing(lacking)}."
            )

    def learn(self, graph: HetGraph) -> None:
        docs, own = graph["doc"], graph.schema.vectors
        if self.brief_ and "earlier" not in docs:
            logger.warning(
                "The classes are qualities and not topics, so the larger encoder %s reads the texts.", self.name_
            )
        self.likeness_: dict[str, float] = {}
        self.texts_: dict[str, KeptVectors] = getattr(self, "texts_", {}) if "earlier" in docs else {}
        self.width_ = docs.x.shape[1] if own else None
        docs.x = self.fitted_vectors(graph)
        if self.source_ is None:
            graph["label"].x = docs.x.new_zeros(len(graph.taxonomy), docs.x.shape[1])
            return
        encoder, classes = self.open(graph), self.class_vectors(graph)
        if own:
            if "earlier" not in docs:
                self.bridge_ = _regression(graph, encoder)
            graph["label"].x = classes if self.bridge_ is None else _projected(classes, self.bridge_, docs.x)
            return
        graph["label"].x = classes
        if self.contrast:
            graph["label"].non_answers = encoder.encode([self.prefix_ + text for text in NON_ANSWERS]).vectors
        if self.contrast and not self.brief_:  # Any subject fits a text better than a quality does.
            graph["label"].subjects = self.subject_vectors(graph)
        layout, edges = graph.schema.layout, {edge[2]: edge for edge in graph.value_edges[::-1]}
        edges.pop(layout.node_type(end_of(layout.source)) if layout and layout.source else "", None)
        found = {column: self._correlation(graph, edge) for column, edge in reversed(edges.items())}
        self.likeness_ = {column: value for column, value in found.items() if value >= LEAST_CORRELATION}
        self._encode_columns(graph)
        self._encode_sources(graph, everyone=True)
        kept = [column for column in self.likeness_ if "text" in graph[column] or column in self.texts_]
        self.texts_ = {c: KeptVectors().fit(graph.names(c), graph[c].x / self.likeness_[c]) for c in kept}

    def attach(self, graph: HetGraph) -> None:
        graph["doc"].x = self.text_vectors(graph, graph["doc"].text)
        self._encode_columns(graph)
        self._encode_sources(graph, everyone=False)

    def relocate(self, encoder: str) -> None:
        self.source_ = encoder

    def restore(self, graph: HetGraph, key: Key) -> None:
        if key == ("doc", "x") and self.remember:
            graph["doc"].x = self.vectors_

    def text_vectors(self, graph: HetGraph, texts: Sequence[str]) -> Tensor:
        docs = graph["doc"]
        if graph.schema.vectors:
            if docs.x.shape[1] != self.width_:
                raise InputError(f"The vectors have {docs.x.shape[1]} dimensions; the fitted ones had {self.width_}.")
            lengths = docs.x.norm(dim=1, keepdim=True)
            if graph.schema.layout and graph.schema.layout.gathered:
                docs.mass = lengths[:, 0]
            lengths = lengths.where(((lengths - 1).abs() > 1e-6) & (lengths > 0), 1)
            return docs.x if (lengths == 1).all() else docs.x / lengths  # unit vectors aren't copied
        encoding = self.encoded(graph, texts, self.windows)
        docs.cut, total = encoding.cut, f"{graph.num_docs:,}"
        logger.info("Encoded %s new texts for %s documents.", f"{encoding.computed:,}", total)
        if cut := int(docs.cut.sum()):
            seen = "only their opening" if self.windows < 2 else f"up to {self.windows} windows of each"
            logger.warning(
                "%s of %s documents were cut at the encoder's length limit, so it saw %s.", f"{cut:,}", total, seen
            )
        return encoding.vectors

    def _encode_columns(self, graph: HetGraph) -> None:
        for column, likeness in self.likeness_.items():
            if column in graph.node_types:
                graph[column].x = likeness * self._value_vectors(graph, column, np.arange(graph[column].num_nodes))

    def _encode_sources(self, graph: HetGraph, everyone: bool) -> None:
        """Encode the nodes that the documents gather their text from: all, or only those that they are joined to."""
        if (kind := source_type(graph)) and not graph.schema.vectors and "text" in graph[kind]:
            texts = graph[kind].text
            wanted = everyone or np.isin(np.arange(len(texts)), graph["doc", "has", kind].edge_index[1].cpu().numpy())
            texts = self.prepared(np.where(wanted, texts, "").tolist())
            graph[kind].encoded = self.open(graph).encode(texts, windows=self.windows).vectors

    def _value_vectors(self, graph: HetGraph, column: str, nodes: NDArray[np.int64]) -> Tensor:
        """The vectors of some nodes' texts, or else of their names. Names without a word, such as codes, get zeros."""
        store, kept = graph[column], getattr(self, "texts_", {}).get(column)
        if "text" in store or kept:
            texts = [store.text[node] if node < len(store.get("text", ())) else "" for node in nodes]
            return KeptVectors.filled(kept, graph.names(column)[nodes], self.open(graph).encode(texts).vectors)
        texts = [re.sub("[-_]", " ", name) if re.search(r"[^\W\d_]{2}", name) else "" for name in store.name[nodes]]
        return self.open(graph).encode(texts, "query").vectors

    def _correlation(self, graph: HetGraph, edge: EdgeType) -> float:
        """The correlation between documents' vectors and those of their values in a column."""
        x, has = graph["doc"].x, graph.matrix(edge)
        rows = (present(x) & (has.lengths > 0)).nonzero()[:, 0]
        rows = rows[graph["doc"].key[rows].argsort()[:CORRELATION_DOCUMENTS]]  # By hash, so row order doesn't matter.
        sample, nodes = has.rows(rows).compacted()
        values = F.normalize(sample @ self._value_vectors(graph, edge[2], nodes.cpu().numpy()))
        texts, values = x[rows[present(values)]], values[present(values)]
        if len(values) < 2:
            return 0.0
        texts, values = texts - texts.mean(0), values - values.mean(0)
        return float((texts * values).sum() / (texts.norm() * values.norm()).clamp_min(1e-3))


def _regression(graph: HetGraph, encoder: SentenceEncoder) -> Tensor | None:
    """The regression from the user's vectors to the encoder's; None if they came from this very encoder."""
    docs, rows = graph["doc"], has_text(graph).nonzero()[:, 0].cpu()
    first, rows = evenly(rows, 16), evenly(rows, REGRESSION_DOCUMENTS)
    ours = encoder.encode(docs.text[first.numpy()]).vectors
    if ours.shape[1] == docs.x.shape[1] and (ours * docs.x[first]).sum(1).mean() > 0.9:
        return None
    ours, theirs = encoder.encode(docs.text[rows.numpy()]).vectors, docs.x[rows]
    theirs = theirs - mean_of_present(theirs)
    return ridge(theirs, ours - ours.mean(0), max(float(theirs.square().sum()) / theirs.shape[1], 1e-6))


def _projected(classes: Tensor, bridge: Tensor, x: Tensor) -> Tensor:
    """The classes in the space of the user's vectors."""
    projected = F.normalize(classes @ bridge.T, dim=1)
    # The regression says nothing of the mean, so no class may gain from it.
    return without_direction(projected, mean_of_present(x))


class Enrich(UsesEncoder):
    """Append a second encoder's vectors to `doc.h` and `label.x`, and as many zeros to `doc.x`.

    Use it when accuracy matters more than time. The new vectors are centred first, because some encoders put all texts
    close together. Without text this step does nothing. `UsesEncoder` has further options.

    Args:
        weight: The length of the new part of a document's vector, where the old part has length 1.
        names: The spread of the class names' scores in the new part, relative to their spread in the old part.

    Example:
        >>> import hetnet
        >>> graph = hetnet.Auto().fit(hetnet.read(["A rye loaf", "A late goal"], labels="food,sport")).graph_
        >>> hetnet.ops.Enrich(encoder="sentence-transformers/all-MiniLM-L6-v2")(graph)["doc"].h.shape
        torch.Size([2, 768])
    """

    weight: float = 1.3
    names: float = 2.0

    by_language = (LARGE_ENCODER, "sentence-transformers/paraphrase-multilingual-mpnet-base-v2")
    bounds: ClassVar = {"weight": (0.01, 100)}
    reads = (TEXT, ("doc", "x"), ("doc", "h"), ("label", "x"))
    optional_reads = tuple(("doc", name) for name in ("earlier", "foreign", "added", "mass"))
    writes = (*reads[1:], ("doc", "mass"))

    def check(self, graph: HetGraph) -> None:
        self.start(graph)
        self.brief_ = True

    def learn(self, graph: HetGraph) -> None:
        if self.source_ is None:
            return
        x = self.fitted_vectors(graph)
        self.mean_ = mean_of_present(x, FITTED.pseudo_count)
        old, new = graph["label"].x, self.class_vectors(graph)
        new = (new - mean_of_present(new[graph.leaves])) * present(new)[:, None]
        part = self.weight * centred(x, self.mean_)
        scale = self.names * spread(graph["doc"].h @ old[graph.leaves].T) / spread(part @ new[graph.leaves].T)
        graph["label"].x = F.normalize(torch.cat([old, scale * new], 1), dim=1)
        self._append(graph, part)

    def attach(self, graph: HetGraph) -> None:
        if self.source_ is not None:
            self._append(graph, self.weight * centred(self.text_vectors(graph, graph["doc"].text), self.mean_))

    def text_vectors(self, graph: HetGraph, texts: Sequence[str]) -> Tensor:
        return self.encoded(graph, texts).vectors

    def _append(self, graph: HetGraph, part: Tensor) -> None:
        docs = graph["doc"]
        if "foreign" in docs:  # An English encoder has nothing to add there.
            part = part * ~docs.foreign[:, None]
        docs.x = torch.cat([docs.x, torch.zeros_like(part)], 1)
        docs.h = F.normalize(torch.cat([docs.h, part], 1), dim=1)
