"""The folders whose documents are records with metadata: MetaCat, HIMECat, LTRN and hetnet's own."""

import re
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from hetnet.errors import InputError, listing
from hetnet.graph.table.cells import as_list, as_text, find_column, fold, require_column, without_blank_rows
from hetnet.graph.table.columns import Role
from hetnet.graph.table.corpus import as_ids
from hetnet.graph.taxonomy import Label, Taxonomy
from hetnet.io.files import byte_blocks, parse_json, read_text
from hetnet.io.folders.side_files import classes, find, keyed, line_by_line, lines, listed_documents, readable, tree
from hetnet.io.folders.source import Source, documents, numbers
from hetnet.io.labels import read_labels
from hetnet.io.tables import read_table

GOLD = ("label", "labels", "label_name")
LINKS = "reference"
TEXT_FIELD = re.compile(rb'(?i)"text"\s*:')
ROLES: dict[str, Role | None] = {"global": "global", "local": "local", "metadata": None}


def corpus_files(folder: Path) -> list[Path]:
    """Find the JSON files that hold documents, whatever their names. hetnet's own output files don't count."""
    paths = (path for path in sorted(folder.glob("*.json*")) if re.search(r"\.jsonl?(\.gz)?$", path.name))
    starts = ((path, next(byte_blocks(path), b"").replace(b"\0", b"")) for path in paths if path.is_file())
    return [path for path, start in starts if TEXT_FIELD.search(start) and b'"confidence":' not in start[:999]]


def metacat(folder: Path) -> Source:
    """Flat classes by number. Their names, if any, are those that the records pair with the numbers."""
    table, gold = _records(_corpus_file(folder))
    listed = [key for key, _ in keyed(folder / "doc_id.txt")] if (folder / "doc_id.txt").exists() else []
    pairs = gold.reindex(columns=["label", "label_name"]).map(as_text).drop_duplicates().to_numpy()
    named = {label: readable(name) for label, name in pairs if label.isdecimal() and name}
    numbered = [label for label, _ in pairs if label.isdecimal()] if all(map(str.isdecimal, listed)) else []
    ids = sorted({*listed, *named, *numbered} or {label for label, _ in pairs if label}, key=lambda id: (len(id), id))
    taxonomy = classes(folder, {id: named.get(id, id) for id in ids}) if ids else Taxonomy([])
    examples = listed_documents(folder / "doc_id.txt", list(table["id"]), taxonomy)
    return Source(table, taxonomy, partial(_gold_cells, gold), examples, metadata=_roles(folder))


def himecat(folder: Path) -> Source:
    """Records under the hierarchy of `label_hier.txt`."""
    (table, gold), taxonomy = _records(_corpus_file(folder)), tree(folder)
    ids = list(table["id"])
    examples = listed_documents(folder / "doc_id.txt", ids, taxonomy)
    by_line = partial(line_by_line, folder / "labels.txt", ids)
    return Source(table, taxonomy, lambda: _gold_cells(gold) or by_line(), examples, metadata=_roles(folder))


def ltrn(folder: Path) -> Source:
    """The train, dev and test documents as one graph. `train_labels.csv` holds the examples."""
    taxonomy = Taxonomy(Label(name, name) for name in lines(folder / "label_list.txt") if name)
    sheets = {split: find(folder, f"{split}_docs.csv") for split in ("train", "dev", "test")}
    tables = []
    for split, path in sheets.items():
        if path.exists():
            texts, values = _by_id(path, "text"), _by_id(find(folder, f"{split}_metadata.jsonl"), "metadata")
            lists = [_weighty(values.get(id)) for id in texts]
            tables.append(documents(texts, texts.values(), attribute=lists, split=split))
    table = pd.concat(tables, ignore_index=True)
    seeds = folder / "train_labels.csv"
    examples = {
        id: [taxonomy.ids[label] for label in taxonomy.indices(cell, f"The label of {id!r} in {seeds}")]
        for id, cell in _by_id(seeds, "label").items()
    }
    if lost := examples.keys() - set(table["id"]):
        raise InputError(f"{seeds} names the document {min(lost)!r}, which the folder doesn't have. Remove that row.")

    def gold() -> dict[str, object]:
        paths = (folder / "train_labels_all.csv", sheets["dev"], sheets["test"])
        return {id: cell for path in paths for id, cell in _by_id(path, "label", optional=True).items()}

    return Source(table, taxonomy, gold, examples, metadata={"attribute": "local"} if any(table["attribute"]) else ())


def own(folder: Path) -> Source:
    """`docs.jsonl` and `labels.json`. Every further field is metadata, but `reference` holds links."""
    table, gold = _records(find(folder, "docs.jsonl"))
    taxonomy, roles = read_labels(folder / "labels.json"), metadata_roles(table)
    return Source(table, taxonomy, partial(_gold_cells, gold), metadata=roles, links=LINKS if LINKS in table else None)


def metadata_roles(fields: Iterable[str]) -> dict[str, Role | None]:
    """The roles of the metadata fields of `docs.jsonl`. Authors are global, even where there are several."""
    return {name: "global" if name == "author" else None for name in fields if name not in ("id", "text", LINKS, *GOLD)}


def example(folder: Path) -> Source:
    """The example corpus, from names alone."""
    return Source(
        read_table(folder / "repos.csv"),
        read_labels(folder / "labels.json"),
        lambda: read_table(folder / "gold.csv").set_index("id")["label"].to_dict(),
        text=("name", "description"),
        metadata=("owner", "topics", "language"),
    )


def _corpus_file(folder: Path) -> Path:
    paths = corpus_files(folder)
    paths = [path for path in paths if path.name.split(".")[0] in (folder.resolve().name, "dataset")][:1] or paths
    if len(paths) > 1:
        names = listing([path.name for path in paths])
        raise InputError(f"Any of {names} could hold the documents of {folder}. Call the right one dataset.json.")
    return paths[0]


def _records(path: Path) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The records without their gold labels, and those by id. Rows are numbered unless each has an id of its own."""
    records = parse_json(read_text(path), path, lines=True)
    table = read_table(records).rename(columns=lambda name: fold(name) if fold(name) in ("id", "text", LINKS) else name)
    ids = [as_text(cell) for cell in table.get("id", ())]
    if len(set(ids) - {""}) < len(table):
        ids = numbers(len(table))
    gold = [name for name in table if fold(name) in GOLD]
    labels = table[gold].rename(columns=fold).set_axis(ids)
    return table.drop(columns=gold).assign(id=pd.Series(ids, dtype=object)), labels


def _gold_cells(gold: pd.DataFrame) -> dict[str, Any]:
    return dict(gold.get("labels", gold.get("label", {})).items())


def _roles(folder: Path) -> dict[str, Role | None]:
    path = folder / "meta_dict.json"
    listed = parse_json(read_text(path), path) if path.exists() else {}
    if not isinstance(listed, dict) or listed.keys() - ROLES.keys():
        raise InputError(f"{path} must list fields under 'global' and 'local', or under 'metadata'. Correct it.")
    return {name: ROLES[key] for key, names in listed.items() for name in as_list(names)}


def _by_id(path: Path, column: str, optional: bool = False) -> dict[str, object]:
    if not path.exists():
        return {}
    table = without_blank_rows(read_table(path, ("ID", column)))
    if not len(table) or (optional and find_column(table, column) is None):
        return {}
    ids, cells = as_ids(require_column(table, "ID", str(path))), require_column(table, column, str(path))
    if len(twice := ids[pd.Index(ids).duplicated()]):
        raise InputError(f"{path} has the ID {twice[0]!r} twice. Keep one row for each.")
    return dict(zip(ids, cells, strict=True))


def _weighty(values: object) -> list[str]:
    """The values of a list, or those that a dictionary gives a weight."""
    return as_list([value for value, weight in values.items() if weight] if isinstance(values, dict) else values)
