"""The usual points of comparison. The supervised networks need examples, and the others use whatever the graph has."""

import os
from typing import ClassVar

from hetnet import ops
from hetnet.methods.base import Method
from hetnet.ops.nn.hetero_gnns import Architecture


class NearestName(Method):
    """The class whose name is nearest under a sentence encoder. The mean of its examples is added to a name.

    Args:
        encoder: the sentence encoder, as in `Auto`.
        example_weight: the weight of that mean, where the name has 1; 0 uses the names alone.
    """

    encoder: str | os.PathLike[str] | None = "auto"
    example_weight: float = ops.MatchPrototypes.examples

    ignores = ("metadata", "links", "hierarchy", "catch-all class")

    def steps(self) -> list[ops.Operator]:
        return [self.configure(ops.Encode), ops.MatchPrototypes(examples=self.example_weight)]


class TfIdfRetrieval(Method):
    """Each class is a query, and a document goes to the query that it matches best by TF-IDF.

    Args:
        feedback: how many best matches are added to a query, as a share of an average class; 0 adds none.
    """

    feedback: float = ops.Retrieve.feedback

    ignores = ("metadata", "links", "hierarchy", "catch-all class", "vectors")

    def steps(self) -> list[ops.Operator]:
        return [*_words(), self.configure(ops.Retrieve)]


class MetaPath2Vec(Method):
    """Skip-gram on walks through words, metadata and links, after Dong et al. (KDD 2017); then the nearest class.

    Args:
        dim: the size of the vectors.
        walks: how many walks start from each document.
        length: how many steps each walk takes.
        window: how many steps apart two nodes may be to count as each other's context.
    """

    dim: int = ops.EmbedWalks.dim
    walks: int = ops.EmbedWalks.walks
    length: int = ops.EmbedWalks.length
    window: int = ops.EmbedWalks.window

    ignores = ("hierarchy", "catch-all class", "vectors")

    def steps(self) -> list[ops.Operator]:
        return [*_words(), self.configure(ops.EmbedWalks), ops.MatchPrototypes(vectors="z")]


class TextGCN(Method):
    """A GCN over documents, words, metadata and links, after Yao et al. (AAAI 2019).

    It learns from the examples and from the documents that TF-IDF retrieval is surest of, so names are enough.

    Args:
        dim: the size of the hidden layer.
        epochs: the training steps in each round.
        rounds: how many networks are trained, each on the most confident predictions of the one before.
        confident: how many documents each round adds to a class's pseudo-labels, as a share of an average class.
    """

    dim: int = ops.TrainGcn.dim
    epochs: int = ops.TrainGcn.epochs
    rounds: int = ops.TrainGcn.rounds
    confident: float = ops.TrainGcn.confident

    ignores = ("hierarchy", "catch-all class", "vectors")

    def steps(self) -> list[ops.Operator]:
        return [*_words(), ops.Retrieve(), self.configure(ops.TrainGcn)]


class SupervisedGnn(Method):
    """A network of PyG's layers over the encoder's vectors, trained on the examples alone by `ops.TrainGnn`.

    Args:
        encoder: the sentence encoder, as in `Auto`.
        windows: how many windows of a long document it reads, as in `Auto`.
        dim: the size of the hidden layers.
        dropout: the share of hidden units that are dropped in training.
        hops: the number of layers.
        neighbours: how many neighbours of a node are drawn in each relation.
        epochs: the number of passes over the examples.
        least_steps: the least number of training steps.
        rate: the first learning rate.
    """

    encoder: str | os.PathLike[str] | None = "auto"
    windows: int = 3
    dim: int = ops.TrainGnn.dim
    dropout: float = ops.TrainGnn.dropout
    hops: int = ops.TrainGnn.hops
    neighbours: int = ops.TrainGnn.neighbours
    epochs: int = ops.TrainGnn.epochs
    least_steps: int = ops.TrainGnn.least_steps
    rate: float = ops.TrainGnn.rate

    architecture: ClassVar[Architecture]
    ignores = ("hierarchy", "catch-all class")

    def steps(self) -> list[ops.Operator]:
        train = self.configure(ops.TrainGnn, architecture=self.architecture, pseudo_labels=False)
        return [self.configure(ops.Encode), train]


class GraphSAGE(SupervisedGnn):
    """GraphSAGE (Hamilton et al., NeurIPS 2017) with mean aggregation, and with weights for each relation."""

    architecture = "graphsage"


class HAN(SupervisedGnn):
    """The heterogeneous graph attention network of Wang et al. (WWW 2019).

    It attends over the graph's relations, and not over metapaths that someone has chosen, so two layers cover every
    metapath of up to two steps.
    """

    architecture = "han"


class HGT(SupervisedGnn):
    """The heterogeneous graph transformer of Hu et al. (WWW 2020)."""

    architecture = "hgt"


def _words() -> list[ops.Operator]:
    """The steps that choose the vocabulary and find each leaf's keywords in it."""
    return [ops.Prepare(step=ops.LinkWords(length=1000, min_count=2, window=0)), ops.PickKeywords(from_examples=False)]
