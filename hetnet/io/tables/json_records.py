"""The records in a JSON file, however an API or a dump has wrapped them."""

import ast
import logging
import re
from collections.abc import Collection, Iterable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any

import pandas as pd

from hetnet.errors import InputError, first_line
from hetnet.graph.table.cells import fold, from_records
from hetnet.io.files import JSON_MARKS, json_values
from hetnet.limits import CELL_BYTES, Meter, check_held

logger = logging.getLogger("hetnet")

WRAPPERS = ("data", "items", "statuses", "results")  # under which a page holds its records
NO_RECORDS = {"errors", "meta"}  # all that a page without records holds
EMPTY_PAGES = 20  # that may come before the first with records
PYTHON = re.compile(r"\s*\{'")  # as Amazon's older dumps begin


def read_records(
    blocks: Iterator[str], path: Path, lines: bool, expected: Collection[str], size: int
) -> Iterator[pd.DataFrame]:
    """Tables of up to `size` records, from `text_blocks`. Several pages of records are joined."""
    meter = Meter(path, JSON_MARKS)
    for batch in meter.batches(_all_records(map(meter.add, blocks), path, lines, expected), size):
        keys = set().union(*[record for record in batch if isinstance(record, dict)])
        check_held(path, path.stat().st_size, CELL_BYTES * len(batch) * len(keys))
        yield from_records(batch, str(path))


def _all_records(blocks: Iterator[str], path: Path, lines: bool, expected: Collection[str]) -> Iterator[Any]:
    first = next(blocks, "")
    blocks, python = chain([first], blocks), PYTHON.match(first)
    values = _literals(blocks, path) if python else chain.from_iterable(json_values(blocks, path))
    own = {"text", "id", *(fold(name).split(".")[0] for name in expected)}
    head = list(islice(values, EMPTY_PAGES))
    if len(head) == 1 and not python and (not lines or isinstance(head[0], list)):
        if isinstance(head := head[0], dict):
            if not head.keys() <= NO_RECORDS - own:
                return iter(_unwrap(head) if (page := _page(head, own)) is None else page)
            head = [head]
        if not isinstance(head, list):
            from_records(head, str(path))  # which refuses it
    values = _without_errors(chain(head, values), own, path)
    head = list(islice(values, EMPTY_PAGES))
    values = chain(head, values)
    if any(_page(entry, own) for entry in head) or all(map(_is_empty_page, head)):
        return _page_records(values, own, path)
    return values


def _page_records(pages: Iterable[Any], own: set[str], path: Path) -> Iterator[Any]:
    for number, page in enumerate(pages, 1):
        if (found := _page(page, own)) is None and not _is_empty_page(page):
            raise InputError(f"{path} holds pages of records, but its entry {number} is {str(page)[:80]}. Remove that.")
        yield from found or ()


def _without_errors(values: Iterable[Any], own: set[str], path: Path) -> Iterator[Any]:
    """Twitter answers with `errors` alone when all the tweets that were asked for are deleted or protected."""
    count = 0
    for value in values:
        if type(value) is dict and "errors" in value and value.keys() <= NO_RECORDS - own:
            count += 1
        else:
            yield value
    if count:
        logger.warning("Passed over %d page(s) of %s with errors and no records.", count, path)


def _is_empty_page(value: Any) -> bool:
    return isinstance(value, dict) and value.keys() == {"meta"}


def _page(value: Any, own: set[str]) -> list[Any] | None:
    """Return the records of a page, which is a list of objects or a wrapper around them, or else None."""
    if isinstance(value, dict) and not own & set(map(fold, value)):
        value = next((value[key] for wrapper in WRAPPERS for key in value if fold(key) == wrapper), None)
        value = [value] if isinstance(value, dict) and own & set(map(fold, value)) else value
    return value if isinstance(value, list) and all(isinstance(item, dict) for item in value) else None


def _unwrap(value: dict[str, Any]) -> Any:
    """Read an object as a wrapper of one list of records, a table stored by column, or a single record."""
    lists = [v for v in value.values() if isinstance(v, list) and v and isinstance(v[0], dict)]
    if len(lists) == 1 and not {"text", "id"} & set(map(fold, value)):
        return lists[0]
    shapes = {(type(cells), len(cells)) if isinstance(cells, dict | list) else None for cells in value.values()}
    if len(shapes) == 1 and None not in shapes:
        return pd.DataFrame(value, dtype=object).to_dict("records")
    return [value]


def _literals(blocks: Iterator[str], path: Path) -> Iterator[Any]:
    """Parse a Python dictionary from each line, without running any code."""
    for number, line in enumerate((line for block in blocks for line in block.removesuffix("\n").split("\n")), 1):
        try:
            yield from [ast.literal_eval(line.strip())] if line.strip() else []
        except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError) as error:
            raise InputError(
                f"Line {number} of {path} is neither JSON nor a Python dictionary ({first_line(error)}). Correct it."
            ) from error
