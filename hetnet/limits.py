"""How large and deep input may be. The limits are far above real use, and keep a bad file out of memory."""

from pathlib import Path

from hetnet.errors import InputError

DOCUMENT = 100_000_000  # characters
DEPTH = 100  # levels of a taxonomy, and of the lists and objects in a cell
UNPACKED, RATIO = 500_000_000, 200  # bytes that any file may unpack to, and beyond them, times its own size
CELL = 8  # bytes that even an empty cell takes


def check_unpacked(path: Path, packed: int, unpacked: int) -> None:
    """Raise if that many bytes of the file unpack to far more than text ever does."""
    if unpacked > max(UNPACKED, RATIO * packed):
        raise InputError(
            f"{path} unpacks to over {UNPACKED // 10**6} MB and {RATIO} times its size, which real text doesn't. "
            "If it is sound, save the columns that you need as a plain CSV file."
        )


def check_depth(depth: int, what: str) -> None:
    """Raise if something is nested deeper than the limit."""
    if depth > DEPTH:
        raise InputError(f"{what} nested too deeply: over {DEPTH} levels. Flatten them.")
