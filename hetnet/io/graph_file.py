"""Graph files, which name the tables that hold a graph's nodes and edges."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from hetnet.errors import InputError, first_line
from hetnet.graph.network.spec import Tables, is_spec, parse_spec
from hetnet.io.files import check_readable, kind_of, read_text
from hetnet.io.labels.formats import parse_yaml
from hetnet.io.tables import read_table
from hetnet.storage.paths import PathLike, as_path

type Graph = PathLike | Mapping[str, Any] | Tables


def is_graph(docs: object) -> bool:
    """Whether this is a graph file, its content or its tables, and not one table."""
    if isinstance(docs, str | os.PathLike):
        return kind_of(as_path(docs)) in (".yaml", ".yml")
    return isinstance(docs, Tables) or is_spec(docs)


def read_tables(graph: Graph, *, encoding: str | None = None) -> Tables:
    """Open the tables of a graph, for a fitted model's `predict`, `explain`, `suggest` or `update`.

    Args:
        graph: A graph file in YAML, or a dictionary of the same form, in which a DataFrame may stand for any file.
        encoding: The encoding of any files that aren't UTF-8.

    Example:
        >>> list(read_tables("datasets/papers/graph.yaml").nodes)
        ['paper', 'author', 'venue']
    """
    if isinstance(graph, Tables):
        return graph
    spec, folder = (graph, Path()) if isinstance(graph, Mapping) else _content(as_path(graph), encoding)

    def load(source: Any, expected: Sequence[str], own: str | None) -> pd.DataFrame:
        source = folder / as_path(source) if isinstance(source, str | os.PathLike) else source
        return read_table(source, expected, encoding=own or encoding)

    return parse_spec(spec, load, lambda given: _array(folder / as_path(given)) if _is_array_file(given) else given)


def read_for(model: Any, docs: Any, encoding: str | None = None) -> Any:
    """Read new documents for a fitted model. For one that labels a type of several, the result is their graph."""
    if is_graph(docs):
        return model.as_graph(read_tables(docs, encoding=encoding))[0]
    expected = [name for _, schema in ((None, model.schema_), *model.schema_.tables) for name in schema.columns]
    return model.as_graph(read_table(docs, expected, encoding=encoding))[0]


def graph_files(path: Path) -> list[Path]:
    """A graph file and the files that it names, as far as it can be read. Any other file stands for itself."""
    if not (is_graph(path) and path.is_file()):
        return [path]
    try:
        spec, folder = _content(path, "latin-1")
    except InputError:
        return [path]

    def named(value: Any, depth: int) -> list[Path]:
        if isinstance(value, dict | list) and depth:
            return [
                p for item in (value.values() if isinstance(value, dict) else value) for p in named(item, depth - 1)
            ]
        return [folder / os.path.expanduser(value)] if isinstance(value, str) and "." in value else []

    return [path, *named(spec, 3)]


def _content(path: Path, encoding: str | None) -> tuple[Any, Path]:
    check_readable(path)
    return parse_yaml(read_text(path, encoding), path), path.parent


def _is_array_file(given: Any) -> bool:
    return isinstance(given, os.PathLike) or (isinstance(given, str) and given.lower().endswith(".npy"))


def _array(path: Path) -> Any:
    check_readable(path)
    try:
        return np.load(path, mmap_mode="r", allow_pickle=False)
    except (ValueError, OSError, EOFError) as error:
        raise InputError(f"Can't read {path} as an array from numpy.save: {first_line(error)}.") from error
