"""The small text files of research folders. Each one's syntax is told from its content."""

import re
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from hetnet.errors import InputError
from hetnet.graph.table.cells import as_text
from hetnet.graph.taxonomy import Label, Taxonomy
from hetnet.io.files import read_text

ROOT = "ROOT"
NUMBERED = re.compile(r"(\d+)\s*:(.*)")


def find(folder: Path, name: str) -> Path:
    """The file of that name, or its gzipped copy if there is only that."""
    packed = folder / f"{name}.gz"
    return packed if packed.is_file() and not (folder / name).exists() else folder / name


def lines(path: Path, expected: Callable[[], int] = int) -> list[str]:
    """One item a line. Blank lines at the end count only as far as they make up the `expected` number."""
    found = [as_text(line) for line in read_text(path).removesuffix("\n").split("\n")]
    filled = next((row for row in range(len(found), 0, -1) if found[row - 1]), 0)
    wanted = expected() if filled < len(found) else filled
    return found[: wanted if filled < wanted <= len(found) else filled]


def document_lines(path: Path, by_line: Path, *by_number: Path) -> list[str]:
    """Read one document a line. Blank lines at the end are documents only if the other files count them."""

    def counted() -> int:
        listed = (rest for other in by_number if other.exists() for _, rest in keyed(other))
        rows = [int(row) + 1 for rest in listed for row in rest.replace(",", " ").split() if row.isdecimal()]
        return max([len(lines(by_line)) if by_line.exists() else 0, *rows])

    return lines(path, counted)


def _fields(line: str) -> list[str]:
    """A line's parts between tabs or, if it has none, between spaces."""
    return [part.strip() for part in line.split("\t" if "\t" in line else None) if part.strip()]


def keyed(path: Path) -> list[tuple[str, str]]:
    """Split each line into a key and the rest, as in `0:oven,flour` or `baking<tab>oven flour`."""
    pairs = []
    for line in filter(None, lines(path)):
        numbered = NUMBERED.fullmatch(line)
        key = str(int(numbered[1])) if numbered else _fields(line)[0]
        pairs.append((key, (numbered[2] if numbered else line[len(key) :]).strip()))
    return pairs


def class_names(path: Path) -> dict[str, str]:
    """The names by number, from lines like `0:baking`, or from bare names in their order."""
    names = list(filter(None, lines(path)))
    if not any(re.match(r"0\s*:", name) for name in names):
        return {str(number): " ".join(name.split()) for number, name in enumerate(names)}
    if len(found := dict(keyed(path))) < len(names) or not all(map(NUMBERED.fullmatch, names)):
        raise InputError(f"Each line of {path} must have a number of its own, as in '0:baking'. Correct the file.")
    return found


def hierarchy(path: Path) -> dict[str, list[str]]:
    """Each class's parents, from lines that list a parent and then its children."""
    parents: dict[str, list[str]] = {}
    for parent, *children in map(_fields, filter(None, lines(path))):
        if parent != ROOT:
            parents.setdefault(parent, [])
        for child in children:
            parents.setdefault(child, []).extend([parent] * (parent != ROOT))
    return parents


def readable(name: str) -> str:
    """`$Image-Generation` and `rye_bread` as words. A code such as `physics.flu-dyn` keeps its hyphens."""
    return " ".join(re.sub("_" if "." in name else "[-_]", " ", name.lstrip("$")).split()) or name


def classes(folder: Path, names: Mapping[str, str], parents: Mapping[str, Sequence[str]] | None = None) -> Taxonomy:
    """The classes with these names by id, and with the folder's keywords if it has any."""
    if not names:
        raise InputError(f"The folder {folder} lists no classes. Fill in its file of classes.")
    bare = Taxonomy(Label(id, name or id, tuple((parents or {}).get(id, ()))) for id, name in names.items())
    words: dict[int, list[str]] = defaultdict(list)
    if (path := folder / "keywords.txt").exists():
        numbered = any(map(NUMBERED.fullmatch, lines(path)))
        for key, rest in keyed(path):
            words[bare.index(key, f"A class in {path}")] += rest.split("," if numbered or "," in rest else None)
    keywords = (tuple(filter(None, map(str.strip, words[position]))) for position in range(len(bare)))
    return Taxonomy(replace(label, keywords=own) for label, own in zip(bare.labels, keywords, strict=True))


def listed_documents(path: Path, ids: Sequence[str], taxonomy: Taxonomy) -> dict[str, list[str]]:
    """Documents' classes by id, from lines that give a class and then its documents' row numbers."""
    found: dict[str, list[str]] = defaultdict(list)
    for key, rest in keyed(path) if path.exists() and ids else ():
        label = taxonomy.ids[taxonomy.index(key, f"A class in {path}")]
        for row in rest.replace(",", " ").split():
            if not row.isdecimal() or int(row) >= len(ids):
                raise InputError(
                    f"{path} lists {row!r} for the class {key!r}, but the documents are numbered "
                    f"from 0 to {len(ids) - 1}. Correct it there."
                )
            found[ids[int(row)]].append(label)
    return dict(found)


def line_by_line(path: Path, ids: Sequence[str]) -> dict[str, list[str]]:
    """Documents' classes by id, from a file with a line for each document."""
    if not path.exists():
        return {}
    if len(found := lines(path, lambda: len(ids))) != len(ids):
        raise InputError(f"{path} has {len(found):,} lines for {len(ids):,} documents. Give each document one line.")
    return {id: line.split("\t") for id, line in zip(ids, found, strict=True)}


def tree(folder: Path) -> Taxonomy:
    """The classes of `label_hier.txt`. Their ids keep the file's spelling."""
    parents = hierarchy(folder / "label_hier.txt")
    return classes(folder, {id: readable(id) for id in parents}, parents)
