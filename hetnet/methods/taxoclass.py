"""TaxoClass: Shen et al., "Hierarchical Multi-Label Text Classification Using Only Class Names", NAACL 2021."""

from typing import Literal

from hetnet import ops
from hetnet.methods.base_finetuned import TunedMethod
from hetnet.text.encoders.transformer import ModelName


class TaxoClass(TunedMethod):
    """Search a large taxonomy from the top for each document's core classes, and train a matching network on them.

    It needs only class names, which may be phrases that the corpus lacks. `self_train=False` and `gnn=False` are the
    paper's ablations. `evenness` and the options that start with `self_train_` are those of `ops.MultiLabelSharpening`.
    `template` is as in `ops.Nli`, `beam` as in `ops.Explore`, `positive` as in `ops.PickCoreClasses`, and `gnn` as in
    `ops.CoreClasses`.

    Args:
        encoder: A sentence encoder, which gives the relevance and is fine-tuned as the classifier.
        relevance: By sentence `embedding`, by `nli`, or by NLI on an embedding `shortlist`.
        nli: The natural language inference model.
        nli_length: How many words of each document it reads.
        shortlist: How many children of a class are passed to it.
        zero_shot: Whether to train nothing and take the most relevant child at each level: the paper's baseline.
        core: The most core classes of a document.
        self_train: Whether to end with self-training on all documents.
    """

    encoder: ModelName = "auto"
    relevance: Literal["embedding", "nli", "shortlist"] = "embedding"
    nli: ModelName = ops.Nli.encoder
    template: str = ops.Nli.template
    nli_length: int = ops.Nli.length
    shortlist: int = ops.Shortlist.k
    zero_shot: bool = False
    beam: int = ops.Explore.beam
    core: int = 1
    positive: bool = ops.PickCoreClasses.positive
    gnn: bool = ops.CoreClasses.gnn
    head_rate: float = ops.CoreClasses.head_rate
    self_train: bool = True
    self_train_epochs: float = 0.5
    self_train_rate: float = 2e-5
    self_train_head_rate: float = ops.MultiLabelSharpening.head_rate
    evenness: float = 0.2

    ignores = ("metadata", "links", "catch-all class")

    def steps(self) -> list[ops.Operator]:
        nli = self.configure(ops.Nli, encoder=self.nli, length=self.nli_length)
        shortlist = ops.Shortlist(fast=ops.Cosine(), slow=nli, k=self.shortlist)
        relevance = {"embedding": ops.Cosine(), "nli": nli, "shortlist": shortlist}[self.relevance]
        search = [
            *([] if self.relevance == "nli" else [ops.Encode(encoder=self.encoder, precision=self.precision)]),
            ops.Explore(relevance=relevance, greedy=self.zero_shot, beam=self.beam),
        ]
        if self.zero_shot:
            return search
        own = {name: getattr(self, f"self_train_{name}") for name in ("epochs", "rate", "head_rate")}
        sharpening = [self.configure(ops.MultiLabelSharpening, **own)] if self.self_train else []
        return [
            *(ops.Prepare(step=step) for step in search),
            self.configure(ops.PickCoreClasses, most=self.core),
            self.fine_tune(self.configure(ops.CoreClasses), *sharpening),
        ]
