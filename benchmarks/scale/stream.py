"""The time and peak memory of `hetnet predict` on files of growing length. For timing only.

python -m benchmarks.scale.stream CORPORA/twitter_airline [--rows 100000 1000000] [--fresh] [--ray local]

Auto is fitted on the corpus, whose documents then come again and again under new ids, so their vectors are cached.
With `--fresh` every text is new and has to be encoded. With Ray, the memory is that of the command alone.
"""

import argparse
import logging
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd
import psutil

import hetnet
from benchmarks.corpora import enlarged, hardware, metadata_columns, read_corpus


def measured(*words: str | Path) -> tuple[float, float]:
    """The seconds and the most gigabytes that a command takes."""
    start, peak = time.perf_counter(), 0
    command = psutil.Popen([sys.executable, "-m", "hetnet", *words, "--quiet"], stdout=subprocess.DEVNULL)
    while command.poll() is None:
        peak = max(peak, command.memory_info().rss)
        time.sleep(0.05)
    if command.returncode:
        sys.exit(command.returncode)
    return time.perf_counter() - start, peak / 1e9


def run(args: argparse.Namespace, scratch: Path) -> None:
    """A line for each kind of file and length."""
    docs, classes = read_corpus(args.corpus)
    os.environ["HETNET_CACHE"], columns = str(scratch / "cache"), metadata_columns(docs)
    hetnet.Auto().fit(hetnet.read(docs, id="id", labels=classes, metadata=columns)).save(scratch / "model")
    for kind in args.kinds:
        for rows in args.rows:
            if args.fresh:
                os.environ["HETNET_CACHE"] = str(scratch / f"cache-{kind}-{rows}")
            table = pd.DataFrame(enlarged(docs, rows) if args.fresh else docs)[["text", *columns]]
            table = table.iloc[pd.RangeIndex(rows) % len(table)].assign(id=[f"new{row}" for row in range(rows)])
            hetnet.write(table, source := scratch / f"docs.{kind}")
            ray = ["--ray", args.ray] if args.ray else []
            seconds, peak = measured("predict", scratch / "model", source, "--out", scratch / f"out.{kind}", *ray)
            print(f"{kind:8}{rows:>11,} rows {seconds:7.1f} s {rows / seconds:7,.0f}/s {peak:5.2f} GB", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--rows", type=int, nargs="+", default=[100_000, 1_000_000])
    parser.add_argument("--kinds", nargs="+", default=["parquet", "csv"])
    parser.add_argument("--fresh", action="store_true")
    parser.add_argument("--ray")
    logging.getLogger("hetnet").setLevel(logging.ERROR)
    print(hardware())
    with tempfile.TemporaryDirectory() as folder:
        run(parser.parse_args(), Path(folder))
