"""Where caches go, also on a machine whose usual places are read-only."""

import atexit
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import platformdirs


def cache_folder() -> Path:
    """`HETNET_CACHE`, or the platform's cache folder for this user."""
    return Path(os.path.expanduser(os.environ.get("HETNET_CACHE") or platformdirs.user_cache_dir("hetnet")))


def is_writable(folder: str | Path) -> bool:
    """Whether files can be written to this folder, which is made if need be."""
    try:
        os.makedirs(folder, exist_ok=True)
    except OSError:
        return False
    return os.access(folder, os.W_OK)


def spare_folder(name: str) -> str:
    """A place for a library that can't write to its own: in hetnet's cache or, failing that, until the run ends."""
    folder = cache_folder() / name
    return str(folder if is_writable(folder) else _temporary_folder() / name)


@cache
def _temporary_folder() -> Path:
    folder = tempfile.mkdtemp(prefix="hetnet-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return Path(folder)


@contextmanager
def cache_in(folder: str) -> Iterator[None]:
    """Use another folder as the cache for a while."""
    usual = os.environ.get("HETNET_CACHE")
    os.environ["HETNET_CACHE"] = folder
    try:
        yield
    finally:
        del os.environ["HETNET_CACHE"]
        os.environ.update({} if usual is None else {"HETNET_CACHE": usual})
