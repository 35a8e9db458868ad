"""How long a loaded Auto takes to label one new document, beside the time to encode it.

python -m benchmarks.speed.latency CORPORA agnews github_python [--queries 200]

The last documents of each corpus are held out of the fit. Each is new to every side, and times are medians.
"""

import argparse
import logging
import os
import tempfile
import time
from collections import defaultdict
from pathlib import Path
from statistics import median

from sentence_transformers import SentenceTransformer

import hetnet
from benchmarks import tasks
from benchmarks.corpora import hardware
from hetnet.text.hub import DEFAULT_ENCODER


def measure(task: tasks.Task, queries: int, scratch: Path) -> dict[str, float]:
    """Milliseconds for each side. They take turns, so that a drifting machine slows all."""
    fitted = tasks.Task(task.docs[:-queries], task.classes, task.columns)
    os.environ["HETNET_CACHE"] = str(scratch / "label")  # which then holds the tags that were fitted
    hetnet.Auto().fit(fitted.graph()).save(scratch / "model")
    model, encoder = hetnet.load(scratch / "model"), hetnet.SentenceEncoder()
    library = SentenceTransformer(DEFAULT_ENCODER)
    sides = {
        "label": lambda doc: model.predict([doc]),
        "hetnet's encoder": lambda doc: encoder.encode([doc["text"]], windows=model.windows),
        "sentence-transformers": lambda doc: library.encode([doc["text"]]),
    }
    times = defaultdict(list)
    for turn, doc in enumerate(task.docs[-queries:].to_dict("records")):
        for name, side in list(sides.items())[:: -1 if turn % 2 else 1]:  # the first to meet a length pays for it
            os.environ["HETNET_CACHE"] = str(scratch / name)
            start = time.perf_counter()
            side(doc)
            times[name].append(1000 * (time.perf_counter() - start))
    del os.environ["HETNET_CACHE"]
    return {name: median(values) for name, values in times.items()}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("corpora", type=Path)
    parser.add_argument("names", nargs="+")
    parser.add_argument("--queries", type=int, default=200)
    args = parser.parse_args()
    logging.getLogger("hetnet").setLevel(logging.ERROR)
    print(hardware())
    for corpus in args.names:
        with tempfile.TemporaryDirectory() as folder:
            found = measure(tasks.load(args.corpora / corpus), args.queries, Path(folder))
        label = found.pop("label")
        print(
            f"{corpus}: label {label:.1f} ms",
            *(f"{k} {v:.1f} ms, {label / v:.2f}x" for k, v in found.items()),
            sep="; ",
        )
