"""The errors a user can fix. Each message names the culprit and the remedy."""

import difflib
from collections.abc import Iterable, Sequence
from numbers import Integral


class HetnetError(Exception):
    """Base of every error that hetnet raises on purpose; the command line exits with 2."""


class InputError(HetnetError, ValueError):
    """A file, column, value or option can't be used."""


class SupervisionError(InputError):
    """The classes or examples don't give a method what it needs."""


class EncoderError(HetnetError):
    """A pretrained model can't be loaded, or isn't the one a saved model was fitted with."""


class FormatError(HetnetError):
    """A saved model is damaged or was written by a newer release."""


class OperatorError(HetnetError):
    """An operator ran before `fit`, or before the operator that it depends on."""


class TeacherError(HetnetError):
    """A teacher can't answer."""


class TransientError(TeacherError):
    """A teacher can't answer just now, so the request may be sent again: after `wait` seconds, if that is known."""

    def __init__(self, message: str, wait: float | None = None) -> None:
        super().__init__(message)
        self.wait = wait


def check_count(count: object, name: str, least: int = 1) -> None:
    """Raise unless an option is a whole number from `least`."""
    if not isinstance(count, Integral) or count < least:
        raise InputError(f"The option {name!r} is {count!r}. It takes a whole number from {least}.")


def listing(values: Sequence[object], limit: int = 8) -> str:
    """Quote the first few values, and count the rest."""
    shown = ", ".join(repr(str(value)[:60]) for value in values[:limit])
    return shown if len(values) <= limit else f"{shown} and {len(values) - limit:,} more"


def suggest(value: str, choices: Iterable[str]) -> str:
    """A sentence that offers the closest choice or, if none is close, lists the choices."""
    folded = {choice.casefold(): choice for choice in choices}
    close = difflib.get_close_matches(value[:200].casefold(), folded, n=1)
    if close:
        return f"Did you mean {folded[close[0]]!r}?"
    return f"Choose from {listing(list(folded.values()), limit=15)}."


def first_line(error: BaseException) -> str:
    """The first line of another library's error message, shortened."""
    lines = str(error).strip().splitlines()
    return lines[0][:200].rstrip(". ") if lines else type(error).__name__
