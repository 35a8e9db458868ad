"""What the four generative methods share: embed, synthesise training documents, train a classifier."""

import os
from collections.abc import Mapping
from typing import ClassVar, Literal

from hetnet import ops
from hetnet.graph.keys import EdgeType
from hetnet.methods.base import Method
from hetnet.ops.nn.local_classifiers import Optimiser


class GenerativeMethod(Method):
    """The options that all four have. The operators' docstrings say more about each.

    Args:
        length, min_count: the words read of each document, and how often a word must occur.
        dim, samples, warm_start: the embedding's size, its edge draws, and its spectral start.
        centre: take the mean off each node type's vectors.
        word_vectors, word_vectors_share: a word2vec or GloVe text file, and its share of each word's vector.
        per_class, background: the pseudo-documents a class, and their share of common words.
        classifier, filters: `cnn` or `han`, and the CNN's filters of each width.
        optimiser, epochs, rate: the training on pseudo-documents.
        self_train, self_train_steps, self_train_rate, interval, evenness: the sharpening on the corpus.
        dropout: the share of tokens that are hidden in both.
        encoder: a sentence encoder, loaded only if none of a class's words occurs in the corpus.
    """

    length: int = 200
    min_count: int = 5
    dim: int = 128
    samples: int | None = None
    warm_start: bool = True
    centre: bool = True
    word_vectors: str | os.PathLike[str] | None = None
    word_vectors_share: float = 0.8
    per_class: int = 500
    background: float = 0.2
    classifier: Literal["cnn", "han"] = "cnn"
    filters: int = 20
    optimiser: Optimiser = "adam"
    epochs: int = 15
    rate: float = 0.003
    self_train: bool = True
    self_train_steps: int = 1000
    self_train_rate: float = 0.002
    interval: int = 50
    evenness: float = 1.0
    dropout: float = 0.6
    encoder: str = "auto"

    bounds: ClassVar = {"word_vectors_share": (0, 1)}

    def load_words(self) -> list[ops.Operator]:
        """The step that reads the pretrained word vectors, if there are any. Prediction doesn't need their file."""
        return [] if self.word_vectors is None else [ops.Prepare(step=ops.LoadWordVectors(path=self.word_vectors))]

    def embed(self, edges: Mapping[EdgeType, float], **options: object) -> ops.Operator:
        """The embedding of these edges."""
        shared = {
            "dim": self.dim,
            "samples": self.samples,
            "warm_start": self.warm_start,
            "centre": self.centre,
            "pretrained": None if self.word_vectors is None else {"word": self.word_vectors_share},
            "seed": self.seed,
        }
        return ops.EmbedNodes(edges=edges).set_params(**shared, **options)

    def synthesise(self, **options: object) -> ops.Operator:
        """The pseudo-documents."""
        return ops.Synthesise(per_class=self.per_class, background=self.background, seed=self.seed).set_params(
            **options
        )

    def train(self, *, blocking: float = 1.0, greedy: bool = False, **pretraining: object) -> list[ops.Operator]:
        """The steps from pseudo-documents to scores."""
        shared = {"optimiser": self.optimiser, "dropout": self.dropout, "seed": self.seed}
        pretrain = ops.Pretrain(
            kind=self.classifier, filters=self.filters, smoothing=self.background, epochs=self.epochs, rate=self.rate
        )
        sharpen = ops.Sharpen(
            steps=self.self_train_steps,
            interval=self.interval,
            rate=self.self_train_rate,
            blocking=blocking,
            evenness=self.evenness,
        )
        return [
            pretrain.set_params(**shared, **pretraining),
            *([sharpen.set_params(**shared, examples=pretrain.examples > 0)] if self.self_train else []),
            ops.Classify(greedy=greedy, blocking=blocking),
        ]


class MetadataMethod(GenerativeMethod):
    """What MetaCat and HIMECat share: they embed the whole graph, and place each class by its examples.

    Args:
        balance: weigh a document's words by TF-IDF, to a sum of 1, and its metadata values by
            their rarity, rather than count them.
        word_weight, label_weight: of the edges between documents and words, and examples and classes.
        kappa: the concentration of pseudo-documents around their class.
        names, examples: beside a class's own vector, the weights of its keywords' and its examples'.
        refine: rounds that move each class's centre towards its cluster of documents.
        read_vectors: the classifier also reads all the metadata and the document's own vector.
    """

    balance: bool = True
    word_weight: float = 1.0
    label_weight: float = 0.05
    kappa: float = 120.0
    names: float = 3.0
    examples: float = 3.0
    refine: int = 5
    read_vectors: bool = True
    epochs: int = 5
    background: float = 0.0

    def place(self, edges: Mapping[EdgeType, float], *, nested: bool, **embedding: object) -> list[ops.Operator]:
        """The steps from the words' edges to each class's distribution."""
        return [
            *([ops.WeighValues()] if self.balance else []),
            ops.PickKeywords(from_examples=False, encoder=self.encoder),
            *self.load_words(),
            self.embed(edges, pooled=["doc"] * self.read_vectors, **embedding),
            ops.PlaceSpheres(
                nested=nested, kappa=self.kappa, keywords=self.names, examples=self.examples, rounds=self.refine
            ),
        ]
