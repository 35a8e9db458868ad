"""Labelled corpora for trying and comparing methods: public ones by name, and folders."""

import random
import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple

import pandas as pd

from hetnet.errors import InputError, check_count, listing, suggest
from hetnet.graph.table.schema import Metadata
from hetnet.graph.taxonomy import Taxonomy
from hetnet.io.datasets.public import CORPORA
from hetnet.io.files import PathLike, as_path
from hetnet.io.folders import is_folder, layout_of, read_folder
from hetnet.io.folders.source import Source
from hetnet.io.read import read

if TYPE_CHECKING:
    from hetnet.graph.hetgraph import HetGraph

__all__ = ["NAMES", "Dataset", "load"]

NAMES = tuple(CORPORA)


class Dataset(NamedTuple):
    """A graph, and by id the gold labels of its documents that aren't examples."""

    graph: "HetGraph"
    gold: pd.Series


def load(
    name: PathLike,
    *,
    examples: int | None = None,
    limit: int | None = None,
    seed: int = 0,
    keywords: bool = True,
    metadata: Metadata | None = None,
    split: str | None = None,
    allow_pickle: bool = False,
) -> Dataset:
    """The graph and the gold labels of a corpus. A public one is downloaded once, and checked.

    Args:
        name: one of `NAMES`, or a corpus folder.
        examples: how many documents of each leaf become examples, but never more than half of them.
            By default the folder's own examples, if it has any.
        limit: keep a random sample of this many documents, in their order. A folder's own examples are drawn first.
        seed: of both draws.
        keywords: if false, the classes have only their names.
        metadata: the columns to use in place of all; `[]` leaves out the links too.
        split: keep only `train`, `dev` or `test`, in a corpus that has them.
        allow_pickle: open a folder's pickle, which can run any code.

    Example:
        >>> graph, gold = load("datasets/repositories", examples=2)
        >>> graph.num_docs, len(gold)
        (300, 276)
    """
    for option, value, least in (("examples", examples, 0), ("limit", limit, 1), ("seed", seed, 0)):
        if value is not None:
            check_count(value, option, least)
    source = open_source(name, allow_pickle)
    if examples is not None:
        source = replace(source, examples={})
    if not keywords:
        bare = (replace(label, keywords=(), description="") for label in source.taxonomy.labels)
        source = replace(source, taxonomy=Taxonomy(bare))
    if metadata is not None:
        source = replace(source, metadata=metadata, links=source.links if metadata else None)
    source = replace(source, table=_sample(source, split, limit, int(seed)))
    gold = source.gold()
    gold = gold[gold.index.isin(source.table["id"])]
    if examples:
        if not len(gold):
            raise InputError(f"{name} has no gold labels to draw examples from. Leave the examples out.")
        drawn = draw_examples(first_leaves(gold, source.taxonomy), examples, int(seed))
        source = replace(source, examples={id: [label] for id, label in drawn.items()})
    return Dataset(read(source.table, **source.arguments()), gold[~gold.index.isin(source.examples)])


def open_source(name: PathLike, allow_pickle: bool = False) -> Source:
    """A corpus by name or from its folder. A corpus folder comes before a public corpus of the same name."""
    known = CORPORA.get(re.sub("[- ]", "_", name.lower())) if isinstance(name, str) else None
    if is_folder(name) and (known is None or layout_of(as_path(name))):
        return read_folder(name, allow_pickle)
    if known is None:
        raise InputError(f"{str(name)!r} is neither a folder nor a public corpus. {suggest(str(name), NAMES)}")
    return known()


def first_leaves(gold: Mapping[str, Any], taxonomy: Taxonomy) -> dict[str, str]:
    """The first leaf among each document's gold labels, if it has one."""
    leaves = {taxonomy.ids[leaf] for leaf in taxonomy.leaves}
    lists = {id: [cell] if isinstance(cell, str) else cell for id, cell in gold.items()}
    return {id: leaf for id, labels in lists.items() if (leaf := next((c for c in labels if c in leaves), None))}


def draw_examples(gold: Mapping[str, str], count: int, seed: int) -> dict[str, str]:
    """`count` documents of each class at random, but at most half of them, so that the class can still be scored."""
    members, rng = defaultdict(list), random.Random(seed)
    for id, label in gold.items():
        members[label].append(id)
    return {id: label for label, ids in sorted(members.items()) for id in rng.sample(ids, min(count, len(ids) // 2))}


def _sample(source: Source, split: str | None, limit: int | None, seed: int) -> pd.DataFrame:
    table = source.table
    if split is not None:
        splits = [name for name in dict.fromkeys(table.get("split", ())) if name]
        if split not in splits:
            remedy = f"Choose from {listing(splits)}." if splits else "It has none, so leave the split out."
            raise InputError(f"The corpus has no split {split!r}. {remedy}")
        table = table[table["split"] == split]
    if limit is not None:
        shuffled = table.sample(frac=1, random_state=seed)
        examples_first = (~shuffled["id"].isin(source.examples)).to_numpy().argsort(kind="stable")
        table = shuffled.iloc[examples_first[:limit]].sort_index()
    return table.reset_index(drop=True)
