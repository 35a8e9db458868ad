"""What a teacher is shown of a graph."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor

from hetnet.errors import InputError
from hetnet.graph.context import shown_texts
from hetnet.graph.hetgraph import HetGraph
from hetnet.graph.keys import EdgeType
from hetnet.graph.table.corpus import OPENING
from hetnet.graph.taxonomy import Taxonomy
from hetnet.ops.maths import has_text
from hetnet.ops.utils.hierarchy import top_catch_alls
from hetnet.teachers import Consultation, Request

SHOWN_CHARACTERS = 400  # of each document that shows the corpus's style
MOST_VALUES = 12  # of each metadata column
MOST_OFFERED, SHORTLIST = 100, 32  # With more leaves than the first, a question offers only that many of the likeliest.
SAMPLE_QUESTIONS = 32


def open_consultation(teacher: Any, graph: HetGraph, budget: int = 0, journal: Any = None) -> Consultation:
    """A consultation about the graph's classes."""
    if teacher is None:
        raise InputError("This step needs a teacher. Give `teacher=`, such as 'local' or a function.")
    classes = {graph.taxonomy.ids[leaf]: graph.taxonomy.path_name(leaf) for leaf in graph.taxonomy.leaves}
    return Consultation(teacher, budget, journal, classes=classes, device=graph.device)


@contextmanager
def consulting(
    teacher: Any, graph: HetGraph, budget: int = 0, describing: Sequence[Request] = ()
) -> Iterator[Consultation]:
    """The consultation that a step was given, or else one of its own, which is announced and later closed."""
    if isinstance(teacher, Consultation):
        yield teacher
        return
    with open_consultation(teacher, graph, budget) as consultation:
        announce(consultation, describing, graph)
        yield consultation


def description_requests(taxonomy: Taxonomy, leaves: Sequence[int], texts: Sequence[str]) -> dict[int, Request]:
    """For each of these leaves, the request to describe it."""
    families, shown = defaultdict(list), [text[:SHOWN_CHARACTERS] for text in texts]
    for label in taxonomy.labels:
        families[label.parents[:1]].append({"id": label.id, "name": label.phrase})
    requests = {}
    for leaf in leaves:
        label = taxonomy.labels[leaf]
        own = {"id": label.id, "name": label.phrase, "path": taxonomy.path_name(leaf)}
        own_words = {"description": label.description, "keywords": list(label.keywords)}
        siblings = families[label.parents[:1]]
        requests[leaf] = {"ask": "describe", "class": own | own_words, "siblings": siblings, "documents": shown}
    return requests


def questions(graph: HetGraph, rows: Tensor, columns: Sequence[EdgeType]) -> list[Request]:
    """The requests to label these documents, which are shown with their values of these columns."""
    taxonomy, texts, requests = graph.taxonomy, shown_texts(graph, rows.cpu().numpy()), []
    values = {edge[2]: graph.matrix(edge).rows(rows) for edge in columns}
    cells = {column: has.col.cpu().split(has.lengths.tolist()) for column, has in values.items()}
    for place, (text, offered) in enumerate(zip(texts, _offered(graph, rows), strict=True)):
        metadata = {name: graph[name].name[own[place][:MOST_VALUES].numpy()].tolist() for name, own in cells.items()}
        document = {"text": text[:OPENING], "metadata": {name: own for name, own in metadata.items() if own}}
        classes = {
            "classes": [taxonomy.ids[leaf] for leaf in offered],
            "names": [taxonomy.path_name(leaf) for leaf in offered],
            "descriptions": [taxonomy.labels[leaf].description for leaf in offered],
        }
        requests.append({"ask": "label", "document": document} | classes)
    return requests


def announce(consultation: Consultation, describing: Sequence[Request], graph: HetGraph) -> None:
    """Say what will be sent. The cost is estimated from a few questions with every column that may be shown."""
    order = graph["doc"].key.argsort()
    rows = order[(has_text(graph) & ~graph["doc"].extra)[order]]
    consultation.announce(describing, questions(graph, rows[:SAMPLE_QUESTIONS], graph.metadata_edges), len(rows))


def _offered(graph: HetGraph, rows: Tensor) -> list[list[int]]:
    """The classes that each document's question offers, in the taxonomy's order."""
    docs, leaves = graph["doc"], graph.leaves
    if len(leaves) <= MOST_OFFERED or "score" not in docs:
        return [graph.taxonomy.leaves[: None if len(leaves) <= MOST_OFFERED else SHORTLIST]] * len(rows)
    classes = docs.candidate[rows].long() if "candidate" in docs else leaves.expand(len(rows), -1)
    score = docs.score[rows] + torch.isin(classes, leaves[top_catch_alls(graph)])
    return classes.gather(1, score.topk(min(SHORTLIST, score.shape[1])).indices).sort().values.tolist()
