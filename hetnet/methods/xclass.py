"""X-Class: Wang, Mekala and Shang, "X-Class: Text Classification with Extremely Weak Supervision", NAACL 2021."""

from typing import Literal

from hetnet import ops
from hetnet.methods.base_finetuned import TunedMethod
from hetnet.ops.supervise.keywords import Supervision
from hetnet.text.encoders.transformer import ModelName


class XClass(TunedMethod):
    """Cluster class-oriented document vectors, and fine-tune on each cluster's most confident documents.

    It needs only class names, and suits corpora of a few thousand documents whose classes are of similar size.
    `nested`, `dim`, `rounds` and `even` are as in `ops.OrientDocuments`, `supervision` as in `ops.PickKeywords`,
    `min_count` as in `ops.LinkWords`, and `share` as in `ops.SelectConfident`.

    Args:
        stop: `rep` takes the nearest class, `align` takes the clusters, and `classifier` runs the whole method.
        words: The most words that describe a class.
        synonyms: A sentence encoder, which is loaded only if none of a class's words occurs in the corpus.
    """

    stop: Literal["rep", "align", "classifier"] = "classifier"
    nested: bool = True
    supervision: Supervision = ops.PickKeywords.supervision
    min_count: int = ops.LinkWords.min_count
    words: int = ops.GrowClasses.most
    dim: int = ops.OrientDocuments.dim
    rounds: int = ops.OrientDocuments.rounds
    even: bool = ops.OrientDocuments.even
    share: float = ops.SelectConfident.share
    layers: int | Literal["all"] = 1
    synonyms: ModelName = "auto"

    ignores = ("vectors", "metadata", "links", "second parents", "catch-all class")

    def steps(self) -> list[ops.Operator]:
        classes = [
            ops.Prepare(step=self.configure(ops.LinkWords, window=0)),
            ops.PickKeywords(supervision=self.supervision, encoder=str(self.synonyms), inner=self.nested),
            self.configure(ops.AverageContexts),
            self.configure(ops.GrowClasses, most=self.words),
        ]
        orient = self.configure(ops.OrientDocuments, align=self.stop != "rep")
        if self.stop != "classifier":
            return [*classes, orient]
        classifier = self.fine_tune(self.configure(ops.PseudoLabels))
        return [*classes, ops.Prepare(step=orient), self.configure(ops.SelectConfident), classifier]
