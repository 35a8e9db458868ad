"""Even out the first scores among similar documents."""

from typing import ClassVar

from hetnet.graph.hetgraph import HetGraph
from hetnet.graph.keys import CANDIDATES, SIMILAR
from hetnet.ops.base import Operator
from hetnet.ops.maths import present
from hetnet.ops.utils.aggregation import Relation, blend
from hetnet.ops.utils.score_layout import choices_of


class Smooth(Operator):
    """Mix each document's `doc.logit` with the mean of its neighbours in `doc similar doc`.

    Args:
        share: How much of the result comes from the neighbours, from 0 to 1.

    Example:
        >>> import hetnet
        >>> graph = hetnet.Auto().fit(hetnet.read(["A rye loaf", "A late goal"], labels="food,sport")).graph_
        >>> hetnet.ops.Smooth(share=0.2)(graph)["doc"].logit.argmax(1).tolist()
        [0, 1]
    """

    share: float = 0.4

    bounds: ClassVar = {"share": (0, 1)}
    reads = (("doc", "h"), ("doc", "logit"), SIMILAR)
    optional_reads = (CANDIDATES,)
    writes = (("doc", "logit"),)

    def learn(self, graph: HetGraph) -> None:
        docs, choices = graph["doc"], choices_of(graph)
        self.logit_ = choices.scores_table(docs.logit)
        self.similar_ = Relation(edge=SIMILAR).fit(graph, present(docs.h))
        docs.logit = blend(docs.logit, *self.similar_.among_fitted(self.logit_, choices), self.share)

    def attach(self, graph: HetGraph) -> None:
        docs = graph["doc"]
        docs.logit = blend(docs.logit, *self.similar_.from_new(graph, self.logit_, choices_of(graph)), self.share)
