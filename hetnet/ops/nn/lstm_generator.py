"""WeSHClass's generator of word sequences: a small LSTM language model of the corpus."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from hetnet.ops.nn.cnn_han import initialised
from hetnet.runtime import progress

COMMON = 10_000  # words that the model tells apart; the rarer ones share one output
UNITS, LAYERS, BATCH = 100, 2, 64


class LanguageModel(nn.Module):
    """Predicts the next word from frozen word vectors, which are sorted by falling count."""

    def __init__(self, dim: int, words: int) -> None:
        super().__init__()
        self.lstm = nn.LSTM(dim, UNITS, LAYERS, batch_first=True)
        self.output = nn.Linear(UNITS, min(words, COMMON + 1))


def train_language_model(
    vectors: Tensor, stream: Tensor, span: int, steps: int, generator: torch.Generator
) -> LanguageModel:
    """Train on random stretches of `span` words from the corpus as one stream."""
    model = initialised(lambda: LanguageModel(vectors.shape[1], len(vectors)), generator)
    optimiser = torch.optim.Adam(model.parameters(), 1e-2)
    offsets = torch.arange(span + 1, device=stream.device)
    with progress("Training the language model", steps, "step") as bar, torch.enable_grad():
        for _ in range(steps):
            starts = torch.randint(len(stream), (BATCH, 1), generator=generator, device=stream.device)
            words = stream[(starts + offsets) % len(stream)].long()
            logits = model.output(model.lstm(vectors[words[:, :-1]])[0])
            optimiser.zero_grad()
            F.cross_entropy(logits.flatten(0, 1), words[:, 1:].clamp_max(COMMON).flatten()).backward()
            optimiser.step()
            bar.update()
    return model


@torch.no_grad()
def continue_words(
    model: LanguageModel, vectors: Tensor, counts: Tensor, first: Tensor, span: int, generator: torch.Generator
) -> Tensor:
    """Sequences of `span` words that begin with `first`. The state is carried, so no prefix is read twice."""
    words, state = [first], None
    for _ in range(span - 1):
        hidden, state = model.lstm(vectors[words[-1]][:, None], state)
        below = model.output(hidden[:, 0]).softmax(1).cumsum(1)
        chance = torch.rand(len(first), 1, generator=generator, device=first.device)
        word = torch.searchsorted(below, chance * below[:, -1:])[:, 0]
        if len(counts) > COMMON:
            rare = COMMON + torch.multinomial(counts[COMMON:], len(first), replacement=True, generator=generator)
            word = word.where(word < COMMON, rare)
        words.append(word)
    return torch.stack(words, 1)
