"""Corpora in which we decide what reveals the class."""

import numpy as np
import pandas as pd

import hetnet
from hetnet.graph.keys import WEAK

CLASSES = ["a", "b", "c", "d"]


def planted(seed, size=600, signal=1.5):
    """Noisy vectors; authors and citations keep to a class, `noise` is random."""
    rng = np.random.default_rng(seed)
    gold = np.arange(size) % len(CLASSES)
    vectors = signal * np.eye(16)[gold] + rng.normal(size=(size, 16))
    frame = pd.DataFrame(
        {
            "id": [f"d{row}" for row in range(size)],
            "author": [f"u{label}-{rng.integers(10)}" for label in gold],
            "cites": [[f"d{4 * other + label}" for other in rng.integers(size // 4, size=3)] for label in gold],
            "outside": [[f"book{label}-{rng.integers(10)}"] for label in gold],
            "noise": [f"n{rng.integers(40)}" for _ in gold],
            "constant": "same",
            "unique": [f"x{row}" for row in range(size)],
            "gold": np.array(CLASSES)[gold],
        }
    )
    return frame, vectors


def planted_graph(frame, vectors, **columns):
    examples = dict(zip(frame.id[:40], frame.gold[:40], strict=True))
    return hetnet.read(frame, id="id", vectors=vectors, labels=CLASSES, examples=examples, **columns)


def accuracy(predictions, gold):
    return (predictions.to_frame().label.to_numpy() == np.asarray(gold)).mean()


def weak_labels_in(graph):
    """Each weak label as its document, class and source."""
    (row, label), source = graph[WEAK].edge_index.numpy(), graph[WEAK].labeller.numpy()
    return sorted(zip(graph["doc"].name[row], graph["label"].name[label], graph["labeller"].name[source], strict=True))


# A ragged tree, three deep.
TREE = ["food > bread", "food > soup > lentil", "food > soup > tomato", "sport > tennis", "music"]
LETTERS = str.maketrans("0123456789", "bcdfgjklqx")


def worded(seed, size=600, topical=0.5):
    """Texts in which that share of the words belongs to the classes on the document's path."""
    rng = np.random.default_rng(seed)
    rows = []
    for row in range(size):
        path = TREE[row % len(TREE)].split(" > ")
        own = [f"{name}{number or ''}" for name in path for number in range(12)]
        words = [rng.choice(own) if rng.random() < topical else f"w{rng.integers(150)}" for _ in range(20)]
        author = f"{path[-1]}-fan-{rng.integers(3)}"
        rows.append({"id": f"d{row}", "text": " ".join(words) + ".", "author": author, "gold": " > ".join(path)})
    return pd.DataFrame(rows)


def lettered(seed, **options):
    """`worded` with letters for digits, since a masked language model's substitutes are words."""
    frame = worded(seed, **options)
    return frame.assign(text=frame.text.str.translate(LETTERS))
