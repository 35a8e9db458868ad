"""Nested state to safetensors plus JSON, and back. Loading runs no code."""

from importlib.metadata import version
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
import xxhash

from hetnet.storage.atomic import replacing
from hetnet.storage.manifest import TENSORS, check_destination, damaged, read_manifest, write_manifest


def save_state(folder: Path, state: dict[str, Any]) -> None:
    """Save dictionaries and lists of tensors and JSON values.

    The tensor file is named by its hash and the manifest is replaced last, so at every moment
    the folder holds a whole model: the earlier one or this one.
    """
    check_destination(folder)
    tensors: dict[str, torch.Tensor] = {}
    tree = _split(state, tensors, {})
    content = safetensors.torch.save(tensors)
    name = _name_of(content)
    with replacing(folder / name) as scratch:
        scratch.write_bytes(content)
    versions = {library: version(library) for library in ("hetnet", "torch", "transformers")}
    write_manifest(folder, {"versions": versions, "tensors": name, "state": tree})
    for path in folder.glob(TENSORS):
        if path.name != name:
            path.unlink()


def load_state(folder: Path, device: torch.device) -> tuple[dict[str, Any], int]:
    """What `save_state` was given, with its tensors on `device`, and the format that it is in."""
    manifest = read_manifest(folder)
    name = Path(manifest["tensors"]).name
    try:
        content = (folder / name).read_bytes()
    except OSError as error:
        raise damaged(folder, f"{name}: {error.strerror}") from error
    if _name_of(content) != name:
        raise damaged(folder, f"{name} was cut short or changed")
    tensors = {key: tensor.to(device) for key, tensor in safetensors.torch.load(content).items()}
    return _join(manifest["state"], tensors), manifest["format"]


def _name_of(content: bytes) -> str:
    return TENSORS.replace("*", xxhash.xxh3_64_hexdigest(content))


def _split(node: Any, tensors: dict[str, torch.Tensor], keys: dict[int, str]) -> Any:
    if isinstance(node, torch.Tensor):
        if id(node) not in keys:  # a tensor that several operators hold is stored once
            keys[id(node)] = str(len(keys))
            tensors[keys[id(node)]] = node.detach().to("cpu", copy=True).contiguous()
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
