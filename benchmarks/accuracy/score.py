"""Reproduce the README's accuracy figures: Auto with its defaults, from class names and with five examples a class.

python -m benchmarks.accuracy.score CORPORA [CORPUS ...] [--holdout] [--seeds 3]

Figures are percentages over the documents that aren't examples. `score` is the leaf accuracy or, where the classes
form a DAG, Example-F1. `peer` is the same score for the nearest class name or, with examples, for logistic regression,
both on the vectors of Auto's encoder.
"""

import argparse
import logging
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

import hetnet
from benchmarks import tasks
from benchmarks.corpora import hardware
from benchmarks.tasks import CORPORA, Task

SHOTS = 5


def renumbered(task: Task) -> Task:
    """The task with its documents numbered in order, since some corpora's own ids give the gold labels away."""
    new_ids = {id: f"n{row}" for row, id in enumerate(task.docs.id)}
    docs = task.docs.assign(id=task.docs.id.map(new_ids))
    if "reference" in docs:
        docs["reference"] = [[new_ids.get(id, id) for id in cited] for cited in docs.reference]
    return replace(task, docs=docs)


def measure(task: Task, output: pd.DataFrame) -> dict[str, float]:
    """Score an output table, which has a row for each of the task's documents."""
    scored = task.scored()
    right = (output.label.to_numpy(str) == task.docs.leaf.to_numpy(str))[scored]
    confidence = output.confidence.to_numpy(float)[scored]
    tenth = (10 * confidence).astype(int).clip(max=9)
    by_confidence = np.argsort(-confidence, kind="stable")
    return {
        "score": task.headline(output),
        "macro_f1": task.score(output.label)[1],
        "ece": 100 * np.abs(np.bincount(tenth, right - confidence)).sum() / len(right),
        "top_half": 100 * right[by_confidence[: len(right) // 2]].mean(),
    }


def peer(task: Task) -> float:
    """The baseline's score. Its path to a leaf goes through each class's first parent."""
    parents = {label["id"]: label["parents"] for label in task.classes}

    def path(label: str) -> list[str]:
        return [*path(parents[label][0]), label] if parents[label] else [label]

    labels = task.logistic() if task.examples else task.nearest_name()
    return task.headline(pd.DataFrame({"label": labels, "labels": map(path, labels)}))


def run(task: Task, shots: int, seed: int, holdout: bool) -> dict[str, float]:
    """Fit once. With `holdout`, fit on the first four fifths, and score the rest as new documents."""
    if not holdout:
        task = task.with_shots(shots, seed)
        return measure(task, task.fit()) | {"peer": peer(task)}
    cut = len(task.docs) * 4 // 5
    fitted, unseen = replace(task, docs=task.docs[:cut]), replace(task, docs=task.docs[cut:].reset_index(drop=True))
    model = hetnet.Auto().fit(fitted.with_shots(shots, seed).graph())
    return measure(unseen, model.predict(unseen.docs.drop(columns=["labels", "leaf"])).to_frame())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("corpora", type=Path, help="a folder with a subfolder for each corpus")
    parser.add_argument("names", nargs="*", default=CORPORA, metavar="CORPUS", help="by default the README's eleven")
    parser.add_argument("--holdout", action="store_true", help="fit on four fifths, and score the last fifth")
    parser.add_argument("--seeds", type=int, default=3, help="draws of the examples to average")
    args = parser.parse_args()
    if missing := [name for name in args.names if not (args.corpora / name).is_dir()]:
        parser.error(f"{args.corpora} has no folder for {', '.join(missing)}. Name the corpora that you have.")
    logging.getLogger("hetnet").setLevel(logging.ERROR)
    print(hardware())
    for title, shots, seeds in ("From class names", 0, 1), (f"With {SHOTS} examples a class", SHOTS, args.seeds):
        rows = {}
        for name in args.names:
            task = renumbered(tasks.load(args.corpora / name))
            if not (shots and task.is_dag):  # The published figures have no run with examples on the DAG.
                rows[name] = pd.DataFrame([run(task, shots, seed, args.holdout) for seed in range(seeds)]).mean()
        if rows:
            table = pd.DataFrame(rows).T
            table.loc["mean"] = table.mean()
            print(f"\n{title}\n{table.to_string(float_format='%.1f')}", flush=True)
