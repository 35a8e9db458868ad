"""X-Class's class representations, which grow from each class's keywords."""

import torch
from torch import Tensor
from torch.nn import functional as F

from hetnet.graph.hetgraph import HetGraph
from hetnet.graph.keys import KEYWORD, VOCABULARY
from hetnet.ops.base import Preparation
from hetnet.ops.maths import present
from hetnet.ops.utils.hierarchy import ROOT, Tree


class GrowClasses(Preparation):
    """Expand each class's keywords with their nearest words, and average these into `label.x` (Wang et al., 2021).

    Each round adds the nearest unused word in `word.x` that is nearer to this class than to its siblings. The n-th word
    has the weight 1/n, and the keywords together count as the first. A class stops, and drops its last word, once its
    words are no longer exactly its nearest ones. The words are written as `label vocabulary word`.

    Args:
        most: The most words that a class can have.
        nested: Whether only siblings compete. An inner class then starts from its own and its children's keywords.

    Example:
        >>> from hetnet import ops, read
        >>> graph = ops.PickKeywords()(ops.LinkWords()(read(["Fresh bread", "A late goal"], labels="bread,goal")))
        >>> ops.GrowClasses()(ops.AverageContexts(encoder="auto")(graph))["label"].x.shape
        torch.Size([2, 384])
    """

    most: int = 100
    nested: bool = False

    reads = (KEYWORD, ("word", "x"))
    writes = (VOCABULARY, ("label", "x"))

    def learn(self, graph: HetGraph) -> None:
        tree, words, given = Tree(graph.taxonomy, self.nested), graph["word"].x, graph.matrix(KEYWORD)
        seeds = given @ words
        for parent, below in reversed(tree.children.items()):
            if parent != ROOT:
                parts = torch.cat([seeds[parent, None], seeds[below]])
                seeds[parent] = parts.sum(0) / present(parts).sum().clamp_min(1)
        classes, edges = torch.zeros_like(seeds), [(given.row, given.col, given.weight)]
        for below in tree.children.values():
            rows = torch.tensor(below, device=graph.device)
            free = present(words).index_fill(0, given.rows(rows).col, False)
            classes[rows], added = _grow(seeds[rows], words, free, self.most)
            row, place = (added >= 0).nonzero().T
            edges.append((rows[row], added[row, place], 1 / (place + 2)))
        row, col, weight = map(torch.cat, zip(*edges, strict=True))
        graph["label"].x = classes
        graph.add_edges(VOCABULARY, torch.stack([row, col]), weight)


def _grow(seeds: Tensor, words: Tensor, free: Tensor, most: int) -> tuple[Tensor, Tensor]:
    """The classes' vectors, and the words added to each, in order and padded with -1."""
    unit, own = F.normalize(words, dim=1), torch.arange(len(seeds), device=seeds.device)
    added = own.new_full((len(seeds), max(most, 1)), -1)
    weights = 1 / torch.arange(2, added.shape[1] + 2, device=seeds.device)
    sums, growing = seeds.clone(), present(seeds)
    for step in range(most):
        classes = F.normalize(sums, dim=1)
        cosine, nearest = (unit @ classes.T).where(present(seeds), -2).max(1)
        best, word = cosine.where(free & (nearest == own[:, None]), -2).max(1)
        member = added >= 0
        worst = cosine[added].where(member, 2).amin(1)
        strayed = member & (nearest[added] != own[:, None])
        stop = growing & ((best > worst) | strayed.any(1) | torch.isin(own, nearest[added[strayed]]))
        if step:
            sums[stop] -= weights[step - 1] * words[added[stop, step - 1]]
            added[stop, step - 1] = -1
        growing &= ~stop & (best > -2)
        if step == most - 1 or not growing.any():
            break
        added[growing, step], free[word[growing]] = word[growing], False
        sums[growing] += weights[step] * words[word[growing]]
    return sums / (1 + (added >= 0).float() @ weights)[:, None], added
