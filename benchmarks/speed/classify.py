"""Time the whole `hetnet classify`, with a cold cache, beside the programs of `peers.py`. Start-up counts.

python -m benchmarks.speed.classify CORPORA/agnews [--docs 500000] [--setfit PYTHON] [--zero-shot 200]

SetFit runs in an environment of its own, whose Python you name. The zero-shot pipeline labels a sample, and its time
for all documents is its start-up plus its time per document.
"""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import mean, median
from typing import Any

from benchmarks.corpora import enlarged, hardware, read_corpus

PEERS = Path(__file__).with_name("peers.py").resolve()


class Race:
    """Runs each side on the same documents and class names."""

    def __init__(self, corpus: Path, size: int | None, scratch: Path) -> None:
        docs, classes = read_corpus(corpus)
        self.docs, self.scratch = enlarged(docs, size or len(docs)), scratch
        self.name_of = {label["id"]: label["name"] for label in classes}
        self.names, self.out = ",".join(self.name_of.values()), scratch / "out.jsonl"
        self.source = self.written(self.docs, "docs")

    def written(self, docs: list[dict[str, Any]], name: str) -> Path:
        path = self.scratch / f"{name}.jsonl"
        path.write_text("".join(json.dumps({"text": doc["text"]}) + "\n" for doc in docs), encoding="utf-8")
        return path

    def timed(self, *command: str | Path, cache: str = "") -> tuple[float, str]:
        """The seconds that a command takes, and what it prints."""
        start, environment = time.perf_counter(), os.environ | {"HETNET_CACHE": str(self.scratch / f"cache{cache}")}
        run = subprocess.run(command, env=environment, cwd=self.scratch, capture_output=True, text=True)
        if run.returncode:
            sys.exit(run.stderr)
        return time.perf_counter() - start, run.stdout

    def classify(self, names: str) -> list[str | Path]:
        return [sys.executable, "-m", "hetnet", "classify", self.source, "--out", self.out, "--labels", names]

    def right(self, docs: list[dict[str, Any]]) -> list[bool]:
        """For each line of the last output, whether it has the document's gold class."""
        said = [json.loads(line)["name"] for line in self.out.read_text(encoding="utf-8").splitlines()]
        return [name == self.name_of[doc["labels"][-1]] for name, doc in zip(said, docs, strict=True)]


def compare(race: Race, args: argparse.Namespace) -> None:
    """Alternate the sides, so that a drifting machine slows all."""
    pythons = {"cosine": sys.executable} | ({"setfit": os.path.abspath(args.setfit)} if args.setfit else {})
    sides = {peer: [python, PEERS, peer, race.source, race.names, race.out] for peer, python in pythons.items()}
    seconds: dict[str, list[float]] = {side: [] for side in (*sides, "hetnet")}
    for repeat in range(args.repeats):
        for side, command in (sides | {"hetnet": race.classify(race.names)}).items():
            seconds[side].append(race.timed(*command, cache=str(repeat))[0])
            right = race.right(race.docs)
            print(f"{side:7} {seconds[side][-1]:6.1f} s, accuracy {mean(right):.1%}", flush=True)
    ours = median(seconds.pop("hetnet"))
    for side, times in seconds.items():
        print(f"{side} takes {median(times) / ours:.2f} times as long, by the medians")
    if args.zero_shot:
        rows = random.Random(0).sample(range(len(race.docs)), args.zero_shot)
        sample = [race.docs[row] for row in rows]
        whole, own = race.timed(sys.executable, PEERS, "zero-shot", race.written(sample, "few"), race.names, race.out)
        each = float(own.split()[-1]) / len(rows)
        print(
            f"zero-shot: {each:.2f} s a document, {(whole + each * (len(race.docs) - len(rows))) / ours:.0f} times as "
            f"long; accuracy {mean(race.right(sample)):.1%}, where hetnet has {mean(right[row] for row in rows):.1%}"
        )
    again = race.timed(*race.classify("something else,another thing"), cache="0")[0]
    print(f"again, with other class names: {again:.1f} s")
    print(f"hetnet --help: {median(race.timed(sys.executable, '-m', 'hetnet', '--help')[0] for _ in range(5)):.2f} s")
    print(f"{len(race.docs):,} documents; {hardware()}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--docs", type=int, help="cut the corpus, or enlarge it by distinct copies")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--setfit", metavar="PYTHON")
    parser.add_argument("--zero-shot", type=int, metavar="DOCUMENTS")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        compare(Race(args.corpus, args.docs, Path(folder)), args)
