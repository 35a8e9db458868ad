"""Load an instruction-tuned model in the fastest accurate arithmetic, and put text into its chat format."""

import re
from functools import cache
from typing import Any

import torch
from torch import Tensor

from hetnet.errors import TeacherError
from hetnet.internals.precision import PROBE, candidates
from hetnet.teachers.decoder import Decoder
from hetnet.text.hub import Source, load_model
from hetnet.versions import fast_path

MESSAGE = "<<message>>"
LARGEST_DIVERGENCE = 0.1  # nats a token, between the predictions in 8 bits and the exact ones
ELSEWHERE = "Choose another model, or run this one on a server and name it as openai:MODEL@URL."


class Chat:
    """A model with its tokenizer. A prompt is `opening`, the user's message, `turn`, and the start of the answer."""

    def __init__(self, source: Source, device: torch.device, precision: str) -> None:
        model, self.tokenizer = load_model(source.name, source.revision, "causal-LM")
        if not self.tokenizer.chat_template:
            raise TeacherError("It has no chat template. Choose an instruction-tuned model.")
        config = model.config.get_text_config()
        attends = set(getattr(config, "layer_types", None) or ()) <= {"full_attention", "sliding_attention"}
        if not attends or not model._supports_attention_backend:
            raise TeacherError(f"Its layers aren't those of a plain transformer. {ELSEWHERE}")
        template = self.tokenizer.apply_chat_template(
            [{"role": "user", "content": MESSAGE}], tokenize=False, add_generation_prompt=True, enable_thinking=False
        )
        self.opening, self.turn = (
            self.tokenizer.encode(part, add_special_tokens=False) for part in template.split(MESSAGE)
        )
        self.precision = "float32"
        choices = candidates(precision, device)
        if choices[0] == "int8":
            with fast_path(f"Running {source.name} in int8", "float32"):
                if self._quantise(model) <= LARGEST_DIVERGENCE or precision == "int8":
                    self.precision = "int8"
            if self.precision != "int8":
                model, _ = load_model(source.name, source.revision, "causal-LM")
        else:  # These models are trained in bfloat16, and some overflow in float16.
            old = device.type == "cuda" and torch.cuda.get_device_capability(device)[0] < 8
            self.precision = "bfloat16" if "bfloat16" in choices and not old else choices[0]
        if self.precision != "int8":
            for weight in model.parameters():  # The frequencies of the positions are buffers, and stay exact.
                weight.data = weight.data.to(device, getattr(torch, self.precision))
        self.decoder = Decoder(model.to(device))
        self.marked = cache(self._marked)

    def encode(self, text: str) -> list[int]:
        """The tokens of plain text. Whatever in it spells a special token stays text."""
        text = text.encode(errors="replace").decode()
        tokens: list[int] = self.tokenizer.encode(text, add_special_tokens=False, split_special_tokens=True)
        return tokens

    def decode(self, tokens: list[int]) -> str:
        return str(self.tokenizer.decode(tokens, skip_special_tokens=True))

    def cut(self, text: str, length: int) -> str:
        """The first tokens of a text, on one line."""
        return self.decode(self.encode(" ".join(text[: 20 * length].split()))[:length])

    def _marked(self, pattern: str) -> Tensor:
        """Which tokens match a pattern, or are special."""
        size = self.decoder.model.config.get_text_config().vocab_size
        texts = self.tokenizer.batch_decode([[token] for token in range(size)], skip_special_tokens=True)
        return torch.tensor([not text or bool(re.search(pattern, text)) for text in texts])

    @torch.inference_mode()
    def _quantise(self, model: Any) -> float:
        """Convert the model to 8 bits, and return how far that moves its predictions."""
        from hetnet.internals.int8_decoder import quantise_decoder

        quantise_decoder(model)
        tokens = torch.tensor([[*self.opening, *self.encode("\n".join(PROBE)), *self.turn]])
        exact, rough = (model(tokens, use_cache=False).logits[0].log_softmax(1) for _ in range(2))
        return float((exact.exp() * (exact - rough)).sum(1).mean())
