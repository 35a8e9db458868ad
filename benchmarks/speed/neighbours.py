"""The recall and time of the approximate neighbour search, on all the corpora's documents together.

python -m benchmarks.speed.neighbours CORPORA [--limit N] [--probes 16 ...]
"""

import argparse
import time
from pathlib import Path

import torch
from torch.nn import functional as F

import hetnet
from benchmarks.corpora import hardware, read_corpus
from benchmarks.tasks import CORPORA
from hetnet.ops.utils.knn import Cells, nearest

K, QUERIES = 15, 5000  # the exact search is run for a sample, and its time scaled up

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("corpora", type=Path)
    parser.add_argument("--limit", type=int, help="a random sample of so many documents")
    parser.add_argument("--probes", type=int, nargs="+", default=[Cells.probes])
    args = parser.parse_args()
    texts = sorted({doc["text"] for name in CORPORA for doc in read_corpus(args.corpora / name, False)[0]})
    vectors = hetnet.SentenceEncoder().encode(texts).vectors
    shuffle = torch.randperm(len(texts), generator=torch.Generator().manual_seed(0))[: args.limit]
    vectors = F.normalize(vectors - vectors.mean(0), dim=1)[shuffle]
    rows = torch.arange(len(vectors), device=vectors.device)
    start = time.perf_counter()
    wanted = nearest(vectors[:QUERIES], vectors, K, rows[:QUERIES])[1].cpu()
    print(f"{hardware()}; {len(rows):,} documents; exact: {(time.perf_counter() - start) * len(rows) / QUERIES:.1f} s")
    for probes in args.probes:
        start = time.perf_counter()
        found = Cells(probes=probes).fit(vectors, rows).nearest(vectors, vectors, K, rows)[1][:QUERIES].cpu()
        recall = (wanted[:, :, None] == found[:, None]).any(2).float().mean()
        print(f"{probes} probes: {time.perf_counter() - start:.1f} s, recall {recall:.3f}")
