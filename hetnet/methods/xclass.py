"""X-Class: Wang, Mekala and Shang, "X-Class: Text Classification with Extremely Weak Supervision", NAACL 2021."""

from typing import Literal

from hetnet import ops
from hetnet.methods.base_finetuned import TunedMethod
from hetnet.ops.supervise.keywords import Supervision
from hetnet.text.encoders.transformer import ModelName


class XClass(TunedMethod):
    """Cluster documents in a space that is oriented to the classes, and fine-tune on the surest of each.

    Needs only names. Suits corpora of some thousand documents whose classes are of like size.

    Args:
        stop: `rep` takes the nearest class, `align` the clusters, and `classifier` goes to the end.
        nested: in a taxonomy, choose level by level, and not among all leaves.
        supervision: `all` that a class has, or only `names`, `keywords` or `documents`.
        min_count: how often a word must occur.
        words: the most that describe a class.
        dim, rounds, even: of the clustering, as in `OrientDocuments`.
        share: of each cluster's documents, those that the classifier learns from.
        synonyms: a sentence encoder, loaded only if none of a class's words occurs in the corpus.
    """

    stop: Literal["rep", "align", "classifier"] = "classifier"
    nested: bool = True
    supervision: Supervision = "all"
    min_count: int = 5
    words: int = 100
    dim: int = 64
    rounds: int = 20
    even: bool = True
    share: float = 0.5
    layers: int | Literal["all"] = 1
    synonyms: ModelName = "auto"

    ignores = ("vectors", "metadata", "links", "second parents", "catch-all class")

    def steps(self) -> list[ops.Operator]:
        classes = [
            ops.Prepare(step=ops.LinkWords(length=self.length, min_count=self.min_count, window=0)),
            ops.PickKeywords(supervision=self.supervision, encoder=str(self.synonyms), inner=self.nested),
            ops.AverageContexts(**self.reading),
            ops.GrowClasses(most=self.words, nested=self.nested),
        ]
        orient = ops.OrientDocuments(
            **self.reading, **self.options("nested", "dim", "rounds", "even"), align=self.stop != "rep"
        )
        if self.stop != "classifier":
            return [*classes, orient]
        return [
            *classes,
            ops.Prepare(step=orient),
            ops.SelectConfident(share=self.share),
            self.fine_tune([ops.PseudoLabels(**self.training)]),
        ]
