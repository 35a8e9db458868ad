"""The sweep's corpora: drawn at random, at any size, and with all that is made from them on first use."""

import sys
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

import hetnet

FAN, TOPICAL, SHOTS = 12, 0.25, 3  # children a parent; the share of words that go by the class; examples a class
COLUMNS: dict[str, Any] = {"id": "id", "metadata": ["user", "tags", "site"], "links": "cites"}


@dataclass(frozen=True)
class Size:
    """`edges` counts each document's tags, and its links. `words` and `dim` are those of its text and its vector."""

    documents: int
    classes: int
    edges: int
    words: int = 16
    dim: int = 128


def named(prefix: str, numbers: np.ndarray, joint: str = ";") -> pd.Series:
    """A cell for each row of numbers."""
    items = pc.binary_join_element_wise(prefix, pa.array(numbers.ravel()).cast(pa.string()), "")
    starts = np.arange(len(numbers) + 1) * (numbers.size // len(numbers))
    return pc.binary_join(pa.ListArray.from_arrays(starts, items), joint).to_pandas()


class Corpus:
    """Words and tags have Zipf's long tail. There are two hubs: every document has one `site`, and cites `d0`."""

    def __init__(self, size: Size, folder: Path, device: str) -> None:
        self.size, self.folder, self.device = size, folder, device
        self.fresh = max(size.documents // 10, 1)
        random, count, classes = np.random.default_rng(0), size.documents + self.fresh, size.classes
        own = (np.arange(count) % classes)[:, None]

        def draw(width: int, each: int) -> np.ndarray:
            topical = own * each + random.integers(each, size=(count, width))
            common = classes * each + random.zipf(1.2, topical.shape) % (4 * count)
            return np.where(random.random(topical.shape) < TOPICAL, topical, common)

        peers = own + classes * random.integers(max(size.documents // classes, 1), size=(count, size.edges))
        table = {
            "id": named("d", np.arange(count)),
            "text": named("w", draw(size.words, 12), " "),
            "user": named("u", peers[:, 0] % max(size.documents // 8, classes)),
            "tags": named("t", draw(size.edges, 3)),
            "site": "hub",
            "cites": named("d", peers * (np.arange(size.edges) > 0)),
        }
        vectors = random.standard_normal((count, size.dim), np.float32)
        vectors += 0.5 * random.standard_normal((classes, size.dim), np.float32)[own[:, 0]]
        both = pd.DataFrame(table)
        self.table, self.new = both[: size.documents], both[size.documents :].reset_index(drop=True)
        self.vectors, self.new_vectors = np.split(vectors, [size.documents])
        self.gold = self.table[["id"]].assign(label=named("class ", own[: size.documents]))
        self.examples = self.gold[: min(SHOTS * classes, size.documents // 2)]

    @cached_property
    def labels(self) -> list[dict[str, Any]]:
        """A tree, in which every tenth leaf has a second parent."""
        labels, count, name = [], self.size.classes, "class"
        while count > FAN:
            above = -(-count // FAN)
            for own in range(count):
                parents = {own // FAN, *[own % above] * (name == "class" and own % 10 == 9)}
                labels.append({"id": f"{name} {own}", "parents": [f"super{name} {up}" for up in sorted(parents)]})
            count, name = above, f"super{name}"
        return labels + [{"id": f"{name} {own}", "parents": []} for own in range(count)]

    def read(self) -> hetnet.HetGraph:
        """A graph of its own, whose words aren't built yet."""
        return hetnet.read(self.table, labels=self.labels, examples=self.examples, vectors=self.vectors, **COLUMNS)

    @cached_property
    def graph(self) -> hetnet.HetGraph:
        """Shared by the features."""
        return self.read()

    @cached_property
    def model(self) -> hetnet.Auto:
        """Fitted on the corpus's own vectors, so nothing is encoded."""
        return hetnet.Auto(encoder=None, device=self.device).fit(self.graph)

    @cached_property
    def predictions(self) -> hetnet.Predictions:
        """Of the fitted documents."""
        return self.model.predict(self.graph)

    @cached_property
    def encoder(self) -> str:
        """The tests' tiny model, for the command line, which has to encode."""
        sys.path.append(str(Path(__file__).parents[2] / "tests"))
        from tiny import planted_model

        return planted_model(self.folder / "encoder")
