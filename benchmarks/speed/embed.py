"""Time `EmbedNodes` on a MetaCat-style graph, beside gensim's skip-gram and PyG's MetaPath2Vec.

python -m benchmarks.speed.embed CORPORA/amazon_blitzer     # `pip install gensim` for the CPU's peer

The probe is the accuracy of logistic regression (C=10) on unit document vectors, trained on the
first tenth of the documents and scored on the rest. Our times are of the whole operator, with
its tables and its spectral start; the kernels are compiled beforehand.
"""

import argparse
import logging
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from sklearn.linear_model import LogisticRegression

import hetnet
from benchmarks import metapath2vec
from benchmarks.corpora import hardware, metadata_columns, read_corpus
from hetnet import ops
from hetnet.graph.keys import CONTAINS, HAS_GLOBAL, NEAR, backwards
from hetnet.runtime import pick_device

EDGES = {NEAR: 1, CONTAINS: 5, backwards(HAS_GLOBAL): 100}

Probe = Callable[[torch.Tensor], float]


def embed(graph: hetnet.HetGraph, probe: Probe, title: str, **options: object) -> tuple[float, float, float]:
    """The edges a second, the seconds and the probe."""
    operator = ops.EmbedNodes(edges=EDGES).set_params(**options)
    start = time.perf_counter()
    vectors = operator.fit_transform(graph)["doc"].z.cpu()
    seconds = time.perf_counter() - start
    rate, quality = operator.samples_ / seconds, probe(vectors)
    print(
        f"{title}: {operator.samples_ / 1e6:.0f} M edges in {seconds:.2f} s, {rate / 1e6:.1f} M/s, probe {quality:.3f}"
    )
    return rate, seconds, quality


def gensim_rate(graph: hetnet.HetGraph) -> float:
    """Skip-gram pairs a second on the same words. A full window and no subsampling let them be counted."""
    from gensim.models import Word2Vec

    sentences = [list(graph["word"].name[row[row >= 0]]) for row in graph["doc"].tokens.cpu().numpy()]
    model = Word2Vec(
        vector_size=100, sg=1, window=5, negative=5, sample=0, min_count=1, shrink_windows=False,
        workers=torch.get_num_threads(),
    )  # fmt: skip
    model.build_vocab(sentences)
    start = time.perf_counter()
    model.train(sentences, total_examples=len(sentences), epochs=3)
    rate = 3 * float(graph[NEAR].edge_weight.sum()) / (time.perf_counter() - start)
    print(f"gensim, 100 dimensions: {rate / 1e6:.2f} M pairs/s, so 30 M pairs take {30e6 / rate:.1f} s")
    return rate


def race(graph: hetnet.HetGraph, probe: Probe, limit: float) -> None:
    """MetaPath2Vec until it stops improving or time is up; then our least budget that matches its best probe."""
    history: list[tuple[float, float]] = []
    for seconds, vectors in metapath2vec.train(graph):
        history.append((probe(vectors), -seconds))
        print(f"MetaPath2Vec: {seconds:.1f} s, probe {history[-1][0]:.3f}", flush=True)
        if seconds > limit or max(history) not in history[-3:]:
            break
    best, theirs = max(history)
    for samples in (0, 2, 5, 10, 20, 50, 100, 200):
        _, ours, quality = embed(graph, probe, "warm start", samples=samples * 10**6)
        if quality >= best:
            print(f"probe {best:.3f} comes {-theirs / ours:.0f} times sooner")
            return
    print(f"probe {best:.3f} isn't reached")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--samples", type=int, default=200_000_000, help="of the run from a random start")
    parser.add_argument("--limit", type=float, default=600, help="seconds for MetaPath2Vec; 0 leaves it out")
    args = parser.parse_args()
    logging.getLogger("hetnet").setLevel(logging.ERROR)
    docs, classes = read_corpus(args.corpus)
    gold, tenth = np.array([doc["labels"][-1] for doc in docs]), len(docs) // 10

    def probe(vectors: torch.Tensor) -> float:
        """See the module's docstring."""
        unit = torch.nn.functional.normalize(vectors).numpy()
        return (
            LogisticRegression(alpha=0.1, max_iter=1000)
            .fit(unit[:tenth], gold[:tenth])
            .score(unit[tenth:], gold[tenth:])
        )

    graph = hetnet.read(docs, labels=classes, metadata=metadata_columns(docs)).to(pick_device())
    graph = ops.LinkWords(length=200, min_count=10, subsample=0)(graph)
    print(graph, hardware(), sep="\n")
    ops.EmbedNodes(edges=EDGES, samples=10**6).fit(graph)
    rate, _, _ = embed(graph, probe, "random start", samples=args.samples, warm_start=False)
    embed(graph, probe, "warm start, default budget")
    if graph.device.type == "cpu":
        print(f"{rate / gensim_rate(graph):.2f} times gensim's rate")
    if args.limit:
        race(graph, probe, args.limit)
