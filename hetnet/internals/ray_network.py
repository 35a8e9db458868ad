"""Keep a local Ray off the network. Ray has no public options for this, so only tested releases are started."""

import os
import pkgutil
from contextlib import ExitStack, suppress

from hetnet.errors import InputError
from hetnet.versions import TESTED, is_tested

LOOPBACK = "127.0.0.1"


def stay_on_loopback(stack: ExitStack) -> dict[str, str]:
    """Stop Ray from listening on all interfaces while the stack is open. Returns options for `ray.init`."""
    os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"
    _override(stack, "ray._private.ray_constants", "ENABLE_RAY_CLUSTER", False)
    return {"_node_ip_address": LOOPBACK}


def keep_private(stack: ExitStack, folder: str) -> dict[str, str]:
    """Keep Ray's files in `folder`, and its API server off. Returns options for `ray.init`."""
    # Even without a dashboard or statistics, this server would ask the cloud providers' metadata addresses.
    _override(stack, "ray._private.node:Node", "start_api_server", lambda *_, **__: None)
    return {"_temp_dir": folder}


def _override(stack: ExitStack, path: str, name: str, value: object) -> None:
    """Replace one of Ray's internals while the stack is open. Ray must not start if that can't be relied on."""
    first, last = (".".join(map(str, version)) for version in TESTED["ray"])
    with suppress(ImportError, AttributeError):
        if is_tested("ray"):
            owner = pkgutil.resolve_name(path)
            stack.callback(setattr, owner, name, getattr(owner, name))
            setattr(owner, name, value)
            return
    raise InputError(
        "hetnet can't keep this release of Ray off the network, so it doesn't start it. "
        f"Run without Ray, or: pip install 'ray[data]>={first},<={last}.99'"
    )
