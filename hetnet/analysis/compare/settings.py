"""What the methods of a comparison are run on: each corpus with each number of examples, drawn for each seed."""

import copy
import logging
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
import xxhash

from hetnet.analysis.evaluation import Evaluation, evaluate
from hetnet.analysis.evaluation.gold import read_gold
from hetnet.errors import InputError, check_count
from hetnet.graph.hetgraph import HetGraph
from hetnet.graph.keys import LABELLED, WEAK
from hetnet.graph.label_leaks import label_copies
from hetnet.graph.table.corpus import find_ids
from hetnet.graph.taxonomy import check_classes_given
from hetnet.io.datasets import draw_examples

logger = logging.getLogger("hetnet")

Corpora = dict[str, tuple[HetGraph, Any]]


@dataclass(frozen=True)
class Setting:
    """A graph for each seed, which differ at most in their examples. `levels` tells the setting's rows from others."""

    levels: dict[str, Any]
    graphs: dict[int, HetGraph]
    gold: Any
    shots: int | None

    def trial_scores(self) -> Evaluation:
        """Score a constant answer, which finds what is wrong with the gold labels before any method has run."""
        graph = next(iter(self.graphs.values()))
        columns = {"id": _ids(graph), "label": graph.taxonomy.ids[0], "confidence": 0.5}
        constant = pd.DataFrame(columns, graph.frame_index)
        constant["source"] = np.where(constant["id"].isin(graph["doc"].name[_examples(graph)]), "example", "model")
        return evaluate(constant, self.gold, labels=graph.taxonomy)

    def origin(self) -> dict[str, Any]:
        """The sizes, and a hash of the documents, classes and labels."""
        graph, *others = self.graphs.values()
        data: list[Any] = [graph["doc"].key.tolist(), graph[LABELLED].edge_index.tolist(), graph.taxonomy.to_list()]
        if WEAK in graph.edge_types:
            data += graph[WEAK].edge_index.tolist(), graph[WEAK].labeller.tolist()
        data += [other[LABELLED].edge_index.tolist() for other in others if self.shots]
        digest = xxhash.xxh3_64_hexdigest(repr(tuple(data)).encode())
        return {"data": digest, "documents": graph.num_docs, "examples": len(_examples(graph)), "shots": self.shots}


def settings_of(
    given: HetGraph | Corpora, gold: Any, shots: int | Iterable[int] | None, seeds: list[int]
) -> Iterator[Setting]:
    """Check the arguments of `compare`, and draw the examples."""
    counts = list(dict.fromkeys(shots)) if isinstance(shots, Iterable) else [shots]
    if shots is not None:
        for count in counts or [shots]:
            check_count(count, "shots", 0)
    for corpus, graph, truth in _corpora(given, gold):
        check_classes_given(graph.taxonomy)
        leaves = {} if shots is None else _gold_leaves(graph, truth)
        warnings: dict[str, None] = {}
        for count in counts:
            if count is None:
                yield Setting(corpus, dict.fromkeys(seeds, graph), truth, None)
                continue
            graphs = {seed: _with_examples(graph, draw_examples(leaves, int(count), seed)) for seed in seeds}
            if count and not len(_examples(graphs[seeds[0]])):
                raise InputError("No leaf class has two documents with a gold label, so no examples can be drawn.")
            warnings |= dict.fromkeys(label_copies(graphs[seeds[0]]))
            level = {} if isinstance(shots, Integral) else {"shots": int(count)}
            yield Setting(corpus | level, graphs, truth, int(count))
        for message in warnings:
            logger.warning("%s", message)


def _corpora(given: object, gold: Any) -> Iterator[tuple[dict[str, Any], HetGraph, Any]]:
    """Each corpus's level of the index, its graph and its gold labels."""
    match given:
        case HetGraph() if gold is not None:
            yield {}, given, gold
        case HetGraph():
            raise InputError("`compare` needs the gold labels. Give them after the graph.")
        case dict() if gold is not None:
            raise InputError("Each corpus brings its own gold labels. Give the methods by name, as `methods=[...]`.")
        case dict() if given:
            for name, corpus in given.items():
                match corpus:
                    case (HetGraph() as graph, truth) if truth is not None:
                        yield {"corpus": name}, graph, truth
                    case _:
                        raise InputError(f"The corpus {name!r} must be a pair of a graph and its gold labels.")
        case _:
            raise InputError(
                f"`compare` takes a graph, not {type(given).__name__}. Build one with hetnet.read, "
                "or give several corpora as {name: (graph, gold)}."
            )


def _gold_leaves(graph: HetGraph, gold: Any) -> dict[str, str]:
    """Each document's first gold leaf, by id."""
    ids, taxonomy = _ids(graph), graph.taxonomy
    truth = read_gold(gold, ids, graph.frame_index, taxonomy, None)
    classes, rows = truth.classes(taxonomy)[0], find_ids(ids, truth.ids)
    first = classes.where(np.isin(classes.label, taxonomy.leaves)).first()
    pairs = sorted(zip(rows.tolist(), first.tolist(), strict=True))  # The order of the gold labels mustn't matter.
    return {ids[row]: taxonomy.ids[leaf] for row, leaf in pairs if row >= 0 and leaf >= 0}


def _with_examples(graph: HetGraph, examples: dict[str, str]) -> HetGraph:
    rows = find_ids(_ids(graph), np.array(list(examples), object))
    labels = pd.Index(graph.taxonomy.ids).get_indexer(pd.Index(list(examples.values())))
    graph = copy.copy(graph)
    graph.add_edges(LABELLED, np.stack([rows, labels])[:, rows.argsort()])
    return graph


def _ids(graph: HetGraph) -> Any:
    return graph["doc"].name[~graph["doc"].extra.cpu().numpy()]


def _examples(graph: HetGraph) -> Any:
    return graph[LABELLED].edge_index[0].unique().cpu().numpy()
