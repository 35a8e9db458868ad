"""WeSTClass: Meng, Shen, Zhang and Han, "Weakly-Supervised Neural Text Classification", CIKM 2018."""

from hetnet import ops
from hetnet.graph.keys import CONTAINS, NEAR
from hetnet.methods.base_generative import GenerativeMethod
from hetnet.ops.supervise.keywords import Supervision


class WeSTClass(GenerativeMethod):
    """Flat classes from names, keywords or examples, by text alone and without a pretrained model.

    It learns skip-gram vectors, expands each class's keywords, draws pseudo-documents around them, trains a CNN or HAN
    on the pseudo-documents, and self-trains it on the corpus. It needs some thousands of documents to learn word
    vectors from. `self_train=False` is the paper's NoST ablation. `GenerativeMethod` lists the other options.

    Args:
        supervision: use `all` that is known of a class, or only its `names`, `keywords` or `documents`.
        topics: the weight of `doc contains word`, where skip-gram's edges have 1. It draws a topic's words together.
        expansion: the least number of words that a class's keywords are expanded to.
    """

    supervision: Supervision = ops.PickKeywords.supervision
    topics: float = 5.0
    expansion: int = 100

    ignores = ("vectors", "metadata", "links", "hierarchy")

    def steps(self) -> list[ops.Operator]:
        expand = ops.ExpandKeywords(least=self.expansion)
        return [*self._embed_words(), expand, ops.FitSpheres(), *self._train_on_words()]

    def _embed_words(self) -> list[ops.Operator]:
        words = self.configure(ops.LinkWords, balance=True)
        return [words, self.configure(ops.PickKeywords), *self.embed({NEAR: 1, CONTAINS: self.topics})]

    def _train_on_words(self, nested: bool = False, greedy: bool = False) -> list[ops.Operator]:
        examples = ops.Pretrain.examples if self.supervision in ("all", "documents") else 0
        return [ops.JoinTokens(), *self.train(examples=examples, nested=nested, greedy=greedy)]
