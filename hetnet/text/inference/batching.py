"""Texts to padded batches of about equal length and a fixed token budget."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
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
QUEUED = 8  # batches that a GPU is given before we wait for the first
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
    padded[mask.numpy()] = np.concatenate([values[row] for row in rows.tolist()])
    return torch.from_numpy(padded)


def pack(ids: Sequences, pad_id: int, budget: int) -> list[Batch]:
    """Batches of sequences of like length, the longest first."""
    lengths = np.fromiter(map(len, ids), np.int64, len(ids))
    return [Batch.of(ids, rows, pad_id) for rows in like_lengths(lengths, budget)]


def like_lengths(lengths: NDArray[np.int64], budget: int) -> Iterator[NDArray[np.int64]]:
    """The rows of each batch, which with its padding keeps within the budget."""
    order, start = np.argsort(-lengths, kind="stable"), 0
    while start < len(order):
        yield (rows := order[start : start + max(1, budget // max(lengths[order[start]], 1))])
        start += len(rows)


def rust_side(tokenizer: Any) -> Tokenizer:
    """A private copy of what a transformers tokenizer runs on, which neither pads nor truncates."""
    copy = Tokenizer.from_str(tokenizer.backend_tokenizer.to_str())
    copy.no_padding()
    copy.no_truncation()
    return copy


def frame(tokenizer: Tokenizer) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """The special pieces before and after a text."""
    encoding = tokenizer.encode("a")
    ids, own = np.array(encoding.ids), np.flatnonzero(np.array(encoding.special_tokens_mask) == 0)
    return ids[: own[0]], ids[own[-1] + 1 :]


def prefetch(prepare: Callable[[Item], Result], items: Iterable[Item], ahead: int = 1) -> Iterator[Result]:
    """`map`, with the next results prepared in threads while the caller uses this one."""
    with ThreadPoolExecutor(ahead) as pool:
        futures: deque[Future[Result]] = deque()
        for item in items:
            futures.append(pool.submit(prepare, item))
            if len(futures) > ahead:
                yield futures.popleft().result()
        while futures:
            yield futures.popleft().result()


def queue_batches(
    forward: Callable[[Item], torch.Tensor], batches: Iterable[Item], device: torch.device
) -> Iterator[tuple[Item, torch.Tensor]]:
    """Each batch with its result in main memory, from a GPU that always has later batches to go on with."""
    queued: deque[tuple[Item, torch.Tensor, torch.cuda.Event]] = deque()

    def oldest() -> tuple[Item, torch.Tensor]:
        batch, result, copied = queued.popleft()
        copied.synchronize()
        return batch, result

    for batch in batches:
        with sdpa_kernel(ATTENTION):
            result = forward(batch).to("cpu", non_blocking=True)
        queued.append((batch, result, torch.cuda.current_stream(device).record_event()))
        if len(queued) > QUEUED:
            yield oldest()
    while queued:
        yield oldest()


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
