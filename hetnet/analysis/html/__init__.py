"""What the report and the notebook summaries share. This module is light, so a path is checked before any work."""

from collections.abc import Iterable
from pathlib import Path

from hetnet.errors import InputError
from hetnet.io.files import same_file
from hetnet.storage.atomic import check_writable


def check_report(path: Path, others: Iterable[Path] = ()) -> None:
    """Raise unless a report can be written at `path` without replacing any of `others`, which needn't exist yet."""
    check_writable(path)
    for other in others:
        if same_file(path, other) or other.resolve().is_relative_to(path.resolve()):
            raise InputError(f"The report {path} would overwrite {other}. Name another file.")
    if path.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"A report is a web page, so it can't be written to {path}. End its name in .html.")
