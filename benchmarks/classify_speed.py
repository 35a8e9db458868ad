"""Time the whole `hetnet classify`, with a cold cache, beside `nearest_name.py`. Start-up counts.

python benchmarks/classify_speed.py CORPORA/agnews
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import mean, median

from corpora import hardware, read_corpus


def timed(*command: str | Path, **environment: str) -> tuple[float, str]:
    """The seconds that a Python command takes, and its standard error."""
    start = time.perf_counter()
    run = subprocess.run([sys.executable, *command], env=os.environ | environment, capture_output=True, text=True)
    if run.returncode:
        sys.exit(run.stderr)
    return time.perf_counter() - start, run.stderr.strip()


def compare(corpus: Path, repeats: int, scratch: Path) -> None:
    """Alternate the two sides, so that a drifting machine slows both."""
    docs, classes = read_corpus(corpus)
    name_of = {label["id"]: label["name"] for label in classes}
    names, source, out = ",".join(name_of.values()), scratch / "docs.jsonl", scratch / "out.jsonl"
    source.write_text("".join(json.dumps({"text": doc["text"]}) + "\n" for doc in docs), encoding="utf-8")
    classify = ["-m", "hetnet", "classify", source, "--out", out, "--labels"]
    sides = {"peer": [Path(__file__).with_name("nearest_name.py"), source, names, out], "hetnet": [*classify, names]}
    seconds: dict[str, list[float]] = {side: [] for side in sides}
    for repeat in range(repeats):
        cache = str(scratch / f"cache{repeat}")
        for side, command in sides.items():
            seconds[side].append(timed(*command, HETNET_CACHE=cache)[0])
            said = [json.loads(line)["name"] for line in out.read_text(encoding="utf-8").splitlines()]
            accuracy = mean(name == name_of[doc["labels"][-1]] for name, doc in zip(said, docs, strict=True))
            print(f"{side:7} {seconds[side][-1]:6.1f} s, accuracy {accuracy:.1%}", flush=True)
    print(f"ratio of the medians: {median(seconds['peer']) / median(seconds['hetnet']):.2f}")
    again, log = timed(*classify, "something else,another thing", HETNET_CACHE=cache)
    print(f"again, with other class names: {again:.1f} s. {log.splitlines()[0]}")
    print(f"hetnet --help: {median(timed('-m', 'hetnet', '--help')[0] for _ in range(5)):.2f} s")
    print(hardware())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--repeats", type=int, default=3)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        compare(args.corpus, args.repeats, Path(folder))
