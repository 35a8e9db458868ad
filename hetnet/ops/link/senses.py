"""ConWea's contextualised corpus, in which each sense of a word is a word of its own."""

from dataclasses import replace
from math import inf
from typing import ClassVar

import numpy as np
import pandas as pd
import torch
from torch import Tensor
from torch.nn import functional as F

from hetnet.graph.hetgraph import HetGraph
from hetnet.graph.keys import KEYWORD, SENSE_OF, TEXT, Key
from hetnet.graph.sparse import Sparse
from hetnet.ops.link.words import LinkWords
from hetnet.ops.maths import present
from hetnet.ops.utils.language_model import UsesModel, indexed
from hetnet.ops.utils.segments import ranks_within
from hetnet.text.encoders.contextual import ContextEncoder
from hetnet.text.encoders.transformer import ModelName
from hetnet.text.passages import Passages
from hetnet.text.words import Tokens, stop_words

LEAST_MEMBERS = 3  # a sense with fewer sampled occurrences counts as outliers
K_MEANS_ROUNDS = 10
WORDS_AT_ONCE = 1024


class SplitSenses(UsesModel[ContextEncoder], LinkWords):
    """Like `LinkWords`, but without stop words and with a node for each sense, such as `bank$0` and `bank$1`.

    This is ConWea's contextualised corpus (Mekala and Shang, 2020). A sample of each word's contextual vectors is
    clustered into 2, 3, ... senses, for as long as the cosine of any two centres stays below `threshold_`. Also writes
    `word sense_of word_form`, and gives each class all the senses of its keywords.

    Args:
        senses: The most senses that a word can have. With 1, no model is loaded.
        words: How many of the most frequent words are examined, besides the keywords.
        sample: How many occurrences of each word are clustered.

    Attributes:
        threshold_: The median, over the keywords, of the median cosine between a keyword's occurrences.

    Example:
        >>> from hetnet import ops, read
        >>> graph = ops.PickKeywords()(ops.LinkWords()(read(["Fresh bread", "A late goal"], labels="bread,goal")))
        >>> sorted(ops.SplitSenses()(graph)["word"].name)
        ['bread', 'fresh', 'goal', 'late']
    """

    encoder: ModelName = "auto"
    senses: int = 4
    words: int = 8000
    sample: int = 48

    opens = ContextEncoder
    bounds: ClassVar = {"length": (1, inf), "senses": (1, inf), "sample": (2, inf)}
    reads = property(lambda self: (TEXT, KEYWORD, ("word", "count")))

    @property
    def writes(self) -> tuple[Key, ...]:
        return *super().writes, KEYWORD, SENSE_OF

    def check(self, graph: HetGraph) -> None:
        if self.senses > 1:
            super().check(graph)

    def seconds(self, graph: HetGraph) -> float:
        return super().seconds(graph) if self.senses > 1 else 0.0

    def learn(self, graph: HetGraph) -> None:
        keywords, words, passages = graph.matrix(KEYWORD), graph.names("word"), self.passages(graph)
        self.keywords_ = words[keywords.col.unique().cpu().numpy()]
        self.ambiguous_, self.centres_ = words[:0], torch.zeros(0, self.senses, 0, device=graph.device)
        if self.senses > 1:
            frequent = words[(graph["word"].count >= 2 * LEAST_MEMBERS).cpu().numpy() & ~stop_words(words.to_numpy())]
            self._find_senses(graph, passages, self.keywords_.union(frequent[: self.words], sort=False))
        self.link(graph, self._tokens(graph, passages), self.keywords_)
        forms = graph.names("word").str.partition("$").get_level_values(0)
        split = self.ambiguous_.get_indexer(forms)
        graph.add_nodes("word_form", self.ambiguous_.to_numpy())
        graph.add_edges(SENSE_OF, np.stack([np.flatnonzero(split >= 0), split[split >= 0]]))
        form = torch.as_tensor(words.get_indexer(forms), device=graph.device)
        senses = Sparse(form[form >= 0], (form >= 0).nonzero()[:, 0], None, (len(words), len(forms))).rows(keywords.col)
        graph.add_edges(KEYWORD, torch.stack([keywords.row[senses.row], senses.col]), keywords.weight[senses.row])

    def attach(self, graph: HetGraph) -> None:
        self._write(graph, self._tokens(graph, self.passages(graph)))

    def _find_senses(self, graph: HetGraph, passages: Passages, words: pd.Index) -> None:
        model = self.model(graph)
        text, word = indexed(passages, words, graph.device)
        # Sample by the documents' hashes, and take one occurrence from each document before a second from any.
        repeat = ranks_within(text * (len(words) + 1) + word, torch.zeros_like(word))
        slot = ranks_within(word, graph["doc"].key[text].remainder(1 << 32) - (repeat << 32))
        sampled = torch.zeros(len(words), self.sample, model.width, dtype=torch.float16, device=graph.device)
        for part, vectors in model.stream(passages):
            kept = (word[part] >= 0) & (slot[part] < self.sample)
            sampled[word[part][kept], slot[part][kept]] = F.normalize(vectors[kept], dim=1).half()
        medians = [_median_cosine(part.float()) for part in sampled[: len(self.keywords_)].split(WORDS_AT_ONCE)]
        self.threshold_ = float(torch.cat(medians).nanmedian().nan_to_num(0))
        parts = sampled.split(WORDS_AT_ONCE)
        centres = torch.cat([_senses(part.float(), self.senses, self.threshold_) for part in parts])
        several = present(centres[:, 1])
        self.ambiguous_, self.centres_ = words[several.cpu().numpy()], centres[several]

    def _tokens(self, graph: HetGraph, passages: Passages) -> Tokens:
        tokens, (text, word) = passages.tokens, indexed(passages, self.ambiguous_, graph.device)
        rows = text[word >= 0].unique()  # the other documents needn't go through the model
        needed = torch.isin(text, rows).nonzero()[:, 0]
        renamed = torch.tensor(tokens.word, device=graph.device)
        for part, vectors in self.model(graph).stream(passages.take(rows.cpu().numpy())) if len(rows) else ():
            here = word[needed[part]] >= 0
            token = needed[part][here]
            centres = self.centres_[word[token]]
            sense = (centres @ vectors[here, :, None])[:, :, 0].where(centres.any(2), -inf).argmax(1)
            renamed[token] = len(tokens.vocabulary) + word[token] * self.senses + sense
        senses = [f"{form}${number}" for form in self.ambiguous_ for number in range(self.senses)]
        vocabulary = np.concatenate([tokens.vocabulary, np.array(senses, object)])
        dropped = stop_words(tokens.vocabulary) & ~pd.Index(tokens.vocabulary, dtype=object).isin(self.keywords_)
        return replace(tokens, vocabulary=vocabulary, word=renamed.cpu().numpy()).where(~dropped[tokens.word])


def _median_cosine(vectors: Tensor) -> Tensor:
    """The median cosine between each word's occurrences, from [words, occurrences, dim]; NaN without a pair."""
    real = vectors.any(2)
    pairs = (real[:, :, None] & real[:, None]).tril(-1)
    return (vectors @ vectors.mT).where(pairs, torch.nan).flatten(1).nanmedian(1).values


def _senses(vectors: Tensor, most: int, threshold: float) -> Tensor:
    """The unit centres of each word's senses, shaped [words, most, dim] and padded with zeros.

    Spherical k-means for all words at once. A centre is sampled as weights of the occurrences, so each
    round only needs their cosines; each K starts from the centres of the K before.
    """
    gram, real = vectors @ vectors.mT, vectors.any(2)

    def unit(members: Tensor) -> Tensor:
        return members / ((members @ gram) * members).sum(2, keepdim=True).clamp_min(1e-12).sqrt()

    centres = unit(real[:, None].float())
    result, growing = F.pad(centres, (0, 0, 0, most - 1)), real.any(1)
    for count in range(2, most + 1):
        fit = (centres @ gram).amax(1)
        gain = ((gram - fit[:, None]).clamp_min(0) * real[:, None]).sum(2)  # of a new centre at each occurrence
        centres = torch.cat([centres, F.one_hot(gain.where(real, -1).argmax(1), real.shape[1])[:, None]], 1)
        for _ in range(K_MEANS_ROUNDS):
            members = (F.one_hot((centres @ gram).argmax(1), count) * real[:, :, None]).mT.float()
            centres = unit(members)
        similarity = (centres @ gram @ centres.mT - 2 * torch.eye(count, device=gram.device)).amax((1, 2))
        growing &= (similarity < threshold) & (members.sum(2).amin(1) >= LEAST_MEMBERS)
        result[growing, :count] = centres[growing]
    return result @ vectors
