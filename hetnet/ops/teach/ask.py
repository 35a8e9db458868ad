"""Ask a teacher about the documents whose answers teach the graph most, in rounds."""

import copy
import math
from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np
import pandas as pd
import torch
from scipy.special import betaincinv
from torch import Tensor

from hetnet.errors import InputError
from hetnet.graph.hetgraph import HetGraph
from hetnet.graph.keys import LABELLED, TEXT, WEAK, Key
from hetnet.graph.table.votes import Votes, pooled
from hetnet.graph.weak_edges import set_votes, votes_in
from hetnet.ops.base import Operator, Preparation
from hetnet.ops.teach.requests import consulting, questions
from hetnet.ops.utils.questions import pick_questions
from hetnet.teachers import Consultation
from hetnet.teachers.specs import check_agreement

SOURCE = "teacher"
FIRST_CHECK = 100  # documents; each further check, and each round before one, is twice as large
CHECKED_AT_ONCE = 25
RISK = 0.05  # that the agreement is claimed wrongly, in any of the checks


class Ask(Preparation):
    """Write a teacher's labels as the weak labels of the source `teacher`, for the documents that teach most.

    Each round fits `steps` to the answers so far, and chooses its questions by their result. The early rounds choose
    documents that lie among many uncertain ones, and the late rounds the most uncertain ones. A document is shown with
    the metadata whose values mean something, such as tags.

    Args:
        teacher: Anything that `hetnet.teachers.as_teacher` takes, or a `Consultation`. It isn't saved.
        steps: The operators that follow this one, up to and including `Decode`.
        budget: The most questions. A `Consultation` has its own.
        rounds: Over how many rounds the budget is spread.
        agree: Stop once a random check shows, with 95% confidence, that the labels agree with the teacher on this share
            of the documents. The rounds then double in size, and each is followed by a check.
        seed: The seed of those checks.

    Attributes:
        asked_, answered_: How many documents were asked about, and how many got a label.
        agreement_: With `agree`, the last check: its `estimate`, its lower `bound`, the `documents` that these are
            about, how many of those were `checked` at random, and whether the share was `reached`.

    Example:
        >>> import hetnet
        >>> from hetnet import ops
        >>> graph = hetnet.Auto().fit(hetnet.read(["A rye loaf", "A late goal"], labels="food,sport")).graph_
        >>> steps = [ops.MatchNames(), ops.WeighLabellers(), ops.SelfTrain(), ops.Decode()]
        >>> graph = ops.Ask(teacher=lambda request: "food", steps=steps, budget=1)(graph)
        >>> graph["weakly_labelled"].num_edges
        1
    """

    teacher: Any = None
    steps: Sequence[Operator] = ()
    budget: int = 0
    rounds: int = 8
    agree: float | None = None
    seed: int = 0

    unsaved: ClassVar = ("teacher", "steps")
    bounds: ClassVar = {"rounds": (1, math.inf)}
    reads = (TEXT, LABELLED, ("doc", "h"))
    writes = (WEAK,)

    @property
    def optional_reads(self) -> tuple[Key, ...]:
        return WEAK, *(key for step in self.steps or () for key in (*step.reads, *step.optional_reads))

    def check(self, graph: HetGraph) -> None:
        check_agreement(self.agree)
        if not any(("doc", "label") in step.writes for step in self.steps or ()):
            raise InputError("Ask needs the operators that follow it. Give them as `steps`, ending with Decode.")
        set_votes(copy.copy(graph), _votes({}))  # This refuses a graph that can't take the answers.

    def learn(self, graph: HetGraph) -> None:
        with consulting(self.teacher, graph, self.budget) as consultation:
            interview = _Interview(graph, consultation, self.steps)
            self.agreement_: dict[str, float] | None = None
            if self.agree is None:
                for done in range(self.rounds):
                    reach = min(1, max(0, 1.25 - 2 * done / self.rounds))
                    interview.teach(math.ceil(consultation.left / (self.rounds - done)), reach)
            else:
                self.agreement_ = self._until_agreed(interview, self.agree)
        self.asked_, self.answered_ = interview.asked, len(interview.answers) + interview.held_out
        if interview.answers:
            set_votes(graph, pooled([votes_in(graph), _votes(interview.answers)]))

    def _until_agreed(self, interview: "_Interview", wanted: float) -> dict[str, float] | None:
        """Check and teach in turns. The check that succeeds teaches nothing, so it holds for the final labels."""
        consultation, generator = interview.consultation, np.random.default_rng(self.seed)
        checks = 1 + math.ceil(math.log2(1 + consultation.left / FIRST_CHECK / 2))
        found = None
        for done in range(checks):
            size = FIRST_CHECK << done
            latest, answers = interview.check(size, wanted, RISK / checks, generator)
            found = latest or found
            if found and found["reached"]:
                interview.held_out = len(answers)
                break
            interview.add(answers)
            if not interview.can_ask:
                break
            # Some of the budget is kept for one more check, unless that could hardly succeed.
            last = done == checks - 1 or consultation.left < 2 * CHECKED_AT_ONCE
            spent = consultation.left if last else min(size, consultation.left // 2)
            interview.teach(spent // 2, 1)
            interview.teach(spent - spent // 2, 0)
        if not (interview.held_out or interview.waiting.any() or consultation.stopped):
            found = interview.check(0, wanted, RISK, generator)[0] or found  # All were asked about, so this is a count.
        return found


class _Interview:
    """The answers so far, and the graph as it is fitted to them."""

    def __init__(self, graph: HetGraph, consultation: Consultation, steps: Sequence[Operator]) -> None:
        self.graph, self.consultation, self.steps = graph, consultation, steps
        self.answers: dict[int, int] = {}
        self.asked = self.held_out = 0
        self.given = votes_in(graph)
        self._fitted: HetGraph | None = None
        docs = graph["doc"]
        self.waiting = torch.as_tensor(docs.text != "", device=graph.device) & ~docs.extra
        self.waiting[graph[LABELLED].edge_index[0]] = False
        self.waiting[self.given.row[self.given.by([SOURCE])]] = False
        self.order = docs.key.argsort(stable=True)  # By hash, so that row order doesn't matter.
        self.columns = [edge for edge in graph.metadata_edges if "x" in graph[edge[2]]]

    @property
    def can_ask(self) -> bool:
        return bool(self.consultation.left and not self.consultation.stopped and self.waiting.any())

    @property
    def fitted(self) -> HetGraph:
        if self._fitted is None:
            graph = copy.copy(self.graph)
            if self.answers:
                set_votes(graph, pooled([self.given, _votes(self.answers)]))
            for step in self.steps:
                graph = step.clone().fit_transform(graph)
            self._fitted = graph
        return self._fitted

    def add(self, answers: dict[int, int]) -> None:
        self.answers |= answers
        self._fitted = None if answers else self._fitted

    def teach(self, count: int, reach: float) -> None:
        """Ask about the most useful documents. A text is only asked about again when no other is left."""
        if not (count and self.can_ask):
            return
        docs, order = self.fitted["doc"], self.order[self.waiting[self.order].int().argsort(stable=True)]
        repeated = torch.as_tensor(pd.Index(docs.text[order.cpu().numpy()]).duplicated(), device=order.device)
        fresh, copies = order[self.waiting[order] & ~repeated], order[self.waiting[order] & repeated]
        taught = torch.cat([self.graph[LABELLED].edge_index[0], order.new_tensor(list(self.answers))])
        rows = pick_questions(docs.h, docs.score, fresh, taught, count, reach)
        self.add(self._ask(torch.cat([rows, copies])[:count]))

    def check(
        self, size: int, wanted: float, risk: float, generator: np.random.Generator
    ) -> tuple[dict[str, float] | None, dict[int, int]]:
        """Compare the labels with the teacher's on a random sample. Returns the result, if any, and the answers."""
        label, rest = self.fitted["doc"].label.tolist(), self.order[self.waiting[self.order]]
        # Without its text, a document was answered in an earlier run, and stands for none of those that are at hand.
        earlier = self.given.take(self.given.by([SOURCE]) & (self.graph["doc"].text[self.given.row] != ""))
        known = dict(zip(earlier.row.tolist(), earlier.label.tolist(), strict=True)) | self.answers
        ancestors = self.graph.taxonomy.ancestors

        def agreeing(answers: dict[int, int]) -> int:
            return sum(label[row] == said or label[row] in ancestors[said] for row, said in answers.items())

        def overall(share: float) -> float:
            return (agreeing(known) + share * len(rest)) / max(len(known) + len(rest), 1)

        sample = rest[generator.permutation(len(rest))[: min(size, self.consultation.left)]]
        answers: dict[int, int] = {}
        for rows in sample.split(CHECKED_AT_ONCE) if len(sample) else ():
            answers |= self._ask(rows)
            # Giving up early can't make a wrong claim likelier.
            if overall(_lower_bound(len(sample) - len(answers) + agreeing(answers), len(sample), risk)) < wanted:
                break
        if not answers and (len(rest) or not known):
            return None, answers
        hits, count = agreeing(answers), len(answers)
        bound = overall(hits / count if count == len(rest) > 0 else _lower_bound(hits, count, risk))
        complete = not (self.waiting[sample].any() or self.consultation.stopped)
        result = {"estimate": overall(hits / max(count, 1)), "bound": bound, "checked": count}
        return result | {"documents": len(known) + len(rest), "reached": complete and bound >= wanted}, answers

    def _ask(self, rows: Tensor) -> dict[int, int]:
        before = self.consultation.left
        replies = self.consultation.label(questions(self.fitted, rows, self.columns))
        self.asked += min(len(rows), before - self.consultation.left)
        self.waiting[rows] = False
        index = self.graph.taxonomy.index
        return {row: index(reply) for row, reply in zip(rows.tolist(), replies, strict=True) if reply is not None}


def _votes(answers: dict[int, int]) -> Votes:
    row, label = (np.fromiter(values, np.int64) for values in (answers, answers.values()))
    return Votes(row, label, np.zeros_like(row), (SOURCE,))


def _lower_bound(hits: int, count: int, risk: float) -> float:
    """The one-sided Clopper-Pearson bound on a share."""
    return float(betaincinv(hits, count - hits + 1, risk)) if hits else 0.0
