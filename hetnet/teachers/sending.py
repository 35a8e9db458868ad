"""Send requests to a teacher: several at once while it answers, and one at a time, with pauses, while it fails."""

import copy
import logging
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from queue import SimpleQueue

from hetnet.errors import TeacherError, TransientError
from hetnet.teachers.base import Reply, Request, Teacher
from hetnet.teachers.replies import clean

logger = logging.getLogger("hetnet")

ATTEMPTS = 3  # for one request
FAILURES_IN_A_ROW = 6  # after which the teacher counts as stopped
FIRST_PAUSE = 1.0  # seconds; it doubles with each failure in a row
LONGEST_PAUSE = 300  # A teacher that asks for a longer one counts as stopped.
SECONDS_TO_FINISH = 5  # for the requests that are under way when the run is interrupted


@dataclass
class Job:
    """A request, how often it has been sent, and its cleaned reply once there is one."""

    request: Request
    attempts: int = 0
    reply: Reply | None = None


class Sender:
    """The only caller of a teacher, which counts every attempt.

    Attributes:
        sent: The requests that were sent, retries included.
        failures: How many attempts in a row have failed. Those that were under way together count as one.
        failure: The last of them.
    """

    def __init__(self, teacher: Teacher) -> None:
        self.teacher, self.sent, self.failures = teacher, 0, 0
        self.failure: TransientError | None = None
        self._window = 1  # It grows with each answer, so that a wrong key or an outage costs few requests.
        self._resume_at = 0.0

    def send(self, jobs: Sequence[Job], allowance: int, keep: Callable[[Job], None]) -> None:
        """Fill in the replies with at most `allowance` requests, or raise what has stopped the teacher.

        `keep` gets each job as its reply arrives, one at a time.
        """
        waiting, limit = deque(job for job in jobs if job.attempts < ATTEMPTS), self.sent + allowance
        finished: SimpleQueue[tuple[list[Job], int, Exception | None]] = SimpleQueue()
        lock, threads, running = threading.Lock(), list[threading.Thread](), 0
        fatal: Exception | None = None

        def work(batch: list[Job], failures: int) -> None:
            try:
                replies = self.teacher.replies([copy.deepcopy(job.request) for job in batch])
                for job, reply in zip(batch, replies, strict=True):
                    with lock:
                        job.reply = clean(job.request, reply)
                        keep(job)
            except Exception as error:  # A teacher may be anyone's code.
                finished.put((batch, failures, error))
            else:
                finished.put((batch, failures, None))

        try:
            while (ready := waiting and self.sent < limit and not fatal) or running:
                if ready and running < self._window and finished.empty():
                    if (pause := self._resume_at - time.monotonic()) > 0:
                        time.sleep(pause)
                        continue
                    size = min(self.teacher.batch_size, len(waiting), limit - self.sent)
                    batch = [waiting.popleft() for _ in range(size)]
                    for job in batch:
                        job.attempts += 1
                    self.sent, running = self.sent + size, running + 1
                    if self.teacher.concurrency == 1:
                        work(batch, self.failures)
                    else:  # An executor's threads would keep an interrupted run from exiting.
                        threads = [thread for thread in threads if thread.is_alive()]
                        threads.append(threading.Thread(target=work, args=(batch, self.failures), daemon=True))
                        threads[-1].start()
                    continue
                batch, failures, error = finished.get()
                running -= 1
                fatal = fatal or self._adapt(error, failures)
                waiting.extend(job for job in batch if job.reply is None and job.attempts < ATTEMPTS)
        finally:
            deadline = time.monotonic() + SECONDS_TO_FINISH
            for thread in filter(threading.Thread.is_alive, threads):
                thread.join(max(deadline - time.monotonic(), 0))
        if fatal:
            raise fatal

    def _adapt(self, error: Exception | None, failures_before: int) -> Exception | None:
        """Set the pace after an attempt. Returns the error that stops the teacher, if any."""
        if error is None:
            self.failures, self._window = 0, min(self._window + 1, self.teacher.concurrency)
        if not isinstance(error, TransientError):
            return error
        self.failure, self.failures, self._window = error, max(self.failures, failures_before + 1), 1
        pause = FIRST_PAUSE * 2 ** (self.failures - 1) if error.wait is None else error.wait
        if pause > LONGEST_PAUSE:
            return TeacherError(f"{error} It asks for a pause of {pause / 60:,.0f} minutes.")
        if self.failures >= FAILURES_IN_A_ROW:
            return error
        self._resume_at = max(self._resume_at, time.monotonic() + pause)
        logger.log(logging.INFO if pause >= 4 else logging.DEBUG, "Waiting %.0f s for the teacher. %s", pause, error)
        return None
