"""The usual points of comparison. Each uses whatever names, keywords, descriptions and examples the graph has."""

import os

from hetnet import ops
from hetnet.methods.base import Method
from hetnet.ops.embed.walks import EmbedWalks
from hetnet.ops.score.prototypes import MatchPrototypes
from hetnet.ops.score.retrieve import Retrieve
from hetnet.ops.train.gcn import TrainGcn


class NearestName(Method):
    """The class whose name is nearest under a sentence encoder. The mean of its examples is added to a name.

    Args:
        encoder: as in `Auto`.
        example_weight: of that mean, where the name has 1; 0 goes by names alone.
    """

    encoder: str | os.PathLike[str] | None = "auto"
    example_weight: float = 1.0

    ignores = ("metadata", "links", "hierarchy", "catch-all class")

    def steps(self) -> list[ops.Operator]:
        return [ops.Encode(encoder=self.encoder), MatchPrototypes(examples=self.example_weight)]


class TfIdfRetrieval(Method):
    """Each class is a query, and a document goes to the query that it matches best by TF-IDF.

    Args:
        feedback: as in `Retrieve`; 0 matches the classes' own words and examples alone.
    """

    feedback: float = 0.3

    ignores = ("metadata", "links", "hierarchy", "catch-all class", "vectors")

    def steps(self) -> list[ops.Operator]:
        return [*_words(), Retrieve(feedback=self.feedback)]


class MetaPath2Vec(Method):
    """Skip-gram on walks through words, metadata and links, after Dong et al. (KDD 2017); then the nearest class.

    Args:
        dim, walks, length, window: as in `EmbedWalks`.
    """

    dim: int = 64
    walks: int = 20
    length: int = 20
    window: int = 3

    ignores = ("hierarchy", "catch-all class", "vectors")

    def steps(self) -> list[ops.Operator]:
        walks = EmbedWalks(**self.options("dim", "walks", "length", "window", "seed"))
        return [*_words(), walks, MatchPrototypes(vectors="z")]


class TextGCN(Method):
    """A GCN over documents, words, metadata and links, after Yao et al. (AAAI 2019).

    It learns from the examples and from the documents that TF-IDF retrieval is surest of, so names are enough.

    Args:
        dim, epochs, rounds, confident: as in `TrainGcn`.
    """

    dim: int = 64
    epochs: int = 30
    rounds: int = 2
    confident: float = 0.3

    ignores = ("hierarchy", "catch-all class", "vectors")

    def steps(self) -> list[ops.Operator]:
        return [*_words(), Retrieve(), TrainGcn(**self.options("dim", "epochs", "rounds", "confident", "seed"))]


def _words() -> list[ops.Operator]:
    """The vocabulary, and each leaf's words in it."""
    return [ops.Prepare(step=ops.LinkWords(length=1000, min_count=2, window=0)), ops.PickKeywords(from_examples=False)]
