"""The classes, from any of the ways that people write them down."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from difflib import get_close_matches
from typing import Any, TypeAlias

import pandas as pd

from hetnet.errors import InputError, suggest
from hetnet.graph.cells import LISTS, as_list, as_text, fold
from hetnet.graph.taxonomy import PATH_JOINT, Label, Taxonomy
from hetnet.io.files import PathLike, as_path
from hetnet.io.label_files import means_file, read_label_file
from hetnet.limits import check_depth

Labels: TypeAlias = PathLike | Taxonomy | pd.DataFrame | Mapping[Any, Any] | Iterable[Any]

FIELDS = ("id", "name", "parents", "keywords", "description", "catch_all", "children")
ALIASES = {
    "parent": "parents",
    "keyword": "keywords",
    "catchall": "catch_all",
    "parent_id": "parents",
    "parent_ids": "parents",
}
NAME_ALIASES = ("label", "class", "category", "title", "label_name", "class_name", "category_name", "display_name")
SHOWN = "_shown_name"
STEP = re.compile(r"\s+>\s+|(?<=[^\W\d])\s*>\s*(?=[^\W\d])")  # not the > of "age >65" or "a->b"
CATCH_ALL = re.compile(r"\s*\(catch[- ]all\)$", re.IGNORECASE)


def read_labels(source: Labels) -> Taxonomy:
    """Read classes from a file, a list, a nested dictionary, a DataFrame or a string `a,b,c`."""
    if isinstance(source, Taxonomy):
        return source
    if isinstance(source, str) and not means_file(source):
        source = source.split(",")
    elif isinstance(source, str | os.PathLike):
        source = read_label_file(as_path(source))
    if isinstance(source, pd.DataFrame):
        source = source.to_dict("records")
    elif isinstance(source, Mapping):
        source = _unwrap(source)
    try:
        return Taxonomy(_merge(_walk(source, None)))
    except RecursionError:
        raise InputError("The classes are nested too deeply, or contain themselves. Flatten them.") from None


def _unwrap(top: Mapping[Any, Any]) -> Any:
    """The classes in `{"labels": [...], "version": 1}`, in a table of codes, or in a tree of names."""
    nested = {fold(key): value for key, value in top.items() if isinstance(value, (Mapping, *LISTS))}
    if list(nested) in (["labels"], ["classes"]) and (len(top) == 1 or top.keys() & nested.keys()):
        return next(iter(nested.values()))
    if "children" in nested:
        return top
    if top and not nested and all(as_text(value).isdecimal() for value in top.values()):
        return [{"id": code, "name": name} for name, code in top.items()]
    if top and not nested and all(as_text(key).isdecimal() for key in top):
        return [{"id": code, "name": name} for code, name in top.items()]
    return [_named(name, value) for name, value in top.items()]


def _walk(node: Any, parent: str | None) -> Iterator[tuple[Label, bool]]:
    """Yield each class below `parent`, and whether it was only named, so may be named again."""
    if isinstance(node, Mapping) and _is_record(node):
        yield from _record(node, parent)
    elif isinstance(node, Mapping):
        for name, value in node.items():
            yield from _record(_named(name, value), parent)
    elif isinstance(node, (*LISTS, pd.Series, pd.Index, Iterator, range, pd.api.extensions.ExtensionArray)):
        for item in node:
            if isinstance(item, Mapping) and parent is None and len(item) > 1 and not _is_record(item):
                _refuse_nameless(item)
            if isinstance(item, LISTS) and parent is None:
                raise InputError(f"The class {str(item)[:60]} is a list. Write a name, a path 'A > B' or a dictionary.")
            yield from _walk(item, parent)
    elif isinstance(node, Label):
        yield node, False
    elif as_text(node):
        yield from _record({"name": node}, parent)


def _named(key: Any, value: Any) -> dict[str, Any]:
    """The record of a class that is a key. Its id comes from the key, even if it has a name below."""
    fields = _nested_fields(value)
    return {**fields, "name": key, SHOWN: fields.get("name")}


def _nested_fields(value: Any) -> Mapping[str, Any]:
    """What stands under a class's name: its description, its fields, or its children."""
    if isinstance(value, str):
        return {"description": value}
    if not isinstance(value, Mapping):
        return {"children": value}
    fields, children = {}, []
    has_children = any(_field_name(key) not in FIELDS for key in value)
    for key, item in value.items():
        if has_children and key in ("Name", "Id", "ID", "Children"):  # beside other classes, one of them
            children.append(_named(key, item))
        elif _field_name(key) in FIELDS and item is not None:
            fields[_field_name(key)] = item
        elif item is not None and get_close_matches(_field_name(key), FIELDS[2:], cutoff=0.87):
            raise InputError(f"The classes have an unknown field {key!r}. {suggest(_field_name(key), FIELDS)}")
        elif str(key) not in FIELDS:
            children.append(_named(key, item))
    return {**fields, "children": [fields.get("children"), *children]}


def _record(record: Mapping[Any, Any], parent: str | None) -> Iterator[tuple[Label, bool]]:
    fields = {_field_name(key): value for key, value in record.items()}
    named = fields.keys() & {"name", *NAME_ALIASES}
    for key in fields.keys() - {*FIELDS, *NAME_ALIASES, SHOWN}:
        # Other fields are the user's own business, unless they seem to hold the names or the nesting.
        if not named or re.match("sub|parent|level", key) or get_close_matches(key, FIELDS, cutoff=0.75):
            raise InputError(f"The classes have an unknown field {key!r}. {suggest(key, FIELDS)}")
    id = as_text(fields.get("id"))
    name = next(filter(None, (as_text(fields.get(key)) for key in ("name", *NAME_ALIASES))), id)
    if not name:
        if any(map(as_text, fields.values())):
            _refuse_nameless(record)
        return
    name, marked = CATCH_ALL.subn("", name)
    *steps, name = STEP.split(name) if name == id or not id else [name]
    check_depth(len(steps), "The classes are")
    for step in steps:
        above = Label(_join(parent, step), step, (parent,) if parent else ())
        yield above, True
        parent = above.id
    label = Label(
        id if id and not steps else _join(parent, name),
        as_text(fields.get(SHOWN)) or name,
        (*filter(None, [parent]), *as_list(fields.get("parents"), ";|")),
        tuple(as_list(fields.get("keywords"), ";|,")),
        as_text(fields.get("description")),
        bool(marked) or _is_true(fields.get("catch_all")),
    )
    yield label, label == Label(label.id, name, (parent,) if parent else ()) and not id
    yield from _walk(fields.get("children"), label.id)


def _merge(found: Iterable[tuple[Label, bool]]) -> list[Label]:
    """Let paths share their steps, in any letter case. Two full entries for one id both stay."""
    labels: list[Label] = []
    seen: dict[str, tuple[int, bool]] = {}
    for label, bare in found:
        above, joint, _ = label.id.rpartition(PATH_JOINT)
        if joint and fold(above) in seen:
            label = replace(label, id=labels[seen[fold(above)][0]].id + label.id[len(above) :])
        position, was_bare = seen.get(fold(label.id), (None, False))
        if position is None or not (bare or was_bare):
            seen[fold(label.id)] = len(labels), bare
            labels.append(label)
        elif not bare:
            seen[fold(label.id)], labels[position] = (position, False), label
    known = {fold(text) for label in labels for text in (label.id, label.name)}
    return [replace(label, parents=_split_parents(label.parents, known)) for label in labels]


def _split_parents(parents: tuple[str, ...], known: set[str]) -> tuple[str, ...]:
    """A comma separates parents, unless it is part of a class's name."""
    return tuple(p for text in parents for p in ([text] if fold(text) in known else as_list(text, ",")))


def _is_true(cell: Any) -> bool:
    value = fold(as_text(cell)).removesuffix(".0")
    if value not in ("true", "yes", "y", "x", "1", "false", "no", "n", "0", "-", ""):
        raise InputError(f"A class's catch_all is {value[:40]!r}. Write true or false.")
    return value in ("true", "yes", "y", "x", "1")


def _is_record(node: Mapping[Any, Any]) -> bool:
    named = (value for key, value in node.items() if _field_name(key) in ("id", "name", *NAME_ALIASES))
    return any(not isinstance(value, (Mapping, *LISTS)) and as_text(value) for value in named)


def _refuse_nameless(record: Mapping[Any, Any]) -> None:
    if any(map(as_text, record.values())):
        raise InputError(f"The class {str(dict(record))[:100]} has neither 'id' nor 'name'. Give it one.")


def _field_name(key: object) -> str:
    name = re.sub("[ -]", "_", fold(key))
    return ALIASES.get(name, name)


def _join(parent: str | None, name: str) -> str:
    return f"{parent}{PATH_JOINT}{name}" if parent else name
