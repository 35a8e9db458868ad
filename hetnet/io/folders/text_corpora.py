"""The folders whose documents are texts: WeSTClass, WeSHClass, X-Class, LOTClass, TaxoClass and ConWea."""

import csv
import io
import re
from pathlib import Path

import pandas as pd

from hetnet.errors import InputError, first_line
from hetnet.graph.table.cells import as_list, as_text, find_column, require_column
from hetnet.graph.taxonomy import Label, Taxonomy
from hetnet.io.files import parse_json, read_text
from hetnet.io.folders import side_files
from hetnet.io.folders.side_files import class_names, classes, document_lines, find, keyed, line_by_line, lines
from hetnet.io.folders.source import Source, documents, numbers

CLASS_FIRST = re.compile(r'^ *"?[\d.]+"? *([,;\t])', re.MULTILINE)
TAG = re.compile(r"(?:^|\s)\$([A-Z]+)_(\S+)")  # how MetaCat appends local metadata to the text
SPLITS = ("train", "test")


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
    examples = side_files.listed_documents(folder / "doc_id.txt", ids, taxonomy)
    return Source(table, taxonomy, gold, examples, metadata=dict.fromkeys(map(str.lower, kinds), "local"))


def weshclass(folder: Path) -> Source:
    """`dataset.txt` under a hierarchy."""
    return _one_a_line(folder, side_files.tree(folder))


def xclass(folder: Path) -> Source:
    """`dataset.txt` with flat classes."""
    return _one_a_line(folder, classes(folder, class_names(folder / "classes.txt")))


def _one_a_line(folder: Path, taxonomy: Taxonomy) -> Source:
    by_line, partial, seeds = (folder / name for name in ("labels.txt", "labels_sub.txt", "doc_id.txt"))
    texts = document_lines(find(folder, "dataset.txt"), by_line, partial, seeds)
    ids = numbers(len(texts))

    def gold() -> dict[str, list[str]]:
        return line_by_line(by_line, ids) or side_files.listed_documents(partial, ids, taxonomy)

    return Source(documents(ids, texts), taxonomy, gold, side_files.listed_documents(seeds, ids, taxonomy))


def lotclass(folder: Path) -> Source:
    """`train.txt` and `test.txt`. An id names the file and the line, from 0: `test.txt:7`."""
    by_line = {split: folder / f"{split}_labels.txt" for split in SPLITS}
    paths = {split: find(folder, f"{split}.txt") for split in SPLITS}
    texts = {split: document_lines(path, by_line[split]) for split, path in paths.items() if path.exists()}
    ids = {split: [f"{split}.txt:{row}" for row in range(len(texts[split]))] for split in texts}

    def gold() -> dict[str, list[str]]:
        return {id: c for split in ids for id, c in line_by_line(by_line[split], ids[split]).items()}

    table = pd.concat([documents(ids[split], texts[split], split=split) for split in texts], ignore_index=True)
    return Source(table, classes(folder, class_names(folder / "label_names.txt")), gold)


def taxoclass(folder: Path) -> Source:
    """The release that came with TELEClass. An id names the subfolder: `test/7`."""
    places = {"": folder} | {f"{split}/": folder / split for split in SPLITS}
    named = next((path for place in places.values() if (path := place / "labels.txt").exists()), folder / "labels.txt")
    names = {id: name.replace("_", " ") for id, name in keyed(named)}
    parents = side_files.hierarchy(folder / "label_hierarchy.txt")
    if unnamed := parents.keys() - names.keys():
        raise InputError(f"The class {min(unnamed)!r} of label_hierarchy.txt isn't in {named}. Add its name there.")
    tables = []
    for prefix, place in places.items():
        if (path := find(place, "corpus.txt")).exists():
            rows = [line.partition("\t") for line in lines(path) if line]
            if loose := [id for id, tab, _ in rows if not (id.strip().isdecimal() or (tab and id[0] != '"'))]:
                raise InputError(
                    f"The line {loose[0][:40]!r} of {path} has no id. Write an id, a tab and the text, unquoted."
                )
            ids, texts = [prefix + id.strip() for id, _, _ in rows], [text for _, _, text in rows]
            tables.append(documents(ids, texts, split=prefix.rstrip("/")))
    if not tables:
        raise InputError(f"There is no corpus.txt in {folder}, or in its train or test. If it is zipped, unpack it.")

    def gold() -> dict[str, str]:
        paths = {prefix: find(place, "doc2labels.txt") for prefix, place in places.items()}
        return {prefix + id: cell for prefix, path in paths.items() if path.exists() for id, cell in keyed(path)}

    return Source(pd.concat(tables, ignore_index=True), classes(folder, names, parents), gold)


def conwea(folder: Path) -> Source:
    """`df.pkl` and `seedwords.json`. The caller has the user's consent to unpickle."""
    path, seeded = folder / "df.pkl", folder / "seedwords.json"
    seeds = parse_json(read_text(seeded), seeded)
    if not isinstance(seeds, dict):
        raise InputError(f'{seeded} must give each class its words, as in {{"baking": ["oven"]}}. Correct it.')
    taxonomy = Taxonomy(Label(as_text(c), as_text(c), keywords=tuple(as_list(seeds[c], ","))) for c in seeds)
    try:
        frame = pd.DataFrame(pd.read_pickle(path))
    except Exception as error:  # a pickle can raise anything
        raise InputError(f"{path} isn't a readable DataFrame ({first_line(error)}). Save it again.") from error
    ids, labels = numbers(len(frame)), find_column(frame, "label")
    table = documents(ids, require_column(frame, "sentence", f"the text of {path}"))
    return Source(table, taxonomy, lambda: {} if labels is None else dict(zip(ids, labels, strict=True)))
