"""A corpus as a task for Auto: resampled, with examples, with classes hidden, and scored."""

import random
from collections import defaultdict
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score

import hetnet
from benchmarks.corpora import metadata_columns, read_corpus
from hetnet.io.datasets import draw_examples

CORPORA = [
    "agnews", "20news", "dbpedia14", "yelp", "amazon_blitzer", "github_python", "github_sustain", "twitter_airline",
    "arxiv_citations", "arxiv_recent", "amazon531",
]  # fmt: skip


@dataclass(frozen=True)
class Task:
    """`docs` has the gold `labels` and `leaf`, which only score and answer for examples."""

    docs: pd.DataFrame
    classes: list[dict[str, Any]]
    columns: list[str]
    examples: dict[str, str] = field(default_factory=dict)

    @property
    def leaves(self) -> list[str]:
        """The ids of the classes without children."""
        inner = {parent for label in self.classes for parent in label["parents"]}
        return [label["id"] for label in self.classes if label["id"] not in inner]

    @property
    def is_dag(self) -> bool:
        """Whether a class has several parents."""
        return any(len(label["parents"]) > 1 for label in self.classes)

    def graph(self, **options: Any) -> hetnet.HetGraph:
        """All that a user would have."""
        roles = {name: "global" if name == "author" else None for name in self.columns}
        links = "reference" if "reference" in self.docs else None
        return hetnet.read(
            self.docs,
            id="id",
            labels=self.classes,
            examples=self.examples or None,
            metadata=roles,
            links=links,
            **options,
        )

    def fit(self, model: hetnet.Method | None = None, **options: Any) -> pd.DataFrame:
        """The output table of a model; by default Auto."""
        graph = self.graph(**options)
        return (model or hetnet.Auto()).fit(graph).predict(graph).to_frame()

    def scored(self) -> np.ndarray:
        """Which documents count: those that have a gold leaf and aren't examples."""
        return (self.docs.leaf.notna() & ~self.docs.id.isin(list(self.examples))).to_numpy()

    def headline(self, output: pd.DataFrame) -> float:
        """The one score that stands for the corpus, in percent: leaf accuracy or, in a DAG, Example-F1."""
        return 100 * self.example_f1(output).mean() if self.is_dag else self.score(output.label)[0]

    def example_f1(self, output: pd.DataFrame) -> np.ndarray:
        """The F1 between each document's gold and predicted paths."""
        pairs = zip(map(set, self.docs.labels), map(set, output.labels), strict=True)
        return np.array([2 * len(gold & said) / (len(gold) + len(said)) for gold, said in pairs])

    def score(self, labels: Any) -> tuple[float, float]:
        """Leaf accuracy and macro-F1 in percent, over the documents that aren't examples."""
        scored = self.scored()
        gold, said = self.docs.leaf.to_numpy(str)[scored], np.asarray(labels).astype(str)[scored]
        return 100 * np.mean(gold == said), 100 * f1_score(gold, said, labels=np.unique(gold), average="macro")

    def nearest_name(self) -> np.ndarray:
        """The plain cosine's labels."""
        names = {label["id"]: label["name"].replace("_", " ") for label in self.classes}
        vectors = hetnet.SentenceEncoder().encode([names[leaf] for leaf in self.leaves], "query").vectors
        return np.array(self.leaves)[(self._vectors() @ vectors.cpu().T).argmax(1)]

    def logistic(self) -> np.ndarray:
        """The labels of logistic regression from the examples' vectors."""
        vectors, rows = self._vectors().numpy(), pd.Index(self.docs.id).get_indexer(list(self.examples))
        return (
            LogisticRegression(alpha=0.1, max_iter=1000)
            .fit(vectors[rows], list(self.examples.values()))
            .predict(vectors)
        )

    def with_shots(self, shots: int, seed: int) -> "Task":
        """With up to that many examples a leaf, and never more than half of it."""
        gold = self.docs.set_index("id").leaf.dropna().to_dict()
        return replace(self, examples=draw_examples(gold, shots, seed))

    def with_answers(self, ids: Any) -> "Task":
        """With these documents as the examples."""
        return replace(self, examples=self.docs.set_index("id").leaf[list(ids)].dropna().to_dict())

    def with_column(self, values: Any) -> "Task":
        """With one more metadata column."""
        return replace(self, docs=self.docs.assign(added=values), columns=[*self.columns, "added"])

    def skewed(self, ratio: float, seed: int) -> "Task":
        """Class sizes fall geometrically, by that ratio in all. The larger classes tend to come first."""
        rng, members = random.Random(seed), self._members()
        order = sorted(members, key=lambda leaf: -len(members[leaf]) * rng.uniform(0.3, 1))
        sizes = len(members[order[0]]) * ratio ** -np.linspace(0, 1, len(order))
        return self._only(
            [d for leaf, size in zip(order, sizes, strict=True) for d in members[leaf][: max(2, int(size))]]
        )

    def emptied(self, seed: int) -> "Task":
        """A quarter of the leaves have no documents."""
        return self._only(self.docs.id[~self.docs.leaf.isin(self.quarter(seed))])

    def hiding(self, seed: int) -> "Task":
        """A quarter of the leaves are left out of the classes, and their documents stay."""
        leaves = set(self.leaves) - set(self.quarter(seed))
        kept = set(leaves)
        for _ in self.classes[:8]:
            kept |= {parent for label in self.classes if label["id"] in kept for parent in label["parents"]}
        return replace(self, classes=[label for label in self.classes if label["id"] in kept])

    def quarter(self, seed: int) -> list[str]:
        """A random quarter of the leaves that have documents."""
        leaves = list(self._members())
        return random.Random(seed).sample(leaves, max(1, round(len(leaves) / 4)))

    def _members(self) -> dict[str, list[str]]:
        members = defaultdict(list)
        for id, leaf in self.docs[["id", "leaf"]].dropna().itertuples(index=False):
            members[leaf].append(id)
        return dict(sorted(members.items()))

    def _only(self, ids: Any) -> "Task":
        return replace(self, docs=self.docs[self.docs.id.isin(ids)].reset_index(drop=True))

    def _vectors(self) -> torch.Tensor:
        return hetnet.SentenceEncoder().encode(list(self.docs.text)).vectors.cpu()


@cache
def load(folder: Path, limit: int | None = None, keywords: bool = False) -> Task:
    """The first documents of a corpus, with the class names alone or with keywords."""
    docs, classes = read_corpus(folder, keywords)
    task = Task(pd.DataFrame(docs[:limit]), classes, metadata_columns(docs))
    leaves = set(task.leaves)
    task.docs["leaf"] = [next((c for c in labels if c in leaves), None) for labels in task.docs.labels]
    return task
