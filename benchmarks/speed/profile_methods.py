"""Where each method's fit spends its time and memory, operator by operator. For timing only.

python -m benchmarks.speed.profile_methods CORPORA/agnews [--docs 20000] [--only ltrn xclass] [--cap 30] [--jobs 1]

Each method gets five examples a class, a cold cache and a process of its own. A line gives an operator's seconds,
the most memory that the process and the GPU held, the share of the time in which the GPU was busy, and the lines of
hetnet that took longest, with what they call in other libraries. Several `--jobs` compete for the GPU.
"""

import argparse
import logging
import multiprocessing
import os
import sys
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from multiprocessing.connection import wait
from pathlib import Path
from typing import Any

import psutil
import torch
from torch.profiler import ProfilerActivity, profile
from tqdm import tqdm

import hetnet
from benchmarks.corpora import enlarged, hardware, metadata_columns, read_corpus
from hetnet.io.datasets import draw_examples
from hetnet.methods import METHODS, method_class
from hetnet.runtime import pick_device

PACKAGE = str(Path(hetnet.__file__).parent) + os.sep
TICK = 0.005  # seconds between two looks at the main thread
SHOWN, LEAST = 4, 0.05  # lines of code for an operator, and the seconds that one must have taken
GRACE = 40  # seconds beyond the cap after which a process that hangs is ended


def build(folder: Path, size: int | None) -> hetnet.HetGraph:
    """The corpus with its keywords, metadata and links."""
    docs, classes = read_corpus(folder, keywords=True)
    inner = {parent for label in classes for parent in label["parents"]}
    gold = {doc["id"]: leaves[0] for doc in docs if (leaves := [c for c in doc["labels"] if c not in inner])}
    examples = {doc: gold[doc] for doc in draw_examples(gold, 5, 0)}
    docs = enlarged(sorted(docs, key=lambda doc: doc["id"] not in examples), max(size or len(docs), len(examples)))
    links = "reference" if "reference" in docs[0] else None
    return hetnet.read(docs, id="id", labels=classes, examples=examples, metadata=metadata_columns(docs), links=links)


class Watch:
    """Samples the main thread from another, and ends the process when its time is up."""

    def __init__(self, title: str, cap: float, cuda: bool) -> None:
        self.title, self.left, self.cuda = title, cap, cuda
        self.name, self.total, self.peak = "", 0.0, 0
        self.lines: Counter[str] = Counter()
        threading.Thread(target=self._sample, daemon=True).start()

    @contextmanager
    def stage(self, name: str) -> Iterator[None]:
        """Measure a block, and print its line."""
        with profile(activities=[ProfilerActivity.CUDA]) if self.cuda else nullcontext() as trace:
            if self.cuda:
                torch.cuda.reset_peak_memory_stats()
            self.lines, self.peak, self.name, start = Counter(), 0, name, time.perf_counter()
            try:
                yield
                if self.cuda:
                    torch.cuda.synchronize()
            finally:
                seconds, self.name = time.perf_counter() - start, ""
        self.total += seconds
        gpu = ""
        if self.cuda:
            events = trace.profiler.kineto_results.events()
            busy = sum(event.duration_ns() for event in events if event.device_type().name == "CUDA") / 1e9
            gpu = f" GPU {torch.cuda.max_memory_allocated() / 1e9:4.1f} GB {busy / seconds:4.0%}"
        if seconds >= LEAST:
            self._print(name, seconds, gpu)

    def _print(self, name: str, seconds: float, note: str) -> None:
        top = ", ".join(f"{line} {own:.1f}" for line, own in self.lines.most_common(SHOWN) if own >= LEAST)
        print(f"{self.title:10}{name:18}{seconds:6.1f} s {self.peak / 1e9:4.1f} GB{note}  {top}", flush=True)

    def _sample(self) -> None:
        process, last = psutil.Process(), time.perf_counter()
        while self.left > 0:
            time.sleep(TICK)
            frame, elapsed = sys._current_frames()[threading.main_thread().ident], time.perf_counter() - last
            last += elapsed
            if self.name:
                while frame.f_back and not frame.f_code.co_filename.startswith(PACKAGE):
                    frame = frame.f_back
                code = frame.f_code
                self.lines[f"{Path(code.co_filename).stem}.{code.co_name}:{frame.f_lineno}"] += elapsed
                self.peak, self.left = max(self.peak, process.memory_info().rss), self.left - elapsed
        self._print(self.name, self.lines.total(), " STOPPED")
        os._exit(0)


def run(name: str, args: argparse.Namespace, cache: str) -> None:
    """Fit one method, step by step."""
    os.environ["HETNET_CACHE"] = cache
    tqdm.set_lock(threading.RLock())  # its own is a semaphore, which the abrupt exit would leave behind
    logging.getLogger("hetnet").setLevel(logging.ERROR)
    device, method = pick_device(args.device), method_class(name)(device=args.device)
    if args.encoder and "precision" in method.get_params() and name != "auto":
        method.set_params(encoder=args.encoder)
    graph = build(args.corpus, args.docs).to(device)
    watch, steps = Watch(name, args.cap, device.type == "cuda"), [*method.steps(), hetnet.ops.Decode()]
    try:
        with watch.stage("(opening models)"):
            for step in steps:
                step.check(graph)
        for step in steps:
            with watch.stage(type(getattr(step, "step", step)).__name__):
                graph = step.fit_transform(graph)
    except hetnet.errors.HetnetError as error:
        print(f"{name:10}refused: {error}", flush=True)
    print(f"{name:10}{'all':18}{watch.total:6.1f} s for {graph.num_docs:,} documents", flush=True)
    os._exit(0)  # Python's own exit can abort while the sampling thread runs


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--docs", type=int, help="cut the corpus, or enlarge it by distinct copies")
    parser.add_argument("--device", default="auto")
    parser.add_argument("--only", nargs="+", choices=METHODS, default=list(METHODS))
    parser.add_argument("--encoder", help="for the five language-model methods")
    parser.add_argument("--cap", type=float, default=600, help="seconds for each method")
    parser.add_argument("--jobs", type=int, default=1, help="methods that run at once")
    args = parser.parse_args()
    print(hardware(), flush=True)
    context = multiprocessing.get_context("spawn")
    with tempfile.TemporaryDirectory() as folder:
        waiting = [context.Process(target=run, args=(name, args, f"{folder}/{name}"), name=name) for name in args.only]
        running: dict[Any, float] = {}
        while waiting or running:
            while waiting and len(running) < args.jobs:
                waiting[0].start()
                running[waiting.pop(0)] = time.monotonic() + args.cap + GRACE
            wait([process.sentinel for process in running], 1)
            for process, deadline in list(running.items()):
                if time.monotonic() > deadline:
                    process.kill()
                if not process.is_alive():
                    del running[process]
                    if process.exitcode:
                        print(f"{process.name:10}ended with status {process.exitcode}", flush=True)
