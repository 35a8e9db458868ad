"""Give each document the class whose prototype is nearest, as a dense vector or as a TF-IDF query."""

import math
from typing import Literal

from torch.nn import functional as F

from hetnet.graph.hetgraph import HetGraph
from hetnet.graph.keys import CONTAINS, DESCRIBED_BY, KEYWORD, LABELLED, SCORE, Key
from hetnet.ops.base import Operator
from hetnet.ops.maths import best_matches, finished, present
from hetnet.ops.utils.examples import example_weights
from hetnet.ops.utils.tfidf import Bags, keyword_weights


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


class Retrieve(Operator):
    """Write `doc.score` from the cosines between documents' TF-IDF vectors and a query for each leaf.

    A query holds the mean of the leaf's examples and its keywords from `PickKeywords`, or else the words of its name.
    As in Rocchio's pseudo-relevance feedback, the mean of the documents that match it best is then added.

    Args:
        feedback: how many documents are added, as a share of an average class.
        sharpness: the inverse temperature that turns cosines into probabilities, which aren't calibrated.

    Example:
        >>> import hetnet
        >>> graph = hetnet.read(["rye bread", "a late goal"], labels="bread,goal")
        >>> hetnet.ops.Retrieve()(graph)["doc"].score.argmax(1)
        tensor([0, 1])
    """

    feedback: float = 0.3
    sharpness: float = 30.0

    reads = (CONTAINS, LABELLED)
    optional_reads = (KEYWORD, DESCRIBED_BY)
    writes = (SCORE,)

    def learn(self, graph: HetGraph) -> None:
        self.bags_ = Bags()
        bags = self.bags_.fit(graph)
        queries = keyword_weights(graph, bags.shape[1]) + F.normalize(bags.T @ example_weights(graph), dim=0)
        self.queries_ = F.normalize(queries, dim=0)
        if count := math.ceil(self.feedback * graph.num_docs / len(graph.leaves)):
            found = F.normalize(bags.T @ best_matches(bags @ self.queries_, count), dim=0)
            self.queries_ = F.normalize(self.queries_ + found, dim=0)
        self.attach(graph)

    def attach(self, graph: HetGraph) -> None:
        cosines = self.bags_(graph) @ self.queries_
        graph["doc"].score = finished(graph, (self.sharpness * cosines).softmax(1), present(cosines))
