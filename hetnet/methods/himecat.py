"""HIMECat: Zhang et al., "Hierarchical Metadata-Aware Document Categorization under Weak Supervision", WSDM 2021."""

from hetnet import ops
from hetnet.graph.hetgraph import CONTAINS, HAS_GLOBAL, HAS_LOCAL, LABELLED, LINKS, LINKS_OUTSIDE, PARENT_OF, backwards
from hetnet.methods.generative import GenerativeMethod


class HIMECat(GenerativeMethod):
    """A tree of classes from a few examples, using text and metadata, without a pretrained model.

    Embeds the hierarchy, metadata, words and documents on one sphere, draws pseudo-documents
    around the classes' vectors, and trains a CNN for each parent. A weight of 0 leaves its edges out.

    Args:
        balance: weigh a document's words by TF-IDF, to a sum of 1, and its metadata values by
            their rarity. Otherwise both count as they occur, and the edge types take turns.
        word_weight, metadata_weight, label_weight, hierarchy_weight: of each kind of edge.
            Links weigh as metadata does.
        kappa: the concentration of pseudo-documents around their class.
        names, examples: beside a class's own vector, the weights of its keywords' and its examples'.
        refine: rounds that move each class's centre towards its cluster of documents.
        read_vectors: the classifiers also read the metadata and the document's own vector.
    """

    balance: bool = True
    word_weight: float = 1.0
    metadata_weight: float = 0.5
    label_weight: float = 0.05
    hierarchy_weight: float = 1.0
    kappa: float = 150.0
    names: float = 3.0
    examples: float = 3.0
    refine: int = 5
    read_vectors: bool = True
    epochs: int = 5
    self_train: bool = False
    per_class: int = 200
    background: float = 0.0

    ignores = (
        "vectors",
        "second parents",
    )

    def steps(self) -> list[ops.Operator]:
        metadata = [backwards(HAS_GLOBAL), backwards(HAS_LOCAL), LINKS, backwards(LINKS_OUTSIDE)]
        edges = {
            backwards(CONTAINS): self.word_weight,
            **dict.fromkeys(metadata, self.metadata_weight),
            backwards(LABELLED): self.label_weight,
            backwards(PARENT_OF): self.hierarchy_weight,
        }
        return [
            ops.LinkWords(length=self.length, min_count=self.min_count, window=0, balance=self.balance),
            *([ops.WeighValues()] if self.balance else []),
            ops.PickKeywords(from_examples=False, encoder=self.encoder),
            self.embed(edges, objective="spherical", turns=not self.balance, pooled=["doc"] * self.read_vectors),
            ops.PlaceSpheres(
                nested=True, kappa=self.kappa, keywords=self.names, examples=self.examples, rounds=self.refine
            ),
            ops.JoinTokens(roles=("global", "local") if self.read_vectors else ()),
            self.synthesise(),
            *self.train(nested=True, side=5.0 * self.read_vectors, examples=0.25),
        ]
