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
from hetnet.ops.train.fine_tune import Reading
from hetnet.ops.train.lessons import PseudoLabels
from hetnet.ops.utils.examples import example_leaves, pseudo_targets
from hetnet.ops.utils.memory import check_memory
from hetnet.ops.utils.segments import ranks_within
from hetnet.text.finetuning.trainer import Tuner
from hetnet.text.passages import Passages

logger = logging.getLogger("hetnet")


class CoTraining(PseudoLabels):
    """Each round trains fresh models on the examples and on what both nominated in the round before.

    Both train for a fixed number of steps, so no labelled development set is needed. Where they
    disagree, the graph model's label counts. The last text model is the classifier.

    Args:
        rounds: text models that are trained; 1 is the text model alone.
        nominees: of a class, by each model in a round; 0 grows them to `reach` of the
            mean of the class's predicted size and an even share of the corpus.
        text_threshold, graph_threshold: the probability that a nominee needs.
        graph_steps, graph_rate: the graph model's training.
        flatten: the power of the PageRank weights. At 1, a document's own weight drowns its neighbours'.
        names: the classes' names are labelled nodes for the graph model.
        share_features: from the second round, the graph model reads the fine-tuned model's features.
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
    reads = (REACHES,)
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

    def teach(self, tuner: Tuner, graph: HetGraph, reading: Reading) -> None:
        generator = torch.Generator(graph.device).manual_seed(int(tuner.random.integers(2**32)))
        graph.add_edges(PSEUDO_LABELLED, [[], []])
        if lacking := _without_examples(graph):
            logger.warning("%s have no examples, and rest on their names.", listing([label.id for label in lacking]))
        # The names stand after the documents, and each reaches only itself.
        leaves = [graph.taxonomy.labels[leaf] for leaf in graph.taxonomy.leaves]
        names = Passages.of([label.words * self.names for label in leaves], reading.passages.length).texts
        ids, size = reading.ids + tuner.base.sequences(names), graph.num_docs
        informed = torch.cat([has_text(graph), torch.tensor(list(map(bool, names)), device=graph.device)])[:, None]
        near, own = graph.matrix(REACHES), torch.arange(size, len(ids), device=graph.device)
        weight = F.pad(near.weight**self.flatten, (0, len(own)), value=1)
        reaches = Sparse(torch.cat([near.row, own]), torch.cat([near.col, own]), weight, (len(ids), len(ids)))
        x = tuner.features(ids) * informed if self.rounds > 1 else torch.empty(0)
        for number in range(1, self.rounds):
            super().teach(tuner, graph, reading)
            tuned = tuner.features(ids) * informed
            by_text = (F.linear(tuned, *tuner.head()).detach().softmax(1) * informed)[:size]
            targets = torch.cat([pseudo_targets(graph), informed[size:, 0].float().diag()])
            by_graph = graph_probabilities(
                x, reaches, targets, steps=self.graph_steps, rate=self.graph_rate, generator=generator
            )[:size]
            first = self._nominate(by_graph, self.graph_threshold, number)
            leaf = first.where(first >= 0, self._nominate(by_text, self.text_threshold, number))
            rows = (leaf.index_fill(0, example_leaves(graph)[0], -1) >= 0).nonzero()[:, 0]
            graph.add_edges(PSEUDO_LABELLED, torch.stack([rows, graph.leaves[leaf[rows]]]))
            x = tuned if self.share_features else x
            tuner.restart()
        super().teach(tuner, graph, reading)

    def _nominate(self, probabilities: Tensor, threshold: float, number: int) -> Tensor:
        """Each document's leaf if it is among that leaf's surest, and above the threshold and chance; else -1."""
        (score, leaf), (size, classes) = probabilities.max(1), probabilities.shape
        k = self.nominees or self.reach * number / (self.rounds - 1) * (leaf.bincount()[leaf] + size / classes) / 2
        return leaf.where((ranks_within(leaf, score) < k) & (score > max(threshold, 1.001 / classes)), -1)


def _without_examples(graph: HetGraph) -> list[Label]:
    lacking = graph.leaves[~torch.isin(graph.leaves, graph.matrix(LABELLED).col)]
    return [graph.taxonomy.labels[leaf] for leaf in lacking.tolist()]
