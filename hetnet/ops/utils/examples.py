"""The user's labelled examples, as constraints on the leaves and as training targets."""

import torch
from torch import Tensor
from torch.nn import functional as F

from hetnet.graph.hetgraph import HetGraph
from hetnet.graph.keys import LABELLED, PSEUDO_LABELLED, WEAK
from hetnet.graph.sparse import Sparse
from hetnet.ops.constants import FITTED
from hetnet.ops.utils.hierarchy import leaves_below

Examples = tuple[Tensor, Tensor]  # the examples' rows, and a mask of the score columns that each one allows

TYPICALITY_DOCUMENTS = 8192  # the sample that gives the documents' covariance


def allowed_leaves(graph: HetGraph) -> tuple[Tensor, Sparse]:
    """The examples' rows, and for each a 1 at the leaves that its labels allow, shaped [examples, leaves]."""
    given = graph.matrix(LABELLED)
    return _leaves_by_owner(graph, given.row, given.col)


def weak_leaves(graph: HetGraph) -> tuple[Tensor, Tensor, Sparse]:
    """The same for each pair of a document and a source of weak labels: its row, its source and its leaves."""
    (row, label), sources = graph[WEAK].edge_index, max(graph["labeller"].num_nodes, 1)
    pairs, allowed = _leaves_by_owner(graph, row * sources + graph[WEAK].labeller, label)
    return pairs // sources, pairs % sources, allowed


def _leaves_by_owner(graph: HetGraph, owner: Tensor, label: Tensor) -> tuple[Tensor, Sparse]:
    owners, row = owner.unique(return_inverse=True)
    allowed = Sparse(row, label, None, (len(owners), len(graph.taxonomy))) @ leaves_below(graph)
    return owners, allowed.weighted(torch.ones_like(allowed.weight))


def example_leaves(graph: HetGraph) -> tuple[Tensor, Tensor]:
    """The examples' rows, and a dense [examples, leaves] mask of the leaves that their labels allow."""
    rows, allowed = allowed_leaves(graph)
    return rows, allowed.dense() > 0


def have_examples(graph: HetGraph) -> Tensor:
    """Mark the leaves that at least one example allows."""
    return allowed_leaves(graph)[1].T.lengths > 0


def have_labels(graph: HetGraph) -> Tensor:
    """Mark the leaves that an example or a weak label allows."""
    found = have_examples(graph)
    return found | (weak_leaves(graph)[2].T.lengths > 0) if WEAK in graph.edge_types else found


def typicality(h: Tensor, rows: Tensor) -> float:
    """The probability that these rows are a random sample of the documents, judged by their mean vector.

    A random sample's mean strays from the corpus's by a chi-squared amount. The alternative lets it stray further by
    any factor, and the Bayesian information criterion weighs the two.
    """
    if not 0 < len(rows) < len(h):
        return 1.0
    sample, mean = h[:: -(-len(h) // TYPICALITY_DOCUMENTS)], h.mean(0)
    covariance = torch.cov(sample.T, correction=0).reshape(len(mean), -1)
    freedom = covariance.trace().square() / covariance.square().sum().clamp_min(1e-12)
    expected = covariance.trace() * (1 / len(rows) - 1 / len(h))
    excess = ((h[rows].mean(0) - mean).square().sum() / expected.clamp_min(1e-12)).clamp_min(1)
    return float(((freedom.clamp_min(1).log() - freedom * (excess - 1 - excess.log())) / 2).sigmoid())


def selection_odds(given: Tensor, shares: Tensor, typical: float) -> Tensor:
    """How much likelier each leaf is among the examples than in the corpus, in logarithms, as in a case-control study.

    `given` counts each leaf's examples. The result is 0 for a random sample.
    """
    return (1 - typical) * ((given / shares + 1) / (given.sum() + 1)).log()


def with_examples(graph: HetGraph, vectors: Tensor) -> Tensor:
    """Add to each leaf's vector the direction of its n examples' `doc.h`, shrunk if n is small."""
    rows, allowed = allowed_leaves(graph)
    given = allowed.normalised().T
    count = given.sums()
    return vectors + count / (count + FITTED.pseudo_count) * F.normalize(given @ graph["doc"].h[rows], dim=1)


def pseudo_targets(graph: HetGraph) -> Tensor:
    """One-hot pseudo-labels shaped [docs, leaves], or zeros. An example's own labels overrule its pseudo-label."""
    pseudo = graph.matrix(PSEUDO_LABELLED)
    targets = torch.zeros(graph.num_docs, len(graph.leaves), device=graph.device)
    targets[pseudo.row, torch.searchsorted(graph.leaves, pseudo.col)] = 1
    rows, allowed = example_leaves(graph)
    targets[rows] = (targets[rows] + 1e-6) * allowed
    return F.normalize(targets, p=1, dim=1)


def trust(scores: Tensor, target: Tensor) -> Tensor:
    """Rate standardised scores by how well they rank the examples' classes, from 0 for chance up to 1."""
    return (2.5 * ((target * scores).sum() + 1) / (scores.amax(1).sum() + 1)).clamp(0, 1)


def example_weights(graph: HetGraph) -> Tensor:
    """A [docs, leaves] matrix in which each example's weight of 1 is shared among the leaves that it allows."""
    rows, allowed = example_leaves(graph)
    weights = torch.zeros(graph.num_docs, len(graph.leaves), device=graph.device)
    return weights.index_put_((rows,), F.normalize(allowed.float(), p=1, dim=1))
