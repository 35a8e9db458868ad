"""Run parts of a transformers model on their own: its lower layers, its upper layers or its masked-LM head.

Splitting the layers is behind a version check. The head only needs `base_model_prefix` and `inputs_embeds`, which
transformers keeps within the major version that hetnet requires.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from hetnet.internals.precision import shallow_clone
from hetnet.versions import is_tested

SPLITTABLE = ("bert", "camembert", "distilbert", "roberta", "xlm-roberta")  # only embeddings and a stack of layers


class PassThrough(nn.Module):
    """Stands in for a model's embeddings or its whole body, and hands on `inputs_embeds` in the given form."""

    def __init__(self, form: Callable[[Tensor], Any] = lambda states: states) -> None:
        super().__init__()
        self.form = form

    def forward(self, *positional: Any, inputs_embeds: Tensor | None = None, **_: Any) -> Any:
        return self.form(positional[1] if inputs_embeds is None else inputs_embeds)


def layer_stack(body: Any) -> Any:
    """The list of a model's layers; None if it has none, as when they share their weights."""
    depth = body.config.num_hidden_layers
    return next((part for part in body.modules() if isinstance(part, nn.ModuleList) and len(part) == depth), None)


def can_split(config: Any, layers: int) -> bool:
    """Whether the top `layers` of such a model can run apart from the layers below them."""
    return config.model_type in SPLITTABLE and 0 < layers < config.num_hidden_layers and is_tested("transformers")


def keep_layers(body: Any, start: int, stop: int | None = None) -> None:
    """Drop the other layers in place. Without its first layer, the model takes hidden states as `inputs_embeds`."""
    stack = layer_stack(body)
    del stack[len(stack) if stop is None else stop :], stack[:start]
    if start:
        body.embeddings = PassThrough()


def masked_lm_head(whole: Any, device: torch.device, dtype: torch.dtype, int8: bool) -> Any:
    """A copy of a masked language model that skips its body, and takes the last hidden states as `inputs_embeds`."""
    from transformers.modeling_outputs import BaseModelOutputWithPoolingAndCrossAttentions

    model, body = shallow_clone(whole), PassThrough(BaseModelOutputWithPoolingAndCrossAttentions)
    if hasattr(model.base_model, "embeddings"):  # Some heads read the embeddings.
        body.embeddings = model.base_model.embeddings
    setattr(model, model.base_model_prefix, body)
    output = model.to(device, dtype).get_output_embeddings()
    if int8 and isinstance(output, nn.Linear):
        from hetnet.internals.int8 import Int8Dense

        model.set_submodule(next(name for name, part in model.named_modules() if part is output), Int8Dense(output))
    return model


def takes_plain_tokens(module: Any) -> bool:
    """Whether a sentence-transformers input module only tokenises and pads. Call it within `fast_path`."""
    tokenizer = getattr(module, "tokenizer", None)
    return (
        type(module).__name__ == "Transformer"
        and list(module.modality_config) == ["text"]
        and not (module.processing_kwargs or module.query_length or module.document_length)
        and getattr(tokenizer, "is_fast", False)
        and tokenizer is not None
        and tokenizer.pad_token_id is not None
        and tokenizer.padding_side == tokenizer.truncation_side == "right"
    )
