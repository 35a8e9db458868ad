"""The folders whose documents are CSV: WeSTClass, MetaCat's derived copy, and LTRN."""

import csv
import io
import re
from pathlib import Path

import pandas as pd

from hetnet.errors import InputError
from hetnet.graph.table.cells import as_list, as_text, find_column, require_column, without_blank_rows
from hetnet.graph.table.corpus import as_ids
from hetnet.graph.taxonomy import Label, Taxonomy
from hetnet.io.files import read_text
from hetnet.io.folders.side_files import class_names, classes, find, keyed, lines, listed_documents
from hetnet.io.folders.source import Source, documents, numbers
from hetnet.io.tables import read_table

CLASS_FIRST = re.compile(r'^ *"?[\d.]+"? *([,;\t])', re.MULTILINE)
TAG = re.compile(r"(?:^|\s)\$([A-Z]+)_(\S+)")  # how MetaCat appends local metadata to the text


def classed_rows(text: str, path: Path | str) -> tuple[list[str], list[str]]:
    """The class numbers and the texts of a CSV whose rows hold a number and then one cell of text or more."""
    first = CLASS_FIRST.search(text)
    limit = csv.field_size_limit(max(len(text), 1))
    try:
        reader = csv.reader(io.StringIO(text), delimiter=first[1] if first else ",", skipinitialspace=True)
        rows = [[*map(as_text, row)] or [""] for row in reader]
    finally:
        csv.field_size_limit(limit)
    filled = [number for number, row in enumerate(rows) if any(row)]
    rows = rows[filled[0] : filled[-1] + 1] if filled else []  # blank rows between documents keep their numbers
    if len(rows) > 1 and re.search("class|label", rows[0][0], re.IGNORECASE):  # a header
        del rows[0]
    labels = [row[0].removesuffix(".0") for row in rows]
    for number, label in enumerate(labels, start=1):
        if label and not label.isdecimal():
            raise InputError(
                f"Row {number} of {path} begins with {label[:40]!r}. Put a class's number or nothing there."
            )
    return labels, ["\n".join(filter(None, row[1:])) for row in rows]


def westclass(folder: Path) -> Source:
    """`dataset.csv`. WeSTClass counts its classes from 1 there; MetaCat from 0, and it appends the tags."""
    path = find(folder, "dataset.csv")
    labels, texts = classed_rows(read_text(path), path)
    if (folder / "classes.txt").exists():
        names = class_names(folder / "classes.txt")
    else:
        listing = next(filter(Path.exists, (folder / "keywords.txt", folder / "doc_id.txt")), folder / "classes.txt")
        names = {key: key for key, _ in keyed(listing)}
        if "0" in labels and all(map(str.isdecimal, names)):  # counted from 0, so the rows show the unlisted classes
            names = {key: key for key in map(str, sorted(map(int, {*names, *filter(None, labels)})))}
    taxonomy, ids = classes(folder, names), numbers(len(texts))

    def gold() -> dict[str, str]:
        given = {id: int(label) for id, label in zip(ids, labels, strict=True) if label}
        from_one = max(given.values(), default=0) == len(names) or (folder / "classes.txt").exists()
        first = int(from_one and 0 not in given.values())
        return {id: str(label - first) for id, label in given.items()}

    tags = [TAG.findall(text) for text in texts] if not (folder / "classes.txt").exists() else []
    kinds = sorted({kind for found in tags for kind, _ in found} - {"ID", "TEXT"})
    table = documents(ids, [TAG.sub("", text) for text in texts] if kinds else texts)
    for kind in kinds:
        table[kind.lower()] = [[value for own, value in found if own == kind] for found in tags]
    examples = listed_documents(folder / "doc_id.txt", ids, taxonomy)
    return Source(table, taxonomy, gold, examples, metadata=dict.fromkeys(map(str.lower, kinds), "local"))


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
