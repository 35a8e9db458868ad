"""MetaCat: Zhang et al., "Minimally Supervised Categorization of Text with Metadata", SIGIR 2020."""

from hetnet import ops
from hetnet.graph.hetgraph import CONTAINS, HAS_GLOBAL, HAS_LOCAL, LABELLED, LINKS, LINKS_OUTSIDE, NEAR, backwards
from hetnet.methods.generative import GenerativeMethod


class MetaCat(GenerativeMethod):
    """Flat classes from a few examples, using text and metadata, without a pretrained model.

    Embeds words, documents, metadata and classes in one space, draws pseudo-documents around each
    class's vector, and trains a CNN on those and the examples. A weight of 0 leaves its edges out.

    Args:
        balance: weigh a document's words by TF-IDF, to a sum of 1, and its metadata values by
            their rarity, rather than count them.
        context_weight, word_weight, global_weight, local_weight, label_weight: of each kind of
            edge. Links weigh as local metadata does.
        kappa: the concentration of pseudo-documents around their class.
        names, examples: beside a class's own vector, the weights of its keywords' and its examples'.
        refine: rounds that move each class's centre towards its cluster of documents.
        read_vectors: the classifier also reads global metadata and the document's own vector.
    """

    balance: bool = True
    context_weight: float = 1.0
    word_weight: float = 1.0
    global_weight: float = 0.5
    local_weight: float = 0.3
    label_weight: float = 0.05
    kappa: float = 120.0
    names: float = 3.0
    examples: float = 3.0
    refine: int = 5
    read_vectors: bool = True
    epochs: int = 5
    evenness: float = 0.5
    self_train_steps: int = 200
    per_class: int = 300
    background: float = 0.0

    ignores = (
        "vectors",
        "hierarchy",
    )

    def steps(self) -> list[ops.Operator]:
        edges = {
            NEAR: self.context_weight,
            CONTAINS: self.word_weight,
            backwards(HAS_GLOBAL): self.global_weight,
            **dict.fromkeys([HAS_LOCAL, LINKS, LINKS_OUTSIDE], self.local_weight),
            backwards(LABELLED): self.label_weight,
        }
        return [
            ops.LinkWords(
                length=self.length, min_count=self.min_count, subsample=1e-3 * self.balance, balance=self.balance
            ),
            *([ops.WeighValues()] if self.balance else []),
            ops.PickKeywords(from_examples=False, encoder=self.encoder),
            self.embed(edges, negatives="targets" if self.balance else "all", pooled=["doc"] * self.read_vectors),
            ops.PlaceSpheres(kappa=self.kappa, keywords=self.names, examples=self.examples, rounds=self.refine),
            ops.JoinTokens(roles=("global", "local") if self.read_vectors else ("local",), unit=self.balance),
            self.synthesise(),
            *self.train(side=5.0 * self.read_vectors, examples=0.5),
        ]
