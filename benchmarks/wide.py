"""Many documents against a DAG of as many classes: WordNet's definitions against its synsets.

python benchmarks/wide.py WORDNET auto|exact|explore [--size 100000]

WORDNET is the folder with `data.noun` of Princeton's WordNet 3.0, as in Debian's wordnet-base. A class is a synset,
named by its first word and placed below its hypernyms. The documents are the leaves' definitions, then their example
sentences, then inner classes' definitions, which aren't scored. `exact` is Auto with an exact search for candidates,
and `explore` is TaxoClass's exploration.
"""

import argparse
import logging
import re
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from corpora import hardware
from scale import Stages

import hetnet
from hetnet import ops


def read_wordnet(folder: Path, size: int) -> tuple[list[dict[str, Any]], pd.DataFrame]:
    """The first `size` synsets, and as many texts with their `gold` leaf."""
    classes, glosses = [], {}
    for part in ("noun", "verb", "adj"):
        for line in (folder / f"data.{part}").read_text().splitlines():
            if not line.startswith(" ") and len(classes) < size:
                fields, _, gloss = line.partition(" | ")
                offset, _, kind, _, word = fields.split()[:5]
                above = re.findall(r" & (\d{8})" if kind == "s" else r" @i? (\d{8})", fields)
                name, parents = re.sub(r"\(\w+\)$", "", word), [part + up for up in above]
                classes.append({"id": part + offset, "name": name, "parents": parents})
                glosses[part + offset] = [text.strip(' ";') for text in gloss.split('; "')]
    classes = [label | {"parents": [up for up in label["parents"] if up in glosses]} for label in classes]
    inner = {parent for label in classes for parent in label["parents"]}
    texts = [(id in inner, place, text, id) for id in glosses for place, text in enumerate(glosses[id])]
    table = pd.DataFrame(texts, columns=["inner", "place", "text", "gold"]).sort_values(["inner", "place"])
    return classes, table[:size].reset_index(drop=True)


class Exact(hetnet.Auto):
    """Auto with an exact search for candidates."""

    def steps(self) -> list[ops.Operator]:
        return [ops.PickCandidates(exact=10**9) if type(s) is ops.PickCandidates else s for s in super().steps()]


MODELS = {"auto": hetnet.Auto, "exact": Exact, "explore": lambda: hetnet.TaxoClass(zero_shot=True)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("wordnet", type=Path)
    parser.add_argument("model", choices=MODELS)
    parser.add_argument("--size", type=int, default=100_000)
    args = parser.parse_args()
    logging.getLogger("hetnet").setLevel(logging.ERROR)
    labels, docs = read_wordnet(args.wordnet, args.size)
    stages = Stages()
    graph = hetnet.read(docs, labels=labels)
    print(f"{len(docs):,} documents, {graph.taxonomy}. {hardware()}")
    stages.done("read")
    predictions = stages.fit(MODELS[args.model](), graph).predict(graph)
    frame = predictions.to_frame()
    stages.done("predict")
    listed = np.array(graph.taxonomy.ids)[predictions.candidate.numpy()] == docs.gold.to_numpy(str)[:, None]
    scores = {"right": frame.label == docs.gold, "among the candidates": listed.any(1), "confidence": frame.confidence}
    print(pd.DataFrame(scores)[~docs.inner].mean().map("{:.1%}".format).to_string())
