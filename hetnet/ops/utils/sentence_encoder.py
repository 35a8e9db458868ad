"""What the operators that run a sentence encoder share."""

import copy
import logging
import os
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from dataclasses import replace
from itertools import chain
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
import torch
from torch import Tensor
from torch.nn import functional as F

from hetnet.errors import InputError
from hetnet.graph.hetgraph import HetGraph
from hetnet.graph.sparse import Sparse
from hetnet.graph.table.layout import PASSAGE
from hetnet.ops.base import Operator
from hetnet.ops.maths import without_direction
from hetnet.ops.utils.hierarchy import leaf_labels
from hetnet.runtime import cpu_seconds
from hetnet.text.boilerplate import shared_runs, without
from hetnet.text.class_names import QUALITIES, SUBJECTS, are_codes, means_other, ratings
from hetnet.text.encoders.sentence import Encoding, SentenceEncoder
from hetnet.text.hub import DEFAULT_ENCODER, fingerprint_of
from hetnet.text.language_id import foreign_language, script_language

logger = logging.getLogger("hetnet")

# A bare word is an odd text to an encoder; the mean of a few sentences is nearer to documents.
TEMPLATES = ("{}", "This is about {}.", "It is a {}.", "Topic: {}", "This is {}.")
MANY_CLASSES, FEW_TEMPLATES = 10_000, 2  # With more classes than this, only the first templates are used.
PATH_LENGTH = 4  # a class and its nearest ancestors
LARGE_ENCODER = "intfloat/e5-base-v2"
LEAST_QUALITY = 0.1  # by which names must be closer to qualities than to subjects, in the default encoder's cosine
MOST_CHARACTERS = 1000  # A large encoder only reads the start of a document.
PREFIXES = {"e5-": "query: "}  # These models were trained with a prefix that they don't declare.
OPERATIONS_PER_CHARACTER = 2.2e7  # for a model of BERT-base's size and in int8
FULL_WORDS = 8  # A gathered text of fewer words, such as a name, counts the less.

# What operators open their encoder with, given `SentenceEncoder`'s arguments. A cluster sets one that uses its workers.
encoder_factory: ContextVar[Callable[..., SentenceEncoder]] = ContextVar("encoder_factory", default=SentenceEncoder)


def corpus_language(graph: HetGraph) -> str | None:
    """The language that calls for a multilingual encoder: that of many documents, or of classes in another script."""
    words = (word for c in graph.taxonomy.labels for word in (c.phrase, *c.keywords, c.description or ""))
    return foreign_language(graph["doc"].text) or script_language(" ".join(words))


class KeepsEncoder(Operator):
    """A base class that opens the sentence encoder whose source, revision and fingerprint the step has recorded."""

    def open(self, graph: HetGraph) -> SentenceEncoder:
        """Return the encoder. It is kept, because finding a folder's revision reads all its files."""
        step: Any = self  # Each subclass has its own option `precision`, and learns the other attributes.
        encoder: SentenceEncoder | None = getattr(self, "_encoder", None)
        if encoder is None or encoder.device != graph.device:
            version = {"revision": step.revision_, "fingerprint": step.fingerprint_}
            encoder = encoder_factory.get()(str(step.source_), device=graph.device, precision=step.precision, **version)
            self._encoder: SentenceEncoder | None = encoder
        return encoder


class UsesEncoder(KeepsEncoder):
    """A base class that opens a sentence encoder, encodes the classes, and can keep the documents' vectors.

    Args:
        encoder: A sentence-transformers model or folder, or `auto` to choose by the documents' language.
        precision: The encoder's arithmetic, as in `SentenceEncoder`.
        templates: The sentences that a class's name is put in. The multilingual encoder gets the bare name.
        paths: Whether a class's name is also encoded together with its ancestors' names.
        remember: Whether to keep the fitted documents' vectors, so that an update only encodes the new documents.
        contrast: Whether only what is particular to a text counts. What all documents share, such as a footer, is cut
            out before they are encoded, and the direction that all names share is removed from the classes' vectors.
    """

    encoder: str | os.PathLike[str] | None = "auto"
    precision: str = "auto"
    templates: Sequence[str] = TEMPLATES
    paths: bool = False
    remember: bool = False
    contrast: bool = False

    by_language: ClassVar[tuple[str, str]]  # for English, and for the rest

    def start(self, graph: HetGraph) -> None:
        """Choose and open the encoder, unless there is no text or this is an update, which keeps the earlier one."""
        self._encoder = None
        self._language: str | None = None
        if "earlier" in graph["doc"]:
            return
        self.source_: str | None = None  # a folder's full path, so that a saved model finds it from anywhere
        self.name_: str | None = None  # the same, but it stays when the encoder is moved
        self.revision_: str | None = None
        self.fingerprint_: str | None = None
        self.prefix_, self.brief_ = "", False  # what goes before each text, and whether only its start is read
        reads = self.contrast and self.encoder is not None
        self.shared_ = shared_runs(passages(graph, graph["doc"].text)[0]) if reads else []
        if self.encoder is not None and any(graph["doc"].text):
            self._language = corpus_language(graph) if self.encoder == "auto" else None
            self.source_ = self.by_language[bool(self._language)] if self.encoder == "auto" else str(self.encoder)
            self.take(str(self.source_), graph)

    def take(self, name: str, graph: HetGraph) -> None:
        """Open this encoder, and record which version of it this is."""
        source = (encoder := encoder_factory.get()(name, device=graph.device, precision=self.precision)).source
        self.source_ = self.name_ = source.name
        self.revision_, self.fingerprint_, self._encoder = source.revision, fingerprint_of(source), encoder
        self.prefix_ = prefix_of(source.name)

    def seconds(self, graph: HetGraph) -> float:
        characters = sum(
            min(len(text), MOST_CHARACTERS) for text in passages(graph, graph["doc"].text)[0] if self.brief_
        )
        return cpu_seconds(OPERATIONS_PER_CHARACTER * characters) if characters else 0.0

    def carry_over(self, fitted: Self | None) -> Self:
        if fitted is None or str(fitted.encoder) != str(self.encoder):
            raise InputError("An update can't change the encoders, as the texts are gone. Fit the model again.")
        return copy.copy(fitted).set_params(contrast=self.contrast)

    def load_state_dict(self, state: dict[str, Any]) -> Self:
        """A saved model may have only a source and a revision."""
        return super().load_state_dict({"name_": state.get("source_"), "fingerprint_": None} | state)

    def prepared(self, texts: Sequence[str]) -> Sequence[str]:
        """The documents' texts as the encoder is to read them."""
        if shared := set(self.shared_):
            texts = [without(text, shared) for text in texts]
        if self.brief_:
            texts = [t if len(t) <= MOST_CHARACTERS else t[:MOST_CHARACTERS].rsplit(None, 1)[0] for t in texts]
        return [text and self.prefix_ + text for text in texts] if self.prefix_ else texts

    def text_vectors(self, graph: HetGraph, texts: Sequence[str]) -> Tensor:
        """Encode these texts, one for each of the graph's documents."""
        raise NotImplementedError

    def encoded(self, graph: HetGraph, texts: Sequence[str], windows: int = 1) -> Encoding:
        """Encode a text for each document. One that was gathered from several nodes gets the mean of their vectors."""
        distinct, shares = passages(graph, texts)
        encoding = self.open(graph).encode(self.prepared(distinct), windows=windows)
        if shares is None:
            return encoding
        total = shares @ encoding.vectors
        graph["doc"].mass = total.norm(dim=1)
        cut = (shares @ encoding.cut.float()[:, None])[:, 0] > 0
        return replace(encoding, vectors=F.normalize(total, dim=1), cut=cut)

    def fitted_vectors(self, graph: HetGraph) -> Tensor:
        """Encode the documents that are being fitted. In an update, the earlier ones keep their vectors."""
        docs = graph["doc"]
        if language := self._language:
            logger.warning("Using the multilingual encoder %s, as text is not English but %r.", self.source_, language)
        if (earlier := docs.get("earlier")) is None:
            vectors = self.text_vectors(graph, docs.text)
        else:
            texts = np.where(earlier.cpu().numpy() < 0, docs.text, docs.get("added", "")).tolist()
            if self.encoder != "auto" and self.name_ == DEFAULT_ENCODER and (language := foreign_language(texts)):
                logger.warning("New text is in %r, but the model reads English. Fit it again on everything.", language)
            vectors, old = self.text_vectors(graph, texts), self.vectors_[earlier].float()
            if "mass" in docs:  # What an earlier document has newly gathered is added to what it had.
                mass = self.masses_[earlier] * (earlier >= 0)
                total = mass[:, None] * old + docs.mass[:, None] * vectors
                old = old.where(docs.mass[:, None] == 0, F.normalize(total, dim=1))
                docs.mass = mass.where(docs.mass == 0, total.norm(dim=1))
            vectors = vectors.where(earlier[:, None] < 0, old)
        if self.remember:
            self.masses_: Tensor = docs.get("mass")
            exact = all(torch.equal(part.half().float(), part) for part in vectors.split(65_536))
            self.vectors_: Tensor = vectors.half() if exact else vectors
        return vectors

    def class_vectors(self, graph: HetGraph) -> Tensor:
        """For each class, the mean of its name, its path, its keywords and its description, whichever it has."""
        taxonomy, labels = graph.taxonomy, graph.taxonomy.labels
        if not labels:
            return self.open(graph).encode([], "query").vectors
        lineages = [taxonomy.path(n)[::-1] if self.paths and not c.catch_all else [] for n, c in enumerate(labels)]
        templates = self._templates(graph)
        paths = [[labels[step].phrase for step in path[:PATH_LENGTH]] for path in lineages]
        kinds = [
            [[] if label.catch_all else [form.format(label.phrase) for form in templates] for label in labels],
            [[", ".join(path)] if len(path) > 1 else [] for path in paths],
            [[form.format(word) for word in label.keywords for form in templates[:2]] for label in labels],
            [[label.description] if label.description else [] for label in labels],
        ]
        means = self._means(graph, [texts for kind in kinds for texts in kind])
        vectors = F.normalize(means.view(len(kinds), len(labels), -1).sum(0), dim=1)
        return without_direction(vectors, self._subjects(graph).mean(0)) if self.contrast else vectors

    def subject_vectors(self, graph: HetGraph) -> Tensor:
        """Everyday subjects, encoded as the names of classes are with `contrast`."""
        subjects = self._subjects(graph)
        return without_direction(subjects, subjects.mean(0))

    def _subjects(self, graph: HetGraph) -> Tensor:
        return self._means(graph, [[form.format(name) for form in self._templates(graph)] for name in SUBJECTS])

    def _templates(self, graph: HetGraph) -> Sequence[str]:
        # English sentences around names in another language make those alike.
        templates = ("{}",) if self.name_ == self.by_language[1] else self.templates
        return templates[:FEW_TEMPLATES] if len(graph.taxonomy) > MANY_CLASSES else templates

    def _means(self, graph: HetGraph, groups: list[list[str]]) -> Tensor:
        """The mean direction of each group of texts."""
        vectors = self.open(graph).encode([self.prefix_ + text for texts in groups for text in texts], "query").vectors
        group = torch.repeat_interleave(torch.tensor([len(texts) for texts in groups], device=graph.device))
        member = torch.arange(len(group), device=graph.device)
        return F.normalize(Sparse(group, member, None, (len(groups), len(group))) @ vectors, dim=1)


def passages(graph: HetGraph, texts: Sequence[str]) -> tuple[Sequence[str], Sparse | None]:
    """The texts to encode. If the documents have gathered theirs, these are the distinct parts, with their weights."""
    if not (graph.schema.layout and "text" in graph.schema.layout.gathered):
        return texts, None
    parts = [text.split(PASSAGE) for text in texts]
    code, distinct = pd.factorize(np.fromiter(chain.from_iterable(parts), object))
    # In scripts without spaces, the characters tell the length.
    words = np.array([max(len(text.split(None, FULL_WORDS)), len(text.encode()) // 8) for text in distinct])
    weight, lengths = (words.clip(max=FULL_WORDS) / FULL_WORDS)[code], np.fromiter(map(len, parts), np.int64)
    row, col, weight = (
        torch.from_numpy(a).to(graph.device) for a in (np.arange(len(parts)).repeat(lengths), code, weight)
    )
    return distinct.tolist(), Sparse(row, col, weight, (len(parts), len(distinct)))


def prefix_of(encoder: str) -> str:
    """What this encoder expects before each text."""
    return next((prefix for mark, prefix in PREFIXES.items() if mark in encoder.split("/")[-1]), "")


def are_qualities(graph: HetGraph, default: SentenceEncoder) -> bool:
    """Whether the leaves' names are a rating scale, or closer to the two nearest qualities than to two subjects."""
    names = [label.phrase for label in leaf_labels(graph) if not (label.catch_all or means_other(label.phrase))]
    if not 0 < len(names) <= len(QUALITIES) or are_codes(names):
        return False
    own, *others = (default.encode(texts, "query").vectors for texts in (names, QUALITIES, SUBJECTS))
    to_qualities, to_subjects = ((own @ other.T).topk(2).values.mean() for other in others)
    return ratings(names) is not None or bool(to_qualities - to_subjects > LEAST_QUALITY)
