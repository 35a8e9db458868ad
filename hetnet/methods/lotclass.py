"""LOTClass: Meng et al., "Text Classification Using Label Names Only", EMNLP 2020."""

from typing import ClassVar

from hetnet import ops
from hetnet.methods.base_finetuned import TunedMethod
from hetnet.ops.supervise.keywords import Supervision
from hetnet.text.encoders.transformer import ModelName


class LOTClass(TunedMethod):
    """Learn each class from the words that a masked language model would swap for its name, then self-train.

    It needs only class names, and works best where they are common words of the corpus. `interval` and the options that
    start with `self_train_` are those of `ops.Sharpening`. `supervision` is as in `ops.PickKeywords`, `matches` as in
    `ops.FindIndicators`, and `balance` as in `ops.MaskedCategories`.

    Args:
        encoder: A model with a masked-LM head.
        substitutes: How many of the model's predictions for a word are looked at.
        vocabulary: The size of each class's vocabulary.
        self_train: Whether to end with self-training on all documents.
        synonyms: A sentence encoder, which is loaded only if none of a class's words occurs in the corpus.
    """

    supervision: Supervision = ops.PickKeywords.supervision
    substitutes: int = ops.FindIndicators.k
    vocabulary: int = ops.BuildVocabularies.size
    matches: int = ops.FindIndicators.matches
    balance: float = ops.MaskedCategories.balance
    self_train: bool = True
    self_train_epochs: float = ops.Sharpening.epochs
    self_train_rate: float = ops.Sharpening.rate
    self_train_head_rate: float = ops.Sharpening.head_rate
    self_train_dropout: float = 0.4
    interval: int = 25
    synonyms: ModelName = "auto"

    bounds: ClassVar = {"self_train_dropout": (0, 0.95)}
    ignores = ("vectors", "metadata", "links", "hierarchy", "catch-all class")

    def steps(self) -> list[ops.Operator]:
        own = {name: getattr(self, f"self_train_{name}") for name in ("epochs", "rate", "head_rate", "dropout")}
        sharpening = [self.configure(ops.Sharpening, **own)] if self.self_train else []
        return [
            ops.Prepare(step=ops.LinkWords(length=self.length, window=0)),
            ops.PickKeywords(supervision=self.supervision, encoder=str(self.synonyms)),
            self.configure(ops.BuildVocabularies, k=self.substitutes, size=self.vocabulary),
            self.configure(ops.FindIndicators, k=self.substitutes),
            self.fine_tune(self.configure(ops.MaskedCategories), *sharpening),
        ]
