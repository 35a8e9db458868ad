"""Time every feature on a small generated corpus and on ones ten times its size, with the peak memory of each.

python -m benchmarks.scale.sweep [--documents 2000] [--device cuda] [--skip cli] [--only auto plots] [--grow classes]

Documents, classes, each document's tags and links, and a hub's edges grow one at a time. A cell has the seconds and
megabytes at the large size, each with its ratio to the small one. `!` marks a ratio above 12 that is large enough not
to be noise. Memory is the most that the process, or a command's own, took beyond what it had before; on a GPU, plus
the device's. `profile_methods.py` covers the published methods.
"""

import argparse
import gc
import logging
import os
import sys
import tempfile
import threading
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import psutil
import torch

from benchmarks.corpora import hardware
from benchmarks.scale.sweep_corpus import Corpus, Size
from benchmarks.scale.sweep_features import GROUPS
from hetnet.runtime import pick_device, release_memory

Costs = dict[str, tuple[float, float]]  # each feature's seconds and megabytes

AXES = ("documents", "classes", "edges", "hub")
ALLOWED = 12
LEAST, NOISE = (0.005, 2), (0.25, 50)  # seconds and megabytes: what a ratio is taken to at least, and what isn't marked
PROCESS = psutil.Process()


def resident(commands: bool) -> int:
    """The bytes of this process, or of the command that it runs."""
    with suppress(psutil.Error):
        started = [child for child in PROCESS.children() if child.cmdline() != PROCESS.cmdline()] if commands else ()
        return sum(process.memory_info().rss for process in (started if commands else [PROCESS]))
    return 0


def measured(call: Callable[[], Any], device: torch.device, commands: bool, clock: Callable[[], float]) -> Any:
    """The call's result, its seconds, and its megabytes as another thread samples them."""
    release_memory()  # or the call would reuse freed memory unseen
    cuda, done, seen = device.type == "cuda", threading.Event(), [resident(commands)]
    if cuda:
        torch.cuda.reset_peak_memory_stats(device)
    held = torch.cuda.memory_allocated(device) if cuda else 0

    def watch() -> None:
        while not done.wait(0.05 if commands else 0.004):
            seen.append(resident(commands))

    (watcher := threading.Thread(target=watch)).start()
    try:
        start, result = clock(), call()
        if cuda:
            torch.cuda.synchronize(device)
        seconds = clock() - start
    finally:
        done.set()
        watcher.join()
    more = max(*seen, resident(commands)) - seen[0] + (torch.cuda.max_memory_allocated(device) - held if cuda else 0)
    return result, (seconds, more / 1e6)


def run(size: Size, groups: list[Any], args: argparse.Namespace, failed: list[str]) -> Costs:
    """The cost of each of the groups' features. A group that fails is noted, and the others go on."""
    costs: Costs = {}
    began, clock = time.perf_counter(), (lambda: sum(os.times()[2:4]) + time.process_time())

    def timed(name: str, function: Callable[..., Any], *given: Any, **named: Any) -> Any:
        how = pick_device(args.device), name.startswith("hetnet "), clock if args.cpu_time else time.perf_counter
        result, costs[name] = measured(lambda: function(*given, **named), *how)
        return result

    with tempfile.TemporaryDirectory() as folder:
        os.environ["HETNET_CACHE"] = f"{folder}/cache"
        corpus = Corpus(size, Path(folder), args.device)
        for group in groups:
            try:
                group(corpus, timed)
            except Exception as error:
                failed.append(f"{group.__name__} on {size}")
                print(traceback.format_exc(), getattr(error, "stderr", ""), file=sys.stderr)
    print(f"{size}: {time.perf_counter() - began:.0f} s", file=sys.stderr, flush=True)
    return costs


def cell(small: tuple[float, float] | None, large: tuple[float, float] | None) -> str:
    """Seconds and megabytes, each with its ratio."""
    if not (small and large):
        return " " * 26
    ratios = [max(after, least) / max(before, least) for before, after, least in zip(small, large, LEAST, strict=True)]
    marks = [" !"[ratio > ALLOWED and cost > noise] for ratio, cost, noise in zip(ratios, large, NOISE, strict=True)]
    return f"{large[0]:7.2f} {f'x{ratios[0]:.0f}{marks[0]}':>5}{large[1]:7.0f} {f'x{ratios[1]:.0f}{marks[1]}':>5}"


def show(title: str, small: Costs, large: dict[str, Costs]) -> None:
    """A row for each feature."""
    print(f"\n{'':36}{title:>14}" + "".join(f" |{f'10 x {axis}':^26}" for axis in large))
    print(f"{'':36}{'s':>8}{'MB':>6}" + f" |{'s':>7}{'MB':>13}{'':6}" * len(large))
    for name, (seconds, megabytes) in small.items():
        cells = "".join(f" |{cell(small[name], costs.get(name))}" for costs in large.values())
        print(f"{name:36}{seconds:8.2f}{megabytes:6.0f}{cells}", flush=True)


def main() -> None:
    """Run the sweep; the exit status is 1 if a feature failed."""
    names = [group.__name__ for group in GROUPS]
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--documents", type=int, default=2000)
    parser.add_argument("--classes", type=int, default=50)
    parser.add_argument("--edges", type=int, default=2, help="tags a document, and links")
    parser.add_argument("--hub", type=int, default=20_000, help="documents of the lean corpus that tries the hubs")
    parser.add_argument("--device", default="auto")
    parser.add_argument("--grow", nargs="+", choices=AXES, default=AXES)
    parser.add_argument("--only", nargs="+", choices=names, default=names)
    parser.add_argument("--skip", nargs="+", choices=names, default=[])
    parser.add_argument("--cpu-time", action="store_true", help="count CPU time, on a machine that isn't idle")
    args = parser.parse_args()
    logging.getLogger("hetnet").setLevel(logging.ERROR)
    chosen = [group for group in GROUPS if group.__name__ in set(args.only) - set(args.skip)]
    usual, failed = Size(args.documents, args.classes, args.edges), []
    print(f"{hardware()}; {pick_device(args.device)}, {torch.get_num_threads()} threads")
    run(Size(200, 20, 2), [group for group in chosen if group.__name__ != "cli"], args, [])  # imports and compiles
    gc.freeze()
    for size, axes in ((usual, AXES[:3]), (Size(args.hub, 4, 1, words=2, dim=8), AXES[3:])):
        grown = {axis: [group for group in chosen if axis in GROUPS[group]] for axis in axes if axis in args.grow}
        if groups := [group for group in chosen if any(group in own for own in grown.values())]:
            small, large = run(size, groups, args, failed), {}
            for axis, own in grown.items():
                field = "documents" if axis == "hub" else axis
                large[axis] = run(replace(size, **{field: 10 * getattr(size, field)}), own, args, failed)
            show(f"{size.documents:,} docs", small, large)
    sys.exit(f"Failed: {'; '.join(failed)}" if failed else 0)


if __name__ == "__main__":
    main()
