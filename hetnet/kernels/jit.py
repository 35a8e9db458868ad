"""Numba's decorators, with the options that the kernels share."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

import numba

from hetnet.cache_folders import spare_folder


def compiled(function: Callable[..., Any], **options: Any) -> Any:
    """Compile on first use, and keep the machine code beside the source, in the user's home, or in hetnet's cache."""
    build = partial(numba.njit, function, nogil=True, **options)
    with suppress(RuntimeError):  # Numba found no folder that it can write to
        return build(cache=True)
    with suppress(RuntimeError, OSError):
        numba.config.CACHE_DIR = spare_folder("numba")
        return build(cache=True)
    return build()


kernel = partial(compiled, fastmath=True, error_model="numpy")
# Were these linked instead, a fresh and a cached build could round differently.
inlined = numba.njit(fastmath=True, error_model="numpy", inline="always")
