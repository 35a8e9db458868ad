"""Every answer of a teacher, kept on disk so that nothing is paid for twice."""

import json
import os
from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from hetnet.cache_folders import cache_folder
from hetnet.errors import InputError
from hetnet.teachers.base import Reply, Request
from hetnet.teachers.identity import digest

Entry = dict[str, Any]


def journal_folder() -> Path:
    """Where journals are kept by default. The cache neither evicts nor clears them."""
    return cache_folder() / "teachers"


class Journal:
    """A file of JSON lines that only grows, and that several runs can share.

    An entry has the hashes of a request, the cleaned `reply`, and the `cost` in requests. The reply is null if every
    attempt failed. A question is filed under its text and the set of all classes, so that it is found again when other
    descriptions, metadata columns or shortlists go with it.
    """

    def __init__(self, identity: str, path: str | os.PathLike[str] | None, classes: Mapping[str, str] | None) -> None:
        self.identity, self.classes = identity, classes and digest(dict(classes))
        self.path = Path(path).expanduser() if path else journal_folder() / f"{digest(identity)}.jsonl"
        self.entries: dict[str, list[Entry]] = defaultdict(list)
        try:
            lines = self.path.read_bytes().splitlines()
        except (FileNotFoundError, NotADirectoryError):
            lines = []
        except OSError as error:
            raise InputError(f"Can't read the teacher's journal {self.path}: {error.strerror}.") from error
        for line in lines:
            with suppress(ValueError, TypeError, KeyError):  # A line may be torn.
                if (entry := json.loads(line))["cost"] >= 1 and isinstance(entry["reply"], dict | None):
                    self.entries[entry["key"]].append(entry)
        if path and lines and lines[0]:  # Every entry starts with a line break.
            raise InputError(f"{path} is not a teacher's journal, and would be spoilt. Name another file.")

    def check(self) -> None:
        """Raise unless answers can be kept."""
        self._append(b"")

    def hashes(self, request: Request) -> Entry:
        """What the journal knows a request by."""
        if request["ask"] != "label":
            return {"key": digest(self.identity, request)}
        offered = digest(dict(zip(request["classes"], request.get("names") or request["classes"], strict=True)))
        text, metadata = request["document"]["text"], request["document"].get("metadata") or {}
        return {
            "key": digest(self.identity, self.classes or offered, text.strip() or metadata),
            "offered": offered[:12],
            "metadata": {digest(column)[:8]: digest(text, values)[:8] for column, values in metadata.items()},
        }

    def find(self, request: Request) -> Entry | None:
        """The first answer that holds for this request or, if there is none, its last failure."""
        asked = self.hashes(request)
        entries = self.entries.get(asked["key"], [])
        same = [entry for entry in entries if asked.items() <= entry.items()]
        answers = [entry for entry in same if entry["reply"] is not None]
        if not answers and request["ask"] == "label":
            answers = [entry for entry in entries if entry["reply"] and _carries_over(entry, asked, request)]
        return answers[0] if answers else same[-1] if same else None

    def add(self, request: Request, reply: Reply | None, cost: int) -> None:
        """Append an entry in one write. It starts on a line of its own, even after a torn one."""
        entry: Entry = self.hashes(request) | {"reply": reply, "cost": cost}
        self.entries[entry["key"]].append(entry)
        self._append(f"\n{json.dumps(entry)}".encode())

    def _append(self, content: bytes) -> None:
        try:
            self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            with open(self.path, "ab", buffering=0, opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
                file.write(content)
        except OSError as error:
            raise InputError(
                f"Can't write the teacher's journal {self.path}: {error.strerror}. "
                "Set HETNET_CACHE to a folder that you can write to."
            ) from error


def _carries_over(entry: Entry, asked: Entry, request: Request) -> bool:
    """Whether an answer about the same text holds. With other values in a column, it is about another document."""
    if any(entry["metadata"].get(column, values) != values for column, values in asked["metadata"].items()):
        return False
    return entry["offered"] == asked["offered"] or entry["reply"]["label"] in request["classes"]
