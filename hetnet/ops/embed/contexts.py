"""Words' vectors in context, matched to the graph's word nodes, and their means."""

from collections.abc import Iterator

import pandas as pd
import torch
from torch import Tensor

from hetnet.graph.hetgraph import HetGraph
from hetnet.ops.base import Preparation
from hetnet.ops.maths import present
from hetnet.ops.utils.language_model import UsesModel
from hetnet.text.encoders.contextual import ContextEncoder
from hetnet.text.passages import Passages


class AverageContexts(UsesModel[ContextEncoder], Preparation):
    """Write `word.x`: the mean of a word's contextual vectors, in one pass that holds only the sums."""

    opens = ContextEncoder
    reads = (("word", "count"),)
    writes = (("word", "x"),)

    def learn(self, graph: HetGraph) -> None:
        model, words = self.model(graph), graph.names("word")
        sums = torch.zeros(len(words) + 1, model.width, device=graph.device)
        counts = sums.new_zeros(len(words) + 1)
        for _, word, vectors in occurrences(model, self.passages(graph), words):
            sums.index_add_(0, word + 1, vectors)
            counts.index_add_(0, word + 1, present(vectors).float())
        graph["word"].x = sums[1:] / counts[1:, None].clamp_min(1)


def occurrences(model: ContextEncoder, passages: Passages, words: pd.Index) -> Iterator[tuple[Tensor, Tensor, Tensor]]:
    """For runs of whole texts, each token's text, its place in `words` or -1, and its vector."""
    text, word = indexed(passages, words, model.device)
    for part, vectors in model.stream(passages):
        yield text[part], word[part], vectors


def indexed(passages: Passages, words: pd.Index, device: torch.device) -> tuple[Tensor, Tensor]:
    """Each token's text, and its place in `words` or -1."""
    tokens = passages.tokens
    word = words.get_indexer(pd.Index(tokens.vocabulary, dtype=object))[tokens.word]
    return torch.as_tensor(tokens.text, device=device), torch.as_tensor(word, device=device)
