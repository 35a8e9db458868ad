"""Vectors for the few documents of an English corpus that are in other languages."""

import copy
import json
import logging
import os
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import Self, TypedDict

import numpy as np
import torch
from torch import Tensor

from hetnet.errors import EncoderError
from hetnet.graph.hetgraph import HetGraph
from hetnet.graph.keys import TEXT, Key
from hetnet.ops.maths import MEAN_PSEUDO_COUNT, mean_of_present, present, without_direction
from hetnet.ops.utils.sentence_encoder import KeepsEncoder, are_qualities, corpus_language, encoder_factory, prefix_of
from hetnet.text.encoders.sentence import SentenceEncoder
from hetnet.text.hub import DEFAULT_ENCODER, MULTILINGUAL_ENCODER, fingerprint_of
from hetnet.text.language_id import foreign_language, foreign_texts, sample_rows

logger = logging.getLogger("hetnet")

# The map between the encoders is fitted on phrases made of common English words, and on some of the English documents.
PHRASES, PHRASE_WORDS, DOCUMENTS = 2048, 3, 256


class Bridge(TypedDict):
    """The map `x @ rotation + offset` from one revision of the multilingual encoder to the English encoder."""

    rotation: Tensor
    offset: Tensor
    revision: str


class EncodeForeign(KeepsEncoder):
    """Replace `doc.x` of each document that isn't English, where `Encode` has chosen the English encoder.

    Such a document is marked in `doc.foreign` and read by the multilingual encoder. Its vector is rotated into the
    English encoder's space, and gets the English documents' mean and spread. The rotation is the orthogonal Procrustes
    solution for English texts that both encoders have read. If the multilingual encoder can't be had, the document gets
    zeros, as a blank one does. All other documents keep their vectors.

    Args:
        encoder: The option that `Encode` was given. Unless it is `auto`, this step changes nothing.
        precision: The encoders' arithmetic, as in `SentenceEncoder`.
        windows: How many windows of a long document are encoded.
        for_qualities: The option that `Encode` was given.

    Attributes:
        languages_: The number of fitted documents that were found in each other language, by its ISO code.

    Example:
        >>> import hetnet
        >>> graph = hetnet.ops.Encode(encoder="auto")(hetnet.read(["A rye loaf", "A late goal"], labels="food,sport"))
        >>> hetnet.ops.EncodeForeign()(graph)["doc"].foreign.tolist()
        [False, False]
    """

    encoder: str | os.PathLike[str] | None = "auto"
    precision: str = "auto"
    windows: int = 1
    for_qualities: str | os.PathLike[str] | None = None

    reads, optional_reads = (TEXT, ("doc", "x")), (("doc", "earlier"),)
    writes = (("doc", "x"), ("doc", "foreign"))

    def _start(self, graph: HetGraph, texts: Sequence[str]) -> None:
        """Forget any earlier fit, and note the English encoder if `doc.x` is known to come from it."""
        self.source_: str | None = None
        self.bridge_: Bridge | None = None
        self.rows_: Tensor = torch.zeros(0, dtype=torch.long, device=graph.device)
        self.vectors_: Tensor = graph["doc"].x[:0].clone()
        self.codes_: list[str] = []
        self.languages_: dict[str, int] = {}
        self._encoder = None
        if self.encoder != "auto" or graph.schema.vectors:
            return
        if "earlier" in graph["doc"]:  # The model was fitted without this step, so its encoder is unknown here.
            if language := foreign_language(texts):
                logger.warning("New text is in %r. If the model reads English, fit it again on everything.", language)
        elif not corpus_language(graph):
            encoder = SentenceEncoder(DEFAULT_ENCODER, device=graph.device, precision=self.precision)
            if self.for_qualities is not None and are_qualities(graph, encoder):
                encoder = SentenceEncoder(self.for_qualities, device=graph.device, precision=self.precision)
            source = encoder.source
            self.source_, self.revision_, self.fingerprint_ = source.name, source.revision, fingerprint_of(source)

    def learn(self, graph: HetGraph) -> None:
        docs, earlier = graph["doc"], graph["doc"].get("earlier")
        texts = docs.text if earlier is None else np.where(earlier.cpu().numpy() < 0, docs.text, "").tolist()
        if earlier is None or not hasattr(self, "source_"):
            self._start(graph, texts)
        docs.foreign = torch.zeros(graph.num_docs, dtype=torch.bool, device=graph.device)
        if self.source_ is None:
            return
        found = self._find(graph, texts)
        kept = self.rows_[:0] if earlier is None else torch.isin(earlier, self.rows_).nonzero()[:, 0]
        places = kept if earlier is None else torch.searchsorted(self.rows_, earlier[kept])
        rows, order = torch.cat([kept, kept.new_tensor(list(found))]).sort()
        docs.foreign = docs.foreign.index_fill(0, rows, True)
        english = present(docs.x) & ~docs.foreign
        self.mean_ = english.float() @ docs.x / (english.sum() + MEAN_PSEUDO_COUNT)
        vectors = torch.cat([self.vectors_[places], self._read(graph, texts, found, english)])
        codes = [*(self.codes_[place] for place in places.tolist()), *found.values()]
        self.rows_, self.vectors_, self.codes_ = rows, vectors[order], [codes[place] for place in order.tolist()]
        self.languages_ = dict(Counter(sorted(codes)).most_common())
        self.restore(graph, ("doc", "x"))

    def attach(self, graph: HetGraph) -> None:
        docs = graph["doc"]
        found = {} if self.source_ is None else self._find(graph, docs.text)
        rows = self.rows_.new_tensor(list(found))
        docs.foreign = torch.zeros(graph.num_docs, dtype=torch.bool, device=graph.device).index_fill(0, rows, True)
        if found:
            docs.x = docs.x.index_copy(0, rows, self._read(graph, docs.text, found))

    def carry_over(self, fitted: Self | None) -> Self:
        return copy.copy(fitted or self)

    def relocate(self, encoder: str) -> None:
        self.source_ = self.source_ and encoder

    def restore(self, graph: HetGraph, key: Key) -> None:
        if key == ("doc", "x") and len(self.rows_) and (x := graph["doc"].get("x")) is not None:
            graph["doc"].x = x.index_copy(0, self.rows_, self.vectors_.to(x.dtype))

    def _find(self, graph: HetGraph, texts: Sequence[str]) -> dict[int, str]:
        return foreign_texts(texts, _vocabulary(self.open(graph).source.folder))

    def _read(
        self, graph: HetGraph, texts: Sequence[str], found: dict[int, str], english: Tensor | None = None
    ) -> Tensor:
        """The vectors of the texts that were found. In a fit, `english` marks those that may teach the map."""
        zeros = graph["doc"].x.new_zeros(len(found), len(self.mean_))
        if not found:
            return zeros
        counts = ", ".join(f"{code} {count:,}" for code, count in Counter(sorted(found.values())).most_common())
        what = f"{len(found):,} {'document that is' if len(found) == 1 else 'documents that are'} not in English"
        try:
            revision = self.bridge_["revision"] if self.bridge_ else None
            options = {"device": graph.device, "precision": self.precision, "revision": revision}
            encoder = encoder_factory.get()(MULTILINGUAL_ENCODER, **options)
            x = encoder.encode([texts[row] for row in found], windows=self.windows).vectors
        except EncoderError as error:
            logger.warning("Skipping the text of %s (%s), for lack of a multilingual encoder. %s", what, counts, error)
            return zeros
        logger.warning("Using the multilingual encoder %s for %s (%s).", MULTILINGUAL_ENCODER, what, counts)
        if self.bridge_ is None and english is not None:
            readable = np.where(english.cpu().numpy(), np.asarray(texts, object), "").tolist()
            self.bridge_ = self._bridge(graph, encoder, sample_rows(readable, DOCUMENTS))
        bridge = self.bridge_ or self._bridge(graph, encoder, [])
        # Unit vectors with a given mean differ from it mostly at right angles, and by this much.
        spread = (1 - self.mean_.square().sum()).sqrt()
        return self.mean_ + spread * without_direction(x @ bridge["rotation"] + bridge["offset"], self.mean_)

    def _bridge(self, graph: HetGraph, multilingual: SentenceEncoder, rows: list[int]) -> Bridge:
        """Fit the map on the phrases, which need no corpus, and on these English documents."""
        docs, english = graph["doc"], self.open(graph)
        words = [word for word in _vocabulary(english.source.folder) if len(word) > 2 and word.isascii()]
        phrases = [" ".join(words[start : PHRASES * PHRASE_WORDS : PHRASES]) for start in range(PHRASES)]
        theirs, ours = multilingual.encode([docs.text[row] for row in rows], windows=self.windows).vectors, docs.x[rows]
        prefixed = [prefix_of(english.source.name) + phrase for phrase in phrases]
        pairs = [(multilingual.encode(phrases).vectors, english.encode(prefixed).vectors), (theirs, ours)]
        covariances = [(a - mean_of_present(a)).T @ (b - mean_of_present(b)) for a, b in pairs]
        left, _, right = torch.linalg.svd(torch.stack(covariances).sum(0).double(), full_matrices=False)
        rotation = (left @ right).float()
        offset = mean_of_present(ours - theirs @ rotation, MEAN_PSEUDO_COUNT)
        return {"rotation": rotation, "offset": offset, "revision": multilingual.source.revision}


@lru_cache(maxsize=1)
def _vocabulary(folder: Path) -> dict[str, None]:
    """The whole words that the English encoder's tokenizer has, the commonest first."""
    if (path := folder / "vocab.txt").is_file():
        tokens = path.read_text("utf-8").split()
    else:
        numbers = json.loads((folder / "tokenizer.json").read_bytes())["model"]["vocab"]
        tokens = sorted(numbers, key=numbers.get)
    return dict.fromkeys(filter(str.isalpha, tokens))
