"""What the four generative methods share: embed the graph, synthesise training documents, and train a classifier."""

import os
from collections.abc import Mapping
from typing import ClassVar, Literal

from hetnet import ops
from hetnet.graph.keys import EdgeType
from hetnet.methods.base import Method
from hetnet.ops.nn.local_classifiers import Optimiser


class GenerativeMethod(Method):
    """The options and steps that WeSTClass, WeSHClass, MetaCat and HIMECat share.

    Args:
        length: how many words of each document are read.
        min_count: how often a word must occur to enter the vocabulary.
        dim: the size of the embedding's vectors.
        samples: how many edges the embedding draws; by default in proportion to the graph's size.
        warm_start: start the embedding from a spectral solution instead of from noise.
        centre: subtract each node type's mean from its vectors.
        word_vectors: a word2vec, fastText or GloVe text file.
        word_vectors_share: that file's share of each word's vector, from 0 to 1.
        per_class: how many pseudo-documents are drawn for each class.
        background: the share of their words that come from the whole corpus, and the label smoothing.
        classifier: a convolutional network (`cnn`) or a hierarchical attention network (`han`).
        filters: the CNN's number of filters of each width.
        optimiser: `adam` or `sgd`.
        epochs: the passes over the pseudo-documents.
        rate: the learning rate on the pseudo-documents.
        self_train: afterwards, train the classifier on its own sharpened predictions for the corpus.
        self_train_steps: the most batches of self-training.
        self_train_rate: the learning rate of self-training.
        interval: the number of batches between two updates of the self-training targets.
        evenness: how strongly self-training evens out the classes' sizes, from 0 to 1.
        dropout: the share of tokens that are hidden during training and self-training.
        encoder: a sentence encoder, which is loaded only if none of a class's words occurs in the corpus.
    """

    length: int = ops.LinkWords.length
    min_count: int = ops.LinkWords.min_count
    dim: int = ops.EmbedNodes.dim
    samples: int | None = ops.EmbedNodes.samples
    warm_start: bool = ops.EmbedNodes.warm_start
    centre: bool = True
    word_vectors: str | os.PathLike[str] | None = None
    word_vectors_share: float = 0.8
    per_class: int = ops.Synthesise.per_class
    background: float = ops.Synthesise.background
    classifier: Literal["cnn", "han"] = ops.Pretrain.kind
    filters: int = ops.Pretrain.filters
    optimiser: Optimiser = ops.Pretrain.optimiser
    epochs: int = 15
    rate: float = ops.Pretrain.rate
    self_train: bool = True
    self_train_steps: int = 1000
    self_train_rate: float = 0.002
    interval: int = ops.Sharpen.interval
    evenness: float = ops.Sharpen.evenness
    dropout: float = 0.6
    encoder: str = ops.PickKeywords.encoder

    bounds: ClassVar = {"word_vectors_share": (0, 1)}

    def embed(self, edges: Mapping[EdgeType, float], **options: object) -> list[ops.Operator]:
        """The steps that load any pretrained word vectors and embed these edges."""
        embed = self.configure(ops.EmbedNodes, edges=edges, rate=None, **options)  # `self.rate` is the classifier's
        if self.word_vectors is None:
            return [embed]
        load = ops.Prepare(step=ops.LoadWordVectors(path=self.word_vectors))
        return [load, embed.set_params(pretrained={"word": self.word_vectors_share})]

    def train(self, *, examples: float, greedy: bool = False, **pretraining: object) -> list[ops.Operator]:
        """The steps that draw pseudo-documents, train the classifier on them, and score the documents."""
        pretrain = self.configure(ops.Pretrain, kind=self.classifier, smoothing=self.background, **pretraining)
        sharpen = self.configure(ops.Sharpen, steps=self.self_train_steps, rate=self.self_train_rate)
        pretrain.examples, sharpen.examples = examples, examples > 0
        training = [pretrain, sharpen] if self.self_train else [pretrain]
        return [self.configure(ops.Synthesise), *training, self.configure(ops.Classify, greedy=greedy)]


class MetadataMethod(GenerativeMethod):
    """What MetaCat and HIMECat share: they embed the whole graph, and place each class by its examples.

    Args:
        balance: weigh a document's words by TF-IDF, and its metadata values by their rarity, instead of counting them.
        word_weight: the weight of the edges between documents and words.
        label_weight: the weight of the edges between examples and their classes.
        kappa: the concentration of pseudo-documents around their class's centre.
        names: the weight of a class's keywords in its centre, where its own vector has 1.
        examples: the weight of a class's examples in its centre.
        refine: the rounds of EM that move each centre towards its cluster of documents.
        read_vectors: let the classifier also read all the metadata and the document's own vector.
    """

    balance: bool = True
    word_weight: float = 1.0
    label_weight: float = 0.05
    kappa: float = ops.PlaceSpheres.kappa
    names: float = 3.0
    examples: float = 3.0
    refine: int = 5
    read_vectors: bool = True
    epochs: int = ops.Pretrain.epochs
    background: float = 0.0

    def place(self, edges: Mapping[EdgeType, float], *, nested: bool, **embedding: object) -> list[ops.Operator]:
        """The steps that embed the edges and give each class a distribution on the unit sphere."""
        return [
            *([ops.WeighValues()] if self.balance else []),
            self.configure(ops.PickKeywords, from_examples=False),
            *self.embed(edges, pooled=["doc"] * self.read_vectors, **embedding),
            self.configure(ops.PlaceSpheres, nested=nested, keywords=self.names, rounds=self.refine),
        ]
