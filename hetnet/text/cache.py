"""Encoder outputs on disk, addressed by the text's content, the model and the settings."""

import json
import logging
import os
import sqlite3
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import TypeVar

import xxhash

from hetnet.errors import InputError
from hetnet.folders import cache_folder

logger = logging.getLogger("hetnet")

KEYS_PER_QUERY = 10_000  # SQLite takes 32,766 parameters
SECONDS_PER_WRITE = 5  # an interrupted run loses no more work than this
DEFAULT_GIGABYTES = 10
GROWTH = 1 << 16  # bytes that a file may gain between two looks at the whole folder

Item = TypeVar("Item")


def cache_limit() -> float:
    """The bytes that the folder may hold, from `HETNET_CACHE_GB`."""
    value = os.environ.get("HETNET_CACHE_GB") or DEFAULT_GIGABYTES
    try:
        return float(value) * 1e9
    except ValueError:
        raise InputError(f"HETNET_CACHE_GB is {value!r}. Set it to a number of gigabytes.") from None


def cache_files(folder: Path) -> dict[Path, os.stat_result]:
    """The cache's own files in a folder, which may hold others too. Another run may be removing them."""
    found = {}
    for path in folder.glob("[0-9a-f]" * 32 + ".sqlite"):
        with suppress(FileNotFoundError):
            found[path] = path.stat()
    return found


def clear_cache() -> int:
    """Delete all cached encoder outputs, and nothing else. Returns the bytes that are freed."""
    files = cache_files(cache_folder())
    for path in files:
        try:
            path.unlink(missing_ok=True)
            path.with_suffix(".sqlite-journal").unlink(missing_ok=True)
        except OSError as error:
            raise InputError(f"Can't delete {path}: {error.strerror}. Check who owns it, or is using it.") from error
    return sum(stat.st_size for stat in files.values())


def content_key(text: str) -> bytes:
    """A 128-bit hash; the cache never holds the text itself."""
    return xxhash.xxh3_128_digest(text.encode())


class Cache:
    """One SQLite file for one model and its settings, which several runs can share.

    A cache that can't be read or written costs time and a warning, never the result. When the
    folder is full, the files that were used longest ago make room.
    """

    def __init__(self, settings: Mapping[str, object]) -> None:
        name = content_key(json.dumps(settings, sort_keys=True)).hex()
        self.path = cache_folder() / f"{name}.sqlite"
        self._warned = False

    def fill(
        self, items: Mapping[bytes, Item], compute: Callable[[list[Item]], Iterable[tuple[int, bytes]]]
    ) -> tuple[dict[bytes, bytes], int]:
        """The entry of each item, by key, and how many had to be computed.

        `compute` gets the items that have none, and yields each one's position there and its entry.
        """
        entries = self.get(list(items))
        missing = [key for key in items if key not in entries]
        fresh: dict[bytes, bytes] = {}
        written = time.monotonic()
        try:
            for position, entry in compute([items[key] for key in missing]) if missing else ():
                entries[missing[position]] = fresh[missing[position]] = entry
                if time.monotonic() - written > SECONDS_PER_WRITE:
                    self.put(fresh)
                    fresh, written = {}, time.monotonic()
        finally:
            if fresh:
                self.put(fresh)
        return entries, len(missing)

    def get(self, keys: Sequence[bytes]) -> dict[bytes, bytes]:
        """The entries that exist, by key."""
        found: dict[bytes, bytes] = {}
        with self._forgiving(), closing(self._connect()) as db:
            for start in range(0, len(keys), KEYS_PER_QUERY):
                part = keys[start : start + KEYS_PER_QUERY]
                marks = ",".join("?" * len(part))
                found.update(db.execute(f"SELECT key, value FROM entry WHERE key IN ({marks})", part))
        return found

    def put(self, entries: Mapping[bytes, bytes]) -> None:
        """Store all of the entries or none of them."""
        with self._forgiving(), closing(self._connect()) as db, db:
            if self._make_room(sum(map(len, entries.values()))):
                db.executemany("INSERT OR IGNORE INTO entry VALUES (?, ?)", entries.items())

    def _make_room(self, needed: int) -> bool:
        if (size := self.path.stat().st_size) + needed > (limit := cache_limit()):
            return False
        if size % GROWTH + needed < GROWTH:
            return True
        ours = cache_files(self.path.parent)
        excess = sum(stat.st_size for stat in ours.values()) + needed - limit
        for path in sorted(ours.keys() - {self.path}, key=lambda path: ours[path].st_mtime):
            if excess > 0:
                path.unlink(missing_ok=True)
                excess -= ours[path].st_size
        return True

    def _connect(self) -> sqlite3.Connection:
        self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.path.touch(mode=0o600)  # also marks it as used
        db = sqlite3.connect(self.path, timeout=60)
        db.execute("CREATE TABLE IF NOT EXISTS entry (key BLOB PRIMARY KEY, value BLOB NOT NULL)")
        return db

    @contextmanager
    def _forgiving(self) -> Iterator[None]:
        try:
            yield
        except (OSError, sqlite3.Error) as error:
            if not self._warned:
                logger.warning(
                    "Going on without the cache %s (%s). Delete it, or set HETNET_CACHE to another folder.",
                    self.path,
                    error,
                )
            self._warned = True
