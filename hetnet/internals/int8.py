"""BERT-like layers with 8-bit matrix products, for x86 processors without bfloat16.

They use oneDNN's private operators and transformers' module names. `precision.fastest` runs them on a few texts first,
and falls back to float32 if they fail.
"""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from hetnet.internals.bert import ATTENTION, REST, Bert, Layer
from hetnet.kernels import int8 as kernels

_BERT = f"{ATTENTION} {REST}"
# Where each architecture keeps a layer's projections and norms, in the order of `ATTENTION` and `REST`.
LAYOUTS = {
    **dict.fromkeys(("bert", "camembert", "electra", "roberta", "xlm-roberta"), _BERT),
    "deberta-v2": f"attention.self.query_proj attention.self.key_proj attention.self.value_proj {REST}",
    "distilbert": "attention.q_lin attention.k_lin attention.v_lin attention.out_lin ffn.lin1 ffn.lin2 "
    "sa_layer_norm output_layer_norm",
    "mpnet": "attention.attn.q attention.attn.k attention.attn.v attention.attn.o intermediate.dense output.dense "
    "attention.LayerNorm output.LayerNorm",
}


class Int8Linear:
    """One or several `nn.Linear` over the same input, as a single 8-bit product."""

    def __init__(self, *parts: Any) -> None:
        codes, self.scale, sums = map(
            torch.cat, zip(*(_weight_codes(part.weight.detach()) for part in parts), strict=True)
        )
        self.zero = torch.zeros(len(codes), dtype=torch.long)
        self.packed = torch.ops.onednn.qlinear_prepack(codes, None)
        bias = torch.cat([part.bias.detach() for part in parts])
        self.affine = torch.stack([sums * self.scale, bias]).numpy()

    def __call__(self, codes: kernels.Codes) -> kernels.Floats:
        product = torch.ops.onednn.qlinear_pointwise(
            torch.from_numpy(codes), 1.0, 0, self.packed, self.scale, self.zero,
            None, 1.0, 0, torch.float32, "none", [], "",
        )  # fmt: skip
        return product.numpy()


class Int8Dense(nn.Module):
    """An 8-bit replacement for one `nn.Linear`, which may be given in blocks of rows."""

    def __init__(self, *parts: Any) -> None:
        super().__init__()
        self.linear = Int8Linear(*parts)

    def forward(self, inputs: Tensor) -> Tensor:
        codes, grid = _quantised(inputs.flatten(0, -2).contiguous().numpy())
        product = self.linear(codes)
        kernels.restore(product, grid, self.linear.affine)
        return torch.from_numpy(product).view(*inputs.shape[:-1], -1)


class Int8Layer:
    """Self-attention and feed-forward over unpadded tokens. DeBERTa's also attends to `distances`."""

    def __init__(self, layer: nn.Module, config: Any, distances: Tensor | None) -> None:
        parts: list[Any] = (
            list(layer.children())
            if isinstance(layer, Layer)  # whose query, key and value are one already
            else [layer.get_submodule(path) for path in LAYOUTS[config.model_type].split()]
        )
        self.heads = config.num_attention_heads
        self.qkv = Int8Linear(*parts[:-5])
        self.attention_out, self.ffn_in, self.ffn_out = map(Int8Linear, parts[-5:-2])
        self.eps = parts[-1].eps
        self.norms = [torch.stack([norm.weight, norm.bias]).detach().numpy() for norm in parts[-2:]]
        self.distances = None
        if distances is not None:  # as queries and as keys, each shaped [heads, size, distances]
            self.distances = [
                part(distances).detach().view(len(distances), self.heads, -1).permute(1, 2, 0) for part in parts[:2]
            ]

    def __call__(
        self,
        hidden: kernels.Floats,
        codes: kernels.Codes,
        grid: kernels.Floats,
        runs: Sequence[tuple[int, int]],
        positions: Tensor | None,
    ) -> None:
        """Update `hidden` and its codes in place.

        A run is (length, count) of equally long texts. For each pair of tokens, `positions` holds
        DeBERTa's bucket of their distance, or the bias that MPNet adds in each head.
        """
        projected = self.qkv(codes)
        kernels.restore(projected, grid, self.qkv.affine)
        start = 0
        for length, count in runs:
            rows = slice(start, start := start + length * count)
            qkv = torch.from_numpy(projected[rows]).view(count, length, 3, self.heads, -1)
            attended = self._attend(qkv.permute(2, 0, 3, 1, 4), positions)
            attended = attended.transpose(1, 2).reshape(length * count, -1).contiguous()
            kernels.quantise(attended.numpy(), codes[rows], grid[rows])
        kernels.restore_add_norm_quantise(
            self.attention_out(codes), grid, self.attention_out.affine, hidden, self.norms[0], self.eps, codes
        )
        wide = self.ffn_in(codes)
        wide_codes = np.empty(wide.shape, np.uint8)
        kernels.restore_gelu_quantise(wide, grid, self.ffn_in.affine, wide_codes)
        kernels.restore_add_norm_quantise(
            self.ffn_out(wide_codes), grid, self.ffn_out.affine, hidden, self.norms[1], self.eps, codes
        )

    def _attend(self, qkv: Tensor, positions: Tensor | None) -> Tensor:
        query, key, value = qkv
        count, heads, length, size = query.shape
        if positions is None:
            return F.scaled_dot_product_attention(query, key, value)
        if self.distances is None:
            return F.scaled_dot_product_attention(query, key, value, positions[None, :, :length, :length])
        span = self.distances[0].shape[2]
        index = (positions[:length, :length] + span // 2).clamp(0, span - 1)
        first, last = int(index[0, -1]), int(index[-1, 0])  # a short text needs few of the distances
        as_query, as_key = (table[:, :, first : last + 1] for table in self.distances)
        index = (index - first).expand(count, heads, -1, -1)
        scale = (3 * size) ** -0.5
        bias = (query @ as_key).gather(3, index) + (key @ as_query).gather(3, index.mT).mT
        return F.scaled_dot_product_attention(query, key, value, bias.mul_(scale), scale=scale)


class Int8Stack(nn.Module):
    """An 8-bit replacement for consecutive layers of a transformers encoder."""

    def __init__(self, layers: Iterable[nn.Module], config: Any, distances: Tensor | None) -> None:
        super().__init__()
        self.layers = [Int8Layer(layer, config, distances) for layer in layers]
        self.biased = config.model_type == "mpnet"

    def forward(
        self, states: Tensor, attention_mask: Tensor | None, *more: Any, relative_pos: Tensor | None = None, **_: Any
    ) -> Tensor | tuple[Tensor, None]:
        # transformers passes a mask shaped [batch, 1, length, length], or None if nothing is padded.
        real = torch.ones(states.shape[:2], dtype=torch.bool)
        if attention_mask is not None:
            real = attention_mask[:, 0, 0] == 0 if self.biased else attention_mask[:, 0, 0].bool()
        positions = more[0] if self.biased else relative_pos
        lengths, counts = real.sum(1).unique_consecutive(return_counts=True)
        runs = list(zip(lengths.tolist(), counts.tolist(), strict=True))
        hidden = states[real].numpy()
        codes, grid = _quantised(hidden)
        for layer in self.layers:
            layer(hidden, codes, grid, runs, None if positions is None else positions[0])
        states = states.index_put((real,), torch.from_numpy(hidden))
        return states if positions is None else (states, None)  # DeBERTa's and MPNet's layers return a pair


def quantise_layers(model: nn.Module, spare: int = 0) -> bool:
    """Swap 8-bit layers, but for the last `spare`, into the encoders inside `model`; False if it has none."""
    if isinstance(model, Bert):
        model.int8 = Int8Stack(model.layers, model.config, None)
        model.layers = nn.ModuleList()
        return True
    bodies: list[Any] = [module for module in model.modules() if _has_known_layers(module)]
    for body in bodies:
        stack = body.transformer if body.config.model_type == "distilbert" else body.encoder
        distances = stack.get_rel_embedding() if body.config.model_type == "deberta-v2" else None
        if (count := len(stack.layer) - spare) > 0:
            stack.layer = nn.ModuleList([Int8Stack(stack.layer[:count], body.config, distances), *stack.layer[count:]])
    return bool(bodies)


def _has_known_layers(module: nn.Module) -> bool:
    if getattr(module, "base_model", None) is not module:
        return False
    config: Any = module.config
    options = config.to_dict()
    if config.model_type == "deberta-v2":  # as version 3 is set up
        usual = config.relative_attention and options.get("share_att_key") and not options.get("conv_kernel_size")
        usual = usual and set(config.pos_att_type or ()) == {"c2p", "p2c"}
    else:
        usual = config._attn_implementation == ("eager" if config.model_type == "mpnet" else "sdpa")
    return bool(
        usual
        and config.model_type in LAYOUTS
        and options.get("hidden_act", options.get("activation")) == "gelu"
        and not (options.get("is_decoder") or config.output_hidden_states)
    )


def _weight_codes(weight: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The codes, and each row's scale and sum of codes."""
    # Without VNNI, x86 adds each two neighbouring products in 16 bits. With codes up to 255,
    # that sum can't saturate while two weights of one sign add up to 128 at most.
    first, second = weight[:, 0::2], weight[:, 1::2]
    largest = torch.maximum(weight.abs().amax(1), (first + second).abs().amax(1))
    scale = largest.clamp_min(1e-12) / 127
    codes = (weight / scale[:, None]).round()
    return codes.to(torch.int8), scale, codes.sum(1)


def _quantised(values: kernels.Floats) -> tuple[kernels.Codes, kernels.Floats]:
    codes, grid = np.empty(values.shape, np.uint8), np.empty((len(values), 2), np.float32)
    kernels.quantise(values, codes, grid)
    return codes, grid
