"""A first look at a table: what each column seems to be, and the graph they would make."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from hetnet.errors import InputError
from hetnet.graph.cells import as_texts, column_names, fold, get_column
from hetnet.graph.columns import ID_NAME, Values, infer_column
from hetnet.graph.corpus import join_text
from hetnet.graph.schema import Schema
from hetnet.io.tables import Table, read_table
from hetnet.text.words import tokenise

SAMPLE = 2000  # rows that tell prose from values
BLOCK = 100_000  # texts whose tokens are held at once
GOLD_NAME = re.compile(r"(gold|true)?_?(labels?|class(es)?|categor(y|ies)|targets?)|gold")
LINK_NAME = re.compile("cit|ref|link|repl|parent")
TEXT_NAME = re.compile(r"(full_?)?(text|name)|title|description|body|abstract|summary|content")


@dataclass(frozen=True)
class Survey:
    """`columns` has `use`, `filled`, `distinct` and `example`; `graph` has `nodes` and `edges`."""

    rows: int
    columns: pd.DataFrame
    graph: pd.DataFrame

    def named(self, *uses: str) -> list[str]:
        """The columns with one of these uses."""
        return list(self.columns.index[self.columns["use"].isin(uses)])


def inspect(docs: Table) -> Survey:
    """Guess each column's use: id, text, links, global or local metadata, gold labels or unused."""
    table = read_table(docs)
    if not len(table):
        raise InputError("There are no documents: the table has no rows.")
    cells = {name: get_column(table, name, "inspecting") for name in column_names(table)}
    prose = [name for name, column in cells.items() if _is_prose(name, column)]
    values = {
        name: _texts(column) if name in prose else infer_column(name, name, column).values(column)
        for name, column in cells.items()
    }
    unique = [n for n, v in values.items() if n not in prose and len(v.names) == len(v.row) == len(table)]
    id = next((name for name in sorted(unique, key=len) if ID_NAME.search(name) or fold(name) == "key"), None)
    uses = {
        name: "id" if name == id else "text" if name in prose else _use(name, found, values.get(id or ""))
        for name, found in values.items()
    }
    columns = pd.DataFrame(
        [
            (
                uses[name],
                np.count_nonzero(np.bincount(v.row)) / len(table),
                len(v.names),
                next(iter(v.names[v.code[:1]]), ""),
            )
            for name, v in values.items()
        ],
        pd.Index(values, name="column"),
        ["use", "filled", "distinct", "example"],
    )
    sizes = {"doc": (len(table), 0), "word": _words(join_text(pd.DataFrame(cells), Schema(tuple(prose))))}
    for name, found in values.items():
        if uses[name] in ("global", "local"):
            sizes[name if name not in sizes else f"{name}_value"] = len(found.names), len(found.row)
        elif uses[name] == "links" and id:
            sizes["links"] = len(found.names) - _shared(found, values[id]), len(found.row)
    return Survey(len(table), columns, pd.DataFrame.from_dict(sizes, "index", columns=["nodes", "edges"]))


def _texts(column: pd.Series) -> Values:
    """Each cell as one value, unparsed and unsorted."""
    texts = as_texts(column)
    row = np.flatnonzero(texts != "")
    return Values(row, *pd.factorize(texts[row]))


def _words(texts: NDArray[np.object_]) -> tuple[int, int]:
    """How many distinct words there are, and how many edges to them."""
    vocabulary: set[str] = set()
    edges = 0
    for start in range(0, len(texts), BLOCK):
        tokens = tokenise(texts[start : start + BLOCK])
        vocabulary.update(tokens.vocabulary)
        edges += len(tokens.counts()[1])
    return len(vocabulary), edges


def _is_prose(name: str, column: pd.Series) -> bool:
    filled = [cell for cell in column.iloc[:SAMPLE] if isinstance(cell, str) and cell.strip()]
    if not filled or "." in name or len(set(filled)) < 0.5 * len(filled):
        return fold(name) == "text"
    if TEXT_NAME.fullmatch(fold(name)):
        return True
    # Prose has long runs of words between separators; lists and names don't.
    runs = [
        max(len(re.findall(r"[^\W\d]{2,}|[\u3040-\u9fff]", run)) for run in re.split("[;|,]", cell[:500]))
        for cell in filled
    ]
    spaced = np.mean([" " in cell or not cell.isascii() for cell in filled])
    return bool(np.mean(runs) >= 5 and spaced > 0.5)


def _use(name: str, values: Values, ids: Values | None) -> str:
    if GOLD_NAME.fullmatch(fold(name)):
        return "gold labels"
    if ids is not None and _points_at(name, values, ids):
        return "links"
    if len(values.names) < 2 or len(values.names) == len(values.row):
        return "unused"  # no value tells documents apart, or none joins two
    return "local" if values.several else "global"


def _points_at(name: str, values: Values, ids: Values) -> bool:
    """Small numbers match ids by chance, so then the column's name must say that it links."""
    if all(id.isdecimal() and len(id) < 8 for id in ids.names[:SAMPLE]) and not LINK_NAME.search(fold(name)):
        return False
    copied = np.array_equal(values.names[values.code], ids.names[ids.code])
    return not copied and 2 * _shared(values, ids) > len(values.names)


def _shared(values: Values, ids: Values) -> int:
    return int(pd.Index(values.names, dtype=object).isin(ids.names).sum())
