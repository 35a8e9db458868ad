"""WeSHClass: Meng, Shen, Zhang and Han, "Weakly-Supervised Hierarchical Text Classification", AAAI 2019."""

from typing import Literal

from hetnet import ops
from hetnet.graph.keys import CONTAINS, NEAR
from hetnet.methods.base_generative import GenerativeMethod
from hetnet.ops.supervise.keywords import Supervision


class WeSHClass(GenerativeMethod):
    """WeSTClass for a tree of any shape: a classifier for each parent, self-trained level by level.

    `global_product=False`, `vmf=False` and `self_train=False` are the paper's ablations.

    Args:
        supervision: `all` that a leaf has, or only `names`, `keywords` or `documents`.
        topics: the weight of `doc contains word` beside skip-gram's edges; it draws a topic's words together.
        expansion: the least number of words that a class's keywords are widened to.
        generator: pseudo-documents as bags of `words`, or from an `lstm` trained for `lstm_steps`.
        vmf: draw around fitted distributions, and not around the keywords themselves.
        global_product: choose the best product along a path, and not the best child at each step.
        blocking: below 1, a document stays at a parent whose children are this uncertain.
    """

    supervision: Supervision = "all"
    topics: float = 5.0
    expansion: int = 100
    generator: Literal["words", "lstm"] = "words"
    lstm_steps: int = 500
    vmf: bool = True
    global_product: bool = True
    blocking: float = 1.0

    ignores = ("vectors", "metadata", "links", "second parents")

    def steps(self) -> list[ops.Operator]:
        examples = 0.2 if self.supervision in ("all", "documents") else 0
        return [
            ops.LinkWords(length=self.length, min_count=self.min_count, balance=True),
            ops.PickKeywords(supervision=self.supervision, encoder=self.encoder),
            *self.load_words(),
            self.embed({NEAR: 1, CONTAINS: self.topics}),
            *([] if self.supervision == "documents" else [ops.ExpandKeywords(least=self.expansion, nested=True)]),
            ops.FitSpheres(nested=True, vmf=self.vmf),
            ops.JoinTokens(),
            self.synthesise(generator=self.generator, lstm_steps=self.lstm_steps),
            *self.train(nested=True, examples=examples, blocking=self.blocking, greedy=not self.global_product),
        ]
