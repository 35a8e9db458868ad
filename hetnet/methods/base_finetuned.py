"""What the methods that end in a fine-tuned transformer share."""

from collections.abc import Sequence
from typing import Any, Literal

from hetnet import ops
from hetnet.internals.precision import Precision
from hetnet.methods.base import Method
from hetnet.text.encoders.transformer import ModelName
from hetnet.text.finetuning.pooling import Pooling


class TunedMethod(Method):
    """The options that X-Class, LOTClass, TaxoClass and LTRN all have.

    Args:
        encoder: the pretrained model, on huggingface.co or in a folder. `auto` and `auto-mlm` go by the language.
        classifier: another model to fine-tune in its place.
        precision: the models' arithmetic.
        length: how many of a document's words are read.
        layers: how many of the top layers are fine-tuned; `all` includes the embeddings.
        pooling: the classifier reads the `mean` of the states, or the `first`, which is BERT's [CLS].
        epochs, least_steps, most_steps, batch, rate, head_rate, dropout: of the fine-tuning, as in `Lesson`.
    """

    encoder: ModelName = "auto-mlm"
    classifier: ModelName | None = None
    precision: Precision = "auto"
    length: int = 200
    layers: int | Literal["all"] = 2
    pooling: Pooling = "mean"
    epochs: float = 1.0
    least_steps: int = 40
    most_steps: int = 2000
    batch: int = 32
    rate: float = 1e-4
    head_rate: float = 0.03
    dropout: float = 0.2

    @property
    def reading(self) -> dict[str, Any]:
        """The options of an operator that runs the pretrained model."""
        return self.options("encoder", "precision", "length")

    @property
    def training(self) -> dict[str, Any]:
        """The options of a lesson."""
        return self.options("epochs", "least_steps", "most_steps", "batch", "rate", "head_rate", "dropout")

    def fine_tune(self, lessons: Sequence[ops.Lesson]) -> ops.Operator:
        """The classifier."""
        shared = self.options("precision", "length", "layers", "pooling", "seed")
        return ops.FineTune(encoder=self.classifier or self.encoder, lessons=lessons, **shared)
