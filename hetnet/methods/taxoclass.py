"""TaxoClass: Shen et al., "Hierarchical Multi-Label Text Classification Using Only Class Names", NAACL 2021."""

from typing import Literal

from hetnet import ops
from hetnet.methods.base_finetuned import TunedMethod
from hetnet.text.encoders.nli import DEFAULT_NLI
from hetnet.text.encoders.transformer import ModelName


class TaxoClass(TunedMethod):
    """Search a large taxonomy from the top for each document's core classes, and train a matching network on them.

    Needs only names, which may be phrases that the corpus lacks. `self_train=False` and `gnn=False`
    are the paper's ablations, and `zero_shot=True` is its baseline.

    Args:
        encoder: a sentence encoder, for the relevance and as the classifier.
        relevance: by sentence `embedding`, by `nli`, or by NLI on an embedding `shortlist`.
        nli, template, nli_length: the NLI model, its hypothesis, and the words of a document that it reads.
        shortlist: how many children of a class are passed to it.
        zero_shot: train nothing, and take the most relevant child at each level.
        beam: the most classes that the search keeps at a level.
        core, positive: the most core classes of a document, and whether each must beat its relatives.
        gnn: let a class's parents and children shape its vector.
        self_train, self_train_epochs, self_train_rate, self_train_head_rate, evenness: the sharpening on all documents.
    """

    encoder: ModelName = "auto"
    relevance: Literal["embedding", "nli", "shortlist"] = "embedding"
    nli: ModelName = DEFAULT_NLI
    template: str = "This is about {}."
    nli_length: int = 50
    shortlist: int = 4
    zero_shot: bool = False
    beam: int = 36
    core: int = 1
    positive: bool = True
    gnn: bool = True
    head_rate: float = 0.004
    self_train: bool = True
    self_train_epochs: float = 0.5
    self_train_rate: float = 2e-5
    self_train_head_rate: float = 0.0005
    evenness: float = 0.2

    ignores = ("metadata", "links", "catch-all class")

    def steps(self) -> list[ops.Operator]:
        nli = ops.Nli(encoder=self.nli, precision=self.precision, template=self.template, length=self.nli_length)
        shortlist = ops.Shortlist(fast=ops.Cosine(), slow=nli, k=self.shortlist)
        relevance = {"embedding": ops.Cosine(), "nli": nli, "shortlist": shortlist}[self.relevance]
        search = [
            *([] if self.relevance == "nli" else [ops.Encode(encoder=self.encoder, precision=self.precision)]),
            ops.Explore(relevance=relevance, greedy=self.zero_shot, beam=self.beam),
        ]
        if self.zero_shot:
            return search
        sharpening = ops.MultiLabelSharpening(**self.training, evenness=self.evenness).set_params(
            epochs=self.self_train_epochs, rate=self.self_train_rate, head_rate=self.self_train_head_rate
        )
        lessons = [ops.CoreClasses(**self.training, gnn=self.gnn), *[sharpening] * self.self_train]
        return [
            *(ops.Prepare(step=step) for step in search),
            ops.PickCoreClasses(most=self.core, positive=self.positive),
            self.fine_tune(lessons),
        ]
