"""What Auto promises beyond accuracy, each as a suite.

python -m benchmarks.accuracy.auto CORPORA SUITE... [--only CORPUS]... [--limit N] [--seeds 3]

harm      Auto against plain cosine and logistic regression, and what examples, keywords and useless columns cost
skew      class sizes at 50 to 1, and a quarter of the classes without documents, against plain cosine
none      AUROC of the catch-all for a quarter of the classes, hidden from the label set
multi     Example-F1 with and without several paths
parents   how often a document stops at a parent, and how often it is then right
curve     20, 100, 1,000 and 5,000 random examples, against logistic regression
weak      the gain from a weak source on a fifth of the documents: one that is 80% right, and a random one
suggest   100 suggested answers against 100 random ones
explain   the fall in probability without the top evidence, and without as much at random
ablation  Auto without each of its parts
effort    the default against `best`
compare   all ten methods and the two peers, with names and 5 examples a class
"""

import argparse
import logging
import random
import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from statistics import mean
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

import hetnet
from benchmarks import tasks
from benchmarks.corpora import hardware
from benchmarks.tasks import CORPORA, Task
from hetnet import ops
from hetnet.methods import METHODS, method_class

Row = dict[str, float]
CURVE = (20, 100, 1000, 5000)

# For each part of Auto, the options that turn it off; None drops the step.
PARTS: dict[str, dict[type, dict[str, Any] | None]] = {
    "self-training": {ops.SelfTrain: {"rounds": 0}},
    "class sizes": {ops.SelfTrain: {"priors": 0}},
    "words": {ops.MatchNames: {"words": 0}, ops.SelfTrain: {"voters": (ops.Discriminant(),)}},
    "neighbours": {ops.Smooth: None, ops.SelfTrain: {"neighbours": 0}},
    "metadata": {ops.Propagate: {"strength": 0}, ops.SelfTrain: {"metadata": 0}},
    "hops": {ops.Propagate: {"hops": 1}},
    "taxonomy": {ops.Encode: {"paths": False}, ops.MatchNames: {"ancestors": 0, "relatives": 0},
                 ops.SelfTrain: {"voters": (ops.Discriminant(), ops.WordCentroids(ancestors=0))}},
    "names apart": {ops.MatchNames: {"apart": 0}},
    "tag text": {ops.Centre: {"tags": 0}},
    "windows": {ops.Encode: {"windows": 1}},
}  # fmt: skip


class Without(hetnet.Auto):
    """Auto with one of `PARTS` turned off."""

    part: str = ""

    def steps(self) -> list[ops.Operator]:
        """Auto's steps, changed."""
        changes = [(step, PARTS[self.part].get(type(step), {})) for step in super().steps()]
        return [step.set_params(**options) for step, options in changes if options is not None]


def accuracy(task: Task, model: hetnet.Method | None = None) -> float:
    """Leaf accuracy; in a DAG, Example-F1."""
    return task.headline(task.fit(model))


def harm(task: Task, args: argparse.Namespace) -> Row:
    """Leaf accuracy, and the gain from each addition."""
    seeds, size, labels = range(args.seeds), len(task.docs), task.fit().label
    plain, shots = task.score(labels)[0], [task.with_shots(5, seed) for seed in seeds]
    few = [shot.score(shot.fit().label)[0] for shot in shots]
    many = task.with_shots(50, 0)

    def gain(values: Any) -> float:
        return task.score(task.with_column(values).fit().label)[0] - plain

    noise = [np.random.default_rng(seed).integers([10, 100, 1000][seed % 3], size=size) for seed in seeds]
    row = {
        "names": plain,
        "cosine": task.score(task.nearest_name())[0],
        "5 a class": mean(few),
        "logistic 5": mean(shot.score(shot.logistic())[0] for shot in shots),
        "50 a class": many.score(many.fit().label)[0],
        "logistic 50": many.score(many.logistic())[0],
        "+examples": mean(few) - mean(shot.score(labels)[0] for shot in shots),
        "+random": mean(gain([f"v{value}" for value in values]) for values in noise),
        "+constant": gain("same"),
        "+unique": gain([f"v{row}" for row in range(size)]),
    }
    described = tasks.load(args.folder, args.limit, keywords=True)
    if any(label.get("keywords") for label in described.classes):
        row["+keywords"] = task.score(described.fit().label)[0] - plain
    return row


def skew(task: Task, args: argparse.Namespace) -> Row:
    """Accuracy and macro-F1, and the least lead over the cosine in any one draw."""
    row, leads = {}, []
    for title, draw in {"skew": lambda seed: task.skewed(50, seed), "empty": task.emptied}.items():
        drawn = [draw(seed) for seed in range(args.seeds) if title == "skew" or len(task.leaves) > 2]
        if drawn:
            scores = np.array([[*t.score(t.fit().label), *t.score(t.nearest_name())] for t in drawn])
            names = (f"{title}{who} {score}" for who in ("", " cosine") for score in ("acc", "F1"))
            row |= dict(zip(names, scores.mean(0), strict=True))
            leads.append((scores[:, :2] - scores[:, 2:]).min())
    return row | {"least lead": min(leads)}


def none(task: Task, args: argparse.Namespace) -> Row:
    """AUROC, and the shares of the hidden classes' and of the other documents that get `none`."""
    rows = []
    for seed in range(args.seeds):
        graph, hidden = task.hiding(seed).graph(allow_none=True), task.docs.leaf.isin(task.quarter(seed)).to_numpy()
        predictions = hetnet.Auto().fit(graph).predict(graph)
        said = (predictions.to_frame().label == "none").to_numpy()
        rows.append(
            [roc_auc_score(hidden, predictions.probabilities()["none"]), said[hidden].mean(), said[~hidden].mean()]
        )
    return dict(zip(["AUROC", "hidden caught", "others lost"], 100 * np.mean(rows, 0), strict=True))


def multi(task: Task, args: argparse.Namespace) -> Row:
    """Example-F1 on all documents, and on those with several gold leaves."""
    leaves, row = set(task.leaves), {}
    several = np.array([len(leaves.intersection(labels)) > 1 for labels in task.docs.labels])
    for title, on in {"one path": False, "multi-label": True}.items():
        scores = 100 * task.example_f1(task.fit(hetnet.Auto(multi_label=on)))
        row |= {
            f"{title}, all": scores.mean(),
            f"{title}, several": scores[several].mean() if several.any() else np.nan,
        }
    return row


def parents(task: Task, args: argparse.Namespace) -> Row:
    """With `parent_below=0.5`."""
    frame = task.fit(hetnet.Auto(parent_below=0.5))
    stopped = ~frame.label.isin(task.leaves)
    right = pd.Series([label in gold for label, gold in zip(frame.label, task.docs.labels, strict=True)])
    return {"stopped": 100 * stopped.mean(), "right there": 100 * right[stopped].mean(), "right": 100 * right.mean()}


def curve(task: Task, args: argparse.Namespace) -> Row:
    """Leaf accuracy on the documents that are never examples. At most two thirds of a corpus become examples."""
    most, rows = min(CURVE[-1], 2 * len(task.docs) // 3), []
    for seed in range(args.seeds):
        ids = random.Random(seed).sample(list(task.docs.id), most)
        judge, drawn = task.with_answers(ids), {size: task.with_answers(ids[:size]) for size in (0, *CURVE)}
        row = {f"Auto {size}": judge.score(given.fit().label)[0] for size, given in drawn.items()}
        rows.append(row | {f"logistic {size}": judge.score(drawn[size].logistic())[0] for size in CURVE})
    return pd.DataFrame(rows).mean().to_dict()


def weak(task: Task, args: argparse.Namespace) -> Row:
    """The change in leaf accuracy over all documents."""
    plain, rng = task.score(task.fit().label)[0], np.random.default_rng(0)
    docs, leaves = task.docs.dropna(subset="leaf").sample(frac=0.2, random_state=0), np.array(task.leaves)
    wrong = leaves[
        (pd.Index(leaves).get_indexer(docs.leaf) + rng.integers(1, len(leaves), size=len(docs))) % len(leaves)
    ]
    sources = {
        "80% right": docs.leaf.where(rng.random(len(docs)) < 0.8, wrong),
        "random": rng.choice(leaves, len(docs)),
    }
    outputs = {name: task.fit(weak_labels=dict(zip(docs.id, said, strict=True))) for name, said in sources.items()}
    return {name: task.score(output.label)[0] - plain for name, output in outputs.items()}


def suggest(task: Task, args: argparse.Namespace) -> Row:
    """Accuracy on the documents that weren't answered."""
    suggested = task.with_answers(hetnet.Auto().fit(task.graph()).suggest(100).id)
    drawn = [task.with_answers(random.Random(seed).sample(list(task.docs.id), 100)) for seed in range(args.seeds)]
    chance, chosen = mean(t.score(t.fit().label)[0] for t in drawn), suggested.score(suggested.fit().label)[0]
    return {"random": chance, "suggested": chosen, "gain": chosen - chance}


def explain(task: Task, args: argparse.Namespace) -> Row:
    """Over 20 documents that weren't fitted, in points of probability."""
    model, rng = hetnet.Auto().fit(replace(task, docs=task.docs[20:]).graph()), random.Random(0)
    falls = []
    for doc in task.docs[:20].to_dict("records"):
        found = model.explain(doc=doc, top=3)
        top = list(found.evidence.item[found.evidence.kind == "word"])
        chance = rng.sample(sorted(set(re.findall(r"[^\W_]+", doc["text"].lower()))), len(top))
        texts = [re.sub(rf"(?i)\b({'|'.join(words)})\b", "", doc["text"]) for words in (top, chance)]
        after = [model.predict([doc | {"text": text}]).probabilities()[found.label].item() for text in texts]
        falls.append([100 * (found.confidence - value) for value in after])
    return dict(zip(["top 3 words", "3 random words"], np.mean(falls, 0), strict=True))


def ablation(task: Task, args: argparse.Namespace) -> Row:
    """From names: Auto, and the change without each part."""
    whole = accuracy(task)
    return {"Auto": whole} | {part: accuracy(task, Without(part=part)) - whole for part in PARTS}


def effort(task: Task, args: argparse.Namespace) -> Row:
    """From names."""
    fast, best = accuracy(task), accuracy(task, hetnet.Auto(effort="best"))
    return {"fast": fast, "best": best, "gain": best - fast}


def compare(task: Task, args: argparse.Namespace) -> Row:
    """Leaf accuracy on one draw of examples. A method that refuses the corpus has no figure."""
    task = task.with_shots(5, 0)
    row = {"cosine": task.score(task.nearest_name())[0], "logistic": task.score(task.logistic())[0]}
    row["auto, best"] = task.score(task.fit(hetnet.Auto(effort="best")).label)[0]
    for name in METHODS:
        try:
            row[name] = task.score(task.fit(method_class(name)()).label)[0]
        except hetnet.InputError as error:
            print(f"{name} on {args.folder.name}: {error}")
    return row


SUITES: dict[str, tuple[Callable[[Task, argparse.Namespace], Row], list[str]]] = {
    "harm": (harm, CORPORA),
    "skew": (skew, CORPORA),
    "none": (none, ["20news", "dbpedia14"]),
    "multi": (multi, ["arxiv_recent"]),
    "parents": (parents, ["20news", "github_sustain", "arxiv_recent", "amazon531"]),
    "curve": (curve, CORPORA),
    "weak": (weak, CORPORA),
    "suggest": (suggest, CORPORA),
    "explain": (explain, ["agnews", "github_python", "twitter_airline"]),
    "ablation": (ablation, CORPORA),
    "effort": (effort, CORPORA),
    "compare": (compare, ["github_python", "github_sustain", "twitter_airline", "agnews"]),
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("corpora", type=Path)
    parser.add_argument("suites", nargs="+", choices=SUITES, metavar="SUITE")
    parser.add_argument("--only", action="append", metavar="CORPUS", help="repeatable")
    parser.add_argument("--limit", type=int, help="use each corpus's first documents")
    parser.add_argument("--seeds", type=int, default=3)
    args = parser.parse_args()
    logging.getLogger("hetnet").setLevel(logging.ERROR)
    print(hardware())
    for name in args.suites:
        suite, corpora = SUITES[name]
        rows = {}
        for corpus in args.only or corpora:
            args.folder = args.corpora / corpus
            rows[corpus] = suite(tasks.load(args.folder, args.limit), args)
        table = pd.DataFrame(rows).T
        table.loc["mean"] = table.mean()
        print(f"\n{name}\n{table.to_string(float_format='%.1f', na_rep='')}", flush=True)
