"""BERT's layer stack with 8-bit matrix products, for x86 processors without bfloat16."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from hetnet.kernels import quantised as kernels

# These architectures have the same layers; they differ only in their embeddings.
BERT_FAMILY = {"bert", "camembert", "electra", "roberta", "xlm-roberta"}


class Int8Linear:
    """One or several `nn.Linear` over the same input, as a single 8-bit product."""

    def __init__(self, *parts: nn.Linear) -> None:
        weight = torch.cat([part.weight.detach() for part in parts])
        # Without VNNI, x86 adds each two neighbouring products in 16 bits. With codes up to 255,
        # that sum can't saturate while two weights of one sign add up to 128 at most.
        first, second = weight[:, 0::2], weight[:, 1::2]
        reach = torch.maximum(weight.abs().amax(1), (first + second).abs().amax(1))
        self.scale = reach.clamp_min(1e-12) / 127
        codes = (weight / self.scale[:, None]).round()
        self.zero = torch.zeros(len(weight), dtype=torch.long)
        self.packed = torch.ops.onednn.qlinear_prepack(codes.to(torch.int8), None)
        bias = torch.cat([part.bias.detach() for part in parts])
        self.affine = torch.stack([codes.sum(1) * self.scale, bias]).numpy()

    def __call__(self, codes: kernels.Codes) -> kernels.Floats:
        product = torch.ops.onednn.qlinear_pointwise(
            torch.from_numpy(codes), 1.0, 0, self.packed, self.scale, self.zero,
            None, 1.0, 0, torch.float32, "none", [], "",
        )  # fmt: skip
        return product.numpy()


class Int8Layer:
    """Self-attention and feed-forward over unpadded tokens."""

    def __init__(self, layer: Any) -> None:
        attention = layer.attention.self
        self.heads = attention.num_attention_heads
        self.project = Int8Linear(attention.query, attention.key, attention.value)
        self.mix = Int8Linear(layer.attention.output.dense)
        self.widen = Int8Linear(layer.intermediate.dense)
        self.narrow = Int8Linear(layer.output.dense)
        self.eps = layer.output.LayerNorm.eps
        self.norms = [
            torch.stack([norm.weight, norm.bias]).detach().numpy()
            for norm in (layer.attention.output.LayerNorm, layer.output.LayerNorm)
        ]

    def __call__(
        self,
        hidden: kernels.Floats,
        codes: kernels.Codes,
        grid: kernels.Floats,
        runs: Sequence[tuple[int, int]],
    ) -> None:
        """Update `hidden` and its codes in place. A run is (length, count) of equally long texts."""
        projected = self.project(codes)
        kernels.restore(projected, grid, self.project.affine)
        start = 0
        for length, count in runs:
            rows = slice(start, start := start + length * count)
            qkv = torch.from_numpy(projected[rows]).view(count, length, 3, self.heads, -1)
            attended = F.scaled_dot_product_attention(*qkv.permute(2, 0, 3, 1, 4))
            attended = attended.transpose(1, 2).reshape(length * count, -1).contiguous()
            kernels.quantise(attended.numpy(), codes[rows], grid[rows])
        kernels.restore_add_norm_quantise(
            self.mix(codes), grid, self.mix.affine, hidden, self.norms[0], self.eps, codes
        )
        wide = self.widen(codes)
        wide_codes = np.empty(wide.shape, np.uint8)
        kernels.restore_gelu_quantise(wide, grid, self.widen.affine, wide_codes)
        kernels.restore_add_norm_quantise(
            self.narrow(wide_codes), grid, self.narrow.affine, hidden, self.norms[1], self.eps, codes
        )


class Int8Stack(nn.Module):
    """Stands in for all the layers of a transformers encoder."""

    def __init__(self, layers: nn.ModuleList) -> None:
        super().__init__()
        self.layers = [Int8Layer(layer) for layer in layers]

    def forward(self, states: Tensor, attention_mask: Tensor | None, *_: Any, **__: Any) -> Tensor:
        # transformers passes SDPA's boolean mask, [batch, 1, length, length], or None if unpadded.
        real = torch.ones(states.shape[:2], dtype=torch.bool)
        if attention_mask is not None:
            real = attention_mask[:, 0, 0]
        lengths, counts = real.sum(1).unique_consecutive(return_counts=True)
        runs = list(zip(lengths.tolist(), counts.tolist(), strict=True))
        hidden = states[real].numpy()
        codes, grid = np.empty(hidden.shape, np.uint8), np.empty((len(hidden), 2), np.float32)
        kernels.quantise(hidden, codes, grid)
        for layer in self.layers:
            layer(hidden, codes, grid, runs)
        return states.index_put((real,), torch.from_numpy(hidden))


def quantise_layers(model: nn.Module) -> bool:
    """Swap 8-bit layers into the BERT-family encoders inside `model`; False if it has none."""
    encoders: list[Any] = [module for module in model.modules() if _is_bert_encoder(module)]
    for encoder in encoders:
        encoder.layer = nn.ModuleList([Int8Stack(encoder.layer)])
    return bool(encoders)


def _is_bert_encoder(module: nn.Module) -> bool:
    config = getattr(module, "config", None)
    return (
        config is not None
        and isinstance(getattr(module, "layer", None), nn.ModuleList)
        and config.model_type in BERT_FAMILY
        and config.hidden_act == "gelu"
        and config._attn_implementation == "sdpa"
        and not (config.is_decoder or config.output_hidden_states)
    )
