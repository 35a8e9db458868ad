"""The JSON half of a saved model, which can be read and checked without loading torch."""

import json
import os
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

import xxhash

from hetnet.errors import FormatError, InputError, first_line
from hetnet.storage.atomic import check_writable, replacing

FORMAT, OLDEST = 4, 3  # the format that is written, and the first that a release wrote
MANIFEST = "model.json"
TENSORS = "tensors-*.safetensors"


def check_destination(folder: Path) -> None:
    """A model may go in a new folder, an empty one, or one that holds an earlier model."""
    if os.path.isfile(folder):
        raise InputError(f"Can't save the model to {folder}: it is a file. Name a folder.")
    check_writable(folder / MANIFEST)
    others = [path for path in folder.glob("[!.]*") if not path.match(TENSORS)]
    if others and not holds_model(folder):
        raise InputError(f"Can't save the model to {folder}: it holds other files. Name a new or empty folder.")


def write_manifest(folder: Path, content: dict[str, Any]) -> None:
    """Write `content` with the format number and a checksum."""
    manifest = {"format": FORMAT, "kind": "hetnet model", "checksum": _checksum(content), **content}
    with replacing(folder / MANIFEST) as scratch:
        scratch.write_text(json.dumps(manifest), encoding="utf-8")


def check_model(folder: Path) -> None:
    """Raise unless the folder looks like a saved model."""
    if not (folder / MANIFEST).is_file():
        raise FormatError(f"{folder} isn't a saved model: it has no {MANIFEST}. Name the folder it was saved to.")


def read_manifest(folder: Path) -> dict[str, Any]:
    """The content that `write_manifest` was given, with its `format` and `checksum`."""
    check_model(folder)
    try:
        content = json.loads((folder / MANIFEST).read_bytes())
        if (version := content.pop("format")) > FORMAT:
            raise FormatError(f"{folder} has format {version}, but this hetnet reads up to {FORMAT}. Upgrade hetnet.")
        if version < OLDEST:
            raise FormatError(f"{folder} has format {version}, which no release of hetnet wrote. Fit the model again.")
        del content["kind"]
        if (checksum := content.pop("checksum")) != _checksum(content):
            raise damaged(folder, f"{MANIFEST} was changed")
    except (OSError, ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        raise damaged(folder, f"{MANIFEST}: {first_line(error)}") from error
    return content | {"format": version, "checksum": checksum}


def peek(folder: Path, field: str) -> str:
    """The `checksum` or `tensors` of the folder's manifest, without reading all of it. Blank if there is none."""
    with suppress(OSError), (folder / MANIFEST).open("rb") as file:
        if found := re.search(rf'"{field}": "([\w.-]+)"', file.read(4096).decode(errors="replace")):
            return found[1]
    return ""


def damaged(folder: Path, reason: str) -> FormatError:
    """The error for a model that can't be trusted."""
    return FormatError(f"The model in {folder} is damaged ({reason}). Restore a copy, or fit it again.")


def holds_model(folder: Path) -> bool:
    """Whether a model was saved here, even if it is damaged now."""
    path = folder / MANIFEST
    if not os.path.isfile(path):
        return False
    if any(folder.glob(TENSORS)) and not path.stat().st_size:
        return True
    with path.open("rb") as file:
        return b'"hetnet model"' in file.read(64)


def _checksum(content: dict[str, Any]) -> str:
    return xxhash.xxh3_64_hexdigest(json.dumps(content, sort_keys=True).encode())
