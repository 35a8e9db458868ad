"""A teacher's part in one fit or update: its options, its steps, and what came of it."""

import copy
import logging
import os
from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any, Self

from hetnet.errors import InputError
from hetnet.graph.class_documents import add_class_documents
from hetnet.graph.hetgraph import HetGraph
from hetnet.graph.keys import WEAK
from hetnet.graph.taxonomy import Taxonomy
from hetnet.ops.base import Operator, check_order
from hetnet.ops.finish.remember import Remember
from hetnet.ops.teach.ask import Ask
from hetnet.ops.teach.describe import Describe
from hetnet.ops.teach.requests import announce, open_consultation
from hetnet.ops.utils.sentence_encoder import UsesEncoder
from hetnet.runtime import quietly
from hetnet.teachers import Consultation
from hetnet.teachers.specs import check_teaching

logger = logging.getLogger("hetnet")


def weighs_weak_labels(step: Operator) -> bool:
    """Whether a step learns from weak labels. `Remember` only keeps them for an update."""
    return WEAK in (*step.reads, *step.optional_reads) and not isinstance(step, Remember)


@dataclass
class Teaching:
    """The teacher's options, as `Method.fit` takes them. When its block ends, it reports and closes the teacher."""

    teacher: Any = None
    ask: int = 0
    agree: float | None = None
    show: int = Describe.show
    journal: str | os.PathLike[str] | None = None

    def __enter__(self) -> Self:
        check_teaching(self.teacher, self.ask, self.agree, self.show)
        self._consultation: Consultation | None = None
        self._asking: Ask | None = None
        return self

    def begin(self, graph: HetGraph, steps: list[Operator]) -> Taxonomy:
        """Say what will be sent, and return the classes as the teacher describes them."""
        if self.ask and not any(map(weighs_weak_labels, steps)):
            logger.warning("This method can't learn from a teacher's labels, so the teacher only describes classes.")
            self.ask = 0
        if self.ask and not any(graph["doc"].text):
            raise InputError("There is no text to ask the teacher about. Give the documents, or leave out --ask.")
        self._consultation = open_consultation(self.teacher, graph, self.ask, self.journal)
        # An update's step knows which encoder the fit chose, and where that is now.
        encoders = (getattr(step, "source_", step.encoder) for step in steps if isinstance(step, UsesEncoder))
        encoder = next(encoders, None) or "auto"
        describe = Describe(teacher=self._consultation, show=self.show, encoder=encoder)
        requests = describe.requests(graph)
        _check_as_if_described(steps, graph, requests)
        announce(self._consultation, list(requests.values()), graph)
        taxonomy = describe.revised(graph)
        if describe.described_:
            logger.info("The teacher described %s of the classes.", f"{len(describe.described_):,}")
        return taxonomy

    def with_questions(self, steps: list[Operator], seed: int) -> list[Operator]:
        """The steps, with `Ask` before the first that learns from its answers."""
        if not self.ask:
            return steps
        first = list(map(weighs_weak_labels, steps)).index(True)
        keeping = [step for step in steps[:first] if isinstance(step, Remember)]
        scoring = [step for step in steps[first:] if step.writes]
        self._asking = Ask(teacher=self._consultation, steps=scoring, budget=self.ask, agree=self.agree, seed=seed)
        return [*(step for step in steps[:first] if step not in keeping), self._asking, *keeping, *steps[first:]]

    def __exit__(self, error: object, *_: object) -> None:
        ask, consultation = self._asking, self._consultation
        if consultation:
            consultation.teacher.close()
        if ask and consultation and error is None:
            ask.set_params(teacher=None, steps=())
            level = logging.WARNING if 2 * ask.answered_ < ask.asked_ else logging.INFO
            journal = f" The journal had {consultation.recalled:,} of its replies." if consultation.recalled else ""
            counts = f"{ask.answered_:,} of the {ask.asked_:,}"
            logger.log(level, "The teacher labelled %s documents that it was asked about.%s", counts, journal)
            if ask.agree is not None:
                reached = ask.agreement_ and ask.agreement_["reached"]
                logger.log(logging.INFO if reached else logging.WARNING, "%s", _verdict(ask, consultation))


def _check_as_if_described(steps: list[Operator], graph: HetGraph, leaves: Collection[int]) -> None:
    """Before anything is paid for, raise what the steps would raise even with a full description of these leaves."""
    graph, labels = copy.copy(graph), list(graph.taxonomy.labels)
    for leaf in leaves:
        own, name = labels[leaf], (labels[leaf].phrase,)
        labels[leaf] = replace(own, keywords=own.keywords or name, documents=own.documents or name)
    graph.taxonomy = Taxonomy(labels)
    with quietly():
        add_class_documents(graph)
        check_order(steps, graph)
        for step in steps:
            step.check_params()
            copy.copy(step).check(graph)


def _verdict(ask: Ask, consultation: Consultation) -> str:
    found, wanted = ask.agreement_, f"{100 * (ask.agree or 0):.6g}%"
    if found and not found["checked"]:
        return (
            f"No document is left to ask about. The labels agree with {found['estimate']:.1%} of the teacher's "
            f"{found['documents']:,} answers, which {'reaches' if found['reached'] else 'is less than'} {wanted}."
        )
    if found and found["reached"]:
        return (
            f"A random check of {found['checked']:,} shows that the labels of {found['documents']:,} documents agree "
            f"with the teacher on {wanted} or more: about {found['estimate']:.1%}, and at least {found['bound']:.1%} "
            "with 95% confidence."
        )
    why = "The teacher stopped" if consultation.stopped else "No question was left" if consultation.left else ""
    last = f" The last check, before the last answers, found about {found['estimate']:.1%}." if found else ""
    advice = "" if why else " Run again with a larger --ask; no answer is paid for twice."
    return f"{why or 'The budget ended'} before an agreement of {wanted} with the teacher was shown.{last}{advice}"
