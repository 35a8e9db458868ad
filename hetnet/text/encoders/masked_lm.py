"""What a masked language model would put in each word's place."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from hetnet.internals.precision import shallow_clone
from hetnet.runtime import Budget, progress
from hetnet.text.encoders.contextual import CHUNK_WORDS, ContextEncoder
from hetnet.text.finetuning.frozen_layers import PassThrough
from hetnet.text.inference.batching import run_batches
from hetnet.text.passages import Passages
from hetnet.text.words import stop_words, tokenise

ROWS = {"cpu": 256, "cuda": 16_384}  # words whose scores over the whole vocabulary exist at once


class MaskedModel(ContextEncoder):
    """The likeliest pieces for words, unmasked. The model's head reads `ContextEncoder`'s cached vectors."""

    kind = "masked-LM"

    def substitutes(self, passages: Passages, k: int) -> Iterator[tuple[slice, Tensor]]:
        """Yield a stretch of `passages.tokens` and each one's `k` best pieces, or -1 for a stop word."""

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
        """The `k` best pieces for each of some contextual vectors, in no order; -1 for a zero vector."""
        head, dtype, size = self._head, next(self.body.parameters()).dtype, len(self.words)

        @torch.no_grad()
        def forward(rows: Tensor) -> Tensor:
            return head(inputs_embeds=rows[None].to(dtype)).logits[0, :, :size].topk(min(k, size), sorted=False).indices

        def work(rows: int) -> list[Tensor]:
            return [top for _, top in run_batches(forward, vectors.split(rows), self.device)]

        found = Budget(ROWS[self.device.type]).run(work) if len(vectors) else []
        best = torch.cat(found) if found else vectors.new_zeros(0, min(k, size), dtype=torch.long)
        return best.where(vectors.any(1, keepdim=True), -1)

    @cached_property
    def words(self) -> NDArray[np.object_]:
        """Each piece as a lower-case word; empty if it is a word's inner part, a number, a sign or special."""
        size = min(self.splitter.get_vocab_size(), self.exact.config.vocab_size)
        lead = self.splitter.encode("a", add_special_tokens=False).ids
        opening = self.splitter.decode(lead) + " "
        texts = self.splitter.decode_batch([[*lead, piece] for piece in range(size)])
        words = [text.removeprefix(opening).lower() if text.startswith(opening) else "" for text in texts]
        return np.array([word if word.isalpha() else "" for word in words], object)

    @cached_property
    def _head(self) -> Any:
        """The whole model with its body taken out, which works whatever an architecture calls its head."""
        from transformers.modeling_outputs import BaseModelOutputWithPoolingAndCrossAttentions

        model, body = shallow_clone(self.exact), PassThrough(BaseModelOutputWithPoolingAndCrossAttentions)
        if hasattr(model.base_model, "embeddings"):  # which some heads read
            body.embeddings = model.base_model.embeddings
        setattr(model, model.base_model_prefix, body)
        model.to(self.device, next(self.body.parameters()).dtype)
        output = model.get_output_embeddings()
        if self.chosen == "int8" and isinstance(output, nn.Linear):
            from hetnet.internals.int8 import Int8Dense

            path = next(name for name, part in model.named_modules() if part is output)
            model.set_submodule(path, Int8Dense(output))
        return model
