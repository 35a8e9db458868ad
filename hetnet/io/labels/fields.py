"""The fields of a record that describes a class, under all the names that people give them."""

import re
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Any

from hetnet.errors import InputError
from hetnet.graph.table.cells import LISTS, as_text, fold

FIELDS = ("id", "name", "parents", "keywords", "description", "catch_all", "children")
ALIASES = {"keyword": "keywords", "catchall": "catch_all", "unique_id": "id"}
ALIASES |= dict.fromkeys(["parent", "parent_id", "parent_ids"], "parents")
# The fields that may hold a class's name. The first that is filled counts.
NAME_FIELDS = (
    "name", "label", "class", "category", "title", "label_name", "class_name", "category_name", "display_name", "text",
)  # fmt: skip
SHOWN_NAME = "_shown_name"  # the name of a class whose id comes from its key in a dictionary


def is_record(node: Mapping[Any, Any]) -> bool:
    """Whether a dictionary describes one class, and isn't a tree of class names."""
    named = (value for key, value in node.items() if field_name(key) in ("id", *NAME_FIELDS))
    return any(not isinstance(value, (Mapping, *LISTS)) and as_text(value) for value in named)


def fields_by_name(record: Mapping[Any, Any]) -> dict[str, Any]:
    """Rename a record's keys to the standard names of the fields."""
    fields = {field_name(key): value for key, value in record.items()}
    if len(fields) < len(record):
        check_distinct(record)
    return fields


def check_distinct(keys: Iterable[Any]) -> None:
    """Raise if two keys are spellings of one field."""
    first: dict[str, Any] = {}
    for key in keys:
        if (name := field_name(key)) in first:
            raise InputError(f"The classes have both {first[name]!r} and {key!r}, which are one field. Merge the two.")
        first[name] = key


def name_field(fields: Mapping[str, Any]) -> str:
    """The field that holds the class's name."""
    return next((key for key in NAME_FIELDS if key in fields and as_text(fields[key])), "name")


def class_name(fields: Mapping[str, Any]) -> str:
    """The class's name, or an empty string."""
    return as_text(fields.get(name_field(fields)))


@lru_cache(1024, typed=True)
def field_name(key: object) -> str:
    """The standard name of the field that a key or column header means."""
    name = re.sub("[ -]", "_", fold(key))
    return ALIASES.get(name, name)
