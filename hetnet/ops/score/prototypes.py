"""Give each document the class whose vector is nearest."""

from typing import Literal

from torch.nn import functional as F

from hetnet.graph.hetgraph import HetGraph
from hetnet.graph.keys import LABELLED, SCORE, Key
from hetnet.ops.base import Operator
from hetnet.ops.maths import finished, present
from hetnet.ops.utils.examples import example_weights


class MatchPrototypes(Operator):
    """Write `doc.score` from the cosines to a prototype for each leaf: its vector plus the mean of its examples.

    Args:
        vectors: compare the encoder's vectors `x`, or the learned vectors `z`.
        examples: the weight of the examples' mean, where the class's own vector has 1.
        sharpness: the inverse temperature that turns cosines into probabilities, which aren't calibrated.

    Example:
        >>> import hetnet
        >>> graph = hetnet.ops.Encode()(hetnet.read(["rye bread", "a late goal"], labels="food,sport"))
        >>> hetnet.ops.MatchPrototypes()(graph)["doc"].score.argmax(1)
        tensor([0, 1])
    """

    vectors: Literal["x", "z"] = "x"
    examples: float = 1.0
    sharpness: float = 20.0

    writes = (SCORE,)

    @property
    def reads(self) -> tuple[Key, ...]:
        return ("doc", self.vectors), ("label", self.vectors), LABELLED

    def learn(self, graph: HetGraph) -> None:
        means = F.normalize(example_weights(graph).T @ graph["doc"][self.vectors], dim=1)
        named = F.normalize(graph["label"][self.vectors][graph.leaves], dim=1)
        self.prototypes_ = F.normalize(named + self.examples * means, dim=1)
        self.attach(graph)

    def attach(self, graph: HetGraph) -> None:
        docs = F.normalize(graph["doc"][self.vectors], dim=1)
        graph["doc"].score = finished(graph, (self.sharpness * docs @ self.prototypes_.T).softmax(1), present(docs))
