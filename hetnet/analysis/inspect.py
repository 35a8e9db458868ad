"""A first look at a table: what each column seems to be, and the graph they would make."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from hetnet.analysis.inspect_tables import Proposal, propose, tables_in
from hetnet.errors import InputError
from hetnet.graph.table.cells import as_texts, column_names, fold, get_column, without_blank_rows
from hetnet.graph.table.columns import ID_NAME, MAX_CATEGORIES, NUMBER, Column, Values, infer_column
from hetnet.graph.table.corpus import join_text
from hetnet.graph.table.schema import Schema, default_text
from hetnet.io.streaming.notices import held_back
from hetnet.io.tables import Table, read_table
from hetnet.text.words import tokenise

SAMPLE_ROWS = 2000  # A column's use is judged from this many rows.
TEXTS_PER_BATCH = 100_000
GOLD_NAME = re.compile(r"(gold|true)?_?(labels?|class(es)?|categor(y|ies)|targets?)|gold")
LINK_NAME = re.compile("cit|ref|link|repl|parent")
TEXT_NAME = re.compile(r"(full_?)?(text|name)|title|description|body|abstract|summary|content")
COUNT_NAME = re.compile(r"(^|[\W_])(count|total|num|frequency)($|[\W_])|Count$")
URL = r"(?i)[a-z]+://.*"
QUANTITY = rf"{NUMBER}|\d{{4}}-\d\d-\d\d.*"  # a number or a date
MIN_SHARE = 0.05  # A useful column covers more than this share of the documents.
MAJORITY = 0.8  # A pattern describes a column if more than this share of its values match.


@dataclass(frozen=True)
class Survey:
    """What `inspect` found in a table.

    Attributes:
        rows: The number of documents.
        columns: A row for each column: its `use`, the share that is `filled`, its `distinct` values and an `example`.
        graph: A row for each node type: how many `nodes` it would have, and how many `edges` to documents.
    """

    rows: int
    columns: pd.DataFrame
    graph: pd.DataFrame

    def named(self, *uses: str) -> list[str]:
        """Return the names of the columns that have one of these uses."""
        return list(self.columns.index[self.columns["use"].isin(uses)])


def inspect(docs: Table, *, encoding: str | None = None) -> Survey | Proposal:
    """Guess each column's use: id, text, links, global or local metadata, gold labels or unused.

    Args:
        docs: A table or its file, as `read_table` takes it, or a folder of several tables.
        encoding: The file's encoding, if it isn't UTF-8.

    Returns:
        The columns' uses, which suggest arguments for `read`, and the size of the graph that they would make. For a
        folder of several tables, a `Proposal` of a graph file.
    """
    if files := tables_in(docs):
        return propose(files, _survey, encoding)
    return _survey(read_table(docs, encoding=encoding))


def _survey(table: pd.DataFrame) -> Survey:
    table = without_blank_rows(table)
    if not len(table):
        raise InputError("There are no documents: the table has no rows.")
    cells = {name: get_column(table, name, "inspecting") for name in column_names(table)}
    if len(cells) == 1:
        default_text(table)  # which refuses a header that may be a document
    prose = [name for name, column in cells.items() if _is_prose(name, column)]
    with held_back():  # Notices about splitting a column matter only once the column is used.
        inferred = {name: infer_column(name, name, column) for name, column in cells.items() if name not in prose}
    values = {name: _texts(c) if name in prose else inferred[name].values(c) for name, c in cells.items()}
    id = next(_id_candidates({name: values[name] for name in inferred}, len(table)), None)
    uses = {name: _use(column, values[name], values.get(id or ""), len(table)) for name, column in inferred.items()}
    uses |= {name: "text" if len(values[name].row) > MIN_SHARE * len(table) else "unused" for name in prose}
    uses |= {id: "id"} if id else {}
    for kinds, repeats in ((("text",), _repeats_text), (("global", "local"), _repeats_values)):
        # Among redundant columns, keep the longest text or the fullest metadata. The first column wins a tie.
        names = [name for name in cells if uses[name] in kinds]
        names.sort(key=lambda n: -sum(map(len, values[n].names)) if n in prose else -len(values[n].row))
        for place, name in enumerate(names):
            if any(uses[other] != "unused" and repeats(values[name], values[other]) for other in names[:place]):
                uses[name] = "unused"
    prose = [name for name in prose if uses[name] == "text"]
    rows = [
        (uses[name], np.bincount(v.row).astype(bool).sum() / len(table), len(v.names), "".join(v.names[v.code[:1]]))
        for name, v in values.items()
    ]
    columns = pd.DataFrame(rows, pd.Index(values, name="column"), ["use", "filled", "distinct", "example"])
    sizes = {"doc": (len(table), 0), "word": _word_counts(join_text(pd.DataFrame(cells), Schema(tuple(prose))))}
    for name, found in values.items():
        if uses[name] in ("global", "local"):
            sizes[name if name not in sizes else f"{name}_value"] = len(found.names), len(found.row)
        elif uses[name] == "links" and id:
            sizes["links"] = len(found.names) - _shared(found, values[id]), len(found.row)
    return Survey(len(table), columns, pd.DataFrame.from_dict(sizes, "index", columns=["nodes", "edges"]))


def _texts(column: pd.Series) -> Values:
    """Treat each filled cell as one value, without splitting it."""
    texts = as_texts(column)
    row = np.flatnonzero(texts != "")
    return Values(row, *pd.factorize(texts[row]))


def _word_counts(texts: NDArray[np.object_]) -> tuple[int, int]:
    """Count the distinct words, and the edges from documents to words."""
    vocabulary: set[str] = set()
    edges = 0
    for start in range(0, len(texts), TEXTS_PER_BATCH):
        tokens = tokenise(texts[start : start + TEXTS_PER_BATCH])
        vocabulary.update(tokens.vocabulary)
        edges += len(tokens.counts()[1])
    return len(vocabulary), edges


def _is_prose(name: str, column: pd.Series) -> bool:
    filled = [cell for cell in column.iloc[:SAMPLE_ROWS] if isinstance(cell, str) and cell.strip()]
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


def _id_candidates(values: dict[str, Values], size: int) -> Iterator[str]:
    """Yield the possible id columns: first the ones named like an id, then those with the shortest codes."""
    unique = {n: v for n, v in values.items() if len(v.names) == len(v.row) == size and not v.several}
    yield from (name for name in sorted(unique, key=len) if ID_NAME.search(name) or fold(name) == "key")
    codes = [n for n, v in unique.items() if _share(v, r"\S+") == 1 and _share(v, QUANTITY) < MAJORITY]
    yield from sorted(codes if size >= MAX_CATEGORIES else (), key=lambda name: sum(map(len, unique[name].names)))


def _use(column: Column, values: Values, ids: Values | None, size: int) -> str:
    name, counts = column.name, np.bincount(values.code)
    if GOLD_NAME.fullmatch(fold(name)):
        return "gold labels"
    if ids is not None and _is_link_column(name, values, ids):
        return "links"
    # A useful column tells documents apart, and joins more than a few of them.
    if (
        len(counts) < 2
        or counts[counts > 1].sum() <= MIN_SHARE * size
        or len(values.row) - counts.max() <= MIN_SHARE * size
    ):
        return "unused"
    counter = COUNT_NAME.search(name) or (len(counts) > MAX_CATEGORIES and not ID_NAME.search(name))
    if column.bins or _share(values, URL) > MAJORITY or (counter and _share(values, QUANTITY) > MAJORITY):
        return "unused"
    return "local" if values.several else "global"


def _share(values: Values, pattern: str) -> float:
    """Return the share of the sampled values that match the pattern."""
    return float(np.mean([bool(re.fullmatch(pattern, name)) for name in values.names[values.code[:SAMPLE_ROWS]]]))


def _first_pairs(values: Values) -> list[tuple[int, str]]:
    """Return the (row, value) pairs of the sampled documents."""
    end = np.searchsorted(values.row, SAMPLE_ROWS)
    return list(zip(values.row[:end].tolist(), values.names[values.code[:end]], strict=True))


def _repeats_text(own: Values, other: Values) -> bool:
    texts, pairs = dict(_first_pairs(other)), _first_pairs(own)
    return sum(text in texts.get(row, "") for row, text in pairs) > MAJORITY * len(pairs)


def _repeats_values(own: Values, other: Values) -> bool:
    """Whether most values are in the other column too, or stand one to one for its values, as a user's id does."""
    if np.array_equal(own.row, other.row) and np.array_equal(pd.factorize(own.code)[0], pd.factorize(other.code)[0]):
        return True
    pairs = _first_pairs(own)
    return len(set(pairs) & set(_first_pairs(other))) > MAJORITY * len(pairs)


def _is_link_column(name: str, values: Values, ids: Values) -> bool:
    """Small numbers match ids by chance, so then the column's name must say that it links."""
    if all(id.isdecimal() and len(id) < 8 for id in ids.names[:SAMPLE_ROWS]) and not LINK_NAME.search(fold(name)):
        return False
    copied = np.array_equal(values.names[values.code], ids.names[ids.code])
    return not copied and 2 * _shared(values, ids) > len(values.names)


def _shared(values: Values, ids: Values) -> int:
    return int(pd.Index(values.names, dtype=object).isin(ids.names).sum())
