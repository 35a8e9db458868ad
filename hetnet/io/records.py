"""The records in a JSON file, however an API or a dump has wrapped them."""

import ast
import re
from collections.abc import Collection
from pathlib import Path
from typing import Any

import pandas as pd

from hetnet.errors import InputError, first_line
from hetnet.graph.cells import fold
from hetnet.io.files import parse_json
from hetnet.limits import CELL, check_unpacked

WRAPPERS = ("data", "items", "statuses", "results")  # under which a page holds its records
EMPTY_PAGES = 20  # that may come before the first with records
PYTHON = re.compile(r"\s*\{'")  # as Amazon's older dumps begin


def read_records(text: str, path: Path, lines: bool, expected: Collection[str]) -> Any:
    """A list of records, if the text has one. Several pages of them are joined."""
    value = _literals(text, path) if PYTHON.match(text) else parse_json(text, path, lines=lines)
    own = {"text", "id", *(fold(name).split(".")[0] for name in expected)}
    if isinstance(value, dict):
        return _page(value, own) or _unwrap(value)
    if isinstance(value, list) and any(_page(entry, own) for entry in value[:EMPTY_PAGES]):
        value = [record for number, page in enumerate(value, 1) for record in _records(page, own, path, number)]
    if isinstance(value, list):
        keys = {key for record in value if isinstance(record, dict) for key in record}
        check_unpacked(path, len(text), CELL * len(value) * len(keys))
    return value


def _records(page: Any, own: set[str], path: Path, number: int) -> list[Any]:
    found = _page(page, own)
    if found is None and not (isinstance(page, dict) and page.keys() == {"meta"}):  # a page of no results
        raise InputError(f"{path} holds pages of records, but its entry {number} is {str(page)[:80]}. Remove that.")
    return found or []


def _page(value: Any, own: set[str]) -> list[Any] | None:
    """The records, if this is a list of objects, or a wrapper of one or of a record and has no column of its own."""
    if isinstance(value, dict) and not own & set(map(fold, value)):
        value = next((value[key] for key in WRAPPERS if key in value), None)
        value = [value] if isinstance(value, dict) and own & set(map(fold, value)) else value
    return value if isinstance(value, list) and all(isinstance(item, dict) for item in value) else None


def _unwrap(value: dict[str, Any]) -> Any:
    """The one list of objects under any other key, a table stored by column, or a single record."""
    lists = [v for v in value.values() if isinstance(v, list) and v and isinstance(v[0], dict)]
    if len(lists) == 1 and not {"text", "id"} & value.keys():
        return lists[0]
    shapes = {(type(cells), len(cells)) if isinstance(cells, dict | list) else None for cells in value.values()}
    if len(shapes) == 1 and None not in shapes:
        return pd.DataFrame(value, dtype=object).to_dict("records")
    return [value]


def _literals(text: str, path: Path) -> list[Any]:
    """A Python dictionary on each line. Nothing in them is run."""
    records = []
    for number, line in enumerate(text.split("\n"), 1):
        try:
            records += [ast.literal_eval(line.strip())] if line.strip() else []
        except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError) as error:
            raise InputError(
                f"Line {number} of {path} is neither JSON nor a Python dictionary ({first_line(error)}). Correct it."
            ) from error
    return records
