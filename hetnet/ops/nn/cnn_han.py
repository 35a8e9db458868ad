"""The CNN and HAN text classifiers, over a frozen table of token vectors."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.utils.rnn import PackedSequence
from torch_geometric.utils import softmax

from hetnet.graph.sparse import Sparse

FILTER_WIDTHS = (2, 3, 4, 5)  # the CNN's filters span this many tokens
MAX_WIDTH = max(FILTER_WIDTHS)
MAX_SENTENCE_WORDS = 40  # the HAN splits longer sentences
GRU_UNITS = 100  # the size of the HAN's hidden states


@dataclass(frozen=True)
class Texts:
    """A batch of documents: `tokens` padded with -1, sentence ends, and vectors `z`, which may have no columns."""

    tokens: Tensor
    stops: Tensor
    z: Tensor

    def __len__(self) -> int:
        return len(self.tokens)

    @cached_property
    def lengths(self) -> Tensor:
        """The number of tokens in each row, but at least 1."""
        return (self.tokens >= 0).sum(1).clamp_min(1)

    def take(self, rows: Tensor, width: int | None = None) -> "Texts":
        """Select rows, and cut them to `width` tokens."""
        return Texts(self.tokens[rows, :width], self.stops[rows, :width], self.z[rows])

    def followed_by(self, other: "Texts") -> "Texts":
        """Concatenate two batches, padding the narrower one."""
        width = max(self.tokens.shape[1], other.tokens.shape[1])
        tokens = [F.pad(part.tokens, (0, width - part.tokens.shape[1]), value=-1) for part in (self, other)]
        stops = [F.pad(part.stops, (0, width - part.stops.shape[1])) for part in (self, other)]
        return Texts(torch.cat(tokens), torch.cat(stops), torch.cat([self.z, other.z]))


class _ConvolveAndPool(torch.autograd.Function):
    """The maximum over positions of a convolution, without convolving.

    The vectors are frozen, so each distinct token is multiplied by the filters once and a position
    is a sum of table rows. Only the winning positions have a gradient, which is a sum of rows too.
    """

    @staticmethod
    def forward(context: Any, filters: Tensor, table: Tensor, tokens: Tensor) -> Tensor:
        _, width, count = filters.shape
        ids = F.pad(tokens + 1, (0, width))  # row 0 of the table is the padding's, and is zero
        if not table.is_cuda:  # a GPU would lose more by waiting for the count than it saves
            used = torch.zeros(len(table), dtype=torch.bool).index_fill_(0, ids.flatten().long(), True)
            table, ids = table[used], (used.cumsum(0, dtype=torch.int32) - 1)[ids]
        windows = ids.unfold(1, width, 1)
        responses = _responses((table @ filters.flatten(1)).view(-1, count), windows)
        if table.is_cuda:
            pooled, where = responses.max(1)
        else:  # the CPU's pooling is vectorised over channels, and its `max` is not
            channels_last = responses[:, None].permute(0, 3, 1, 2)
            pooled, where = F.max_pool2d(channels_last, (1, windows.shape[1]), return_indices=True)
        context.save_for_backward(table, windows, where.flatten(1))
        return pooled.flatten(1)

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, None, None]:
        (gradient,), (table, windows, where) = gradients, context.saved_tensors
        width = windows.shape[2]
        winners = windows.gather(1, where[:, :, None].expand(-1, -1, width)).permute(2, 1, 0).flatten(0, 1)
        sums = F.embedding_bag(winners, table, mode="sum", per_sample_weights=gradient.T.repeat(width, 1))
        return sums.view(width, -1, table.shape[1]).permute(2, 0, 1), None, None


def _responses(projected: Tensor, windows: Tensor) -> Tensor:
    """The convolution, shaped [texts, positions, filters], as sums of the tokens' precomputed filter responses."""
    width = windows.shape[2]
    lines = windows * width + torch.arange(width, dtype=torch.int32, device=windows.device)
    return F.embedding_bag(lines.flatten(0, 1), projected, mode="sum").view(len(windows), -1, projected.shape[1])


class Cnn(nn.Module):
    """Filters of widths 2 to 5, max-pooling and a dense layer."""

    def __init__(self, dim: int, filters: int) -> None:
        super().__init__()
        self.filters = nn.Parameter(torch.empty(dim, MAX_WIDTH, len(FILTER_WIDTHS) * filters))
        self.bias = nn.Parameter(torch.empty(len(FILTER_WIDTHS) * filters))
        self.dense = nn.Linear(len(FILTER_WIDTHS) * filters, filters)
        self.size = filters

    def project(self, table: Tensor) -> Tensor:
        """Multiply every token's vector by every filter once, for use in all batches at inference."""
        return (table @ (self.filters * self._mask).flatten(1)).view(-1, len(self.bias))

    @cached_property
    def _mask(self) -> Tensor:
        """All filters are stored at the greatest width. This marks the positions that each one really has."""
        widths = torch.tensor(FILTER_WIDTHS, device=self.bias.device).repeat_interleave(self.size)
        return (torch.arange(MAX_WIDTH, device=widths.device)[:, None] < widths).float()

    def forward(self, table: Tensor, texts: Texts, projected: Tensor | None = None) -> Tensor:
        if projected is None:
            pooled = _ConvolveAndPool.apply(self.filters * self._mask, table, texts.tokens)
        else:
            pooled = _responses(projected, F.pad(texts.tokens + 1, (0, MAX_WIDTH)).unfold(1, MAX_WIDTH, 1)).amax(1)
        return self.dense((pooled + self.bias).relu()).relu()


class _Attend(nn.Module):
    """A GRU, and the mean of its states weighted by attention. Nothing is computed for padding."""

    def __init__(self, dim: int, both_ways: bool) -> None:
        super().__init__()
        self.gru = nn.GRU(dim, GRU_UNITS, bidirectional=both_ways)
        self.project = nn.Linear(GRU_UNITS * (1 + both_ways), GRU_UNITS)
        self.attend = nn.Sequential(nn.Linear(GRU_UNITS, GRU_UNITS), nn.Tanh(), nn.Linear(GRU_UNITS, 1, bias=False))

    def forward(self, inputs: Tensor, group: Tensor, size: int) -> Tensor:
        """Encode `size` sequences whose inputs are concatenated; `group` is each input's sequence."""
        states = self.project(gru_states(self.gru, inputs, group, size))
        weights = softmax(self.attend(states)[:, 0], group, num_nodes=size)
        return Sparse(group, torch.arange(len(group), device=group.device), weights, (size, len(group))) @ states


class Han(nn.Module):
    """A hierarchical attention network (Yang et al., 2016): attention over words, and then over sentences."""

    def __init__(self, dim: int, both_ways: bool = False) -> None:
        super().__init__()
        self.words, self.sentences, self.size = _Attend(dim, both_ways), _Attend(GRU_UNITS, both_ways), GRU_UNITS

    def forward(self, table: Tensor, texts: Texts) -> Tensor:
        real = texts.tokens >= 0
        empty = ~real.any(1)
        real[:, 0] |= empty  # an empty document is one sentence, whose vector is zero
        place = torch.arange(real.shape[1], device=real.device)
        begins = F.pad(texts.stops[:, :-1], (1, 0), value=True)
        begins = (place - (place * begins).cummax(1).values) % MAX_SENTENCE_WORDS == 0
        _, sentence, lengths = begins.flatten().cumsum(0)[real.flatten()].unique_consecutive(True, True)
        doc = real.nonzero()[lengths.cumsum(0) - 1, 0]
        vectors = self.words(F.embedding(texts.tokens[real] + 1, table), sentence, len(doc))
        return self.sentences(vectors * ~empty[doc, None], doc, len(real))


class Classifier(nn.Module):
    """A CNN or HAN and a linear output layer, which also reads the document's own vector."""

    def __init__(self, kind: str, dim: int, filters: int, side: int, classes: int) -> None:
        super().__init__()
        self.body = Cnn(dim, filters) if kind == "cnn" else Han(dim, both_ways=kind == "bihan")
        self.output = nn.Linear(self.body.size + side, classes)

    def forward(self, table: Tensor, texts: Texts, *projected: Tensor) -> Tensor:
        return self.output(torch.cat([self.body(table, texts, *projected), texts.z], 1))


def initialised[Module: nn.Module](build: Callable[[], Module], generator: torch.Generator) -> Module:
    """Build a module on the generator's device, with weights from that generator and not the global one."""
    with torch.device("meta"):
        module = build()
    module.to_empty(device=generator.device)
    for name, weight in module.named_parameters():
        if weight.dim() == 1 or name == "output.weight":
            nn.init.zeros_(weight)
        elif name.endswith("filters"):
            nn.init.uniform_(weight, -0.01, 0.01, generator)
        else:
            nn.init.xavier_uniform_(weight, generator=generator)
    return module


def gru_states(gru: nn.GRU, inputs: Tensor, group: Tensor, size: int) -> Tensor:
    """Run a GRU over `size` concatenated sequences, where `group` is each input's sequence. Return every state."""
    lengths = group.bincount(minlength=size)
    place = torch.arange(len(group), device=group.device) - (lengths.cumsum(0) - lengths)[group]
    rank, sizes = lengths.argsort(descending=True, stable=True).argsort()[group], place.bincount()
    starts = sizes.cumsum(0) - sizes  # where each time step begins in a packed sequence
    slot = starts[place] + rank
    if inputs.is_cuda:
        return gru(PackedSequence(inputs.index_select(0, slot.argsort()), sizes.cpu()))[0].data.index_select(0, slot)
    slots = [slot, starts[lengths[group] - 1 - place] + rank][: 1 + gru.bidirectional]
    states = _stepwise(gru, torch.stack([inputs.index_select(0, own.argsort()) for own in slots]), sizes.tolist())
    return torch.cat([way.index_select(0, own) for way, own in zip(states, slots, strict=True)], 1)


def _stepwise(gru: nn.GRU, packed: Tensor, sizes: list[int]) -> Tensor:
    """Run a GRU's directions together. On a CPU, torch's own backward pass is quadratic in the length."""
    weight, recurrent, bias, recurrent_bias = (torch.stack(part) for part in zip(*gru.all_weights, strict=True))
    units, recurrent = gru.hidden_size, recurrent.mT.contiguous()
    states = [packed.new_zeros(len(packed), sizes[0], units)]
    for step in torch.baddbmm(bias[:, None], packed, weight.mT).split(sizes, 1):
        state = states[-1][:, : step.shape[1]]
        gates, new = step.split([2 * units, units], 2)
        own_gates, own_new = torch.baddbmm(recurrent_bias[:, None], state, recurrent).split([2 * units, units], 2)
        reset, keep = (gates + own_gates).sigmoid_().chunk(2, 2)
        states.append(torch.addcmul(new, reset, own_new).tanh_().lerp(state, keep))
    return torch.cat(states[1:], 1)
