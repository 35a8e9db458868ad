"""Auto on graphs of several tables: other targets than the documents, and networks shaped like the author benchmarks.

python -m benchmarks.accuracy.networks FOLDER [planted] [tables] [targets] [examples] [venues]
"""

import argparse
import logging
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch_geometric.data import HeteroData
from torch_geometric.transforms import ToUndirected

import hetnet
from benchmarks import tasks
from hetnet.io.datasets import draw_examples

type Row = tuple[str, dict[str, float]]

TARGETS = {"arxiv_citations": "author", "amazon_blitzer": "product", "github_python": "user"}
# The corpus and classes of each network with venues. The design was settled on the first two alone.
VENUES = {
    "physics": ("arxiv_citations", ["nucl-th", "hep-ph", "gr-qc", "cond-mat"]),
    "mathematics": ("arxiv_citations", ["alg-geom", "q-alg", "quant-ph", "chao-dyn"]),
    "computing": ("arxiv_recent", ["cs.CV", "cs.CL", "cs.AI", "cs.SI"]),
    "matter": ("arxiv_recent", ["cond-mat.str-el", "cond-mat.stat-mech", "cond-mat.dis-nn", "physics.comp-ph"]),
}


def accuracy(graph: hetnet.HetGraph, gold: pd.Series) -> float:
    """Auto's accuracy in percent on the nodes that `gold` has."""
    said = hetnet.Auto().fit(graph).predict(graph).to_frame().set_index("id").label
    return 100 * float((said[gold.index] == gold).mean())


def commonest(owner: Any, label: Any, weight: Any = 1) -> pd.Series:
    """For each owner, the label with the greatest total weight; the first in order among equals."""
    totals = pd.DataFrame({"owner": owner, "label": label, "weight": weight}).groupby(["owner", "label"]).weight.sum()
    best = totals.reset_index().sort_values("weight", ascending=False, kind="stable").drop_duplicates("owner")
    return best.set_index("owner").label.sort_index()


def planted_authors(seed: int, authors: int = 800, papers: int = 2400) -> HeteroData:
    """An author's class shows faintly in its own features, and clearly in its papers' features and venues."""
    rng, data = torch.Generator().manual_seed(seed), HeteroData()
    y, writer = torch.arange(authors) % 4, torch.arange(papers) % authors
    data["author"].y, data["author"].train_mask = y, torch.rand(authors, generator=rng) < 0.1
    data["author"].x = torch.randn(authors, 32, generator=rng) + 0.5 * torch.eye(32)[y]
    data["paper"].x = torch.randn(papers, 16, generator=rng) + 4 * torch.eye(16)[y[writer]]
    data["venue"].num_nodes, venue = 20, 5 * y[writer] + torch.randint(5, (papers,), generator=rng)
    data["author", "to", "paper"].edge_index = torch.stack([writer, torch.arange(papers)])
    data["paper", "to", "venue"].edge_index = torch.stack([torch.arange(papers), venue])
    return ToUndirected()(data)


def planted(folder: Path) -> Iterator[Row]:
    """From a tenth of the authors as examples, with fewer and fewer features."""
    for without in ((), ("author",), ("paper",), ("author", "paper")):
        scores = []
        for data in map(planted_authors, range(3)):
            for kind in without:
                data[kind].num_nodes = len(data[kind].pop("x"))
            gold = pd.Series(data["author"].y.numpy()).astype(str).rename(index=str)
            scores.append(accuracy(hetnet.from_pyg(data), gold[~data["author"].train_mask.numpy()]))
        yield (
            f"planted authors, no features on {' or '.join(without)}" if without else "planted authors",
            {
                "mean": float(np.mean(scores)),
                "least": min(scores),
            },
        )


def tables(folder: Path) -> Iterator[Row]:
    """arxiv_citations' papers, from one table and from tables of papers, authors, authorships and citations."""
    task = tasks.load(folder / "arxiv_citations")
    docs, gold = task.docs, task.docs.set_index("id").leaf
    writes, cites = (docs[["id", name]].explode(name).dropna() for name in ("author", "reference"))
    nodes = {
        "paper": {"table": docs, "text": "text", "metadata": "year"},
        "author": writes[["author"]].drop_duplicates().set_axis(["id"], axis=1),
    }
    edges = [
        {"table": writes, "from": "author", "to": "paper", "columns": ["author", "id"]},
        {"table": cites, "from": "paper", "to": "paper"},
    ]
    graph = hetnet.read({"nodes": nodes, "edges": edges}, target="paper", labels=task.classes)
    yield "arxiv_citations", {"one table": accuracy(task.graph(), gold), "several": accuracy(graph, gold)}


def targets(folder: Path, shots: int = 0) -> Iterator[Row]:
    """A column's values, against the majority of Auto's labels for their documents. Confidence breaks its ties."""
    for name, column in TARGETS.items():
        task = tasks.load(folder / name)
        task = task.with_shots(shots, 0) if shots else task
        pairs = task.docs[["id", column, "leaf"]].explode(column).dropna().merge(task.fit())
        gold = commonest(pairs[column], pairs.leaf)
        plain, weighted = (commonest(pairs[column], pairs.label, w) for w in (1, 1 + 1e-3 * pairs.confidence))
        found = {"majority": 100 * (plain == gold).mean(), "with ties by confidence": 100 * (weighted == gold).mean()}
        yield (
            f"{name}, {column}{f', {shots} documents a class' * bool(shots)}",
            found | {"Auto": accuracy(task.graph(target=column), gold)},
        )


def with_venues(folder: Path, name: str, seed: int) -> tuple[dict[str, Any], list[dict[str, Any]], pd.Series]:
    """Real titles under invented authors and venues, in the proportions of the four-area DBLP benchmark.

    An author has one class and about five papers, though many have only one or two. One paper in twenty is in
    another class. Each class has five venues of unequal size; one paper in twenty goes to a venue of another class, and
    one venue is shared by two classes. Three titles in ten are shuffled, since a short title often misleads.
    """
    corpus, ids = VENUES[name]
    task, rng = tasks.load(folder / corpus), np.random.default_rng(seed)
    docs = task.docs[task.docs.leaf.isin(ids)].sample(frac=1, random_state=seed).groupby("leaf").head(3600)
    papers = pd.DataFrame({"id": docs.id, "title": docs.text.str.partition("\n")[0]}).reset_index(drop=True)
    topic = pd.Index(ids).get_indexer(docs.leaf)

    def astray(classes: np.ndarray, share: float) -> np.ndarray:
        step = rng.choice([1, 2, 3], len(classes), p=[0.5, 0.2, 0.3])
        return np.where(rng.random(len(classes)) < share, (classes + step) % 4, classes)

    venue = 5 * astray(topic, 0.05) + rng.choice(5, len(topic), p=[0.35, 0.3, 0.2, 0.1, 0.05])
    venue[(topic == 1) & (rng.random(len(topic)) < 0.08)] = 2
    papers["venue"] = [f"V{number}" for number in venue]
    vague = rng.random(len(topic)) < 0.3
    papers.loc[vague, "title"] = rng.permutation(papers.title[vague].to_numpy())
    gold = rng.choice(topic, round(len(topic) / 3.5))
    author = np.repeat(np.arange(len(gold)), np.minimum(rng.lognormal(1, 1.1, len(gold)), 100).astype(int).clip(min=1))
    wanted, paper = astray(gold[author], 0.05), np.zeros(len(author), int)
    for label in range(4):
        paper[wanted == label] = np.resize(rng.permutation(np.flatnonzero(topic == label)), (wanted == label).sum())
    writes = pd.DataFrame({"author": [f"a{n}" for n in author], "paper": papers.id.to_numpy()[paper]}).drop_duplicates()
    spec = {
        "nodes": {"paper": {"table": papers, "text": "title", "metadata": "venue"}, "author": None},
        "edges": [{"table": writes, "from": "author", "to": "paper"}],
    }
    classes = [label | {"parents": []} for label in task.classes if label["id"] in ids]
    return spec, classes, pd.Series(np.array(ids)[gold], [f"a{n}" for n in range(len(gold))])


def venues(folder: Path) -> Iterator[Row]:
    """Authors from the class names, beside a majority of Auto's labels for their papers, and a supervised ceiling."""
    from sklearn.linear_model import LogisticRegression
    from sklearn.model_selection import cross_val_score

    for name in VENUES:
        found = []
        for seed in range(2):
            spec, classes, gold = with_venues(folder, name, seed)
            papers, writes = spec["nodes"]["paper"]["table"], spec["edges"][0]["table"]
            graph = hetnet.read(spec, target="paper", labels=classes)
            said = writes.merge(hetnet.Auto().fit(graph).predict(graph).to_frame(), left_on="paper", right_on="id")
            majority = commonest(said.author, said.label, 1 + 1e-3 * said.confidence)
            x = pd.DataFrame(hetnet.SentenceEncoder().encode(list(papers.title)).vectors.cpu().numpy())
            x = pd.concat([x, pd.get_dummies(papers.venue, dtype=float)], axis=1).set_axis(papers.id)
            x = x.loc[writes.paper].groupby(writes.author.to_numpy()).mean().loc[gold.index].to_numpy()
            ceiling = cross_val_score(LogisticRegression(max_iter=300), x, gold, cv=5).mean()
            graph, examples = hetnet.read(spec, target="author", labels=classes), draw_examples(gold.to_dict(), 5, seed)
            few = hetnet.read(spec, target="author", labels=classes, examples=examples)
            found.append(
                [
                    100 * (majority[gold.index] == gold).mean(),
                    accuracy(graph, gold),
                    accuracy(few, gold.drop(list(examples))),
                    100 * ceiling,
                ]
            )
        yield name, dict(zip(["majority", "Auto", "with 5 a class", "supervised"], np.mean(found, 0), strict=True))


def examples(folder: Path) -> Iterator[Row]:
    """As `targets`, with examples that are documents and not values of the column."""
    return targets(folder, 5)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (planted, tables, targets, examples, venues)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="the folder with the corpora")
    parser.add_argument("parts", nargs="*", choices=list(parts), help="by default, all")
    args = parser.parse_args()
    logging.getLogger("hetnet").setLevel(logging.ERROR)
    for part in args.parts or parts:
        for title, scores in parts[part](args.folder):
            print(f"{title}: {', '.join(f'{name} {score:.1f}' for name, score in scores.items())}", flush=True)
