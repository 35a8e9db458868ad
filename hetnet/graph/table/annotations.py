"""Bring the exports of annotation tools, such as Prodigy, Label Studio and doccano, into one standard table."""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from hetnet.errors import InputError, listing
from hetnet.graph.table.cells import LISTS, as_list, as_text, as_texts, find_column, fold, holds
from hetnet.graph.taxonomy import PATH_JOINT

# The columns that `standardise` adds: a row's file, its number there, and how its label is written.
FILE, ROW, FORM = "(file)", "(row)", "(form)"
SOURCE = "(source)"  # In a table of weak labels, this is the name of each row's source.
DOUBTFUL_ID = "(id)"  # either doccano's running numbers or the documents' ids
NAMES, MARKS, COLUMNS = "names", "one-hot rows", "a column for each class"

LABEL_COLUMNS = ("label", "labels", "accept", "cats")  # the last two are Prodigy's and spaCy's
LABEL_STUDIO = {"id", "annotation_id", "annotator", "created_at", "updated_at", "lead_time", "agreement", "last_action"}
YES, NO = {"1", "1.0", "1.", "true", "yes", "y", "x"}, {"0", "0.0", "0.", "false", "no", "n"}


def standardise(table: pd.DataFrame, file: str = "") -> pd.DataFrame:
    """Convert an annotation tool's export to a table with a `label` column and each row's origin."""
    table = table.reset_index(drop=True)
    if FORM in table.columns:
        return table
    table = table.assign(**{ROW: np.arange(1, len(table) + 1)})
    names = {fold(name): name for name in table.columns}
    if {"data", "annotations"} <= {*table.columns} and holds(table["data"], Mapping):
        table = pd.DataFrame([row for task in table.to_dict("records") for row in _annotations(task)], dtype=object)
    elif {"annotation_id", "annotator", "lead_time"} <= names.keys():  # Label Studio's JSON-MIN and CSV
        table = table.rename(columns={_control(table, file): "label"}).drop(columns="id", errors="ignore")
    elif "data" in names and "text" not in names and not holds(table[names["data"]], Mapping):
        table = table.assign(text=table[names["data"]])  # as older releases of doccano name it
    if {"id", "text", "label", "Comments"} <= {*table.columns} and all(map(str.isdecimal, as_texts(table["id"]))):
        table = table.rename(columns={"id": DOUBTFUL_ID})
    if {"label", "labels"} <= names.keys() and not names.keys() & {"confidence", "top", "annotations", "annotator"}:
        table = _row_per_label_column(table, names["label"], names["labels"])  # In our outputs, `labels` is a path.
    found = [cells for name in LABEL_COLUMNS if (cells := find_column(table, name)) is not None]
    if not found:
        return table.assign(**{"label": None, FILE: file, FORM: COLUMNS})
    cells = found[0].to_numpy(object, copy=True)
    if "answer" in names and "accept" in names and holds(table[names["accept"]], LISTS):
        cells = np.fromiter(map(_chosen, table.to_dict("records")), object)
    if holds(cells, (Mapping, *LISTS)) or "annotation_id" in names:
        cells = np.fromiter((_plain(cell, file) for cell in cells), object)
    widths = set()
    for cell in filter(as_text, cells):
        widths.add(len(marks_in(cell)))
        if 0 in widths:
            break
    form = MARKS if widths and min(widths) > 1 and (len(widths) == 1 or max(widths) > 2) else NAMES
    table = table.loc[:, [fold(name) != "label" for name in table.columns]]
    return table.assign(**{"label": pd.Series(cells, dtype=object), FILE: file, FORM: form})


def origins(table: pd.DataFrame) -> list[str]:
    """Where each row of a standardised table came from."""
    return [f"row {row} of {file or 'the table'}" for row, file in zip(table[ROW], table[FILE], strict=True)]


def _annotations(task: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
    """Yield a row for each annotation of a task in Label Studio's JSON, ignoring its model's predictions."""
    data = task["data"] if isinstance(task["data"], Mapping) else {}
    given = task["annotations"] if isinstance(task["annotations"], LISTS) else ()
    for one in [one for one in given if isinstance(one, Mapping)] or [{}]:
        verdicts = {name: one.get(name) for name in ("was_cancelled", "last_action")}
        yield {**data, **verdicts, "label": one.get("result"), ROW: task[ROW]}


def _row_per_label_column(table: pd.DataFrame, first: str, second: str) -> pd.DataFrame:
    """Move the labels of the second column to the first. A row that fills both becomes two rows."""
    has_first = as_texts(table[first]) != ""
    moved = (as_texts(table[second]) != "") | (~has_first & table[second].notna())
    rows = [table[has_first | ~moved], table.assign(**{first: table[second]})[moved]]
    return pd.concat([part.astype(object) for part in rows]).sort_index(kind="stable", ignore_index=True)


def _control(table: pd.DataFrame, file: str) -> str:
    """The column of labels in Label Studio's flat exports, which is named after the project's control."""
    others = [str(name) for name in table.columns if fold(name) not in {*LABEL_STUDIO, "text", ROW}]
    chosen = [name for name in others if fold(name) in ("label", "labels")] or others
    if len(chosen) != 1:
        raise InputError(
            f"{file or 'The table'} is an export of Label Studio, whose labels could be in any of {listing(others)}. "
            "Rename that column to 'label', or export the project as JSON."
        )
    return chosen[0]


def _chosen(task: Mapping[str, Any]) -> Any:
    """The options that were ticked in a Prodigy task (by text, if their ids are numbers), or else its label."""
    if not isinstance(task.get("accept"), LISTS):
        return task.get("label")
    options = task["options"] if isinstance(task.get("options"), LISTS) else ()
    texts = {as_text(option.get("id")): option.get("text") for option in options if isinstance(option, Mapping)}
    return [id if isinstance(id, str) else texts.get(as_text(id)) or id for id in task["accept"]]


def _plain(cell: Any, file: str) -> Any:
    """A cell without the objects that Label Studio and spaCy put around its labels."""
    if isinstance(cell, str) and cell.startswith(('{"', '[{"')):
        with suppress(ValueError, RecursionError):
            cell = json.loads(cell)
    items = cell if isinstance(cell, LISTS) else [cell]
    if not any(isinstance(item, (Mapping, *LISTS)) for item in items):
        return cell
    found, known = [], False
    for item in filter(lambda item: isinstance(item, Mapping), items):
        value = item["value"] if isinstance(item.get("value"), Mapping) else item
        if value.keys() & {"choices", "taxonomy"}:
            paths = value["taxonomy"] if isinstance(value.get("taxonomy"), LISTS) else ()
            found += [*as_list(value.get("choices"), ""), *(PATH_JOINT.join(as_list(path, "")) for path in paths)]
            known = True
        elif item is cell and all(fold(as_text(mark)) in {*YES, *NO, ""} for mark in item.values()):
            return [name for name, mark in item.items() if fold(as_text(mark)) in YES]
    if not known:
        raise InputError(
            f"A label in {file or 'the table'} is {str(cell)[:80]}, which looks like spans or scores. "
            "Give each document's classes by name."
        )
    return found


def marks_in(cell: Any) -> list[bool]:
    """The marks of a one-hot row, in a list or as text. Any other cell has none."""
    words = re.split(r"[\s,;|]+", as_text(cell).lower().strip("[]() "))
    return [word in YES for word in words] if {*words} <= (YES | NO) - {"x", "y", "n", "yes", "no"} else []
