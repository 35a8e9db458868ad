"""Auto on many short documents with their own vectors, from a Parquet file to predictions. For timing only.

python benchmarks/scale.py [--docs 10000] [--classes 1000]

The corpus is drawn at random: 20 words and three metadata columns a document, and 5 examples a class.
"""

import argparse
import resource
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from corpora import hardware

import hetnet

DIM, WORDS, LENGTH = 384, 50_000, 20


def corpus(size: int, classes: int) -> tuple[pd.DataFrame, np.ndarray, np.ndarray]:
    """The table, the vectors and the classes that they were drawn around."""
    rng = np.random.default_rng(0)
    gold = np.arange(size) % classes
    vectors = rng.standard_normal((size, DIM), np.float32)
    vectors += 0.4 * rng.standard_normal((classes, DIM), np.float32)[gold]
    own = (gold[:, None] * 37 + rng.integers(30, size=(size, LENGTH))) % WORDS
    words = np.where(rng.random(own.shape) < 0.2, own, rng.zipf(1.2, own.shape) % WORDS)
    vocabulary = np.array([f"w{number}" for number in range(WORDS)], object)
    table = {
        "text": [" ".join(row) for row in vocabulary[words]],
        "user": [f"u{user}" for user in gold + classes * rng.integers(max(size // classes // 5, 1), size=size)],
        "tags": [f"t{a};t{b}" for a, b in zip(gold // 2, rng.zipf(1.5, size) % 5000, strict=True)],
        "source": rng.choice(["web", "phone"], size),
    }
    return pd.DataFrame(table), vectors, gold


def report(stage: str, start: float) -> None:
    """The stage's time, and the most memory so far."""
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    print(f"{stage:16}{time.perf_counter() - start:7.1f} s{peak:6.1f} GB", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--docs", type=int, default=10_000)
    parser.add_argument("--classes", type=int, default=1000)
    args = parser.parse_args()
    table, vectors, gold = corpus(args.docs, args.classes)
    print(hardware())
    with tempfile.TemporaryDirectory() as folder:
        table.to_parquet(path := Path(folder) / "docs.parquet")
        began = time.perf_counter()
        examples = {row: f"class {gold[row]}" for row in range(5 * args.classes)}
        graph = hetnet.read(path, metadata=["user", "tags", "source"], examples=examples, vectors=vectors)
        del table, vectors
        report("read", began)
        for step in [*hetnet.Auto(encoder=None).steps(), hetnet.ops.Decode()]:
            start, graph = time.perf_counter(), step.fit_transform(graph)
            report(type(step).__name__, start)
        report("all", began)
        print(f"accuracy {(graph['doc'].label.cpu().numpy() == gold).mean():.3f}")
