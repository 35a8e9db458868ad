"""Nested state to safetensors plus JSON, and back. Loading runs no code."""

import hashlib
import re
from collections import Counter
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
import xxhash

from hetnet.errors import first_line
from hetnet.storage.atomic import drop_abandoned, replacing
from hetnet.storage.manifest import MANIFEST, TENSORS, check_destination, damaged, read_manifest, write_manifest


def save_state(folder: Path, state: dict[str, Any]) -> None:
    """Save dictionaries and lists of tensors and JSON values.

    The tensor file is named by its hash and the manifest is replaced last, so at every moment
    the folder holds a whole model: the earlier one or this one.
    """
    check_destination(folder)
    tensors: dict[str, torch.Tensor] = {}
    tree = _split(state, tensors, {})
    versions = {library: version(library) for library in ("hetnet", "torch", "transformers")}
    earlier, name = _tensors_in_use(folder), ""
    try:
        with replacing(folder / TENSORS.replace("*", "new"), lambda: name) as scratch:
            try:
                safetensors.torch.save_file(_unshared(tensors), scratch)
            except safetensors.SafetensorError as error:  # as for a full disk
                raise OSError(first_line(error)) from error
            name = _name_of(scratch)
        write_manifest(folder, {"versions": versions, "tensors": name, "state": tree})
    finally:
        # Other tensor files may be those of a run that is saving to the same folder.
        current = _tensors_in_use(folder)
        for unused in {earlier, name} - {current, ""}:
            with suppress(OSError):
                (folder / unused).unlink()
    drop_abandoned(folder, TENSORS, keep=current)
    drop_abandoned(folder, f".{TENSORS}.*.part")


def load_state(folder: Path, device: torch.device) -> dict[str, Any]:
    """What `save_state` was given, with its tensors on `device`."""
    manifest = read_manifest(folder)
    name = Path(manifest["tensors"]).name
    try:
        if _name_of(folder / name) != name:
            raise damaged(folder, f"{name} was cut short or changed")
        mapped = safetensors.torch.load_file(folder / name)
    except OSError as error:
        raise damaged(folder, f"{name}: {error.strerror}") from error
    tensors = {key: tensor.to(device, copy=True) for key, tensor in mapped.items()}
    return _join(manifest["state"], tensors)


def _tensors_in_use(folder: Path) -> str:
    """The file that the manifest names, near its start; blank if there is none."""
    with suppress(OSError), (folder / MANIFEST).open("rb") as file:
        if found := re.search(rb'"tensors": "(tensors-[0-9a-f]+\.safetensors)"', file.read(4096)):
            return found[1].decode()
    return ""


def _name_of(path: Path) -> str:
    with path.open("rb") as file:
        return TENSORS.replace("*", hashlib.file_digest(file, xxhash.xxh3_64).hexdigest())


def _unshared(tensors: dict[str, torch.Tensor]) -> dict[str, torch.Tensor]:
    """On the CPU, and copied only where safetensors would refuse two views of one memory."""
    users = Counter(tensor.untyped_storage().data_ptr() for tensor in tensors.values())
    return {
        key: tensor.to("cpu", copy=users[tensor.untyped_storage().data_ptr()] > 1).contiguous()
        for key, tensor in tensors.items()
    }


def _split(node: Any, tensors: dict[str, torch.Tensor], keys: dict[int, str]) -> Any:
    if isinstance(node, torch.Tensor):
        if id(node) not in keys:  # a tensor that several operators hold is stored once
            keys[id(node)] = str(len(keys))
            tensors[keys[id(node)]] = node.detach()
        return {"$tensor": keys[id(node)]}
    if isinstance(node, dict):
        return {key: _split(value, tensors, keys) for key, value in node.items()}
    if isinstance(node, list | tuple):
        return [_split(value, tensors, keys) for value in node]
    return node


def _join(node: Any, tensors: dict[str, torch.Tensor]) -> Any:
    if isinstance(node, dict):
        if "$tensor" in node:
            return tensors[node["$tensor"]]
        return {key: _join(value, tensors) for key, value in node.items()}
    if isinstance(node, list):
        return [_join(value, tensors) for value in node]
    return node
