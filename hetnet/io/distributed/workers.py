"""Batches through Ray Data's workers, and back in their order."""

import logging
import pickle
import tempfile
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
import torch

from hetnet.errors import HetnetError, InputError, first_line
from hetnet.io.distributed.session import session
from hetnet.io.tables import BATCH_ROWS
from hetnet.runtime import Device

logger = logging.getLogger("hetnet")

MOST_THREADS = 4  # of a worker on CPUs
BATCHES_PER_WORKER = 4  # at least this many, so that all workers finish at about the same time
CPU_BATCH = 4096  # rows
STALL_SECONDS = 3600  # seconds without a result, as when one batch kills every worker that tries it

Work = Callable[[Any], Any]
Prepare = Callable[[str, str], Work]


@dataclass(frozen=True)
class Cluster:
    """The number of workers that fit on the cluster, and the CPUs and GPUs of each."""

    workers: int
    cpus: int
    gpus: int

    def run(self, prepare: Prepare, batches: Callable[[int], Iterable[Any]], rows: int) -> Generator[Any, None, None]:
        """Yield each batch's result, in order. A batch whose worker dies is run again.

        Args:
            prepare: Makes a worker's function, given its device and a scratch folder. Ray pickles it.
            batches: Yields batches of about the given size. It runs on this machine, so only that needs the files.
            rows: The total number of rows.
        """
        import ray
        import ray.data
        from ray.data.exceptions import ExecutionTimeoutError

        # References go in lists, which Ray passes on unopened.
        size = min(BATCH_ROWS if self.gpus else CPU_BATCH, -(-rows // (BATCHES_PER_WORKER * self.workers)))
        source = ray.data.from_blocks([_block(None)])  # `range` would wait for a core, and the workers hold them all
        _configure(source.context)
        here = {"ray.io/node-id": ray.get_runtime_context().get_node_id()}
        device = "cuda" if self.gpus else "cpu"
        results = source.map_batches(
            _read, fn_args=[[ray.put(batches)], size], num_cpus=0, label_selector=here
        ).map_batches(
            _Worker,
            fn_constructor_args=[[ray.put(prepare)], device, self.cpus, logger.getEffectiveLevel()],
            compute=ray.data.ActorPoolStrategy(
                min_size=1, max_size=self.workers, initial_size=self.workers, max_tasks_in_flight_per_actor=2
            ),
            batch_size=1,
            num_cpus=self.cpus,
            num_gpus=self.gpus,
        )
        try:
            for block in results.iter_batches(batch_size=None, batch_format="pyarrow"):
                for result in map(pickle.loads, block["item"].to_pylist()):
                    if isinstance(result, HetnetError):
                        raise result
                    yield result
        except (ray.exceptions.RayError, ExecutionTimeoutError) as error:
            raise HetnetError(
                f"Ray's workers failed: {first_line(getattr(error, 'cause', None) or error)}. "
                "Check that every machine has this version of hetnet, and enough memory."
            ) from error


@contextmanager
def connected(address: str | None, device: Device = "auto") -> Iterator[Cluster | None]:
    """Connect to Ray, if there is an address, and plan a worker for each GPU or else for every few cores."""
    if address is None:
        yield None
        return
    with session(address):
        import ray

        nodes = [node["Resources"] for node in ray.nodes() if node["Alive"] and node["Resources"].get("CPU", 0) >= 1]
        gpus = 0 if str(device) == "cpu" else sum(int(min(node.get("GPU", 0), node["CPU"])) for node in nodes)
        if not nodes or (not gpus and str(device).startswith("cuda")):
            raise InputError(f"The Ray cluster has no {'GPU' if nodes else 'CPU'} to work on. Add a machine with one.")
        if gpus:  # tokenising takes cores too, but some stay for reading
            cpus = min(max(int(0.75 * node["CPU"] / node["GPU"]), 1) for node in nodes if node.get("GPU"))
            cluster = Cluster(gpus, cpus, 1)
        else:
            cpus = max(min(MOST_THREADS, *(int(node["CPU"]) // 2 for node in nodes)), 1)
            cluster = Cluster(sum(int(node["CPU"]) // cpus for node in nodes), cpus, 0)
        logger.info("Ray has room for %d workers, on %s.", cluster.workers, "GPUs" if gpus else "CPUs")
        yield cluster


def _configure(context: Any) -> None:
    context.execution_options.preserve_order = True
    context.target_max_block_size = context.target_min_block_size = 1  # so that every batch is a block of its own
    context.execution_no_progress_timeout_s = STALL_SECONDS
    context.enable_progress_bars = context.print_on_execution_start = False
    logging.getLogger("ray.data").setLevel(logging.CRITICAL)


def _block(item: Any) -> Any:
    """A batch travels as one cell, since Ray's own columns would convert cells of mixed types."""
    return pa.table({"item": pa.array([pickle.dumps(item)], pa.large_binary())})


def _read(_: Any, batches: list[Any], size: int) -> Iterator[Any]:
    import ray

    try:
        yield from map(_block, ray.get(batches[0])(size))
    except HetnetError as error:
        yield _block(error)


class _Worker:
    """An error that the user can fix goes back as a result, and so keeps its type and its message."""

    def __init__(self, prepare: list[Any], device: str, threads: int, level: int) -> None:
        torch.set_num_threads(threads)
        logger.setLevel(level)
        self.prepare, self.device = prepare[0], device
        self.scratch = tempfile.TemporaryDirectory(prefix="hetnet-")
        self.work: Work | None = None

    def __call__(self, block: dict[str, Any]) -> Any:
        import ray

        (item,) = map(pickle.loads, block["item"])
        try:
            self.work = self.work or ray.get(self.prepare)(self.device, self.scratch.name)
            return _block(item if isinstance(item, HetnetError) else self.work(item))
        except HetnetError as error:
            return _block(error)
