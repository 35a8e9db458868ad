"""Encoder outputs on disk, addressed by the text's content, the model and the settings."""

import json
import logging
import os
import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

import platformdirs
import xxhash

logger = logging.getLogger("hetnet")

KEYS_PER_QUERY = 10_000  # SQLite takes 32,766 parameters


def cache_folder() -> Path:
    """`HETNET_CACHE`, or the platform's cache folder for this user."""
    return Path(os.environ.get("HETNET_CACHE") or platformdirs.user_cache_dir("hetnet")).expanduser()


def content_key(text: str) -> bytes:
    """A 128-bit hash; the cache never holds the text itself."""
    return xxhash.xxh3_128_digest(text.encode())


class Cache:
    """One SQLite file for one model and its settings, which several runs can share.

    A cache that can't be read or written costs time and a warning, never the result.
    """

    def __init__(self, settings: Mapping[str, object]) -> None:
        name = content_key(json.dumps(settings, sort_keys=True)).hex()
        self.path = cache_folder() / f"{name}.sqlite"
        self._warned = False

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
            db.executemany("INSERT OR IGNORE INTO entry VALUES (?, ?)", entries.items())

    def _connect(self) -> sqlite3.Connection:
        self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not self.path.exists():
            self.path.touch(mode=0o600)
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
