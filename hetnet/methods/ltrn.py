"""LTRN: Zhang, Zhang, Dong, Shang and Han, "Minimally-Supervised Structure-Rich Text Categorization", WWW 2021."""

from hetnet import ops
from hetnet.methods.base_finetuned import TunedMethod
from hetnet.text.encoders.transformer import ModelName


class LTRN(TunedMethod):
    """Co-train a text model with a graph model over documents, metadata, links and mined phrases.

    Needs a few examples a class; one without any rests on its name. The result is the text model,
    so a new document is labelled from its text alone. `rounds=1` is that model without the graph.

    Args:
        phrases: that a document is linked to, beside the class names in it.
        neighbours: the documents that each attends to.
        rounds, nominees, reach, text_threshold, graph_threshold, graph_steps, flatten, names, share_features:
            as in `CoTraining`.
    """

    encoder: ModelName = "auto"
    length: int = 100
    phrases: int = 5
    neighbours: int = 50
    rounds: int = 3
    nominees: int = 0
    reach: float = 0.6
    text_threshold: float = 0.0
    graph_threshold: float = 0.0
    graph_steps: int = 100
    flatten: float = 0.5
    names: bool = True
    share_features: bool = True

    ignores = ("vectors", "hierarchy")

    def steps(self) -> list[ops.Operator]:
        nominating = self.options("rounds", "nominees", "reach", "text_threshold", "graph_threshold")
        modelling = self.options("graph_steps", "flatten", "names", "share_features")
        return [
            ops.MinePhrases(length=self.length, per_document=self.phrases),
            ops.PageRank(k=self.neighbours),
            self.fine_tune([ops.CoTraining(**self.training, **nominating, **modelling)]),
        ]
