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

WRAPPERS = ("data", "items", "statuses", "results")  # under which a page holds its records
PYTHON = re.compile(r"\s*\{'")  # as Amazon's older dumps begin


def read_records(text: str, path: Path, lines: bool, expected: Collection[str]) -> Any:
    """A list of records, if the text has one. Several pages of them are joined."""
    value = _literals(text, path) if PYTHON.match(text) else parse_json(text, path, lines=lines)
    own = {"text", "id", *(fold(name).split(".")[0] for name in expected)}
    if isinstance(value, dict):
        return _page(value, own) or _unwrap(value)
    if not isinstance(value, list) or not value or not _page(value[0], own):
        return value
    records = []
    for number, page in enumerate(value, 1):
        found = _page(page, own)
        if found is None and (not isinstance(page, dict) or own & set(map(fold, page))):
            raise InputError(f"{path} begins with pages of records, but its entry {number} is none. Keep to one kind.")
        records += found or []  # the last page may hold only a count
    return records


def _page(value: Any, own: set[str]) -> list[Any] | None:
    """The records, if this is a list of objects or a wrapper of one that has no column of its own."""
    if isinstance(value, dict) and not own & set(map(fold, value)):
        value = next((value[key] for key in WRAPPERS if key in value), None)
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
