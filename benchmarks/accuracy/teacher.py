"""Accuracy against the share of documents that a teacher is asked about, beside logistic regression on random answers.

python -m benchmarks.accuracy.teacher CORPORA/arxiv_citations --teacher SPEC [--plot docs/guide/teacher.png]

With `--shares 0` the teacher only describes. With `--noise P`, that share of its labels is replaced at random.
A picture needs the extra `notebooks`.
"""

import argparse
import random
import tempfile
import time
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go

import hetnet
from benchmarks import tasks
from benchmarks.accuracy.score import renumbered
from hetnet.teachers import Reply, Request, as_teacher

SHARES = (0, 0.002, 0.005, 0.02, 0.05, 0.2, 1)
LINES = {"hetnet": "#0072b2", "logistic": "#d55e00", "teacher": "#555555"}
NAMES = {"hetnet": "hetnet with the teacher", "logistic": "Logistic regression on random answers", "teacher": "Teacher"}


class Noisy(hetnet.Teacher):
    """Another teacher, of whose labels a share is random."""

    identity = "noisy"

    def __init__(self, inner: hetnet.Teacher, share: float) -> None:
        self.inner, self.share, self.random = inner, share, random.Random(0)

    def reply(self, request: Request) -> Reply:
        if request["ask"] == "label" and self.random.random() < self.share:
            return {"label": self.random.choice(request["classes"])}
        return self.inner.reply(request)


def all_answers(task: tasks.Task, teacher: hetnet.Teacher) -> pd.Series:
    """The teacher's label for every document, by id."""
    names = {label["id"]: label["name"] for label in task.classes}
    classes = {"classes": task.leaves, "names": [names[leaf] for leaf in task.leaves]}
    requests = [{"ask": "label", "document": {"text": text}} | classes for text in task.docs.text]
    return pd.Series([teacher.reply(request).get("label") for request in requests], task.docs.id)


def logistic(task: tasks.Task, answers: pd.Series, count: int) -> float:
    """The accuracy when that many random documents keep their answers, and the rest get the regression's."""
    drawn = answers.sample(count, random_state=0).dropna()
    labels = pd.Series(replace(task, examples=drawn.to_dict()).logistic(), task.docs.id, dtype=object)
    return task.score(drawn.reindex(labels.index).fillna(labels))[0]


def plot(table: pd.DataFrame, title: str, path: Path) -> None:
    """Draw the shares on a cube-root axis, which has room for both 0 and 100%."""
    figure, ticks = go.Figure(), np.array([0, 0.002, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1])
    for column, colour in LINES.items():
        style = {"mode": "lines", "line_dash": "dash"} if column == "teacher" else {"mode": "lines+markers"}
        figure.add_scatter(x=np.cbrt(table.index), y=table[column], name=NAMES[column], line_color=colour, **style)
    figure.update_xaxes(title="Share of the documents asked", tickvals=np.cbrt(ticks))
    figure.update_xaxes(ticktext=[f"{100 * tick:g}%" for tick in ticks], zeroline=False)
    figure.update_layout(template="plotly_white", title=title, yaxis_title="Accuracy (%)", width=720, height=400)
    figure.update_layout(legend={"x": 0.98, "y": 0.04, "xanchor": "right"}, margin={"l": 60, "r": 20, "t": 50, "b": 50})
    figure.write_image(path, scale=1.5)


def main() -> None:
    """Print a row for each share."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--teacher", required=True)
    parser.add_argument("--shares", type=float, nargs="+", default=SHARES)
    parser.add_argument("--limit", type=int, help="the first N documents")
    parser.add_argument("--noise", type=float, default=0)
    parser.add_argument("--baseline", action="store_true", help="also ask about all documents, for the other two lines")
    parser.add_argument("--plot", type=Path)
    args = parser.parse_args()
    task, teacher, rows = renumbered(tasks.load(args.corpus, args.limit)), as_teacher(args.teacher), {}
    graph, answers = task.graph(), all_answers(task, teacher) if args.baseline or args.plot else None
    print(f"{args.corpus.name} without a teacher: {task.headline(task.fit()):.1f}", flush=True)
    with tempfile.TemporaryDirectory() as folder:
        options: dict[str, Any] = {"teacher": Noisy(teacher, args.noise) if args.noise else teacher}
        for share in args.shares:
            count, start = round(share * len(task.docs)), time.perf_counter()
            model = hetnet.Auto().fit(graph, ask=count, journal=Path(folder, "journal"), **options)
            row = {"hetnet": task.headline(model.predict(graph).to_frame()), "seconds": time.perf_counter() - start}
            if answers is not None:
                row |= {"logistic": logistic(task, answers, count) if count else np.nan}
                row |= {"teacher": task.score(answers)[0]}
            rows[share] = row
            print(f"{share:6.1%} {count:7,}", *(f"{name} {value:.1f}" for name, value in row.items()), flush=True)
    if args.plot:
        plot(pd.DataFrame(rows).T, f"{args.corpus.name}: {len(task.docs):,} documents, from class names", args.plot)


if __name__ == "__main__":
    main()
