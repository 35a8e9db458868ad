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
from hetnet.ops.supervise.spheres import SPHERES
from hetnet.ops.vmf import sample_vmf

DOCUMENTS_PER_CHUNK = 4096  # how many pseudo-documents are generated at once
WORDS_PER_SEQUENCE = 40  # the language model starts afresh after this many words


class Synthesise(Preparation):
    """Draw pseudo-documents for training from each class's distribution, as `pseudo` nodes.

    Each has a `label`, `tokens`, `stops`, and the direction `z` that it was drawn around. It has as many words and
    metadata values as an average document. Run this step after `JoinTokens` and `FitSpheres` or `PlaceSpheres`.

    Args:
        per_class: how many pseudo-documents each class gets.
        background: the share of tokens that are drawn by their frequency in the whole corpus.
        top: the other tokens are drawn from this many nearest to the direction, but at most a tenth of the vocabulary.
        generator: `words` draws the words independently. `lstm` trains a language model on the corpus, and lets it
            continue from the word that is nearest to the direction.
        lstm_steps: the number of batches that the language model is trained on.
        seed: the seed of all draws.

    Example:
        >>> import hetnet
        >>> graph = hetnet.WeSTClass(per_class=8).fit(hetnet.read(["rye bread", "a goal"], labels="bread,goal")).graph_
        >>> hetnet.ops.Synthesise(per_class=2)(graph)["pseudo"].label
        tensor([0, 0, 1, 1])
    """

    per_class: int = 500
    background: float = 0.2
    top: int = 50
    generator: Literal["words", "lstm"] = "words"
    lstm_steps: int = 500
    seed: int = 0

    bounds: ClassVar = {"per_class": (1, inf), "top": (1, inf), "background": (0, 1)}
    reads = (DRAWS, *SPHERES, ("token", "z"), ("token", "kind"), ("doc", "tokens"), ("doc", "stops"))
    writes = (("pseudo", "label"), ("pseudo", "tokens"), ("pseudo", "stops"), ("pseudo", "z"))

    def learn(self, graph: HetGraph) -> None:
        rng = torch.Generator(graph.device).manual_seed(self.seed)
        draws, spheres, docs = graph.matrix(DRAWS).normalised(), graph["sphere"], graph["doc"]
        labels = draws.lengths.nonzero()[:, 0]
        # Systematic sampling gives each mixture component its due number of draws.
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
        for block in directions.split(DOCUMENTS_PER_CHUNK):
            cosine, nearest = (block @ vectors.T).where(present(vectors), -2).topk(top)
            near = nearest.gather(1, torch.multinomial(cosine.softmax(1), length, replacement=True, generator=rng))
            common = torch.multinomial(counts, near.numel(), replacement=True, generator=rng).view_as(near)
            topical = torch.rand(near.shape, generator=rng, device=near.device) >= self.background
            bags.append(near.where(topical, common))
        return torch.cat(bags)

    def _sequences(
        self, directions: Tensor, vectors: Tensor, counts: Tensor, stream: Tensor, length: int, rng: torch.Generator
    ) -> Tensor:
        span = max(min(WORDS_PER_SEQUENCE, length), 2)
        model = train_language_model(vectors, stream, span, self.lstm_steps, rng)
        first = torch.cat([(block @ vectors.T).argmax(1) for block in directions.split(DOCUMENTS_PER_CHUNK)])
        starts = first.repeat_interleave(max(round(length / span), 1))
        chunks = starts.split(DOCUMENTS_PER_CHUNK)
        spans = [continue_words(model, vectors, counts, chunk, span, rng) for chunk in chunks]
        return torch.cat(spans).view(len(directions), -1)
