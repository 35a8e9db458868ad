"""Corpus folders: `docs.jsonl.gz` (id, text, labels, then metadata columns) and `labels.json`."""

import os
import platform
from pathlib import Path
from typing import Any

from hetnet.io.files import parse_json, read_text
from hetnet.io.folders.metadata_corpora import metadata_roles


def read_corpus(folder: Path, keywords: bool = False) -> tuple[list[dict[str, Any]], list[dict[str, Any]]]:
    """The documents, and the classes with or without their keywords."""
    docs, classes = (parse_json(read_text(folder / name), folder / name) for name in ("docs.jsonl.gz", "labels.json"))
    return docs, [{key: value for key, value in label.items() if keywords or key != "keywords"} for label in classes]


def enlarged(docs: list[dict[str, Any]], size: int) -> list[dict[str, Any]]:
    """That many documents. A copy begins at a later word and ends in its number, so no cache knows it."""

    def copied(doc: dict[str, Any], number: int) -> dict[str, Any]:
        words = doc["text"].split()
        text = " ".join([*words[number:], *words[:number], str(number)])
        return doc | {"id": f"{doc['id']}-{number}", "text": text} if number else doc

    return [copied(docs[row % len(docs)], row // len(docs)) for row in range(size)]


def metadata_columns(docs: list[dict[str, Any]]) -> list[str]:
    """Every column but the id, the text, the gold labels and the links."""
    return list(metadata_roles(docs[0]))


def hardware() -> str:
    """What to quote beside a figure."""
    import torch

    gpu = f", {torch.cuda.get_device_name()}" if torch.cuda.is_available() else ""
    return f"{os.cpu_count()} {platform.machine()} cores, {torch.backends.cpu.get_cpu_capability()}{gpu}"
