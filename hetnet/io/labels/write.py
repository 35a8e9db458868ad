"""Write the classes as a labels file, which reads back to the same classes."""

import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import pandas as pd
import yaml

from hetnet.errors import InputError
from hetnet.graph.taxonomy import Taxonomy
from hetnet.io.files import kind_of, same_file, writing_text
from hetnet.io.labels.paths import join_path
from hetnet.io.labels.records import FIELDS, RECORD_FIELDS
from hetnet.io.tables.serialise import sheet_lines
from hetnet.storage.atomic import check_writable
from hetnet.storage.paths import PathLike, as_path

KINDS = (".yaml", ".yml", ".json", ".csv")
LINE_WIDTH = 100


def check_labels_output(path: Path, inputs: Iterable[Path] = (), *, replace: bool = True) -> None:
    """Raise unless a labels file could be written there. It may replace no input and, without `replace`, nothing."""
    if kind_of(path) not in KINDS:
        raise InputError(f"Can't tell how to write the classes to {path}. End its name in .yaml, .json or .csv.")
    if any(same_file(path, source) for source in inputs):
        raise InputError(f"The output {path} is also an input, and would be lost. Name another file.")
    check_writable(path)
    if not replace and path.exists() and path.stat().st_size:
        raise InputError(f"{path} exists, and may hold your edits. Name another file, or delete this one.")


def write_labels(taxonomy: Taxonomy, path: PathLike, *, sizes: Mapping[str, int] | None = None) -> None:
    """Write the classes to a file that can be edited, and given as `labels`.

    Args:
        taxonomy: The classes, such as a model's `taxonomy_`.
        path: A name that ends in `.yaml`, `.json` or `.csv`.
        sizes: The number of documents in each class, by id. It is only for the reader of the file.
    """
    check_labels_output(path := as_path(path))
    order = [name for name in (*FIELDS, *RECORD_FIELDS) if name != "children"]
    records = []
    for fields in taxonomy.to_list():
        if fields["id"] == fields["name"] and ">" not in fields["name"]:  # Editing the name then renames the class.
            del fields["id"]
        record = {name: _plain(fields[name]) for name in order if fields.get(name)}
        records.append(record | ({"size": int(sizes.get(fields.get("id", fields["name"]), 0))} if sizes else {}))
    if kind_of(path) != ".csv":
        records = _nested(taxonomy, records)
    with writing_text(path) as file:
        if kind_of(path) == ".csv":
            rows = [{"id": record["name"]} | record for record in records]
            cells = [{name: _cell(value) for name, value in row.items()} for row in rows]
            columns = [name for name in order if any(name in row for row in rows)]
            file.writelines(sheet_lines([pd.DataFrame(cells, columns=columns, dtype=object)], ","))
        elif kind_of(path) == ".json":
            file.write(json.dumps(records, ensure_ascii=False, indent=2) + "\n")
        else:
            options: dict[str, Any] = {"allow_unicode": True, "sort_keys": False, "width": LINE_WIDTH}
            file.write("\n".join(yaml.dump([record], Dumper=_Dumper, **options) for record in records))


def _nested(taxonomy: Taxonomy, records: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Put each class whose id is its path among its parent's `children`, so that renaming the parent takes one edit."""
    top: list[dict[str, Any]] = []
    above: list[tuple[str, dict[str, Any]]] = []  # the records that the next one can go into without changing the order
    for label, record in zip(taxonomy.labels, records, strict=True):
        while above and (label.parents, label.id) != ((above[-1][0],), join_path(above[-1][0], label.name)):
            above.pop()
        if above and ">" not in label.name:
            del record["id"], record["parents"]
            above[-1][1].setdefault("children", []).append(record)
        else:
            above.clear()
            top.append(record)
        above.append((label.id, record))
    return top


def _plain(value: Any) -> Any:
    return list(value) if isinstance(value, tuple) else value


def _cell(value: Any) -> Any:
    return json.dumps(value, ensure_ascii=False) if isinstance(value, list) else value


class _Dumper(yaml.SafeDumper):
    """Puts a list of short texts, such as keywords, on one line."""

    def represent_sequence(self, tag: str, sequence: Any, flow_style: bool | None = None) -> yaml.SequenceNode:
        short = all(isinstance(item, str) and len(item) < LINE_WIDTH // 3 for item in sequence)
        return super().represent_sequence(tag, sequence, short)
