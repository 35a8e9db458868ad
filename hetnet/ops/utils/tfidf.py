"""Documents as TF-IDF weights over the fitted vocabulary."""

import torch

from hetnet.graph.hetgraph import HetGraph
from hetnet.graph.keys import CONTAINS
from hetnet.graph.sparse import Sparse
from hetnet.ops.component import Component


class TfIdf(Component):
    """Sublinear counts times inverse document frequency, each document at unit length."""

    def fit(self, graph: HetGraph, least: int = 2, most: float = 0.3) -> "TfIdf":
        """Keep the words that are in at least `least` documents, and in at most the share `most`."""
        counts = graph.matrix(CONTAINS)
        frequency = counts.col.bincount(minlength=counts.shape[1])
        kept = (frequency >= least) & (frequency <= most * graph.num_docs)
        self.words_ = graph.names("word")[kept.cpu().numpy()]
        self.idf_ = torch.log((graph.num_docs + 1) / (frequency[kept] + 1))
        return self

    def __call__(self, graph: HetGraph, edge: tuple[str, str, str] = CONTAINS) -> Sparse:
        """The weights of the documents' words or, with `label described_by word`, of the classes'."""
        counts = graph.matrix(edge, self.words_)
        return counts.weighted((1 + counts.weight.log()) * self.idf_[counts.col]).normalised(2)
