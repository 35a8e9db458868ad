"""A class's rules, which give weak labels by metadata values or by regular expressions on the text."""

import ast
import json
import re
import unicodedata
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from hetnet.errors import InputError, first_line
from hetnet.graph.table.cells import LISTS, as_list, as_text, fold

REGEX = "regex"
# As text, rules are separated by line breaks or `;`, and a rule's conditions by ` & `. The next must begin `name=`.
NEXT_RULE, NEXT_CONDITION = re.compile(r"[\r\n]+|;(?=[\w .-]+=)"), re.compile(r" & (?=[\w .-]+=)")


@dataclass(frozen=True)
class Rule:
    """Conditions that must all hold. Each names a column, or `regex` for the text, and what it may match."""

    conditions: tuple[tuple[str, tuple[str, ...]], ...]

    @property
    def name(self) -> str:
        """The rule's name as a source of weak labels, such as `tag=pytorch|keras & language=python`."""
        return " & ".join(f"{key}={'|'.join(options)}" for key, options in self.conditions)

    @property
    def values(self) -> dict[str, tuple[str, ...]]:
        """For each column, the values of which a document must have one."""
        return {key: options for key, options in self.conditions if key != REGEX}

    @property
    def patterns(self) -> tuple[str, ...]:
        """The regular expressions, of which one must be found in the text."""
        return dict(self.conditions).get(REGEX, ())

    def to_dict(self) -> dict[str, list[str]]:
        """The rule as in a JSON labels file."""
        return {key: list(options) for key, options in self.conditions}


def found_in(texts: pa.Array, pattern: str) -> NDArray[np.bool_]:
    """Mark the texts that contain a match in any letter case. RE2 takes linear time, whatever the pattern."""
    return pc.match_substring_regex(texts, pattern, ignore_case=True).to_numpy(zero_copy_only=False)


def as_rules(given: Any, owner: str) -> tuple[Rule, ...]:
    """Read the rules of the class `owner`: dictionaries, their JSON, or text in the form of a rule's name."""
    if isinstance(given, str):
        given = _parsed(given.strip(), owner)
    rules = (_rule(one, owner) for one in (given if isinstance(given, LISTS) else [given]) if as_text(one))
    return tuple(dict.fromkeys(rules))


def _parsed(text: str, owner: str) -> Any:
    if not text.startswith(("[", "{")):
        return NEXT_RULE.split(text)
    for parse in (json.loads, ast.literal_eval):
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            return parse(text)
    raise _unreadable(text, owner)


def _rule(given: Any, owner: str) -> Rule:
    if isinstance(given, Rule):
        return given
    if isinstance(given, Mapping):  # Parquet gives every rule the keys of all the others, as nulls.
        pairs = [(key, value) for key, value in given.items() if value is not None]
    elif isinstance(given, str):
        parts = (part.partition("=") for part in NEXT_CONDITION.split(given))
        pairs = [(key, rest.strip() if fold(key) == REGEX else as_list(rest, "|;")) for key, _, rest in parts]
    else:
        raise _unreadable(given, owner)
    conditions: dict[str, tuple[str, ...]] = {}
    for key, value in pairs:
        options = list(value) if isinstance(value, LISTS) else [value]
        if not (as_text(key) and options) or any(isinstance(o, (Mapping, *LISTS)) or not as_text(o) for o in options):
            raise _unreadable(given, owner)
        if fold(key) in map(fold, conditions):
            raise InputError(f"A rule of the class {owner!r} names {as_text(key)!r} twice. Name it once.")
        if fold(key) == REGEX:
            conditions[REGEX] = tuple(_checked(str(option), owner) for option in options)
        else:
            conditions[as_text(key)] = tuple(dict.fromkeys(map(as_text, options)))
    if not conditions:
        raise _unreadable(given, owner)
    return Rule(tuple(conditions.items()))


def _checked(pattern: str, owner: str) -> str:
    """The pattern in the normal form that the texts have, if RE2 can run it."""
    problem = f"The class {owner!r} has the regex {pattern[:60]!r}"
    if "\b" in pattern:
        raise InputError(rf"{problem}, in which \b was read as a backspace. Write \\b between double quotes.")
    try:
        found_in(pa.array([""]), pattern := unicodedata.normalize("NFC", pattern))
    except (pa.ArrowInvalid, UnicodeError) as error:
        raise InputError(
            f"{problem}, which can't be used ({first_line(error)}). "
            "Write it in the syntax of RE2, which has no lookarounds or backreferences."
        ) from error
    return pattern


def _unreadable(given: Any, owner: str) -> InputError:
    return InputError(
        f"The class {owner!r} has the rule {str(given)[:60]!r}, which can't be read. Give a column and its values, or "
        'a regex, as in {"tag": ["pytorch", "keras"]}, {"regex": "refund"} or tag=pytorch. Prose goes in description.'
    )
