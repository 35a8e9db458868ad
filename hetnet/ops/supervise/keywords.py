"""Each leaf's keywords: from its name, the user's keywords and its examples, then widened."""

import logging
from collections import defaultdict
from difflib import get_close_matches
from typing import Literal

import torch
from torch import Tensor
from torch.nn import functional as F

from hetnet.errors import EncoderError, SupervisionError, listing
from hetnet.graph.hetgraph import HetGraph
from hetnet.graph.keys import CONTAINS, KEYWORD, LABELLED
from hetnet.graph.sparse import Sparse
from hetnet.ops.base import Preparation
from hetnet.ops.maths import present
from hetnet.ops.utils.hierarchy import Tree
from hetnet.ops.utils.language_model import model_for
from hetnet.ops.utils.memory import check_memory
from hetnet.text.encoders.sentence import SentenceEncoder
from hetnet.text.words import tokenise

logger = logging.getLogger("hetnet")

Supervision = Literal["all", "names", "keywords", "documents"]

COMMON = 0.2  # a word in more than this share of the documents says nothing of a class
SEARCHED = 10_000  # frequent words among which a stand-in for an unseen name is sought


class PickKeywords(Preparation):
    """Write `label keyword word` for the leaves. Names, keywords and examples weigh 1 each.

    A phrase counts through its words, rare ones most. A word that the corpus lacks is replaced by
    one spelled nearly alike; if that leaves a class with nothing, a sentence encoder finds the
    corpus's words that are nearest in meaning.

    Args:
        supervision: what to use: `all` there is, or only `names`, `keywords` or `documents`.
        from_examples: if false, examples give no keywords, and a leaf that has examples needs none.
        count: how many TF-IDF keywords a class takes from its examples, or its description.
        encoder: the model for that last resort.
        inner: inner classes get keywords too, where the corpus has them.
    """

    supervision: Supervision = "all"
    from_examples: bool = True
    count: int = 10
    encoder: str = "auto"
    inner: bool = False

    reads = (("word", "count"), CONTAINS, LABELLED)
    writes = (KEYWORD,)

    def check(self, graph: HetGraph) -> None:
        check_memory(self, graph, words=7, others=3 * graph[LABELLED].num_edges)
        leaves = [graph.taxonomy.labels[leaf] for leaf in graph.taxonomy.leaves]
        has = {
            "keywords": [bool(leaf.keywords) for leaf in leaves],
            "documents": _examples(graph, graph.leaves)[1].any(0).tolist(),
        }
        given = has.get(self.supervision, [True] * len(leaves))
        if lacking := [leaf.id for leaf, ok in zip(leaves, given, strict=True) if not (ok or leaf.catch_all)]:
            raise SupervisionError(
                f"There are no {self.supervision} for {listing(lacking)}. Add some, or set supervision to 'all', "
                "or use the method auto, which needs only names."
            )

    def learn(self, graph: HetGraph) -> None:
        classes = torch.arange(len(graph.taxonomy), device=graph.device) if self.inner else graph.leaves
        labels = [graph.taxonomy.labels[index] for index in classes.tolist()]
        counts = graph.matrix(CONTAINS)
        share = counts.col.bincount(minlength=counts.shape[1]) / graph.num_docs
        idf = -(share * graph.num_docs / (graph.num_docs + 1)).clamp_min(1e-9).log()
        sources = []
        if self.supervision in ("all", "names"):
            sources.append(_find_words(graph, ["" if label.catch_all else label.phrase for label in labels], True))
        if self.supervision in ("all", "keywords"):
            sources.append(_find_words(graph, [" ".join(label.keywords) for label in labels], True))
        if self.supervision == "all":
            sources.append(_find_words(graph, [label.description for label in labels], False))
        if self.supervision in ("all", "documents") and self.from_examples:
            sources.append(self._from_examples(graph, classes, counts, share, idf) / idf)
        weights = torch.zeros(len(labels), len(idf), device=graph.device)
        for found in sources:
            telling = found * (share <= COMMON)
            weights += F.normalize(_best(telling.where(present(telling)[:, None], found) * idf, 3 * self.count), p=1)
        lacking = ~present(weights) & (self.from_examples | ~_examples(graph, classes)[1].any(0))
        lacking &= torch.isin(classes, graph.leaves)
        unseen = [row for row in lacking.nonzero()[:, 0].tolist() if not labels[row].catch_all]
        if unseen:
            weights[unseen] = self._by_meaning(graph, [labels[row].words for row in unseen])
        _write(graph, classes, weights)

    def _from_examples(self, graph: HetGraph, classes: Tensor, counts: Sparse, share: Tensor, idf: Tensor) -> Tensor:
        """The words with the highest mean TF-IDF in a class's examples, less that in the others'."""
        rows, named = _examples(graph, classes)
        counts = counts.rows(rows)
        counts = counts.weighted(idf[counts.col]).where(share[counts.col] <= COMMON).normalised(2)
        means = (counts.T @ F.normalize(named.float(), p=1, dim=0)).T
        # A word is only as good as the evidence for it: one example may be chance.
        seen = (counts.weighted(torch.ones_like(counts.weight)).T @ named.float()).T
        return _best((means - means.mean(0)).clamp_min(0) * seen.sqrt(), self.count)

    def _by_meaning(self, graph: HetGraph, phrases: list[str]) -> Tensor:
        try:
            encoder = SentenceEncoder(model_for(self.encoder, graph), device=graph.device)
        except EncoderError as error:
            raise SupervisionError(
                f"No word of {listing(phrases)} occurs in the documents. Add keywords that do. ({error})"
            ) from error
        words = graph["word"].name[:SEARCHED]
        cosine = encoder.encode(phrases, "query").vectors @ encoder.encode(words).vectors.T
        for phrase, nearest in zip(phrases, cosine.topk(min(3, len(words))).indices.tolist(), strict=True):
            logger.info("%r occurs in no document; %s stand in for it.", phrase, listing(words[nearest].tolist()))
        return F.pad(F.normalize(_best(cosine + 1, 3), p=1), (0, graph["word"].num_nodes - len(words)))


class ExpandKeywords(Preparation):
    """Add to each leaf the words nearest the mean of its keywords in `word.z`.

    Each takes its first t, the most for which no two siblings' lists meet. Similar names would
    make t tiny, so it is at least `least`, and a contested word goes to the nearer class.

    Args:
        nested: a leaf competes with its siblings only, and not with all leaves.
    """

    least: int = 10
    most: int = 200
    nested: bool = False

    reads = (KEYWORD, ("word", "z"))
    writes = (KEYWORD,)

    def learn(self, graph: HetGraph) -> None:
        vectors, given = F.normalize(graph["word"].z, dim=1), graph.matrix(KEYWORD).rows(graph.leaves)
        centres = F.normalize(given @ vectors, dim=1)
        cosine = (centres @ vectors.T).where(present(centres)[:, None] & present(vectors), -2)
        weights = torch.zeros_like(cosine)
        fair = max(len(vectors) // len(centres), 1)  # a small vocabulary mustn't be handed out whole
        groups: dict[tuple[int, ...], list[int]] = {}
        for row, path in enumerate(Tree(graph.taxonomy, self.nested).paths):
            groups.setdefault(tuple(path[:-1]), []).append(row)
        for rows in groups.values():
            values, ranked = cosine[rows].topk(min(self.most, fair))
            words, order = ranked[present(centres[rows])].T.flatten().sort(stable=True)
            again = order[1:][words[1:] == words[:-1]] // max(int(present(centres[rows]).sum()), 1)
            size = max(min(self.least, fair // 4), int(again.min()) if len(again) else fair)
            nearest = cosine[rows].amax(0)[ranked]
            chosen = ((values >= nearest) & (values > -2)).float()[:, :size]
            weights[rows] = weights[rows].scatter_(1, ranked[:, :size], chosen)
        weights = weights.index_put_((given.row, given.col), torch.ones_like(given.weight))
        _write(graph, graph.leaves, F.normalize(weights, p=1))


def _examples(graph: HetGraph, classes: Tensor) -> tuple[Tensor, Tensor]:
    """The examples' rows, and which of the classes each was given itself, not through another."""
    given = graph.matrix(LABELLED)
    rows, row = given.row.unique(return_inverse=True)
    named = torch.zeros(len(rows), len(graph.taxonomy), dtype=torch.bool, device=graph.device)
    named[row, given.col] = True
    return rows, named[:, classes]


def _find_words(graph: HetGraph, texts: list[str], respell: bool) -> Tensor:
    """Which words each text has, shaped [texts, words]."""
    tokens, words = tokenise(texts), graph.names("word")
    index = words.get_indexer(tokens.vocabulary)
    unknown, alike = (index < 0).nonzero()[0] if respell else (), defaultdict(list)
    for word in words[: SEARCHED if len(unknown) else 0]:
        alike[word[:3]].append(word)
    for position in unknown:
        word = tokens.vocabulary[position]
        if len(word) > 3 and (close := get_close_matches(word, alike[word[:3]], 1, cutoff=0.8)):
            index[position] = words.get_loc(close[0])
    found = torch.zeros(len(texts), len(words) + 1, device=graph.device)
    found[torch.as_tensor(tokens.text), torch.as_tensor(index[tokens.word])] = 1
    return found[:, :-1]


def _best(scores: Tensor, count: int) -> Tensor:
    values, columns = scores.topk(min(count, scores.shape[1]))
    return torch.zeros_like(scores).scatter_(1, columns, values)


def _write(graph: HetGraph, classes: Tensor, weights: Tensor) -> None:
    row, word = weights.nonzero().T
    graph.add_edges(KEYWORD, torch.stack([classes[row], word]), weights[row, word])
