"""The classes, from any of the ways that people write them down."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd
import yaml

from hetnet.errors import InputError, first_line, suggest
from hetnet.graph.cells import LISTS, as_list, as_text, fold
from hetnet.graph.taxonomy import PATH_JOINT, Label, Taxonomy
from hetnet.io.files import PathLike, kind_of, parse_json, read_text
from hetnet.io.tables import KINDS, read_table

Labels: TypeAlias = PathLike | Taxonomy | pd.DataFrame | Mapping[Any, Any] | Iterable[Any]

FIELDS = ("id", "name", "parents", "keywords", "description", "catch_all", "children")
ALIASES = {"parent": "parents", "keyword": "keywords", "catchall": "catch_all"}
NAME_ALIASES = ("label", "class", "category")
STEP = re.compile(r"\s+>\s+|(?<=[^\W\d])\s*>\s*(?=[^\W\d])")  # not the > of "age >65" or "a->b"
CATCH_ALL = re.compile(r"\s*\(catch[- ]all\)$", re.IGNORECASE)


def read_labels(source: Labels) -> Taxonomy:
    """Read classes from a file, a list, a nested dictionary, a DataFrame or a string `a,b,c`."""
    if isinstance(source, Taxonomy):
        return source
    if isinstance(source, str) and not _means_file(source):
        source = source.split(",")
    elif isinstance(source, str | os.PathLike):
        source = _read_file(Path(source).expanduser())
    if isinstance(source, pd.DataFrame):
        source = source.to_dict("records")
    elif isinstance(source, Mapping) and len(source) == 1 and fold(*source) in ("labels", "classes"):
        (source,) = source.values()
    try:
        return Taxonomy(_merge(_walk(source, None)))
    except RecursionError:
        raise InputError("The classes are nested too deeply, or contain themselves. Flatten them.") from None


def _means_file(text: str) -> bool:
    if kind_of(Path(text)) in (*KINDS, ".yaml", ".yml"):
        return True
    return "," not in text and ("/" in text or (len(text) < 255 and Path(text).exists()))


def _read_file(path: Path) -> Any:
    kind = kind_of(path)
    if kind in (".csv", ".tsv", ".xlsx", ".parquet"):
        table = read_table(path, ("id", "name", *NAME_ALIASES))
        if len(table.columns) == 1 and _field_name(table.columns[0]) not in ("id", "name", *NAME_ALIASES):
            return [table.columns[0], *table.iloc[:, 0]]  # a bare list, with no header
        return table
    text = read_text(path)
    if kind in (".json", ".jsonl", ".ndjson"):
        return parse_json(text, path, lines=kind != ".json", pairs=_unique_keys)
    if kind not in (".yaml", ".yml"):
        return [line for line in text.split("\n") if not line.lstrip().startswith("# ")]
    try:
        return yaml.load(text, _TextLoader)
    except (yaml.YAMLError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        where = f" at line {mark.line + 1}" if mark else ""
        raise InputError(f"{path} isn't valid YAML{where}: {first_line(error)}. Correct it there.") from error


class _TextLoader(yaml.BaseLoader):
    """Builds only strings, lists and dictionaries, so the classes `no` and `1.10` keep their names."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        pairs = self.construct_pairs(node, deep)
        return _unique_keys([(as_text(key), value) for key, value in pairs])

    def construct_scalar(self, node: Any) -> Any:
        return None if not node.style and node.value in ("~", "null") else super().construct_scalar(node)


def _unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for key, value in pairs:
        if key in found:
            raise InputError(f"The labels file has {key!r} twice in one place. Merge the two.")
        found[key] = value
    return found


def _walk(node: Any, parent: str | None) -> Iterator[tuple[Label, bool]]:
    """Yield each class below `parent`, and whether it was only named, so may be named again."""
    if isinstance(node, Mapping) and _is_record(node):
        yield from _record(node, parent)
    elif isinstance(node, Mapping):
        for name, value in node.items():
            yield from _record({**_nested_fields(value), "name": name}, parent)
    elif isinstance(node, (*LISTS, pd.Series, pd.Index, Iterator, range, pd.api.extensions.ExtensionArray)):
        for item in node:
            if isinstance(item, Mapping) and parent is None and len(item) > 1 and not _is_record(item):
                _refuse_nameless(item)
            yield from _walk(item, parent)
    elif isinstance(node, Label):
        yield node, False
    elif as_text(node):
        yield from _record({"name": node}, parent)


def _nested_fields(value: Any) -> Mapping[str, Any]:
    """What stands under a class's name: its description, its fields, or its children."""
    if isinstance(value, str):
        return {"description": value}
    if not isinstance(value, Mapping):
        return {"children": value}
    # Only `keywords` in lower case is a field here: `Keywords` could well be a class.
    fields = {key: item for key, item in value.items() if key == _plain(key) and _field_name(key) in FIELDS}
    children = {key: item for key, item in value.items() if key not in fields}
    return {**fields, "children": [fields.get("children"), *({key: item} for key, item in children.items())]}


def _record(record: Mapping[Any, Any], parent: str | None) -> Iterator[tuple[Label, bool]]:
    fields = {_field_name(key): value for key, value in record.items()}
    for key in fields.keys() - {*FIELDS, *NAME_ALIASES}:
        if (hint := suggest(key, FIELDS)).startswith("Did") and len(key) > 4 and "_" not in key:
            raise InputError(f"The classes have an unknown field {key!r}. {hint}")
    id = as_text(fields.get("id"))
    name = next(filter(None, (as_text(fields.get(key)) for key in ("name", *NAME_ALIASES))), id)
    if not name:
        if any(map(as_text, fields.values())):
            _refuse_nameless(record)
        return
    name, marked = CATCH_ALL.subn("", name)
    *steps, name = STEP.split(name) if name == id or not id else [name]
    for step in steps:
        above = Label(_join(parent, step), step, (parent,) if parent else ())
        yield above, True
        parent = above.id
    label = Label(
        id if id and not steps else _join(parent, name),
        name,
        (*filter(None, [parent]), *as_list(fields.get("parents"), ";|")),
        tuple(as_list(fields.get("keywords"), ";|,")),
        as_text(fields.get("description")),
        bool(marked) or fold(as_text(fields.get("catch_all"))) in ("true", "yes", "y", "x", "1"),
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


def _is_record(node: Mapping[Any, Any]) -> bool:
    named = (value for key, value in node.items() if _field_name(key) in ("id", "name", *NAME_ALIASES))
    return any(not isinstance(value, (Mapping, *LISTS)) and as_text(value) for value in named)


def _refuse_nameless(record: Mapping[Any, Any]) -> None:
    if any(map(as_text, record.values())):
        raise InputError(f"The class {str(dict(record))[:100]} has neither 'id' nor 'name'. Give it one.")


def _plain(key: object) -> str:
    return str(key).lower()


def _field_name(key: object) -> str:
    name = re.sub("[ -]", "_", fold(key))
    return ALIASES.get(name, name)


def _join(parent: str | None, name: str) -> str:
    return f"{parent}{PATH_JOINT}{name}" if parent else name
