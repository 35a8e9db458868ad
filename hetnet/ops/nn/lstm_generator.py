"""WeSHClass's generator of word sequences: a small LSTM language model of the corpus."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from hetnet.ops.nn.cnn_han import initialised
from hetnet.runtime import progress

TOP_WORDS = 10_000  # the model predicts this many frequent words; the rarer ones share one output
LSTM_UNITS, LSTM_LAYERS, BATCH_SIZE = 100, 2, 64


class LanguageModel(nn.Module):
    """Predicts the next word from frozen word vectors, which are sorted by falling count."""

    def __init__(self, dim: int, words: int) -> None:
        super().__init__()
        self.lstm = nn.LSTM(dim, LSTM_UNITS, LSTM_LAYERS, batch_first=True)
        self.output = nn.Linear(LSTM_UNITS, min(words, TOP_WORDS + 1))


def train_language_model(
    vectors: Tensor, stream: Tensor, span: int, steps: int, generator: torch.Generator
) -> LanguageModel:
    """Train a language model on random windows of `span` words from the concatenated corpus."""
    model = initialised(lambda: LanguageModel(vectors.shape[1], len(vectors)), generator)
    optimiser = torch.optim.Adam(model.parameters(), 1e-2)
    offsets = torch.arange(span + 1, device=stream.device)
    with progress("Training the language model", steps, "step") as bar, torch.enable_grad():
        for _ in range(steps):
            starts = torch.randint(len(stream), (BATCH_SIZE, 1), generator=generator, device=stream.device)
            words = stream[(starts + offsets) % len(stream)].long()
            logits = model.output(model.lstm(vectors[words[:, :-1]])[0])
            optimiser.zero_grad()
            F.cross_entropy(logits.flatten(0, 1), words[:, 1:].clamp_max(TOP_WORDS).flatten()).backward()
            optimiser.step()
            bar.update()
    return model


@torch.no_grad()
def continue_words(
    model: LanguageModel, vectors: Tensor, counts: Tensor, first: Tensor, span: int, generator: torch.Generator
) -> Tensor:
    """Sample sequences of `span` words that begin with the words `first`."""
    words, state = [first], None
    for _ in range(span - 1):
        hidden, state = model.lstm(vectors[words[-1]][:, None], state)
        below = model.output(hidden[:, 0]).softmax(1).cumsum(1)
        chance = torch.rand(len(first), 1, generator=generator, device=first.device)
        word = torch.searchsorted(below, chance * below[:, -1:])[:, 0]
        if len(counts) > TOP_WORDS:
            rare = TOP_WORDS + torch.multinomial(counts[TOP_WORDS:], len(first), replacement=True, generator=generator)
            word = word.where(word < TOP_WORDS, rare)
        words.append(word)
    return torch.stack(words, 1)
