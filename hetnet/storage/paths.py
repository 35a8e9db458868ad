"""The paths that users give, which must be on this machine."""

import os
import re
from pathlib import Path

from hetnet.errors import InputError

PathLike = str | os.PathLike[str]

# pathlib turns `s3://` into `s3:/`. A single letter before the colon is a Windows drive.
SCHEME = re.compile(r"([A-Za-z][A-Za-z0-9+.:-]+:)([/\\]+)")


def as_path(path: PathLike) -> Path:
    """A local path, with `~` expanded."""
    check_local(path)
    return Path(os.path.expanduser(path))


def check_local(path: PathLike) -> None:
    """Raise if this is an address such as `s3://bucket/docs.csv`, which would be taken for a folder called `s3:`."""
    found = SCHEME.match(name := os.fspath(path))
    if not found or (len(found[2]) == 1 and os.path.lexists(found[1])):
        return
    remedy = "Download the input first, or write here and upload the result."
    raise InputError(
        f"{found[1]}//{name[found.end() :]} is an address, but hetnet reads and writes only local paths. "
        + ("Give the path without 'file://'." if found[1].lower() == "file:" else remedy)
    )
