"""Find the classes in records, which may nest, and whose fields go by many names."""

import logging
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from difflib import get_close_matches
from functools import lru_cache
from typing import Any

import pandas as pd

from hetnet.errors import InputError, listing, suggest
from hetnet.graph.table.annotations import NO, YES
from hetnet.graph.table.cells import LISTS, as_list, as_text, fold
from hetnet.graph.taxonomy import PATH_JOINT, QUANTITY, Label
from hetnet.io.labels.formats import read_choices
from hetnet.io.labels.paths import FULL, IMPLIED, NAMED, PATH_STEP, join_path
from hetnet.limits import check_depth

logger = logging.getLogger("hetnet")

FIELDS = ("id", "name", "parents", "keywords", "description", "catch_all", "rules", "children")
RECORD_FIELDS = ("documents", "size")  # In a nested file these are ordinary names of classes. `size` has no effect.
# The fields whose misspellings are refused. `rules` is too close to ordinary words, such as `roles` and `rulers`.
CHECKED = tuple(field for field in FIELDS if field != "rules")
ALIASES = {"keyword": "keywords", "catchall": "catch_all", "rule": "rules", "unique_id": "id"}
ALIASES |= dict.fromkeys(["parent", "parent_id", "parent_ids"], "parents")
# The fields that may hold a class's name. The first that is filled counts.
NAME_FIELDS = (
    "name", "label", "class", "category", "title", "label_name", "class_name", "category_name", "display_name", "text",
)  # fmt: skip
SHOWN_NAME = "_shown_name"  # the name of a class whose id comes from its key in a dictionary
DOCCANO_FIELDS = {"suffixkey", "suffix_key"}  # These mark doccano's list, whose ids are only those of its database.
LEVEL = re.compile(r"(?:level|tier|l|category)_?(\d{1,3})")
CATCH_ALL = re.compile(r"\s*\(catch[- ]all\)$", re.IGNORECASE)


def _is_record(node: Mapping[Any, Any]) -> bool:
    """Whether a dictionary describes one class, and isn't a tree of class names."""
    named = (value for key, value in node.items() if _field_name(key) in ("id", *NAME_FIELDS))
    return any(not isinstance(value, (Mapping, *LISTS)) and as_text(value) for value in named)


def _fields_by_name(record: Mapping[Any, Any]) -> dict[str, Any]:
    """Rename a record's keys to the standard names of the fields."""
    fields = {_field_name(key): value for key, value in record.items()}
    if len(fields) < len(record):
        check_distinct(record)
    return fields


def check_distinct(keys: Iterable[Any]) -> None:
    """Raise if two keys are spellings of one field."""
    first: dict[str, Any] = {}
    for key in keys:
        if (name := _field_name(key)) in first:
            raise InputError(f"The classes have both {first[name]!r} and {key!r}, which are one field. Merge the two.")
        first[name] = key


def _name_field(fields: Mapping[str, Any]) -> str:
    """The field that holds the class's name."""
    return next((key for key in NAME_FIELDS if key in fields and as_text(fields[key])), "name")


def _class_name(fields: Mapping[str, Any]) -> str:
    """The class's name, or an empty string."""
    return as_text(fields.get(_name_field(fields)))


@lru_cache(1024, typed=True)
def _field_name(key: object) -> str:
    """The standard name of the field that a key or column header means."""
    name = re.sub("[ -]", "_", fold(key))
    return ALIASES.get(name, name)


def unwrap(top: Mapping[Any, Any], unread: list[str]) -> Any:
    """Extract the classes from `{"labels": [...]}`, a tool's settings, a table of codes or a tree of names."""
    if isinstance(codes := top.get("id2label"), Mapping):  # a Hugging Face model's, which sorts "10" before "2"
        return [{"id": code, "name": codes[code]} for code in sorted(codes, key=lambda c: (len(str(c)), str(c)))]
    if top.get("_type") == "ClassLabel" and isinstance(top.get("names"), LISTS):
        return [{"id": code, "name": name} for code, name in enumerate(top["names"])]
    if isinstance(top.get("label_config"), str):
        return read_choices(top["label_config"])
    nested = {key: value for key, value in top.items() if isinstance(value, (Mapping, *LISTS))}
    for key, inner in nested.items():
        if key in ("labels", "classes", "label2id") or (len(top) == 1 and fold(key) in ("labels", "classes")):
            if len(nested) > 1 and not all(isinstance(item, Mapping) and _is_record(item) for item in inner):
                raise InputError(
                    f"{key!r} could be the list of the classes, or one class beside "
                    f"{listing([other for other in nested if other != key])}. Remove those, or rename {key!r}."
                )
            unread += [str(other) for other in top if other != key]
            return unwrap(inner, unread) if isinstance(inner, Mapping) else inner
    if "children" in map(fold, nested):
        return top
    if top and not nested and all(as_text(value).isdecimal() for value in top.values()):
        return [{"id": code, "name": name} for name, code in top.items()]
    if top and not nested and all(as_text(key).isdecimal() for key in top):
        return [{"id": code, "name": name} for code, name in top.items()]
    return [_keyed_record(name, value) for name, value in top.items()]


def link_paths(source: Any) -> Any:
    """Give records their `parents` from a column for each level, or from a path beside the id."""
    if not isinstance(source, list) or not all(isinstance(row, Mapping) for row in source):
        return source
    fields = {key: _field_name(key) for key in {key for row in source for key in row}}
    levels = sorted((int(found[1]), str(key)) for key, name in fields.items() if (found := LEVEL.fullmatch(name)))
    if not levels and ("id" not in fields.values() or {"parents", "children", SHOWN_NAME} & {*fields.values()}):
        return source
    rows, above, spellings = [], list[str](), dict[tuple[str, ...], str]()
    for record in source:
        row = _fields_by_name(record)
        cells = [as_text(row.pop(fields[key], None)) for _, key in levels] or PATH_STEP.split(_class_name(row))
        blank = next((level for level, step in enumerate(cells) if step), 0)  # a sheet may leave repeated steps out
        steps = [step for step in above[:blank] + cells[blank:] if step]
        check_depth(len(steps), "The classes are")
        above = steps or above
        if levels and _class_name(row) not in ("", *steps[-1:]):  # the levels are only those above the class
            steps = [*steps, _class_name(row)]
        folded = tuple(map(fold, steps))  # a step is spelt as it first was, whatever its letter case here
        rows.append((row, tuple(spellings.setdefault(folded[:end], step) for end, step in enumerate(steps, 1))))
    if "parents" in fields.values():  # IAB's taxonomies have both, and some make a top class its own parent
        for row, path in rows:
            is_own = as_text(row.get("parents")) == as_text(row.get("id"))
            row.update(name="".join(path[-1:]), parents=None if is_own else row.get("parents"))
        return [row for row, _ in rows]
    ids = {path: as_text(row.get("id")) or PATH_JOINT.join(path) for row, path in rows}
    parents = Counter(path[:1] for path in ids if len(path) > 1 and not QUANTITY.match(path[-1]))
    if not levels and not any(count > 1 or parent in ids for parent, count in parents.items()):
        return source
    linked = []
    for row, path in rows:
        for end in range(1, len(path)):
            if path[:end] not in ids:
                ids[path[:end]] = PATH_JOINT.join(path[:end])
                linked.append({"id": ids[path[:end]], "name": path[end - 1], "parents": [ids.get(path[: end - 1])]})
        own = {"id": as_text(row.get("id")) or PATH_JOINT.join(path), "name": "".join(path[-1:])}
        rest = {key: value for key, value in row.items() if key != _name_field(row)}
        linked.append(rest | own | {"parents": [ids[path[:-1]]] if len(path) > 1 else []})
    return linked


def walk(node: Any, parent: str | None, unread: list[str]) -> Iterator[tuple[Label, int]]:
    """Yield each class below `parent` and how it is given. Add the fields that aren't understood to `unread`."""
    if isinstance(node, Mapping):
        for record in [node] if _is_record(node) else map(_keyed_record, node, node.values()):
            yield from _record_labels(record, parent, unread)
    elif isinstance(node, (*LISTS, pd.Series, pd.Index, Iterator, range, pd.api.extensions.ExtensionArray)):
        for item in node:
            if isinstance(item, Mapping) and parent is None and len(item) > 1 and not _is_record(item):
                _refuse_nameless(item)
            if isinstance(item, LISTS) and parent is None:
                raise InputError(f"The class {str(item)[:60]} is a list. Write a name, a path 'A > B' or a dictionary.")
            yield from walk(item, parent, unread)
    elif isinstance(node, Label):
        yield node, FULL
    elif as_text(node):
        yield from _record_labels({"name": node}, parent, unread)


def _keyed_record(key: Any, value: Any) -> dict[str, Any]:
    """Build the record of a class that is a dictionary's key. The key is its id, even if it has a name too."""
    fields = _nested_fields(key, value)
    return {**fields, "name": key, SHOWN_NAME: fields.get("name")}


def _nested_fields(name: Any, value: Any) -> Mapping[str, Any]:
    """Read the value under a class's key as its description, its fields or its children."""
    if isinstance(value, str):
        return {"description": value}
    if not isinstance(value, Mapping):
        return {"children": value}
    fields, children = {}, []
    check_distinct(key for key in value if _field_name(key) in FIELDS[2:])
    has_children = any(_field_name(key) not in FIELDS for key in value)
    for key, item in value.items():
        if has_children and key in ("Name", "Id", "ID", "Children", "Rule", "Rules"):  # beside classes, one of them
            children.append(_keyed_record(key, item))
        elif _field_name(key) in FIELDS and item is not None:
            fields[_field_name(key)] = item
        elif item is not None and get_close_matches(_field_name(key), CHECKED[2:], cutoff=0.87):
            raise InputError(f"The classes have an unknown field {key!r}. {suggest(_field_name(key), FIELDS)}")
        elif str(key) not in FIELDS:
            children.append(_keyed_record(key, item))
    if fields and (ambiguous := [child["name"] for child in children if as_text(value[child["name"]])]):
        logger.warning(
            "%r has %s beside its fields. No field is called so, and they are read as subclasses. "
            "If that is meant, put them under 'children'.", name, listing(ambiguous),
        )  # fmt: skip
    return {**fields, "children": [fields.get("children"), *children]}


def _record_labels(record: Mapping[Any, Any], parent: str | None, unread: list[str]) -> Iterator[tuple[Label, int]]:
    fields = _fields_by_name(record)
    named, used = fields.keys() & {*NAME_FIELDS}, {*FIELDS, *RECORD_FIELDS, SHOWN_NAME, _name_field(fields)}
    for given, key in zip(record, fields, strict=True):
        if key in used or not as_text(fields[key]) or as_text(fields[key]) == _class_name(fields):
            continue
        # Other fields are the user's own business, unless they seem to hold the names or the nesting.
        if not named or re.match("sub|parent|level", key) or get_close_matches(key, CHECKED, cutoff=0.75):
            raise InputError(
                f"The classes have an unknown field {key!r}. {suggest(key, FIELDS)} "
                "A table needs a header, in which columns for levels are called 'level 1', 'level 2' and so on."
            )
        unread.append(str(given))
    id = "" if fields.keys() & DOCCANO_FIELDS else as_text(fields.get("id"))
    name = _class_name(fields) or id
    if not name:
        _refuse_nameless(record)
        return
    name, marked = CATCH_ALL.subn("", name)
    *steps, name = PATH_STEP.split(name) if name == id or not id else [name]
    check_depth(len(steps), "The classes are")
    for step in steps:
        above = Label(join_path(parent, step), step, (parent,) if parent else ())
        yield above, IMPLIED
        parent = above.id
    label = Label(
        id if id and not steps else join_path(parent, name),
        as_text(fields.get(SHOWN_NAME)) or name,
        (*filter(None, [parent]), *as_list(fields.get("parents"), ";|")),
        tuple(as_list(fields.get("keywords"), ";|,")),
        as_text(fields.get("description")),
        bool(marked) or _is_true(fields.get("catch_all")),
        fields.get("rules", ()),
        tuple(text for text in as_list(fields.get("documents"), "\n") if not text.isdecimal()),  # A number is a size.
    )
    yield label, NAMED if label == Label(label.id, name, (parent,) if parent else ()) and not id else FULL
    yield from walk(fields.get("children"), label.id, unread)


def _is_true(cell: Any) -> bool:
    if (value := fold(as_text(cell))) not in {*YES, *NO, "-", ""}:
        raise InputError(f"A class's catch_all is {value[:40]!r}. Write true or false.")
    return value in YES


def _refuse_nameless(record: Mapping[Any, Any]) -> None:
    """Raise unless the record is wholly blank."""
    if any(map(as_text, record.values())):
        raise InputError(f"The class {str(dict(record))[:100]} has neither 'id' nor 'name'. Give it one.")
