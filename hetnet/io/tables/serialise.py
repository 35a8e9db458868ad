"""Whole columns as JSON or as CSV cells. Arrow does the work; Python sees only the values that need care."""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from hetnet.graph.table.cells import LISTS, as_text
from hetnet.io.tables.delimited import escape

type Strings = Any  # an Arrow array of `TEXT`

TEXT = pa.large_string()
NESTED = (dict, *LISTS)
NEEDS_ESCAPES = r'["\\\x00-\x1f\x{85}\x{2028}\x{2029}]'
MAY_BE_FORMULA = r"^[^0-9A-Za-z\[{]"


def json_cells(column: pd.Series) -> Strings:
    """Each cell as `to_json` spells it."""
    array = _plain(column)
    return strings(map(to_json, values(column))) if array is None else _json(array)


def json_objects(fields: dict[str, Strings]) -> Strings:
    """An object for each row, from its fields as JSON."""
    parts = [part for name, cells in fields.items() for part in (f", {to_json(name)}: ", cells)]
    return joined(["{" + parts[0][2:], *parts[1:], "}"])


def sheet_cells(column: pd.Series, delimiter: str, alone: bool = False) -> Strings:
    """Each cell for a spreadsheet: lists as JSON, no formula, and in quotes where it must be.

    A blank that stands `alone` in its row gets quotes too, or it would be an empty line.
    """
    array = _plain(column)
    if array is None or not (array.type in (TEXT, pa.int64()) or pa.types.is_nested(array.type) or _finite(column)):
        cells = strings(map(_sheet_cell, values(column, missing="")))
    elif array.type == TEXT:
        cells = _where(array := array.fill_null(""), MAY_BE_FORMULA, escape, array)
    else:
        cells = pc.if_else(array.is_null(), pa.scalar("", TEXT), _json(array))
    special = pc.match_substring_regex(cells, f'["\r\n{delimiter}]' + "|^$" * alone)
    return pc.if_else(special, joined(['"', pc.replace_substring(cells, '"', '""'), '"']), cells)


def sheet_lines(frames: Iterable[pd.DataFrame], delimiter: str) -> Iterator[str]:
    """The text of a spreadsheet that holds these tables under one header."""
    for number, frame in enumerate(frames):
        for rows in (frame,) if number else (pd.DataFrame([map(str, frame.columns)]), frame):
            if rows.size:
                columns = [sheet_cells(column, delimiter, alone=rows.shape[1] == 1) for _, column in rows.items()]
                yield from (run_together(joined(columns, delimiter), "\r\n"), "\r\n")


def joined(parts: Sequence[Strings | str], joint: str = "") -> Strings:
    """Concatenate the parts row by row."""
    return pc.binary_join_element_wise(*(pa.scalar(p, TEXT) if isinstance(p, str) else p for p in (*parts, joint)))


def run_together(lines: Strings, joint: str) -> str:
    """Join an array of lines into one string."""
    return pc.binary_join(pa.LargeListArray.from_arrays([0, len(lines)], lines), pa.scalar(joint, TEXT))[0].as_py()


def strings(texts: Iterable[str | None]) -> Strings:
    """Build an Arrow array of strings. A lone surrogate, which UTF-8 can't hold, becomes `?`."""
    return pa.array([text and text.encode(errors="replace") for text in texts], TEXT)


def values(column: pd.Series, missing: Any = None) -> list[Any]:
    """The cells as Python's own values."""
    return column.astype(object).where(column.notna(), missing).tolist()


def to_json(value: Any) -> str:
    """Encode a value as one line of JSON. Types that JSON lacks become text."""
    # These three are line ends to `str.splitlines` and to JavaScript.
    text = _ENCODER.encode(value)
    return text.replace("\u2028", "\\u2028").replace("\u2029", "\\u2029").replace("\x85", "\\u0085")


def _sheet_cell(value: Any) -> str:
    if isinstance(value, NESTED):
        return to_json(value)
    return str(escape(as_text(value) if isinstance(value, bytes) else value))


def _unusual(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    return list(value) if isinstance(value, LISTS) else as_text(value)


_ENCODER = json.JSONEncoder(ensure_ascii=False, default=_unusual)


def _plain(column: pd.Series) -> Any:
    """The column in Arrow, if that changes none of its values."""
    kind = TEXT if pd.api.types.infer_dtype(column) == "string" else None
    if kind or isinstance(column.dtype, pd.ArrowDtype) or column.dtype.kind in "biuf":
        with suppress(pa.ArrowException, UnicodeError):
            array = pa.array(column, kind, from_pandas=True)
            return array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array
    return None


def _finite(column: pd.Series) -> bool:
    return column.dtype == np.float64 and not np.isinf(column).any()


def _json(array: Any) -> Strings:
    if array.type == TEXT:
        cells = _where(array, NEEDS_ESCAPES, to_json, joined(['"', array, '"']))
    elif pa.types.is_list(array.type):
        offsets = np.append(0, array.value_lengths().fill_null(0).to_numpy().cumsum())
        items = pa.LargeListArray.from_arrays(offsets, _json(array.flatten()))
        cells = joined(["[", pc.binary_join(items, pa.scalar(", ", TEXT)), "]"])
    elif pa.types.is_struct(array.type):
        cells = json_objects({field.name: _json(array.field(field.name)) for field in array.type})
    elif pa.types.is_string(array.type) or pa.types.is_floating(array.type):  # classes and rounded scores recur
        coded = array.dictionary_encode()
        if pa.types.is_string(array.type):
            cells = _json(coded.dictionary.cast(TEXT)).take(coded.indices)
        else:
            cells = strings(to_json(coded.dictionary.to_pylist())[1:-1].split(", ")).take(coded.indices)
    else:
        cells = array.cast(TEXT) if pa.types.is_integer(array.type) else strings(map(to_json, array.to_pylist()))
    return pc.if_else(array.is_null(), pa.scalar("null", TEXT), cells) if array.null_count else cells


def _where(array: Strings, pattern: str, spell: Callable[[str], str], otherwise: Strings) -> Strings:
    matches = pc.match_substring_regex(array, pattern).fill_null(False)
    return pc.replace_with_mask(otherwise, matches, strings(map(spell, array.filter(matches).to_pylist())))
