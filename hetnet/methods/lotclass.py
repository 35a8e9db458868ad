"""LOTClass: Meng et al., "Text Classification Using Label Names Only", EMNLP 2020."""

from typing import ClassVar

from hetnet import ops
from hetnet.methods.base_finetuned import TunedMethod
from hetnet.ops.supervise.keywords import Supervision
from hetnet.text.encoders.transformer import ModelName


class LOTClass(TunedMethod):
    """Learn each class from the words that a masked language model would swap for its name, then self-train.

    Needs only names, and works best where they are common words of the corpus.

    Args:
        encoder: a model with a masked-LM head.
        supervision: `all` that a class has, or only `names`, `keywords` or `documents`.
        substitutes, vocabulary, matches: a word indicates a class if more than `matches` of its
            best `substitutes` are among the class's `vocabulary` words.
        balance: the power of a class's size that its masked words' loss is divided by.
        self_train, self_train_epochs, self_train_rate, self_train_head_rate, self_train_dropout, interval:
            the sharpening on all documents.
        synonyms: a sentence encoder, loaded only if none of a class's words occurs in the corpus.
    """

    supervision: Supervision = "all"
    substitutes: int = 50
    vocabulary: int = 100
    matches: int = 20
    balance: float = 1.0
    self_train: bool = True
    self_train_epochs: float = 1.0
    self_train_rate: float = 1e-4
    self_train_head_rate: float = 0.03
    self_train_dropout: float = 0.4
    interval: int = 25
    synonyms: ModelName = "auto"

    bounds: ClassVar = {"self_train_dropout": (0, 0.95)}
    ignores = ("vectors", "metadata", "links", "hierarchy", "catch-all class")

    def steps(self) -> list[ops.Operator]:
        sharpening = ops.Sharpening(**self.training, interval=self.interval).set_params(
            epochs=self.self_train_epochs,
            rate=self.self_train_rate,
            head_rate=self.self_train_head_rate,
            dropout=self.self_train_dropout,
        )
        masking = ops.MaskedCategories(**self.training, balance=self.balance)
        return [
            ops.Prepare(step=ops.LinkWords(length=self.length, window=0)),
            ops.PickKeywords(supervision=self.supervision, encoder=str(self.synonyms)),
            ops.BuildVocabularies(**self.reading, k=self.substitutes, size=self.vocabulary),
            ops.FindIndicators(**self.reading, k=self.substitutes, matches=self.matches),
            self.fine_tune([masking, *[sharpening] * self.self_train]),
        ]
