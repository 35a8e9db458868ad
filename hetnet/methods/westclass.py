"""WeSTClass: Meng, Shen, Zhang and Han, "Weakly-Supervised Neural Text Classification", CIKM 2018."""

from hetnet import ops
from hetnet.graph.keys import CONTAINS, NEAR
from hetnet.methods.base_generative import GenerativeMethod
from hetnet.ops.supervise.keywords import Supervision


class WeSTClass(GenerativeMethod):
    """Flat classes from names, keywords or examples, by text alone and without a pretrained model.

    Learns skip-gram vectors, widens each class's keywords, draws pseudo-documents around them,
    trains a CNN or HAN on those, and self-trains it on the corpus. It needs some thousands of
    documents to learn words from. `self_train=False` is the paper's NoST.

    Args:
        supervision: `all` that a class has, or only `names`, `keywords` or `documents`.
        topics: the weight of `doc contains word` beside skip-gram's edges; it draws a topic's words together.
        expansion: the least number of words that a class's keywords are widened to.
    """

    supervision: Supervision = "all"
    topics: float = 5.0
    expansion: int = 100

    ignores = ("vectors", "metadata", "links", "hierarchy")

    def steps(self) -> list[ops.Operator]:
        return [
            ops.LinkWords(length=self.length, min_count=self.min_count, balance=True),
            ops.PickKeywords(supervision=self.supervision, encoder=self.encoder),
            *self.load_words(),
            self.embed({NEAR: 1, CONTAINS: self.topics}),
            ops.ExpandKeywords(
                least=self.expansion,
            ),
            ops.FitSpheres(),
            ops.JoinTokens(),
            self.synthesise(),
            *self.train(examples=0.2 if self.supervision in ("all", "documents") else 0),
        ]
