"""A metadata column: how its cells split into values, whether they are binned, and its role."""

import logging
import re
import shlex
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain, pairwise
from typing import Literal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from pandas.tseries.api import guess_datetime_format

from hetnet.errors import InputError
from hetnet.graph.table.cells import LISTS, are, as_list, as_text, as_texts, holds

logger = logging.getLogger("hetnet")

Role = Literal["global", "local"]

MAX_CATEGORIES = 50  # numbers and dates with more distinct values than this are binned
BINS = 16
NUMBER = r"[-+]?(?:(?:0|[1-9]\d*)(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?"
COMMA_NUMBER = re.compile(r"[-+]?\d+((,\d{3})+(\.\d+)?|,\d+)")  # 1,250,000 or 2,5
COMPOUND_ID = re.compile(r"[A-Za-z][\w.-]*\|[^\s|]*[\d@][^\s|]*")  # auth0|123
INITIALS = re.compile(r"(\w\.[ -]?)+|\w")
LIST = re.compile(r"""[\[{].*['",]|\('""")  # not [deleted]
CODE = re.compile(r"[#@]\w+|[a-z]+([.-][A-Za-z]+)+")
TWITTER_DATE = "%a %b %d %H:%M:%S %z %Y"  # which pandas doesn't guess
ID_NAME = re.compile(r"(?i:(^|[\W_])id(_str)?s?|user|author|owner|product|item|code|zip)$|[a-z]I[dD]$")


@dataclass(frozen=True)
class Values:
    """Row `row[i]` has the value `names[code[i]]`; the pairs are distinct and sorted."""

    row: NDArray[np.int64]
    code: NDArray[np.int64]
    names: NDArray[np.object_]

    @property
    def several(self) -> bool:
        """Whether any row has more than one value."""
        return bool((np.diff(self.row) == 0).any())

    def renamed(self, names: NDArray[np.object_]) -> "Values":
        """Give each value a new name: equal names merge, and "" drops the value."""
        coded = pa.array(names, pa.large_string(), mask=names == "").dictionary_encode()
        order = pc.sort_indices(coded.dictionary).to_numpy()
        rank, distinct = np.full(len(order) + 1, -1), coded.dictionary.to_numpy(zero_copy_only=False)[order]
        rank[order] = np.arange(len(order))
        code, size = rank[coded.indices.fill_null(-1).to_numpy()][self.code], max(len(distinct), 1)
        pairs = np.sort((self.row * size + code)[code >= 0])
        pairs = pairs[np.diff(pairs, prepend=-1) > 0]
        return Values(pairs // size, pairs % size, distinct)


@dataclass(frozen=True)
class Column:
    """How a metadata column is read. This is decided once and saved, so that new rows are read alike."""

    name: str
    node_type: str
    role: Role = "global"
    # A cell is split at the first of these that it holds. The empty tuple keeps even the text of a list whole.
    separators: str | tuple[str, ...] = ";|"
    bins: tuple[float, ...] = ()  # the cuts between bins; for dates, in seconds since 1970
    date_format: str | None = None

    def values(self, cells: pd.Series) -> Values:
        """Split the cells, and bin the values if the column is binned."""
        values = split(cells, self.separators)
        if not self.bins:
            return values
        numbers = _to_numbers(values.names, self.date_format)
        names = self.bin_names()[np.searchsorted(self.bins, numbers, side="right")]
        return values.renamed(np.where(np.isnan(numbers), values.names, names))

    def bin_names(self) -> NDArray[np.object_]:
        """The names of the bins, in ascending order."""
        cuts = [as_text(pd.Timestamp(cut, unit="s") if self.date_format else cut) for cut in self.bins]
        between = [f"{low} to {high}" for low, high in pairwise(cuts)]
        return np.array([f"below {cuts[0]}", *between, f"from {cuts[-1]}"], dtype=object)


def check_digits(ids: pd.Series) -> None:
    """Raise if ids are floats too large to have kept their digits."""
    cells = () if ids.dtype.kind in "iu" or pd.api.types.infer_dtype(ids) == "string" else ids.to_numpy(dtype=object)
    rounded = next((cell for cell in cells if isinstance(cell, float) and abs(cell) >= 2**53), None)
    if rounded is not None:
        raise InputError(f"The id {rounded!r} was stored as a float and has lost digits. Store ids as text.")


def infer_column(
    name: str, node_type: str, cells: pd.Series, role: Role | None = None, stated: tuple[str, ...] | None = None
) -> Column:
    """Decide how to read a column, unless its separators are stated. It is global unless a row has several values."""
    separators, values = _infer_separators(name, cells) if stated is None else (stated, split(cells, stated))
    column = Column(name, node_type, role or ("local" if values.several else "global"), separators)
    if len(values.names) <= MAX_CATEGORIES or values.several or role == "global":
        return column
    return _binned(column, values)


def _infer_separators(name: str, cells: pd.Series) -> tuple[str, Values]:
    """`;` always separates values, `|` and `,` do if the parts look like list items, and spaces do between codes."""
    separators, values = ";", split(cells, ";")
    if _holds_lists(cells):
        return ";" + "".join(mark for mark in "|," if not any(mark in value for value in values.names)), values
    used = ";" if values.several else ""
    for mark in "|, ":
        example = next((value for value in values.names if mark in value), None)
        if example is None:
            separators += mark if values.several and mark != " " else ""  # new documents may write lists that way
        elif _are_codes(values) if mark == " " else _are_lists(values, mark):
            separators, used = separators + mark, used + mark
            values = split(cells, separators)
        elif mark != " " and not used:
            option = shlex.quote(f"{name}={mark}")
            logger.info("The column %r keeps %r as one value. To split it: --separator %s", name, example[:60], option)
    if used:
        marks, option = " and ".join(map(repr, used)), shlex.quote(f"{name}=none")
        logger.info("The column %r is split at %s. To keep its values whole: --separator %s", name, marks, option)
    return separators, values


def split(cells: pd.Series, separators: Sequence[str]) -> Values:
    """Split cells into (row, value) pairs. For speed, only distinct cells that may hold a list are parsed."""
    cells = cells.astype(object) if isinstance(cells.dtype, pd.ArrowDtype) else cells
    in_list, lists = np.zeros(len(cells), bool), []
    if holds(cells, LISTS):
        in_list = are(cells.to_numpy(), (np.ndarray, *LISTS))
        lists = cells.to_numpy()[in_list].tolist()
    code, distinct = _distinct(cells[~in_list] if lists else cells)
    names, marks = as_texts(distinct), re.compile("|".join([r"^[\[({]", *map(re.escape, separators)]))
    parsable = enumerate(names if separators else ())
    several = [at for at, name in parsable if marks.search(name) and isinstance(distinct[at], str)]
    parsed = [as_list(distinct[at], separators) for at in several]
    # Each distinct cell's values stand together in `names`: one in the cell's own place, several at the end.
    first, count = np.arange(len(names)), np.ones(len(names), np.int64)
    count[several] = list(map(len, parsed))
    first[several] = len(names) + count[several].cumsum() - count[several]
    names[several] = ""
    names, count = np.concatenate([names, np.fromiter(chain.from_iterable(parsed), object)]), count[code]
    code = np.repeat(first[code] - (count.cumsum() - count), count) + np.arange(count.sum())
    row = np.repeat(np.flatnonzero(~in_list), count)
    if lists:  # their items may be lists too: ["Doe", "J."]
        items, distinct = _distinct(np.fromiter(chain.from_iterable(lists), object))
        row = np.concatenate([row, np.repeat(np.flatnonzero(in_list), np.fromiter(map(len, lists), np.int64))])
        code, names = np.concatenate([code, items + len(names)]), np.concatenate([names, as_texts(distinct)])
    return Values(row, code, names).renamed(names)


def _distinct(cells: pd.Series | NDArray[np.object_]) -> tuple[NDArray[np.int64], NDArray[np.object_]]:
    """Factorise the cells into codes and distinct values. A list or an object counts as its text."""
    if holds(cells, nested := (dict, *LISTS)):
        cells = np.fromiter((as_text(cell) if isinstance(cell, nested) else cell for cell in cells), object)
    code, distinct = pd.factorize(cells)
    return np.where(code < 0, len(distinct), code), np.append(distinct.astype(object), np.array([""], object))


def _holds_lists(cells: pd.Series) -> bool:
    return any(isinstance(cell, LISTS) or LIST.match(str(cell)) for cell in cells.dropna().iloc[:100])


def _are_lists(values: Values, mark: str) -> bool:
    """Whether `mark` separates the items of lists, and not the parts of `auth0|123`, `Smith, J.` or `1,250`."""
    marked = [name for name in values.names if mark in name]
    if all(map(COMMA_NUMBER.fullmatch, marked)):
        return False
    parts = [[part.strip() for part in name.split(mark)] for name in values.names]
    leading, later = {first for first, *_ in parts}, [part for _, *rest in parts for part in rest]
    if sum(part in leading and part != first for first, *rest in parts for part in rest) >= 0.2 * len(later):
        return True  # Items of lists occur in any place.
    if mark == "|":
        return sum(bool(COMPOUND_ID.fullmatch(name)) for name in marked) < 0.9 * len(marked)
    words, commas = [part for part in later if not INITIALS.fullmatch(part)], [name.count(mark) for name in marked]
    are_long = len(set(commas)) > 2 and sum(count > 2 for count in commas) >= 0.2 * len(commas)
    return sum(are_long or (word.islower() and " " not in word) for word in words) >= 0.8 * len(later)


def _are_codes(values: Values) -> bool:
    """Whether the values with a space in them are runs of codes or tags, such as `cs.CL hep-th` or `#ai #ml`."""
    parts = [part for name in values.names if " " in name for part in name.split()]
    return len(parts) > 0 and sum(bool(CODE.fullmatch(part)) for part in parts) >= 0.9 * len(parts)


def _binned(column: Column, values: Values) -> Column:
    """Cut quantities and dates at their quantiles; leave words and numeric ids as they are."""
    names = pd.Series(values.names, dtype="str")
    date_format = None
    if names.str.fullmatch(NUMBER).mean() < 0.95:
        date_format = _date_format(values.names)
        if date_format is None:
            return column
    elif names.str.isdecimal().all():
        recurring = (np.bincount(values.code)[values.code] > 2).mean()
        if ID_NAME.search(column.name) or recurring > 0.8 or names.str.match(r"0\d").any():
            return column
    numbers = _to_numbers(values.names, date_format)[values.code]
    cuts = np.unique(np.nanquantile(numbers, np.arange(1, BINS) / BINS, method="higher"))
    logger.info("The column %r is cut into %d ranges; make it global to keep its values.", column.name, len(cuts) + 1)
    return replace(column, bins=tuple(cuts.tolist()), date_format=date_format)


def _date_format(names: NDArray[np.object_]) -> str | None:
    middle = names[len(names) // 2]
    if not re.search(r"\d.*\D.*\d", middle):
        return None
    with warnings.catch_warnings(action="ignore"):  # pandas warns when it overrules `dayfirst`
        guesses = [guess_datetime_format(middle, dayfirst=dayfirst) for dayfirst in (False, True)]
    formats = filter(None, ["ISO8601", *guesses, TWITTER_DATE])
    return next((form for form in formats if np.isnan(_to_numbers(names, form)).mean() < 0.05), None)


def _to_numbers(names: NDArray[np.object_], date_format: str | None) -> NDArray[np.float64]:
    if date_format is None:
        numbers = np.asarray(pd.to_numeric(names, errors="coerce"), dtype=np.float64)
        return np.where(np.isfinite(numbers), numbers, np.nan)
    dates = pd.to_datetime(names, format=date_format, errors="coerce", utc=True)
    return np.floor((dates - pd.Timestamp(0, unit="s", tz="UTC")).total_seconds().to_numpy())
