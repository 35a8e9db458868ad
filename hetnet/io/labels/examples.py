"""Examples and gold labels from files, tables and dictionaries, as one table."""

import os
import re
from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from hetnet.graph.table.annotations import FORM, LABEL_COLUMNS, NAMES, standardise
from hetnet.graph.table.cells import as_list, fold
from hetnet.graph.table.hugging_face import is_dataset
from hetnet.graph.table.label_cells import JOINED, refuse_form
from hetnet.graph.taxonomy import Taxonomy
from hetnet.io.files import kind_of, parse_json, read_text
from hetnet.io.labels import read_labels
from hetnet.io.tables import KINDS, Table, join, read_table
from hetnet.storage.paths import as_path

type Labelled = Table | Mapping[Any, Any] | pd.Series | Sequence[Table]

FASTTEXT = re.compile(r"(?<!\S)__label__(\S+)")


def read_examples(sources: Labelled | Sequence[Labelled], *, encoding: str | None = None) -> pd.DataFrame:
    """Read labelled documents from one source or several as a single table, for `read` and `update`.

    Args:
        sources: A file, a table, a dictionary `{id: label}` or a Series, or a list of these. The exports of Prodigy,
            Label Studio and doccano and fastText's files are recognised. A list of dictionaries is one table.
        encoding: The encoding of any text files that aren't UTF-8.
    """
    if not isinstance(sources, list | tuple) or all(isinstance(source, Mapping) for source in sources):
        return _read_source(sources, encoding)
    tables = [_read_source(source, encoding) for source in sources]
    spellings = {fold(name): name for table in tables[::-1] for name in table.columns}
    if len(tables) > 1:
        tables = [table.astype(object).rename(columns=lambda name: spellings[fold(name)]) for table in tables]
    return join(tables)


def _read_source(source: Any, encoding: str | None = None) -> pd.DataFrame:
    """One source of examples or gold labels. A dictionary, a Series or a JSON object maps ids to labels."""
    if isinstance(source, Mapping | pd.Series) and not is_dataset(source):
        return standardise(pd.DataFrame(list(source.items()), columns=["id", "label"], dtype=object))
    if not isinstance(source, str | os.PathLike):
        return standardise(read_table(source))
    path = as_path(source)
    if path.is_file() and kind_of(path) not in {*KINDS} - {".txt"}:
        lines = read_text(path, encoding).split("\n")
        if any(map(FASTTEXT.search, lines)):
            rows = [(FASTTEXT.findall(line) or None, FASTTEXT.sub("", line).strip(" ,")) for line in lines]
            return standardise(pd.DataFrame(rows, columns=["label", "text"], dtype=object), str(source))
    table = read_table(source, ("id", "text", "label", "labels"), encoding=encoding)
    is_table = {"id", "text", "annotations", *LABEL_COLUMNS} & {fold(name) for name in table.columns}
    if kind_of(path) == ".json" and path.is_file() and not is_table:
        pairs = parse_json(read_text(path, encoding), path, pairs=tuple)  # as pairs, since an id may be there twice
        if isinstance(pairs, tuple):
            table = pd.DataFrame(list(pairs), columns=["id", "label"], dtype=object)
    return standardise(table, str(source))


def classes_of(examples: pd.DataFrame) -> Taxonomy:
    """The classes that the examples name."""
    table = standardise(examples)
    if len(unnamed := table[table[FORM] != NAMES]):
        raise refuse_form(unnamed, "examples")
    names = dict.fromkeys(name for cell in table["label"] for name in as_list(cell))

    def parts(name: str) -> list[str]:  # a#b is two labels in doccano's export, or if one of them occurs alone
        is_two = JOINED.fullmatch(name) and ("Comments" in table or names.keys() & name.split("#"))
        return name.split("#") if is_two else [name]

    found = pd.Series([part for name in names for part in parts(name)], dtype=object)
    return read_labels(found[~found.map(fold).duplicated()].tolist())
