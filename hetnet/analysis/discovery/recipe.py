"""The operators that lead from a graph to named clusters, and from those to classes."""

import copy
import logging
import math
from dataclasses import replace

import numpy as np
import pyarrow.compute as pc
import torch
from torch import Tensor

from hetnet import ops
from hetnet.errors import InputError, listing
from hetnet.graph.hetgraph import HetGraph
from hetnet.graph.taxonomy import PATH_JOINT, Label
from hetnet.methods.auto import Auto
from hetnet.ops.maths import MEAN_PSEUDO_COUNT, centred, mean_of_present, present
from hetnet.ops.utils.segments import ranks_within
from hetnet.runtime import quietly
from hetnet.text.words import UNSPACED

logger = logging.getLogger("hetnet")

LEAST_COVERAGE = 0.6  # Below this, a cluster lacks a class.
NAMING_DOCUMENTS = 400  # of each cluster, in which its phrases are counted
NAMING_WORDS = 100  # that are read of each
VECTOR_STEPS = (
    ops.FollowMetapaths, ops.Encode, ops.EncodeForeign, ops.Centre, ops.ReadNames, ops.MixSources, ops.Propagate
)  # fmt: skip


def embedded(graph: HetGraph, auto: Auto) -> tuple[HetGraph, ops.NameClusters]:
    """The graph with the vectors that Auto's first steps give it, and the operator that names clusters of those."""
    for step in auto.steps():
        if isinstance(step, ops.Encode | ops.EncodeForeign):
            step.set_params(for_qualities=None)  # Clusters follow the topics, whatever the classes are.
        if isinstance(step, VECTOR_STEPS):
            graph = step.fit_transform(graph)
        if isinstance(step, ops.Encode):
            naming = ops.NameClusters(encoder=step.source_, precision=step.precision, contrast=True)
    return graph, naming


def clustered(graph: HetGraph, count: int | None, tree: bool = False) -> HetGraph:
    """An embedded graph with its clusters."""
    check_enough(known := int(present(graph["doc"].h).sum()), count)
    graph = (facets := ops.RemoveFacets()).fit_transform(graph)
    if columns := [column.name for column in graph.schema.metadata if column.node_type in facets.facets_]:
        logger.info("The classes cut across %s, whose values have much the same topics.", listing(columns))
    # In a small corpus, more neighbours would reach beyond a cluster, and fewer would break it into cliques.
    neighbours = min(ops.LinkNeighbours.k, known // (2 * count) if count else min(math.isqrt(known), known // 4))
    return ops.Cluster(count=count, tree=tree)(ops.LinkNeighbours(k=neighbours)(graph))


def check_enough(documents: int, count: int | None) -> None:
    """Raise unless there are two documents for each class."""
    if documents < (least := 2 * (count or 2)):
        raise InputError(
            f"Finding {count or 2:,} classes takes at least {least:,} documents with text, not {documents:,}. "
            f"{'Ask for fewer classes' if documents > 3 else 'Give more documents'}."
        )


def uncovered(graph: HetGraph, count: int | None, tree: bool) -> HetGraph | None:
    """An embedded graph with only those clusters that none of its classes is about, or None if there are none."""
    graph = ops.GaugeCoverage()(clustered(graph, None))
    docs = graph["doc"]
    if not (missing := docs.coverage < LEAST_COVERAGE).any():
        return None
    found, cluster = docs.cluster[missing].unique(return_inverse=True)
    if count or tree:
        docs.h = docs.h * missing[:, None]
        return clustered(graph, count or len(found), tree)
    docs.cluster = torch.full_like(docs.cluster, -1).masked_scatter_(missing, cluster)
    return graph.subgraph({"cluster": found})


def within(graph: HetGraph, kept: Tensor) -> HetGraph:
    """Some documents of an embedded graph, centred on their own mean."""
    graph = _only(graph, kept)
    graph["doc"].h = centred(graph["doc"].h, mean_of_present(graph["doc"].h, MEAN_PSEUDO_COUNT))
    return graph


def named(graph: HetGraph, naming: ops.NameClusters, parent: Label | None = None) -> list[Label]:
    """The clusters as classes below `parent`: the largest first, and each followed by its children."""
    docs = graph["doc"]
    rank = ranks_within(docs.cluster + 1, docs.key.double())
    graph = _only(graph, rank < NAMING_DOCUMENTS * torch.where(docs.cluster < 0, 10, 1))
    unspaced = pc.match_substring_regex(graph["doc"].text.tolist(), UNSPACED).true_count > graph.num_docs / 2
    longest = ops.MinePhrases.longest * (2 if unspaced else 1)  # In Chinese or Japanese, each character is a token.
    mining = ops.MinePhrases(length=NAMING_WORDS, longest=longest, least=2, common=1, per_document=6 * NAMING_WORDS)
    with quietly():  # That only the documents' first words are mined needs no warning.
        graph = mining(graph)
    nodes = naming(graph)["cluster"]
    above, sizes = nodes.parent.cpu().numpy(), docs.cluster[docs.cluster >= 0].bincount().cpu().numpy()
    top = np.where(above < 0, np.arange(len(above)), above)

    def label(node: int) -> Label:
        fields = {name: nodes[name][node] for name in ("name", "keywords", "description", "documents")}
        return below(parent if above[node] < 0 else label(above[node]), Label(id="", **fields))

    roots = np.argsort(-np.bincount(top[: len(sizes)], sizes), kind="stable")[: np.sum(above < 0)]
    return [label(node) for root in roots for node in (root, *np.flatnonzero(above == root))]


def below(parent: Label | None, label: Label) -> Label:
    """The class under that parent, with its path as its id."""
    parents = () if parent is None else (parent.id,)
    return replace(label, id=PATH_JOINT.join([*parents, label.name]), parents=parents)


def _only(graph: HetGraph, kept: Tensor) -> HetGraph:
    graph = copy.copy(graph)
    graph.drop_words()
    return graph if kept.all() else graph.subgraph({"doc": kept.nonzero()[:, 0]})
