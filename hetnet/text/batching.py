"""Texts to padded batches of about equal length and a fixed token budget."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any, TypeVar

import numpy as np
import torch
from numpy.typing import NDArray
from tokenizers import Tokenizer
from torch.nn.attention import SDPBackend, sdpa_kernel

Item = TypeVar("Item")
Result = TypeVar("Result")
Sequences = Sequence[Sequence[int] | NDArray[np.int64]]

# A CPU batch stays in the processor's cache; a GPU batch has to hide the cost of its launches.
TOKEN_BUDGET = {"cpu": 768, "cuda": 65_536}
# cuDNN's attention compiles a plan for every new shape, and nearly every batch has one.
ATTENTION = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]
# Texts are clipped to this many characters a token before tokenising. Almost always that is
# enough to fill the limit; where it isn't, the whole text is tokenised.
CHARS_PER_TOKEN = 6


@dataclass
class Batch:
    """`rows` are positions in the sequences given; `cut` marks those that were longer than the limit."""

    rows: NDArray[np.int64]
    input_ids: torch.Tensor
    attention_mask: torch.Tensor
    cut: NDArray[np.bool_]

    @classmethod
    def of(cls, ids: Sequences, rows: NDArray[np.int64], pad_id: int) -> "Batch":
        """The chosen sequences."""
        lengths = np.array([len(ids[row]) for row in rows])
        mask = torch.from_numpy(np.arange(max(lengths.max(), 1)) < lengths[:, None])
        return cls(rows, _padded(ids, rows, mask, pad_id), mask, np.zeros(len(rows), bool))

    def beside(self, values: Sequences, fill: int) -> torch.Tensor:
        """Other values, one for each token of each sequence, in this batch's shape."""
        return _padded(values, self.rows, self.attention_mask, fill)


def _padded(values: Sequences, rows: NDArray[np.int64], mask: torch.Tensor, fill: int) -> torch.Tensor:
    padded = np.full(mask.shape, fill, np.int64)
    padded[mask.numpy()] = np.fromiter(chain.from_iterable(values[row] for row in rows), np.int64)
    return torch.from_numpy(padded)


def pack(ids: Sequences, pad_id: int, budget: int) -> list[Batch]:
    """Batches of sequences of like length, the longest first."""
    lengths = np.fromiter(map(len, ids), np.int64, len(ids))
    order = np.argsort(-lengths, kind="stable")
    batches, start = [], 0
    while start < len(order):
        rows = order[start : start + max(1, budget // max(lengths[order[start]], 1))]
        batches.append(Batch.of(ids, rows, pad_id))
        start += len(rows)
    return batches


def rust_side(tokenizer: Any) -> Tokenizer:
    """A private copy of what a transformers tokenizer runs on, which neither pads nor truncates."""
    copy = Tokenizer.from_str(tokenizer.backend_tokenizer.to_str())
    copy.no_padding()
    copy.no_truncation()
    return copy


class Batcher:
    """Tokenise with the Rust side of a transformers tokenizer, and pad with array operations."""

    def __init__(self, tokenizer: Any, limit: int, budget: int) -> None:
        self.limit, self.budget, self.pad_id = limit, budget, tokenizer.pad_token_id
        self.tokenizer = rust_side(tokenizer)
        self.tokenizer.enable_truncation(limit)

    def __call__(self, texts: Sequence[str]) -> list[Batch]:
        ids, cut = self._tokenise(texts)
        return [replace(batch, cut=cut[batch.rows]) for batch in pack(ids, self.pad_id, self.budget)]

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


def run_batches(
    forward: Callable[[Item], Result], batches: Sequence[Item], device: torch.device
) -> Iterator[tuple[Item, Result]]:
    """Each batch with its result. The CPU reports every batch; a GPU gets all of its work before we wait for any."""
    with _batch_map(device, len(batches)) as run, sdpa_kernel(ATTENTION):
        results = run(forward, batches)
        yield from zip(batches, results if device.type == "cpu" else list(results), strict=True)


@contextmanager
def _batch_map(device: torch.device, batches: int) -> Iterator[Callable[..., Iterator[Any]]]:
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
