"""ConWea: Mekala and Shang, "Contextualized Weak Supervision for Text Classification", ACL 2020."""

from hetnet import ops
from hetnet.graph.keys import CONTAINS, NEAR
from hetnet.internals.precision import Precision
from hetnet.methods.base import Method
from hetnet.ops.nn.local_classifiers import Network
from hetnet.ops.supervise.keywords import Supervision
from hetnet.text.encoders.transformer import ModelName


class ConWea(Method):
    """Split words into their senses, then let keywords and a classifier improve each other.

    It is made for a few keywords for each class; names and examples give some too. `senses=1` and `expand=False` are
    the paper's NoCon and NoExpan. `encoder`, `precision`, `length`, `min_count` and `senses` are as in
    `ops.SplitSenses`; `rounds`, `expand`, `keep`, `epochs`, `patience`, `batch`, `rate` and `dropout` are as in
    `ops.Bootstrap`; `supervision` is as in `ops.PickKeywords`.

    Args:
        dim: The size of the word vectors.
        topics: The weight of `doc contains word` edges in those vectors, relative to skip-gram's edges.
        classifier: The network: `cnn`, `han` or the bidirectional `bihan`.
        synonyms: A sentence encoder, which is loaded only if none of a class's words occurs in the corpus.
    """

    encoder: ModelName = ops.SplitSenses.encoder
    precision: Precision = ops.SplitSenses.precision
    supervision: Supervision = ops.PickKeywords.supervision
    length: int = ops.SplitSenses.length
    min_count: int = ops.SplitSenses.min_count
    senses: int = ops.SplitSenses.senses
    dim: int = 100
    topics: float = 5.0
    rounds: int = ops.Bootstrap.rounds
    expand: bool = ops.Bootstrap.expand
    keep: bool = ops.Bootstrap.keep
    classifier: Network = ops.Bootstrap.kind
    epochs: int = 2
    patience: int = ops.Bootstrap.patience
    batch: int = ops.Bootstrap.batch
    rate: float = ops.Bootstrap.rate
    dropout: float = ops.Bootstrap.dropout
    synonyms: ModelName = "auto"

    ignores = ("vectors", "metadata", "links", "hierarchy", "catch-all class")

    def steps(self) -> list[ops.Operator]:
        embed = ops.EmbedNodes(edges={NEAR: 1, CONTAINS: self.topics}, dim=self.dim, centre=True, seed=self.seed)
        return [
            ops.Prepare(step=self.configure(ops.LinkWords, window=0)),
            ops.PickKeywords(supervision=self.supervision, encoder=str(self.synonyms)),
            self.configure(ops.SplitSenses, balance=True),
            ops.Prepare(step=embed),
            ops.Prepare(step=ops.JoinTokens()),
            self.configure(ops.Bootstrap, kind=self.classifier),
            ops.Classify(),
        ]
