"""Turn what a user names as the teacher into one."""

import re
from collections.abc import Callable
from numbers import Real
from typing import Any

from hetnet.errors import InputError, check_count, suggest
from hetnet.teachers.base import Request, Teacher
from hetnet.teachers.command import CommandTeacher
from hetnet.teachers.function import FunctionTeacher
from hetnet.teachers.local import DEFAULT_TEACHER, LocalTeacher
from hetnet.teachers.openai import OpenAITeacher

TeacherSpec = str | Teacher | Callable[[Request], Any]

SHOWN_DOCUMENTS = 12  # how many a teacher sees by default when it describes the classes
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


def check_agreement(agree: float | None) -> None:
    """Raise `InputError` unless the wanted agreement with a teacher, if any, is a share."""
    if agree is not None and not (isinstance(agree, Real) and 0 < agree < 1):
        raise InputError(f"The agreement is {agree!r}. Give a share between 0 and 1, such as 0.9.")


def check_teaching(teacher: Any, ask: int, agree: float | None, show: int) -> None:
    """Raise `InputError` unless these arguments of `Method.fit` go together."""
    check_count(ask, "ask", least=0)
    check_count(show, "show", least=0)
    check_agreement(agree)
    if teacher is None and (ask or agree):
        raise InputError(f"There is nobody to ask. Name a teacher (--teacher): {FORMS}.")
    if agree and not ask:
        raise InputError("An agreement needs a budget. Give the most documents to ask about (--ask N).")
    if isinstance(teacher, str):
        check_teacher(teacher)
