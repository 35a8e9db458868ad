"""Dates as users have them, and the periods that they fall in."""

import datetime as dt
import re
from contextlib import suppress
from typing import Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from hetnet.errors import InputError
from hetnet.graph.table.cells import as_texts

type Period = Literal["day", "week", "month", "quarter", "year"]

PERIODS = {"day": "D", "week": "W-SUN", "month": "M", "quarter": "Q", "year": "Y"}
MOST_PERIODS, USUAL_PERIODS = 10_000, 45  # The default period is the shortest of which there are at most the second.
YEARS = (1000, 2999)
TIME = r"(?i:,?(\bat |T|\b)\d{1,2}:\d\d(:\d\d([.,]\d+)?)?(\s*[AP]\.?M\.?)?)\s*([A-Z]{1,5}\b)?\s*([-+]\d\d?(:?\d\d)?)?"
YEAR_FIRST = re.compile(r"(\d{4})(?:[-/.年] ?(\d\d?)(?:[-/.月] ?(\d\d?))?)?[月日.]?|(\d{4})(\d\d)(\d\d)")
YEAR_LAST = re.compile(r"(\d\d?)([-/.]) ?(\d\d?)\2 ?(\d{4}|\d\d)")
NAMED_MONTH = re.compile(r".*[A-Za-z]{3}.*\b\d{4}\b.*|\d\d?[- ][A-Za-z]{3,9}[- ]\d\d|[A-Za-z]{3,9} \d\d?, \d\d")
SERIAL_DAYS, SERIAL_START = (10_000, 80_000), np.datetime64("1899-12-30")  # a spreadsheet's numbers for 1927 to 2119
LEAST_SECONDS, MOST_SECONDS = 1e8, 5e9  # Unix times from 1973 to 2128


def read_dates(cells: pd.Series, column: str, day_first: bool | None) -> pd.DatetimeIndex:
    """Each cell's day as it is written, in whatever time zone. A cell without any digit is missing."""
    if cells.dtype.kind == "M":
        return pd.DatetimeIndex(cells).tz_localize(None).normalize()
    written = pd.Series(as_texts(cells), dtype="str")
    days = _from_numbers(pd.to_numeric(written, errors="coerce").to_numpy(float))
    # Without their times, the texts have few distinct values.
    rest = written.where(np.isnat(days) & written.str.contains(r"\d"))
    code, texts = pd.factorize(rest.str.replace(TIME, " ", regex=True).str.strip())
    day_first = _is_day_first(list(texts), column) if day_first is None else day_first
    found = [_from_text(text, day_first) for text in texts]
    if None in found:
        row = int((code == found.index(None)).argmax())
        raise InputError(
            f"The column {column!r} has {written[row][:40]!r} in document {row + 1}, which isn't a date. "
            "Write it like 2025-03-31, or leave it blank."
        )
    days[code >= 0] = np.array(found, days.dtype)[code[code >= 0]]
    if np.isnat(days).all():
        raise InputError(f"The column {column!r} has no dates. To compare its values, give it as --by.")
    return pd.DatetimeIndex(days)


def periods_of(days: pd.DatetimeIndex, every: Period | None) -> tuple[Period, pd.PeriodIndex, NDArray[np.intp]]:
    """The kind of period, all periods from the first date to the last, and each date's place among them or -1."""
    known = days.dropna()

    def all_of(every: str) -> pd.PeriodIndex:
        return pd.period_range(known.min(), known.max(), freq=PERIODS[every])

    if every is None:  # Dates that name only a month or a year were read as its first day.
        kinds: list[Period] = ["day", "week", "month", "quarter", "year"]
        kinds = kinds[4 if known.is_year_start.all() else 2 if known.is_month_start.all() else 0 :]
        every = next((kind for kind in kinds if len(all_of(kind)) <= USUAL_PERIODS), "year")
    if len(periods := all_of(every)) > MOST_PERIODS:
        raise InputError(
            f"The dates run from {known.min():%Y-%m-%d} to {known.max():%Y-%m-%d}, which is {len(periods):,} {every}s. "
            "Choose a longer period (--every), or blank any date that is only a placeholder."
        )
    return every, periods, periods.get_indexer(days.to_period(PERIODS[every]))


def _from_numbers(numbers: NDArray[np.float64]) -> NDArray[np.datetime64]:
    """Read a spreadsheet's serial numbers, and Unix times in seconds or in any thousandth of them."""
    days = np.full(len(numbers), "NaT", "datetime64[D]")
    serial = (numbers >= SERIAL_DAYS[0]) & (numbers < SERIAL_DAYS[1])
    days[serial] = SERIAL_START + numbers[serial].astype(int)
    for unit in (1, 1e3, 1e6, 1e9):
        unix = (numbers >= LEAST_SECONDS * unit) & (numbers < MOST_SECONDS * unit)
        days[unix] = (numbers[unix] / unit // 86_400).astype(int)
    return days


def _is_day_first(texts: list[str], column: str) -> bool:
    """Tell the order of dates such as 03/04/2025 from those that can be read in only one way."""
    dates = [found for text in texts if (found := YEAR_LAST.fullmatch(text))]
    day_first, month_first = (next((date[0] for date in dates if int(date[part]) > 12), None) for part in (1, 3))
    if day_first and month_first:
        raise InputError(
            f"The column {column!r} has the day first in {day_first!r}, and the month first in {month_first!r}. "
            "Write all its dates in one way."
        )
    unclear = [date[0] for date in dates if date[2] != "." and int(date[1]) != int(date[3])]  # Dots follow the day.
    if unclear and not (day_first or month_first):
        raise InputError(
            f"The dates in the column {column!r}, such as {unclear[0]!r}, may have the day or the month first. "
            "Say which, with --day-first or --month-first (day_first= in Python)."
        )
    return not month_first


def _from_text(text: str, day_first: bool) -> dt.date | None:
    found = None
    with suppress(ValueError, OverflowError):
        if date := YEAR_FIRST.fullmatch(text):
            year, month, day, *_ = *map(int, filter(None, date.groups())), 1, 1
            found = dt.date(year, month, day)
        elif date := YEAR_LAST.fullmatch(text):
            form = ("%d %m " if day_first else "%m %d ") + ("%Y" if len(date[4]) == 4 else "%y")
            found = dt.datetime.strptime(" ".join(date.group(1, 3, 4)), form).date()
        elif NAMED_MONTH.fullmatch(text):
            found = pd.Timestamp(text).date()
    return found if found and YEARS[0] <= found.year <= YEARS[1] else None
