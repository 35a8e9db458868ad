"""Where on the unit sphere each class's documents lie, as a mixture of von Mises-Fisher components.

The components are `sphere` nodes with `mean` and `kappa`; `label draws sphere` has their shares.
"""

import torch
from torch import Tensor
from torch.nn import functional as F

from hetnet.errors import SupervisionError
from hetnet.graph.hetgraph import HetGraph
from hetnet.graph.keys import DRAWS, KEYWORD, LABELLED
from hetnet.ops.base import Preparation
from hetnet.ops.maths import contrasts, present, spread
from hetnet.ops.utils.examples import example_leaves, trust
from hetnet.ops.utils.hierarchy import Tree
from hetnet.ops.vmf import MOST_KAPPA, fit_mixture, fit_vmf

SHARPNESS = 30  # the concentration by which documents are shared out among the leaves
DOUBT = 20  # documents at which a cluster counts half

Mixtures = dict[int, tuple[Tensor, Tensor, Tensor]]  # for each class: means, kappas, shares


class FitSpheres(Preparation):
    """Fit a component to each leaf's keywords, and to an inner class's a mixture with one for each child.

    Args:
        nested: also the inner classes.
        vmf: if false, the components are the keywords themselves, with no spread.
    """

    nested: bool = False
    vmf: bool = True

    reads = (KEYWORD, ("word", "z"))
    writes = (DRAWS, ("sphere", "mean"), ("sphere", "kappa"))

    def learn(self, graph: HetGraph) -> None:
        tree = Tree(graph.taxonomy, self.nested)
        keywords, used = graph.matrix(KEYWORD).normalised().compacted()
        vectors = F.normalize(graph["word"].z[used], dim=1)
        weights = vectors.new_zeros(len(used), tree.size).index_put_((keywords.col, keywords.row), keywords.weight)
        weights = tree.add_up(weights).T  # a parent inherits its leaves' keywords
        mixtures: Mixtures = {}
        for label in (label for below in tree.children.values() for label in below):
            own = weights[label] > 0
            if not own.any():  # a catch-all is anywhere
                mixtures[label] = vectors.new_zeros(1, vectors.shape[1]), vectors.new_zeros(1), vectors.new_ones(1)
            elif not self.vmf:
                share = weights[label, own]
                mixtures[label] = vectors[own], torch.full_like(share, 1e4 * MOST_KAPPA), share
            elif label in tree.children:
                mixtures[label] = fit_mixture(vectors[own], weights[tree.children[label]][:, own])
            else:
                mixtures[label] = *fit_vmf(vectors[own], weights[label, own][None]), vectors.new_ones(1)
        _write(graph, mixtures)


class PlaceSpheres(Preparation):
    """Put a component of fixed concentration at each leaf's `z`; an inner class has those below it.

    Args:
        nested: also the inner classes, whose children share their draws evenly.
        kappa: the concentration.
        examples: the weight of the mean `z` of a leaf's examples, beside the leaf's own.
        keywords: the weight of the mean `z` of its keywords, if they fit the examples.
        rounds: of EM over the documents, which moves each centre up to halfway to its cluster.
    """

    nested: bool = False
    kappa: float = 120.0
    examples: float = 0.0
    keywords: float = 0.0
    rounds: int = 0

    reads = (("label", "z"), ("doc", "z"), ("word", "z"), LABELLED, KEYWORD)
    writes = (DRAWS, ("sphere", "mean"), ("sphere", "kappa"))

    def check(self, graph: HetGraph) -> None:
        if not graph[LABELLED].num_edges:
            raise SupervisionError(
                "This method learns from labelled documents, and there are none. Give examples (--examples), "
                "or use auto, westclass or weshclass, which work from class names."
            )

    def learn(self, graph: HetGraph) -> None:
        tree = Tree(graph.taxonomy, self.nested)
        own, docs, words = (F.normalize(graph[node_type].z, dim=1) for node_type in ("label", "doc", "word"))
        examples = F.normalize(graph.matrix(LABELLED).T @ docs, dim=1)
        keywords = F.normalize(graph.matrix(KEYWORD) @ words, dim=1)
        rows, allowed = example_leaves(graph)
        named = docs[rows] @ keywords[graph.leaves].T
        weight = self.keywords * trust(contrasts(named) / spread(named), F.normalize(allowed.float(), p=1)) ** 2
        # A leaf without examples has no vector of its own, and rests on its keywords.
        centre = (own + self.examples * examples + weight * keywords).where(present(examples)[:, None], keywords)
        centre = first = F.normalize(centre, dim=1)
        for _ in range(self.rounds):
            members = (SHARPNESS * docs @ centre[graph.leaves].T).softmax(1)
            size = members.sum(0)[:, None]
            found = F.normalize(members.T @ docs, dim=1) * size / (size + DOUBT) * present(first[graph.leaves])[:, None]
            centre = F.normalize(first.index_add(0, graph.leaves, found), dim=1)
        mixtures: Mixtures = {}
        for below in reversed(tree.children.values()):
            for label in below:
                if label in tree.children:
                    parts = [mixtures[child] for child in tree.children[label]]
                    mean, kappa, share = (torch.cat(values) for values in zip(*parts, strict=True))
                    mixtures[label] = mean, kappa, share / len(parts)
                else:
                    mean = centre[[label]]
                    mixtures[label] = mean, self.kappa * present(mean), mean.new_ones(1)
        _write(graph, mixtures)


def _write(graph: HetGraph, mixtures: Mixtures) -> None:
    mean, kappa, share = (torch.cat(values) for values in zip(*mixtures.values(), strict=True))
    labels = [label for label, (_, _, shares) in mixtures.items() for _ in range(len(shares))]
    graph["sphere"].update({"num_nodes": len(mean), "mean": mean, "kappa": kappa})
    graph.add_edges(DRAWS, [labels, list(range(len(mean)))], share)
