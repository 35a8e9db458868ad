"""An instruction-tuned model on this machine as a teacher."""

import os
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

from hetnet.errors import InputError
from hetnet.teachers.base import Reply, Request, Teacher
from hetnet.teachers.identity import digest

if TYPE_CHECKING:
    from hetnet.teachers.small_model import SmallModel
    from hetnet.text.hub import Source

DEFAULT_TEACHER = "HuggingFaceTB/SmolLM2-1.7B-Instruct"
PROMPTS = 1  # the version of `small_model.py`'s prompts. Raising it retires the journal's answers.


class LocalTeacher(Teacher):
    """An instruction-tuned model that runs through transformers, with no key or server. It loads at the first request.

    Args:
        model: Its name on the Hugging Face hub, or its folder.
        device: `auto`, `cpu`, `cuda` or `cuda:N`.
        precision: `auto`, `float32`, `bfloat16`, `float16` or `int8`.
    """

    batch_size = 16

    def __init__(
        self, model: str | os.PathLike[str] = DEFAULT_TEACHER, *, device: Any = "auto", precision: str = "auto"
    ) -> None:
        self.model, self.device, self.precision = os.path.expanduser(model), device, precision
        is_path = self.model.startswith(".") or os.path.isabs(self.model) or os.path.isfile(self.model)
        if is_path and not os.path.isfile(os.path.join(self.model, "config.json")):
            raise InputError(f"The teacher {self.model!r} isn't a folder that holds a transformers model.")
        self._classes: Mapping[str, str] = {}
        self._loaded: SmallModel | None = None

    @property
    def destination(self) -> str:
        return f"{self.model} on this machine"

    @property
    def identity(self) -> str:
        return digest("local", self._source.revision, self.precision, PROMPTS)

    def prepare(self, classes: Mapping[str, str]) -> None:
        self._classes = classes

    def reply(self, request: Request) -> Reply:
        return next(iter(self.replies([request])))

    def replies(self, requests: Sequence[Request]) -> Iterable[Reply]:
        from hetnet.runtime import pick_device
        from hetnet.teachers.chat import Chat
        from hetnet.teachers.small_model import SmallModel

        model = self._loaded = self._loaded or SmallModel(Chat(self._source, pick_device(self.device), self.precision))
        if requests[0]["ask"] == "label":
            return (model.label(request, self._classes) for request in requests)
        return model.describe(requests) if requests[0]["ask"] == "describe" else model.name(requests)

    def close(self) -> None:
        self._loaded = None

    @cached_property
    def _source(self) -> "Source":
        from hetnet.text.hub import obtain

        return obtain(self.model, kind="causal-LM")
