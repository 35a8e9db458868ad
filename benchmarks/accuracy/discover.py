"""Score `discover` and then `classify` with the written labels file, beside k-means and BERTopic.

python -m benchmarks.accuracy.discover CORPORA [CORPUS ...] [--names] [--bertopic] [--missing]

Figures are the normalised mutual information with the gold leaves, in percent. `given` is told the number of gold
leaves, as `k-means` on the encoder's vectors is; `chosen` finds its own number, `classes`. `flags` counts the warnings
of `classify` about the chosen classes.

BERTopic must be importable. It gets the same vectors and has its defaults, and then each outlier goes to its nearest
topic. For `bertopic given`, its topics are first reduced to the number of gold leaves.

--missing deletes a quarter of the classes, from the chosen ones and from the gold ones, and has `discover` add what is
missing. `precision` and `recall` compare the documents of the added classes with those of the deleted ones.
"""

import argparse
import logging
import random
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.cluster import KMeans
from sklearn.metrics import normalized_mutual_info_score, precision_recall_fscore_support

import hetnet
from benchmarks import tasks
from benchmarks.accuracy.score import renumbered
from benchmarks.corpora import hardware
from benchmarks.tasks import Task

CORPORA = ["20news", "github_python", "github_sustain", "arxiv_citations", "amazon_blitzer", "twitter_airline"]


def nmi(task: Task, labels: Any) -> float:
    """Over the documents that have a gold leaf."""
    scored = task.scored()
    return 100 * normalized_mutual_info_score(task.docs.leaf[scored], np.asarray(labels).astype(str)[scored])


def with_classes(task: Task, classes: Any) -> hetnet.HetGraph:
    """The task's graph, with these classes or none."""
    return replace(task, classes=classes).graph()


def through_a_file(task: Task, count: int | None) -> tuple[hetnet.Auto, pd.Series]:
    """The model and the labels that `classify` gets from nothing but the documents and the written file."""
    with tempfile.TemporaryDirectory() as folder:
        hetnet.discover(with_classes(task, None), classes=count).write(path := Path(folder) / "labels.yaml")
        graph = with_classes(task, path)
    model = hetnet.Auto().fit(graph)
    return model, model.predict(graph).to_frame().label


def peers(task: Task, count: int, bertopic: bool) -> dict[str, float]:
    """The scores of the methods that cluster the encoder's vectors."""
    texts = list(with_classes(task, None)["doc"].text)
    vectors = hetnet.SentenceEncoder().encode(texts).vectors.cpu().numpy()
    scores = {"k-means": nmi(task, KMeans(count, n_init=3, random_state=0).fit_predict(vectors))}
    if bertopic:
        from bertopic import BERTopic

        def assigned() -> list[int]:
            topics = model.topics_
            return (
                model.reduce_outliers(texts, topics, strategy="embeddings", embeddings=vectors)
                if -1 in topics
                else topics
            )

        np.random.seed(0)
        model = BERTopic(language=None).fit(texts, vectors)
        scores |= {"bertopic": nmi(task, assigned()), "topics": len({*model.topics_} - {-1})}
        model.reduce_topics(texts, count + (-1 in model.topics_))
        scores["bertopic given"] = nmi(task, assigned())
    return scores


def compare(task: Task, args: argparse.Namespace) -> dict[str, float]:
    """One corpus's row of the main table."""
    count = task.docs.leaf.nunique()
    row = {"leaves": count, **peers(task, count, args.bertopic), "given": nmi(task, through_a_file(task, count)[1])}
    model, labels = through_a_file(task, None)
    if args.names:
        print("; ".join(model.taxonomy_.ids), flush=True)
    return row | {"chosen": nmi(task, labels), "classes": len(model.taxonomy_), "flags": len(model.flags_)}


def missing(task: Task, args: argparse.Namespace) -> dict[str, float]:
    """One corpus's row of the table for --missing."""
    found = hetnet.discover(with_classes(task, None))
    gone = random.Random(0).sample(found.new, max(1, len(found.new) // 4))
    kept = hetnet.Taxonomy(label for label in found.taxonomy.labels if label.id not in gone)
    row = {"added to a whole file": len(hetnet.discover(with_classes(task, found.taxonomy)).new)}
    cases = {
        "chosen": (kept, _labels(found).isin(gone)),
        "gold": (task.hiding(0).classes, task.docs.leaf.isin(task.quarter(0))),
    }
    for name, (classes, deleted) in cases.items():
        again = hetnet.discover(with_classes(task, classes))
        added = _labels(again).isin(again.new)
        precision, recall, *_ = precision_recall_fscore_support(deleted, added, average="binary", zero_division=0)
        row |= {f"{name}: precision": 100 * precision, f"{name}: recall": 100 * recall}
    return row


def _labels(found: hetnet.Discovery) -> pd.Series:
    return found.model.predict(found.model.graph_).to_frame().label


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("corpora", type=Path, help="a folder with a subfolder for each corpus")
    parser.add_argument("chosen", nargs="*", default=CORPORA, metavar="CORPUS")
    parser.add_argument("--names", action="store_true", help="print the names of the chosen classes")
    parser.add_argument("--bertopic", action="store_true")
    parser.add_argument("--missing", action="store_true")
    args = parser.parse_args()
    logging.getLogger("hetnet").setLevel(logging.ERROR)
    rows = {}
    for name in args.chosen:
        rows[name] = (missing if args.missing else compare)(renumbered(tasks.load(args.corpora / name)), args)
        print(name, {key: round(float(value), 1) for key, value in rows[name].items()}, flush=True)
    table = pd.DataFrame(rows).T
    table.loc["mean"] = table.mean()
    print(f"\n{table.to_string(float_format='%.1f')}\n{hardware()}")
