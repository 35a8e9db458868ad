"""A small made-up corpus that has all a method can meet: a tree, keywords, examples, metadata, links and gaps."""

from typing import Any

import numpy as np
import pandas as pd
import xxhash
from numpy.typing import NDArray

from hetnet.graph.hetgraph import HetGraph
from hetnet.io.read import read

WORDS = {
    "bread": "bread loaf flour dough yeast oven crust rye food",
    "soup": "soup broth lentil onion bowl spoon stock carrot food",
    "tennis": "tennis racket serve court net volley ace umpire sport",
    "football": "football goal striker penalty keeper league pitch referee sport",
    "music": "music guitar piano song album concert melody drum band",
}
PARENTS = {"bread": "food", "soup": "food", "tennis": "sport", "football": "sport"}
COMMON = ["the", "a", "new", "good", "with", "today", "and", "our", "first", "long", "about", "every"]
LABELS = [
    {"id": "food"},
    {"id": "sport"},
    *({"id": name, "parents": PARENTS.get(name), "keywords": words.split()[1:3]} for name, words in WORDS.items()),
]
FITTED, NEW, EXAMPLES = 100, 6, 10


def trial_tables() -> tuple[pd.DataFrame, pd.DataFrame]:
    """The documents to fit, and new ones. Some of those waver between classes, where any fault shows most."""
    random, names, rows = np.random.default_rng(0), list(WORDS), []
    for row in range(FITTED + NEW):
        name, new = names[row % len(names)], row >= FITTED
        words = WORDS[name].split() + (WORDS[names[(row + 2) % len(names)]].split() if new and row % 2 else [])
        sentences = [[*random.choice(words, 4), *random.choice(COMMON, 2)] for _ in range(1 + row % 3)]
        rows.append(
            {
                "id": f"d{row}",
                "text": " ".join(" ".join(random.permutation(s)) + "." for s in sentences) + " Unheard of." * new,
                "author": "newcomer" if new and row % 2 else f"{name}-fan-{row % 3}",
                "tags": [*random.choice(words, row % 3), *["unseen"] * new],
                "empty": None,
                "cites": [] if row % 4 == 3 else [f"d{row % 20}", f"book{row % 7}", *[f"d{FITTED + 1}"] * new],
            }
        )
    table = pd.DataFrame(rows, dtype=object)
    return table[:FITTED], table[FITTED:].reset_index(drop=True)


def trial_graph(table: pd.DataFrame, vectors: bool, examples: bool = True) -> HetGraph:
    """The graph of either table; with `vectors`, it brings its own."""
    given = {f"d{row}": list(WORDS)[row % len(WORDS)] for row in range(EXAMPLES)} if examples else None
    columns: dict[str, Any] = {"id": "id", "metadata": ["author", "tags", "empty"], "links": "cites"}
    labels: Any = LABELS if examples else ["other", "classes"]
    return read(table, labels=labels, examples=given, vectors=trial_vectors(table) if vectors else None, **columns)


def trial_vectors(table: pd.DataFrame) -> NDArray[np.float32]:
    """Each document's word counts, hashed."""
    vectors = np.zeros((len(table), 64), dtype=np.float32)
    for row, text in enumerate(table["text"]):
        for word in text.replace(".", "").split():
            vectors[row, xxhash.xxh3_64_intdigest(word.encode()) % 64] += 1
    return vectors
