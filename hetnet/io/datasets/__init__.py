"""Labelled corpora for trying and comparing methods: public ones by name, and folders."""

import random
import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

import pandas as pd

from hetnet.errors import InputError, check_count, listing, suggest
from hetnet.graph.table.schema import Metadata
from hetnet.graph.taxonomy import Taxonomy
from hetnet.io.datasets.public import CORPORA
from hetnet.io.folders import is_folder, layout_of, read_folder
from hetnet.io.folders.source import Source
from hetnet.io.read import read
from hetnet.storage.paths import PathLike, as_path

if TYPE_CHECKING:
    from hetnet.graph.hetgraph import HetGraph

__all__ = ["NAMES", "Dataset", "load"]

NAMES = tuple(CORPORA)


class Dataset(NamedTuple):
    """A corpus's graph, and the gold labels by id of the documents that aren't examples."""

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
    """Load a labelled corpus as a graph and its gold labels. A public corpus is downloaded once and verified.

    Args:
        name: One of `NAMES`, or a corpus folder.
        examples: How many documents of each leaf class become examples, though never more than half of them.
            The default is the folder's own examples, if it has any.
        limit: The size of a random sample to keep, in its order. A folder's own examples are drawn first.
        seed: The random seed of the examples and of the sample.
        keywords: Whether the classes keep their keywords and descriptions.
        metadata: The metadata columns to use. The default is all of them, and `[]` leaves out the links too.
        split: The only split to keep (`train`, `dev` or `test`), in a corpus that has splits.
        allow_pickle: Whether to open a folder's pickle, which can run any code.

    Example:
        >>> graph, gold = load("datasets/repositories", examples=2)
        >>> graph.num_docs, len(gold)
        (300, 276)
    """
    for option, value, least in (("examples", examples, 0), ("limit", limit, 1), ("seed", seed, 0)):
        if value is not None:
            check_count(value, option, least)
    public = CORPORA.get(re.sub("[- ]", "_", name.lower())) if isinstance(name, str) else None
    if is_folder(name) and (public is None or layout_of(as_path(name))):  # A corpus folder of that name comes first.
        source = read_folder(name, allow_pickle)
    elif public is None:
        raise InputError(f"{str(name)!r} is neither a folder nor a public corpus. {suggest(str(name), NAMES)}")
    else:
        source = public()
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
        labels, leaves = gold.explode(), [source.taxonomy.ids[leaf] for leaf in source.taxonomy.leaves]
        first_leaves = labels[labels.isin(leaves)].groupby(level=0, sort=False).first()
        drawn = draw_examples(first_leaves.to_dict(), examples, int(seed))
        source = replace(source, examples={id: [label] for id, label in drawn.items()})
    return Dataset(read(source.table, **source.arguments()), gold[~gold.index.isin(source.examples)])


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
