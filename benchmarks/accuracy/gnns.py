"""Auto against GraphSAGE, HAN and HGT, on the same vectors and the same examples.

    python -m benchmarks.accuracy.gnns CORPORA/arxiv_citations --shots 5 20 100 --seeds 3

Each seed draws its own examples, and all other documents are scored. The texts are encoded beforehand, so the times
are those of fitting and predicting. Auto also reads the class names, which the networks can't use.
"""

import argparse
import logging
import time
from pathlib import Path

import pandas as pd
import torch

import hetnet
from benchmarks import tasks
from benchmarks.accuracy.score import renumbered
from benchmarks.corpora import hardware
from hetnet.methods import method_class

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
parser.add_argument("corpus", type=Path)
parser.add_argument("--shots", type=int, nargs="+", default=[5, 20, 100], help="examples a class")
parser.add_argument("--seeds", type=int, default=3)
parser.add_argument("--networks", nargs="+", default=["graphsage", "han", "hgt"])
parser.add_argument("--hops", type=int, default=hetnet.ops.TrainGnn.hops, help="the networks' layers")
parser.add_argument("--limit", type=int, help="use only the first documents")
args = parser.parse_args()
logging.getLogger("hetnet").setLevel(logging.ERROR)

corpus, runs = renumbered(tasks.load(args.corpus, args.limit)), []
# This fit fills the encoder's cache and loads the kernels, so that no timed fit pays for either.
vectors = hetnet.Auto().fit(corpus.graph()).graph_["doc"].x
print(f"{hardware()}, {torch.get_num_threads()} threads")
for shots in args.shots:
    for seed in range(args.seeds):
        task = corpus.with_shots(shots, seed)
        graph = task.graph()
        models = {name: method_class(name)(seed=seed, hops=args.hops) for name in args.networks}
        for name, model in ({"auto": hetnet.Auto()} | models).items():
            wall, cpu = time.perf_counter(), time.process_time()
            predictions = model.fit(graph).predict(graph)
            times = {"seconds": time.perf_counter() - wall, "cpu_seconds": time.process_time() - cpu}
            accuracy, macro_f1 = task.score(predictions.to_frame().label)
            same = float(torch.cosine_similarity(model.graph_["doc"].x, vectors).mean())
            runs.append({"shots": shots, "method": name, "accuracy": accuracy, "macro_f1": macro_f1, **times})
            print(
                f"{shots} a class, seed {seed}, {name}: {accuracy:.1f}; cosine to Auto's vectors {same:.4f}", flush=True
            )

means = pd.DataFrame(runs).groupby(["shots", "method"], sort=False).mean()
print(means.round(1).to_string())
for shots in args.shots:
    rows = means.loc[shots]
    auto, best = rows.loc["auto"], rows.loc[rows.accuracy.drop("auto").idxmax()]
    lead, share = auto.accuracy - best.accuracy, auto.cpu_seconds / best.cpu_seconds
    print(f"{shots} a class: Auto is {lead:+.1f} points from {best.name}, in {share:.2f} of its CPU time.")
