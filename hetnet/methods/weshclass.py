"""WeSHClass: Meng, Shen, Zhang and Han, "Weakly-Supervised Hierarchical Text Classification", AAAI 2019."""

from typing import Literal

from hetnet import ops
from hetnet.methods.westclass import WeSTClass


class WeSHClass(WeSTClass):
    """WeSTClass for a tree of any shape, with a classifier for each parent that is self-trained level by level.

    It has all of WeSTClass's options. `global_product=False`, `vmf=False` and `self_train=False` are the paper's
    ablations.

    Args:
        generator: draw pseudo-documents as bags of `words`, or from an `lstm` language model.
        lstm_steps: the number of batches that the language model is trained on.
        vmf: draw around fitted von Mises-Fisher distributions, instead of around the keywords themselves.
        global_product: choose the path with the best product of probabilities, instead of the best child at each level.
        blocking: a document stays at a parent if the normalised entropy over its children is above this; 1 is never.
    """

    generator: Literal["words", "lstm"] = ops.Synthesise.generator
    lstm_steps: int = ops.Synthesise.lstm_steps
    vmf: bool = ops.FitSpheres.vmf
    global_product: bool = True
    blocking: float = ops.Classify.blocking

    ignores = ("vectors", "metadata", "links", "second parents")

    def steps(self) -> list[ops.Operator]:
        return [
            *self._embed_words(),
            *([] if self.supervision == "documents" else [ops.ExpandKeywords(least=self.expansion, nested=True)]),
            self.configure(ops.FitSpheres, nested=True),
            *self._train_on_words(nested=True, greedy=not self.global_product),
        ]
