"""Time and memory for a graph file with ten million edges of four types, whose papers have vectors.

python -m benchmarks.scale.edges [--edges N] [--target author|paper]
"""

import argparse
import logging
import multiprocessing
import resource
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

import hetnet
from benchmarks.corpora import hardware

CLASSES, DIM, SHOTS = 20, 128, 20
GRAPH = """
nodes:
  paper: {file: paper.parquet, id: id, vectors: paper.npy}
  author: {file: author.parquet, id: id}
  venue:
  field:
edges:
  - {file: writes.parquet, from: author, to: paper}
  - {file: cites.parquet, from: paper, to: paper}
  - {file: venue.parquet, from: paper, to: venue}
  - {file: field.parquet, from: paper, to: field}
"""


def write_graph(folder: Path, edges: int) -> None:
    """Node `n` of any type has the class `n % CLASSES`. Four edges in five keep to a class, and some ends are hubs."""
    rng = np.random.default_rng(0)
    sizes = {"paper": edges * 7 // 100, "author": edges // 20, "venue": 400, "field": edges // 200}
    for kind in ("paper", "author"):
        pd.DataFrame({"id": np.arange(sizes[kind])}).to_parquet(folder / f"{kind}.parquet")
    centres = rng.normal(size=(CLASSES, DIM)).astype(np.float32)
    noise = rng.standard_normal((sizes["paper"], DIM), np.float32)
    np.save(folder / "paper.npy", noise + 0.2 * centres[np.arange(sizes["paper"]) % CLASSES])
    kinds = {"writes": ("author", "paper", 0.25), "cites": ("paper", "paper", 0.4)}
    kinds |= {"venue": ("paper", "venue", 0.07), "field": ("paper", "field", 0.28)}
    for name, (source, target, share) in kinds.items():
        count, drawn = round(share * edges), round(share * edges * (1 if name == "venue" else 1.05))
        row = np.arange(drawn) % sizes[source]
        label = np.where(rng.random(drawn) < 0.8, row % CLASSES, rng.integers(CLASSES, size=drawn))
        popular = rng.random(drawn) ** (1 if name == "writes" else 2)
        table = pd.DataFrame({"a": row, "b": (popular * (sizes[target] // CLASSES)).astype(int) * CLASSES + label})
        table = table.drop_duplicates()
        table[(table.a != table.b) | (source != target)].head(count).to_parquet(folder / f"{name}.parquet", index=False)
    (folder / "graph.yaml").write_text(GRAPH)


def main() -> None:
    """Write the graph in another process, so that its memory doesn't count. Then read, fit and predict."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--edges", type=int, default=10_000_000)
    parser.add_argument("--target", choices=["author", "paper"], default="author")
    args = parser.parse_args()
    logging.getLogger("hetnet").setLevel(logging.ERROR)
    with tempfile.TemporaryDirectory() as folder:
        writer = multiprocessing.get_context("fork").Process(target=write_graph, args=(Path(folder), args.edges))
        writer.start()
        writer.join()
        examples = {row: f"class {row % CLASSES}" for row in range(SHOTS * CLASSES)}
        start, cpu = time.perf_counter(), time.process_time()
        graph = hetnet.read(Path(folder) / "graph.yaml", target=args.target, examples=examples)
        read = time.perf_counter() - start
        model = hetnet.Auto(device="cpu").fit(graph)
        label = model.predict(graph).label.numpy()
    seconds, cpu = time.perf_counter() - start, time.process_time() - cpu
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    print(f"{graph}\n{hardware()}")
    print(f"{seconds:.0f} s ({read:.0f} s to read, {cpu:.0f} s of CPU), {peak:.1f} GB")
    print(f"accuracy {100 * np.mean(label == np.arange(len(label)) % CLASSES):.1f}")
    print({name: round(value, 2) for name, value in model.usefulness_.items()})


if __name__ == "__main__":
    main()
