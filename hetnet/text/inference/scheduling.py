"""Run batches so that the device never waits: on several CPU threads, or queued on a GPU."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor

import torch
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel

QUEUED = 8  # batches that a GPU is given before we wait for the first
# cuDNN's attention compiles a plan for every new shape, and nearly every batch has one.
ATTENTION = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]


def to_device(values: Tensor, device: torch.device) -> Tensor:
    """Copy to the device without waiting for the work that a GPU has queued."""
    return values.contiguous().pin_memory().to(device, non_blocking=True) if device.type == "cuda" else values


def prefetch[Item, Result](
    prepare: Callable[[Item], Result], items: Iterable[Item], ahead: int = 1
) -> Iterator[Result]:
    """`map`, with the next results prepared in threads while the caller uses this one."""
    with ThreadPoolExecutor(ahead) as pool:
        futures: deque[Future[Result]] = deque()
        for item in items:
            futures.append(pool.submit(prepare, item))
            if len(futures) > ahead:
                yield futures.popleft().result()
        while futures:
            yield futures.popleft().result()


def queue_batches[Item](
    forward: Callable[[Item], Tensor], batches: Iterable[Item], device: torch.device
) -> Iterator[tuple[Item, Tensor]]:
    """Yield each batch with its result in main memory, while later batches keep the GPU busy."""
    queued: deque[tuple[Item, Tensor, torch.cuda.Event]] = deque()

    def oldest() -> tuple[Item, Tensor]:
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


def run_batches[Item, Result](
    forward: Callable[[Item], Result], batches: Sequence[Item], device: torch.device
) -> Iterator[tuple[Item, Result]]:
    """Yield each batch with its result. Each CPU thread takes whole batches, which beats sharing every operation."""
    threads = torch.get_num_threads()
    with sdpa_kernel(ATTENTION):
        if device.type != "cpu" or not 1 < threads <= len(batches):
            results = map(forward, batches)  # A GPU gets all of its work before we wait for any of it.
            yield from zip(batches, results if device.type == "cpu" else list(results), strict=True)
            return
        pool = ThreadPoolExecutor(threads, initializer=_use_one_thread)
        try:
            yield from zip(batches, pool.map(forward, batches), strict=True)
        finally:
            pool.shutdown(cancel_futures=True)
            torch.set_num_threads(threads)  # The workers changed the number that new threads start with.


def _use_one_thread() -> None:
    torch.get_num_threads()  # torch sets a thread up lazily, which would undo the next line
    torch.set_num_threads(1)
