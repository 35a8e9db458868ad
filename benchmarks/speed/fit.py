"""Time a whole fit of each method through Python, with five examples a class.

python -m benchmarks.speed.fit CORPORA github_python github_sustain --methods metacat himecat

The first fit of a process also loads the kernels, and compiles them if they aren't cached yet.
"""

import argparse
import logging
import time
from pathlib import Path

from benchmarks.accuracy.methods import Run, prepare
from benchmarks.corpora import hardware
from hetnet.methods import method_class

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
parser.add_argument("corpora", type=Path)
parser.add_argument("names", nargs="+")
parser.add_argument("--methods", nargs="+", default=["metacat", "himecat"])
args = parser.parse_args()
logging.getLogger("hetnet").setLevel(logging.ERROR)
print(hardware())
for corpus in args.names:
    graph, _ = prepare(args.corpora, corpus, Run("", shots=5), seed=0)
    for name in args.methods:
        seconds = []
        for _ in range(2):
            start = time.perf_counter()
            method_class(name)().fit(graph).predict(graph)
            seconds.append(time.perf_counter() - start)
        print(f"{corpus:16} {name:10} {seconds[0]:.1f} s, then {seconds[1]:.1f} s", flush=True)
