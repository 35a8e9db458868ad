"""A second, larger encoder beside the first."""

from collections.abc import Sequence
from functools import partial
from typing import ClassVar

import torch
from torch import Tensor
from torch.nn import functional as F

from hetnet.graph.hetgraph import HetGraph
from hetnet.graph.keys import TEXT
from hetnet.ops.maths import MEAN_PSEUDO_COUNT, centred, mean_of_present, present, spread
from hetnet.ops.utils.sentence_encoder import UsesEncoder
from hetnet.runtime import cpu_seconds

MOST_CHARACTERS = 1000  # This encoder only reads the start of a document.
PREFIXES = {"e5-": "query: "}  # These models were trained with a prefix that they don't declare.
OPERATIONS_PER_CHARACTER = 2.2e7  # for a model of BERT-base's size and in int8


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

    by_language = ("intfloat/e5-base-v2", "sentence-transformers/paraphrase-multilingual-mpnet-base-v2")
    bounds: ClassVar = {"weight": (0.01, 100)}
    writes = (("doc", "x"), ("doc", "h"), ("label", "x"))
    reads, optional_reads = (TEXT, *writes), (("doc", "earlier"),)

    def check(self, graph: HetGraph) -> None:
        self.start(graph)

    def seconds(self, graph: HetGraph) -> float:
        return cpu_seconds(
            OPERATIONS_PER_CHARACTER * sum(min(len(text), MOST_CHARACTERS) for text in graph["doc"].text)
        )

    def learn(self, graph: HetGraph) -> None:
        if self.source_ is None:
            return
        x = self.fitted_vectors(graph, partial(self._encode, graph))
        self.mean_ = mean_of_present(x, MEAN_PSEUDO_COUNT)
        old, new = graph["label"].x, self.class_vectors(graph, self._prefix())
        new = (new - mean_of_present(new[graph.leaves])) * present(new)[:, None]
        part = self.weight * centred(x, self.mean_)
        scale = self.names * spread(graph["doc"].h @ old[graph.leaves].T) / spread(part @ new[graph.leaves].T)
        graph["label"].x = F.normalize(torch.cat([old, scale * new], 1), dim=1)
        self._append(graph, part)

    def attach(self, graph: HetGraph) -> None:
        if self.source_ is not None:
            self._append(graph, self.weight * centred(self._encode(graph, graph["doc"].text), self.mean_))

    def _encode(self, graph: HetGraph, texts: Sequence[str]) -> Tensor:
        prefix = self._prefix()
        openings = (t if len(t) <= MOST_CHARACTERS else t[:MOST_CHARACTERS].rsplit(None, 1)[0] for t in texts)
        return self.open(graph).encode([text and prefix + text for text in openings]).vectors

    def _prefix(self) -> str:
        return next((prefix for mark, prefix in PREFIXES.items() if mark in str(self.source_).split("/")[-1]), "")

    def _append(self, graph: HetGraph, part: Tensor) -> None:
        docs = graph["doc"]
        docs.x = torch.cat([docs.x, torch.zeros_like(part)], 1)
        docs.h = F.normalize(torch.cat([docs.h, part], 1), dim=1)
