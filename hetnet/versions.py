"""The guards around everything that relies on a library's internals: version checks, and falling back."""

import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager

from hetnet.errors import HetnetError, first_line

# The first and the last release, as major and minor version, with which those internals are known to work.
TESTED = {
    "ray": ((2, 61), (2, 61)),  # internals/ray_network.py keeps a local Ray off the network
    "torch": ((2, 11), (2, 15)),  # internals/lazy_imports.py defers importing its compiler
    "torch-geometric": ((2, 7), (2, 8)),  # internals/lazy_imports.py defers importing four of its packages
    "transformers": ((5, 17), (5, 27)),  # internals/transformer_layers.py runs lower and upper layers apart
}


def is_tested(package: str) -> bool:
    """Whether the installed release of a package is one whose internals hetnet knows."""
    from importlib import metadata  # which takes too long for `hetnet --help`

    first, last = TESTED[package]
    try:
        return first <= tuple(map(int, re.findall(r"\d+", metadata.version(package))[:2])) <= last
    except metadata.PackageNotFoundError:
        return False


@contextmanager
def fast_path(name: str, instead: str) -> Iterator[None]:
    """If the block fails, other than on bad input or for lack of memory, say so and go on with the code after it."""
    from torch import OutOfMemoryError

    try:
        yield
    except (HetnetError, MemoryError, OutOfMemoryError):
        raise
    except Exception as error:
        logging.getLogger("hetnet").warning("%s failed here (%s). Using %s instead.", name, first_line(error), instead)
