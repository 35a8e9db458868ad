"""Signs, without gold labels, that the classes or the examples don't suit the corpus."""

import logging
from collections.abc import Iterator
from typing import Any

import torch

from hetnet.errors import listing
from hetnet.graph.class_documents import are_class_documents
from hetnet.graph.hetgraph import HetGraph
from hetnet.graph.keys import CANDIDATES, CONTAINS, LABELLED, METADATA_EDGES, SIMILAR, WEAK
from hetnet.graph.label_leaks import label_copies
from hetnet.graph.sparse import Sparse
from hetnet.ops.base import Preparation
from hetnet.ops.maths import evenly, present
from hetnet.ops.utils.examples import have_labels
from hetnet.ops.utils.hierarchy import leaf_labels, top_catch_alls
from hetnet.ops.utils.knn import centres, ivf_index, nearest
from hetnet.ops.utils.score_layout import choices_of, example_choices

logger = logging.LoggerAdapter(logging.getLogger("hetnet"), {"reported": False})  # a report lists all flags itself

Flag = dict[str, Any]

SYNONYM_COSINE = 0.8  # the cosine from which two names mean the same
MOST_SYNONYMS = 4  # that are sought for one name
MOST_EXACT_NAMES = 10_000  # Among more names, the search for synonyms is approximate.
MIXED_EDGE_RATIO = 0.35  # edges between two classes, over the geometric mean of those within each
LEAST_SIZE = 15  # documents that a class or a cluster needs before its edges or its fit say anything
LEAST_MEAN_SIZE = 2  # documents a class, below which most are bound to be all but empty
EMPTY_SHARE = 0.1  # of the median class's size, below which a class looks empty
OWN_VOTES, OTHER_VOTES = 0.1, 0.5  # of an example's neighbours' votes: for its own class, and for one other
CLUSTER_SHARE, LEAST_FIT = 0.025, 0.45  # of the corpus that a cluster must hold, and the fit that is too poor
CLUSTERS, CLUSTERED_ROWS, CLUSTER_STEPS = 24, 4096, 12
CLUSTER_WORDS = 8
LOGGED_FLAGS = 3  # flags of each kind that are logged


class Diagnose(Preparation):
    """Look for signs that the classes or the examples don't suit the corpus, and log them.

    Attributes:
        flags_: Dictionaries of `kind`, `classes` and `documents` (ids), `words` and `message`. The kinds are `copied`
            (a column), `confused` (two classes), `empty` (a class), `mislabelled` (an example) and `unfit` (a cluster).

    Example:
        >>> import hetnet
        >>> graph = hetnet.Auto().fit(hetnet.read(["Rye", "Goal"], labels="movie,movies,sport")).graph_
        >>> [flag["kind"] for flag in hetnet.ops.Diagnose().fit(graph).flags_]
        ['confused']
    """

    reads = (*(("doc", name) for name in ("h", "logit", "score", "fit")), ("label", "x"), SIMILAR, LABELLED, CONTAINS)
    optional_reads = (CANDIDATES, WEAK, ("doc", "extra"), *METADATA_EDGES)

    def learn(self, graph: HetGraph) -> None:
        score, choices = graph["doc"].score, choices_of(graph)
        rows = present(score).nonzero()[:, 0]
        members = Sparse(choices.best(score)[rows], rows, None, (choices.count, len(score)))
        self.flags_ = [_flag("copied", message) for message in label_copies(graph)]  # logged when it was read
        for find in (_confused, _empty, _mislabelled, _unfit):
            found = list(find(graph, members))
            for flag in found[:LOGGED_FLAGS]:
                logger.warning("%s", flag["message"])
            if more := len(found[LOGGED_FLAGS:]):
                logger.warning("%d more like these: see model.flags_, or hetnet explain MODEL.", more)
            self.flags_ += found


def _flag(kind: str, message: str, classes: Any = (), documents: Any = (), words: Any = ()) -> Flag:
    return {"kind": kind, "classes": [*classes], "documents": [*documents], "words": [*words], "message": message}


def _confused(graph: HetGraph, members: Sparse) -> Iterator[Flag]:
    similar, label, classes = graph.matrix(SIMILAR), choices_of(graph).best(graph["doc"].score), members.shape[0]
    source, target = label[similar.row], label[similar.col]
    within, sizeable = source[source == target].bincount(minlength=classes).clamp_min(1), members.lengths >= LEAST_SIZE
    across = (source != target) & sizeable[source] & sizeable[target]
    mixed = _pairs(source[across], target[across], classes)
    strength = mixed.weight / (2 * MIXED_EDGE_RATIO * (within[mixed.row] * within[mixed.col]).sqrt())
    leaves, synonyms = leaf_labels(graph), _synonyms(graph["label"].x[graph.leaves])
    row, col = torch.cat([mixed.row, synonyms.row]), torch.cat([mixed.col, synonyms.col])
    pairs = Sparse(row, col, torch.cat([strength, torch.ones_like(synonyms.weight)]), mixed.shape).merged()
    pairs = pairs.where(pairs.weight >= 1)
    found = torch.stack([pairs.row, pairs.col, synonyms.at(pairs.row, pairs.col).long()], 1)
    for first, second, alike in found[pairs.weight.argsort(descending=True, stable=True)].tolist():
        ids = leaves[first].id, leaves[second].id
        why = "they are described almost alike" if alike else "their documents are much alike"
        advice = "Merge them, or give keywords or examples of each."
        yield _flag("confused", f"{ids[0]!r} and {ids[1]!r} are hard to tell apart: {why}. {advice}", ids)


def _synonyms(names: torch.Tensor) -> Sparse:
    named = present(names).nonzero()[:, 0]
    if len(named) < 2:
        return _pairs(named[:0], named[:0], len(names))
    vectors, own = names[named], torch.arange(len(named), device=names.device)
    index = ivf_index(vectors, MOST_EXACT_NAMES, probes=2)
    cosine, other = (index.nearest if index else nearest)(vectors, vectors, min(MOST_SYNONYMS, len(named) - 1), own)
    return _pairs(named[(cosine >= SYNONYM_COSINE).nonzero()[:, 0]], named[other[cosine >= SYNONYM_COSINE]], len(names))


def _pairs(first: torch.Tensor, second: torch.Tensor, size: int) -> Sparse:
    """How often each pair occurs, either way round, with the lower number as its row."""
    pairs, counts = (first.minimum(second) * size + first.maximum(second)).unique(return_counts=True)
    return Sparse(pairs // size, pairs % size, counts, (size, size))


def _empty(graph: HetGraph, members: Sparse) -> Iterator[Flag]:
    sizes = members.lengths
    if graph.num_docs < 2 * LEAST_SIZE:
        return
    fit = (members.normalised() @ graph["doc"].fit[:, None])[:, 0]
    doubtful = ((sizes <= EMPTY_SHARE * sizes.median()) | (fit < LEAST_FIT)) & ~have_labels(graph)
    if graph.num_docs < LEAST_MEAN_SIZE * len(sizes):
        doubtful &= sizes >= LEAST_SIZE
    leaves, counts, unfit = leaf_labels(graph), sizes.tolist(), (fit < LEAST_FIT).tolist()
    for leaf in sorted(doubtful.nonzero()[:, 0].tolist(), key=counts.__getitem__):
        if not leaves[leaf].catch_all:
            id, size = leaves[leaf].id, counts[leaf]
            poorly = ", and they fit it poorly" if size and unfit[leaf] else ""
            got = f"{id!r} may be empty: it got {size:,} of the documents{poorly}."
            yield _flag("empty", f"{got} If it shouldn't be, give keywords or examples.", [id])


def _mislabelled(graph: HetGraph, members: Sparse) -> Iterator[Flag]:
    docs, choices = graph["doc"], choices_of(graph)
    (rows, allowed), given = example_choices(graph, choices), graph.matrix(LABELLED)
    theirs = choices.rows(rows)
    near = theirs.through(graph.matrix(SIMILAR).rows(rows).normalised(), choices.table(docs.score))
    own, other, leaf = (near * allowed).sum(1), (near * ~allowed).amax(1), theirs.best(near * ~allowed)
    doubtful = ((own < OWN_VOTES) & (other > OTHER_VOTES) & (theirs.best(docs.logit[rows]) == leaf)).nonzero()[:, 0]
    doubtful = doubtful[~torch.as_tensor(are_class_documents(graph), device=graph.device)[rows[doubtful]]]
    doubtful = doubtful[own[doubtful].argsort()]
    labels = given.col[torch.searchsorted(given.row.contiguous(), rows[doubtful])]
    for row, label, likely in torch.stack([rows[doubtful], labels, graph.leaves[leaf[doubtful]]], 1).tolist():
        id, said, like = docs.name[row].strip(), graph.taxonomy.ids[label], graph.taxonomy.ids[likely]
        message = f"The example {id!r} is labelled {said!r}, but it and its neighbours read like {like!r}. Check it."
        yield _flag("mislabelled", message, [said, like], [id])


def _unfit(graph: HetGraph, members: Sparse) -> Iterator[Flag]:
    docs = graph["doc"]
    order = docs.key.argsort()  # by hash: the rows' order doesn't matter
    rows = order[present(docs.h)[order]]
    if (count := min(CLUSTERS, len(rows) // (2 * LEAST_SIZE))) < 2:
        return
    cosine, cluster = (docs.h @ centres(docs.h[evenly(rows, CLUSTERED_ROWS)], count, CLUSTER_STEPS).T).max(1)
    groups = Sparse(cluster[rows], rows, None, (count, graph.num_docs))
    fit, least = (groups.normalised() @ docs.fit[:, None])[:, 0], max(LEAST_SIZE, CLUSTER_SHARE * len(rows))
    doubtful = ((fit < LEAST_FIT) & (groups.lengths >= least)).nonzero()[:, 0]
    if not len(doubtful) or top_catch_alls(graph).any():  # A catch-all class takes such documents.
        return
    from hetnet.ops.utils.characteristic import characteristic, incidence  # Most fits don't need SciPy.

    has, order = incidence(graph.matrix(CONTAINS), graph.num_docs), doubtful[fit[doubtful].argsort()].cpu().numpy()
    found = characteristic(has, graph.names("word"), cluster.cpu().numpy(), order, CLUSTER_WORDS, words=True)
    for group, weighted in zip(order.tolist(), found, strict=True):
        inside, words = groups.col[groups.row == group], [word for word, _ in weighted]
        central = docs.name[inside[cosine[inside].topk(5).indices].cpu().numpy()]
        message = (
            f"About {len(inside):,} similar documents fit no class well. Their words are {listing(words)}. "
            "Add a class for them, or allow none (--allow-none)."
        )
        yield _flag("unfit", message, documents=central, words=words)
