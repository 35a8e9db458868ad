"""From probabilities of leaves to each document's class, confidence and path."""

from typing import ClassVar

import torch
from torch import Tensor
from torch.nn import functional as F

from hetnet.graph.hetgraph import HetGraph, per_taxonomy
from hetnet.graph.keys import CANDIDATES, LABELLED
from hetnet.ops.base import Operator
from hetnet.ops.utils.hierarchy import top_catch_alls

VOTING_LEAVES = 32  # how many of a document's best leaves choose between several parents
MOST_LEAVES, LEAST_RATIO = 3, 0.4  # a further leaf needs this share of the best one's probability
LEAST_MIXTURE = 0.5  # The runner-up may instead add this much to the document, where the best one adds 1
MOST_CONFIDENT = 0.9999  # only the user's own examples are certain


class Decode(Operator):
    """Pick each document's likeliest leaf, and the likeliest path to it from the top of the taxonomy.

    Reads `doc.score`, with a column for each leaf or for each `doc.candidate`. Writes `doc.label`, `doc.confidence` and
    `doc.path`. A row of zeros gets the label -1, and an example keeps its classes. Every method ends with this step.

    Args:
        multi_label: Whether `doc.path` goes on with the paths of up to two more leaves that come close to the best,
            in probability or in `doc.mixture`.
        parent_below: A class that is less likely than this gives way to its parent, up to the top level.

    Example:
        >>> import hetnet
        >>> graph = hetnet.Auto().fit(hetnet.read(["A rye loaf", "A late goal"], labels="food,sport")).graph_
        >>> hetnet.ops.Decode()(graph)["doc"].label.tolist()
        [0, 1]
    """

    multi_label: bool = False
    parent_below: float = 0.0

    bounds: ClassVar = {"parent_below": (0, 1)}
    reads = (("doc", "score"),)
    optional_reads = (CANDIDATES, LABELLED, ("doc", "mixture"))
    writes = (("doc", "label"), ("doc", "confidence"), ("doc", "path"))

    def attach(self, graph: HetGraph) -> None:
        docs, taxonomy = graph["doc"], graph.taxonomy
        score, column = docs.score.topk(min(VOTING_LEAVES, docs.score.shape[1]), dim=1)
        candidate = docs.get("candidate", graph.leaves.expand(graph.num_docs, -1)).gather(1, column).long()
        docs.label = candidate[:, 0].where(score[:, 0] > 0, -1)
        docs.confidence = score[:, 0].clamp_max(MOST_CONFIDENT)
        parents, ancestry = _parents(graph), graph.ancestry()

        def climb(rows: Tensor, labels: Tensor) -> Tensor:
            steps = [labels]
            for _ in range(taxonomy.depth - 1):
                options = parents[steps[-1]]
                step = options[:, 0].clone()
                if len(forks := (options[:, 1:] >= 0).any(1).nonzero()[:, 0]):
                    fork, option = (options[forks] >= 0).nonzero().T
                    below = ancestry.at(candidate[rows[forks[fork]]], options[forks[fork], option, None])
                    mass = score.new_full((len(forks), options.shape[1]), -1)
                    mass[fork, option] = (below * score[rows[forks[fork]]]).sum(1)
                    step[forks] = options[forks, mass.argmax(1)]
                steps.append(step)
            return _left_aligned(torch.stack(steps[::-1], 1))

        everyone = torch.arange(graph.num_docs, device=graph.device)
        docs.path = climb(everyone, docs.label)
        stays = docs.label >= 0
        if self.parent_below:
            stays &= self._back_off(graph)
        if self.multi_label:
            close = score[:, 1:MOST_LEAVES] >= LEAST_RATIO * score[:, :1]
            if "mixture" in docs:
                close[:, :1] |= docs.mixture.gather(1, column[:, 1:2]) >= LEAST_MIXTURE
            close &= stays[:, None] & (score[:, 1:MOST_LEAVES] > 0)
            none = torch.isin(candidate[:, :MOST_LEAVES], graph.leaves[top_catch_alls(graph)])
            close &= ~(none[:, :1] | none[:, 1:])  # "none of these" goes with no other
            further = candidate[:, 1:MOST_LEAVES].where(close, -1)
            paths = torch.cat([docs.path, *(climb(everyone, leaf) for leaf in further.T)], 1)
            docs.path = _left_aligned(_without_repeats(paths))
        given = graph.matrix(LABELLED)
        if len(given.row):
            rows, group, counts = given.row.unique_consecutive(return_inverse=True, return_counts=True)
            first = counts.cumsum(0) - counts
            paths = given.row.new_full((len(rows), int(counts.max()), taxonomy.depth), -1)
            paths[group, torch.arange(len(group), device=graph.device) - first[group]] = climb(given.row, given.col)
            joined = _left_aligned(_without_repeats(paths.flatten(1)))
            width = max(joined.shape[1], docs.path.shape[1])
            docs.path, joined = (F.pad(path, (0, width - path.shape[1]), value=-1) for path in (docs.path, joined))
            docs.path[rows], docs.label[rows], docs.confidence[rows] = joined, given.col[first], 1.0

    def _back_off(self, graph: HetGraph) -> Tensor:
        """Cut each path after its last class that is likely enough, and tell which still reach their leaf."""
        docs, ancestry = graph["doc"], graph.ancestry()
        if "candidate" in docs:
            levels = (ancestry.at(docs.candidate, step[:, None].clamp_min(0)) for step in docs.path.T)
            mass = torch.stack([(below * docs.score).sum(1) for below in levels], 1)
        else:
            mass = (ancestry.rows(graph.leaves).T @ docs.score.T).T.gather(1, docs.path.clamp_min(0))
        last = (((mass >= self.parent_below) & (docs.path >= 0)).sum(1, keepdim=True) - 1).clamp_min(0)
        leaf, docs.label = docs.label, docs.path.gather(1, last)[:, 0]
        docs.confidence = mass.gather(1, last)[:, 0].clamp_max(MOST_CONFIDENT).where(leaf >= 0, 0)
        docs.path = docs.path.where(torch.arange(docs.path.shape[1], device=graph.device) <= last, -1)
        return docs.label == leaf


@per_taxonomy
def _parents(graph: HetGraph) -> Tensor:
    """Each class's parents as a row filled up with -1, and a last row of -1 for the index -1 to find."""
    lists = graph.taxonomy.parents
    width = max(1, *map(len, lists))
    return torch.tensor([[*row, *[-1] * (width - len(row))] for row in (*lists, ())], device=graph.device)


def _left_aligned(paths: Tensor) -> Tensor:
    return paths.gather(1, (paths < 0).byte().argsort(dim=1, stable=True))


def _without_repeats(paths: Tensor) -> Tensor:
    ordered, order = paths.sort(dim=1, stable=True)
    return paths.scatter(1, order[:, 1:], ordered[:, 1:].where(ordered[:, 1:] != ordered[:, :-1], -1))
