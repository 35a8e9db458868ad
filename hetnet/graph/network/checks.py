"""Check the tables of a graph, and join them into a network. Every message names the table and the row."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from hetnet.errors import InputError, listing
from hetnet.graph.network.network import Network, Nodes, matrix
from hetnet.graph.network.spec import EdgeTable, NodeTable, Tables, id_names, type_named
from hetnet.graph.table.cells import as_list, as_texts, find_column, fold, get_column, without_blank_rows
from hetnet.graph.table.columns import Column, split
from hetnet.graph.table.corpus import as_ids, check_vectors, find_ids, join_text, select_columns
from hetnet.graph.table.layout import Triple
from hetnet.graph.table.schema import Schema, infer_schema

logger = logging.getLogger("hetnet")

type Known = Callable[[str], pd.Index]  # The ids of a type's nodes in a fitted model.


@dataclass(frozen=True, eq=False)
class Checked:
    """A network with its target. `table` holds the target's own columns, and `schemas` tell how each table was read."""

    network: Network
    target: str
    table: pd.DataFrame
    schemas: dict[str, Schema]
    single: bool = False


@dataclass(eq=False)
class _Joining:
    """The nodes and edges so far. Ids may be added to the `open` types, which have no table."""

    known: Known | None
    nodes: dict[str, Nodes] = field(default_factory=dict)
    open: set[str] = field(default_factory=set)
    places: dict[str, str] = field(default_factory=dict)
    edges: dict[Triple, list[tuple[Any, Any, Any]]] = field(default_factory=dict)

    def find(self, kind: str, names: NDArray[np.object_]) -> NDArray[np.intp]:
        """Each name's node, or -1. A node is added if its type has no table, or if the fitted model has it."""
        if kind not in self.nodes:
            self.nodes[kind] = Nodes(pd.Index([], dtype=object))
            self.open.add(kind)
        own, found = self.nodes[kind], find_ids(self.nodes[kind].ids, names)
        added = np.array(sorted({*names[found < 0]} - {""}), object)
        if len(added) and kind not in self.open:
            added = added[:0] if self.known is None else added[self.known(kind).get_indexer(added) >= 0]
        if not len(added):
            return found
        self.nodes[kind] = (
            Network({kind: own}, {}).joined(Network({kind: Nodes(pd.Index(added, dtype=object))}, {})).nodes[kind]
        )
        return find_ids(self.nodes[kind].ids, names)

    def add(
        self, relation: Triple, row: NDArray[np.intp], code: NDArray[np.intp], names: Any, weight: Any, where: str,
        lines: NDArray[np.intp], note: bool = True,
    ) -> None:  # fmt: skip
        """Add edges from these nodes to `names[code]`. `lines` are the table's rows that they stand in."""
        col = self.find(relation[2], names)[code]
        if (lost := col < 0).any():
            problem = self.dangling(relation[2], names[code[lost]], where, lines[lost])
            if relation[0] != relation[2]:
                raise InputError(f"{problem} Add the missing nodes, or remove those rows.")
            if note:
                logger.warning("%s Those ids only join the nodes that share them.", problem)
            used, code = np.unique(code[lost], return_inverse=True)
            away, far = (*relation[:2], outside(relation[0])), None if weight is None else weight[lost]
            self.add(away, row[lost], code, names[used], far, where, lines[lost])
        kept = ~lost & ((row != col) | (relation[0] != relation[2]))
        self.edges.setdefault(relation, []).append((row[kept], col[kept], None if weight is None else weight[kept]))

    def is_id(self, name: str, kind: str, column: NDArray[np.object_]) -> bool:
        """Whether a column's name is a number, one of its own cells, or the id of a node of its type."""
        return name.isdecimal() or name in column or (kind in self.nodes and name in self.nodes[kind].ids)

    def dangling(self, kind: str, ids: NDArray[np.object_], where: str, lines: NDArray[np.intp]) -> str:
        """A sentence about rows that name nodes which don't exist."""
        more = f", and {len(ids) - 1:,} more {'row does' if len(ids) == 2 else 'rows do'} the like" * (len(ids) > 1)
        return f"Row {lines[0] + 1} of {where} names the {kind} {ids[0][:60]!r}, which {self.places[kind]} lacks{more}."

    def network(self) -> Network:
        """All that was added."""
        edges = {}
        for relation, parts in self.edges.items():
            row, col = (np.concatenate([part[end] for part in parts]) for end in (0, 1))
            weights = [np.ones(len(part[0])) if part[2] is None else part[2] for part in parts]
            weight = np.concatenate(weights) if any(part[2] is not None for part in parts) else None
            edges[relation] = matrix(
                row, col, weight, (len(self.nodes[relation[0]].ids), len(self.nodes[relation[2]].ids))
            )
        return Network(self.nodes, edges)


def outside(kind: str) -> str:
    """The node type for the ids that a type's nodes link to, but which its table lacks."""
    return f"outside {kind}"


@contextmanager
def _within(where: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"In {where}: {error}") from error


def check_tables(
    tables: Tables, target: str | None, fitted: Schema | None = None, known: Known | None = None
) -> Checked:
    """Join the tables. For a fitted model, its schema tells how to read them, and edges may name the `known` nodes."""
    joining, schemas, rows = _Joining(known), {}, {}
    target = target_of(tables, target)
    earlier = dict(fitted.tables) if fitted else {}
    for name, given in tables.nodes.items():
        if given is None:
            joining.find(name, np.zeros(0, object))
            continue
        with _within(given.where):
            schemas[name] = _schema(name, given, earlier.get(name), name == target, list(tables.nodes), tables.single)
        joining.nodes[name], rows[name] = _nodes(given, schemas[name])
        joining.places[name] = given.where
    for edges in tables.edges:
        _add_edges(joining, edges)
    declared = {fold(name): name for name in (*tables.nodes, target)}
    own = schemas.get(target, Schema((), target if tables.single else "id"))
    taken = {*tables.nodes, target, *(column.name for column in own.metadata)}
    for name, schema in schemas.items():
        for column in schema.linked:
            kind = name if column is schema.links else declared.get(fold(column.name))
            if name == target and (kind is None or column is schema.links):
                continue  # It stays an ordinary column of the documents.
            if kind is None:
                taken.add(kind := f"{name} {column.name}" if column.name in taken else column.name)
            values, lines = split(rows[name][column.name], column.separators), rows[name].index.to_numpy()
            relation = name, column.name if kind == name else "has", kind
            where, note = joining.places[name], column is not schema.links
            joining.add(relation, values.row, values.code, values.names, None, where, lines[values.row], note)
    ids = joining.nodes[target].ids
    if not len(ids):
        raise InputError(f"There are no nodes of the type {target!r} to label. Check its table or column.")
    table = rows.get(target, pd.DataFrame()).reset_index(drop=True).reindex(range(len(ids)))
    metadata = tuple(column for column in own.metadata if fold(column.name) not in declared)
    own = replace(own, id=own.id or "id", metadata=metadata)
    table = table.assign(**{str(own.id): pd.Series(ids, dtype=object)})
    return Checked(joining.network(), target, table, schemas | {target: own}, tables.single)


def target_of(tables: Tables, target: str | None) -> str:
    """The type or column that is named, or else the only type with a text."""
    given = {name: table for name, table in tables.nodes.items() if table}
    columns = [column for table in given.values() for column in table.columns["metadata"]]
    if (target := target or tables.target) is not None:
        return type_named(target, list(dict.fromkeys([*tables.nodes, *columns])), "The target")
    if len(found := [name for name, table in given.items() if table.columns["text"]] or list(tables.nodes)) == 1:
        return found[0]
    raise InputError(f"Which node type is to be labelled? Name one of {listing(list(tables.nodes))} (--target).")


def _schema(
    kind: str, given: NodeTable, fitted: Schema | None, is_target: bool, types: list[str], single: bool
) -> Schema:
    columns = dict(given.columns)
    if columns["id"] is None and not single:
        usual = ("id", *id_names(kind)[:-1])
        columns["id"] = next((name for name in usual if find_column(given.table, name) is not None), None)
    # A column that names another table's nodes holds ids. Only the documents' numbers are binned.
    names = {*map(fold, types)}
    columns["metadata"] = {c: "global" if fold(c) in names else role for c, role in columns["metadata"].items()}
    if fitted:
        stated = {c.name: c for c in fitted.linked if fold(c.name) in map(fold, columns["metadata"])}
        columns["metadata"] = {c: r for c, r in columns["metadata"].items() if fold(c) not in map(fold, stated)}
        marks = (columns["separators"] or {}).items()
        columns["separators"] = {c: mark for c, mark in marks if fold(c) not in map(fold, stated)}
    schema = infer_schema(given.table, vectors=not single or given.vectors is not None, binned=is_target, **columns)
    metadata: tuple[Column, ...] = (*stated.values(), *schema.metadata) if fitted else schema.metadata
    return replace(schema, metadata=metadata, vectors=given.vectors is not None)


def _nodes(given: NodeTable, schema: Schema) -> tuple[Nodes, pd.DataFrame]:
    """The nodes, and the columns that are read. Their index counts the table's rows."""
    table = given.table.reset_index(drop=True)
    table = without_blank_rows(table, schema.id) if schema.id else table
    with _within(given.where):
        rows = select_columns(table, schema).set_axis(table.index)
        ids = pd.Index(as_ids(rows[schema.id]) if schema.id else as_texts(np.arange(len(rows))), dtype=object)
        texts = join_text(rows, schema) if schema.text else None
        vectors = None if given.vectors is None else check_vectors(_vectors(table, given.vectors), len(rows), "nodes")
    if (blank := ids == "").any():
        raise InputError(f"Row {rows.index[blank][0] + 1} of {given.where} has no id in {schema.id!r}. Fill it in.")
    if (again := ids.duplicated()).any():
        first, second = rows.index[ids == ids[again][0]][:2] + 1
        raise InputError(
            f"Row {second} of {given.where} has the duplicate id {ids[again][0][:60]!r}, which row {first} has too"
            f"{f', and {again.sum() - 1:,} more rows repeat an id' * int(again.sum() > 1)}. Make the ids unique."
        )
    return Nodes(ids, texts, vectors), rows


def _vectors(table: pd.DataFrame, given: Any) -> Any:
    """The vectors themselves, or those that columns hold: one of lists, or one for each dimension."""
    if isinstance(given, str) or (isinstance(given, list | tuple) and all(isinstance(name, str) for name in given)):
        columns = [get_column(table, name, "the vectors") for name in ([given] if isinstance(given, str) else given)]
        return np.column_stack([_numbers(column) for column in columns]) if columns else None
    return given


def _numbers(column: pd.Series) -> NDArray[np.float32]:
    if column.dtype.kind in "biuf":
        return column.fillna(0).to_numpy(np.float32)[:, None]
    rows = []
    for number, cell in enumerate(column.to_numpy(object)):
        try:
            items = cell.strip(" []()").replace(",", " ").split() if isinstance(cell, str) else cell
            rows.append(np.ravel(np.asarray(items if np.ndim(items) else as_list(items), np.float32)))
        except (TypeError, ValueError) as error:
            raise InputError(f"Row {number + 1} has {str(cell)[:40]!r} in {column.name!r}. Give numbers.") from error
    width = max(map(len, rows), default=0)
    if (short := next((number for number, row in enumerate(rows) if 0 < len(row) < width), None)) is not None:
        raise InputError(f"Row {short + 1} has {len(rows[short])} numbers in {column.name!r}, and others have {width}.")
    return np.array([row if len(row) else np.zeros(width) for row in rows], np.float32).reshape(len(rows), width)


def _add_edges(joining: _Joining, given: EdgeTable) -> None:
    """A row that leaves one end blank is no edge, so a table of nodes can serve for one of its columns."""
    relation, table, where = given.relation, given.table, given.where
    if not len(table):
        logger.warning("There are no rows in %s, so it gives no edges.", where)
        joining.edges.setdefault(relation, []).append((np.zeros(0, np.intp), np.zeros(0, np.intp), None))
        return
    with _within(where):
        (first, sources), (second, targets) = (
            _coded(get_column(table, end, "an end of the edges")) for end in given.ends
        )
        cells = None if given.weight is None else get_column(table, given.weight, "the weights")
    ends = zip(given.ends, relation[::2], (sources, targets), strict=True)
    if given.maybe_headless and all(joining.is_id(*end) for end in ends):
        raise InputError(
            f"The first line of {where} has {listing(given.ends)}, which look like ids. Add a header above it, such as "
            f"'{relation[0]}_id' and '{relation[2]}_id'. If that line is the header, name the two in `columns`."
        )
    lines = np.flatnonzero((sources != "")[first] & (targets != "")[second])
    if not len(lines):
        logger.warning("No row of %s fills both %r and %r, so it gives no edges.", where, *given.ends)
    first, second, weight = first[lines], second[lines], None
    if cells is not None:
        weight = pd.to_numeric(cells.iloc[lines], errors="coerce").to_numpy(np.float64, na_value=np.nan)
        if (bad := lines[~((weight >= 0) & (weight < 1e30))]).size:
            raise InputError(f"Row {bad[0] + 1} of {where} has the weight {cells[bad[0]]!r}. Give a number from 0.")
    if (lost := (row := joining.find(relation[0], sources)[first]) < 0).any():
        problem = joining.dangling(relation[0], sources[first[lost]], where, lines[lost])
        swapped = relation[0] != relation[2] and (find_ids(joining.nodes[relation[2]].ids, sources[first]) >= 0).all()
        advice = (
            "Put the column of `from` first in `columns`" if swapped else "Add the missing nodes, or remove those rows"
        )
        raise InputError(f"{problem} {advice}.")
    if weight is None and (again := pd.Index(first * len(targets) + second).duplicated()).any():
        logger.warning(
            "Row %d of %s is a duplicate of an earlier edge (%s in all). Each counts once, unless there is a `weight`.",
            lines[again][0] + 1, where, f"{again.sum():,}",
        )  # fmt: skip
    joining.add(relation, row, second, targets, weight, where, lines)


def _coded(cells: pd.Series) -> tuple[NDArray[np.intp], NDArray[np.object_]]:
    """Each cell's place among the distinct ids."""
    try:
        code, distinct = pd.factorize(cells)
    except (TypeError, NotImplementedError) as error:
        raise InputError(f"The column {cells.name!r} holds lists. Give each edge its own row.") from error
    return np.where(code < 0, len(distinct), code), np.append(as_ids(pd.Series(distinct)), np.array([""], object))
