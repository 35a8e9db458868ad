"""Time encoding, with a cold cache, beside sentence-transformers' defaults; on a GPU, compare labels with the CPU's.

python -m benchmarks.speed.encode CORPORA/amazon_blitzer
"""

import argparse
import logging
import os
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median

import torch
from sentence_transformers import SentenceTransformer

import hetnet
from benchmarks.corpora import hardware, metadata_columns, read_corpus
from hetnet.text.hub import DEFAULT_ENCODER


def cold(work: Callable[[], object]) -> tuple[float, object]:
    """The seconds that `work` takes with an empty cache, and its result."""
    with tempfile.TemporaryDirectory() as os.environ["HETNET_CACHE"]:
        start = time.perf_counter()
        result = work()
        return time.perf_counter() - start, result


def compare_speed(texts: list[str], repeats: int) -> None:
    """Both sides have their model loaded and warm, and end with the vectors in main memory."""
    peer, ours = SentenceTransformer(DEFAULT_ENCODER), hetnet.SentenceEncoder()
    sides = {"peer": lambda part: peer.encode(part), "hetnet": lambda part: ours.encode(part).vectors.cpu().numpy()}
    seconds: dict[str, list[float]] = {side: [] for side in sides}
    vectors = {}
    for encode in sides.values():
        cold(lambda encode=encode: encode(texts[:64]))
    for _ in range(repeats):
        for side, encode in sides.items():
            taken, vectors[side] = cold(lambda encode=encode: encode(texts))
            seconds[side].append(taken)
    for side, taken in seconds.items():
        print(f"{side:7} {len(texts) / median(taken):8,.0f} docs/s; seconds:", *(f"{value:.2f}" for value in taken))
    cosine = (vectors["peer"] * vectors["hetnet"]).sum(1)
    print(f"ratio of the medians: {median(seconds['peer']) / median(seconds['hetnet']):.2f}")
    print(f"cosine to the peer's vectors: mean {cosine.mean():.4f}, least {cosine.min():.4f}")


def compare_labels(graph: hetnet.HetGraph) -> None:
    """Auto on the GPU, against the CPU in its own precision and in int8."""

    def labels(**options: str) -> torch.Tensor:
        seconds, found = cold(lambda: hetnet.Auto(**options).fit(graph).predict(graph).label)
        print(f"Auto with {options}: {seconds:.1f} s")
        return found

    on_gpu = labels(device="cuda")
    for precision in ("auto", "int8"):
        print(f"  agreement with the GPU: {(labels(device='cpu', precision=precision) == on_gpu).float().mean():.2%}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--limit", type=int, help="use the first N documents only")
    args = parser.parse_args()
    logging.getLogger("hetnet").setLevel(logging.ERROR)
    docs, classes = read_corpus(args.corpus)
    docs = docs[: args.limit]
    compare_speed([doc["text"] for doc in docs], args.repeats)
    if torch.cuda.is_available():
        compare_labels(hetnet.read(docs, labels=classes, metadata=metadata_columns(docs)))
    print(hardware())
