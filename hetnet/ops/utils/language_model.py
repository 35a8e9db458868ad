"""What the operators that run a pretrained transformer share."""

import logging
from collections.abc import Iterator
from functools import cache
from math import inf
from typing import Any, ClassVar

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from hetnet.errors import InputError, listing
from hetnet.graph.hetgraph import HetGraph
from hetnet.internals.precision import Precision
from hetnet.ops.component import Component
from hetnet.ops.utils.words import read_passages
from hetnet.text.encoders.contextual import ContextEncoder
from hetnet.text.encoders.transformer import DEFAULT_LANGUAGE_MODEL, ModelName, Transformer
from hetnet.text.hub import DEFAULT_ENCODER, MULTILINGUAL_ENCODER, fingerprint_of
from hetnet.text.language_id import foreign_language
from hetnet.text.passages import Passages

CHARS_PER_SUBWORD, SUBWORDS_PER_WORD = 4.3, 1.3  # in English, for estimates of time

# The models that these names stand for: in an English corpus, and in any other.
AUTOMATIC = {
    "auto": (DEFAULT_ENCODER, MULTILINGUAL_ENCODER),
    "auto-mlm": (DEFAULT_LANGUAGE_MODEL, "distilbert/distilbert-base-multilingual-cased"),
}


class UsesModel[Model: Transformer](Component):
    """The first base class of an operator that runs a pretrained transformer.

    It opens the model in `check`, so that a wrong name fails before any work is done.

    Args:
        encoder: A model on huggingface.co, or a folder. `auto` takes a sentence encoder for the documents' language,
            and `auto-mlm` a masked language model.
        precision: The model's arithmetic, as in `SentenceEncoder`.
        length: How many words of each document are read.
    """

    encoder: ModelName = "auto-mlm"
    precision: Precision = "auto"
    length: int = 200

    opens: ClassVar[type[Transformer]]
    bounds: ClassVar = {"length": (1, inf)}

    def check(self, graph: HetGraph) -> None:
        require_text(graph)
        self._model = self.opens(model_for(self.encoder, graph), device=graph.device, precision=self.precision)
        self._model.check()

    def model(self, graph: HetGraph) -> Model:
        """The model that was checked or, after loading, the very revision that was fitted."""
        if not hasattr(self, "_model") or self._model.device != graph.device:
            version: dict[str, Any] = {"revision": self.revision_, "fingerprint": getattr(self, "fingerprint_", None)}
            self._model = self.opens(self.source_, device=graph.device, precision=self.precision, **version)
        self.source_: str = self._model.source.name
        self.revision_: str = self._model.source.revision
        self.fingerprint_ = fingerprint_of(self._model.source, self._model.kind)
        return self._model  # type: ignore[return-value]

    def relocate(self, encoder: str) -> None:
        self.source_ = encoder

    def passages(self, graph: HetGraph) -> Passages:
        """The first `length` words of each document."""
        return read_passages(graph, self.length)

    def subwords(self, graph: HetGraph) -> float:
        """About how many subwords the model reads of all the documents."""
        sizes = np.fromiter(map(len, graph["doc"].text), float) / CHARS_PER_SUBWORD
        return float(sizes.clip(max=self.length * SUBWORDS_PER_WORD).sum())

    def seconds(self, graph: HetGraph) -> float:
        return self._model.seconds(self.subwords(graph))


def model_for(name: ModelName, graph: HetGraph) -> str:
    """The model of that name or, for one of `AUTOMATIC`, the one that reads the documents' language."""
    if name not in AUTOMATIC:
        return str(name)
    english, multilingual = AUTOMATIC[str(name)]
    if language := foreign_language(graph["doc"].text):
        _note_choice(multilingual, language)
    return multilingual if language else english


@cache
def _note_choice(model: str, language: str) -> None:
    """Warn once, although each of a method's operators makes the choice."""
    logging.getLogger("hetnet").warning("Using the multilingual model %s, as the text is in %r.", model, language)


def require_text(graph: HetGraph) -> None:
    """Raise if every document is blank."""
    if not any(graph["doc"].text):
        where = f"Every document is blank in {listing(graph.schema.text)}" if graph.schema.text else "No text was read"
        raise InputError(f"{where}, and this method needs text. Name its column, or use the method auto.")


def occurrences(model: ContextEncoder, passages: Passages, words: pd.Index) -> Iterator[tuple[Tensor, Tensor, Tensor]]:
    """Yield, for a chunk of texts at a time, each token's text, its index in `words` or -1, and its vector."""
    text, word = indexed(passages, words, model.device)
    for part, vectors in model.stream(passages):
        yield text[part], word[part], vectors


def indexed(passages: Passages, words: pd.Index, device: torch.device) -> tuple[Tensor, Tensor]:
    """For each token, the number of its text, and its index in `words` or -1."""
    tokens = passages.tokens
    word = words.get_indexer(pd.Index(tokens.vocabulary, dtype=object))[tokens.word]
    return torch.as_tensor(tokens.text, device=device), torch.as_tensor(word, device=device)
