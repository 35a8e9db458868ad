"""What the label cells of examples or gold labels mean: class names, one-hot marks, or a label that was rejected."""

import logging
import re
from collections.abc import Collection, Iterator
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from hetnet.errors import InputError, SupervisionError, listing
from hetnet.graph.table.annotations import (
    COLUMNS,
    FILE,
    FORM,
    LABEL_COLUMNS,
    LABEL_STUDIO,
    MARKS,
    NO,
    ROW,
    SOURCE,
    YES,
    marks_in,
    origins,
)
from hetnet.graph.table.cells import LISTS, as_list, as_text, as_texts, column_names, find_column, fold
from hetnet.graph.taxonomy import NONE, Taxonomy

logger = logging.getLogger("hetnet")
JOINED = re.compile(r"[^#]*[^#\s](#[^#\s][^#]*)+")  # doccano's CSV writes two labels as a#b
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
    columns = column_names(
        table.drop(columns=["label", FILE, ROW, FORM, SOURCE], errors="ignore").dropna(axis=1, how="all")
    )
    return SupervisionError(
        f"{where} need a column 'label' or 'labels'; they have {listing(columns) or 'no columns'}. "
        f"Rename the one with the labels or, if there is {COLUMNS}, give the classes by those names (--labels)."
    )


def _from_marks(table: pd.DataFrame, taxonomy: Taxonomy | None, what: str) -> Iterator[list[str] | None]:
    if taxonomy is None:
        raise refuse_form(table, what)
    leaves, given = [taxonomy.ids[leaf] for leaf in taxonomy.leaves], [c.id for c in taxonomy.labels if c != NONE]
    orders = {len(ids): ids for ids in (given, [id for id in leaves if id != NONE.id], leaves)}
    listed = [as_list(cell, ";|, ") for cell in table["label"]]
    repeats = any(len(ids) < len(marks_in(cell)) for ids, cell in zip(listed, table["label"], strict=True))
    if not repeats and all(id in taxonomy for ids in listed for id in ids):  # The classes have the ids 0 and 1.
        if 2 in orders and not any(";" in as_text(cell) for cell in table["label"]):
            raise SupervisionError(
                f"The {what} have labels such as [0, 1], which could be the ids of two classes or {MARKS}. "
                "Write '0; 1' for both classes, and just its id for one."
            )
        yield from (ids or None for ids in listed)
        return
    for row, cell in enumerate(table["label"]):
        if (marks := marks_in(cell)) and len(marks) not in orders:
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


def verdicts(table: pd.DataFrame, own: Collection[str]) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    """Mark the rows that `answered` leaves out, and those of them that say that their label is wrong."""
    out, wrong = np.zeros((2, len(table)), bool)
    for name, column in table.items():
        words, against = _verdict(name)
        if against and fold(name) not in map(fold, own) and not USUAL_COLUMN.fullmatch(fold(name)):
            values = _verdict_values(column)
            out |= (found := values.str.fullmatch(against).to_numpy(bool))
            wrong |= found & ~(words + " " + values).str.contains("skip|ignore|cancelled").to_numpy(bool)
    return out, wrong


def _verdict(name: object) -> tuple[str, str | None]:
    """A column's name as words and, if it judges the label, the pattern of the values that reject it."""
    words = re.sub(r"[\W_]+", " ", fold(name)).strip()
    return words, next((values for names, values in VERDICTS.items() if re.fullmatch(names, words)), None)


def _verdict_values(column: pd.Series) -> pd.Series:
    return pd.Series([value[:40].lower().removesuffix(".0") for value in as_texts(column)], dtype=object)


def _rejected(table: pd.DataFrame, taxonomy: Taxonomy | None, what: str, own: Collection[str] | None) -> NDArray[Any]:
    """Mark the rows that a known column rejects, and report the columns that aren't read."""
    classes = _class_columns(table, taxonomy) if COLUMNS in table[FORM].to_numpy() else {}
    read = {*LABEL_COLUMNS, *LABEL_STUDIO - {"last_action"}, *map(fold, [*classes, *(own or ())])}
    rejected, unread = np.zeros(len(table), bool), []
    for name, column in table.items():
        words, against = _verdict(name)
        if what == "gold labels" and words not in GOLD_VERDICTS:
            against = None
        if fold(name) in read or USUAL_COLUMN.fullmatch(fold(name)) or not (against or classes or own is not None):
            continue
        values = _verdict_values(column)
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
