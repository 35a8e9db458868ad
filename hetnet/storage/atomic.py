"""Write a file so that readers, and a crash, leave either the old content or the new."""

import glob
import os
import secrets
import shutil
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from hetnet.errors import InputError

ABANDONED = 3600  # seconds without a write


@contextmanager
def replacing(path: Path, name: Callable[[], str] | None = None) -> Iterator[Path]:
    """Yield an empty scratch file that takes the place of `path`, or a `name` beside it, if the block succeeds."""
    target = Path(os.path.realpath(path))  # write through a symbolic link
    scratch = target.with_name(f".{target.name[:50]}.{secrets.token_hex(4)}.part")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        _drop_abandoned(target.parent, f".{glob.escape(target.name[:50])}.{'[0-9a-f]' * 8}.part")
        scratch.touch(exist_ok=False)
        if target.exists():
            shutil.copymode(target, scratch)
        mode = scratch.stat().st_mode
        yield scratch
        with scratch.open("r+b") as file:
            os.fsync(file.fileno())
        scratch.chmod(mode)  # some writers make the file anew
        scratch.replace(target.with_name(name()) if name else target)
    except OSError as error:
        raise InputError(f"Can't write {path}: {error.strerror or error}. Choose another place.") from error
    finally:
        if os.path.lexists(scratch):
            scratch.unlink()


def _drop_abandoned(folder: Path, pattern: str) -> None:
    """Delete what a killed run left behind. Recent files stay, as another run may be writing them."""
    for path in folder.glob(pattern):
        with suppress(OSError):
            if time.time() - path.stat().st_mtime > ABANDONED:
                path.unlink()


def check_writable(path: Path) -> None:
    """Find out, before any work, whether a file could be written at `path`."""
    try:
        if path.exists() and not path.is_file():
            kind = "a folder" if path.is_dir() else "a device or a pipe"
            raise InputError(f"Can't write {path}: it is {kind}. Name a file.")
        folder = next(parent for parent in Path(os.path.realpath(path)).parents if os.path.lexists(parent))
        if not folder.is_dir():
            raise InputError(f"Can't write {path}: {folder} is a file, not a folder. Choose another place.")
        if path.exists() and not os.access(path, os.W_OK):
            raise InputError(f"Can't write {path}: permission denied. Choose another place.")
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise InputError(f"Can't write {str(path)[:250]}: {error.strerror}. Choose another name or place.") from error
