"""One run's dealings with a teacher: the notice, the budget, the journal and the end of it."""

import logging
import os
from collections.abc import Mapping, Sequence
from typing import Self

from hetnet.errors import HetnetError, TeacherError, check_count, listing
from hetnet.teachers.base import Reply, Request
from hetnet.teachers.identity import digest
from hetnet.teachers.journal import Journal
from hetnet.teachers.replies import Description
from hetnet.teachers.secrets import without_secrets
from hetnet.teachers.sending import ATTEMPTS, Job, Sender
from hetnet.teachers.specs import TeacherSpec, as_teacher

logger = logging.getLogger("hetnet")


class Consultation:
    """Ask a teacher within a budget, and pay for no answer twice. As a context manager, it closes the teacher.

    A recalled answer uses up as much of the budget as it did when it was paid for, so a second run takes the same
    course. A teacher that fails before any answer raises `TeacherError`. After one, it sets `stopped` and logs a
    warning.

    Args:
        teacher: Anything that `as_teacher` takes.
        budget: The most requests for labels, retries included.
        journal: The journal's file. By default each teacher has its own, in the cache folder.
        classes: The name of every leaf, by id. With them, an answer is recalled under another shortlist too.
        device: Where a teacher that is named as `local` runs.

    Attributes:
        left: The questions that the budget still allows.
        paid: The answers, of any kind, that the teacher gave in this run.
        recalled: Those that came from the journal.
        stopped: Why the teacher stopped, or None. From then on, every answer is None.
    """

    def __init__(
        self,
        teacher: TeacherSpec,
        budget: int = 0,
        journal: str | os.PathLike[str] | None = None,
        *,
        classes: Mapping[str, str] | None = None,
        device: object = "auto",
    ) -> None:
        check_count(budget, "ask", least=0)
        self.teacher = as_teacher(teacher, device=device)
        self.budget = self.left = int(budget)
        self.paid = self.recalled = 0
        self.stopped: str | None = None
        self.journal = Journal(self.teacher.identity, journal, classes)
        self.teacher.prepare(classes or {})
        self._sender = Sender(self.teacher)
        self._charged: set[str] = set()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.teacher.close()

    def announce(self, describing: Sequence[Request], sample_questions: Sequence[Request], most: int = 0) -> None:
        """Log what will be sent, where, and about how many tokens.

        `describing` has all requests to describe or name classes, and `sample_questions` a few typical ones for labels.
        `most` is the number of documents that there are to ask about, if that is known.
        """
        new = [request for request in describing if not self.journal.find(request)]
        parts, tokens = [], float(sum(map(self.teacher.tokens, new)))
        if new:
            shown = len({text for request in new for text in request.get("documents") or ()})
            what, aim = ("keywords", "name") if new[0]["ask"] == "name" else ("names", "describe")
            texts = f"and the text of {_count(shown, 'document')}" if shown else "and no document"
            parts.append(f"the {what} of {_count(len(new), 'class', 'classes')} {texts}, to {aim} the classes")
        if (count := min(self.left, most or self.left)) and sample_questions:
            columns = {name: None for asked in sample_questions for name in asked["document"].get("metadata") or ()}
            metadata = f"at most their {listing(list(columns), len(columns))}" if columns else "no metadata"
            parts.append(f"the text of up to {_count(count, 'document')} to label, with class names and {metadata}")
            tokens += count * sum(map(self.teacher.tokens, sample_questions)) / len(sample_questions)
        if parts:
            known = " Answers that are in the journal aren't asked for again." * bool(self.journal.entries)
            notice = "Sending to %s: %s. That is about %s tokens.%s"
            logger.info(notice, self.teacher.destination, "; ".join(parts), f"{float(f'{tokens:.2g}'):,.0f}", known)
        elif describing:
            logger.info("Sending nothing to %s: its answers are in the journal.", self.teacher.destination)

    def describe(self, requests: Sequence[Request]) -> list[Description | None]:
        """What the teacher says about each class, or None where nothing is usable."""
        return [
            Description(reply["description"], tuple(reply["keywords"]), tuple(reply["documents"]))
            if any(reply.values())
            else None
            for reply in self._ask(requests, "Describing classes")
        ]

    def label(self, requests: Sequence[Request]) -> list[str | None]:
        """The id of one of each request's classes, or None. The requests beyond the budget aren't sent."""
        replies = self._ask(requests[: self.left], "Asking the teacher", budgeted=True)
        return [reply.get("label") for reply in replies] + [None] * (len(requests) - len(replies))

    def name(self, requests: Sequence[Request]) -> list[tuple[str, str] | None]:
        """A name and a description for each cluster, or None where there is no usable name."""
        replies = self._ask(requests, "Naming classes")
        return [(reply["name"], reply["description"]) if reply else None for reply in replies]

    def _ask(self, requests: Sequence[Request], activity: str, budgeted: bool = False) -> list[Reply]:
        """Recall what the journal has, and send the rest. Equal requests are sent once."""
        keys = [digest(self.journal.hashes(request)) for request in requests]
        jobs: dict[str, Job] = {}
        for key, request in zip(keys, requests, strict=True):
            if self.stopped or (budgeted and not self.left):
                break
            cost = 1
            if key not in jobs:
                entry = self.journal.find(request) or {"cost": 0, "reply": None}
                jobs[key] = Job(request, entry["cost"], entry["reply"])
                self.recalled += entry["reply"] is not None and key not in self._charged
                cost = min(entry["cost"], 1) if key in self._charged else entry["cost"]
                self._charged.add(key)
            self.left -= min(cost, self.left) if budgeted else 0
        unanswered = [job for job in jobs.values() if job.reply is None and job.attempts < ATTEMPTS]
        if unanswered and (self.left or not budgeted):
            self._send(unanswered, activity, budgeted)
        return [(key in jobs and jobs[key].reply) or {} for key in keys]

    def _send(self, jobs: list[Job], activity: str, budgeted: bool) -> None:
        from hetnet.runtime import progress

        def keep(job: Job) -> None:
            self.paid += 1
            self.journal.add(job.request, job.reply, job.attempts)
            bar.update()

        self.journal.check()
        sender, before = self._sender, self._sender.sent
        try:
            with progress(activity, len(jobs), "answer") as bar:
                sender.send(jobs, self.left if budgeted else ATTEMPTS * len(jobs), keep)
            spent = budgeted and sender.sent - before == self.left
            if sender.failure and (not self.paid + self.recalled or (spent and sender.failures >= ATTEMPTS)):
                raise sender.failure
            # A teacher that is up has failed on these. The next run must spend as much on them to take the same course.
            for job in jobs:
                if budgeted and job.attempts and job.reply is None:
                    self.journal.add(job.request, None, job.attempts)
        except Exception as error:  # A teacher may be anyone's code.
            self._stop(error)
        finally:
            self.left -= sender.sent - before if budgeted else 0

    def _stop(self, error: Exception) -> None:
        ours = isinstance(error, HetnetError)
        cause = without_secrets(str(error) if ours else f"It raised {type(error).__name__}: {error}")
        cause = cause.strip().partition("\n")[0][:600].rstrip(".") + "."
        if not (answers := self.paid + self.recalled):
            raise TeacherError(f"No answer from {self.teacher.destination}. {cause}") from (None if ours else error)
        self.stopped = f"The teacher stopped after {_count(answers, 'answer')}. {cause}"
        logger.warning("%s Going on with those. Run again to ask for the rest: they won't be paid twice.", self.stopped)


def _count(number: int, one: str, many: str = "") -> str:
    return f"{number:,} {one if number == 1 else many or one + 's'}"
