"""8-bit matrix products for a generative transformer, whose activations have a few very large features.

Those features stay in float32, as in LLM.int8(), and the range of the others is shared with the weights, as in
SmoothQuant. Each layer is converted at its first call, so the whole model never lies in memory in float32.
"""

from types import SimpleNamespace
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from hetnet.internals.int8 import Int8Dense

OUTLIER_SHARE = 1 / 64
BLOCK = 1 << 18  # weights that are converted together, so that they stay in the processor's cache


class CalibratedLinear(nn.Module):
    """A replacement for `nn.Linear`. Its first call is exact, and shows it the range of each input feature."""

    def __init__(self, linear: nn.Linear) -> None:
        super().__init__()
        self.pending = [linear]  # In a list, it isn't cast with the rest of the model.

    def forward(self, inputs: Tensor) -> Tensor:
        if self.pending:
            return self._convert(self.pending.pop(), inputs)
        outputs = self.dense(inputs * self.shrink)
        outputs.flatten(0, -2).addmm_(inputs.flatten(0, -2)[:, self.outliers], self.exact)
        return outputs

    def _convert(self, linear: nn.Linear, inputs: Tensor) -> Tensor:
        sizes = inputs.flatten(0, -2).abs().amax(0)
        self.outliers = sizes.topk(int(len(sizes) * OUTLIER_SHARE)).indices
        self.exact = linear.weight[:, self.outliers].T.float().contiguous()
        # A feature that is quiet on this text may not be on the next.
        stretch = sizes.clamp_min(sizes.median()).clamp_min(1e-6).sqrt()
        self.shrink = (1 / stretch).index_fill(0, self.outliers, 0)
        stretch[self.outliers] = 0
        biases = torch.zeros(linear.out_features) if linear.bias is None else linear.bias.float()
        rows, outputs, blocks = max(BLOCK // len(sizes), 1), [], []
        for stored, bias in zip(linear.weight.split(rows), biases.split(rows), strict=True):
            weight = stored.to(torch.float32, copy=True)
            outputs.append(F.linear(inputs, weight, bias))
            blocks.append(SimpleNamespace(weight=weight.mul_(stretch), bias=bias))
        self.dense = Int8Dense(*blocks)
        return torch.cat(outputs, -1)


def quantise_decoder(model: Any) -> None:
    """Swap in 8-bit layers, but for the output layer, and cast the rest to float32. A typical text must run next."""
    for module in list(model.base_model.modules()):
        for name, child in module.named_children():
            if type(child) is nn.Linear:
                setattr(module, name, CalibratedLinear(child))
    model.float()
