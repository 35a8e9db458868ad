"""A second, larger encoder beside the first."""

from collections.abc import Sequence
from functools import partial
from typing import ClassVar

import torch
from torch import Tensor
from torch.nn import functional as F

from hetnet.graph.hetgraph import HetGraph
from hetnet.ops.embed.centre import DOUBT
from hetnet.ops.maths import mean_of_present, present, spread
from hetnet.ops.utils.sentence_encoder import UsesEncoder
from hetnet.runtime import cpu_seconds

OPENING = 1000  # characters of a document that this encoder reads
PREFIXES = {"e5-": "query: "}  # that these models were trained with, but don't declare
OPERATIONS = 2.2e7  # for a character, in a model of BERT-base's size and in int8


class Enrich(UsesEncoder):
    """Append another encoder's vectors to `doc.h` and `label.x`, and as many zeros to `doc.x`.

    They are centred first, as some encoders put all texts close together, so what the documents have in
    common still comes from the first encoder. Without text this does nothing.

    Args:
        weight: the length of a document's new part, if the old has 1.
        names: the spread of the names' scores in the new part, if in the old it is 1.
    """

    weight: float = 1.3
    names: float = 2.0

    by_language = ("intfloat/e5-base-v2", "sentence-transformers/paraphrase-multilingual-mpnet-base-v2")
    bounds: ClassVar = {"weight": (0.01, 100)}
    reads = writes = (("doc", "x"), ("doc", "h"), ("label", "x"))

    def check(self, graph: HetGraph) -> None:
        self.start(graph)

    def seconds(self, graph: HetGraph) -> float:
        return cpu_seconds(OPERATIONS * sum(min(len(text), OPENING) for text in graph["doc"].text))

    def learn(self, graph: HetGraph) -> None:
        if self.source_ is None:
            return
        x = self.fitted_vectors(graph, partial(self._encode, graph))
        self.mean_ = mean_of_present(x, DOUBT)
        old, new = graph["label"].x, self.class_vectors(graph, self._prefix())
        new = (new - mean_of_present(new[graph.leaves])) * present(new)[:, None]
        part = self._centred(x)
        scale = self.names * spread(graph["doc"].h @ old[graph.leaves].T) / spread(part @ new[graph.leaves].T)
        graph["label"].x = F.normalize(torch.cat([old, scale * new], 1), dim=1)
        self._append(graph, part)

    def attach(self, graph: HetGraph) -> None:
        if self.source_ is not None:
            self._append(graph, self._centred(self._encode(graph, graph["doc"].text)))

    def _encode(self, graph: HetGraph, texts: Sequence[str]) -> Tensor:
        prefix = self._prefix()
        openings = (text if len(text) <= OPENING else text[:OPENING].rsplit(None, 1)[0] for text in texts)
        return self.open(graph).encode([text and prefix + text for text in openings]).vectors

    def _prefix(self) -> str:
        return next((prefix for mark, prefix in PREFIXES.items() if mark in str(self.source_).split("/")[-1]), "")

    def _centred(self, x: Tensor) -> Tensor:
        return self.weight * F.normalize(x - self.mean_, dim=1) * present(x)[:, None]

    def _append(self, graph: HetGraph, part: Tensor) -> None:
        docs = graph["doc"]
        docs.x = torch.cat([docs.x, torch.zeros_like(part)], 1)
        docs.h = F.normalize(torch.cat([docs.h, part], 1), dim=1)
