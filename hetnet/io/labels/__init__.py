"""The classes, from any of the ways that people write them down."""

import logging
import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from difflib import get_close_matches
from functools import lru_cache
from typing import Any, TypeAlias

import pandas as pd

from hetnet.errors import InputError, listing, suggest
from hetnet.graph.table.cells import LISTS, as_list, as_text, fold, without_blank_rows
from hetnet.graph.taxonomy import PATH_JOINT, QUANTITY, Label, Taxonomy
from hetnet.io.files import PathLike, as_path
from hetnet.io.labels.formats import means_file, read_choices, read_label_file
from hetnet.limits import check_depth

logger = logging.getLogger("hetnet")

Labels: TypeAlias = PathLike | Taxonomy | pd.DataFrame | Mapping[Any, Any] | Iterable[Any]

FIELDS = ("id", "name", "parents", "keywords", "description", "catch_all", "children")
ALIASES = {
    "parent": "parents",
    "keyword": "keywords",
    "catchall": "catch_all",
    "parent_id": "parents",
    "parent_ids": "parents",
    "unique_id": "id",
}
NAME_ALIASES = (
    "label",
    "class",
    "category",
    "title",
    "label_name",
    "class_name",
    "category_name",
    "display_name",
    "text",
)
DOCCANO = {"suffixkey", "suffix_key"}  # in its list of labels, whose ids are only those of its database
LEVEL = re.compile(r"(?:level|tier|l|category)_?(\d{1,3})")
SHOWN = "_shown_name"
STEP = re.compile(r"\s+>\s+|(?<=[^\W\d])\s*>\s*(?=[^\W\d])")  # not the > of "age >65" or "a->b"
ENTRY = re.compile(r"(?:[<>≤≥]=? ?[$€£]?\d{1,3}(?:,\d{3}\b)+|[^,])+")  # between commas, but not that of "> 1,000"
COMPARISON = re.compile(r"\s*(?:[<≤≥=]|>=)")
CATCH_ALL = re.compile(r"\s*\(catch[- ]all\)$", re.IGNORECASE)


Found: TypeAlias = tuple[Label, int]
IMPLIED, NAMED, FULL = range(3)  # how a class is given: as a step of a path, by its name alone, or with fields


def read_labels(source: Labels, *, encoding: str | None = None) -> Taxonomy:
    """Read classes from a file, a list, a nested dictionary, a DataFrame or a string `a,b,c`.

    Args:
        source: the classes, in any of those forms.
        encoding: that of the file, if it isn't UTF-8.
    """
    if isinstance(source, Taxonomy):
        return source
    if isinstance(source, str) and not means_file(source):
        source = ENTRY.findall(source)
    elif isinstance(source, str | os.PathLike):
        source = read_label_file(as_path(source), encoding)
    unread: list[str] = []
    if isinstance(source, pd.DataFrame):
        _check_distinct(source.columns)
        source = without_blank_rows(source).to_dict("records")
    elif isinstance(source, Mapping):
        source = _unwrap(source, unread)
    try:
        taxonomy = Taxonomy(_merge(_walk(_link_paths(source), None, unread)))
    except RecursionError:
        raise InputError("The classes are nested too deeply, or contain themselves. Flatten them.") from None
    if unread:
        logger.warning(
            "These fields of the classes aren't understood, and have no effect: %s. The known ones are %s.",
            listing(list(dict.fromkeys(unread))), ", ".join(FIELDS),
        )  # fmt: skip
    return taxonomy


def _unwrap(top: Mapping[Any, Any], unread: list[str]) -> Any:
    """The classes in `{"labels": [...], "version": 1}`, in a tool's settings, a table of codes or a tree of names."""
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
            return _unwrap(inner, unread) if isinstance(inner, Mapping) else inner
    if "children" in map(fold, nested):
        return top
    if top and not nested and all(as_text(value).isdecimal() for value in top.values()):
        return [{"id": code, "name": name} for name, code in top.items()]
    if top and not nested and all(as_text(key).isdecimal() for key in top):
        return [{"id": code, "name": name} for code, name in top.items()]
    return [_named(name, value) for name, value in top.items()]


def _link_paths(source: Any) -> Any:
    """Records that give a class's place by a column for each level, or by a path beside its id, with their parents."""
    if not isinstance(source, list) or not all(isinstance(row, Mapping) for row in source):
        return source
    fields = {key: _field_name(key) for key in {key for row in source for key in row}}
    levels = sorted((int(found[1]), str(key)) for key, name in fields.items() if (found := LEVEL.fullmatch(name)))
    if not levels and ("id" not in fields.values() or {"parents", "children", SHOWN} & {*fields.values()}):
        return source
    rows, above, spellings = [], list[str](), dict[tuple[str, ...], str]()
    for record in source:
        row = _fields(record)
        cells = [as_text(row.pop(fields[key], None)) for _, key in levels] or STEP.split(_name(row))
        blank = next((level for level, step in enumerate(cells) if step), 0)  # a sheet may leave repeated steps out
        steps = [step for step in above[:blank] + cells[blank:] if step]
        check_depth(len(steps), "The classes are")
        above = steps or above
        if levels and _name(row) not in ("", *steps[-1:]):  # the levels are only those above the class
            steps = [*steps, _name(row)]
        folded = tuple(map(fold, steps))  # a step is spelt as it first was, whatever its letter case here
        rows.append((row, tuple(spellings.setdefault(folded[:end], step) for end, step in enumerate(steps, 1))))
    if "parents" in fields.values():  # IAB's taxonomies have both, and some make a top class its own parent
        for row, path in rows:
            is_own = as_text(row.get("parents")) == as_text(row.get("id"))
            row.update(name="".join(path[-1:]), parents=None if is_own else row.get("parents"))
        return [row for row, _ in rows]
    ids = {path: as_text(row.get("id")) or PATH_JOINT.join(path) for row, path in rows}
    parents = Counter(path[:-1] for path in ids if len(path) > 1 and not QUANTITY.match(path[-1]))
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


def _walk(node: Any, parent: str | None, unread: list[str]) -> Iterator[Found]:
    """Yield each class below `parent` and how it is given. Add the fields that aren't understood to `unread`."""
    if isinstance(node, Mapping) and _is_record(node):
        yield from _record(node, parent, unread)
    elif isinstance(node, Mapping):
        for name, value in node.items():
            yield from _record(_named(name, value), parent, unread)
    elif isinstance(node, (*LISTS, pd.Series, pd.Index, Iterator, range, pd.api.extensions.ExtensionArray)):
        for item in node:
            if isinstance(item, Mapping) and parent is None and len(item) > 1 and not _is_record(item):
                _refuse_nameless(item)
            if isinstance(item, LISTS) and parent is None:
                raise InputError(f"The class {str(item)[:60]} is a list. Write a name, a path 'A > B' or a dictionary.")
            yield from _walk(item, parent, unread)
    elif isinstance(node, Label):
        yield node, FULL
    elif as_text(node):
        yield from _record({"name": node}, parent, unread)


def _named(key: Any, value: Any) -> dict[str, Any]:
    """The record of a class that is a key. Its id comes from the key, even if it has a name below."""
    fields = _nested_fields(key, value)
    return {**fields, "name": key, SHOWN: fields.get("name")}


def _nested_fields(name: Any, value: Any) -> Mapping[str, Any]:
    """What stands under a class's name: its description, its fields, or its children."""
    if isinstance(value, str):
        return {"description": value}
    if not isinstance(value, Mapping):
        return {"children": value}
    fields, children = {}, []
    _check_distinct(key for key in value if _field_name(key) in FIELDS[2:])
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
    if fields and (doubtful := [child["name"] for child in children if as_text(value[child["name"]])]):
        logger.warning(
            "%r has %s beside its fields. No field is called so, and they are read as subclasses. "
            "If that is meant, put them under 'children'.", name, listing(doubtful),
        )  # fmt: skip
    return {**fields, "children": [fields.get("children"), *children]}


def _record(record: Mapping[Any, Any], parent: str | None, unread: list[str]) -> Iterator[Found]:
    fields = _fields(record)
    named, used = fields.keys() & {"name", *NAME_ALIASES}, {*FIELDS, SHOWN, _name_field(fields)}
    for given, key in zip(record, fields, strict=True):
        if key in used or not as_text(fields[key]) or as_text(fields[key]) == _name(fields):
            continue
        # Other fields are the user's own business, unless they seem to hold the names or the nesting.
        if not named or re.match("sub|parent|level", key) or get_close_matches(key, FIELDS, cutoff=0.75):
            raise InputError(
                f"The classes have an unknown field {key!r}. {suggest(key, FIELDS)} "
                "A table needs a header, in which columns for levels are called 'level 1', 'level 2' and so on."
            )
        unread.append(str(given))
    id = "" if fields.keys() & DOCCANO else as_text(fields.get("id"))
    name = _name(fields) or id
    if not name:
        if any(map(as_text, fields.values())):
            _refuse_nameless(record)
        return
    name, marked = CATCH_ALL.subn("", name)
    *steps, name = STEP.split(name) if name == id or not id else [name]
    check_depth(len(steps), "The classes are")
    for step in steps:
        above = Label(_join(parent, step), step, (parent,) if parent else ())
        yield above, IMPLIED
        parent = above.id
    label = Label(
        id if id and not steps else _join(parent, name),
        as_text(fields.get(SHOWN)) or name,
        (*filter(None, [parent]), *as_list(fields.get("parents"), ";|")),
        tuple(as_list(fields.get("keywords"), ";|,")),
        as_text(fields.get("description")),
        bool(marked) or _is_true(fields.get("catch_all")),
    )
    yield label, NAMED if label == Label(label.id, name, (parent,) if parent else ()) and not id else FULL
    yield from _walk(fields.get("children"), label.id, unread)


def _merge(found: Iterable[Found]) -> list[Label]:
    """Let paths share their steps, in any letter case. Two full entries for one id both stay."""
    labels: list[Label] = []
    seen: dict[str, tuple[int, int]] = {}
    twice = []
    for label, how in found:
        above, joint, _ = label.id.rpartition(PATH_JOINT)
        if joint and fold(above) in seen:
            label = replace(label, id=labels[seen[fold(above)][0]].id + label.id[len(above) :])
        position, before = seen.get(fold(label.id), (None, IMPLIED))
        if position is None or how == before == FULL:
            seen[fold(label.id)] = len(labels), how
            labels.append(label)
            continue
        twice += [label.id] * (how == before == NAMED)
        seen[fold(label.id)] = position, max(how, before)
        labels[position] = label if how == FULL else labels[position]
    if twice:
        logger.warning("These classes are listed more than once, and count once: %s.", listing(twice))
    labels = _join_comparisons(labels, {labels[position].id for position, how in seen.values() if how == IMPLIED})
    known = {fold(text) for label in labels for text in (label.id, label.name)}
    return [replace(label, parents=_split_parents(label.parents, known)) for label in labels]


def _join_comparisons(labels: list[Label], implied: set[str]) -> list[Label]:
    """Make one class of `Age > 65` again, where nothing else shows that `Age` is a class."""
    compared = {fold(label.id[: found.start()]) for label in labels if (found := COMPARISON.search(label.id))}
    children, joined = defaultdict(list), {}
    for label in labels:
        children["".join(label.parents[:1])].append(label)
    for parent in (label for label in labels if label.id in implied):
        below = children[parent.id]
        is_numeric = all(QUANTITY.match(child.name) for child in below)
        if fold(parent.id) in compared or (is_numeric and len(below) == 1):
            joined[parent.id] = parent
        elif is_numeric and below:
            raise InputError(
                f"{listing([child.id for child in below], 3)} could be comparisons or paths. For comparisons, write "
                f"'{parent.name} >{below[0].name}'. For paths, list {parent.id!r} as a class too."
            )
    whole = []
    for label in labels:
        while above := joined.get("".join(label.parents[:1])):
            label = replace(label, name=_join(above.name, label.name), parents=above.parents + label.parents[1:])
        whole.append(label)
    return [label for label in whole if label.id not in joined]


def _split_parents(parents: tuple[str, ...], known: set[str]) -> tuple[str, ...]:
    """A comma separates parents, unless it is part of a class's name. pandas writes 7 as 7.0 beside blanks."""
    found = (parent for text in parents for parent in ([text] if fold(text) in known else as_list(text, ",")))
    return tuple(parent if fold(parent) in known else parent.removesuffix(".0") for parent in found)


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


def _fields(record: Mapping[Any, Any]) -> dict[str, Any]:
    """A record under the fields' own names."""
    fields = {_field_name(key): value for key, value in record.items()}
    if len(fields) < len(record):
        _check_distinct(record)
    return fields


def _check_distinct(keys: Iterable[Any]) -> None:
    first: dict[str, Any] = {}
    for key in keys:
        if (name := _field_name(key)) in first:
            raise InputError(f"The classes have both {first[name]!r} and {key!r}, which are one field. Merge the two.")
        first[name] = key


def _name_field(fields: Mapping[str, Any]) -> str:
    return next((key for key in ("name", *NAME_ALIASES) if key in fields and as_text(fields[key])), "name")


def _name(fields: Mapping[str, Any]) -> str:
    return as_text(fields.get(_name_field(fields)))


@lru_cache(1024, typed=True)
def _field_name(key: object) -> str:
    name = re.sub("[ -]", "_", fold(key))
    return ALIASES.get(name, name)


def _join(parent: str | None, name: str) -> str:
    return f"{parent}{PATH_JOINT}{name}" if parent else name
