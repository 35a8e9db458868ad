"""A plain Python function as a teacher."""

from collections.abc import Callable
from typing import Any

from hetnet.teachers.base import Reply, Request, Teacher
from hetnet.teachers.identity import fingerprint


class FunctionTeacher(Teacher):
    """A function from a request to a reply. For a label, it may return just the class's id or name.

    Args:
        function: The function.
        identity: What the journal knows it by. By default, a hash of its code and of the variables that it reads.
        concurrency: How many calls may run at once, each in a thread of its own.
    """

    def __init__(
        self, function: Callable[[Request], Any], *, identity: str | None = None, concurrency: int = 1
    ) -> None:
        self.function, self._identity, self.concurrency = function, identity, concurrency

    def reply(self, request: Request) -> Reply:
        reply = self.function(request)
        return reply if isinstance(reply, dict) else {"label": reply}

    @property
    def destination(self) -> str:
        return f"the function {getattr(self.function, '__name__', type(self.function).__name__)}"

    @property
    def identity(self) -> str:
        return self._identity or fingerprint(self.function)
