"""A teacher's names and descriptions for proposed classes."""

from dataclasses import replace

from hetnet.analysis.discovery.recipe import below
from hetnet.graph.table.cells import fold
from hetnet.graph.taxonomy import Label, Taxonomy
from hetnet.teachers import Consultation, Request, Teacher

MOST_SIBLINGS, MOST_DOCUMENTS = 30, 8  # that one request shows


def renamed(proposed: list[Label], given: Taxonomy, teacher: Teacher) -> list[Label]:
    """The proposed classes under the teacher's names. A class keeps its own if it gets none, or another class's."""
    requests = [_request(label, [*proposed, *given.labels]) for label in proposed]
    with Consultation(teacher, budget=0) as consultation:
        consultation.announce(requests, ())
        answers = consultation.name(requests)
    taken = {fold(text) for label in (*given.labels, *proposed) for text in (label.id, label.name)}
    now = {label.id: label for label in given.labels}
    for label, answer in zip(proposed, answers, strict=True):
        name, description = answer or ("", "")
        name, new = " ".join(name.replace(">", " ").split()), label  # That sign would make the name a path.
        if name and (fold(name) == fold(label.name) or fold(name) not in taken):
            new = replace(label, name=name, description=description or label.description)
            taken = taken - {fold(label.name)} | {fold(name)}
        now[label.id] = below(now[label.parents[0]] if label.parents else None, new)
    return [now[label.id] for label in proposed]


def _request(label: Label, everyone: list[Label]) -> Request:
    """A parent is shown by its children's most typical documents."""
    siblings = [other.name for other in everyone if other.parents == label.parents and other is not label]
    documents = label.documents or [text for c in everyone if label.id in c.parents for text in c.documents[:1]]
    return {
        "ask": "name",
        "keywords": list(label.keywords),
        "documents": list(documents[:MOST_DOCUMENTS]),
        "siblings": siblings[:MOST_SIBLINGS],
    }
