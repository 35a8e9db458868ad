"""Merge the log messages of many batches, so that each is shown once."""

import logging
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

logger = logging.getLogger("hetnet")
COUNT = re.compile(r"\d{1,3}(,\d{3})*")  # Counts are logged as f"{count:,}", whereas settings are logged as numbers.
SHARE = "%s of %s documents"


class Notice(NamedTuple):
    """A log record that can be sent from another machine."""

    level: int
    message: str
    values: tuple[Any, ...]


@contextmanager
def held_back() -> Iterator[list[Notice]]:
    """Collect what is logged, in place of showing it."""
    held: list[Notice] = []

    def hold(record: logging.LogRecord) -> bool:
        values = (value if isinstance(value, int | float) else str(value) for value in record.args or ())
        held.append(Notice(record.levelno, str(record.msg), tuple(values)))
        return False

    logger.filters.insert(0, hold)
    try:
        yield held
    finally:
        logger.removeFilter(hold)


class Notices:
    """Shows each message once: at the end with its counts summed or, if it has no counts, straight away."""

    def __init__(self) -> None:
        self.sums: dict[Notice, list[int]] = {}
        self.batches = 0

    def add(self, notices: Iterable[Notice]) -> None:
        """Add the messages of one batch."""
        self.batches += 1
        for level, message, values in notices:
            counts = [int(value.replace(",", "")) for value in values if _is_count(value)]
            kind = Notice(level, message, tuple(None if _is_count(value) else value for value in values))
            if not counts and kind not in self.sums:
                logger.log(level, message, *values)
            earlier = self.sums.get(kind, [0] * len(counts))
            self.sums[kind] = [sum(pair) for pair in zip(earlier, counts, strict=True)]

    def show(self, documents: int) -> None:
        """Log the sums. A share is of all the documents, also those of batches that had no such notice."""
        for (level, message, values), sums in self.sums.items():
            if self.batches > 1 and message.startswith(SHARE):
                sums = [sums[0], documents, *sums[2:]]
            if sums:
                counts = iter(sums)
                logger.log(level, message, *(f"{next(counts):,}" if value is None else value for value in values))


def _is_count(value: Any) -> bool:
    return isinstance(value, str) and bool(COUNT.fullmatch(value))
