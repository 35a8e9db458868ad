"""Signs, without gold labels, that the classes or the examples don't suit the corpus."""

import logging
from collections.abc import Iterator
from typing import Any

import torch

from hetnet.errors import listing
from hetnet.graph.copies import label_copies
from hetnet.graph.hetgraph import CONTAINS, LABELLED, SIMILAR, HetGraph
from hetnet.graph.sparse import Sparse
from hetnet.ops.base import Preparation
from hetnet.ops.maths import evenly, example_leaves, present, top_catch_alls
from hetnet.ops.search import centres
from hetnet.ops.tfidf import TfIdf

logger = logging.LoggerAdapter(logging.getLogger("hetnet"), {"reported": False})  # a report lists all flags itself

Flag = dict[str, Any]

TWINS = 0.9  # the cosine from which two names mean the same
MIXED = 0.35  # edges between two classes, over the geometric mean of those within each
SIZEABLE = 15  # documents that a class or a cluster needs before its edges or its fit say anything
SCARCE = 0.1  # of the median class's size, below which a class looks empty
AGAINST, FOR = 0.1, 0.5  # of an example's neighbours' votes: for its own class, and for one other
CLUSTER_SHARE, UNFIT = 0.025, 0.45  # of the corpus that a cluster must hold, and the fit that is too poor
CLUSTERS, CLUSTER_SAMPLE, CLUSTER_STEPS = 24, 4096, 12
WORDS = 8
SHOWN = 3  # flags of each kind that are logged


class Diagnose(Preparation):
    """Look for what is likely wrong, and log it.

    Attributes:
        flags_: dictionaries of `kind`, `classes` and `documents` (ids), `words` and `message`. The kinds are
            `copied` (a column), `confused` (two classes), `empty` (a class), `mislabelled` (an example) and
            `unfit` (a cluster).
    """

    reads = (*(("doc", name) for name in ("h", "logit", "score", "fit")), ("label", "x"), SIMILAR, LABELLED, CONTAINS)

    def learn(self, graph: HetGraph) -> None:
        score = graph["doc"].score
        rows = present(score).nonzero()[:, 0]
        members = Sparse(score[rows].argmax(1), rows, None, (score.shape[1], len(score)))
        self.flags_ = [_flag("copied", message) for message in label_copies(graph)]  # logged when it was read
        for find in (_confused, _empty, _mislabelled, _unfit):
            found = list(find(graph, members))
            for flag in found[:SHOWN]:
                logger.warning("%s", flag["message"])
            if len(found) > SHOWN:
                logger.warning("%d more like these: see model.flags_, or hetnet explain MODEL.", len(found) - SHOWN)
            self.flags_ += found


def _flag(kind: str, message: str, classes: Any = (), documents: Any = (), words: Any = ()) -> Flag:
    return {"kind": kind, "classes": [*classes], "documents": [*documents], "words": [*words], "message": message}


def _leaf_ids(graph: HetGraph, leaves: Any) -> list[str]:
    return [graph.taxonomy.ids[graph.taxonomy.leaves[int(leaf)]] for leaf in leaves]


def _confused(graph: HetGraph, members: Sparse) -> Iterator[Flag]:
    similar, label, classes = graph.matrix(SIMILAR), graph["doc"].score.argmax(1), members.shape[0]
    edges = (label[similar.row] * classes + label[similar.col]).bincount(minlength=classes**2).view(classes, -1)
    within, sizeable = edges.diagonal().clamp_min(1).sqrt(), members.lengths >= SIZEABLE
    mixed = (edges + edges.T) / (2 * within * within[:, None]) * (sizeable & sizeable[:, None])
    names = graph["label"].x[graph.leaves]
    twins = names @ names.T >= TWINS
    strength = (mixed / MIXED + twins).triu(1)
    pairs = (strength >= 1).nonzero()
    for first, second in pairs[strength[pairs[:, 0], pairs[:, 1]].argsort(descending=True)].tolist():
        ids = _leaf_ids(graph, (first, second))
        why = "they are described almost alike" if twins[first, second] else "their documents are much alike"
        advice = "Merge them, or give keywords or examples of each."
        yield _flag("confused", f"{ids[0]!r} and {ids[1]!r} are hard to tell apart: {why}. {advice}", ids)


def _empty(graph: HetGraph, members: Sparse) -> Iterator[Flag]:
    sizes = members.lengths
    if graph.num_docs < 2 * SIZEABLE:
        return
    fit = (members.normalised() @ graph["doc"].fit[:, None])[:, 0]
    doubtful = ((sizes <= SCARCE * sizes.median()) | (fit < UNFIT)) & ~example_leaves(graph)[1].any(0)
    for leaf in sorted(doubtful.nonzero()[:, 0].tolist(), key=sizes.tolist().__getitem__):
        if not graph.taxonomy.labels[graph.taxonomy.leaves[leaf]].catch_all:
            (id,), size = _leaf_ids(graph, [leaf]), int(sizes[leaf])
            poorly = ", and they fit it poorly" if size and fit[leaf] < UNFIT else ""
            got = f"{id!r} may be empty: it got {size:,} of the documents{poorly}."
            yield _flag("empty", f"{got} If it shouldn't be, give keywords or examples.", [id])


def _mislabelled(graph: HetGraph, members: Sparse) -> Iterator[Flag]:
    docs, (rows, allowed) = graph["doc"], example_leaves(graph)
    near = graph.matrix(SIMILAR).rows(rows).normalised() @ docs.score
    own, (other, leaf) = (near * allowed).sum(1), (near * ~allowed).max(1)
    doubtful = ((own < AGAINST) & (other > FOR) & (docs.logit[rows].argmax(1) == leaf)).nonzero()[:, 0]
    given = graph.matrix(LABELLED)
    for example in doubtful[own[doubtful].argsort()].tolist():
        row = int(rows[example])
        id, said = docs.name[row].strip(), graph.taxonomy.ids[int(given.col[given.row == row][0])]
        (like,) = _leaf_ids(graph, [leaf[example]])
        message = f"The example {id!r} is labelled {said!r}, but it and its neighbours read like {like!r}. Check it."
        yield _flag("mislabelled", message, [said, like], [id])


def _unfit(graph: HetGraph, members: Sparse) -> Iterator[Flag]:
    docs = graph["doc"]
    order = docs.key.argsort()  # by hash: the rows' order doesn't matter
    rows = order[present(docs.h)[order]]
    if (count := min(CLUSTERS, len(rows) // (2 * SIZEABLE))) < 2:
        return
    cosine, cluster = (docs.h @ centres(docs.h[evenly(rows, CLUSTER_SAMPLE)], count, CLUSTER_STEPS).T).max(1)
    groups = Sparse(cluster[rows], rows, None, (count, graph.num_docs))
    fit, least = (groups.normalised() @ docs.fit[:, None])[:, 0], max(SIZEABLE, CLUSTER_SHARE * len(rows))
    doubtful = ((fit < UNFIT) & (groups.lengths >= least)).nonzero()[:, 0]
    if not len(doubtful) or top_catch_alls(graph).any():  # which takes them
        return
    tfidf = TfIdf().fit(graph)
    weights = tfidf(graph).T
    for group in doubtful[fit[doubtful].argsort()].tolist():
        inside = groups.col[groups.row == group]
        marked = torch.zeros(graph.num_docs, 1, device=graph.device).index_fill_(0, inside, 1)
        lift = (weights @ (marked - marked.mean()))[:, 0]
        words = tfidf.words_[lift.topk(min(WORDS, len(lift))).indices.cpu().numpy()]
        central = docs.name[inside[cosine[inside].topk(5).indices].cpu().numpy()]
        message = (
            f"About {len(inside):,} similar documents fit no class well. Their words are {listing(list(words))}. "
            "Add a class for them, or allow none (--allow-none)."
        )
        yield _flag("unfit", message, documents=central, words=words)
