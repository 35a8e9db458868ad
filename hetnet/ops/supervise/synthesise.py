"""Training documents, drawn from each class's distribution."""

from math import inf
from typing import ClassVar, Literal

import torch
from torch import Tensor
from torch.nn import functional as F

from hetnet.graph.hetgraph import HetGraph
from hetnet.graph.keys import DRAWS
from hetnet.ops.base import Preparation
from hetnet.ops.maths import present
from hetnet.ops.nn.lstm_generator import continue_words, train_language_model
from hetnet.ops.vmf import sample_vmf

BLOCK = 4096  # pseudo-documents made at once
SPAN = 40  # words after which the language model begins again


class Synthesise(Preparation):
    """Write `pseudo` nodes, with `label`, `tokens`, `stops` and the direction `z` that each was drawn around.

    Each is as long as the mean document. Its words come from the `top` nearest its direction, or
    from the corpus at large; its metadata values likewise, as many as a real document has.

    Args:
        per_class: how many for each class.
        background: the share of words from the corpus at large.
        top: how many of the nearest words are drawn from; a tenth of a small vocabulary at most.
        generator: `words` draws them independently. `lstm` lets a language model of the corpus go
            on from the word nearest the direction.
        lstm_steps: the batches that the language model is trained on.
    """

    per_class: int = 500
    background: float = 0.2
    top: int = 50
    generator: Literal["words", "lstm"] = "words"
    lstm_steps: int = 500
    seed: int = 0

    bounds: ClassVar = {"per_class": (1, inf), "top": (1, inf), "background": (0, 1)}
    reads = (DRAWS, ("sphere", "mean"), ("token", "z"), ("doc", "tokens"))
    writes = (("pseudo", "label"), ("pseudo", "tokens"), ("pseudo", "stops"), ("pseudo", "z"))

    def learn(self, graph: HetGraph) -> None:
        rng = torch.Generator(graph.device).manual_seed(self.seed)
        draws, spheres, docs = graph.matrix(DRAWS).normalised(), graph["sphere"], graph["doc"]
        labels = draws.lengths.nonzero()[:, 0]
        # Evenly spaced marks on the cumulated shares give each component its due number of draws.
        marks = (torch.arange(len(labels) * self.per_class, device=graph.device).double() + 0.5) / self.per_class
        entry = torch.searchsorted(draws.weight.double().cumsum(0), marks).clamp_max(len(draws.row) - 1)
        directions = sample_vmf(spheres.mean[draws.col[entry]], spheres.kappa[draws.col[entry]], rng)

        vectors, kind = F.normalize(graph["token"].z, dim=1), graph["token"].kind
        stream = docs.tokens[docs.tokens >= 0]
        counts = stream.bincount(minlength=len(vectors)).float()
        parts = []
        for number in (*range(1, int(kind.max()) + 1), 0):
            ids = ((kind == number) & (counts > 0) if number else kind == 0).nonzero()[:, 0]
            if len(ids):
                length = float(counts[ids].sum()) / graph.num_docs
                if number == 0 and self.generator == "lstm":
                    words = stream[kind[stream] == 0]
                    parts.append(self._sequences(directions, vectors[ids], counts[ids], words, round(length), rng))
                else:
                    parts.append(ids[self._bags(directions, vectors[ids], counts[ids], max(round(length), 1), rng)])
        tokens = torch.cat(parts, 1).int()
        stops = torch.rand(tokens.shape, generator=rng, device=graph.device) < docs.stops.sum() / len(stream)
        graph["pseudo"].update(
            {"num_nodes": len(tokens), "label": draws.row[entry], "tokens": tokens, "stops": stops, "z": directions}
        )

    def _bags(self, directions: Tensor, vectors: Tensor, counts: Tensor, length: int, rng: torch.Generator) -> Tensor:
        bags, top = [], min(self.top, max(len(vectors) // 10, 1))
        for block in directions.split(BLOCK):
            cosine, nearest = (block @ vectors.T).where(present(vectors), -2).topk(top)
            near = nearest.gather(
                1,
                torch.multinomial(cosine.softmax(1), length, replacement=True, generator=rng),
            )
            common = torch.multinomial(counts, near.numel(), replacement=True, generator=rng).view_as(near)
            bags.append(
                near.where(torch.rand(near.shape, generator=rng, device=near.device) >= self.background, common)
            )
        return torch.cat(bags)

    def _sequences(
        self, directions: Tensor, vectors: Tensor, counts: Tensor, stream: Tensor, length: int, rng: torch.Generator
    ) -> Tensor:
        span = max(min(SPAN, length), 2)
        model = train_language_model(vectors, stream, span, self.lstm_steps, rng)
        first = torch.cat([(block @ vectors.T).argmax(1) for block in directions.split(BLOCK)])
        starts = first.repeat_interleave(max(round(length / span), 1))
        spans = [continue_words(model, vectors, counts, block, span, rng) for block in starts.split(BLOCK)]
        return torch.cat(spans).view(len(directions), -1)
