"""Check, before any work, whether a step's dense tables fit in memory."""

import psutil
import torch

from hetnet.errors import InputError
from hetnet.graph.hetgraph import HetGraph

BYTES_PER_NUMBER, CHARS_PER_WORD = 4, 6
HEAPS_FACTOR = 10  # by Heaps' law, n words of text have about this times sqrt(n) distinct words that aren't rare


def check_memory(step: object, graph: HetGraph, *, docs: float = 0, words: float = 0, others: float = 0) -> None:
    """Raise unless the device can hold, for each class, `docs` numbers a document, `words` a word, and `others`."""
    classes, size = len(graph.taxonomy), docs * graph.num_docs + others
    if words:
        tokens = sum(map(len, graph["doc"].text)) / CHARS_PER_WORD
        size += words * min(HEAPS_FACTOR * tokens**0.5, tokens)
    if (needed := BYTES_PER_NUMBER * classes * size) > (total := memory(graph.device)):
        raise InputError(
            f"{type(step).__name__} needs about {needed / 1e9:,.0f} GB for {graph.num_docs:,} documents and "
            f"{classes:,} classes, and the {'GPU' if graph.device.type == 'cuda' else 'machine'} has "
            f"{total / 1e9:,.0f} GB. Use the method auto or taxoclass, which score only a document's likely classes, "
            "or fit on fewer documents or classes and predict the other documents."
        )


def memory(device: torch.device) -> int:
    """The device's total memory, in bytes."""
    if device.type == "cuda":
        return torch.cuda.get_device_properties(device).total_memory
    return psutil.virtual_memory().total
