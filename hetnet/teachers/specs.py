"""Turn what a user names as the teacher into one."""

import re
from collections.abc import Callable
from typing import Any

from hetnet.errors import InputError, suggest
from hetnet.teachers.base import Request, Teacher
from hetnet.teachers.command import CommandTeacher
from hetnet.teachers.function import FunctionTeacher
from hetnet.teachers.local import DEFAULT_TEACHER, LocalTeacher
from hetnet.teachers.openai import OpenAITeacher

TeacherSpec = str | Teacher | Callable[[Request], Any]

FORMS = "openai:MODEL, local, local:MODEL or command:PROGRAM"


def as_teacher(spec: TeacherSpec, *, device: Any = "auto") -> Teacher:
    """The teacher for `openai:MODEL`, `openai:MODEL@URL`, `local`, `local:MODEL`, `command:PROGRAM` or a function.

    Nothing is sent, started or loaded yet. `device` is where a local model will run.
    """
    if isinstance(spec, Teacher):
        return spec
    if isinstance(spec, type):
        raise InputError(f"The teacher is the class {spec.__name__}. Give an instance of it: {spec.__name__}(...).")
    if callable(spec):
        return FunctionTeacher(spec)
    if not isinstance(spec, str):
        raise InputError(f"The teacher is of type {type(spec).__name__}. Give a Teacher, a function, or {FORMS}.")
    kind, _, rest = (part.strip() for part in spec.partition(":"))
    match kind.lower():
        case "openai":
            model, *url = re.split(r"@(?=https?://|localhost\b|[\w.-]+:\d+)", rest, maxsplit=1, flags=re.IGNORECASE)
            return OpenAITeacher(model, *url)
        case "local":
            return LocalTeacher(rest or DEFAULT_TEACHER, device=device)
        case "command":
            return CommandTeacher(rest)
    advice = suggest(kind, ("openai", "local", "command"))
    raise InputError(f"Unknown kind of teacher {kind[:40]!r}. {advice} A teacher is {FORMS}.")


def check_teacher(spec: TeacherSpec) -> None:
    """Raise `InputError` if the teacher can't be used, as far as that shows without torch or the network."""
    as_teacher(spec)
