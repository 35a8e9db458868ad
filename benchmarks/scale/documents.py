"""Auto on many tweet-length documents, from a Parquet file to a file of predictions. For timing only.

python -m benchmarks.scale.documents [--docs 1000000] [--classes 1000] [--vectors]

The corpus is drawn at random: 25 words and three metadata columns a document. Classes have names and, with
`--vectors`, 5 examples each; then the documents bring unit vectors and nothing is encoded. The run is a process of
its own with a cold cache, and its start-up counts.
"""

import argparse
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

DIM, LENGTH, OWN_WORDS = 384, 25, 12


def generate(folder: Path, size: int, classes: int, own_vectors: bool) -> None:
    """Write the table, the class names and any vectors. Document `i` is drawn around class `i % classes`."""
    from tokenizers import Tokenizer

    from hetnet.text.hub import DEFAULT_ENCODER, obtain

    known = Tokenizer.from_file(str(obtain(DEFAULT_ENCODER).folder / "tokenizer.json")).get_vocab()
    vocabulary = [word for word in sorted(known, key=known.get) if word.isascii() and word.isalpha() and len(word) > 1]
    rng, gold = np.random.default_rng(0), np.arange(size) % classes
    topics = rng.integers(1000, len(vocabulary), (classes, OWN_WORDS))
    own = topics[gold[:, None], rng.integers(OWN_WORDS, size=(size, LENGTH))]
    words = np.where(rng.random(own.shape) < 0.25, own, (rng.zipf(1.2, own.shape) - 1) % len(vocabulary))
    lists = pa.ListArray.from_arrays(np.arange(size + 1) * LENGTH, pa.array(vocabulary).take(words.ravel()))
    table = {
        "text": pc.binary_join(lists, " "),
        "user": [f"u{user}" for user in gold + classes * rng.integers(max(size // classes // 5, 1), size=size)],
        "tags": [f"t{a};t{b}" for a, b in zip(gold // 2, rng.zipf(1.5, size) % 5000, strict=True)],
        "source": rng.choice(["web", "phone"], size),
    }
    pq.write_table(pa.table(table), folder / "docs.parquet")
    (folder / "names").write_text("\n".join(" ".join(vocabulary[word] for word in topic[:3]) for topic in topics))
    if own_vectors:
        vectors = rng.standard_normal((size, DIM), np.float32)
        vectors += 0.3 * rng.standard_normal((classes, DIM), np.float32)[gold]
        np.save(folder / "vectors.npy", vectors / np.linalg.norm(vectors, axis=1, keepdims=True))


class Stages:
    """Prints each stage's time, and the most memory so far."""

    def __init__(self) -> None:
        self.last = time.perf_counter()

    def done(self, stage: str) -> None:
        import torch

        gpu = ""
        if torch.cuda.is_initialized():
            torch.cuda.synchronize()
            gpu = f"{torch.cuda.max_memory_allocated() / 1e9:6.1f} GB on the GPU"
        peak, now = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9, time.perf_counter()
        print(f"{stage:16}{now - self.last:7.1f} s{peak:6.1f} GB{gpu}", flush=True)
        self.last = now

    def fit(self, model: Any, graph: Any) -> Any:
        """Fit, with a stage for each operator."""
        from unittest.mock import patch

        from hetnet.ops import Operator

        run = Operator.fit_transform

        def timed(step: Operator, graph: Any) -> Any:
            result = run(step, graph)
            self.done(type(step).__name__)
            return result

        with patch.object(Operator, "fit_transform", timed):
            return model.fit(graph)


def classify(folder: Path) -> None:
    """What is timed."""
    stages = Stages()
    import hetnet
    from benchmarks.corpora import hardware

    names, own = (folder / "names").read_text().split("\n"), (folder / "vectors.npy").exists()
    model = hetnet.Auto(encoder=None) if own else hetnet.Auto()
    stages.done("import")
    graph = hetnet.read(
        folder / "docs.parquet",
        metadata=["user", "tags", "source"],
        labels=names,
        examples={row: names[row % len(names)] for row in range(5 * len(names))} if own else None,
        vectors=np.load(folder / "vectors.npy") if own else None,
    )
    stages.done("read")
    predictions = stages.fit(model, graph).predict(graph)
    stages.done("predict")
    hetnet.write(predictions, folder / "out.parquet")
    stages.done("write")
    right = predictions.label.numpy() == np.arange(len(predictions)) % len(names)
    print(f"{right.mean():.1%} got the class that they were drawn around. {hardware()}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--docs", type=int, default=1_000_000)
    parser.add_argument("--classes", type=int, default=1000)
    parser.add_argument("--vectors", action="store_true")
    parser.add_argument("--generate", type=Path, help=argparse.SUPPRESS)
    parser.add_argument("--classify", type=Path, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.generate:
        generate(args.generate, args.docs, args.classes, args.vectors)
    elif args.classify:
        classify(args.classify)
    else:
        with tempfile.TemporaryDirectory() as scratch:  # a child would inherit this process's peak memory
            this = [sys.executable, "-m", __spec__.name]
            subprocess.run([*this, *sys.argv[1:], "--generate", scratch], check=True)
            start, cold = time.perf_counter(), os.environ | {"HETNET_CACHE": f"{scratch}/cache"}
            subprocess.run([*this, "--classify", scratch], check=True, env=cold)
            print(f"{'whole process':16}{time.perf_counter() - start:7.1f} s")
