"""A GRU over sequences of any lengths, with nothing computed for padding."""

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import PackedSequence


def gru_states(gru: nn.GRU, inputs: Tensor, group: Tensor, size: int) -> Tensor:
    """A state for each input. The inputs of `size` sequences follow each other, and `group` tells whose each is."""
    lengths = group.bincount(minlength=size)
    place = torch.arange(len(group), device=group.device) - (lengths.cumsum(0) - lengths)[group]
    rank, sizes = lengths.argsort(descending=True, stable=True).argsort()[group], place.bincount()
    starts = sizes.cumsum(0) - sizes  # of the steps in a packed sequence
    slot = starts[place] + rank
    if inputs.is_cuda:
        return gru(PackedSequence(inputs.index_select(0, slot.argsort()), sizes.cpu()))[0].data.index_select(0, slot)
    slots = [slot, starts[lengths[group] - 1 - place] + rank][: 1 + gru.bidirectional]
    states = _stepwise(gru, torch.stack([inputs.index_select(0, own.argsort()) for own in slots]), sizes.tolist())
    return torch.cat([way.index_select(0, own) for way, own in zip(states, slots, strict=True)], 1)


def _stepwise(gru: nn.GRU, packed: Tensor, sizes: list[int]) -> Tensor:
    """All directions at once. On a CPU, torch's own backward pass fills a whole sequence's gradient at every step."""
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
