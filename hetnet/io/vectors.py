"""Node vectors in word2vec's text format."""

import os
from pathlib import Path

import numpy as np
import pandas as pd

from hetnet.errors import InputError, listing, suggest
from hetnet.graph.hetgraph import HetGraph
from hetnet.graph.table.schema import Names, as_names
from hetnet.io.convert.round_trip import graph_of, named_types
from hetnet.io.files import escaped, kind_of, same_file, writing_text
from hetnet.methods.base import Method
from hetnet.ops.maths import present
from hetnet.storage.paths import PathLike, as_path
from hetnet.text.word2vec_format import has_header, parse_vector, vector_lines


def write_vectors(
    source: HetGraph | Method, path: PathLike, node_types: Names | None = None, *, attribute: str | None = None
) -> None:
    """Write node vectors in word2vec's text format, which gensim and most embedding viewers read.

    A node is called `type:name`, or just `name` if `node_types` is one string. Spaces, control characters
    and `%` in it are percent-encoded, which `urllib.parse.unquote` undoes.

    Args:
        source: A graph, or a fitted model, whose graph is then written.
        path: The file to write, gzipped if it ends in `.gz`. Only an earlier file of vectors is replaced.
        node_types: The node types to write. The default is all whose vectors are as long as the documents'.
        attribute: The attribute to write. The default is the embedding `z` if the nodes have one, or else `x`.
    """
    path, graph = as_path(path), graph_of(source)
    _check_destination(path, getattr(source, "word_vectors", None))
    known = named_types(graph, words=True)[0]
    wanted = as_names(node_types) or known
    if unknown := [node_type for node_type in wanted if node_type not in (*known, "word")]:
        raise InputError(f"The graph has no node type {unknown[0]!r}. {suggest(unknown[0], known)}")
    attribute = attribute or ("z" if any("z" in graph[node_type] for node_type in wanted) else "x")
    found = {key: graph[key][attribute] for key in wanted if getattr(graph[key].get(attribute), "ndim", 0) == 2}
    if not found or (node_types and len(found) < len(wanted)):
        lacking = listing([node_type for node_type in wanted if node_type not in found])
        given = "model.graph_" if isinstance(source, Method) else "graph"
        raise InputError(
            f"The nodes {lacking} have no vectors {attribute!r}. "
            f"Write ops.EmbedNodes()({given}), which gives nodes of every type `z`."
        )
    dim = next(iter(found.values())).shape[1]
    if node_types and any(vectors.shape[1] != dim for vectors in found.values()):
        raise InputError(f"The vectors of {listing(wanted)} differ in size. Write each to its own file.")
    found = {key: vectors.detach().float().cpu() for key, vectors in found.items() if vectors.shape[1] == dim}
    numbers = " %.9g" * dim + "\n"  # enough digits to give each float32 back
    with writing_text(path) as file:
        file.write(f"{sum(int(present(vectors).sum()) for vectors in found.values())} {dim}\n")
        for node_type, vectors in found.items():
            prefix = "" if isinstance(node_types, str) else f"{escaped(node_type)}:"
            for name, vector in zip(graph[node_type].name, vectors.numpy(), strict=True):
                if vector.any():
                    file.write(prefix + escaped(name) + numbers % tuple(vector.tolist()))


def read_vectors(path: PathLike) -> pd.DataFrame:
    """A word2vec, fastText or GloVe text file as a table, indexed by the names as they are written."""
    path = as_path(path)
    rows = [(name, parse_vector(path, name, numbers)) for name, numbers in vector_lines(path)]
    return pd.DataFrame(np.stack([vector for _, vector in rows]), pd.Index([name for name, _ in rows], dtype=object))


def _check_destination(path: Path, pretrained: PathLike | None) -> None:
    if kind_of(path) == ".bin":
        raise InputError(f"Can't write {path}: the format is text. End its name in .vec or .txt.")
    if not os.path.isfile(path) or not os.path.getsize(path):
        return
    is_input = pretrained is not None and same_file(path, as_path(pretrained))
    if is_input or not has_header(path):
        what = "the model's pretrained vectors" if is_input else "something else"
        raise InputError(f"{path} holds {what}, which would be lost. Name another file.")
