"""Model each class as a mixture of von Mises-Fisher distributions, and draw training documents from it."""

from math import inf
from typing import ClassVar, Literal

import torch
from torch import Tensor
from torch.nn import functional as F

from hetnet.errors import SupervisionError
from hetnet.graph.hetgraph import HetGraph
from hetnet.graph.keys import DRAWS, KEYWORD, LABELLED
from hetnet.ops.base import Preparation
from hetnet.ops.maths import contrasts, present, spread
from hetnet.ops.nn.lstm_generator import continue_words, train_language_model
from hetnet.ops.utils.examples import example_leaves, trust
from hetnet.ops.utils.hierarchy import Tree
from hetnet.ops.vmf import MAX_KAPPA_PER_DIM, fit_mixture, fit_vmf, sample_vmf

SPHERES = (("sphere", "mean"), ("sphere", "kappa"))
ASSIGNMENT_KAPPA = 30  # the concentration with which EM assigns documents to the leaves
SIZE_PSEUDO_COUNT = 20  # a cluster of n documents pulls on its centre with the weight n / (n + this)
DOCUMENTS_PER_CHUNK = 4096  # how many pseudo-documents are generated at once
WORDS_PER_SEQUENCE = 40  # the language model starts afresh after this many words

Mixtures = dict[int, tuple[Tensor, Tensor, Tensor]]  # for each class: means, kappas, shares


class FitSpheres(Preparation):
    """Fit a von Mises-Fisher distribution to the vectors of each leaf's keywords, as WeSTClass does.

    Writes `sphere` nodes with `mean` and `kappa`, and the mixture weights as the edges `label draws sphere`.

    Args:
        nested: also fit each inner class a mixture with one component for each child, as WeSHClass does.
        vmf: if false, each keyword is a component of its own, with almost no spread.

    Example:
        >>> import hetnet
        >>> graph = hetnet.WeSTClass(per_class=8).fit(hetnet.read(["rye bread", "a goal"], labels="bread,goal")).graph_
        >>> hetnet.ops.FitSpheres()(graph)["sphere"].mean.shape
        torch.Size([2, 128])
    """

    nested: bool = False
    vmf: bool = True

    reads = (KEYWORD, ("word", "z"))
    writes = (DRAWS, *SPHERES)

    def learn(self, graph: HetGraph) -> None:
        tree = Tree(graph.taxonomy, self.nested)
        keywords, used = graph.matrix(KEYWORD).normalised().compacted()
        vectors = F.normalize(graph["word"].z[used], dim=1)
        weights = tree.add_up(keywords.T.dense()).T  # a parent inherits its leaves' keywords
        mixtures: Mixtures = {}
        for label in (label for below in tree.children.values() for label in below):
            own = weights[label] > 0
            if not own.any():  # A class without keywords, such as a catch-all, gets the uniform distribution.
                mixtures[label] = vectors.new_zeros(1, vectors.shape[1]), vectors.new_zeros(1), vectors.new_ones(1)
            elif not self.vmf:
                share = weights[label, own]
                mixtures[label] = vectors[own], torch.full_like(share, 1e4 * MAX_KAPPA_PER_DIM), share
            elif label in tree.children:
                mixtures[label] = fit_mixture(vectors[own], weights[tree.children[label]][:, own])
            else:
                mixtures[label] = *fit_vmf(vectors[own], weights[label, own][None]), vectors.new_ones(1)
        _write_spheres(graph, mixtures)


class PlaceSpheres(Preparation):
    """Centre a von Mises-Fisher distribution of fixed concentration on each leaf's vector, as MetaCat does.

    The leaf's vector is `label.z` or, without that, the mean of its examples. The step writes what `FitSpheres` writes.

    Args:
        nested: also give each inner class an even mixture of its children's distributions.
        kappa: the concentration.
        examples: the weight of the mean `z` of a leaf's examples, where the leaf's own vector has 1.
        keywords: the weight of the mean `z` of its keywords, which shrinks if they disagree with the examples.
        rounds: the rounds of EM over the documents, which move each centre up to halfway towards its cluster.

    Example:
        >>> import hetnet
        >>> graph = hetnet.read(["rye bread", "a goal"], labels="bread,goal", examples={0: "bread", 1: "goal"})
        >>> hetnet.ops.PlaceSpheres(kappa=50.0)(hetnet.MetaCat(per_class=8).fit(graph).graph_)["sphere"].kappa
        tensor([50., 50.])
    """

    nested: bool = False
    kappa: float = 120.0
    examples: float = 0.0
    keywords: float = 0.0
    rounds: int = 0

    reads = (("doc", "z"), ("word", "z"), LABELLED, KEYWORD)
    optional_reads = (("label", "z"),)
    writes = (DRAWS, *SPHERES)

    def check(self, graph: HetGraph) -> None:
        if not graph[LABELLED].num_edges:
            raise SupervisionError(
                "This method learns from labelled documents, and there are none. Give examples (--examples), "
                "or use auto, westclass or weshclass, which work from class names."
            )

    def learn(self, graph: HetGraph) -> None:
        tree = Tree(graph.taxonomy, self.nested)
        docs, words = F.normalize(graph["doc"].z, dim=1), F.normalize(graph["word"].z, dim=1)
        examples = F.normalize(graph.matrix(LABELLED).T @ docs, dim=1)
        own = F.normalize(graph["label"].get("z", examples), dim=1)
        keywords = F.normalize(graph.matrix(KEYWORD) @ words, dim=1)
        rows, allowed = example_leaves(graph)
        named = docs[rows] @ keywords[graph.leaves].T
        weight = self.keywords * trust(contrasts(named) / spread(named), F.normalize(allowed.float(), p=1)) ** 2
        # A leaf without examples has no vector of its own, and rests on its keywords.
        centre = (own + self.examples * examples + weight * keywords).where(present(examples)[:, None], keywords)
        centre = first = F.normalize(centre, dim=1)
        for _ in range(self.rounds):
            members = (ASSIGNMENT_KAPPA * docs @ centre[graph.leaves].T).softmax(1)
            size = members.sum(0)[:, None]
            found = F.normalize(members.T @ docs, dim=1) * size / (size + SIZE_PSEUDO_COUNT)
            found *= present(first[graph.leaves])[:, None]
            centre = F.normalize(first.index_add(0, graph.leaves, found), dim=1)
        mixtures: Mixtures = {}
        for below in reversed(tree.children.values()):
            for label in below:
                if label in tree.children:
                    parts = [mixtures[child] for child in tree.children[label]]
                    mean, kappa, share = (torch.cat(values) for values in zip(*parts, strict=True))
                    mixtures[label] = mean, kappa, share / len(parts)
                else:
                    mean = centre[[label]]
                    mixtures[label] = mean, self.kappa * present(mean), mean.new_ones(1)
        _write_spheres(graph, mixtures)


def _write_spheres(graph: HetGraph, mixtures: Mixtures) -> None:
    mean, kappa, share = (torch.cat(values) for values in zip(*mixtures.values(), strict=True))
    labels = [label for label, (_, _, shares) in mixtures.items() for _ in range(len(shares))]
    graph["sphere"].update({"num_nodes": len(mean), "mean": mean, "kappa": kappa})
    graph.add_edges(DRAWS, [labels, list(range(len(mean)))], share)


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
