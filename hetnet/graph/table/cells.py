"""What a table's cells mean: values as text, missing values, and lists in their usual spellings."""

import ast
import datetime as dt
import json
import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from itertools import chain, repeat
from operator import itemgetter
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from hetnet.errors import InputError, listing, suggest
from hetnet.graph.table.hugging_face import from_dataset, is_dataset
from hetnet.limits import check_depth

LISTS = (list, tuple, set, frozenset, np.ndarray)
RECORDS = (dict, Mapping)  # the first is much quicker to test for
MISSING_COMMA = re.compile(r"""(?<=[^\s,\[(]['"])\s+(?=['"])""")
SEMICOLON = re.compile("(?<!&amp)(?<!&lt)(?<!&gt);")  # not that of an HTML entity
BINARY, MAX_HASH_BYTES = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\x7f\ufffd]"), 64  # Binary ids are spelt in hexadecimal.
NO_HEADER = " If the file has no header, add a first line that names its columns."
SHEET = "hetnet_sheet"  # set in the `attrs` of a table whose header is just the first row of a sheet


def fold(name: object) -> str:
    """Normalise a name for comparison: ignore letter case, stray spaces and invisible characters."""
    text = re.sub("[\u200b-\u200f\ufeff]", "", unicodedata.normalize("NFKC", str(name)))
    return " ".join(text.casefold().split())


def as_text(value: Any, depth: int = 0) -> str:
    """Convert a value to a canonical string, so that 7, 7.0 and "7" agree. A missing value becomes ""."""
    if isinstance(value, str):
        if not value.isascii():
            # Tweets cut inside an emoji leave half a surrogate pair, which UTF-8 can't hold.
            value = unicodedata.normalize("NFC", value.encode(errors="ignore").decode())
        return value.strip()
    if isinstance(value, LISTS):
        check_depth(depth, "The lists in a cell are")
        return " ".join(filter(None, (as_text(item, depth + 1) for item in value)))
    if isinstance(value, dict):
        return str(value) if as_text([*value, *value.values()], depth) else ""
    if isinstance(value, bytes):
        text = value.decode(errors="replace")
        return value.hex() if len(value) <= MAX_HASH_BYTES and BINARY.search(text) else as_text(text)
    if pd.isna(value):
        return ""
    if isinstance(value, bool | np.bool_):
        return str(value).lower()
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))
    if isinstance(value, dt.date):
        return value.isoformat().removesuffix("T00:00:00")
    if isinstance(value, int) and value.bit_length() > 10_000:  # which Python refuses to print
        return hex(value)
    return str(value)


def as_texts(cells: pd.Series | NDArray[Any]) -> NDArray[np.object_]:
    """Apply `as_text` to each cell, with a fast path for ASCII strings and integers."""
    if isinstance(cells.dtype, np.dtype) and cells.dtype.kind in "iu":
        return np.fromiter(map(str, cells.tolist()), object, len(cells))
    texts = (c.strip() if type(c) is str and c.isascii() else as_text(c) for c in np.asarray(cells, object))
    return np.fromiter(texts, object, len(cells))


def holds(cells: pd.Series | NDArray[Any], kinds: Any) -> bool:
    """Whether any cell is an instance of `kinds`, which must not include `str` or `int`."""
    if cells.dtype != object or pd.api.types.infer_dtype(cells, skipna=True) in ("string", "integer"):
        return False
    return any(map(isinstance, np.asarray(cells), repeat(kinds)))


def are(cells: NDArray[np.object_], kinds: Any) -> NDArray[np.bool_]:
    """Mark the cells that are instances of `kinds`."""
    return np.fromiter(map(isinstance, cells, repeat(kinds)), bool, len(cells))


def as_list(cell: Any, separators: Sequence[str] = ";|") -> list[str]:
    """The distinct values of a list, of a JSON or Python list as text, or of text with separators."""
    if isinstance(cell, str):
        cell = _parse_list(cell.strip(), separators)
    values = map(as_text, cell if isinstance(cell, LISTS) else [cell])
    return list(dict.fromkeys(filter(None, values)))


def _parse_list(text: str, separators: Sequence[str]) -> list[Any]:
    if text[:1] + text[-1:] in ("[]", "()", "{}"):
        # NumPy prints an array without commas, and Python would join its strings. Ids like 0704.0010 aren't floats.
        parsers: Any = (partial(json.loads, parse_float=str), text), (ast.literal_eval, MISSING_COMMA.sub(",", text))
        for parse, source in () if re.fullmatch(r"[\[{][\d\s,]*\.[\d\s,.]*.", text) else parsers:
            try:
                parsed = parse(source)
            except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
                continue
            if isinstance(parsed, list | tuple | set):
                return sorted(parsed, key=str) if isinstance(parsed, set) else list(parsed)
        if re.fullmatch(r"[\[{][^\[\]{}:]*[\]}]", text):  # unquoted items, as YAML and PostgreSQL write them
            return [item.strip("\"' ") for item in re.split("[,;]", text[1:-1])]
    for mark in separators:
        if mark in text and len(parts := SEMICOLON.split(text) if mark == ";" else text.split(mark)) > 1:
            return parts
    return [text]


def from_records(records: Any, what: str, text: str = "text") -> pd.DataFrame:
    """A table from dictionaries, from strings, which go in the column `text`, or from a Hugging Face dataset."""
    if is_dataset(records):
        return from_dataset(records)
    if isinstance(records, str | Mapping) or not isinstance(records, Iterable):
        raise InputError(f"{what} must be a list of texts or of objects, not {type(records).__name__}.")
    rows = [row if isinstance(row, RECORDS) else {text: row} for row in records]
    return merge_spellings(pd.DataFrame(rows, dtype=object))


def merge_spellings(table: pd.DataFrame) -> pd.DataFrame:
    """Columns whose names differ only in letter case become one. If some row fills both, both stay.

    Either way, a row that has only one of the spellings has its value under the other too.
    """
    first: dict[str, Any] = {}
    for name in table.columns.drop_duplicates(keep=False):
        if (kept := first.setdefault(fold(name), name)) != name:
            one, other = table[kept].astype(object), table[name].astype(object)
            table[kept], table[name] = one.where(one.notna(), other), other.where(other.notna(), one)
            if not (one.notna() & other.notna()).any():
                del table[name]
    return table


def without_blank_rows(table: pd.DataFrame, id: str | None = None) -> pd.DataFrame:
    """Drop wholly empty rows. If `id` is given but isn't a column, the rows are numbered and all stay."""
    columns = [cells for _, cells in table.items()] if id is None else [find_column(table, id)]
    if not columns or columns[0] is None:
        return table
    blank = np.flatnonzero(as_texts(columns[0]) == "")
    for _, cells in table.items() if len(blank) else ():
        blank = blank[as_texts(cells.iloc[blank]) == ""]
    return table.iloc[np.delete(np.arange(len(table)), blank)] if len(blank) else table


def find_column(table: pd.DataFrame, name: str) -> pd.Series | None:
    """The column of that name in any letter case, or the nested field at a path like `user.name`."""
    columns = table.columns.tolist()
    matches = [i for i, column in enumerate(columns) if str(column) == name]
    matches = matches or [i for i, column in enumerate(columns) if fold(column) == fold(name)]
    if len(matches) > 1:
        raise InputError(f"{len(matches)} columns are called {name!r}. Rename all but one.")
    if matches:
        return table.iloc[:, matches[0]].reset_index(drop=True)
    parent, _, field = name.rpartition(".")
    outer = find_column(table, parent) if parent else None
    if outer is None:
        return None
    fields = fields_of(outer)  # none at all, if every list happens to be empty
    if not any(fold(key) == fold(field) for key in fields) and (fields or any(map(as_text, outer))):
        return None
    return pd.Series([_field(cell, field) for cell in outer], dtype=object)


def require_column(table: pd.DataFrame, name: str, purpose: str) -> pd.Series:
    """Find a column as `find_column` does, and raise if there is none."""
    column = find_column(table, name)
    if column is None:
        hint = "Name one column at a time." if "," in name else suggest(name, column_names(table))
        raise InputError(f"There is no column {name!r} for {purpose}. {hint}{NO_HEADER * (SHEET in table.attrs)}")
    return column


def get_column(table: pd.DataFrame, name: str, purpose: str) -> pd.Series:
    """Find a column as `require_column` does, and raise if it holds objects in place of plain values."""
    column = require_column(table, name, purpose)
    if fields := fields_of(column):
        options = listing([f"{name}.{field}" for field in fields])
        raise InputError(f"The column {name!r} holds objects. Name one of their fields: {options}.")
    return column


def column_names(table: pd.DataFrame, depth: int = 3) -> list[str]:
    """The columns that hold plain values, with nested fields as paths."""
    names = []
    for position, name in enumerate(table.columns):
        column = table.iloc[:, position]
        fields = fields_of(column) if depth else []
        nested = pd.DataFrame({f"{name}.{key}": [_field(c, key) for c in column] for key in fields}, dtype=object)
        names += column_names(nested, depth - 1) if fields else [str(name)]
    return names


def fields_of(column: pd.Series) -> list[str]:
    """The keys of the objects, or lists of objects, that a column holds."""
    if not holds(column, (dict, list, np.ndarray)):
        return []
    cells = column.to_numpy(copy=True)
    lists = np.flatnonzero(are(cells, (np.ndarray, list)))
    lists = lists[np.fromiter(map(len, cells[lists]), bool, len(lists))]
    cells[lists] = np.fromiter(map(itemgetter(0), cells[lists]), object, len(lists))
    return list(dict.fromkeys(chain.from_iterable(cells[are(cells, dict)])))


def _field(cell: Any, key: str, depth: int = 0) -> Any:
    if isinstance(cell, RECORDS):
        return cell[key] if key in cell else next((cell[k] for k in cell if fold(k) == fold(key)), None)
    if isinstance(cell, LISTS):
        check_depth(depth, "The lists in a cell are")
        return [_field(item, key, depth + 1) for item in cell]
    return None
