"""What a masked language model would put in each word's place."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from hetnet.internals.transformer_layers import masked_lm_head
from hetnet.runtime import Budget, progress
from hetnet.text.encoders.contextual import CHUNK_WORDS, ContextEncoder
from hetnet.text.inference.scheduling import run_batches
from hetnet.text.passages import Passages
from hetnet.text.words import stop_words, tokenise

WORDS_AT_ONCE = {"cpu": 256, "cuda": 16_384}  # words whose scores over the whole vocabulary exist at once


class MaskedModel(ContextEncoder):
    """Predicts subwords for each word without masking it. The head reads `ContextEncoder`'s cached vectors."""

    kind = "masked-LM"

    def substitutes(self, passages: Passages, k: int) -> Iterator[tuple[slice, Tensor]]:
        """Yield slices of `passages.tokens` with each word's `k` best subwords, or -1 for a stop word."""

        def chosen(vectors: Tensor, wanted: NDArray[np.bool_]) -> Tensor:
            rows = torch.as_tensor(np.flatnonzero(wanted), device=self.device)
            best = torch.full((len(vectors), k), -1, dtype=torch.int32, device=self.device)
            return best.index_copy_(0, rows, self.best(vectors[rows], k).int())

        def compute(texts: list[str], count: int) -> Tensor:
            tokens = tokenise(texts)
            return chosen(self._vectors(texts, count), ~stop_words(tokens.vocabulary)[tokens.word])

        k, cache = min(k, len(self.words)), self.cache("substitutes", k=k)
        if not self.caches(passages):
            wanted = ~stop_words(passages.tokens.vocabulary)[passages.tokens.word]
            yield from ((part, chosen(vectors, wanted[part]).long()) for part, vectors in self.stream(passages))
            return
        with progress("Predicting words", len(passages.tokens.word), "word") as bar:
            for texts, part in passages.chunks(CHUNK_WORDS[self.device.type]):
                yield part, self._by_word(cache, texts, compute).view(torch.int32).view(-1, k).long()
                bar.update(part.stop - part.start)

    def best(self, vectors: Tensor, k: int) -> Tensor:
        """The `k` best subwords for each of some contextual vectors, in no order; -1 for a zero vector."""
        head, dtype, size = self._head, next(self.body.parameters()).dtype, len(self.words)

        @torch.no_grad()
        def forward(rows: Tensor) -> Tensor:
            return head(inputs_embeds=rows[None].to(dtype)).logits[0, :, :size].topk(min(k, size), sorted=False).indices

        def work(rows: int) -> list[Tensor]:
            return [top for _, top in run_batches(forward, vectors.split(rows), self.device)]

        if not len(vectors):
            return vectors.new_zeros(0, min(k, size), dtype=torch.long)
        return torch.cat(Budget(WORDS_AT_ONCE[self.device.type]).run(work)).where(vectors.any(1, keepdim=True), -1)

    @cached_property
    def words(self) -> NDArray[np.object_]:
        """Each subword as a lower-case word; empty for a continuation, a number, a symbol or a special token."""
        size = min(self.splitter.get_vocab_size(), self.exact.config.vocab_size)
        lead = self.splitter.encode("a", add_special_tokens=False).ids
        opening = self.splitter.decode(lead) + " "
        texts = self.splitter.decode_batch([[*lead, subword] for subword in range(size)])
        words = [text.removeprefix(opening).lower() if text.startswith(opening) else "" for text in texts]
        return np.array([word if word.isalpha() else "" for word in words], object)

    @cached_property
    def _head(self) -> Any:
        return masked_lm_head(self.exact, self.device, next(self.body.parameters()).dtype, self.chosen == "int8")
