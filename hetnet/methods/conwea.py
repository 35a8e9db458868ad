"""ConWea: Mekala and Shang, "Contextualized Weak Supervision for Text Classification", ACL 2020."""

from hetnet import ops
from hetnet.graph.keys import CONTAINS, NEAR
from hetnet.internals.precision import Precision
from hetnet.methods.base import Method
from hetnet.ops.nn.local_classifiers import Network
from hetnet.ops.supervise.keywords import Supervision
from hetnet.text.encoders.transformer import ModelName


class ConWea(Method):
    """Tell the senses of words apart, then let keywords and a classifier improve each other.

    Made for a few keywords a class; names and examples give some too. `senses=1` and
    `expand=False` are the paper's NoCon and NoExpan.

    Args:
        encoder, precision: the model whose contextual vectors tell the senses, and its arithmetic.
        supervision: `all` that a class has, or only `names`, `keywords` or `documents`.
        length, min_count: the words read of each document, and how often a word must occur.
        senses: the most that a word can have.
        dim, topics: the word vectors' size, and the weight of `doc contains word` beside skip-gram's edges.
        rounds, expand, keep, classifier, epochs, patience, batch, rate, dropout: as in `Bootstrap`.
        synonyms: a sentence encoder, loaded only if none of a class's words occurs in the corpus.
    """

    encoder: ModelName = "auto"
    precision: Precision = "auto"
    supervision: Supervision = "all"
    length: int = 200
    min_count: int = 5
    senses: int = 4
    dim: int = 100
    topics: float = 5.0
    rounds: int = 6
    expand: bool = True
    keep: bool = True
    classifier: Network = "bihan"
    epochs: int = 2
    patience: int = 0
    batch: int = 128
    rate: float = 0.003
    dropout: float = 0.3
    synonyms: ModelName = "auto"

    ignores = ("vectors", "metadata", "links", "hierarchy", "catch-all class")

    def steps(self) -> list[ops.Operator]:
        words = self.options("length", "min_count")
        loop = self.options("rounds", "expand", "keep", "epochs", "patience", "batch", "rate", "dropout", "seed")
        embed = ops.EmbedNodes(edges={NEAR: 1, CONTAINS: self.topics}, dim=self.dim, centre=True, seed=self.seed)
        return [
            ops.Prepare(step=ops.LinkWords(**words, window=0)),
            ops.PickKeywords(supervision=self.supervision, encoder=str(self.synonyms)),
            ops.SplitSenses(**words, **self.options("encoder", "precision", "senses"), balance=True),
            ops.Prepare(step=embed),
            ops.Prepare(step=ops.JoinTokens()),
            ops.Bootstrap(**loop, kind=self.classifier),
            ops.Classify(),
        ]
