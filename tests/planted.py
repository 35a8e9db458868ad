"""Corpora in which we decide what reveals the class."""

import numpy as np
import pandas as pd

import hetnet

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
