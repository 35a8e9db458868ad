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
from hetnet.graph.keys import CUT_AT, INDICATES, KEYWORD, TEXT, VOCABULARY
from hetnet.ops.base import Preparation
from hetnet.ops.utils.language_model import UsesModel, indexed
from hetnet.ops.utils.segments import ranks_within
from hetnet.text.encoders.contextual import MaskedModel
from hetnet.text.words import stop_words

logger = logging.getLogger("hetnet")

OCCURRENCES = 256  # the most occurrences of a keyword at which its substitutes are counted
HEAD_SHARE = 0.4  # the time that the model's head takes, relative to its body


class BuildVocabularies(UsesModel[MaskedModel], Preparation):
    """Collect the words that a masked language model predicts in place of each class's keywords (Meng et al., 2020).

    Writes LOTClass's category vocabularies as `label vocabulary word`, adding nodes for words that the corpus lacks.
    Stop words and words of several classes are dropped, but a class always keeps its keywords. A keyword of several
    subwords is masked first.

    Args:
        k: How many substitutes are counted at each occurrence of a keyword.
        size: The size of a vocabulary, before words are dropped.

    Example:
        >>> from hetnet import ops, read
        >>> graph = ops.PickKeywords()(ops.LinkWords()(read(["Fresh bread", "A late goal"], labels="bread,goal")))
        >>> "cake" in ops.BuildVocabularies()(graph)["word"].name
        True
    """

    k: int = 50
    size: int = 100

    opens = MaskedModel
    bounds: ClassVar = {**UsesModel.bounds, "k": (1, inf), "size": (1, inf)}
    reads = (TEXT, KEYWORD, ("word", "count"))
    optional_reads = (CUT_AT, ("word", "x"), ("word", "z"))
    writes = (VOCABULARY, ("word", "count"), *optional_reads)

    def seconds(self, graph: HetGraph) -> float:
        return 0.0  # it reads few documents, and `FindIndicators` finds them in the cache

    def learn(self, graph: HetGraph) -> None:
        model, keywords = self.model(graph), graph.matrix(KEYWORD)
        given, used = keywords.compacted()
        counts = given @ self._substitutes(graph, model, graph.names("word")[used.cpu().numpy()])
        values, subwords = counts.topk(min(self.size, counts.shape[1]))
        label, place = (values > 0).nonzero().T.cpu().numpy()
        table = pd.DataFrame({"label": label, "word": model.words[subwords.cpu().numpy()[label, place]]})
        table["weight"] = values.cpu().numpy()[label, place]
        table = table[(table.word != "") & ~stop_words(table.word.to_numpy(object))].drop_duplicates(["label", "word"])
        own = pd.DataFrame({"label": keywords.row.cpu(), "word": graph["word"].name[keywords.col.cpu().numpy()]})
        table = table[~table.word.duplicated(keep=False) & ~table.word.isin(own.word)]
        table = pd.concat([own.assign(weight=1.0), table])
        new = pd.Index(table.word.unique(), dtype=object).difference(graph.names("word"), sort=False)
        for name in {"count", "x", "z"} & set(graph["word"].keys()):  # The new words get zeros.
            known = graph["word"][name]
            graph["word"][name] = torch.cat([known, known.new_zeros(len(new), *known.shape[1:])])
        graph.add_nodes("word", np.concatenate([graph["word"].name, new]))
        index = np.stack([table.label, graph.names("word").get_indexer(table.word)])
        graph.add_edges(VOCABULARY, index, table.weight.to_numpy(copy=True))

    def _substitutes(self, graph: HetGraph, model: MaskedModel, keywords: pd.Index) -> Tensor:
        """Shaped [keywords, subwords]: the share of a keyword's occurrences at which a subword is among the best."""
        passages = self.passages(graph)
        text, word = indexed(passages, keywords, graph.device)
        token = (word >= 0).nonzero()[:, 0]
        # Sampling by the documents' hashes makes the result independent of their order.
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
    """Find the words in the documents that indicate a leaf class, for `MaskedCategories` (Meng et al., 2020).

    Reads `label vocabulary word`. Writes a `doc indicates label` edge for each such word, whose `place` is the word's
    position in the text.

    Args:
        k: How many of a word's likeliest substitutes are looked at.
        matches: A word indicates a class if more than this many of its substitutes are in the class's vocabulary.
        least: A class with fewer indicative words takes its next best ones. The number is lower in a small corpus.

    Example:
        >>> from hetnet import ops, read
        >>> graph = ops.PickKeywords()(ops.LinkWords()(read(["Fresh bread", "A late goal"], labels="bread,goal")))
        >>> ops.FindIndicators()(ops.BuildVocabularies()(graph))["indicates"].edge_index.tolist()
        [[0, 1], [0, 1]]
    """

    k: int = 50
    matches: int = 20
    least: int = 100

    opens = MaskedModel
    bounds: ClassVar = {**UsesModel.bounds, "k": (1, inf)}
    reads = (TEXT, VOCABULARY)
    optional_reads = (CUT_AT,)
    writes = (INDICATES, CUT_AT)

    def seconds(self, graph: HetGraph) -> float:
        return (1 + HEAD_SHARE) * super().seconds(graph)

    def learn(self, graph: HetGraph) -> None:
        model, passages = self.model(graph), self.passages(graph)
        vocabulary, words = graph.matrix(VOCABULARY).T, graph.names("word")
        vocabulary = vocabulary.where(graph.leaf_places[vocabulary.col] >= 0)
        owner = torch.full((len(words) + 1,), -1, device=graph.device)
        owner[vocabulary.row] = vocabulary.col
        owner[:-1][vocabulary.lengths > 1] = -1  # a keyword of several classes
        of_subword = F.pad(owner[torch.as_tensor(words.get_indexer(model.words))], (0, 1), value=-1)
        text, word = indexed(passages, words, graph.device)
        label, count = owner[word], (owner[word] >= 0).long()  # a word of the vocabulary matches at least itself
        for part, best in model.substitutes(passages, self.k):
            commonest, times = _commonest(of_subword[best])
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
