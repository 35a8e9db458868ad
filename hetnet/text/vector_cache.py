"""The cache for rows of one width, in blocks, so that a million of them need no Python object each."""

import json
import sqlite3
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing

import numpy as np
import xxhash
from numpy.typing import NDArray

from hetnet.text.cache import KEYS_PER_QUERY, SECONDS_PER_WRITE, Cache

Keys = NDArray[np.int64]  # [texts, 2]: the halves of each `content_key`
Rows = NDArray[np.float16]
Part = tuple[NDArray[np.int64], Rows]  # positions, and their rows

BLOCK = 32  # rows; to read one of them is to read them all
ROWS_AT_ONCE = 32_768  # that are read or written
# `place` finds a block by the first half of a key. Nothing waits for the disk, so a power cut may damage a block;
# its digest then tells.
SET_UP = """
PRAGMA synchronous = OFF;
PRAGMA cache_size = -65536;
CREATE TABLE IF NOT EXISTS block (id INTEGER PRIMARY KEY, digest BLOB, keys BLOB, rows BLOB);
CREATE TABLE IF NOT EXISTS place (key INTEGER PRIMARY KEY, block INTEGER);
"""
FIND = """
SELECT digest, keys, rows FROM block
WHERE id IN (SELECT block FROM json_each(?) AS wanted CROSS JOIN place ON place.key = wanted.value)
"""
INDEX = f"INSERT OR REPLACE INTO place SELECT value, ? + key / {BLOCK} FROM json_each(?) ORDER BY value"


def distinct_keys(texts: Sequence[str]) -> tuple[Keys, NDArray[np.int64], NDArray[np.int64]]:
    """The distinct `content_key`s in order, a text that has each, and each text's place among them."""
    digests = np.fromiter(map(xxhash.xxh3_128_digest, map(str.encode, texts)), "V16", len(texts))
    keys = digests.view(np.int64).reshape(-1, 2)
    order = keys[:, 0].argsort()
    keys, new, places = keys[order], np.ones(len(order), bool), np.empty_like(order)
    new[1:] = (keys[1:] != keys[:-1]).any(1)
    places[order] = new.cumsum() - 1
    return keys[new], order[new], places


class VectorCache(Cache):
    """Also reads the single entries that a `Cache` with the same settings wrote."""

    def table(self, keys: Keys, compute: Callable[[NDArray[np.int64]], Iterable[Part]]) -> tuple[Rows, int]:
        """A row for each of the ordered keys, and how many had to be computed.

        `compute` gets the positions that have none, and yields positions among those with their rows.
        """
        table, missing = np.empty((0, 0), np.float16), np.ones(len(keys), bool)

        def enter(positions: NDArray[np.int64], rows: Rows) -> None:
            nonlocal table
            if not len(table):
                table = np.empty((len(keys), rows.shape[1]), np.float16)
            table[positions], missing[positions] = rows, False

        with self._forgiving(), closing(self._connect()) as db:
            blocks, singles = db.execute("SELECT EXISTS (SELECT 1 FROM place), EXISTS (SELECT 1 FROM entry)").fetchone()
            for part in _read_blocks(db, keys) if blocks else ():
                enter(*part)
            for part in self._read_singles(keys, np.flatnonzero(missing)) if singles else ():
                enter(*part)
        if not len(wanted := np.flatnonzero(missing)):
            return table, 0

        def store(parts: list[NDArray[np.int64]]) -> None:
            positions = np.concatenate(parts)
            for start in range(0, len(positions), 2 * ROWS_AT_ONCE):
                some = positions[start : start + 2 * ROWS_AT_ONCE]
                self._write(keys[some], table[some])

        fresh: list[NDArray[np.int64]] = []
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

    def _read_singles(self, keys: Keys, positions: NDArray[np.int64]) -> Iterator[Part]:
        for start in range(0, len(positions), KEYS_PER_QUERY):
            some = positions[start : start + KEYS_PER_QUERY]
            if found := self.get(keys[some].view("V16")[:, 0].tolist()):
                yield _matched(keys, found.keys(), found.values())

    def _write(self, keys: Keys, rows: Rows) -> None:
        with self._forgiving(), closing(self._connect()) as db, db:
            if not self._make_room(rows.nbytes + 2 * keys.nbytes):
                return
            db.execute("BEGIN IMMEDIATE")
            (first,) = db.execute("SELECT coalesce(max(id), 0) + 1 FROM block").fetchone()
            blocks = ((keys[at : at + BLOCK].data, rows[at : at + BLOCK].data) for at in range(0, len(keys), BLOCK))
            values = ((number, _digest(*block), *block) for number, block in enumerate(blocks, first))
            db.executemany("INSERT INTO block VALUES (?, ?, ?, ?)", values)
            db.execute(INDEX, (first, json.dumps(keys[:, 0].tolist())))

    def _connect(self) -> sqlite3.Connection:
        db = super()._connect()
        db.executescript(SET_UP)
        return db


def _read_blocks(db: sqlite3.Connection, keys: Keys) -> Iterator[Part]:
    found = db.execute(FIND, (json.dumps(keys[:, 0].tolist()),))
    while blocks := found.fetchmany(ROWS_AT_ONCE // BLOCK):
        if sound := [block for digest, *block in blocks if digest == _digest(*block)]:
            yield _matched(keys, *zip(*sound, strict=True))


def _matched(keys: Keys, stored_keys: Iterable[bytes], stored_rows: Iterable[bytes]) -> Part:
    """Those of the stored rows that are asked for."""
    stored = np.frombuffer(b"".join(stored_keys), np.int64).reshape(-1, 2)
    rows = np.frombuffer(b"".join(stored_rows), np.float16).reshape(len(stored), -1)
    positions = keys[:, 0].searchsorted(stored[:, 0]).clip(max=len(keys) - 1)
    asked = (keys[positions] == stored).all(1)
    return positions[asked], rows[asked]


def _digest(keys: bytes | memoryview, rows: bytes | memoryview) -> bytes:
    return xxhash.xxh3_64_digest(rows, xxhash.xxh3_64_intdigest(keys))
