"""Find each leaf's keywords in its name, the user's keywords and its examples, and expand them."""

import logging
from collections import defaultdict
from difflib import get_close_matches
from typing import Literal

import torch
from torch import Tensor
from torch.nn import functional as F

from hetnet.errors import EncoderError, SupervisionError, listing
from hetnet.graph.hetgraph import HetGraph
from hetnet.graph.keys import CONTAINS, KEYWORD, LABELLED, TEXT
from hetnet.graph.sparse import Sparse
from hetnet.ops.base import Preparation
from hetnet.ops.maths import present
from hetnet.ops.utils.hierarchy import Tree, leaf_labels
from hetnet.ops.utils.language_model import model_for
from hetnet.ops.utils.memory import check_memory
from hetnet.ops.utils.tfidf import document_frequency, idf
from hetnet.text.encoders.sentence import SentenceEncoder
from hetnet.text.words import tokenise

logger = logging.getLogger("hetnet")

Supervision = Literal["all", "names", "keywords", "documents"]

MAX_DOCUMENT_SHARE = 0.2  # a word in more than this share of the documents says nothing of a class
SEARCHED_WORDS = 10_000  # a substitute for an unseen name is sought among this many frequent words


class PickKeywords(Preparation):
    """Write the edges `label keyword word` for the leaves, from their names, keywords, descriptions and examples.

    Each of these sources has the same total weight, within which rare words count most. A word that the corpus lacks is
    replaced by one with a similar spelling. If a class is still left without keywords, a sentence encoder finds the
    corpus's words that are nearest in meaning. Run this step after `LinkWords`.

    Args:
        supervision: use `all` sources, or only `names`, `keywords` or `documents`.
        from_examples: if false, examples give no keywords, and a leaf that has examples needs none.
        count: how many TF-IDF keywords a class takes from its examples. Any other source gives up to three times that.
        encoder: the sentence encoder for classes that are left without keywords.
        inner: also give keywords to inner classes, if the corpus has their words.

    Example:
        >>> import hetnet
        >>> graph = hetnet.ops.LinkWords()(hetnet.read(["rye bread", "a late goal"], labels="bread,goals"))
        >>> words = hetnet.ops.PickKeywords()(graph)["label", "keyword", "word"].edge_index[1]
        >>> graph["word"].name[words].tolist()
        ['bread', 'goal']
    """

    supervision: Supervision = "all"
    from_examples: bool = True
    count: int = 10
    encoder: str = "auto"
    inner: bool = False

    reads = (("word", "count"), CONTAINS, LABELLED)
    optional_reads = (TEXT,)
    writes = (KEYWORD,)

    def check(self, graph: HetGraph) -> None:
        check_memory(self, graph, words=7, others=3 * graph[LABELLED].num_edges)
        leaves = leaf_labels(graph)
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
        frequency = document_frequency(counts)
        rarity, rare = idf(frequency, graph.num_docs), frequency / graph.num_docs <= MAX_DOCUMENT_SHARE
        sources = []
        if self.supervision in ("all", "names"):
            sources.append(_find_words(graph, ["" if label.catch_all else label.phrase for label in labels], True))
        if self.supervision in ("all", "keywords"):
            sources.append(_find_words(graph, [" ".join(label.keywords) for label in labels], True))
        if self.supervision == "all":
            sources.append(_find_words(graph, [label.description for label in labels], False))
        if self.supervision in ("all", "documents") and self.from_examples:
            sources.append(self._from_examples(graph, classes, counts, rare, rarity) / rarity)
        weights = torch.zeros(len(labels), len(rarity), device=graph.device)
        for found in sources:
            informative = found * rare
            scores = informative.where(present(informative)[:, None], found) * rarity
            weights += F.normalize(_best(scores, 3 * self.count), p=1)
        lacking = ~present(weights) & (self.from_examples | ~_examples(graph, classes)[1].any(0))
        lacking &= torch.isin(classes, graph.leaves)
        unseen = [row for row in lacking.nonzero()[:, 0].tolist() if not labels[row].catch_all]
        if unseen:
            weights[unseen] = self._by_meaning(graph, [labels[row].words for row in unseen])
        _write(graph, classes, weights)

    def _from_examples(self, graph: HetGraph, classes: Tensor, counts: Sparse, rare: Tensor, rarity: Tensor) -> Tensor:
        """The words whose mean TF-IDF in a class's examples is highest above its mean over the classes."""
        rows, named = _examples(graph, classes)
        counts = counts.rows(rows)
        counts = counts.weighted(rarity[counts.col]).where(rare[counts.col]).normalised(2)
        means = (counts.T @ F.normalize(named.float(), p=1, dim=0)).T
        # A word counts by the root of the number of examples that have it, since one example may be chance.
        seen = (counts.weighted(torch.ones_like(counts.weight)).T @ named.float()).T
        return _best((means - means.mean(0)).clamp_min(0) * seen.sqrt(), self.count)

    def _by_meaning(self, graph: HetGraph, phrases: list[str]) -> Tensor:
        try:
            encoder = SentenceEncoder(model_for(self.encoder, graph), device=graph.device)
        except EncoderError as error:
            raise SupervisionError(
                f"No word of {listing(phrases)} occurs in the documents. Add keywords that do. ({error})"
            ) from error
        words = graph["word"].name[:SEARCHED_WORDS]
        cosine = encoder.encode(phrases, "query").vectors @ encoder.encode(words).vectors.T
        for phrase, nearest in zip(phrases, cosine.topk(min(3, len(words))).indices.tolist(), strict=True):
            logger.info("%r occurs in no document; %s stand in for it.", phrase, listing(words[nearest].tolist()))
        return F.pad(F.normalize(_best(cosine + 1, 3), p=1), (0, graph["word"].num_nodes - len(words)))


class ExpandKeywords(Preparation):
    """Add to each leaf's keywords the words that are nearest to their mean in `word.z`.

    As in WeSTClass, every leaf takes its t nearest words, where t is the largest number for which no two leaves' lists
    overlap. Similar names would make t tiny, so it has a lower bound, and a contested word goes to the nearer class.

    Args:
        least: the lower bound of t.
        most: the upper bound of t.
        nested: a leaf competes only with its siblings, instead of with all leaves.

    Example:
        >>> import hetnet
        >>> graph = hetnet.WeSTClass(per_class=8).fit(hetnet.read(["rye bread", "a goal"], labels="bread,goal")).graph_
        >>> hetnet.ops.ExpandKeywords(most=1)(graph)["label", "keyword", "word"].edge_index[0].unique()
        tensor([0, 1])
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
    """The examples' rows, and a mask of the classes that each was labelled with directly."""
    given = graph.matrix(LABELLED)
    rows = given.row.unique()
    return rows, given.rows(rows).dense()[:, classes] > 0


def _find_words(graph: HetGraph, texts: list[str], respell: bool) -> Tensor:
    """Mark the words of each text, shaped [texts, words]. With `respell`, an unseen word matches a similar one."""
    tokens, words = tokenise(texts), graph.names("word")
    index = words.get_indexer(tokens.vocabulary)
    unknown, alike = (index < 0).nonzero()[0] if respell else (), defaultdict(list)
    for word in words[: SEARCHED_WORDS if len(unknown) else 0]:
        alike[word[:3]].append(word)
    for position in unknown:
        word = tokens.vocabulary[position]
        if len(word) > 3 and (close := get_close_matches(word, alike[word[:3]], 1, cutoff=0.8)):
            index[position] = words.get_loc(close[0])
    found = torch.zeros(len(texts), len(words) + 1, device=graph.device)
    found[torch.as_tensor(tokens.text), torch.as_tensor(index[tokens.word])] = 1
    return found[:, :-1]


def _best(scores: Tensor, count: int) -> Tensor:
    """Set all but the `count` highest scores of each row to zero."""
    values, columns = scores.topk(min(count, scores.shape[1]))
    return torch.zeros_like(scores).scatter_(1, columns, values)


def _write(graph: HetGraph, classes: Tensor, weights: Tensor) -> None:
    row, word = weights.nonzero().T
    graph.add_edges(KEYWORD, torch.stack([classes[row], word]), weights[row, word])
