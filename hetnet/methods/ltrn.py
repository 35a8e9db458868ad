"""LTRN: Zhang, Zhang, Dong, Shang and Han, "Minimally-Supervised Structure-Rich Text Categorization", WWW 2021."""

from hetnet import ops
from hetnet.methods.base_finetuned import TunedMethod
from hetnet.text.encoders.transformer import ModelName


class LTRN(TunedMethod):
    """Co-train a text model with a graph model over documents, metadata, links and mined phrases.

    It needs a few examples for each class; a class without any relies on its name. The result is the text model, so a
    new document is labelled from its text alone. It also takes the options of `ops.CoTraining`, except `graph_rate`.

    Args:
        phrases: How many phrases each document is linked to, besides the class names in it.
        neighbours: How many documents each document attends to.
    """

    encoder: ModelName = "auto"
    length: int = 100
    phrases: int = ops.MinePhrases.per_document
    neighbours: int = ops.PageRank.k
    rounds: int = ops.CoTraining.rounds
    nominees: int = ops.CoTraining.nominees
    reach: float = ops.CoTraining.reach
    text_threshold: float = ops.CoTraining.text_threshold
    graph_threshold: float = ops.CoTraining.graph_threshold
    graph_steps: int = ops.CoTraining.graph_steps
    flatten: float = ops.CoTraining.flatten
    names: bool = ops.CoTraining.names
    share_features: bool = ops.CoTraining.share_features

    ignores = ("vectors", "hierarchy")

    def steps(self) -> list[ops.Operator]:
        return [
            ops.MinePhrases(length=self.length, per_document=self.phrases),
            ops.PageRank(k=self.neighbours),
            self.fine_tune(self.configure(ops.CoTraining)),
        ]
