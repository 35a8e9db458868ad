"""Compare the published methods with each other, with their ablations and with baselines.

python -m benchmarks.accuracy.methods CORPORA [SUITE ...] [--seeds 3] [--only TITLE]

Each figure is a mean over seeds, which also draw the examples. Examples aren't scored.
"""

import argparse
import logging
import time
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from statistics import mean
from typing import Any

import torch
from sklearn.linear_model import LogisticRegression

import hetnet
from benchmarks import metapath2vec
from benchmarks.corpora import hardware, metadata_columns, read_corpus
from hetnet.graph.keys import LABELLED
from hetnet.io.datasets import draw_examples
from hetnet.methods import method_class
from hetnet.runtime import pick_device


@dataclass(frozen=True)
class Run:
    """A method, and what it is given beside the class names."""

    method: str
    shots: int = 0
    keywords: bool = False
    metadata: bool = True
    limit: int | None = None
    options: dict[str, Any] = field(default_factory=dict)


GIVEN = {"names": {}, "keywords": {"keywords": True}, "documents": {"shots": 10}}
NLI = {"relevance": "nli", "template": "this product is about {}"}
METADATA_CORPORA = ["github_python", "amazon_blitzer", "twitter_airline", "arxiv_citations"]
# For each suite: its corpora, its scores, and its runs by title.
SUITES: dict[str, tuple[list[str], str, dict[str, Run]]] = {
    "westclass": (
        ["agnews+agnews-train"],
        "accuracy",
        {
            f"{given}{', NoST' * (not on)}": Run("westclass", **extra, options={"supervision": given, "self_train": on})
            for given, extra in GIVEN.items()
            for on in (True, False)
        },
    ),
    "metacat": (
        METADATA_CORPORA,
        "accuracy",
        {
            "MetaCat": Run("metacat", 5),
            "MetaCat, no metadata": Run("metacat", 5, metadata=False),
            "WeSTClass": Run("westclass", 5),
            "WeSTClass, examples only": Run("westclass", 5, options={"supervision": "documents"}),
        },
    ),
    "metapath2vec": (METADATA_CORPORA, "accuracy", {"MetaPath2Vec, linear": Run("metapath2vec", 5)}),
    "weshclass": (
        ["20news"],
        "overall_micro_f1",
        {"WeSHClass": Run("weshclass", keywords=True), "WeSTClass": Run("westclass", keywords=True)},
    ),
    "himecat": (
        ["github_sustain", "arxiv_recent"],
        "accuracy",
        {"HIMECat": Run("himecat", 5), "MetaCat": Run("metacat", 5), "WeSHClass": Run("weshclass", 5)},
    ),
    "xclass": (
        ["agnews", "dbpedia14", "yelp"],
        "accuracy",
        {stop: Run("xclass", options={"stop": stop}) for stop in ("rep", "align", "classifier")},
    ),
    "lotclass": (
        ["agnews"],
        "accuracy",
        {"NoST": Run("lotclass", options={"self_train": False}), "LOTClass": Run("lotclass")},
    ),
    "conwea": (
        ["20news"],
        "accuracy",
        {
            title: Run("conwea", keywords=True, metadata=False, options=options)
            for title, options in {"ConWea": {}, "NoExpan": {"expand": False}, "NoCon": {"senses": 1}}.items()
        },
    ),
    "taxoclass": (
        ["amazon531"],
        "example_f1 p@1",
        {
            "Top-down": Run("taxoclass", options={"zero_shot": True}),
            "NoST, NoGNN": Run("taxoclass", options={"self_train": False, "gnn": False}),
            "NoST": Run("taxoclass", options={"self_train": False}),
            "TaxoClass": Run("taxoclass"),
            "NLI, TaxoClass": Run("taxoclass", limit=1500, options=NLI),
            "NLI, top-down": Run("taxoclass", limit=1500, options=NLI | {"zero_shot": True}),
        },
    ),
    "ltrn": (
        ["github_python", "amazon_blitzer"],
        "accuracy",
        {
            "Text model": Run("ltrn", 5, options={"rounds": 1}),
            "LTRN": Run("ltrn", 5),
            "LTRN, no names": Run("ltrn", 5, options={"names": False}),
        },
    ),
}


def prepare(folder: Path, corpus: str, run: Run, seed: int) -> tuple[hetnet.HetGraph, dict[str, Any]]:
    """The graph, and the first gold leaf of each document that isn't an example; in a DAG, its gold path."""
    parts = [read_corpus(folder / name, keywords=run.keywords) for name in corpus.split("+")]
    docs, classes = [doc for part, _ in parts for doc in part][: run.limit], parts[0][1]
    inner = {parent for label in classes for parent in label["parents"]}
    gold = {doc["id"]: leaves[0] for doc in docs if (leaves := [c for c in doc["labels"] if c not in inner])}
    examples = {doc: gold.pop(doc) for doc in draw_examples(gold, run.shots, seed)}
    if any(len(label["parents"]) > 1 for label in classes):
        gold = {doc["id"]: doc["labels"] for doc in docs if doc["id"] not in examples}
    roles = {name: "global" if name == "author" else None for name in metadata_columns(docs) if run.metadata}
    links = "reference" if run.metadata and "reference" in docs[0] else None
    return hetnet.read(docs, id="id", labels=classes, examples=examples or None, metadata=roles, links=links), gold


def linear_on_walks(graph: hetnet.HetGraph, seed: int, passes: int) -> list[dict[str, str]]:
    """Logistic regression from MetaPath2Vec's document vectors to the examples' labels."""
    rows, labels = graph[LABELLED].edge_index.numpy()
    graph = hetnet.ops.LinkWords(window=0)(graph.to(pick_device()))
    _, vectors = next(islice(metapath2vec.train(graph, seed), passes - 1, None))
    unit = torch.nn.functional.normalize(vectors).numpy()
    said = LogisticRegression(alpha=0.1, max_iter=1000).fit(unit[rows], labels).predict(unit)
    return [{"id": id, "label": graph.taxonomy.ids[label]} for id, label in zip(graph["doc"].name, said, strict=True)]


def measure(args: argparse.Namespace, corpus: str, run: Run, scores: str, seed: int) -> list[float]:
    """The scores in percent, and the seconds of the fit."""
    graph, gold = prepare(args.corpora, corpus, run, seed)
    start = time.perf_counter()
    if run.method == "metapath2vec":
        predictions = linear_on_walks(graph, seed, args.passes)
    else:
        predictions = method_class(run.method)(seed=seed, **run.options).fit(graph).predict(graph)
    seconds = time.perf_counter() - start
    result = hetnet.evaluate(predictions, gold, labels=graph.taxonomy)
    return [*(100 * result[score] for score in scores.split()), seconds]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("corpora", type=Path)
    parser.add_argument("suites", nargs="*", help=", ".join(SUITES))
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--only", action="append", help="the title of a run; repeatable")
    parser.add_argument("--passes", type=int, default=10, help="of MetaPath2Vec over the documents")
    args = parser.parse_args()
    logging.getLogger("hetnet").setLevel(logging.ERROR)
    print(hardware())
    for corpora, score, runs in (SUITES[name] for name in args.suites or SUITES):
        print(f"{score} on {', '.join(corpora)}")
        for title, run in runs.items():
            if args.only and title not in args.only:
                continue
            results = [[measure(args, corpus, run, score, seed) for seed in range(args.seeds)] for corpus in corpora]
            means = [[mean(values) for values in zip(*seeds, strict=True)] for seeds in results]
            cells = " ".join(" / ".join(f"{v:5.1f}" for v in row[:-1]) + f" ({row[-1]:.1f} s)" for row in means)
            print(f"  {title:26} {cells}  mean {mean(row[0] for row in means):.1f}", flush=True)
