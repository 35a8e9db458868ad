"""One writer at a time for the folder of a saved model."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Self

from hetnet.errors import InputError
from hetnet.storage.manifest import check_destination
from hetnet.storage.paths import as_path

logger = logging.getLogger("hetnet")

LOCK_FILE = ".lock"


@contextmanager
def lock(folder: str | os.PathLike[str]) -> Iterator[None]:
    """Make other threads and processes wait before they save a model to this folder.

    Hold the lock from `load` to `save`, so that updates take turns. Reading needs no lock. The operating system
    releases it if the process dies.
    """
    from filelock import FileLock, Timeout

    check_destination(path := as_path(folder))
    file = FileLock(Path(os.path.realpath(path), LOCK_FILE), is_singleton=True)  # so that one thread may nest it
    try:
        try:
            file.acquire(timeout=1)
        except Timeout:
            logger.warning("Waiting for another run to finish with the model in %s.", folder, extra={"reported": False})
            file.acquire()
    except OSError as error:
        raise InputError(f"Can't lock the model in {folder}: {error.strerror}. Choose another place.") from error
    try:
        yield
    finally:
        file.release()


class Origins:
    """The saved models that one in memory descends from, so that saving it undoes no other run's change."""

    def __init__(self) -> None:
        self._checksums: dict[Path, str] = {}
        self._changed_since: set[Path] = set()

    def record(self, folder: Path, checksum: str) -> Self:
        """Note that the model was just loaded from this folder, or saved to it."""
        self._checksums[folder.resolve()] = checksum
        self._changed_since.discard(folder.resolve())
        return self

    def changed(self) -> Self:
        """Note that the model was updated."""
        self._changed_since = set(self._checksums)
        return self

    def to_replace(self, folder: Path) -> str | None:
        """The checksum that the folder must still have, if the model is an update of what was there."""
        return self._checksums[folder.resolve()] if folder.resolve() in self._changed_since else None
