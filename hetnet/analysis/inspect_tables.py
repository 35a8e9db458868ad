"""A first look at a folder of tables: which hold nodes, which hold edges, and the graph file that says so."""

import os
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
import yaml

from hetnet.errors import InputError
from hetnet.graph.table.cells import column_names, fold, get_column, without_blank_rows
from hetnet.graph.table.columns import Values, split
from hetnet.io.files import kind_of
from hetnet.io.folders import layout_of
from hetnet.io.tables import KINDS, read_batches, read_table

LEAST_FOUND = 0.5  # A column refers to a table if that has more than this share of its values as ids.
LEAST_FOUND_UNNAMED = 0.95  # The same for small numbers in a column whose name tells nothing.
WEIGHT_NAME = re.compile(r"weights?|counts?|strength|score|rating")
LABEL_NAME = re.compile(r"labels?|gold|class")
ID_PART = re.compile(r"[\W_]*(id|key|no|nr|number)s?$")


@dataclass(frozen=True)
class Proposal:
    """The graph that `inspect` found in a folder of tables.

    Attributes:
        folder: Where the tables are.
        spec: The graph in the form of a graph file, with the files' names.
        tables: A row for each file: its number of `rows`, and its `use`.
    """

    folder: Path
    spec: dict[str, Any]
    tables: pd.DataFrame

    def graph(self, beside: Path | None = None) -> dict[str, Any]:
        """The graph for `read`, or with paths that are relative to the folder `beside`."""

        def placed(entry: dict[str, Any]) -> dict[str, Any]:
            if "file" not in entry:
                return entry
            path = self.folder / entry["file"]
            return entry | {"file": (path if beside is None else Path(os.path.relpath(path, beside))).as_posix()}

        nodes = {name: placed(entry) for name, entry in self.spec["nodes"].items()}
        return {"nodes": nodes, "edges": list(map(placed, self.spec["edges"]))}

    def to_yaml(self, beside: Path | None = None) -> str:
        """The text of a graph file in the tables' folder, or in the folder `beside`."""
        graph = self.graph(beside or self.folder)

        def line(value: Any) -> str:
            return yaml.safe_dump(
                value, default_flow_style=True, sort_keys=False, allow_unicode=True, width=1e9
            ).strip()

        nodes = [f"  {line({name: entry})[1:-1]}" for name, entry in graph["nodes"].items()]
        return "\n".join(["nodes:", *nodes, "edges:", *(f"  - {line(edge)}" for edge in graph["edges"]), ""])


def tables_in(docs: object) -> list[Path]:
    """The tables of a folder that holds several, and is neither a corpus folder nor the shards of one table."""
    if not (isinstance(docs, str | os.PathLike) and os.path.isdir(docs)) or layout_of(Path(docs)):
        return []
    files = sorted(
        path for path in Path(docs).glob("[!._~]*") if path.is_file() and kind_of(path) in {*KINDS} - {".txt"}
    )
    shards = [path for path in files if kind_of(path) == ".parquet"]
    if len(shards) > 1 and len({frozenset(next(read_batches(path, rows=1)).columns) for path in shards[:8]}) == 1:
        return []
    return files if len(files) > 1 else []


def propose(files: list[Path], survey: Callable[[pd.DataFrame], Any], encoding: str | None) -> Proposal:
    """Guess the graph. `survey` guesses the uses of one table's columns, as a `Survey`."""
    tables, uses = {}, {}
    for path in files:
        try:
            tables[path.name] = without_blank_rows(read_table(path, encoding=encoding))
        except InputError as error:
            uses[path.name] = f"unused: {error}"
    values = {file: _values(table) for file, table in tables.items()}
    surveys = {file: survey(table) for file, table in tables.items() if len(table) and len(table.columns) > 1}
    nodes: dict[str, dict[str, Any]] = {}
    for file, table in tables.items():
        if _holds_labels(kind := _singular(file), values[file], values.values()):
            uses[file] = "unused: classes or labels"
        elif kind not in nodes and (entry := _node(file, len(table), values[file], surveys.get(file))):
            nodes[kind], uses[file] = entry, f"nodes: {kind}"
    ids, edges = {kind: values[entry["file"]][entry["id"]] for kind, entry in nodes.items()}, []
    for kind, entry in nodes.items():
        edges += _take_columns(kind, entry, values[entry["file"]], surveys.get(entry["file"]), ids)
    for file in [file for file in tables if file not in uses]:
        if edge := _edge(file, values[file], ids):
            nodes |= {kind: {} for kind in (edge["from"], edge["to"]) if kind not in nodes}
            edges.append(edge)
        uses[file] = f"edges: {edge['from']} to {edge['to']}" if edge else "unused: no ids of its own or of two types"
    if not edges:
        raise InputError(
            f"No column in the tables of {files[0].parent} holds another table's ids, so they make no graph. "
            "Name the file of documents, or write a graph file."
        )
    rows = [(len(tables.get(path.name, ())), uses[path.name]) for path in files]
    listed = pd.DataFrame(rows, pd.Index([path.name for path in files], name="file"), ["rows", "use"])
    return Proposal(files[0].parent, {"nodes": nodes, "edges": edges}, listed)


def _values(table: pd.DataFrame) -> dict[str, Values]:
    return {column: split(get_column(table, column, "inspecting"), ";") for column in column_names(table)}


def _node(file: str, size: int, values: dict[str, Values], survey: Any) -> dict[str, Any] | None:
    """A table holds nodes if its ids are called `id` or named after the file, or if it has text and any unique ids."""
    texts = survey.named("text") if survey else []
    unique = [column for column, v in values.items() if len(v.names) == len(v.row) == size > 0 and not v.several]
    named = [column for column in unique if _stem(column) in ("", _singular(file)) or len(values) == 1]
    if (id := next(iter(named or ([*survey.named("id"), *unique] if texts else ())), None)) is None:
        return None
    names = [column for column in unique if fold(column) == _singular(file) and _stem(id) in ("", _singular(file))]
    texts = [column for column in texts or names if column != id]  # A table of terms has them in the column `term`.
    return {"file": file, "id": id} | ({"text": texts} if texts else {})


def _take_columns(
    kind: str, entry: dict[str, Any], values: dict[str, Values], survey: Any, ids: dict[str, Values]
) -> list[dict[str, Any]]:
    """Add a node table's metadata and links to its entry. Returns the edges for its columns of other tables' ids."""
    taken, edges = {entry["id"], *entry.get("text", ())}, []
    for column in [column for column in values if column not in taken and not values[column].several]:
        if (other := _referred(column, values[column], ids, named_only=True)) not in (None, kind):
            ends = {"from": kind, "to": other, "columns": [entry["id"], column]}
            edges.append({"file": entry["file"], **ends, "name": _stem(column) if _stem(column) != other else "has"})
            taken.add(column)
    for key, uses in (("metadata", ("global", "local")), ("links", ("links",))) if survey else ():
        if columns := [column for column in survey.named(*uses) if column not in taken]:
            entry[key] = columns if key == "metadata" else columns[0]
    return edges


def _singular(name: str) -> str:
    word = fold(name).partition(".")[0]
    return re.sub(r"(?<![su])s$", "", re.sub("ies$", "y", re.sub("(?<=ss)es$", "", word))) or word


def _stem(column: str) -> str:
    """What a column of ids is named after: `author` for `author_id`, and nothing for `id`."""
    return _singular(stem) if (stem := ID_PART.sub("", fold(column))) else ""


def _share(values: Values, ids: Values) -> float:
    return float(pd.Index(values.names, dtype=object).isin(ids.names).mean()) if len(values.names) else 0.0


def _holds_labels(kind: str, own: dict[str, Values], tables: Iterable[dict[str, Values]]) -> bool:
    """Whether a table has classes, examples or gold labels, which must stay out of the graph."""
    if kind in ("label", "class", "example", "gold"):
        return True
    is_referred = any(_stem(column) == kind for other in tables if other is not own for column in other)
    return len(own) <= 3 and any(map(LABEL_NAME.fullmatch, map(fold, own))) and not is_referred


def _referred(column: str, values: Values, ids: dict[str, Values], named_only: bool = False) -> str | None:
    """The type whose ids a column holds. Small numbers match by chance, so a name counts first, then the best fit."""
    shares = {kind: _share(values, own) for kind, own in ids.items()}
    if named := [kind for kind in ids if kind in _stem(column) and shares[kind] > LEAST_FOUND]:
        return max(named, key=len)
    is_numbers = all(name.isdecimal() and len(name) < 8 for name in values.names[:1000])
    if is_numbers and named_only:
        return None
    fitting = [kind for kind in ids if shares[kind] > (LEAST_FOUND_UNNAMED if is_numbers else LEAST_FOUND)]
    return max(fitting, key=lambda kind: (round(shares[kind], 1), -len(ids[kind].names)), default=None)


def _edge(file: str, values: dict[str, Values], ids: dict[str, Values]) -> dict[str, Any] | None:
    """A table whose columns refer to two types, or to one and to values that have no table of their own."""
    weights = [column for column in values if WEIGHT_NAME.fullmatch(fold(column))]
    columns = [column for column in values if column not in weights]
    kinds = {column: _referred(column, values[column], ids, named_only=True) for column in columns}
    for column in (column for column in columns[:2] if sum(map(bool, kinds.values())) < 2 and not kinds[column]):
        is_named = bool(ID_PART.search(fold(column))) and _stem(column) not in ("", "source", "target", "from", "to")
        kinds[column] = _stem(column) if is_named else _referred(column, values[column], ids) or _stem(column)
    ends = [column for column in columns if kinds[column]][:2]
    if len(ends) < 2 or not any(kinds[end] in ids for end in ends):
        return None
    edge = {"file": file, "from": kinds[ends[0]], "to": kinds[ends[1]], "columns": ends}
    return edge | ({"weight": weights[0]} if weights else {})
