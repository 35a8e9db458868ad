"""Corpus folders: those of the nine original implementations as they are, and hetnet's own."""

import logging
import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from hetnet.errors import InputError
from hetnet.io.files import default_encoding
from hetnet.io.folders import metadata_corpora, text_corpora
from hetnet.io.folders.side_files import find
from hetnet.io.folders.source import Source
from hetnet.io.tables.shards import shards_in
from hetnet.storage.paths import PathLike, as_path

logger = logging.getLogger("hetnet")

RECORDS = "JSON records"  # in place of a file's name: any file that `corpus_files` finds
SEEDS = ("keywords.txt", "doc_id.txt")


@dataclass(frozen=True)
class Layout:
    """A folder is in a layout if it has all the files that it `needs`. The reader may open `others` too."""

    name: str
    reader: Callable[[Path], Source]
    needs: tuple[str, ...]
    others: tuple[str, ...] = ()


LTRN_FILES: tuple[str, ...] = ("train_labels.csv", "train_labels_all.csv", "dev_docs.csv", "test_docs.csv")
LTRN_FILES += tuple(f"{split}_metadata.jsonl" for split in ("train", "dev", "test"))
TAXO_FILES = tuple(f"{at}{name}.txt" for at in ("", "train/", "test/") for name in ("corpus", "labels", "doc2labels"))
LOTCLASS_FILES = ("test.txt", "train_labels.txt", "test_labels.txt")
HIMECAT_FILES = ("meta_dict.json", "dataset.txt", "labels.txt")

# The first that fits is taken: MetaCat and HIMECat keep derived copies in their predecessors' layouts.
LAYOUTS = (
    Layout("hetnet", metadata_corpora.own, ("docs.jsonl", "labels.json")),
    Layout("example", metadata_corpora.example, ("repos.csv", "labels.json"), ("gold.csv", "examples.csv", "new.csv")),
    Layout("LTRN", metadata_corpora.ltrn, ("train_docs.csv", "label_list.txt"), LTRN_FILES),
    Layout("ConWea", text_corpora.conwea, ("df.pkl", "seedwords.json")),
    Layout("TaxoClass", text_corpora.taxoclass, ("label_hierarchy.txt",), TAXO_FILES),
    Layout("LOTClass", text_corpora.lotclass, ("train.txt", "label_names.txt"), LOTCLASS_FILES),
    Layout("HIMECat", metadata_corpora.himecat, ("label_hier.txt", "meta_dict.json", RECORDS), HIMECAT_FILES),
    Layout("WeSHClass", text_corpora.weshclass, ("dataset.txt", "label_hier.txt"), ("labels.txt", "labels_sub.txt")),
    Layout("HIMECat", metadata_corpora.himecat, ("label_hier.txt", RECORDS), HIMECAT_FILES),
    Layout("MetaCat", metadata_corpora.metacat, ("meta_dict.json", RECORDS), ("dataset.csv",)),
    Layout("WeSTClass", text_corpora.westclass, ("dataset.csv", "classes.txt")),
    Layout("WeSTClass", text_corpora.westclass, ("dataset.csv", "keywords.txt"), ("classes.txt",)),
    Layout("MetaCat", metadata_corpora.metacat, ("doc_id.txt", RECORDS), ("meta_dict.json", "dataset.csv")),
    Layout("MetaCat", text_corpora.westclass, ("dataset.csv", "doc_id.txt"), ("classes.txt", "meta_dict.json")),
    Layout("X-Class", text_corpora.xclass, ("dataset.txt", "classes.txt"), ("labels.txt", "labels_sub.txt")),
)


def is_folder(docs: object) -> bool:
    """Whether this is the path of a folder, other than one of Parquet shards."""
    if not (isinstance(docs, str | os.PathLike) and os.path.isdir(folder := as_path(docs))):
        return False
    return not any(shards_in(folder)) or layout_of(folder) is not None


def layout_of(folder: Path) -> Layout | None:
    """The layout that a folder's files show."""
    return next((layout for layout in LAYOUTS if all(_has(folder, name) for name in layout.needs)), None)


def read_folder(path: PathLike, allow_pickle: bool = False, encoding: str | None = None) -> Source:
    """The corpus in a folder. `encoding` is as in `read_table`."""
    folder = as_path(path)
    if (layout := layout_of(folder)) is None:
        raise InputError(f"Can't read {folder}: it is a folder, and in no layout that hetnet knows. {_hint(folder)}")
    if layout.reader is text_corpora.conwea and not allow_pickle:
        raise InputError(
            f"{folder / 'df.pkl'} is a pickle, and opening one can run any code. "
            "If you trust its source, allow it: --allow-pickle, or allow_pickle=True."
        )
    logger.info("Reading %s in the %s layout.", folder, layout.name)
    source = default_encoding(encoding)(layout.reader)(folder)
    if not len(source.table):
        raise InputError(f"There are no documents in {folder}. Give at least one.")
    return replace(source, read_gold=default_encoding(encoding)(source.read_gold))


def input_files(folder: Path) -> list[Path]:
    """The files that a corpus folder is read from, or would be if they were there."""
    if (layout := layout_of(folder)) is None:
        return []
    paths = [folder / f"{name}{packed}" for name in (*layout.needs, *layout.others, *SEEDS) for packed in ("", ".gz")]
    return paths + (metadata_corpora.corpus_files(folder) if RECORDS in layout.needs else [])


def _has(folder: Path, name: str) -> bool:
    return bool(metadata_corpora.corpus_files(folder)) if name == RECORDS else os.path.isfile(find(folder, name))


def _hint(folder: Path) -> str:
    """What the nearest layouts lack."""
    hints: dict[str, str] = {}
    for layout in LAYOUTS:
        found = [name for name in layout.needs if name != RECORDS and _has(folder, name)]
        if found and layout.name != "example":
            lacking = " and ".join(name for name in layout.needs if name not in found)
            hints.setdefault(layout.name, f"{lacking} for the {layout.name} layout")
    return f"Add {', or '.join(hints.values())}." if hints else "Name the file of documents."
