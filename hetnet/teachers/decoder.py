"""Run a generative model on many continuations of one prefix, which is computed once.

All continuations lie in one sequence, and a mask lets each token see only its own ancestors. So nothing is padded, and
the prefix's keys and values are never copied.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from inspect import signature
from typing import Any

import torch
from torch import Tensor

from hetnet.errors import TeacherError
from hetnet.internals.growing_cache import GrowingCache

Tokens = Sequence[int]

TOKENS_AT_ONCE = 512
TOP_TOKENS, TEMPERATURE = 40, 0.7  # of sampling
REPEAT_PENALTY = 2.0  # off the logit of a word that a list already has, for each time


@dataclass(frozen=True)
class Writing:
    """A text to generate after the prefix and `prompt`.

    It ends after `length` tokens, or before a token that `ends` marks. It is sampled if it has a seed. Tokens that
    `varied` marks are discouraged from repeating.
    """

    prompt: Tokens
    length: int
    ends: Tensor
    varied: Tensor | None = None
    seed: int | None = None


class Decoder:
    """A causal language model, and the keys and values of the last prefix."""

    def __init__(self, model: Any) -> None:
        self.model, self.cache = model, GrowingCache()
        # transformers is renaming this argument.
        self.cache_argument = "cache" if "cache" in signature(model.forward).parameters else "past_key_values"
        self.prefix: list[int] = []
        self.lines: list[list[int]] = []  # For each later token in the cache, its ancestors there and itself.
        self.context: int = getattr(model.config.get_text_config(), "max_position_embeddings", 1 << 30)

    @torch.inference_mode()
    def start(self, prefix: Tokens) -> None:
        """Forget all continuations, and compute the prefix unless it is the last one."""
        self.lines = []
        if list(prefix) != self.prefix:
            self.prefix = []
            self.cache.keep(0)
            self._run([(token, at - 1) for at, token in enumerate(prefix)], [])
            self.prefix, self.lines = list(prefix), []
        self.cache.keep(len(prefix))

    @torch.inference_mode()
    def likelihoods(self, prefix: Tokens, prompt: Tokens, options: Sequence[Tokens]) -> Tensor:
        """The log-probability of each option after the prefix and the prompt, in one pass."""
        self.start(prefix)
        nodes = [(token, at - 1) for at, token in enumerate(prompt)]
        rows = {(): len(nodes) - 1} | dict[tuple[int, ...], int]()
        for stem in (tuple(option[:length]) for option in options for length in range(1, len(option))):
            if stem not in rows:
                rows[stem] = len(nodes)
                nodes.append((stem[-1], rows[stem[:-1]]))
        scores = dict(zip(rows, self._run(nodes, list(rows.values())).log_softmax(1), strict=True))
        steps = ([scores[tuple(option[:at])][token] for at, token in enumerate(option)] for option in options)
        return torch.stack([torch.stack(own).sum() for own in steps])

    @torch.inference_mode()
    def write(self, prefix: Tokens, writings: Sequence[Writing]) -> list[list[int]]:
        """Generate all texts together, a token of each in every pass."""
        self.start(prefix)
        known: dict[tuple[int, int], int] = {}  # Prompts share their first tokens too.
        tips = {}
        for number, writing in enumerate(writings):
            tips[number] = -1
            for token in writing.prompt:
                tips[number] = known.setdefault((token, tips[number]), len(known))
        nodes, written = list(known), [list[int]() for _ in writings]
        generators = [torch.Generator().manual_seed(writing.seed or 0) for writing in writings]
        while tips:
            logits, parents, nodes, tips = self._run(nodes, list(tips.values())), tips, [], {}
            for (number, parent), row in zip(parents.items(), logits, strict=True):
                writing, own = writings[number], written[number]
                token = _choose(row, writing, own, generators[number])
                if writing.ends[token]:
                    continue
                own.append(token)
                if len(own) < writing.length:
                    tips[number] = len(self.lines) + len(nodes)
                    nodes.append((token, parent))
        return written

    def _run(self, nodes: list[tuple[int, int]], wanted: list[int]) -> Tensor:
        """Add tokens to the cache, and return the logits after the wanted ones, on the CPU.

        A node is a token and its parent. Places count from the prefix's end, and -1 is its last token.
        """
        shared, device, logits = len(self.prefix), self.model.device, dict[int, Tensor]()
        for start in range(0, len(nodes), TOKENS_AT_ONCE):
            part, first = nodes[start : start + TOKENS_AT_ONCE], len(self.lines)
            mask = torch.full((len(part), shared + first + len(part)), -torch.inf)
            mask[:, :shared] = 0
            for row, (_, parent) in enumerate(part):
                self.lines.append([*(self.lines[parent] if parent >= 0 else ()), shared + first + row])
                mask[row, self.lines[-1]] = 0
            positions = [shared + len(line) - 1 for line in self.lines[first:]]
            if max(positions) >= self.context:
                raise TeacherError(
                    f"A request is longer than the model's {self.context:,} tokens. Choose another model."
                )
            places = sorted({place for place in wanted if first <= place < len(self.lines)})
            outputs = self.model(
                input_ids=torch.tensor([[token for token, _ in part]], device=device),
                position_ids=torch.tensor([positions], device=device),
                attention_mask=mask[None, None].to(device, self.model.dtype),
                use_cache=True,
                logits_to_keep=torch.tensor(places or [first], device=device) - first,
                **{self.cache_argument: self.cache},
            )
            logits |= dict(zip(places, outputs.logits[0].float().cpu(), strict=False))
        return torch.stack([logits[place] for place in wanted]) if wanted else torch.empty(0)


def _choose(logits: Tensor, writing: Writing, written: list[int], generator: torch.Generator) -> int:
    if writing.varied is not None and written:
        repeats = torch.tensor(written)
        logits = logits.index_add(0, repeats, writing.varied[repeats] * -REPEAT_PENALTY)
    if writing.seed is None:
        return int(logits.argmax())
    best = logits.topk(min(TOP_TOKENS, len(logits)))
    return int(best.indices[torch.multinomial((best.values / TEMPERATURE).softmax(0), 1, generator=generator)])
