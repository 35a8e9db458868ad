"""Vectors for documents, classes and metadata values, from a sentence encoder."""

import logging
import os
import re

import torch
from torch import Tensor
from torch.nn import functional as F

from hetnet.errors import InputError, SupervisionError, listing
from hetnet.graph.hetgraph import EdgeType, HetGraph
from hetnet.graph.sparse import Sparse
from hetnet.ops.base import Operator
from hetnet.ops.maths import evenly, example_leaves, mean_of_present, present, ridge
from hetnet.text.encoder import SentenceEncoder
from hetnet.text.hub import DEFAULT_ENCODER

logger = logging.getLogger("hetnet")

# A bare word is an odd text to an encoder; the mean of a few sentences is nearer to documents.
TEMPLATES = ("{}", "This is about {}.", "It is a {}.", "Topic: {}", "This is {}.")
COLUMN_SAMPLE = 256  # documents that tell whether a column's values read like their text
LEAST_LIKENESS = 0.1
BRIDGE_SAMPLE = 2048  # documents that tie the user's vectors to the encoder's


class Encode(Operator):
    """Write unit vectors to `doc.x` and `label.x`; a blank text or a catch-all gets zeros.

    A class is the mean of its name, its keywords and its description, whichever it has. Metadata
    columns whose values read like their documents, as tags do and user names don't, get an `x`
    too, scaled by that likeness. If the graph came with its own document vectors, they stay, and
    the classes are carried into their space by a regression on a sample of the texts.

    Args:
        encoder: a sentence-transformers model or folder; None uses only the graph's own vectors.
        precision: as in `SentenceEncoder`.
    """

    encoder: str | os.PathLike[str] | None = DEFAULT_ENCODER
    precision: str = "auto"

    writes = (("doc", "x"), ("label", "x"))

    def check(self, graph: HetGraph) -> None:
        own = graph.schema.vectors
        self._encoder: SentenceEncoder | None = None
        if not own and self.encoder is None:
            raise InputError("Without an encoder the documents need vectors. Pass them: read(..., vectors=array).")
        if not (graph["doc"].x.any() if own else any(graph["doc"].text)):
            what = "vector is zero" if own else f"document is blank in {listing(graph.schema.text)}"
            raise InputError(f"Every {what}, so there is nothing to learn from. Check the column.")
        if self._uses_encoder(graph):
            self._open(graph)
        elif not (covered := example_leaves(graph)[1].any(0)).all():
            lacking = listing([graph.taxonomy.ids[leaf] for leaf in graph.leaves[~covered].tolist()])
            raise SupervisionError(
                f"Without text and an encoder, names can't be matched to your vectors. Give examples of {lacking}."
            )

    def learn(self, graph: HetGraph) -> None:
        docs = graph["doc"]
        self.source_: str | None = None  # a folder's full path, so that a saved model finds it from anywhere
        self.revision_: str | None = None
        self.likeness_: dict[str, float] = {}
        self.width_ = docs.x.shape[1] if graph.schema.vectors else None
        self.attach(graph)
        if not self._uses_encoder(graph):
            graph["label"].x = docs.x.new_zeros(len(graph.taxonomy), docs.x.shape[1])
            return
        encoder = self._open(graph)
        self.source_, self.revision_ = encoder.source.name, encoder.source.revision
        classes = _encode_classes(graph, encoder)
        graph["label"].x = _bridge(graph, encoder, classes) if graph.schema.vectors else classes
        if not graph.schema.vectors:
            found = {edge[2]: _likeness(graph, edge, encoder) for edge in graph.metadata_edges}
            self.likeness_ = {column: value for column, value in found.items() if value >= LEAST_LIKENESS}
            self._encode_columns(graph, encoder)

    def attach(self, graph: HetGraph) -> None:
        docs = graph["doc"]
        if graph.schema.vectors:
            if docs.x.shape[1] != self.width_:
                raise InputError(f"The vectors have {docs.x.shape[1]} dimensions; the fitted ones had {self.width_}.")
            docs.x = F.normalize(docs.x, dim=1)
            return
        encoder = self._open(graph, self.source_, self.revision_)
        encoding = encoder.encode(docs.text)
        docs.x, docs.cut = encoding.vectors, encoding.cut
        logger.info("Encoded %s new texts for %s documents.", f"{encoding.computed:,}", f"{graph.num_docs:,}")
        if cut := int(docs.cut.sum()):
            logger.warning(
                "%s of %s documents were cut at the encoder's length limit, so it saw only their opening.",
                f"{cut:,}",
                f"{graph.num_docs:,}",
            )
        self._encode_columns(graph, encoder)

    def relocate(self, encoder: str) -> None:
        self.source_ = encoder

    def _encode_columns(self, graph: HetGraph, encoder: SentenceEncoder) -> None:
        for column, likeness in self.likeness_.items():
            if column in graph.node_types:
                graph[column].x = likeness * _encode_values(graph[column].name, encoder)

    def _uses_encoder(self, graph: HetGraph) -> bool:
        return self.encoder is not None and any(graph["doc"].text)

    def _open(self, graph: HetGraph, name: str | None = None, revision: str | None = None) -> SentenceEncoder:
        """Finding a folder's revision reads all its files, so the encoder is kept."""
        encoder: SentenceEncoder | None = getattr(self, "_encoder", None)
        if encoder is None or encoder.device != graph.device:
            encoder = SentenceEncoder(
                name or str(self.encoder), device=graph.device, precision=self.precision, revision=revision
            )
            self._encoder = encoder
        return encoder


def _encode_classes(graph: HetGraph, encoder: SentenceEncoder) -> Tensor:
    labels = graph.taxonomy.labels
    kinds = [
        [[] if label.catch_all else [form.format(label.phrase) for form in TEMPLATES] for label in labels],
        [[form.format(word) for word in label.keywords for form in TEMPLATES[:2]] for label in labels],
        [[label.description] if label.description else [] for label in labels],
    ]
    groups = [texts for kind in kinds for texts in kind]
    vectors = encoder.encode([text for texts in groups for text in texts], "query").vectors
    group = torch.repeat_interleave(torch.tensor([len(texts) for texts in groups], device=graph.device))
    member = torch.arange(len(group), device=graph.device)
    means = F.normalize(Sparse(group, member, None, (len(groups), len(group))) @ vectors, dim=1)
    return F.normalize(means.view(len(kinds), len(labels), -1).sum(0), dim=1)


def _encode_values(names: list[str], encoder: SentenceEncoder) -> Tensor:
    """Values without a word in them, such as numbers and codes, get zeros."""
    texts = [re.sub("[-_]", " ", name) if re.search(r"[^\W\d_]{2}", name) else "" for name in names]
    return encoder.encode(texts, "query").vectors


def _likeness(graph: HetGraph, edge: EdgeType, encoder: SentenceEncoder) -> float:
    """The correlation between documents' vectors and those of their values in a column."""
    x, has = graph["doc"].x, graph.matrix(edge)
    rows = (present(x) & (has.lengths > 0)).nonzero()[:, 0]
    rows = rows[graph["doc"].key[rows].argsort()[:COLUMN_SAMPLE]]  # by hash: the rows' order doesn't matter
    sample, nodes = has.rows(rows).compacted()
    vectors = _encode_values(graph[edge[2]].name[nodes.cpu().numpy()], encoder)
    values = F.normalize(sample @ vectors)
    texts, values = x[rows[present(values)]], values[present(values)]
    if len(values) < 2:
        return 0.0
    texts, values = texts - texts.mean(0), values - values.mean(0)
    return float((texts * values).sum() / (texts.norm() * values.norm()).clamp_min(1e-3))


def _bridge(graph: HetGraph, encoder: SentenceEncoder, classes: Tensor) -> Tensor:
    """The classes in the space of the user's vectors."""
    docs = graph["doc"]
    rows = torch.as_tensor(docs.text != "").nonzero()[:, 0]
    first, rows = evenly(rows, 16), evenly(rows, BRIDGE_SAMPLE)
    if classes.shape[1] == docs.x.shape[1]:
        ours = encoder.encode(docs.text[first.numpy()]).vectors
        if (ours * docs.x[first]).sum(1).mean() > 0.9:  # they came from this very encoder
            return classes
    ours, theirs = encoder.encode(docs.text[rows.numpy()]).vectors, docs.x[rows]
    theirs = theirs - mean_of_present(theirs)
    penalty = max(float(theirs.square().sum()) / theirs.shape[1], 1e-6)
    carried = F.normalize(ridge(theirs, (ours - ours.mean(0)) @ classes.T, penalty).T, dim=1)
    # The regression says nothing of the mean, so no class may gain from it.
    mean = F.normalize(mean_of_present(docs.x), dim=0)
    return F.normalize(carried - (carried @ mean)[:, None] * mean, dim=1)
