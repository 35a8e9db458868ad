"""Find a pretrained model, on disk where possible, and tell which version of it this is."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import xxhash
from huggingface_hub import try_to_load_from_cache
from huggingface_hub.errors import HFValidationError

from hetnet.errors import EncoderError, first_line

if TYPE_CHECKING:
    from sentence_transformers import SentenceTransformer

DEFAULT_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
MODEL_FILES = {".bin", ".json", ".model", ".safetensors", ".txt"}


@dataclass(frozen=True)
class Source:
    """A model's hub name and commit, or its folder and a hash of the files there."""

    name: str
    revision: str


def locate(name: str, revision: str | None = None) -> Source | None:
    """The model as it lies on this machine; None if it has to be downloaded first."""
    folder = Path(os.path.expanduser(name))
    if folder.is_dir():
        return Source(str(folder.resolve()), _hash_folder(folder))
    if folder.is_file():
        raise EncoderError(f"The encoder {name!r} is a file. Name the folder that holds the model.")
    for repo in (name,) if "/" in name else (f"sentence-transformers/{name}", name):
        try:
            config = try_to_load_from_cache(repo, "config.json", revision=revision)
            modules = try_to_load_from_cache(repo, "modules.json", revision=revision)
        except HFValidationError:
            raise EncoderError(
                f"The encoder {name!r} is neither a folder nor a model name on huggingface.co."
            ) from None
        # modules.json says how to pool, so it must be here or be known not to exist.
        files = [path for path in (modules, config) if isinstance(path, str)]
        if files and modules is not None:
            return Source(repo, Path(files[0]).parent.name)
    return None


def load_sentence_model(name: str, revision: str | None = None) -> "SentenceTransformer":
    """Load in float32 on the CPU. A model that is already here needs no network."""
    from sentence_transformers import SentenceTransformer

    source = locate(name, revision)
    for offline in (True, False) if source else (False,):
        try:
            with _without_progress_bars(offline):
                return (
                    SentenceTransformer(
                        source.name if source else name,
                        revision=source.revision if source else revision,
                        device="cpu",
                        local_files_only=offline,
                        trust_remote_code=False,
                    )
                    .float()
                    .eval()
                )
        except Exception as error:  # the hub, transformers and safetensors share no base error
            failure = error
    raise EncoderError(
        f"Can't load the encoder {name!r}: {first_line(failure)}. Check the name and the network, "
        "or give a folder that holds a sentence-transformers model."
    ) from failure


@contextmanager
def _without_progress_bars(hide: bool) -> Iterator[None]:
    """Hide the bar that transformers draws for every load; a download keeps its bars."""
    from transformers.utils import logging

    hide = hide and logging.is_progress_bar_enabled()
    if hide:
        logging.disable_progress_bar()
    try:
        yield
    finally:
        if hide:
            logging.enable_progress_bar()


def _hash_folder(folder: Path) -> str:
    digest = xxhash.xxh3_128()
    for path in sorted([*folder.glob("*"), *folder.glob("[0-9]*_*/*")]):
        if path.suffix in MODEL_FILES and path.is_file():
            digest.update(path.relative_to(folder).as_posix().encode())
            with path.open("rb") as file:
                while block := file.read(1 << 22):
                    digest.update(block)
    return digest.hexdigest()
