"""The interface that every teacher fills."""

import json
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from hetnet.teachers.identity import fingerprint

Request = dict[str, Any]
Reply = dict[str, Any]

BYTES_PER_TOKEN = 4


class Teacher:
    """Something that describes classes and labels documents. A subclass only has to define `reply`.

    Attributes:
        concurrency: How many calls may run at once, each in a thread of its own.
        batch_size: How many requests `replies` gets at most.

    Example:
        >>> import hetnet
        >>> class Refunds(hetnet.Teacher):
        ...     def reply(self, request):
        ...         asked = request["ask"] == "label" and "refund" in request["document"]["text"]
        ...         return {"label": "billing"} if asked else {}
        >>> Refunds().reply({"ask": "label", "document": {"text": "I want a refund."}, "classes": ["billing", "bug"]})
        {'label': 'billing'}
    """

    concurrency: int = 1
    batch_size: int = 1

    def prepare(self, classes: Mapping[str, str]) -> None:
        """Learn the name of every leaf, by id, before the first request. A question may offer only some of them."""

    def reply(self, request: Request) -> Reply:
        """Answer one request. An empty reply means that the teacher doesn't know.

        Never retry here, where the budget can't count it: raise `hetnet.errors.TransientError` instead. Any other
        exception stops the teacher.
        """
        raise NotImplementedError(f"{type(self).__name__} must define reply(request).")

    def replies(self, requests: Sequence[Request]) -> Iterable[Reply]:
        """Answer a batch of requests of one kind, in their order."""
        return map(self.reply, requests)

    @property
    def destination(self) -> str:
        """Where the requests go, in words for the user."""
        return f"the teacher {type(self).__name__}"

    @property
    def identity(self) -> str:
        """What the journal knows this teacher by, which must change whenever its answers may.

        By default it is a hash of the teacher's code and attributes.
        """
        return fingerprint(self)

    def tokens(self, request: Request) -> int:
        """About how many tokens this request takes."""
        return len(json.dumps(request, ensure_ascii=False).encode(errors="replace")) // BYTES_PER_TOKEN

    def close(self) -> None:
        """Release what the teacher holds. A later request must open it again."""

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {self.destination}>"
