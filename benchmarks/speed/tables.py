"""CPU seconds per million rows for each reader and writer, and for the steps between them.

python -m benchmarks.speed.tables [--rows 100000 1000000]
"""

import argparse
import gc
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch

import hetnet
from hetnet.graph.table.corpus import join_text, make_corpus
from hetnet.graph.table.schema import infer_schema

CLASSES, CANDIDATES = 1000, 32
METADATA = ["user", "tags", "language"]


def tweets(rows: int, seed: int = 0) -> pd.DataFrame:
    """Made-up texts of 18 words, a tenth of them not ASCII, with an id and three metadata columns."""
    rng = np.random.default_rng(seed)
    words = np.array(["".join(letters) for letters in rng.choice(list("etaoinshrdlu"), (20_000, 5))], object)
    words[::200] += "é"
    tags = words[rng.integers(2000, size=(rows, 3))].tolist()
    columns = {
        "id": [f"t{row}" for row in range(rows)],
        "text": list(map(" ".join, words[rng.integers(len(words), size=(rows, 18))].tolist())),
        "user": [f"user{number}" for number in rng.integers(rows // 5, size=rows)],
        "tags": [own[:count] for own, count in zip(tags, rng.integers(4, size=rows), strict=True)],
        "language": rng.choice(["en", "fr", "de"], rows),
    }
    return pd.DataFrame(columns)


def measure(rows: int, folder: Path) -> dict[str, float]:
    """Each step's time."""
    times = {}

    def timed(name: str, work: Callable[..., Any], *args: Any, **options: Any) -> Any:
        start = time.process_time()
        result = work(*args, **options)
        times[name] = (time.process_time() - start) * 1e6 / rows
        return result

    taxonomy, docs = hetnet.read_labels([f"class {number}" for number in range(CLASSES)]), tweets(rows)
    (folder / "docs.txt").write_text("\n".join(docs["text"]), encoding="utf-8")
    timed("read txt", hetnet.read_table, folder / "docs.txt")
    for kind in ("csv", "tsv", "json", "jsonl", "jsonl.gz", "parquet"):
        path = folder / f"docs.{kind}"
        hetnet.write(docs.assign(tags=docs["tags"].map(";".join)) if kind.endswith("sv") else docs, path)
        table = timed(f"read {kind}", hetnet.read_table, path)
        if kind in ("csv", "jsonl", "parquet"):
            schema = timed(f"  schema, {kind}", infer_schema, table, id="id", metadata=METADATA)
            corpus = timed(f"  corpus, {kind}", make_corpus, table, schema, taxonomy)
            timed(f"  text, {kind}", join_text, corpus.table, schema)
            timed(f"  metadata, {kind}", list, (column.values(corpus.table[column.name]) for column in schema.metadata))
    score, candidate = torch.rand(rows, CANDIDATES).softmax(1), torch.randint(CLASSES, (rows, CANDIDATES))
    label = candidate[:, 0]
    found = hetnet.Predictions(
        corpus.ids, taxonomy, pd.DataFrame(), label, score[:, 0], label[:, None], score, candidate
    )
    for kind in ("csv", "jsonl", "jsonl.gz", "parquet", "txt"):
        timed(f"write {kind}", hetnet.write, found, folder / f"out.{kind}")
    timed("to_frame", found.to_frame)
    return times


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[100_000, 1_000_000])
    gc.set_threshold(200_000, 50, 100)  # as the command does
    with tempfile.TemporaryDirectory() as scratch:
        results = {f"{rows:,} rows": measure(rows, Path(scratch)) for rows in parser.parse_args().rows}
    print(pd.DataFrame(results).round(2).to_string())
