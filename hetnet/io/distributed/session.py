"""Start a private Ray on loopback, or join a cluster."""

import logging
import os
import secrets
import signal
import socket
import tempfile
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from importlib.util import find_spec
from typing import Any

from hetnet.errors import InputError, first_line
from hetnet.internals.ray_network import LOOPBACK, keep_private, stay_on_loopback

TIMEOUT = 10  # seconds for a cluster to answer


def check_ray(address: str) -> None:
    """Raise unless Ray is installed and the address leads somewhere. Ray itself would try for many minutes."""
    if find_spec("ray") is None:
        raise InputError("Ray isn't installed. In hetnet's folder, run: pip install '.[ray]'")
    if address in ("local", "auto"):
        return
    host, _, port = address.rpartition(":")
    if not host or "/" in host or not port.isdecimal() or int(port) > 65535:
        raise InputError(
            f"The Ray address {address!r} isn't local, auto or HOST:PORT. "
            "Run on one of the cluster's machines, and give its head's address, as in 10.0.0.5:6379."
        )
    try:
        socket.create_connection((host.strip("[]"), int(port)), TIMEOUT).close()
    except OSError as error:
        reason = error.strerror or error
        raise InputError(f"No Ray cluster answers at {address}: {reason}. Check the address.") from error


@contextmanager
def session(address: str) -> Iterator[None]:
    """Be connected to Ray. A connection that the program already has serves for `auto`, and stays open."""
    check_ray(address)
    with ExitStack() as stack:
        stack.callback(_restore_environment, dict(os.environ))
        os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
        os.environ.setdefault("RAY_BACKEND_LOG_LEVEL", "fatal")  # Ray Data's own workers draw an error line from it
        import ray

        if not ray.is_initialized():
            options = _local_options(stack) if address == "local" else {}
            if address.rpartition(":")[0] in (LOOPBACK, "localhost") or address == "local":
                options |= stay_on_loopback(stack)
            stack.callback(ray.shutdown)
            try:
                with _same_signals():
                    ray.init(address, logging_level=logging.ERROR, log_to_driver=False, **options)
            except Exception as error:  # of many kinds, for a wrong version, a missing token or no cluster
                raise InputError(f"Can't use Ray at {address}: {first_line(error)}. Check `ray status`.") from error
        elif address != "auto":
            raise InputError("This program is connected to Ray already. Pass ray='auto' to use that connection.")
        yield


def _local_options(stack: ExitStack) -> dict[str, Any]:
    """Options for a Ray that no other user can reach, and that leaves nothing behind."""
    # A socket's path may have about 100 characters, of which Ray takes 65.
    short = os.environ.get("RAY_TMPDIR") or ("/tmp" if os.name == "posix" else None)
    folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="ray", dir=short, ignore_cleanup_errors=True))
    os.environ.update(TMPDIR=folder, RAY_AUTH_MODE="token", RAY_AUTH_TOKEN=secrets.token_hex(32))
    stack.callback(setattr, tempfile, "tempdir", tempfile.tempdir)  # only Ray's processes are to use that folder
    return {"include_dashboard": False, **keep_private(stack, folder)}


def _restore_environment(earlier: dict[str, str]) -> None:
    for name in os.environ.keys() - earlier.keys():
        del os.environ[name]
    os.environ.update(earlier)


@contextmanager
def _same_signals() -> Iterator[None]:
    """Restore the SIGTERM handler, which Ray replaces."""
    handler = signal.getsignal(signal.SIGTERM)
    try:
        yield
    finally:
        if handler is not None and threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGTERM, handler)
