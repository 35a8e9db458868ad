"""A labels file's content as lists, dictionaries and strings, whatever its format."""

import logging
import os
import re
from functools import cache
from itertools import chain
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import pandas as pd
import yaml

from hetnet.errors import InputError, first_line, listing
from hetnet.graph.table.cells import as_text, fold
from hetnet.graph.taxonomy import PATH_JOINT
from hetnet.io.files import JSON_KINDS, kind_of, parse_json, read_text
from hetnet.io.tables import KINDS, join, read_table
from hetnet.io.tables.delimited import read_delimited, unescape
from hetnet.limits import MAX_RATIO

logger = logging.getLogger("hetnet")

MAX_ALIAS_CHARS = 1_000_000  # characters that the aliases of any YAML file may stand for
EXPECTED = ("id", "name", "label", "class", "category", "unique id", "level 1", "tier 1")
HEADER = re.compile(
    r"id|([\w ]+[ _])?((name|title|label|topic|theme|subject|intent|tag|type)s?|class(es)?|categor(y|ies))"
)
UNNAMED = re.compile(r"column \d+")  # what `read_table` calls a column without a header
NUMBERED_PATH = re.compile(r"(\S*(?:\d|://)\S*)\s+[-:\u2013\u2014]\s+(.+)")  # as in Google's and Shopify's taxonomies


def means_file(text: str) -> bool:
    """Whether a string is a path, rather than names separated by commas."""
    if kind_of(Path(text)) in (*KINDS, ".yaml", ".yml", ".xml", ".xls"):
        return True
    return "," not in text and ("/" in text or os.path.exists(text))


def read_label_file(path: Path, encoding: str | None) -> Any:
    """Parse a labels file by its extension. An unknown one means plain text, or Label Studio's XML."""
    kind = kind_of(path)
    if kind in (".xls", ".ods"):
        raise InputError(f"Can't read {path}, since {kind} files aren't supported. Save it as .xlsx or .csv.")
    if kind in (".csv", ".tsv", ".xlsx", ".parquet"):
        table = read_table(path, EXPECTED, encoding=encoding)
        if path.suffix.lower() == ".xlsx" and path.is_file():
            with pd.ExcelFile(path) as workbook:
                if len(sheets := workbook.sheet_names) > 1:
                    logger.warning("%s has the sheets %s, and only one is read as the classes.", path, listing(sheets))
        return _sheet(table.map(lambda cell: unescape(cell) if isinstance(cell, str) else cell))
    text = read_text(path, encoding)
    if kind in JSON_KINDS:
        return parse_json(text, path, lines=kind != ".json", pairs=_unique_keys)
    if kind == ".xml" or text.lstrip().startswith("<View"):
        return read_choices(text)
    if kind not in (".yaml", ".yml"):
        rows = [[fold(cell) for cell in line.split("\t")] for line in text.split("\n", 2)[:2]]
        if any(len(row) > 1 and {"id", "name"} & set(row) for row in rows):  # as Excel saves "Unicode text"
            return join(read_delimited([text].copy, path, EXPECTED, "\t"))
        return _with_ids(_outline(text))
    try:
        return yaml.load(text.replace("\xa0", " "), _TextLoader)
    except InputError:
        raise
    except (yaml.YAMLError, RecursionError, OverflowError, ValueError) as error:
        mark = getattr(error, "problem_mark", None)
        where = f" at line {mark.line + 1}" if mark else ""
        raise InputError(
            f"{path} isn't valid YAML{where}: {getattr(error, 'problem', None) or first_line(error)}. Correct it there."
        ) from error


def read_choices(config: str) -> list[dict[str, Any]]:
    """The classes in a labelling configuration of Label Studio: the choices of its one control, which may nest."""

    def choices(element: ElementTree.Element) -> list[dict[str, Any]]:
        found = [(choice, choice.attrib) for choice in element.findall("Choice")]
        return [
            {"name": own.get("value"), "id": own.get("alias"), "description": own.get("hint"), "children": choices(c)}
            for c, own in found
        ]

    try:
        root = ElementTree.fromstring(config.strip())
        tags = (tag for tag in root.iter() if tag.tag in ("Choices", "Taxonomy"))
        controls = {tag.get("name"): found for tag in tags if (found := choices(tag))}
    except (ElementTree.ParseError, RecursionError) as error:
        raise InputError(f"The labels file isn't valid XML: {first_line(error)}. Correct it there.") from error
    if len(controls) != 1:
        raise InputError(
            "An XML labels file must be a configuration of Label Studio with one list of choices, but this has "
            f"{listing(list(controls)) or 'none'}. Keep one <Choices> or <Taxonomy>, or list the names in a text file."
        )
    return next(iter(controls.values()))


def _sheet(table: pd.DataFrame) -> Any:
    """A table as it is, unless it has no header: then it lists names, or paths with a column for each level."""
    if len(table.columns) == 1 and HEADER.fullmatch(fold(table.columns[0])):
        return list(table.iloc[:, 0])
    first = ["" if UNNAMED.fullmatch(str(name)) else name for name in table.columns]
    rows = [row for cells in (first, *table.to_numpy(object)) if any(row := list(map(as_text, cells)))]
    if len(rows) == 1 and not {*map(fold, first)} & {*EXPECTED}:  # one line of names
        return rows[0]
    if len(first) == 1:
        if PATH_JOINT not in str(first[0]):
            logger.warning("The first line, %r, is taken as a class. If it is a header, change it to 'name'.", first[0])
        return _with_ids([row[0] for row in rows])
    start = int(all(row[0].isdecimal() for row in rows))  # Google's spreadsheet begins each row with an id
    paths = {tuple(filter(None, row[start:])) for row in rows}
    if not all(len(path) == 1 or path[:-1] in paths for path in paths):
        return table
    names = ["id"] * start + [f"level {level}" for level in range(1, len(first) + 1 - start)]
    return pd.DataFrame(rows, columns=names)


def _with_ids(lines: list[str]) -> list[Any]:
    """Lines such as `11 - Pets > Dogs` as records. In a flat list, such as `1 - poor`, the number is in the name."""
    found = [match for line in lines if (match := NUMBERED_PATH.fullmatch(line))]
    if len({match[1] for match in found}) < len(lines) or not any(PATH_JOINT in line for line in lines):
        return lines
    return [{"id": match[1], "name": match[2]} for match in found]


class _TextLoader(yaml.BaseLoader):
    """Builds only strings, lists and dictionaries, so the classes `no` and `1.10` keep their names."""

    def construct_document(self, node: yaml.Node) -> Any:
        @cache
        def size(node: yaml.Node) -> int:
            if isinstance(node, yaml.ScalarNode):
                return 1 + len(node.value)
            return 1 + sum(map(size, chain(*node.value) if isinstance(node, yaml.MappingNode) else node.value))

        if size(node) > max(MAX_ALIAS_CHARS, MAX_RATIO * node.end_mark.index):
            raise yaml.YAMLError(f"its aliases repeat it to over {MAX_RATIO} times its size")
        return super().construct_document(node)

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        pairs = self.construct_pairs(node, True)
        own = _unique_keys([(as_text(key), value) for key, value in pairs])
        merged = own.pop("<<", [])
        parts = [part for part in (merged if isinstance(merged, list) else [merged]) if isinstance(part, dict)]
        return {key: value for part in (*parts[::-1], own) for key, value in part.items()}

    def construct_scalar(self, node: Any) -> Any:
        return None if not node.style and node.value in ("~", "null") else super().construct_scalar(node)


def _unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for key, value in pairs:
        if key in found:
            raise InputError(f"The labels file has {key!r} twice in one place. Merge the two.")
        found[key] = value
    return found


def _outline(text: str) -> list[str]:
    """Each line as a path: an indented line stands below the last one that was indented less."""
    paths, above = [], [(-1, "")]
    for line in text.expandtabs().split("\n"):
        if line.strip() and not line.lstrip().startswith("# "):
            indent = (len(line) - len(line.lstrip())) // 2  # a single stray space is no indentation
            above = [step for step in above if step[0] < indent]
            paths.append(above[-1][1] + line.strip().removeprefix("- ").removeprefix("* "))
            above.append((indent, paths[-1] + PATH_JOINT))
    return paths
