"""Reading the first words of each document, with a warning when documents are truncated."""

import logging

from hetnet.graph.hetgraph import HetGraph
from hetnet.text.passages import Passages

logger = logging.getLogger("hetnet")


def read_passages(graph: HetGraph, length: int) -> Passages:
    """The documents' first words, for a model that reads text."""
    passages = Passages.of(graph["doc"].text, length)
    warn_of_truncation(graph, passages.cut, length)
    return passages


def warn_of_truncation(graph: HetGraph, cut: int, length: int) -> None:
    """Warn, unless the step before cut at the same length."""
    if cut and graph["doc"].get("cut_at") != length:
        logger.warning("%s of %s documents were cut at %d words.", f"{cut:,}", f"{graph.num_docs:,}", length)
        graph["doc"].cut_at = length
