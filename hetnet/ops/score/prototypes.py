"""Give each document the class whose vector is nearest."""

from typing import Literal

from torch.nn import functional as F

from hetnet.graph.hetgraph import HetGraph
from hetnet.ops.base import Key, Operator
from hetnet.ops.maths import finished, present
from hetnet.ops.utils.examples import example_weights


class MatchPrototypes(Operator):
    """Write `doc.score` from the cosines to the leaves' vectors, each with the mean of its examples added.

    Args:
        vectors: which attribute of documents and classes to compare.
        examples: the weight of that mean; the class's own vector has 1.
        sharpness: turns cosines into probabilities, which aren't calibrated.
    """

    vectors: Literal["x", "z"] = "x"
    examples: float = 1.0
    sharpness: float = 20.0

    writes = (("doc", "score"),)

    @property
    def reads(self) -> tuple[Key, ...]:  # type: ignore[override]
        """The vectors of documents and classes."""
        return ("doc", self.vectors), ("label", self.vectors)

    def learn(self, graph: HetGraph) -> None:
        means = F.normalize(example_weights(graph).T @ graph["doc"][self.vectors], dim=1)
        named = F.normalize(graph["label"][self.vectors][graph.leaves], dim=1)
        self.prototypes_ = F.normalize(named + self.examples * means, dim=1)
        self.attach(graph)

    def attach(self, graph: HetGraph) -> None:
        docs = F.normalize(graph["doc"][self.vectors], dim=1)
        graph["doc"].score = finished(graph, (self.sharpness * docs @ self.prototypes_.T).softmax(1), present(docs))
