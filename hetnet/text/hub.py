"""Find a pretrained model, on disk where possible, and tell which version of it this is."""

import logging
import os
import random
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeVar

import torch
import xxhash
from huggingface_hub import try_to_load_from_cache
from huggingface_hub.errors import HFValidationError

from hetnet.errors import EncoderError, first_line
from hetnet.runtime import quietly

if TYPE_CHECKING:
    from sentence_transformers import SentenceTransformer

logger = logging.getLogger("hetnet")

DEFAULT_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL_ENCODER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
MODEL_FILES = {".bin", ".json", ".model", ".safetensors", ".txt"}

# What is loaded: a sentence-transformers model, or a transformers model with that head.
Kind = Literal["sentence", "bare", "masked-LM", "NLI"]
AUTO_CLASSES = {"bare": "AutoModel", "masked-LM": "AutoModelForMaskedLM", "NLI": "AutoModelForSequenceClassification"}
Loaded = TypeVar("Loaded")


@dataclass(frozen=True)
class Source:
    """A model's hub name and commit, or its folder and a hash of the files there."""

    name: str
    revision: str


def obtain(name: str, revision: str | None = None, kind: Kind = "sentence") -> Source:
    """The model on this machine, downloaded if need be, and in that revision if one is given."""
    source = locate(name, revision, kind)
    if source is None:
        logger.info("Downloading the encoder %s", name)
        load_sentence_model(name, revision) if kind == "sentence" else load_transformer(name, revision, kind)
        source = locate(name, revision, kind)
    if source is None:
        raise EncoderError(f"Can't find the encoder {name!r} in the Hugging Face cache. Give its folder.")
    if revision not in (None, source.revision, source.revision.split("+")[0]):  # format 1 hashed no routes
        raise EncoderError(f"The encoder {name!r} has changed since the model was fitted. Restore it, or fit again.")
    return source


def locate(name: str, revision: str | None = None, kind: Kind = "sentence") -> Source | None:
    """The model as it lies on this machine; None if it has to be downloaded first."""
    folder = Path(os.path.expanduser(name))
    if folder.is_dir():
        return Source(str(folder.resolve()), _revision(folder))
    if folder.is_file():
        raise EncoderError(f"The encoder {name!r} is a file. Name the folder that holds the model.")
    for repo in (name,) if "/" in name or kind != "sentence" else (f"sentence-transformers/{name}", name):
        try:
            config = try_to_load_from_cache(repo, "config.json", revision=revision)
            modules = try_to_load_from_cache(repo, "modules.json", revision=revision)
        except HFValidationError:
            raise EncoderError(
                f"The encoder {name!r} is neither a folder nor a model name on huggingface.co."
            ) from None
        # modules.json says how to pool, so it must be here or be known not to exist.
        files = [path for path in (modules, config) if isinstance(path, str)]
        if files and (modules is not None or kind != "sentence"):
            return Source(repo, Path(files[0]).parent.name)
    return None


def model_folder(source: Source) -> Path | None:
    """Where the model's files are, if they include a transformer's configuration."""
    if os.path.isdir(source.name):
        return Path(source.name)
    config = try_to_load_from_cache(source.name, "config.json", revision=source.revision)
    return Path(config).parent if isinstance(config, str) else None


def load_sentence_model(name: str, revision: str | None = None) -> "SentenceTransformer":
    """Load in float32 on the CPU. A model that is already here needs no network."""

    def build(name: str, **options: Any) -> "SentenceTransformer":
        from sentence_transformers import SentenceTransformer

        return SentenceTransformer(name, device="cpu", **options).float().eval()

    return _load(name, revision, "sentence", build)


def load_transformer(name: str, revision: str | None, kind: Kind) -> tuple[Any, Any]:
    """The model, frozen and in float32 on the CPU, and its tokenizer."""

    def build(name: str, **options: Any) -> tuple[Any, Any]:
        import transformers

        auto = getattr(transformers, AUTO_CLASSES[kind])
        model, report = auto.from_pretrained(name, dtype=torch.float32, output_loading_info=True, **options)
        tokenizer = transformers.AutoTokenizer.from_pretrained(name, **options)
        if any(not key.startswith("pooler.") for key in report["missing_keys"]):
            raise ValueError("some of its weights are missing" if kind == "bare" else f"it has no {kind} head")
        if (
            not tokenizer.is_fast
            or tokenizer.pad_token_id is None
            or len(tokenizer) <= len(tokenizer.added_tokens_decoder)
        ):
            raise ValueError("it has no fast tokenizer with a padding token")
        if model.config.is_encoder_decoder and kind != "NLI":
            raise ValueError("it has a decoder, and an encoder such as BERT is needed")
        return model.requires_grad_(False).eval(), tokenizer

    return _load(name, revision, kind, build)


def _load(name: str, revision: str | None, kind: Kind, build: Callable[..., Loaded]) -> Loaded:
    source = locate(name, revision, kind)
    where, revision = (source.name, source.revision) if source else (name, revision)
    state = random.getstate()  # which importing rich draws from
    for offline in (True, False) if source else (False,):
        try:
            # A missing pooler is drawn from the global generator, and a head that is left off is reported.
            with _without_progress_bars(offline), quietly("transformers"), torch.random.fork_rng([]):
                return build(where, revision=revision, local_files_only=offline, trust_remote_code=False)
        except Exception as error:  # the hub, transformers and safetensors share no base error
            failure = error
        finally:
            random.setstate(state)
    wanted = {"sentence": "a sentence-transformers", "bare": "a transformers", "NLI": "an NLI"}.get(kind, f"a {kind}")
    raise EncoderError(
        f"Can't load the encoder {name!r}: {first_line(failure)}. Check the name and the network, "
        f"or give a folder that holds {wanted} model."
    ) from failure


@contextmanager
def _without_progress_bars(hide: bool) -> Iterator[None]:
    """Hide the bar that transformers draws for every load; a download keeps its bars."""
    from transformers.utils import logging as library

    hide = hide and library.is_progress_bar_enabled()
    if hide:
        library.disable_progress_bar()
    try:
        yield
    finally:
        if hide:
            library.enable_progress_bar()


def _revision(folder: Path) -> str:
    """A hash of the model's files and its modules', and one of a router's modules if it has any."""
    own, routed = (
        [*folder.glob("*"), *folder.glob("[0-9]*_*/*")],
        [*folder.glob("*_[0-9]*_*/*"), *folder.glob("[0-9]*_*/*/*")],
    )
    return "+".join(_hash_files(folder, files) for files in ([own, routed] if routed else [own]))


def _hash_files(folder: Path, files: list[Path]) -> str:
    digest = xxhash.xxh3_128()
    for path in sorted(files):
        if path.suffix in MODEL_FILES and path.is_file():
            digest.update(path.relative_to(folder).as_posix().encode())
            with path.open("rb") as file:
                while block := file.read(1 << 22):
                    digest.update(block)
    return digest.hexdigest()
