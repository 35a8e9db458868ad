"""Static word vectors from a contextual model."""

import torch

from hetnet.graph.hetgraph import HetGraph
from hetnet.graph.keys import CUT_AT, TEXT
from hetnet.ops.base import Preparation
from hetnet.ops.maths import present
from hetnet.ops.utils.language_model import UsesModel, occurrences
from hetnet.text.encoders.contextual import ContextEncoder


class AverageContexts(UsesModel[ContextEncoder], Preparation):
    """Write `word.x`, the mean of each word's contextual vectors. These are X-Class's static word representations.

    Example:
        >>> from hetnet import ops, read
        >>> graph = ops.LinkWords()(read(["Fresh bread", "A late goal"], labels="bread,goal"))
        >>> ops.AverageContexts(encoder="auto")(graph)["word"].x.shape
        torch.Size([5, 384])
    """

    opens = ContextEncoder
    reads = (TEXT, ("word", "count"))
    optional_reads = (CUT_AT,)
    writes = (("word", "x"), CUT_AT)

    def learn(self, graph: HetGraph) -> None:
        model, words = self.model(graph), graph.names("word")
        sums = torch.zeros(len(words) + 1, model.width, device=graph.device)
        counts = sums.new_zeros(len(words) + 1)
        for _, word, vectors in occurrences(model, self.passages(graph), words):
            sums.index_add_(0, word + 1, vectors)
            counts.index_add_(0, word + 1, present(vectors).float())
        graph["word"].x = sums[1:] / counts[1:, None].clamp_min(1)
