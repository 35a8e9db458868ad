"""Whether two folders hold the same pretrained model.

A folder's *revision* is a hash of its files' bytes. A model's *fingerprint* is a hash of its weights, vocabulary and
settings, so it stays the same when the model is cloned, downloaded in another way or saved again.
"""

import hashlib
import json
import re
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

import torch
import xxhash
from safetensors.torch import load_file

from hetnet.internals.bert import POOLINGS, USUAL

MODEL_SUFFIXES = {".bin", ".json", ".model", ".safetensors", ".txt"}
MODEL_TEXTS = re.compile("config|dict|index|merges|modules|token|vocab")  # other text and JSON files are unrelated
WEIGHTS = (r"(adapter_)?model(-\d+-of-\d+)?\.safetensors", r"(pytorch|adapter)_model(-\d+-of-\d+)?\.bin")
# Settings that saving adds or rewrites, and that don't affect the outputs.
BOOKKEEPING = re.compile(
    r"^_|_version$|dtype$|dropout|dimension$|^tie_|^module_(in|out)put_name$"
    r"|^(architectures|auto_map|gradient_checkpointing|similarity_fn_name|use_cache)$"
)
TOKENIZER_SETTINGS = {"do_lower_case": True, "tokenize_chinese_chars": True, "strip_accents": None}
TOKENIZER_SETTINGS |= USUAL["tokenizer_config"]


def folder_revision(folder: Path, unrelated: Collection[Path] = ()) -> str:
    """Hash the model's files and the given `unrelated` ones. A router's modules get a second hash."""
    hashes = []
    for files in _files(folder):
        digest = xxhash.xxh3_128()
        for path in (path for path in files if path in unrelated or not _is_unrelated(path)):
            digest.update(path.relative_to(folder).as_posix().encode())
            with path.open("rb") as file:
                while block := file.read(1 << 22):
                    digest.update(block)
        hashes.append(digest.hexdigest())
    return "+".join(hashes)


def has_revision(folder: Path, revision: str) -> bool:
    """Whether a folder's own records show that it holds this commit, or its files have this hash."""
    files = [path for part in _files(folder) for path in part]
    if is_commit(revision):
        needed = [path for path in files if not _is_unrelated(path)]
        return folder.name == revision or (bool(needed) and all(_downloaded(folder, path, revision) for path in needed))
    # Saved models may hold a hash that includes the unrelated files of the time, which are now the oldest.
    unrelated = sorted(filter(_is_unrelated, files), key=lambda path: path.stat().st_mtime)
    return any(folder_revision(folder, unrelated[:count]) == revision for count in range(len(unrelated), -1, -1))


def is_commit(revision: str | None) -> bool:
    """Whether this is a revision on the hub, and not a folder's hash."""
    return bool(re.fullmatch("[0-9a-f]{40}", revision or ""))


def compute_fingerprint(folder: Path, sentences: bool) -> str:
    """A hash of what decides the outputs. `sentences` is whether the model is run as a sentence encoder."""
    digest = xxhash.xxh3_128()
    for module in sorted({path.parent for part in _files(folder) for path in part}) if sentences else [folder]:
        if settings := _relevant(_settings(module, sentences)):
            digest.update(json.dumps([module.relative_to(folder).as_posix(), settings], sort_keys=True).encode())
        for name, weight in sorted(dict(_weights(module)).items()):
            if weight.is_floating_point() and not name.startswith("pooler."):
                digest.update(name.encode() + xxhash.xxh3_128_digest(weight.detach().float().contiguous().numpy().data))
    return digest.hexdigest()


def bodies(folder: Path) -> Iterator[tuple[Path, str | None]]:
    """The folder of each configured module, with its `model_type` if it is a transformer."""
    for path in (path for part in _files(folder) for path in part if path.name == "config.json"):
        yield path.parent, json.loads(path.read_bytes()).get("model_type")


def _files(folder: Path) -> list[list[Path]]:
    """The files of the model and its modules and, apart, those of a router's modules."""
    own, routed = (
        [path for pattern in patterns for path in folder.glob(pattern)]
        for patterns in (("*", "[0-9]*_*/*"), ("*_[0-9]*_*/*", "[0-9]*_*/*/*"))
    )
    parts = [own, routed] if routed else [own]
    return [sorted(path for path in part if path.suffix in MODEL_SUFFIXES and path.is_file()) for part in parts]


def _is_unrelated(path: Path) -> bool:
    return path.suffix in (".json", ".txt") and not MODEL_TEXTS.search(path.name)


def _downloaded(folder: Path, path: Path, commit: str) -> bool:
    """Whether `hf download --local-dir` noted this commit for the file, and the hash that the file still has."""
    record = folder / ".cache/huggingface/download" / f"{path.relative_to(folder)}.metadata"
    noted = record.read_text().split() if record.is_file() else []
    if len(noted) < 2 or noted[0] != commit:
        return False
    as_git_blob = hashlib.sha1(b"blob %d\0" % path.stat().st_size, usedforsecurity=False)
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256" if len(noted[1]) == 64 else as_git_blob.copy).hexdigest() == noted[1]


def _weights(module: Path) -> Iterator[tuple[str, torch.Tensor]]:
    """Yield a module's weights. Like the libraries, this prefers safetensors to pickles."""
    safe, pickled = ([path for path in module.iterdir() if re.fullmatch(form, path.name)] for form in WEIGHTS)
    for path in safe or pickled:
        yield from (load_file(path) if safe else torch.load(path, "cpu", weights_only=True)).items()


def _settings(module: Path, sentences: bool) -> dict[str, Any]:
    """What a module's JSON files say, spelled in one way for all versions of the libraries."""

    def read(name: str) -> Any:
        path, used = module / f"{name}.json", sentences or not ("sentence" in name or name == "modules")
        return json.loads(path.read_bytes()) if used and path.is_file() else {}

    names = ("config", "sentence_bert_config", "config_sentence_transformers", "adapter_config", "router_config")
    settings: dict[str, Any] = {
        name: {key: value for key, value in read(name).items() if USUAL.get(name, {}).get(key) != value}
        for name in names
    }
    config, options, tokenizer = settings["config"], read("tokenizer_config"), read("tokenizer")
    modes = [key for key in list(config) if key.startswith("pooling_mode_") and config.pop(key)]
    if modes or "pooling_mode" in config:
        config.setdefault("pooling_mode", POOLINGS.get(modes[0], modes) if len(modes) == 1 else modes)
        config["without_prompt"] = not config.pop("include_prompt", True)
    limit = settings["sentence_bert_config"].pop("max_seq_length", None)
    vocabulary = json.dumps([tokenizer.get("model", {}).get(key) for key in ("vocab", "merges")], sort_keys=True)
    others = [path for path in module.iterdir() if path.suffix in (".model", ".txt") and not _is_unrelated(path)]
    changed = [(key, options[key]) for key, usual in TOKENIZER_SETTINGS.items() if options.get(key, usual) != usual]
    return settings | {
        "modules": [(part["path"], part["type"].split(".")[-1]) for part in read("modules")],
        "length": limit or options.get("model_max_length"),
        "options": changed,
        "tokenizer": [vocabulary, tokenizer.get("normalizer"), [part["content"] for part in tokenizer["added_tokens"]]]
        if tokenizer
        else [xxhash.xxh3_128_hexdigest(path.read_bytes()) for path in sorted(others)],
    }


def _relevant(value: Any) -> Any:
    """The settings without bookkeeping, and without the empty values that saving fills in."""
    if not isinstance(value, dict):
        return value
    return {key: kept for key, part in value.items() if not BOOKKEEPING.search(key) and (kept := _relevant(part))}
