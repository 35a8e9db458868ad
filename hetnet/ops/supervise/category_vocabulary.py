"""LOTClass's category vocabularies, and the words in the documents that indicate a class."""

import logging
from math import inf
from typing import ClassVar

import numpy as np
import pandas as pd
import torch
from torch import Tensor
from torch.nn import functional as F

from hetnet.errors import listing
from hetnet.graph.hetgraph import HetGraph
from hetnet.graph.keys import INDICATES, KEYWORD, VOCABULARY
from hetnet.ops.base import Preparation
from hetnet.ops.embed.contexts import indexed
from hetnet.ops.utils.language_model import UsesModel
from hetnet.ops.utils.segments import ranks_within
from hetnet.text.encoders.masked_lm import MaskedModel
from hetnet.text.words import stop_words

logger = logging.getLogger("hetnet")

OCCURRENCES = 256  # of a keyword, from which its substitutes are counted
HEAD_SHARE = 0.4  # the time of the model's head, against that of its body


class BuildVocabularies(UsesModel[MaskedModel], Preparation):
    """Write `label vocabulary word`: what a masked language model puts in place of a leaf's keywords.

    A keyword of several pieces is masked first. Stop words, and words that several classes have,
    are dropped; a class always keeps its keywords. Words that the corpus lacks become nodes too.

    Args:
        k: substitutes counted at each occurrence.
        size: of a vocabulary, before words are dropped.
    """

    k: int = 50
    size: int = 100

    opens = MaskedModel
    bounds: ClassVar = {**UsesModel.bounds, "k": (1, inf), "size": (1, inf)}
    reads = (KEYWORD, ("word", "count"))
    writes = (VOCABULARY,)

    def seconds(self, graph: HetGraph) -> float:
        return 0.0  # it reads few documents, and `FindIndicators` finds them in the cache

    def learn(self, graph: HetGraph) -> None:
        model, keywords = self.model(graph), graph.matrix(KEYWORD)
        given, used = keywords.compacted()
        counts = given @ self._substitutes(graph, model, graph.names("word")[used.cpu().numpy()])
        values, pieces = counts.topk(min(self.size, counts.shape[1]))
        label, place = (values > 0).nonzero().T.cpu().numpy()
        table = pd.DataFrame({"label": label, "word": model.words[pieces.cpu().numpy()[label, place]]})
        table["weight"] = values.cpu().numpy()[label, place]
        table = table[(table.word != "") & ~stop_words(table.word.to_numpy(object))].drop_duplicates(["label", "word"])
        own = pd.DataFrame({"label": keywords.row.cpu(), "word": graph["word"].name[keywords.col.cpu().numpy()]})
        table = table[~table.word.duplicated(keep=False) & ~table.word.isin(own.word)]
        table = pd.concat([own.assign(weight=1.0), table])
        _add_words(graph, pd.Index(table.word.unique(), dtype=object))
        index = np.stack([table.label, graph.names("word").get_indexer(table.word)])
        graph.add_edges(VOCABULARY, index, table.weight.to_numpy(copy=True))

    def _substitutes(self, graph: HetGraph, model: MaskedModel, keywords: pd.Index) -> Tensor:
        """Shaped [keywords, pieces]: the share of a keyword's occurrences at which a piece is among the best."""
        passages = self.passages(graph)
        text, word = indexed(passages, keywords, graph.device)
        token = (word >= 0).nonzero()[:, 0]
        # By the documents' hashes: a sample that doesn't depend on their order.
        token = token[ranks_within(word[token], graph["doc"].key[text[token]]) < OCCURRENCES]
        whole = torch.as_tensor(keywords.isin(model.words), device=graph.device)[word[token]]
        plain, hidden = token[whole], token[~whole]
        rows, row = text[plain].unique(return_inverse=True)
        place = torch.as_tensor(passages.tokens.positions(), device=graph.device)
        masked = passages.replaced(hidden.cpu().numpy(), model.tokenizer.mask_token)
        vectors = [
            model.at(passages.take(rows.cpu().numpy()), row, place[plain]),
            model.at(masked, torch.arange(len(hidden), device=graph.device), place[hidden]),
        ]
        best, owner = model.best(torch.cat(vectors), self.k), word[torch.cat([plain, hidden])]
        counts = torch.zeros(len(keywords), len(model.words) + 1, device=graph.device)
        counts.index_put_((owner[:, None], best), counts.new_ones(()), accumulate=True)
        return counts[:, :-1] / owner.bincount(minlength=len(keywords))[:, None].clamp_min(1)


class FindIndicators(UsesModel[MaskedModel], Preparation):
    """Write `doc indicates label`, an edge for each word that indicates a leaf; `place` is the word's number.

    A word indicates a class if more than `matches` of its `k` best substitutes are in the class's
    vocabulary. A class with too few such words takes its next best ones, down to a single match.

    Args:
        least: the words that a class should have; fewer in a corpus with fewer documents a class.
    """

    k: int = 50
    matches: int = 20
    least: int = 100

    opens = MaskedModel
    bounds: ClassVar = {**UsesModel.bounds, "k": (1, inf)}
    reads = (VOCABULARY,)
    writes = (INDICATES,)

    def seconds(self, graph: HetGraph) -> float:
        return (1 + HEAD_SHARE) * super().seconds(graph)

    def learn(self, graph: HetGraph) -> None:
        model, passages = self.model(graph), self.passages(graph)
        vocabulary, words = graph.matrix(VOCABULARY).T, graph.names("word")
        owner = torch.full((len(words) + 1,), -1, device=graph.device)
        owner[vocabulary.row] = vocabulary.col
        owner[:-1][vocabulary.lengths > 1] = -1  # a keyword of several classes
        of_piece = F.pad(owner[torch.as_tensor(words.get_indexer(model.words))], (0, 1), value=-1)
        text, word = indexed(passages, words, graph.device)
        label, count = owner[word], (owner[word] >= 0).long()  # a word of the vocabulary matches at least itself
        for part, best in model.substitutes(passages, self.k):
            commonest, times = _commonest(of_piece[best])
            label[part] = commonest.where(times > count[part], label[part])
            count[part] = count[part].maximum(times)
        token = count.nonzero()[:, 0]
        least = min(self.least, -(-graph.num_docs // (2 * len(graph.leaves))))
        token = token[(count[token] > self.matches) | (ranks_within(label[token], count[token]) < least)]
        if lacking := graph.leaves[~torch.isin(graph.leaves, label[token])].tolist():
            names = [graph.taxonomy.ids[leaf] for leaf in lacking]
            logger.warning("No word in the documents indicates %s. Add keywords that occur there.", listing(names))
        graph.add_edges(INDICATES, torch.stack([text[token], label[token]]), count[token])
        graph[INDICATES].place = torch.as_tensor(passages.tokens.positions(), device=graph.device)[token]


def _commonest(labels: Tensor) -> tuple[Tensor, Tensor]:
    """Each row's most frequent value other than -1, and how often it is there."""
    labels = labels.sort(1).values
    times = (torch.searchsorted(labels, labels, right=True) - torch.searchsorted(labels, labels)) * (labels >= 0)
    times, place = times.max(1)
    return labels.gather(1, place[:, None])[:, 0], times


def _add_words(graph: HetGraph, words: pd.Index) -> None:
    """Give a node to each word that has none, with zeros for its attributes."""
    new, store = words.difference(graph.names("word"), sort=False), graph["word"]
    for name, value in list(store.items()):
        if isinstance(value, Tensor):
            store[name] = torch.cat([value, value.new_zeros(len(new), *value.shape[1:])])
    graph.add_nodes("word", np.concatenate([store.name, new]))
