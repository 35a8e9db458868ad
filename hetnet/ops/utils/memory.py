"""Whether a step's dense tables fit in memory, which is known before any work."""

import psutil
import torch

from hetnet.errors import InputError
from hetnet.graph.hetgraph import HetGraph

NUMBER = 4  # bytes
CHARS_PER_WORD, HEAPS = 6, 10  # n words of text have about HEAPS * sqrt(n) distinct ones that aren't rare


def check_memory(step: object, graph: HetGraph, *, docs: float = 0, words: float = 0, others: float = 0) -> None:
    """Raise unless the device can hold, for each class, that many numbers a document, a word, and besides."""
    classes, size = len(graph.taxonomy), docs * graph.num_docs + others
    if words:
        tokens = sum(map(len, graph["doc"].text)) / CHARS_PER_WORD
        size += words * min(HEAPS * tokens**0.5, tokens)
    if (needed := NUMBER * classes * size) > (total := memory(graph.device)):
        raise InputError(
            f"{type(step).__name__} needs about {needed / 1e9:,.0f} GB for {graph.num_docs:,} documents and "
            f"{classes:,} classes, and the {'GPU' if graph.device.type == 'cuda' else 'machine'} has "
            f"{total / 1e9:,.0f} GB. Use the method auto or taxoclass, which score only a document's likely classes, "
            "or fit on fewer documents or classes and predict the other documents."
        )


def memory(device: torch.device) -> int:
    """All that the device has, in bytes."""
    if device.type == "cuda":
        return torch.cuda.get_device_properties(device).total_memory
    return psutil.virtual_memory().total
