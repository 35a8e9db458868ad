"""MetaCat: Zhang et al., "Minimally Supervised Categorization of Text with Metadata", SIGIR 2020."""

from hetnet import ops
from hetnet.graph.keys import CONTAINS, HAS_GLOBAL, HAS_LOCAL, LABELLED, LINKS, LINKS_OUTSIDE, NEAR, backwards
from hetnet.methods.base_generative import MetadataMethod


class MetaCat(MetadataMethod):
    """Flat classes from a few examples, using text and metadata, without a pretrained model.

    Embeds words, documents, metadata and classes in one space, draws pseudo-documents around each
    class's vector, and trains a CNN on those and the examples. A weight of 0 leaves its edges out.

    Args:
        context_weight, global_weight, local_weight: of each kind of edge. Links weigh as local metadata does.
    """

    context_weight: float = 1.0
    global_weight: float = 0.5
    local_weight: float = 0.3
    evenness: float = 0.5
    self_train_steps: int = 200
    per_class: int = 300

    ignores = ("vectors", "hierarchy")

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
            *self.place(edges, nested=False, negatives="targets" if self.balance else "all"),
            ops.JoinTokens(roles=("global", "local") if self.read_vectors else ("local",), unit=self.balance),
            self.synthesise(),
            *self.train(side=5.0 * self.read_vectors, examples=0.5),
        ]
