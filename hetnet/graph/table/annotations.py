"""Tables of labelled documents as annotation tools export them, and what their label cells mean."""

import json
import logging
import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from hetnet.errors import InputError, SupervisionError, listing
from hetnet.graph.table.cells import LISTS, as_list, as_text, as_texts, column_names, find_column, fold, holds
from hetnet.graph.taxonomy import NONE, PATH_JOINT, Taxonomy

logger = logging.getLogger("hetnet")

# The columns that `standardise` adds: a row's file, its number there, and how its label is written.
FILE, ROW, FORM = "(file)", "(row)", "(form)"
NAMES, MARKS, COLUMNS = "names", "one-hot rows", "a column for each class"

LABEL_COLUMNS = ("label", "labels", "accept", "cats")  # the last two are Prodigy's and spaCy's
LABEL_STUDIO = {"id", "annotation_id", "annotator", "created_at", "updated_at", "lead_time", "agreement"}
JOINED = re.compile(r"[^#]*[^#\s](#[^#\s][^#]*)+")  # doccano's CSV writes two labels as a#b
YES, NO = {"1", "1.0", "1.", "true", "yes", "y", "x"}, {"0", "0.0", "0.", "false", "no", "n"}

REJECTED = {"reject", "rejected", "incorrect", "wrong", "invalid", "declined", "denied", "disagree", "bad"}
SKIPPED = {"ignore", "ignored", "skip", "skipped", "discard", "discarded", "exclude", "excluded", "cancelled"}
ACCEPTED = {"accept", "accepted", "approve", "approved", "correct", "valid", "agree", "ok", "keep", "include"}
VERDICT_COLUMN = re.compile(r"\b(answer|status|verdict|decision|review|judge?ment|feedback|check|qa)\b")


def label_cells(table: pd.DataFrame, what: str) -> pd.Series:
    """The `label` or `labels` column of a table."""
    for name in ("label", "labels"):
        if (column := find_column(table, name)) is not None:
            return column
    raise InputError(
        f"The {what} need a column 'label' or 'labels'; they have {listing(column_names(table)) or 'no columns'}."
    )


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
        table = table.assign(label=_control(table, file)).drop(columns="id", errors="ignore")
    elif "data" in names and "text" not in names and not holds(table[names["data"]], Mapping):
        table = table.assign(text=table[names["data"]])  # as older releases of doccano name it
    if {"id", "text", "label", "Comments"} <= {*table.columns} and all(map(str.isdecimal, as_texts(table["id"]))):
        table = table.drop(columns="id")  # doccano, like Label Studio, numbers the rows in its own way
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
        widths.add(len(_marks(cell)))
        if 0 in widths:
            break
    form = MARKS if widths and min(widths) > 1 and (len(widths) == 1 or max(widths) > 2) else NAMES
    table = table.loc[:, [fold(name) != "label" for name in table.columns]]
    return table.assign(**{"label": pd.Series(cells, dtype=object), FILE: file, FORM: form})


def origins(table: pd.DataFrame) -> list[str]:
    """Where each row of a standardised table came from."""
    return [f"row {row} of {file or 'the table'}" for row, file in zip(table[ROW], table[FILE], strict=True)]


def answered(table: pd.DataFrame, taxonomy: Taxonomy | None, what: str, own: Collection[str] = ()) -> NDArray[Any]:
    """Read the label cells of a standardised table as class names. Rejected and skipped rows get None.

    Args:
        table: The result of `standardise`.
        taxonomy: The classes, if they are known.
        what: "examples" or "gold labels", for messages.
        own: The columns that describe the documents, and so can't reject a label.
    """
    cells = table["label"].to_numpy(object, copy=True)
    for form, read in ((MARKS, _from_marks), (COLUMNS, _from_columns)):
        for _, part in table[table[FORM] == form].groupby(FILE, sort=False):
            cells[part.index] = np.fromiter(read(part, taxonomy, what), object, len(part))
    empty = np.zeros(len(cells), bool)
    for row, cell in enumerate(cells):
        if not isinstance(cell, str):
            empty[row] = isinstance(cell, LISTS) and not len(cell)
        elif "#" in cell and taxonomy is not None and JOINED.fullmatch(cell) and cell not in taxonomy:
            cells[row] = cell.split("#") if all(part in taxonomy for part in cell.split("#")) else cell
        else:
            empty[row] = cell.strip() == "[]"
    for name, column in table.items():
        if fold(name) not in {*LABEL_COLUMNS, "id", "text", FILE, ROW, FORM, *map(fold, own)}:
            is_class = taxonomy is not None and name in taxonomy and COLUMNS in table[FORM].to_numpy()
            if not is_class and (out := _ruled_out(str(name), column)).any():
                cells[out], empty[out] = None, False
                logger.warning(
                    "The column %r marks %s of the %s as rejected or skipped, so they are left out. The first is %s.",
                    name, f"{out.sum():,}", what, origins(table[out][:1])[0],
                )  # fmt: skip
    if empty.any():
        none = next((c.id for c in (taxonomy.labels if taxonomy else ()) if c.catch_all and not c.parents), None)
        cells[empty] = none
        fate = f"count as {none!r}" if none else "are left out. With --allow-none they count as 'none'"
        level = logging.INFO if none else logging.WARNING
        logger.log(level, "%s of the %s have an empty list of labels, and %s.", f"{empty.sum():,}", what, fate)
    return cells


def refuse_form(table: pd.DataFrame, what: str) -> SupervisionError:
    """The error for rows whose labels can't be read without the classes, or at all."""
    where = f"The {what}" + f" in {table[FILE].iat[0]}" * bool(table[FILE].iat[0])
    if table[FORM].iat[0] == MARKS:
        return SupervisionError(f"{where} are {MARKS}. Give the classes in the order of the marks (--labels).")
    columns = column_names(table.drop(columns=["label", FILE, ROW, FORM]).dropna(axis=1, how="all"))
    return SupervisionError(
        f"{where} need a column 'label' or 'labels'; they have {listing(columns) or 'no columns'}. "
        f"Rename the one with the labels or, if there is {COLUMNS}, give the classes by those names (--labels)."
    )


def _annotations(task: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
    """Yield a row for each annotation of a task in Label Studio's JSON, ignoring its model's predictions."""
    data = task["data"] if isinstance(task["data"], Mapping) else {}
    given = task["annotations"] if isinstance(task["annotations"], LISTS) else ()
    for one in [one for one in given if isinstance(one, Mapping)] or [{}]:
        yield {**data, "label": one.get("result"), "was_cancelled": one.get("was_cancelled"), ROW: task[ROW]}


def _control(table: pd.DataFrame, file: str) -> pd.Series:
    """The labels in Label Studio's flat exports, whose column is named after the project's control."""
    others = [str(name) for name in table.columns if fold(name) not in {*LABEL_STUDIO, "text", ROW}]
    chosen = [name for name in others if fold(name) in ("label", "labels")] or others
    if len(chosen) != 1:
        raise InputError(
            f"{file or 'The table'} is an export of Label Studio, whose labels could be in any of {listing(others)}. "
            "Rename that column to 'label', or export the project as JSON."
        )
    return table[chosen[0]]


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


def _marks(cell: Any) -> list[bool]:
    """The marks of a one-hot row, in a list or as text. Any other cell has none."""
    words = re.split(r"[\s,;|]+", as_text(cell).lower().strip("[]() "))
    return [word in YES for word in words] if {*words} <= (YES | NO) - {"x", "y", "n", "yes", "no"} else []


def _from_marks(table: pd.DataFrame, taxonomy: Taxonomy | None, what: str) -> Iterator[list[str] | None]:
    if taxonomy is None:
        raise refuse_form(table, what)
    leaves, given = [taxonomy.ids[leaf] for leaf in taxonomy.leaves], [c.id for c in taxonomy.labels if c != NONE]
    orders = {len(ids): ids for ids in (given, [id for id in leaves if id != NONE.id], leaves)}
    for row, cell in enumerate(table["label"]):
        if (marks := _marks(cell)) and len(marks) not in orders:
            raise SupervisionError(
                f"The {what} are {MARKS}, and {origins(table)[row]} has {len(marks)} marks for {len(leaves)} classes. "
                "Give one class for each mark, in their order."
            )
        yield [id for id, mark in zip(orders[len(marks)], marks, strict=True) if mark] if marks else None


def _from_columns(table: pd.DataFrame, taxonomy: Taxonomy | None, what: str) -> Iterator[list[str] | None]:
    names = {name: re.sub("^(label|class|is)_", "", str(name)) for name in table.columns.drop("label")}
    names = {name: c for name, bare in names.items() for c in (bare, str(name)) if taxonomy and c in taxonomy}
    if taxonomy is None or not names:
        raise refuse_form(table, what)
    covered = {taxonomy.index(name) for name in names.values()}
    if lacking := [taxonomy.ids[c] for c in taxonomy.leaves if c not in covered and not taxonomy.labels[c].catch_all]:
        logger.warning("The %s have %s, except for %s.", what, COLUMNS, listing(lacking))
    for row, cells in enumerate(table[list(names)].to_numpy(object)):
        marks = [fold(as_text(cell)) for cell in cells]
        if odd := {*marks} - {*YES, *NO, ""}:
            raise SupervisionError(
                f"The {what} have {COLUMNS}, and {origins(table)[row]} has the mark {min(odd)[:40]!r}. Write 1 or 0."
            )
        yield [name for name, mark in zip(names.values(), marks, strict=True) if mark in YES] if any(marks) else None


def _ruled_out(name: str, cells: pd.Series) -> NDArray[np.bool_]:
    """Mark the rows that a column rejects: `answer` is "reject", `is_correct` false or `was_cancelled` true."""
    if holds(cells, (Mapping, *LISTS)):
        return np.zeros(len(cells), bool)
    code, distinct = pd.factorize(as_texts(cells))
    values, words = [value[:20].lower() for value in distinct], re.sub(r"[\W_]+", " ", fold(name))
    subject, against = re.sub(r"\b(is|was|label|example)\b", "", words).strip(), REJECTED | SKIPPED
    if subject in against:
        against = YES | against
    elif subject in ACCEPTED:
        against = NO | against
    elif not VERDICT_COLUMN.search(words) and not {*values} <= {*against, *ACCEPTED, "pending", ""}:
        against = set()
    return np.array([value in against for value in values], bool)[code]
