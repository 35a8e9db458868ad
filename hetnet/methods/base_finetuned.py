"""What the methods that end in a fine-tuned transformer share."""

from typing import Literal

from hetnet import ops
from hetnet.internals.precision import Precision
from hetnet.methods.base import Method
from hetnet.text.encoders.transformer import ModelName
from hetnet.text.finetuning.pooling import Pooling


class TunedMethod(Method):
    """The base of X-Class, LOTClass, TaxoClass and LTRN, which end by fine-tuning a transformer.

    They also take the options of `ops.Lesson` (`epochs`, `batch`, `rate`, `head_rate`, `dropout`, `least_steps` and
    `most_steps`), and `precision`, `length`, `layers` and `pooling` as in `ops.FineTune`.

    Args:
        encoder: The pretrained model, on huggingface.co or in a folder. `auto` and `auto-mlm` choose by the language.
        classifier: Another model to fine-tune in its place.
    """

    encoder: ModelName = ops.FineTune.encoder
    classifier: ModelName | None = None
    precision: Precision = ops.FineTune.precision
    length: int = ops.FineTune.length
    layers: int | Literal["all"] = ops.FineTune.layers
    pooling: Pooling = ops.FineTune.pooling
    epochs: float = ops.Lesson.epochs
    least_steps: int = ops.Lesson.least_steps
    most_steps: int = ops.Lesson.most_steps
    batch: int = ops.Lesson.batch
    rate: float = ops.Lesson.rate
    head_rate: float = ops.Lesson.head_rate
    dropout: float = ops.Lesson.dropout

    def fine_tune(self, *lessons: ops.Lesson) -> ops.Operator:
        """The step that trains the classifier on these lessons."""
        return self.configure(ops.FineTune, encoder=self.classifier or self.encoder, lessons=list(lessons))
