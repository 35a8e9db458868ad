"""A vector, or likely substitutes, for every occurrence of a word. They are streamed, to bound the memory."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from itertools import starmap
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from hetnet.internals.precision import check_finite
from hetnet.internals.transformer_layers import masked_lm_head
from hetnet.runtime import Budget, progress
from hetnet.text.cache import Cache, content_key
from hetnet.text.encoders.transformer import Transformer
from hetnet.text.inference.batching import Batch
from hetnet.text.inference.scheduling import prefetch, run_batches
from hetnet.text.passages import Integers, Passages, spans
from hetnet.text.words import stop_words, tokenise

CHUNK_WORDS = {"cpu": 1 << 15, "cuda": 1 << 19}
MOST_CACHED_WORDS_ON_GPU = 1 << 15  # for more, a GPU computes the vectors faster than the cache hands them over
SCALE_BYTES = 8  # a cached vector has a byte for each number, then its minimum and step as two float32
WORDS_AT_ONCE = {"cpu": 256, "cuda": 16_384}  # words whose scores over the whole vocabulary exist at once

Prepared = tuple[list[tuple[Batch, Tensor]], Integers]  # batches with their subwords' words, and each word's subwords


class ContextEncoder(Transformer):
    """The last layer's states, averaged over each word's subwords. Each text goes through the model once.

    Example:
        >>> passages = Passages.of(["The river bank", "The bank's rates"], length=100)
        >>> [vectors.shape for _, vectors in ContextEncoder("distilbert-base-uncased").stream(passages)]
        [torch.Size([7, 768])]
    """

    def stream(self, passages: Passages) -> Iterator[tuple[slice, Tensor]]:
        """Yield slices of `passages.tokens` with their vectors. A word without subwords gets zeros."""
        with progress("Reading", len(passages.tokens.word), "word") as bar:
            chunks = list(passages.chunks(CHUNK_WORDS[self.device.type]))
            sized = ((texts, part.stop - part.start) for texts, part in chunks)
            if self.caches(passages):
                found: Iterator[Tensor] = starmap(self._vectors, sized)
            else:
                found = map(self._read, prefetch(lambda chunk: self._prepare(*chunk), sized, 2))
            for (_, part), vectors in zip(chunks, found, strict=True):
                yield part, vectors
                bar.update(len(vectors))

    def caches(self, passages: Passages) -> bool:
        """Whether these texts' results go through the cache."""
        return self.device.type == "cpu" or len(passages.tokens.word) <= MOST_CACHED_WORDS_ON_GPU

    def at(self, passages: Passages, text: Tensor, place: Tensor) -> Tensor:
        """The vectors of some words, each given by the number of its text and its position there."""
        token = torch.as_tensor(passages.starts, device=self.device)[text] + place
        found = torch.zeros(len(token), self.width, device=self.device)
        for part, vectors in self.stream(passages):
            here = (token >= part.start) & (token < part.stop)
            found[here] = vectors[token[here] - part.start]
        return found

    def _vectors(self, texts: Sequence[str], words: int) -> Tensor:
        stored = self._by_word(self.cache(outputs="words"), texts, self._encode).view(words, -1)
        grid = stored[:, -SCALE_BYTES:].clone(memory_format=torch.contiguous_format).view(torch.float32)
        low, step = grid.split(1, dim=1)
        return stored[:, :-SCALE_BYTES].float().mul_(step).add_(low)

    def _by_word(self, cache: Cache, texts: Sequence[str], compute: Callable[[list[str], int], Tensor]) -> Tensor:
        """The bytes of a row for each word of the texts, from the cache or from `compute`."""

        def entries(missing: list[str]) -> Iterator[tuple[int, bytes]]:
            counts = np.bincount(spans(missing)[0], minlength=len(missing))
            if not counts.any():
                return enumerate([b""] * len(missing))
            rows = compute(missing, int(counts.sum())).cpu().numpy()
            return enumerate(part.tobytes() for part in np.split(rows, counts.cumsum()[:-1]))

        keys = [content_key(text) for text in texts]
        found, _ = cache.fill(dict(zip(keys, texts, strict=True)), entries)
        return torch.frombuffer(bytearray().join(found[key] for key in keys), dtype=torch.uint8).to(self.device)

    def _encode(self, texts: list[str], count: int) -> Tensor:
        vectors = self._read(self._prepare(texts, count))
        low, high = vectors.amin(1, keepdim=True), vectors.amax(1, keepdim=True)
        grid = torch.cat([low, (high - low) / 255], 1)
        codes = vectors.sub_(low).div_(grid[:, 1:].clamp_min(1e-12)).round_().byte()
        return torch.cat([codes, grid.view(torch.uint8)], 1)

    def _prepare(self, texts: list[str], count: int) -> Prepared:
        """Tokenise and batch. Word numbers start at 1 here, and 0 collects the subwords outside words."""
        ids, words = self.subwords(texts, windows=True)
        batches = [(batch, batch.beside(words, -1).flatten() + 1) for batch in self.batches(ids)]
        return batches, np.bincount(np.concatenate(words) + 1, minlength=count + 1)

    def _read(self, prepared: Prepared) -> Tensor:
        (batches, subwords), body = prepared, self.body
        sums = torch.zeros(len(subwords), self.width, device=self.device)

        @torch.no_grad()
        def forward(item: tuple[Batch, Tensor]) -> Tensor:
            return self.run(body, self.inputs(item[0])).flatten(0, 1)

        for (_, word), states in run_batches(forward, batches, self.device):
            sums.index_add_(0, word.to(self.device), states.float())
        vectors = sums[1:].div_(torch.as_tensor(subwords[1:, None], device=self.device).clamp_min(1))
        check_finite(vectors.sum(1), self.source.name)
        return vectors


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

        k, cache = min(k, len(self.words)), self.cache(outputs="substitutes", k=k)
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
