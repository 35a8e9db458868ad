"""How large and deep input may be. The limits are far above real use, and keep a bad file out of memory."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

import psutil

from hetnet.errors import InputError

MAX_CHARS = 100_000_000  # in one document
MAX_DEPTH = 100  # of a taxonomy, and of the lists and objects in a cell
MAX_BYTES, MAX_RATIO = 500_000_000, 200  # A file may unpack to this many bytes, or else to this many times its size.
CELL_BYTES, OBJECT_BYTES, ROW_BYTES = 8, 64, 100  # the memory of an empty cell, a parsed value and a row's overhead
PARSER_COPIES = 3  # how often unpacked Parquet or XML is in memory while it is parsed
BATCH_BYTES = 200_000_000  # A batch of very large rows ends once it takes this much memory.
CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def check_unpacked(path: Path, packed: int, unpacked: int) -> None:
    """Raise if `packed` bytes of a file unpack to far more than real text does."""
    if unpacked > max(MAX_BYTES, MAX_RATIO * packed):
        raise InputError(
            f"{path} unpacks to over {MAX_BYTES // 10**6} MB and {MAX_RATIO} times its size, which real text doesn't. "
            "If it is sound, save the columns that you need as a plain CSV file."
        )


def check_held(path: Path, packed: int, held: int) -> None:
    """Raise if what is held in memory at once is out of proportion to the file, or leaves no room to work on it."""
    check_unpacked(path, packed, held)
    if held > MAX_BYTES and 2 * held > (memory := total_memory()):
        raise InputError(
            f"{path} needs over half of the {memory / 1e9:.1f} GB of memory that this process may use. "
            "Fit on a part of it (--sample), from CSV, JSON Lines or Parquet, which are read in batches."
        )


def total_memory() -> int:
    """The bytes of memory that the machine has, or that its container or `ulimit -v` allows."""
    limits = [psutil.virtual_memory().total]
    for path in CONTAINER_LIMITS:
        with suppress(OSError, ValueError):
            limits.append(int(Path(path).read_text()))
    if hasattr(psutil, "RLIMIT_AS"):
        limits.append(psutil.Process().rlimit(psutil.RLIMIT_AS)[0])
    return min(limit for limit in limits if limit > 0)


class Meter:
    """Estimates the memory that a file's text will take once it is parsed, so that it can be refused before that.

    Each of the characters in `marks` begins a new value, as a comma does in CSV.
    """

    def __init__(self, path: Path, marks: str) -> None:
        self.path, self.marks, self.held = path, marks, 0

    def add(self, text: str) -> str:
        """Count a piece of text, and return it."""
        self.held += 2 * sys.getsizeof(text) + OBJECT_BYTES * sum(map(text.count, self.marks))
        check_held(self.path, self.path.stat().st_size, self.held)
        return text

    def batches[Item](self, items: Iterable[Item], size: int) -> Iterator[list[Item]]:
        """The items that are parsed from the counted text, up to `size` at a time. The count restarts after each."""
        batch: list[Item] = []
        for item in items:
            batch.append(item)
            if len(batch) >= size or self.held > BATCH_BYTES:
                yield batch
                batch, self.held = [], 0
        if batch:
            yield batch


def check_depth(depth: int, what: str) -> None:
    """Raise if something is nested deeper than the limit."""
    if depth > MAX_DEPTH:
        raise InputError(f"{what} nested too deeply: over {MAX_DEPTH} levels. Flatten them.")
