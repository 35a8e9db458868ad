"""Many documents against a DAG of as many classes: WordNet's definitions against its synsets.

python -m benchmarks.scale.classes WORDNET auto|explore [--size 100000]

WORDNET is the folder with `data.noun` of Princeton's WordNet 3.0, as in Debian's wordnet-base. A class is a synset,
named by its first word and placed below its hypernyms. The documents are the leaves' definitions, then their example
sentences, then inner classes' definitions, which aren't scored. `explore` is TaxoClass up to its search.
"""

import argparse
import logging
import re
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import hetnet
from benchmarks.corpora import hardware
from benchmarks.scale.documents import Stages
from hetnet.graph.keys import CANDIDATE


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


def auto(graph: hetnet.HetGraph, stages: Stages, gold: np.ndarray) -> dict[str, Any]:
    """For each document, how Auto did."""
    predictions = stages.fit(hetnet.Auto(), graph).predict(graph)
    predictions.to_frame()
    stages.done("predict")
    listed = (predictions.candidate.numpy() == gold[:, None]).any(1)
    right = predictions.label.numpy() == gold
    return {"right": right, "among the candidates": listed, "confidence": predictions.confidence.numpy()}


def explore(graph: hetnet.HetGraph, stages: Stages, gold: np.ndarray) -> dict[str, Any]:
    """For each document, whether the search kept its class."""
    for step in hetnet.TaxoClass().steps():
        graph = step.fit_transform(graph)
        stages.done(type(getattr(step, "step", step)).__name__)
        if CANDIDATE in graph.edge_types:
            break
    doc, label = graph[CANDIDATE].edge_index.cpu().numpy()
    print(f"{len(doc) / len(gold):.0f} classes kept for a document")
    return {"among them": np.bincount(doc[label == gold[doc]], minlength=len(gold)) > 0}


MODELS = {"auto": auto, "explore": explore}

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
    scores = MODELS[args.model](graph, stages, pd.Index(graph.taxonomy.ids).get_indexer(docs.gold))
    print(pd.DataFrame(scores)[~docs.inner].mean().map("{:.1%}".format).to_string())
