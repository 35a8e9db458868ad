"""Signs, without gold labels, that the classes or the examples don't suit the corpus."""

import logging
from collections.abc import Iterator
from typing import Any

import torch

from hetnet.errors import listing
from hetnet.graph.hetgraph import HetGraph
from hetnet.graph.keys import CONTAINS, LABELLED, SIMILAR
from hetnet.graph.label_leaks import label_copies
from hetnet.graph.sparse import Sparse
from hetnet.ops.base import Preparation
from hetnet.ops.maths import evenly, present
from hetnet.ops.utils.examples import allowed_leaves
from hetnet.ops.utils.hierarchy import top_catch_alls
from hetnet.ops.utils.knn import centres, nearest_others
from hetnet.ops.utils.score_layout import choices_of, example_choices
from hetnet.ops.utils.tfidf import TfIdf

logger = logging.LoggerAdapter(logging.getLogger("hetnet"), {"reported": False})  # a report lists all flags itself

Flag = dict[str, Any]

TWINS = 0.9  # the cosine from which two names mean the same
MOST_TWINS = 4  # that are sought for one name
MIXED = 0.35  # edges between two classes, over the geometric mean of those within each
SIZEABLE = 15  # documents that a class or a cluster needs before its edges or its fit say anything
FILLED = 2  # documents a class, below which most are bound to be all but empty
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
        score, choices = graph["doc"].score, choices_of(graph)
        rows = present(score).nonzero()[:, 0]
        members = Sparse(choices.best(score)[rows], rows, None, (choices.count, len(score)))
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
    similar, label, classes = graph.matrix(SIMILAR), choices_of(graph).best(graph["doc"].score), members.shape[0]
    source, target = label[similar.row], label[similar.col]
    within, sizeable = source[source == target].bincount(minlength=classes).clamp_min(1), members.lengths >= SIZEABLE
    across = (source != target) & sizeable[source] & sizeable[target]
    mixed = _pairs(source[across], target[across], classes)
    strength = mixed.weight / (2 * MIXED * (within[mixed.row] * within[mixed.col]).sqrt())
    twins = _twins(graph["label"].x[graph.leaves])
    row, col = torch.cat([mixed.row, twins.row]), torch.cat([mixed.col, twins.col])
    pairs = Sparse(row, col, torch.cat([strength, torch.ones_like(twins.weight)]), mixed.shape).merged()
    pairs = pairs.where(pairs.weight >= 1)
    found = torch.stack([pairs.row, pairs.col, twins.at(pairs.row, pairs.col).long()], 1)
    for first, second, alike in found[pairs.weight.argsort(descending=True, stable=True)].tolist():
        ids = _leaf_ids(graph, (first, second))
        why = "they are described almost alike" if alike else "their documents are much alike"
        advice = "Merge them, or give keywords or examples of each."
        yield _flag("confused", f"{ids[0]!r} and {ids[1]!r} are hard to tell apart: {why}. {advice}", ids)


def _twins(names: torch.Tensor) -> Sparse:
    named = present(names).nonzero()[:, 0]
    if len(named) < 2:
        return _pairs(named[:0], named[:0], len(names))
    cosine, other = nearest_others(names[named], min(MOST_TWINS, len(named) - 1))
    return _pairs(named[(cosine >= TWINS).nonzero()[:, 0]], named[other[cosine >= TWINS]], len(names))


def _pairs(first: torch.Tensor, second: torch.Tensor, size: int) -> Sparse:
    """How often each pair occurs, either way round, with the lower number as its row."""
    pairs, counts = (first.minimum(second) * size + first.maximum(second)).unique(return_counts=True)
    return Sparse(pairs // size, pairs % size, counts, (size, size))


def _empty(graph: HetGraph, members: Sparse) -> Iterator[Flag]:
    sizes = members.lengths
    if graph.num_docs < 2 * SIZEABLE:
        return
    fit = (members.normalised() @ graph["doc"].fit[:, None])[:, 0]
    doubtful = ((sizes <= SCARCE * sizes.median()) | (fit < UNFIT)) & (allowed_leaves(graph)[1].T.lengths == 0)
    if graph.num_docs < FILLED * len(sizes):
        doubtful &= sizes >= SIZEABLE
    counts, unfit = sizes.tolist(), (fit < UNFIT).tolist()
    for leaf in sorted(doubtful.nonzero()[:, 0].tolist(), key=counts.__getitem__):
        if not graph.taxonomy.labels[graph.taxonomy.leaves[leaf]].catch_all:
            (id,), size = _leaf_ids(graph, [leaf]), counts[leaf]
            poorly = ", and they fit it poorly" if size and unfit[leaf] else ""
            got = f"{id!r} may be empty: it got {size:,} of the documents{poorly}."
            yield _flag("empty", f"{got} If it shouldn't be, give keywords or examples.", [id])


def _mislabelled(graph: HetGraph, members: Sparse) -> Iterator[Flag]:
    docs, choices = graph["doc"], choices_of(graph)
    (rows, allowed), given = example_choices(graph, choices), graph.matrix(LABELLED)
    theirs = choices.rows(rows)
    near = theirs.through(graph.matrix(SIMILAR).rows(rows).normalised(), choices.table(docs.score))
    own, other, leaf = (near * allowed).sum(1), (near * ~allowed).amax(1), theirs.best(near * ~allowed)
    doubtful = ((own < AGAINST) & (other > FOR) & (theirs.best(docs.logit[rows]) == leaf)).nonzero()[:, 0]
    doubtful = doubtful[own[doubtful].argsort()]
    labels = given.col[torch.searchsorted(given.row.contiguous(), rows[doubtful])]
    for row, label, likely in torch.stack([rows[doubtful], labels, leaf[doubtful]], 1).tolist():
        id, said, (like,) = docs.name[row].strip(), graph.taxonomy.ids[label], _leaf_ids(graph, [likely])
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
