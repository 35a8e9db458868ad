"""What the operators that run a sentence encoder share."""

import copy
import logging
import os
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from typing import Any, ClassVar, Self

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from hetnet.errors import InputError
from hetnet.graph.hetgraph import HetGraph
from hetnet.graph.sparse import Sparse
from hetnet.ops.base import Operator
from hetnet.text.encoders.sentence import SentenceEncoder
from hetnet.text.hub import DEFAULT_ENCODER, fingerprint_of
from hetnet.text.language_id import foreign_language, script_language

logger = logging.getLogger("hetnet")

# A bare word is an odd text to an encoder; the mean of a few sentences is nearer to documents.
TEMPLATES = ("{}", "This is about {}.", "It is a {}.", "Topic: {}", "This is {}.")
MANY_CLASSES, FEW_TEMPLATES = 10_000, 2  # With more classes than this, only the first templates are used.
PATH_LENGTH = 4  # a class and its nearest ancestors

# What operators open their encoder with, given `SentenceEncoder`'s arguments. A cluster sets one that uses its workers.
encoder_factory: ContextVar[Callable[..., SentenceEncoder]] = ContextVar("encoder_factory", default=SentenceEncoder)


def corpus_language(graph: HetGraph) -> str | None:
    """The language that calls for a multilingual encoder: that of many documents, or of classes in another script."""
    words = (word for c in graph.taxonomy.labels for word in (c.phrase, *c.keywords, c.description or ""))
    return foreign_language(graph["doc"].text) or script_language(" ".join(words))


class UsesEncoder(Operator):
    """A base class that opens a sentence encoder, encodes the classes, and can keep the documents' vectors.

    Args:
        encoder: A sentence-transformers model or folder, or `auto` to choose by the documents' language.
        precision: The encoder's arithmetic, as in `SentenceEncoder`.
        templates: The sentences that a class's name is put in. The multilingual encoder gets the bare name.
        paths: Whether a class's name is also encoded together with its ancestors' names.
        remember: Whether to keep the fitted documents' vectors, so that an update only encodes the new documents.
    """

    encoder: str | os.PathLike[str] | None = "auto"
    precision: str = "auto"
    templates: Sequence[str] = TEMPLATES
    paths: bool = False
    remember: bool = False

    by_language: ClassVar[tuple[str, str]]  # for English, and for the rest

    def start(self, graph: HetGraph) -> None:
        """Choose and open the encoder, unless there is no text or this is an update, which keeps the earlier one."""
        self._encoder: SentenceEncoder | None = None
        self._language: str | None = None
        if "earlier" in graph["doc"]:
            return
        self.source_: str | None = None  # a folder's full path, so that a saved model finds it from anywhere
        self.name_: str | None = None  # the same, but it stays when the encoder is moved
        self.revision_: str | None = None
        self.fingerprint_: str | None = None
        if self.encoder is not None and any(graph["doc"].text):
            self._language = corpus_language(graph) if self.encoder == "auto" else None
            self.source_ = self.by_language[bool(self._language)] if self.encoder == "auto" else str(self.encoder)
            source = self.open(graph).source
            self.source_ = self.name_ = source.name
            self.revision_, self.fingerprint_ = source.revision, fingerprint_of(source)

    def carry_over(self, fitted: Self | None) -> Self:
        if fitted is None or str(fitted.encoder) != str(self.encoder):
            raise InputError("An update can't change the encoders, as the texts are gone. Fit the model again.")
        return copy.copy(fitted)

    def load_state_dict(self, state: dict[str, Any]) -> Self:
        """A saved model may have only a source and a revision."""
        return super().load_state_dict({"name_": state.get("source_"), "fingerprint_": None} | state)

    def open(self, graph: HetGraph) -> SentenceEncoder:
        """Return the encoder. It is kept, because finding a folder's revision reads all its files."""
        encoder: SentenceEncoder | None = getattr(self, "_encoder", None)
        if encoder is None or encoder.device != graph.device:
            version = {"revision": self.revision_, "fingerprint": self.fingerprint_}
            encoder = encoder_factory.get()(str(self.source_), device=graph.device, precision=self.precision, **version)
            self._encoder = encoder
        return encoder

    def text_vectors(self, graph: HetGraph, texts: Sequence[str]) -> Tensor:
        """Encode these texts, one for each of the graph's documents."""
        raise NotImplementedError

    def fitted_vectors(self, graph: HetGraph) -> Tensor:
        """Encode the documents that are being fitted. In an update, the earlier ones keep their vectors."""
        docs = graph["doc"]
        if language := self._language:
            logger.warning("Using the multilingual encoder %s, as text is not English but %r.", self.source_, language)
        if (earlier := docs.get("earlier")) is None:
            vectors = self.text_vectors(graph, docs.text)
        else:
            texts = np.where(earlier.cpu().numpy() < 0, docs.text, "").tolist()
            if self.encoder != "auto" and self.name_ == DEFAULT_ENCODER and (language := foreign_language(texts)):
                logger.warning("New text is in %r, but the model reads English. Fit it again on everything.", language)
            vectors = self.text_vectors(graph, texts).where(earlier[:, None] < 0, self.vectors_[earlier].float())
        if self.remember:
            exact = all(torch.equal(part.half().float(), part) for part in vectors.split(65_536))
            self.vectors_: Tensor = vectors.half() if exact else vectors
        return vectors

    def class_vectors(self, graph: HetGraph, prefix: str = "") -> Tensor:
        """For each class, the mean of its name, its path, its keywords and its description, whichever it has."""
        taxonomy, labels = graph.taxonomy, graph.taxonomy.labels
        lineages = [taxonomy.path(n)[::-1] if self.paths and not c.catch_all else [] for n, c in enumerate(labels)]
        # English sentences around names in another language make those alike.
        templates = ("{}",) if self.name_ == self.by_language[1] else self.templates
        templates = templates[:FEW_TEMPLATES] if len(labels) > MANY_CLASSES else templates
        paths = [[labels[step].phrase for step in path[:PATH_LENGTH]] for path in lineages]
        kinds = [
            [[] if label.catch_all else [form.format(label.phrase) for form in templates] for label in labels],
            [[", ".join(path)] if len(path) > 1 else [] for path in paths],
            [[form.format(word) for word in label.keywords for form in templates[:2]] for label in labels],
            [[label.description] if label.description else [] for label in labels],
        ]
        groups = [texts for kind in kinds for texts in kind]
        vectors = self.open(graph).encode([prefix + text for texts in groups for text in texts], "query").vectors
        group = torch.repeat_interleave(torch.tensor([len(texts) for texts in groups], device=graph.device))
        member = torch.arange(len(group), device=graph.device)
        means = F.normalize(Sparse(group, member, None, (len(groups), len(group))) @ vectors, dim=1)
        return F.normalize(means.view(len(kinds), len(labels), -1).sum(0), dim=1)
