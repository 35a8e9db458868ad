"""Fit Auto's constants again, and report accuracy and calibration on each corpus when the fit leaves it out.

python -m benchmarks.accuracy.refit CORPORA [CORPUS ...] [--limit 6000] [--only accuracy|confidence]

Each corpus is scored from names and with five examples a class. For accuracy, each constant in turn is multiplied and
divided by 1.5, a parabola goes through the three mean scores, and all constants take half a step to their parabolas'
tops. Repeat that until the step gains nothing. For confidence, a logistic regression predicts whether a label is right.
Copy the printed values to `hetnet/ops/constants.py`. `rest_margin` and `least_fit` need a class to be missing, so
compare their values with the suite `none` of `benchmarks.accuracy.auto`.
"""

import argparse
import logging
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression

import hetnet
from benchmarks import tasks
from benchmarks.accuracy.score import SHOTS, measure, renumbered
from benchmarks.tasks import CORPORA, Task
from hetnet import ops
from hetnet.ops.constants import FITTED

FACTOR, DAMPING = 1.5, 0.5
CONFIDENCE = [name for name in asdict(FITTED) if name.startswith("confidence_")]
ACCURACY = [name for name in asdict(FITTED) if name not in (*CONFIDENCE, "rest_margin", "least_fit")]

Values = dict[str, float]


class Trial:
    """One task, fitted again and again. The steps before the first changed one keep their results."""

    def __init__(self, task: Task) -> None:
        self.task, self.steps, self.graphs = task, [], [task.graph()]
        self.fit({}, keep=True)

    def fit(self, constants: Values, until: type = ops.SelfTrain, keep: bool = False) -> hetnet.HetGraph:
        """The graph after Auto's steps up to that one."""
        steps = hetnet.Auto(constants=constants).steps()
        steps = steps[: [type(step) for step in steps].index(until) + 1]
        same = next((n for n, (a, b) in enumerate(zip(steps, self.steps, strict=False)) if repr(a) != b), None)
        graphs = self.graphs[: 1 + (min(len(steps), len(self.steps)) if same is None else same)]
        for step in steps[len(graphs) - 1 :]:
            graphs.append(step.fit_transform(graphs[-1]))
        if keep:
            self.steps, self.graphs = list(map(repr, steps)), graphs
        return graphs[-1]

    def output(self, constants: Values, until: type = ops.SelfTrain) -> pd.DataFrame:
        """The columns of an output table that scoring needs."""
        docs = ops.Decode()(graph := self.fit(constants, until))["doc"]
        ids = np.array([*graph.taxonomy.ids, None], object)
        paths = [list(ids[path[path >= 0]]) for path in docs.path.cpu().numpy()] if self.task.is_dag else None
        return pd.DataFrame({"label": ids[docs.label.cpu()], "labels": paths, "confidence": docs.confidence.cpu()})


def scores(trials: dict[tuple[str, str], Trial], constants: Values) -> pd.Series:
    """Each trial's leaf accuracy or Example-F1."""
    return pd.Series({key: trial.task.headline(trial.output(constants)) for key, trial in trials.items()})


def fit_accuracy(trials: dict[tuple[str, str], Trial]) -> None:
    """Take one step, for all corpora and without each."""
    now, changes = scores(trials, {}), {}
    for name in ACCURACY:
        changes[name] = [scores(trials, {name: getattr(FITTED, name) * FACTOR**sign}) - now for sign in (-1, 1)]
        for sign, change in zip("/*", changes[name], strict=True):
            print(f"{name:17}{sign} {change.mean():5.2f}  ", *(f"{value:4.1f}" for value in change), flush=True)

    def step(without: str | None) -> Values:
        values, used = {}, now.index.get_level_values(0) != without
        for name, sides in changes.items():
            lower, higher = (side[used].mean() for side in sides)
            top = np.clip((higher - lower) / 2 / max(-(higher + lower), 0.1), -1, 1)  # A flat parabola is mostly noise.
            values[name] = round(float(getattr(FITTED, name) * FACTOR ** (DAMPING * top)), 3)
        return values

    left_out = [scores({key: trial}, step(key[0])) for key, trial in trials.items()]
    report({"now": now, "refitted": scores(trials, step(None)), "left out": pd.concat(left_out)}, step(None))


def fit_confidence(trials: dict[tuple[str, str], Trial]) -> None:
    """Fit the logistic regression, for all corpora and without each. Every trial weighs the same."""
    samples = {}
    for key, trial in trials.items():
        scored, right = trial.task.scored(), trial.output({}).label.to_numpy(str) == trial.task.docs.leaf.to_numpy(str)
        graph, options = trial.fit({}), [name.removeprefix("confidence_") for name in CONFIDENCE]
        alone = (ops.Calibrate(**{option: float(option == one) for option in options}) for one in options)
        terms = np.hstack([step.fit(graph).log_odds(graph).cpu() for step in alone])
        samples[key] = terms[scored], right[scored]

    def regression(without: str | None) -> Values:
        terms, right = zip(*(sample for key, sample in samples.items() if key[0] != without), strict=True)
        weight = np.concatenate([np.full(len(part), 1000 / len(part)) for part in right])
        model = LogisticRegression(fit_intercept=False, max_iter=1000)
        model.fit(np.concatenate(terms), np.concatenate(right), weight)
        return dict(zip(CONFIDENCE, model.coef_[0].astype(float).clip(0).round(3).tolist(), strict=True))

    def error(key: tuple[str, str], constants: Values) -> float:
        return measure(trials[key].task, trials[key].output(constants, ops.Reject))["ece"]

    whole = regression(None)
    errors = {key: (error(key, {}), error(key, whole), error(key, regression(key[0]))) for key in trials}
    report(dict(pd.DataFrame(errors, ["ECE now", "refitted", "left out"]).T.items()), whole)


def report(columns: dict[str, pd.Series], constants: Values) -> None:
    """Print a table with its means, and the new constants."""
    table = pd.DataFrame(columns)
    print(table.to_string(float_format="%.1f"), table.mean().to_string(float_format="%.2f"), constants, sep="\n")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("corpora", type=Path)
    parser.add_argument("names", nargs="*", default=CORPORA, metavar="CORPUS")
    parser.add_argument("--limit", type=int, help="use each corpus's first documents, unless it has links")
    parser.add_argument("--only", choices=["accuracy", "confidence"])
    args = parser.parse_args()
    logging.getLogger("hetnet").setLevel(logging.ERROR)
    trials = {}
    for name in args.names:
        task = tasks.load(args.corpora / name, args.limit)
        task = renumbered(tasks.load(args.corpora / name) if "reference" in task.docs else task)
        trials[name, "names"] = Trial(task)
        if not task.is_dag:
            trials[name, "examples"] = Trial(task.with_shots(SHOTS, 0))
    print(*(" ".join(key) for key in trials), sep=", ")
    for part, fit in {"accuracy": fit_accuracy, "confidence": fit_confidence}.items():
        if args.only in (None, part):
            fit(trials)
