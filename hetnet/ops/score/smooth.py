"""Even out the first scores among similar documents."""

from typing import ClassVar

from hetnet.graph.hetgraph import HetGraph
from hetnet.graph.keys import SIMILAR
from hetnet.ops.base import Operator
from hetnet.ops.maths import present
from hetnet.ops.utils.aggregation import Relation, blend
from hetnet.ops.utils.score_layout import choices_of


class Smooth(Operator):
    """Mix `doc.logit` with its mean over `doc similar doc`.

    Args:
        share: how much comes from the neighbours.
    """

    share: float = 0.4

    bounds: ClassVar = {"share": (0, 1)}
    reads = (("doc", "h"), ("doc", "logit"), SIMILAR)
    writes = (("doc", "logit"),)

    def learn(self, graph: HetGraph) -> None:
        docs, choices = graph["doc"], choices_of(graph)
        self.logit_ = choices.scores_table(docs.logit)
        self.similar_ = Relation(edge=SIMILAR).fit(graph, present(docs.h))
        docs.logit = blend(docs.logit, *self.similar_.among_fitted(self.logit_, choices), self.share)

    def attach(self, graph: HetGraph) -> None:
        docs = graph["doc"]
        docs.logit = blend(docs.logit, *self.similar_.from_new(graph, self.logit_, choices_of(graph)), self.share)
