"""Pretrained vectors for the word nodes."""

import logging
import os

import torch
from torch.nn import functional as F

from hetnet.errors import InputError, listing
from hetnet.graph.hetgraph import HetGraph
from hetnet.graph.keys import CONTAINS
from hetnet.ops.base import Operator
from hetnet.ops.maths import present
from hetnet.text.word2vec_format import read_word_vectors, vector_lines

logger = logging.getLogger("hetnet")


class LoadWordVectors(Operator):
    """Write `word.x` from a word2vec, fastText or GloVe text file. A word that the file lacks gets zeros.

    Only the fitted graph's words are kept, so a saved model doesn't need the file, and a word that first occurs in a
    new document gets zeros too. Run this step after `LinkWords`, which replaces the word nodes.

    Args:
        path: the file, which may be gzipped.

    Example:
        >>> import hetnet, pathlib, tempfile
        >>> graph = hetnet.read(["bread", "goal"], labels="bread,goal")
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     _ = pathlib.Path(folder, "vectors.txt").write_text("bread 1 0\\ngoal 0 1")
        ...     hetnet.ops.LoadWordVectors(path=f"{folder}/vectors.txt")(graph)["word"].x.shape
        torch.Size([2, 2])
    """

    path: str | os.PathLike[str]

    reads = (CONTAINS,)
    writes = (("word", "x"),)

    def check(self, graph: HetGraph) -> None:
        next(vector_lines(self.path))

    def learn(self, graph: HetGraph) -> None:
        words = graph.names("word")
        vectors = torch.as_tensor(read_word_vectors(self.path, words), device=graph.device)
        found = present(vectors)
        if not found.any():
            raise InputError(
                f"{self.path} has none of the documents' words, such as {listing(list(words), 3)}. "
                "Give vectors of their language."
            )
        level = logging.INFO if found.float().mean() > 0.25 else logging.WARNING
        logger.log(level, "%s has vectors for %s of the %s words.", self.path, f"{found.sum():,}", f"{len(words):,}")
        self.words_, self.vectors_ = words[found.cpu().numpy()], vectors[found]
        graph["word"].x = vectors

    def attach(self, graph: HetGraph) -> None:
        index = torch.as_tensor(self.words_.get_indexer(graph.names("word")), device=graph.device)
        graph["word"].x = F.pad(self.vectors_, (0, 0, 0, 1))[index]
