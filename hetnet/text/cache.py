"""Encoder outputs on disk, addressed by the text's content, the model and the settings."""

import json
import logging
import os
import sqlite3
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from itertools import accumulate, islice, pairwise
from pathlib import Path
from typing import Any

import numpy as np
import xxhash
from numpy.typing import NDArray

from hetnet.cache_folders import cache_folder
from hetnet.errors import InputError

logger = logging.getLogger("hetnet")

Positions = NDArray[np.int64]
Keys = NDArray[np.int64]  # shaped [entries, 2]: the halves of a 128-bit hash
Rows = NDArray[Any]  # float16 vectors shaped [entries, width], or one `bytes` object for each entry
Part = tuple[Positions, Rows]

FORMAT = 2  # part of each file's name, so that files of another format are never read
SECONDS_PER_WRITE = 5  # an interrupted run loses no more work than this
DEFAULT_GIGABYTES = 10
GROWTH = 1 << 16  # bytes that a file may gain before the folder's size is checked again
BLOCK_ROWS, BLOCK_BYTES = 32, 1 << 16  # about the most that a block holds; it is always read whole
ROWS_AT_ONCE = 32_768  # rows that are read or written together
# `place` finds a block by the first half of a key. Nothing waits for the disk, so a power cut may damage a block;
# its digest then tells. `sizes` holds the lengths of `bytes` entries, and is empty for vectors.
SET_UP = """
PRAGMA synchronous = OFF;
PRAGMA cache_size = -65536;
CREATE TABLE IF NOT EXISTS block (id INTEGER PRIMARY KEY, digest BLOB, keys BLOB, sizes BLOB, rows BLOB);
CREATE TABLE IF NOT EXISTS place (key INTEGER PRIMARY KEY, block INTEGER);
"""
FIND = """
SELECT digest, keys, sizes, rows FROM block
WHERE id IN (SELECT block FROM json_each(?) AS wanted CROSS JOIN place ON place.key = wanted.value)
"""
INDEX = "INSERT OR REPLACE INTO place SELECT value, ? + key / ? FROM json_each(?) ORDER BY value"

_unusable_folders: set[Path] = set()  # each gets one warning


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


def distinct_keys(contents: Iterable[bytes]) -> tuple[Keys, Positions, Positions]:
    """The distinct hashes in order, a position that has each, and the place of each content's hash among them."""
    keys = np.fromiter(map(xxhash.xxh3_128_digest, contents), "V16").view(np.int64).reshape(-1, 2)
    order = keys[:, 0].argsort()
    keys, new, places = keys[order], np.ones(len(order), bool), np.empty_like(order)
    new[1:] = (keys[1:] != keys[:-1]).any(1)
    places[order] = new.cumsum() - 1
    return keys[new], order[new], places


class Cache:
    """One SQLite file for one model and its settings, which several runs can share.

    Entries are stored in blocks, so that a million vectors need no Python object each. A cache that can't be read or
    written costs time and a warning, never the result. When the folder is full, the files that were used longest ago
    make room.
    """

    def __init__(self, settings: Mapping[str, object]) -> None:
        name = content_key(json.dumps([FORMAT, settings], sort_keys=True)).hex()
        self.path = cache_folder() / f"{name}.sqlite"

    def fill[Item](
        self, items: Mapping[bytes, Item], compute: Callable[[list[Item]], Iterable[tuple[int, bytes]]]
    ) -> tuple[dict[bytes, bytes], int]:
        """The entry of each item, by key, and how many had to be computed.

        `compute` gets the items that have none, in their order, and yields each one's position there and its entry.
        """
        (keys, first, places), values = distinct_keys(items), list(items.values())

        def parts(wanted: Positions) -> Iterator[Part]:
            order = first[wanted].argsort()
            entries = iter(compute([values[item] for item in first[wanted[order]].tolist()]))
            while some := list(islice(entries, BLOCK_ROWS)):
                positions, rows = zip(*some, strict=True)
                yield order[list(positions)], np.array(rows, object)

        table, computed = self.table(keys, parts)
        return dict(zip(items, table[places].tolist(), strict=True)), computed

    def table(self, keys: Keys, compute: Callable[[Positions], Iterable[Part]]) -> tuple[Rows, int]:
        """A row for each of the ordered keys, and how many had to be computed.

        `compute` gets the positions that have none, and yields positions among those with their rows.
        """
        table: Rows = np.empty(0)
        missing = np.ones(len(keys), bool)

        def enter(positions: Positions, rows: Rows) -> None:
            nonlocal table
            if not len(table):
                table = np.empty((len(keys), *rows.shape[1:]), rows.dtype)
            table[positions], missing[positions] = rows, False

        with self._warn_on_failure(), closing(self._connect()) as db:
            for part in _read_blocks(db, keys):
                enter(*part)
        if not len(wanted := np.flatnonzero(missing)):
            return table, 0

        def store(parts: list[Positions]) -> None:
            positions = np.concatenate(parts)
            for start in range(0, len(positions), 2 * ROWS_AT_ONCE):
                some = positions[start : start + 2 * ROWS_AT_ONCE]
                self._write(keys[some], table[some])

        fresh: list[Positions] = []
        writes: list[Future[None]] = []
        count, written = 0, time.monotonic()
        try:
            with ThreadPoolExecutor(1) as writer:  # works beside the model; a short call never starts it
                for positions, rows in compute(wanted):
                    enter(wanted[positions], rows)
                    fresh.append(wanted[positions])
                    count += len(rows)
                    if count >= ROWS_AT_ONCE or time.monotonic() - written > SECONDS_PER_WRITE:
                        writes.append(writer.submit(store, fresh))
                        fresh, count, written = [], 0, time.monotonic()
        finally:
            if fresh:
                store(fresh)
        for write in writes:
            write.result()
        return table, len(wanted)

    def _write(self, keys: Keys, rows: Rows) -> None:
        size = sum(map(len, rows)) if rows.dtype == object else rows.nbytes
        step = max(1, min(BLOCK_ROWS, BLOCK_BYTES * len(rows) // max(size, 1)))
        with self._warn_on_failure(), closing(self._connect()) as db, db:
            if not self._make_room(size + 2 * keys.nbytes):
                return
            db.execute("BEGIN IMMEDIATE")
            (first,) = db.execute("SELECT coalesce(max(id), 0) + 1 FROM block").fetchone()
            blocks = ((keys[at : at + step].data, *_packed(rows[at : at + step])) for at in range(0, len(keys), step))
            values = ((number, _digest(*block), *block) for number, block in enumerate(blocks, first))
            db.executemany("INSERT INTO block VALUES (?, ?, ?, ?, ?)", values)
            db.execute(INDEX, (first, step, json.dumps(keys[:, 0].tolist())))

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
        db.executescript(SET_UP)
        return db

    @contextmanager
    def _warn_on_failure(self) -> Iterator[None]:
        try:
            yield
        except (OSError, sqlite3.Error) as error:
            if self.path.parent not in _unusable_folders:
                remedy = "Delete it, or set HETNET_CACHE to a folder that you can write to."
                logger.warning("Going on without the cache %s (%s). %s", self.path, error, remedy)
            _unusable_folders.add(self.path.parent)


def _read_blocks(db: sqlite3.Connection, keys: Keys) -> Iterator[Part]:
    """Yield the stored rows that have these keys, skipping damaged blocks."""
    if not db.execute("SELECT 1 FROM place").fetchone():
        return
    found = db.execute(FIND, (json.dumps(keys[:, 0].tolist()),))
    while blocks := found.fetchmany(ROWS_AT_ONCE // BLOCK_ROWS):
        if intact := [block for digest, *block in blocks if digest == _digest(*block)]:
            stored_keys, sizes, contents = zip(*intact, strict=True)
            stored = np.frombuffer(b"".join(stored_keys), np.int64).reshape(-1, 2)
            positions = keys[:, 0].searchsorted(stored[:, 0]).clip(max=len(keys) - 1)
            asked = (keys[positions] == stored).all(1)
            yield positions[asked], _unpacked(sizes, contents, len(stored))[asked]


def _packed(rows: Rows) -> tuple[bytes, bytes | memoryview]:
    """A block's `sizes` and `rows`."""
    if rows.dtype != object:
        return b"", rows.data
    return np.fromiter(map(len, rows), np.int64).tobytes(), b"".join(rows)


def _unpacked(sizes: Sequence[bytes], contents: Sequence[bytes], count: int) -> Rows:
    if not sizes[0]:
        return np.frombuffer(b"".join(contents), np.float16).reshape(count, -1)
    bounds = (pairwise(accumulate(memoryview(own).cast("q"), initial=0)) for own in sizes)
    return np.fromiter((block[a:b] for block, own in zip(contents, bounds, strict=True) for a, b in own), object)


def _digest(keys: bytes | memoryview, sizes: bytes, rows: bytes | memoryview) -> bytes:
    return xxhash.xxh3_64_digest(rows, xxhash.xxh3_64_intdigest(sizes, xxhash.xxh3_64_intdigest(keys)))
