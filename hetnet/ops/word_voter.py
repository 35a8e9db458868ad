"""Self-training's classifier over words."""

import torch
from torch import Tensor
from torch.nn import functional as F

from hetnet.graph.hetgraph import CONTAINS, HetGraph
from hetnet.graph.sparse import Sparse
from hetnet.ops.choices import Candidates, Choices, choices_of
from hetnet.ops.maths import above_leaves, evenly, spread
from hetnet.ops.tfidf import TfIdf
from hetnet.ops.voters import Refit, Voter

SAMPLE, SAMPLE_SCORES = 2048, 1 << 22  # documents that tell the spread of a score; with candidates, their scores too
LEAST_SAMPLE = 64
WORD_DOUBT = 0.85  # TF-IDF weight that each word has in the classes' usual shares
OWN = 0.5  # of a document's own vote, which is taken out of its score


class WordCentroids(Voter):
    """The cosine between a document's TF-IDF weights and what sets each class's apart.

    It sees the whole of a long document, and rare words that the encoder doesn't know.

    Args:
        odds: the weight of each word's log-odds, as in naive Bayes, beside the centroids.
        ancestors: the weight of the centroids of a leaf's ancestors. With candidates they are left out, as they
            would give every leaf a weight for nearly every word.
    """

    weight: float = 0.77
    odds: float = 0.7
    ancestors: float = 1.05

    reads = (CONTAINS,)
    rescaled = 0

    def start(self, graph: HetGraph) -> Refit:
        self.tfidf_ = TfIdf().fit(graph)
        words, choices = self.tfidf_(graph), choices_of(graph)
        few = isinstance(choices, Candidates)
        size = min(SAMPLE, max(SAMPLE_SCORES // choices.count, LEAST_SAMPLE)) if few else SAMPLE
        sample, totals = words.rows(evenly(graph["doc"].key.argsort(), size)), words.T.sums()
        above = above_leaves(graph).compacted()[0]

        def refit(labels: Tensor) -> Tensor:
            table, mean = choices.table(labels), choices.totals(labels) / len(labels)
            if isinstance(table, Sparse):
                lengths = self._fit_sparse(words.T @ table, totals, mean, sample)
            else:
                lengths = self._fit_dense(words.T @ table, totals, mean, sample, above)
            own = (labels - choices.each(mean)).div_(choices.each(lengths))
            return self._score(words, choices).addcmul_((words.lengths > 0)[:, None], own, value=-OWN)

        return refit

    def score(self, graph: HetGraph) -> Tensor:
        return self._score(self.tfidf_(graph), choices_of(graph))

    def contrasts(self, shares: Tensor) -> Tensor:
        """For each word, how much more it counts for the leaves, mixed in these shares, than for the average leaf."""
        weights = (shares - shares.mean())[:, None]
        terms = (self.centroids_ @ weights)[:, 0]
        return terms - self.totals_[:, 0] * (self.usual_ @ weights) if isinstance(self.centroids_, Sparse) else terms

    def _score(self, words: Sparse, choices: Choices) -> Tensor:
        scores = choices.through(words, self.centroids_)
        if isinstance(self.centroids_, Sparse):
            scores.addcmul_(words @ self.totals_, choices.each(self.usual_), value=-1)
        return scores

    def _fit_dense(self, sums: Tensor, totals: Tensor, mean: Tensor, sample: Sparse, above: Sparse) -> Tensor:
        """From each word's weight in each leaf and in all. Returns what each leaf's centroid was divided by."""

        def scaled(weights: Tensor) -> Tensor:
            return weights / spread(sample @ weights)

        apart = sums - totals * mean
        lengths = apart.norm(dim=0).clamp_min(1e-6)
        lengths = lengths * spread(sample @ (apart / lengths))
        centroids = apart / lengths + self.odds * scaled(_odds(sums, _shares(sums.sum(0))))
        if len(above.row) and len(apart):
            families = above.normalised(2) @ F.normalize(above.T @ apart.T, dim=1)
            centroids += self.ancestors * scaled(families.T)
        self.centroids_: Tensor | Sparse = centroids
        return lengths

    def _fit_sparse(self, sums: Sparse, totals: Tensor, mean: Tensor, sample: Sparse) -> Tensor:
        """The same, with the centroids kept as a sparse matrix less `totals_` times `usual_`."""
        by_leaf = sums.T
        squares = by_leaf.weighted(by_leaf.weight.square()).sums()[:, 0] + mean.square() * totals.square().sum()
        lengths = (squares - 2 * mean * (by_leaf @ totals)[:, 0]).clamp_min(1e-12).sqrt()
        lengths = lengths * spread(((sample @ sums).dense() - (sample @ totals) * mean) / lengths)
        odds = sums.weighted(_odds(sums.weight, _shares(by_leaf.sums()[:, 0])[sums.col]))
        scale = self.odds / spread((sample @ odds).dense())
        self.centroids_ = sums.weighted(sums.weight / lengths[sums.col] + scale * odds.weight)
        self.totals_, self.usual_ = totals, mean / lengths
        return lengths


def _shares(sizes: Tensor) -> Tensor:
    return (sizes / sizes.sum().clamp_min(1e-9)).clamp_min(1e-9)


def _odds(sums: Tensor, shares: Tensor) -> Tensor:
    """The log-odds of a word in a leaf, but for a term that is the same in all leaves."""
    return torch.log1p(sums / shares / WORD_DOUBT)
