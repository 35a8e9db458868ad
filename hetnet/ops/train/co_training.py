"""LTRN's lesson for `FineTune`: a text model and a graph model label documents for each other."""

import logging
from math import inf
from typing import ClassVar

import torch
from torch import Tensor
from torch.nn import functional as F

from hetnet.errors import SupervisionError, listing
from hetnet.graph.hetgraph import HetGraph
from hetnet.graph.keys import LABELLED, PSEUDO_LABELLED, REACHES
from hetnet.graph.sparse import Sparse
from hetnet.graph.taxonomy import Label
from hetnet.ops.maths import has_text
from hetnet.ops.nn.neighbour_attention import graph_probabilities
from hetnet.ops.train.fine_tune import TrainingData
from hetnet.ops.train.lessons import PseudoLabels
from hetnet.ops.utils.examples import example_leaves, pseudo_targets
from hetnet.ops.utils.memory import check_memory
from hetnet.ops.utils.segments import ranks_within
from hetnet.text.finetuning.trainer import Tuner
from hetnet.text.passages import Passages

logger = logging.getLogger("hetnet")


class CoTraining(PseudoLabels):
    """LTRN's lesson: a text model and a graph model pseudo-label documents for each other (Zhang et al., 2021).

    Each round trains fresh models on the examples and on what both nominated in the round before. Where they disagree,
    the graph model wins. Both train for a fixed number of steps, so no development set is needed. Reads `doc reaches
    doc`, and writes `doc pseudo_labelled label`.

    Args:
        rounds: How many text models are trained. The last is the classifier, so 1 uses no graph model.
        nominees: How many documents each model nominates for a class in a round; with 0, the number grows to `reach`.
        reach: The final nominees, as a share of the mean of the class's predicted size and the average class size.
        text_threshold: The probability that the text model's nominees need.
        graph_threshold: The probability that the graph model's nominees need.
        graph_steps: The graph model's number of training steps.
        graph_rate: The graph model's learning rate.
        flatten: The power of the PageRank weights. At 1, a document's own weight drowns its neighbours'.
        names: Whether the classes' names are labelled nodes for the graph model.
        share_features: Whether the graph model reads the fine-tuned model's features, from the second round on.

    Example:
        >>> from hetnet import ops, read
        >>> graph = read(["Fresh bread", "A late goal"], labels="food,sport", examples={0: "food", 1: "sport"})
        >>> tune = ops.FineTune(encoder="auto", lessons=[ops.CoTraining(rounds=2, least_steps=3)])
        >>> tune(ops.PageRank()(graph))["doc"].score.argmax(1)
        tensor([0, 1])
    """

    rounds: int = 3
    nominees: int = 0
    reach: float = 0.6
    text_threshold: float = 0.0
    graph_threshold: float = 0.0
    graph_steps: int = 100
    graph_rate: float = 0.001
    flatten: float = 0.5
    names: bool = True
    share_features: bool = True

    bounds: ClassVar = {**PseudoLabels.bounds, "rounds": (1, inf), "text_threshold": (0, 1), "graph_threshold": (0, 1)}
    reads = (REACHES, LABELLED)
    writes = (PSEUDO_LABELLED,)

    def check(self, graph: HetGraph) -> None:
        check_memory(self, graph, docs=6, others=2 * len(graph.leaves))
        named = graph[LABELLED].num_edges and self.names and self.rounds > 1
        if unknown := [label.id for label in _without_examples(graph) if not (named and label.words)]:
            raise SupervisionError(
                f"There are no examples for {listing(unknown)}. Add some, or use auto, which needs only names."
            )

    def workload(self, graph: HetGraph) -> tuple[float, float]:
        return super().workload(graph)[0] * (self.rounds + 1) / 2, graph.num_docs * self.rounds * (self.rounds > 1)

    def teach(self, tuner: Tuner, graph: HetGraph, data: TrainingData) -> None:
        generator = tuner.generator()
        graph.add_edges(PSEUDO_LABELLED, [[], []])
        if lacking := _without_examples(graph):
            logger.warning("%s have no examples, and rest on their names.", listing([label.id for label in lacking]))
        # The names stand after the documents, and each reaches only itself.
        leaves = [graph.taxonomy.labels[leaf] for leaf in graph.taxonomy.leaves]
        names = Passages.of([label.words * self.names for label in leaves], data.passages.length).texts
        ids, size = data.ids + tuner.base.sequences(names), graph.num_docs
        has_words = torch.cat([has_text(graph), torch.tensor(list(map(bool, names)), device=graph.device)])[:, None]
        near, own = graph.matrix(REACHES), torch.arange(size, len(ids), device=graph.device)
        weight = F.pad(near.weight**self.flatten, (0, len(own)), value=1)
        reaches = Sparse(torch.cat([near.row, own]), torch.cat([near.col, own]), weight, (len(ids), len(ids)))
        x = tuner.features(ids) * has_words if self.rounds > 1 else torch.empty(0)
        for number in range(1, self.rounds):
            super().teach(tuner, graph, data)
            tuned = tuner.features(ids) * has_words
            by_text = (F.linear(tuned, *tuner.head()).detach().softmax(1) * has_words)[:size]
            targets = torch.cat([pseudo_targets(graph), has_words[size:, 0].float().diag()])
            by_graph = graph_probabilities(
                x, reaches, targets, steps=self.graph_steps, rate=self.graph_rate, generator=generator
            )[:size]
            first = self._nominate(by_graph, self.graph_threshold, number)
            leaf = first.where(first >= 0, self._nominate(by_text, self.text_threshold, number))
            rows = (leaf.index_fill(0, example_leaves(graph)[0], -1) >= 0).nonzero()[:, 0]
            graph.add_edges(PSEUDO_LABELLED, torch.stack([rows, graph.leaves[leaf[rows]]]))
            x = tuned if self.share_features else x
            tuner.restart()
        super().teach(tuner, graph, data)

    def _nominate(self, probabilities: Tensor, threshold: float, number: int) -> Tensor:
        """Each document's leaf if it is among that leaf's most confident and above the threshold; otherwise -1."""
        (score, leaf), (size, classes) = probabilities.max(1), probabilities.shape
        k = self.nominees or self.reach * number / (self.rounds - 1) * (leaf.bincount()[leaf] + size / classes) / 2
        return leaf.where((ranks_within(leaf, score) < k) & (score > max(threshold, 1.001 / classes)), -1)


def _without_examples(graph: HetGraph) -> list[Label]:
    lacking = graph.leaves[~torch.isin(graph.leaves, graph.matrix(LABELLED).col)]
    return [graph.taxonomy.labels[leaf] for leaf in lacking.tolist()]
