"""What a graph file says: which tables hold which nodes and edges."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import PurePath
from typing import Any

import pandas as pd

from hetnet.errors import InputError, listing, suggest
from hetnet.graph.table.cells import as_text, fold
from hetnet.graph.table.layout import Triple
from hetnet.graph.table.schema import as_names

TOP_KEYS = ("nodes", "edges", "target")
TABLE_KEYS = ("file", "table", "encoding")
COLUMN_KEYS = ("id", "text", "metadata", "global", "local", "links", "keep")
NODE_KEYS = (*TABLE_KEYS, *COLUMN_KEYS, "separators", "vectors")
EDGE_KEYS = (*TABLE_KEYS, "from", "to", "columns", "weight", "name")
DOCUMENT = "document"  # The node type of a single table's rows, when one of its columns is the target.

type Loader = Callable[[Any, Sequence[str], str | None], pd.DataFrame]  # From a source, its columns and its encoding.


@dataclass(frozen=True, eq=False)
class NodeTable:
    """A table with a row for each node. `where` names it in messages, and `columns` are as for `infer_schema`."""

    table: pd.DataFrame
    where: str
    columns: dict[str, Any]
    vectors: Any = None


@dataclass(frozen=True, eq=False)
class EdgeTable:
    """A table with a row for each edge, whose two `ends` are columns of ids."""

    table: pd.DataFrame
    where: str
    relation: Triple
    ends: tuple[str, ...]
    weight: str | None = None
    maybe_headless: bool = False  # whether it is a file of which no column was named, so that it may lack a header


@dataclass(frozen=True, eq=False)
class Tables:
    """The tables of a graph file, which `read`, `predict`, `explain`, `suggest` and `update` all take.

    Attributes:
        nodes: The table of each node type, or None for one whose nodes are those that the edges name.
        edges: The tables of edges.
        target: The type to label, unless another is asked for.
        single: Whether this is one table of documents, and no graph file.
    """

    nodes: dict[str, NodeTable | None]
    edges: list[EdgeTable] = field(default_factory=list)
    target: str | None = None
    single: bool = False


def is_spec(docs: object) -> bool:
    """Whether this has the form of a graph file's content."""
    return isinstance(docs, Mapping) and bool({"nodes", "edges"} & set(docs))


def _in_memory(source: Any, expected: Sequence[str], encoding: str | None) -> pd.DataFrame:
    if not isinstance(source, pd.DataFrame):
        raise InputError(f"Give DataFrames here, not {str(source)[:60]!r}. hetnet.read_tables opens files.")
    return source


def parse_spec(
    spec: Any, load: Loader = _in_memory, load_vectors: Callable[[Any], Any] = lambda given: given
) -> Tables:
    """Check a graph file's content, and load its tables."""
    spec = _entry(spec, TOP_KEYS, "The graph")
    nodes, edges = spec.get("nodes"), spec.get("edges") or []
    if not isinstance(nodes, Mapping) or not nodes:
        raise InputError("The graph needs `nodes`, with an entry for each type, as in `paper: {file: papers.csv}`.")
    if not isinstance(edges, list | tuple):
        raise InputError(
            "The graph's `edges` must be a list, with a line `- {file: ..., from: ..., to: ...}` for each."
        )
    entries = {
        as_text(name): _entry({} if entry is None or _is_blank(entry) else entry, NODE_KEYS, f"The node type {name!r}")
        for name, entry in nodes.items()
    }
    if len({*map(fold, entries)} - {""}) < len(nodes):
        raise InputError(f"The node types {listing(list(nodes))} need distinct names. Rename one.")
    links = [_entry(entry, EDGE_KEYS, f"Entry {number} of `edges`") for number, entry in enumerate(edges, 1)]
    relations = [_relation(entry, number, list(entries)) for number, entry in enumerate(links, 1)]
    tables = {name: _node_table(name, entry, load, load_vectors) for name, entry in entries.items()}
    found = [_edge_table(entry, relation, load) for entry, relation in zip(links, relations, strict=True)]
    return Tables(tables, found, as_text(spec.get("target")) or None)


def type_named(name: object, types: Sequence[str], what: str) -> str:
    """The node type of that name, in any letter case."""
    if found := [own for own in types if fold(own) == fold(name)]:
        return found[0]
    raise InputError(f"{what} is {str(name)!r}, which is no node type. {suggest(str(name), types)}")


def _entry(entry: Any, keys: Sequence[str], what: str) -> dict[str, Any]:
    if isinstance(entry, str | os.PathLike | pd.DataFrame) and keys is NODE_KEYS:
        return {"file": entry}
    if not isinstance(entry, Mapping):
        raise InputError(f"{what} must have keys and values, such as {listing(keys[:5])}, not {str(entry)[:60]!r}.")
    for key in entry:
        if fold(key) not in keys:
            raise InputError(f"{what} has the unknown key {str(key)!r}. {suggest(str(key), keys)}")
    given = {fold(key): value for key, value in entry.items() if not (value is None or _is_blank(value))}
    for key in given.keys() & {"id", "links", "from", "to", "weight", "name", "encoding", "target"}:
        if not isinstance(given[key], str | int):
            raise InputError(f"{what} has {str(given[key])[:60]!r} as its `{key}`. Give one name.")
    if "table" in given:
        if "file" in given:
            raise InputError(f"{what} has both `file` and `table`. Keep one.")
        given["file"] = given.pop("table")
    return given


def _is_blank(value: Any) -> bool:
    return isinstance(value, str) and not value.strip()


def _relation(entry: dict[str, Any], number: int, types: list[str]) -> Triple:
    if lacking := [key for key in ("file", "from", "to") if key not in entry]:
        raise InputError(f"Entry {number} of `edges` lacks {listing(lacking)}. Give its table, and its two node types.")
    source, target = (type_named(entry[key], types, f"`{key}` in entry {number} of `edges`") for key in ("from", "to"))
    stem = PurePath(file).name.partition(".")[0] if isinstance(file := entry["file"], str | os.PathLike) else ""
    return source, as_text(entry.get("name")) or stem.strip("*?-_") or "to", target


def _where(source: Any, otherwise: str) -> str:
    return str(source) if isinstance(source, str | os.PathLike) else otherwise


def _node_table(name: str, entry: dict[str, Any], load: Loader, load_vectors: Callable[[Any], Any]) -> NodeTable | None:
    if "file" not in entry:
        if entry:
            raise InputError(f"The node type {name!r} has {listing(list(entry))}, but no `file`. Name its table.")
        return None
    given = entry.get("metadata", ())
    roles = {str(c): role or None for c, role in given.items()} if isinstance(given, Mapping) else {}
    roles = roles or dict.fromkeys(as_names(given))
    roles |= {column: role for role in ("global", "local") for column in as_names(entry.get(role))}
    columns = {key: entry.get(key) for key in ("id", "text", "links")} | {"metadata": roles}
    columns["keep"] = as_names(entry.get("keep"))
    expected = [column for value in columns.values() for column in as_names(value)]
    if isinstance(marks := entry.get("separators"), Mapping):
        marks = {column: None if mark == "none" else mark for column, mark in marks.items()}
    table = load(entry["file"], expected, entry.get("encoding"))
    where = _where(entry["file"], f"the table of {name!r}")
    return NodeTable(table, where, columns | {"separators": marks}, load_vectors(entry.get("vectors")))


def _edge_table(entry: dict[str, Any], relation: Triple, load: Loader) -> EdgeTable:
    given, weight = entry.get("columns", ()), entry.get("weight")
    ends = tuple(map(str, given)) if isinstance(given, list | tuple) else (str(given),)
    table = load(entry["file"], [*ends, *as_names(weight)], entry.get("encoding"))
    where = _where(entry["file"], f"the table of edges from {relation[0]!r} to {relation[2]!r}")
    maybe_headless = not ends and weight is None and isinstance(entry["file"], str | os.PathLike)
    ends = ends or _in_order([str(column) for column in table.columns if fold(column) != fold(weight)], relation)
    if len(ends) != 2 or fold(ends[0]) == fold(ends[1]):
        raise InputError(
            f"Which columns of {where} hold the edges' two ends? Name two of {listing(list(table.columns))}, "
            f"as in `columns: [{relation[0]}_id, {relation[2]}_id]`."
        )
    return EdgeTable(table, where, relation, ends, None if weight is None else str(weight), maybe_headless)


def _in_order(columns: list[str], relation: Triple) -> tuple[str, ...]:
    """The columns of `from` and of `to`. They are in the table's order, unless their names say otherwise."""

    def named(*types: str) -> int:
        return sum(fold(column) in id_names(kind) for column, kind in zip(columns, types, strict=False))

    return tuple(columns[::-1] if named(relation[2], relation[0]) > named(relation[0], relation[2]) else columns)


def id_names(kind: str) -> tuple[str, ...]:
    """What a column of a type's ids is usually called, in folded form. The type's bare name comes last."""
    return tuple(fold(kind) + ending for ending in ("_id", " id", "id", ""))
