"""Time the whole `hetnet discover`, with a cold cache, beside BERTopic with the same encoder. Start-up counts.

python -m benchmarks.speed.discover CORPORA/agnews [--docs 2000] [--bertopic PYTHON]

Both sides get the text alone, and choose the number of classes. BERTopic has its defaults, and runs with the Python
that you name, or else with this one.
"""

import argparse
import os
import sys
import tempfile
from pathlib import Path
from statistics import median

from benchmarks.corpora import hardware
from benchmarks.speed.classify import PEERS, Race


def compare(race: Race, python: str, repeats: int) -> None:
    """Alternate the sides, so that a drifting machine slows both."""
    seconds: dict[str, list[float]] = {"bertopic": [], "hetnet": []}
    for repeat in map(str, range(repeats)):
        theirs = [os.path.abspath(python), PEERS, "bertopic", race.source, "", race.out]
        ours = [sys.executable, "-m", "hetnet", "discover", race.source, "--out", f"labels{repeat}.yaml"]
        for side, command in zip(seconds, (theirs, ours), strict=True):
            seconds[side].append(race.timed(*command, cache=repeat)[0])
            print(f"{side:8} {seconds[side][-1]:6.1f} s", flush=True)
    print(f"BERTopic takes {median(seconds['bertopic']) / median(seconds['hetnet']):.2f} times as long, by the medians")
    print(f"{len(race.docs):,} documents; {hardware()}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--docs", type=int, help="cut the corpus, or enlarge it by distinct copies")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--bertopic", metavar="PYTHON", default=sys.executable)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        compare(Race(args.corpus, args.docs, Path(folder)), args.bertopic, args.repeats)
