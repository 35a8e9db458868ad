"""Measure how often `predict` warns that new documents no longer look like the fitted ones.

python -m benchmarks.accuracy.drift CORPORA [CORPUS ...] [--limit 6000] [--hidden 3]

Auto is fitted on 60% of a corpus, without one of its larger classes; each of several is hidden in turn. The figures are
the percentages of batches that raise the warning, by the batch's size. `all` is one batch of as many as there are.
The batches are of `held-out` documents, of held-out documents of `one class`, of `another corpus` without its metadata,
or of held-out documents with `a fifth unseen`, from the hidden class. The first two should raise no warning.
"""

import argparse
import logging
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

import hetnet
from benchmarks import tasks

CORPORA = ["agnews", "20news", "dbpedia14", "amazon_blitzer", "twitter_airline", "github_python"]
SIZES, BATCHES = (5, 20, 200, 1000, "all"), 200
FOREIGN_DOCUMENTS = 1000


def trial(task: tasks.Task, hidden: str, other: pd.DataFrame, rng: np.random.Generator) -> list[dict]:
    """Fit without a class, and tell for many batches whether they raise the warning."""
    docs = task.docs.sample(frac=1, random_state=rng)
    unseen, rest = docs[docs.leaf == hidden], docs[docs.leaf != hidden]
    fitted, held = rest[: len(rest) * 3 // 5], rest[len(rest) * 3 // 5 :]
    model = hetnet.Auto().fit(
        replace(task, docs=fitted, classes=[c for c in task.classes if c["id"] != hidden]).graph()
    )
    found = model.predict(pd.concat([held, unseen, other.assign(id="other " + other.id)], ignore_index=True))
    usual, novel, foreign = np.split(np.arange(len(found)), np.cumsum([len(held), len(unseen)]))
    classes, results = list(held.groupby("leaf").indices.values()), []
    for size in SIZES:
        for number in range(len(classes) if size == "all" else BATCHES):
            one = classes[number % len(classes)]
            kinds = {"held-out": [usual], "one class": [one], "another corpus": [foreign]}
            for kind, pools in (kinds | {"a fifth unseen": [*np.array_split(usual, 4), novel]}).items():
                if (each := min(map(len, pools)) if size == "all" else size // len(pools)) <= min(map(len, pools)):
                    rows = np.concatenate([rng.choice(pool, each, replace=False) for pool in pools])
                    warned = model.drift().add(found.label[rows], found.near[rows]).warn()
                    results.append({"kind": kind, "size": size, "warned": warned})
    return results


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("corpora", type=Path, help="a folder with a subfolder for each corpus")
    parser.add_argument("names", nargs="*", default=CORPORA, metavar="CORPUS", help="by default six")
    parser.add_argument("--limit", type=int, default=6000, help="documents of each corpus")
    parser.add_argument("--hidden", type=int, default=3, help="classes to hide, one at a time")
    args = parser.parse_args()
    logging.getLogger("hetnet").setLevel(logging.ERROR)
    results, rng = [], np.random.default_rng(0)
    for name in args.names:
        task = tasks.load(args.corpora / name, args.limit)
        other = tasks.load(args.corpora / ("dbpedia14" if name == "agnews" else "agnews"), FOREIGN_DOCUMENTS).docs
        for hidden in task.docs.leaf.value_counts().index[: args.hidden]:
            results += [row | {"corpus": name} for row in trial(task, hidden, other, rng)]
    table = 100 * pd.DataFrame(results).pivot_table("warned", ["kind", "corpus"], "size", sort=False)
    print(table.sort_index(level=0, sort_remaining=False).to_string(float_format="%.1f", na_rep=""))
