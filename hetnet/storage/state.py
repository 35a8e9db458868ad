"""Nested state to safetensors plus JSON, and back. Loading runs no code."""

import hashlib
from collections import Counter
from contextlib import suppress
from importlib.metadata import version
from io import BufferedReader
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
import xxhash

from hetnet import __version__
from hetnet.errors import InputError, first_line
from hetnet.storage.atomic import replacing
from hetnet.storage.locking import lock
from hetnet.storage.manifest import MANIFEST, TENSORS, check_model, damaged, peek, read_manifest, write_manifest


def save_state(folder: Path, state: dict[str, Any], replaces: str | None = None) -> str:
    """Save dictionaries and lists of tensors and JSON values, and return the manifest's checksum.

    The tensor file is named by its hash and the manifest is replaced last, so at every moment
    the folder holds a whole model: the earlier one or this one.

    Args:
        folder: where to save.
        state: what to save.
        replaces: the checksum of the model that `state` was derived from. Any other model is not overwritten.
    """
    tensors: dict[str, torch.Tensor] = {}
    tree = _split(state, tensors, {})
    versions = {"hetnet": __version__} | {library: version(library) for library in ("torch", "transformers")}
    with lock(folder):
        if replaces and peek(folder, "checksum") not in (replaces, ""):
            raise InputError(
                f"Another run has saved to {folder} since this model was loaded, and its changes would be lost. "
                "Load, update and save again inside `with hetnet.lock(folder):`, or save to another folder."
            )
        name = ""
        try:
            with replacing(folder / TENSORS.replace("*", "new"), lambda: name) as scratch:
                try:
                    safetensors.torch.save_file(_unshared(tensors), scratch)
                except safetensors.SafetensorError as error:  # as for a full disk
                    raise OSError(first_line(error)) from error
                with scratch.open("rb") as file:
                    name = _name_of(file)
            write_manifest(folder, {"versions": versions, "tensors": name, "state": tree})
        finally:
            _remove_unused(folder, name)
        return peek(folder, "checksum")


def load_state(folder: Path, device: torch.device) -> tuple[dict[str, Any], dict[str, Any]]:
    """What `save_state` was given, with its tensors on `device`; and the manifest."""
    check_model(folder)
    while True:
        before, manifest = _stamp(folder), read_manifest(folder)
        path = folder / Path(manifest["tensors"]).name
        try:
            with path.open("rb") as file:
                if _name_of(file) != path.name:
                    raise damaged(folder, f"{path.name} was cut short or changed")
                mapped = safetensors.torch.load_file(path)
        except (OSError, RuntimeError) as error:  # torch maps the file, and raises the second if it is gone
            if _stamp(folder) != before:
                continue  # A save has replaced the model meanwhile, so the new one is read.
            raise damaged(folder, f"{path.name}: {getattr(error, 'strerror', None) or first_line(error)}") from error
        tensors = {key: tensor.to(device, copy=True) for key, tensor in mapped.items()}
        return _join(manifest["state"], tensors), manifest


def _stamp(folder: Path) -> tuple[int, int]:
    stat = (folder / MANIFEST).stat()
    return stat.st_ino, stat.st_mtime_ns


def _remove_unused(folder: Path, written: str) -> None:
    """After a save, delete the tensors of earlier models and killed runs. After a failed one, delete its own."""
    saved = bool(written) and peek(folder, "tensors") == written
    for path in [*folder.glob(TENSORS), *folder.glob(f".{TENSORS}.*.part")]:
        if (path.name == written) != saved:
            with suppress(OSError):
                path.unlink()


def _name_of(file: BufferedReader) -> str:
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
