"""ConWea's loop: keywords label documents, a classifier learns from them, and its labels give better keywords."""

from math import inf
from typing import ClassVar

import torch
from torch import Tensor
from torch.nn import functional as F

from hetnet.graph.hetgraph import HetGraph
from hetnet.graph.keys import CONTAINS, KEYWORD, LABELLED, PSEUDO_LABELLED, SENSE_OF
from hetnet.graph.sparse import Sparse
from hetnet.ops.base import Preparation
from hetnet.ops.maths import finished, present
from hetnet.ops.nn.cnn_han import Texts
from hetnet.ops.nn.local_classifiers import Classifiers, Network
from hetnet.ops.train.text_classifier import CLASSIFIERS
from hetnet.ops.utils.examples import pseudo_targets
from hetnet.ops.utils.hierarchy import ROOT
from hetnet.ops.utils.memory import check_memory
from hetnet.ops.utils.segments import ranks_within
from hetnet.ops.utils.tfidf import idf
from hetnet.runtime import cpu_seconds, progress

LEAST_DOCUMENTS = 5  # a new keyword must be in this many of its class's documents
KEYWORDS_PER_ROUND = 5
LEAST_STEPS = 48  # in an epoch; an undertrained round merges like classes, and the next keywords keep them merged
HELD_OUT = 10  # one pseudo-labelled document in this many tells when to stop
FLOPS_PER_CHARACTER = 1e6  # the HAN's training time for one character, as operations of a matrix product


class Bootstrap(Preparation):
    """Let keywords and a text classifier improve each other, as ConWea does (Mekala and Shang, 2020).

    Each round labels the documents by their keywords' counts, and trains a fresh classifier on them. After the first
    round, each keyword keeps only its best sense. After later rounds, a class c takes the words with the highest (df_c
    / df) ln(N / df) tanh(tf_c / N_c) among the documents predicted for it. Writes `label.classifiers`, and the last
    round's `label keyword word` and `doc pseudo_labelled label`.

    Args:
        rounds: How many classifiers are trained.
        expand: Whether classes take new keywords. Otherwise, the second round is the last.
        keep: Whether a class keeps its first keywords besides the new ones.
        kind: The network: `cnn`, `han` or the bidirectional `bihan`.
        epochs: The most epochs in a round.
        patience: Stop after this many epochs without a better loss on held-out pseudo-labels; 0 holds none out.
        batch: The number of documents in a step.
        rate: Adam's learning rate.
        dropout: The share of the tokens that is hidden in training.
        seed: The seed of the weights and the batches.

    Attributes:
        changed_: For each round after the first, the share of the documents whose pseudo-label changed.

    Example:
        >>> from hetnet import ops, read
        >>> graph = ops.PickKeywords()(ops.LinkWords()(read(["Fresh bread", "A late goal"], labels="bread,goal")))
        >>> graph = ops.JoinTokens()(ops.EmbedNodes(dim=8)(graph))
        >>> ops.Classify()(ops.Bootstrap(rounds=1, epochs=1, kind="cnn")(graph))["doc"].score.argmax(1)
        tensor([0, 1])
    """

    rounds: int = 6
    expand: bool = True
    keep: bool = True
    kind: Network = "bihan"
    epochs: int = 3
    patience: int = 0
    batch: int = 128
    rate: float = 0.003
    dropout: float = 0.3
    seed: int = 0

    bounds: ClassVar = {"rounds": (1, inf), "epochs": (1, inf), "batch": (1, inf), "dropout": (0, 0.95)}
    reads = (KEYWORD, CONTAINS, LABELLED, ("token", "z"), ("doc", "tokens"), ("doc", "stops"))
    optional_reads = (SENSE_OF,)
    writes = (CLASSIFIERS, KEYWORD, PSEUDO_LABELLED)

    def check(self, graph: HetGraph) -> None:
        check_memory(self, graph, docs=6, words=6)

    def seconds(self, graph: HetGraph) -> float:
        characters = sum(min(len(text), 1200) for text in graph["doc"].text)
        return cpu_seconds(FLOPS_PER_CHARACTER * characters * self._rounds * (min(self.epochs, 10) + 1) / 7)

    @property
    def _rounds(self) -> int:
        return self.rounds if self.expand else min(self.rounds, 2)

    def learn(self, graph: HetGraph) -> None:
        generator, counts = torch.Generator(graph.device).manual_seed(self.seed), graph.matrix(CONTAINS)
        given = graph.matrix(KEYWORD).rows(graph.leaves)
        keywords = first = given.weighted(torch.ones_like(given.weight))
        self.changed_: list[float] = []
        before = None
        with progress("Bootstrapping", self._rounds, "round") as bar:
            for number in range(self._rounds):
                votes, leaf = counts.times_sparse(keywords.T).topk(min(2, len(graph.leaves)))
                label = leaf[:, 0].where(votes[:, 0] > votes[:, 1:].sum(1), -1)  # a tie says nothing
                if before is not None:
                    self.changed_.append(float((label != before).float().mean()))
                rows, before = (label >= 0).nonzero()[:, 0], label
                graph.add_edges(PSEUDO_LABELLED, torch.stack([rows, graph.leaves[leaf[rows, 0]]]), votes[rows, 0])
                model = Classifiers(kind=self.kind).start(graph, generator)
                texts = model.texts(graph)
                self._train(model, texts, pseudo_targets(graph), generator)
                if number < self._rounds - 1:
                    predicted = finished(graph, model.probabilities(texts)[0][:, graph.leaves], texts.tokens[:, 0] >= 0)
                    scores = _word_scores(counts, predicted)
                    if number == 0:
                        keywords = first = _best_senses(graph, first, scores)
                    else:
                        kept = first if self.keep else None
                        keywords = _expanded(keywords, kept, scores, predicted, KEYWORDS_PER_ROUND * number)
                bar.update()
        graph["label"].classifiers = model.keep()
        graph.add_edges(KEYWORD, torch.stack([graph.leaves[keywords.row], keywords.col]), keywords.weight)

    def _train(self, model: Classifiers, texts: Texts, targets: Tensor, generator: torch.Generator) -> None:
        if ROOT not in model.networks:
            return
        rows = present(targets).nonzero()[:, 0]
        rows = rows[torch.randperm(len(rows), generator=generator, device=rows.device)]
        held, rows = rows.tensor_split([len(rows) // HELD_OUT if self.patience else 0])
        optimiser, losses, best = model.optimiser(ROOT, "adam", self.rate), [], None
        for _ in range(self.epochs):
            steps = max(-(-len(rows) // self.batch), LEAST_STEPS)
            model.train(
                ROOT, optimiser, texts, targets.__getitem__, rows,
                steps=steps, batch=self.batch, dropout=self.dropout, generator=generator,
            )  # fmt: skip
            if len(held):
                predicted = model.probabilities(texts.take(held))[0][:, model.tree.leaves]
                losses.append(-float((targets[held] * predicted.clamp_min(1e-9).log()).sum()))
                if losses[-1] == min(losses):
                    best = {name: weight.clone() for name, weight in model.networks[ROOT].state_dict().items()}
                elif min(losses) not in losses[-self.patience :]:
                    break
        if best is not None:
            model.networks[ROOT].load_state_dict(best)


def _word_scores(counts: Sparse, predicted: Tensor) -> tuple[Tensor, Tensor]:
    """Each word's score for each leaf, as in `Bootstrap`, and its document frequency there; both [leaves, words]."""
    members = F.one_hot(predicted.argmax(1), predicted.shape[1]).float() * present(predicted)[:, None]
    within = (counts.weighted(torch.ones_like(counts.weight)).T @ members).T
    everywhere = within.sum(0).clamp_min(1)
    frequency = (counts.T @ members).T / members.sum(0)[:, None].clamp_min(1)
    return within / everywhere * idf(everywhere, len(predicted), extra_documents=0) * frequency.tanh(), within


def _best_senses(graph: HetGraph, keywords: Sparse, scores: tuple[Tensor, Tensor]) -> Sparse:
    """Where a class has several senses of one word as keywords, keep only the best."""
    size = keywords.shape[1]
    form = torch.arange(size, device=graph.device)
    if SENSE_OF in graph.edge_types:
        sense, of = graph[SENSE_OF].edge_index
        form[sense] = size + of
    group = keywords.row * 2 * size + form[keywords.col]
    return keywords.where(ranks_within(group, scores[0][keywords.row, keywords.col]) == 0)


def _expanded(
    before: Sparse, kept: Sparse | None, scores: tuple[Tensor, Tensor], predicted: Tensor, most: int
) -> Sparse:
    """Each class's best words. A contested word goes to the higher score; a class that finds none keeps its list."""
    score = scores[0] * (scores[1] >= LEAST_DOCUMENTS)
    values, words = (score * (score == score.amax(0))).topk(min(most, score.shape[1]))
    sizes = predicted[present(predicted)].argmax(1).bincount(minlength=len(score)).clamp_min(1)
    quota = (sizes.log() / torch.tensor(1.5).log()).floor()
    within_quota = torch.arange(words.shape[1], device=words.device) < quota[:, None]
    chosen = torch.zeros_like(score).scatter_(1, words, ((values > 0) & within_quota).float())
    before = before.where(~present(chosen)[before.row])
    chosen[before.row, before.col] = 1
    if kept is not None:
        chosen[:, kept.col] = 0
        chosen[kept.row, kept.col] = 1
    row, col = chosen.nonzero().T
    return Sparse(row, col, None, before.shape)
