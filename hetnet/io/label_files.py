"""A labels file's content as lists, dictionaries and strings, whatever its format."""

import os
import re
from functools import cache
from itertools import chain
from pathlib import Path
from typing import Any

import yaml

from hetnet.errors import InputError, first_line
from hetnet.graph.cells import as_text, fold
from hetnet.graph.taxonomy import PATH_JOINT
from hetnet.io.delimited import read_delimited
from hetnet.io.files import kind_of, parse_json, read_text
from hetnet.io.tables import KINDS, read_table
from hetnet.limits import RATIO

REPEATED = 1_000_000  # characters that the aliases of any YAML file may stand for
HEADER = re.compile(
    r"id|(name|title|label|topic|theme|subject|intent|tag)s?|class(es)?|categor(y|ies)|(label|class|category)[ _]name"
)


def means_file(text: str) -> bool:
    """Whether a string is a path, rather than names separated by commas."""
    if kind_of(Path(text)) in (*KINDS, ".yaml", ".yml"):
        return True
    return "," not in text and ("/" in text or os.path.exists(text))


def read_label_file(path: Path) -> Any:
    """Any extension but those of tables, JSON and YAML is plain text."""
    kind = kind_of(path)
    if kind in (".csv", ".tsv", ".xlsx", ".parquet"):
        table = read_table(path, ("id", "name", "label", "class", "category"))
        if len(table.columns) == 1 and not HEADER.fullmatch(fold(table.columns[0])):
            return [table.columns[0], *table.iloc[:, 0]]  # a bare list, with no header
        return list(table.iloc[:, 0]) if len(table.columns) == 1 else table
    text = read_text(path)
    if kind in (".json", ".jsonl", ".ndjson"):
        return parse_json(text, path, lines=kind != ".json", pairs=_unique_keys)
    if kind not in (".yaml", ".yml"):
        header = [fold(cell) for cell in text.partition("\n")[0].split("\t")]
        is_table = len(header) > 1 and {"id", "name"} & set(header)  # as Excel saves "Unicode text"
        return next(read_delimited([text].copy, path, header, "\t")) if is_table else _outline(text)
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


class _TextLoader(yaml.BaseLoader):
    """Builds only strings, lists and dictionaries, so the classes `no` and `1.10` keep their names."""

    def construct_document(self, node: yaml.Node) -> Any:
        @cache
        def size(node: yaml.Node) -> int:
            if isinstance(node, yaml.ScalarNode):
                return 1 + len(node.value)
            return 1 + sum(map(size, chain(*node.value) if isinstance(node, yaml.MappingNode) else node.value))

        if size(node) > max(REPEATED, RATIO * node.end_mark.index):
            raise yaml.YAMLError(f"its aliases repeat it to over {RATIO} times its size")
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
