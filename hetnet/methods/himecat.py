"""HIMECat: Zhang et al., "Hierarchical Metadata-Aware Document Categorization under Weak Supervision", WSDM 2021."""

from hetnet import ops
from hetnet.graph.keys import CONTAINS, HAS_GLOBAL, HAS_LOCAL, LABELLED, LINKS, LINKS_OUTSIDE, PARENT_OF, backwards
from hetnet.methods.base_generative import MetadataMethod


class HIMECat(MetadataMethod):
    """A tree of classes from a few examples, using text and metadata, without a pretrained model.

    It embeds the hierarchy, metadata, words and documents on one sphere, draws pseudo-documents around the classes'
    vectors, and trains a CNN for each parent. With `balance=False`, the edge types take turns in training, as in the
    paper. `MetadataMethod` and `GenerativeMethod` list the other options.

    Args:
        metadata_weight: the weight of the edges to metadata, and of links. A weight of 0 leaves its edges out.
        hierarchy_weight: the weight of the edges between parents and children.
    """

    metadata_weight: float = 0.5
    hierarchy_weight: float = 1.0
    kappa: float = 150.0
    self_train: bool = False
    per_class: int = 200

    ignores = ("vectors", "second parents")

    def steps(self) -> list[ops.Operator]:
        metadata = [backwards(HAS_GLOBAL), backwards(HAS_LOCAL), LINKS, backwards(LINKS_OUTSIDE)]
        edges = {
            backwards(CONTAINS): self.word_weight,
            **dict.fromkeys(metadata, self.metadata_weight),
            backwards(LABELLED): self.label_weight,
            backwards(PARENT_OF): self.hierarchy_weight,
        }
        return [
            self.configure(ops.LinkWords, window=0),
            *self.place(edges, nested=True, objective="spherical", turns=not self.balance),
            ops.JoinTokens(roles=("global", "local") if self.read_vectors else ()),
            *self.train(nested=True, side=5.0 * self.read_vectors, examples=0.25),
        ]
