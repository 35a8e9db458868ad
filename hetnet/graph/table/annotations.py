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
DOUBTFUL_ID = "(id)"  # either doccano's running numbers or the documents' ids
NAMES, MARKS, COLUMNS = "names", "one-hot rows", "a column for each class"

LABEL_COLUMNS = ("label", "labels", "accept", "cats")  # the last two are Prodigy's and spaCy's
LABEL_STUDIO = {"id", "annotation_id", "annotator", "created_at", "updated_at", "lead_time", "agreement", "last_action"}
JOINED = re.compile(r"[^#]*[^#\s](#[^#\s][^#]*)+")  # doccano's CSV writes two labels as a#b
YES, NO = {"1", "1.0", "1.", "true", "yes", "y", "x"}, {"0", "0.0", "0.", "false", "no", "n"}

# The columns of hetnet's outputs and of the annotation tools that say nothing about whether a label is right.
USUAL_COLUMN = re.compile(r"text|name|confidence|top|source|guess|data|options|config|meta|(input)?_.*|\(.*\)")
# Columns that judge the label, by their names, and the values with which they reject it.
REJECTION = r"(reject|ignore|skip|discard|incorrect|wrong|invalid|declined|denied|disagree|not (app|acc|cor|ok|v)).*"
VERDICTS = {
    r"answer|last action": r"reject(ed)?|ignore|skipped",
    r"was cancelled|((is|was|label) )*(reject(ed)?|incorrect|wrong|skip(ped)?|ignored?)": f"1|true|y|yes|x|{REJECTION}",
    r"((is|was|label) )*(accepted|approved|correct|verified)|verdict"
    r"|(review|label|annotation|approval) (status|result|decision)": f"0|false|n|no|{REJECTION}",
}
# A gold table is often the documents' own, where `verified` or `accepted` is data. So only these columns judge it.
GOLD_VERDICTS = {"answer", "last action", "was cancelled", "verdict"}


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
        widths.add(len(_marks(cell)))
        if 0 in widths:
            break
    form = MARKS if widths and min(widths) > 1 and (len(widths) == 1 or max(widths) > 2) else NAMES
    table = table.loc[:, [fold(name) != "label" for name in table.columns]]
    return table.assign(**{"label": pd.Series(cells, dtype=object), FILE: file, FORM: form})


def origins(table: pd.DataFrame) -> list[str]:
    """Where each row of a standardised table came from."""
    return [f"row {row} of {file or 'the table'}" for row, file in zip(table[ROW], table[FILE], strict=True)]


def answered(
    table: pd.DataFrame, taxonomy: Taxonomy | None, what: str, own: Collection[str] | None = None
) -> NDArray[Any]:
    """Read the label cells of a standardised table as class names. Rejected and skipped rows get None.

    Args:
        table: The result of `standardise`.
        taxonomy: The classes, if they are known.
        what: "examples" or "gold labels". Only the columns in `GOLD_VERDICTS` can reject a gold label.
        own: The documents' columns, which can't reject a label. If they are given, any other column is reported.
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
    out = _rejected(table, taxonomy, what, own)
    cells[out], empty[out] = None, False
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


def _marks(cell: Any) -> list[bool]:
    """The marks of a one-hot row, in a list or as text. Any other cell has none."""
    words = re.split(r"[\s,;|]+", as_text(cell).lower().strip("[]() "))
    return [word in YES for word in words] if {*words} <= (YES | NO) - {"x", "y", "n", "yes", "no"} else []


def _from_marks(table: pd.DataFrame, taxonomy: Taxonomy | None, what: str) -> Iterator[list[str] | None]:
    if taxonomy is None:
        raise refuse_form(table, what)
    leaves, given = [taxonomy.ids[leaf] for leaf in taxonomy.leaves], [c.id for c in taxonomy.labels if c != NONE]
    orders = {len(ids): ids for ids in (given, [id for id in leaves if id != NONE.id], leaves)}
    listed = [as_list(cell, ";|, ") for cell in table["label"]]
    repeats = any(len(ids) < len(_marks(cell)) for ids, cell in zip(listed, table["label"], strict=True))
    if not repeats and all(id in taxonomy for ids in listed for id in ids):  # The classes have the ids 0 and 1.
        if 2 in orders and not any(";" in as_text(cell) for cell in table["label"]):
            raise SupervisionError(
                f"The {what} have labels such as [0, 1], which could be the ids of two classes or {MARKS}. "
                "Write '0; 1' for both classes, and just its id for one."
            )
        yield from (ids or None for ids in listed)
        return
    for row, cell in enumerate(table["label"]):
        if (marks := _marks(cell)) and len(marks) not in orders:
            raise SupervisionError(
                f"The {what} are {MARKS}, and {origins(table)[row]} has {len(marks)} marks for {len(leaves)} classes. "
                "Give one class for each mark, in their order."
            )
        yield [id for id, mark in zip(orders[len(marks)], marks, strict=True) if mark] if marks else None


def _class_columns(table: pd.DataFrame, taxonomy: Taxonomy | None) -> dict[str, str]:
    """The columns that are named after a class, and their classes."""
    names = {name: re.sub("^(label|class|is)_", "", str(name)) for name in table.columns.drop("label")}
    return {name: c for name, bare in names.items() for c in (bare, str(name)) if taxonomy and c in taxonomy}


def _from_columns(table: pd.DataFrame, taxonomy: Taxonomy | None, what: str) -> Iterator[list[str] | None]:
    names = _class_columns(table, taxonomy)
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


def _rejected(table: pd.DataFrame, taxonomy: Taxonomy | None, what: str, own: Collection[str] | None) -> NDArray[Any]:
    """Mark the rows that a known column rejects, and report the columns that aren't read."""
    classes = _class_columns(table, taxonomy) if COLUMNS in table[FORM].to_numpy() else {}
    read = {*LABEL_COLUMNS, *LABEL_STUDIO - {"last_action"}, *map(fold, [*classes, *(own or ())])}
    rejected, unread = np.zeros(len(table), bool), []
    for name, column in table.items():
        words = re.sub(r"[\W_]+", " ", fold(name)).strip()
        against = next((values for names, values in VERDICTS.items() if re.fullmatch(names, words)), None)
        if what == "gold labels" and words not in GOLD_VERDICTS:
            against = None
        if fold(name) in read or USUAL_COLUMN.fullmatch(fold(name)) or not (against or classes or own is not None):
            continue
        values = pd.Series([value[:40].lower().removesuffix(".0") for value in as_texts(column)], dtype=object)
        if against and (out := values.str.fullmatch(against).to_numpy(bool)).any():
            rejected |= out
            logger.warning(
                "The column %r marks %s of the %s as rejected or skipped, so they are left out. The first is %s.",
                name, f"{out.sum():,}", what, origins(table[out][:1])[0],
            )  # fmt: skip
        elif not against and own is not None and (out := values.str.contains(r"\breject").to_numpy(bool)).any():
            raise SupervisionError(
                f"The column {name!r} says {values[out].iat[0]!r} in {origins(table[out][:1])[0]}. If that rejects "
                "the label, remove such rows or rename the column to 'verdict'. If it doesn't, remove the column."
            )
        elif not against and any(values) and (own is not None or {*values} <= {*YES, *NO, ""}):
            unread.append(name)
    if unread:
        logger.warning(
            "These columns of the %s aren't read: %s. If one marks rows that shouldn't count, filter those out. "
            "If one holds labels, rename it to 'label' or, for marks of 1 and 0, to its class.", what, listing(unread),
        )  # fmt: skip
    return rejected
