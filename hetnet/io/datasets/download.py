"""Download a file once, and verify its SHA-256."""

import hashlib
import logging
import shutil
from dataclasses import dataclass
from http.client import HTTPException
from pathlib import Path
from urllib.request import urlopen

from hetnet.cache_folders import cache_folder
from hetnet.errors import InputError, first_line
from hetnet.storage.atomic import replacing

logger = logging.getLogger("hetnet")

TIMEOUT = 60  # seconds without an answer


@dataclass(frozen=True)
class Remote:
    """A file on the web, and the name that it has in the cache."""

    name: str
    url: str
    sha256: str

    def fetch(self) -> Path:
        """The cached file, which is downloaded if it is absent or damaged. A failure leaves nothing behind."""
        path = datasets_folder() / self.name
        if path.is_file() and _digest(path) == self.sha256:
            return path
        logger.info("Downloading %s", self.url)
        with replacing(path) as scratch:
            try:
                with urlopen(self.url, timeout=TIMEOUT) as answer, scratch.open("wb") as file:
                    shutil.copyfileobj(answer, file)
            except (OSError, HTTPException) as error:
                raise InputError(
                    f"Can't download {self.url} ({first_line(error)}). Try again, or save it as {path} yourself."
                ) from error
            if (found := _digest(scratch)) != self.sha256:
                raise InputError(
                    f"{self.url} gave a file with the SHA-256 {found}, not {self.sha256}. "
                    "It was cut short or changed on the way. Try again, or from another network."
                )
        return path


def datasets_folder() -> Path:
    """Where downloads are kept."""
    return cache_folder() / "datasets"


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
