"""Corpus folders: `docs.jsonl.gz` (id, text, labels, then metadata columns) and `labels.json`."""

import gzip
import json
import os
import platform
from pathlib import Path
from typing import Any


def read_corpus(folder: Path, keywords: bool = False) -> tuple[list[dict[str, Any]], list[dict[str, Any]]]:
    """The documents, and the classes with or without their keywords."""
    with gzip.open(folder / "docs.jsonl.gz", "rt", encoding="utf-8") as lines:
        docs = [json.loads(line) for line in lines]
    classes = json.loads((folder / "labels.json").read_text(encoding="utf-8"))
    return docs, [{key: value for key, value in label.items() if keywords or key != "keywords"} for label in classes]


def metadata_columns(docs: list[dict[str, Any]]) -> list[str]:
    """Every column but the id, the text, the gold labels and the links."""
    return [name for name in docs[0] if name not in ("id", "text", "labels", "reference")]


def hardware() -> str:
    """What to quote beside a figure."""
    import torch

    gpu = f", {torch.cuda.get_device_name()}" if torch.cuda.is_available() else ""
    return f"{os.cpu_count()} {platform.machine()} cores, {torch.backends.cpu.get_cpu_capability()}{gpu}"
