"""MetaCat: Zhang et al., "Minimally Supervised Categorization of Text with Metadata", SIGIR 2020."""

from hetnet import ops
from hetnet.graph.keys import CONTAINS, HAS_GLOBAL, HAS_LOCAL, LABELLED, LINKS, LINKS_OUTSIDE, NEAR, backwards
from hetnet.methods.base_generative import MetadataMethod


class MetaCat(MetadataMethod):
    """Flat classes from a few examples, using text and metadata, without a pretrained model.

    It embeds words, documents, metadata and classes in one space, draws pseudo-documents around each class's vector,
    and trains a CNN on these and the examples. `MetadataMethod` and `GenerativeMethod` list the other options.

    Args:
        context_weight: the weight of the edges between nearby words. A weight of 0 leaves its edges out.
        global_weight: the weight of the edges to global metadata, such as authors.
        local_weight: the weight of the edges to local metadata, such as tags, and of links.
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
            self.configure(ops.LinkWords, subsample=ops.LinkWords.subsample * self.balance),
            *self.place(edges, nested=False, negatives="targets" if self.balance else "all"),
            ops.JoinTokens(roles=("global", "local") if self.read_vectors else ("local",), unit=self.balance),
            *self.train(side=5.0 * self.read_vectors, examples=0.5),
        ]
