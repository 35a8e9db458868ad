"""Texts to padded batches of about equal length and a fixed token budget."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain
from typing import Any, TypeVar

import numpy as np
import torch
from numpy.typing import NDArray
from tokenizers import Tokenizer

Item = TypeVar("Item")
Result = TypeVar("Result")

# Texts are clipped to this many characters a token before tokenising. Almost always that is
# enough to fill the limit; where it isn't, the whole text is tokenised.
CHARS_PER_TOKEN = 6


@dataclass
class Batch:
    """`rows` are positions in the texts given; `cut` marks those longer than the limit."""

    rows: NDArray[np.int64]
    input_ids: torch.Tensor
    attention_mask: torch.Tensor
    cut: NDArray[np.bool_]


class Batcher:
    """Tokenise with the Rust side of a transformers tokenizer, and pad with array operations."""

    def __init__(self, tokenizer: Any, limit: int, budget: int) -> None:
        self.limit, self.budget, self.pad_id = limit, budget, tokenizer.pad_token_id
        self.tokenizer = Tokenizer.from_str(tokenizer.backend_tokenizer.to_str())
        self.tokenizer.no_padding()
        self.tokenizer.enable_truncation(limit)

    def __call__(self, texts: Sequence[str]) -> list[Batch]:
        ids, cut = self._tokenise(texts)
        lengths = np.fromiter(map(len, ids), np.int64, len(ids))
        order = np.argsort(-lengths, kind="stable")
        batches, start = [], 0
        while start < len(order):
            width = max(lengths[order[start]], 1)
            rows = order[start : start + max(1, self.budget // width)]
            mask = np.arange(width) < lengths[rows, None]
            padded = np.full(mask.shape, self.pad_id, np.int64)
            padded[mask] = np.fromiter(chain.from_iterable(ids[row] for row in rows), np.int64)
            batches.append(Batch(rows, torch.from_numpy(padded), torch.from_numpy(mask), cut[rows]))
            start += len(rows)
        return batches

    def _tokenise(self, texts: Sequence[str]) -> tuple[list[list[int]], NDArray[np.bool_]]:
        ids: list[list[int]] = [[] for _ in texts]
        cut = np.zeros(len(texts), bool)
        pending, clip = list(range(len(texts))), self.limit * CHARS_PER_TOKEN
        while pending:
            encodings = self.tokenizer.encode_batch_fast([_clip(texts[row], clip) for row in pending])
            for row, encoding in zip(pending, encodings, strict=True):
                ids[row] = encoding.ids
                if len(encoding) == self.limit:
                    cut[row] = bool(encoding.overflowing)
            pending = [row for row in pending if len(texts[row]) > clip and not cut[row]]
            clip *= 8
        return ids, cut


def _clip(text: str, size: int) -> str:
    """Cut at a space, since half a word would tokenise differently."""
    return text if len(text) <= size else text[:size].rsplit(" ", 1)[0]


def prefetch(prepare: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """`map`, with the next result prepared in a thread while the caller uses this one."""
    with ThreadPoolExecutor(1) as pool:
        ahead = None
        for item in items:
            current, ahead = ahead, pool.submit(prepare, item)
            if current is not None:
                yield current.result()
        if ahead is not None:
            yield ahead.result()


@contextmanager
def batch_map(device: torch.device, batches: int) -> Iterator[Callable[..., Iterator[Any]]]:
    """A `map` for batches. CPU cores each take a batch, which beats sharing every operation."""
    threads = torch.get_num_threads()
    if device.type != "cpu" or not 1 < threads <= batches:
        yield map
        return
    pool = ThreadPoolExecutor(threads, initializer=_use_one_thread)
    try:
        yield pool.map
    finally:
        pool.shutdown(cancel_futures=True)
        torch.set_num_threads(threads)  # the workers changed what new threads start with


def _use_one_thread() -> None:
    torch.get_num_threads()  # torch sets a thread up lazily, which would undo the next line
    torch.set_num_threads(1)
