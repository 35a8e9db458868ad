"""Apply the classes' rules to documents."""

import logging
from collections import defaultdict
from collections.abc import Callable, Collection
from functools import reduce

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from hetnet.errors import SupervisionError, listing, suggest
from hetnet.graph.rule import found_in
from hetnet.graph.table.cells import fold
from hetnet.graph.table.columns import Column, Values
from hetnet.graph.table.schema import Schema
from hetnet.graph.table.votes import NO_VOTES, Votes, pooled
from hetnet.graph.taxonomy import Taxonomy

logger = logging.getLogger("hetnet")


def check_rules(taxonomy: Taxonomy, schema: Schema) -> dict[str, Column]:
    """Raise unless every rule can be applied to such documents. Return the column that each of their keys means."""
    by_name = {fold(column.name): column for column in schema.metadata}
    columns = {}
    for rule, classes in taxonomy.rules.items():
        problem = f"The class {taxonomy.ids[classes[0]]!r} has the rule {rule.name[:60]!r}"
        if rule.patterns and not schema.text:
            raise SupervisionError(f"{problem}, but the documents have no text. Name its column (--text).")
        for key in rule.values:
            if (column := by_name.get(fold(key))) is None:
                raise SupervisionError(
                    f"{problem}, but no column {key!r} is read as metadata. Read it (--metadata {key}), or change "
                    f"the rule. {suggest(key, [*(column.name for column in schema.metadata), 'regex'])}"
                )
            if column.bins:
                raise SupervisionError(
                    f"{problem}, but the column {column.name!r} is cut into ranges. "
                    f"Keep its values (--global {column.name}), or remove the rule."
                )
            columns[key] = column
    return columns


def rule_votes(
    taxonomy: Taxonomy,
    schema: Schema,
    texts: NDArray[np.object_],
    values_of: Callable[[Column], Values],
    gone: NDArray[np.bool_] | None = None,
    earlier: Votes = NO_VOTES,
) -> Votes:
    """The votes of all the rules. For a document whose text is `gone`, a regex holds if its rule voted `earlier`."""
    if not (rules := taxonomy.rules):
        return NO_VOTES
    wanted: dict[str, set[str]] = defaultdict(set)
    for rule in rules:
        for key, options in rule.values.items():
            wanted[key].update(map(fold, options))
    having = {key: _rows_by_value(values_of(c), wanted[key]) for key, c in check_rules(taxonomy, schema).items()}
    arrow = pa.array(texts, pa.large_string()) if any(rule.patterns for rule in rules) else None
    parts = []
    for rule, classes in rules.items():
        holding = [
            np.unique(np.concatenate([having[key].get(fold(option), NO_VOTES.row) for option in options]))
            for key, options in rule.values.items()
        ]
        rows = reduce(np.intersect1d, holding) if holding else np.arange(len(texts))
        if arrow is not None and rule.patterns:
            searched = arrow.take(rows) if holding else arrow
            found = np.logical_or.reduce([found_in(searched, pattern) for pattern in rule.patterns])
            if gone is not None:
                found = np.where(gone[rows], np.isin(rows, earlier.row[earlier.by([rule.name])]), found)
            rows = rows[found]
        parts += [Votes(rows, np.full(len(rows), label), np.zeros_like(rows), (rule.name,)) for label in classes]
    return pooled(parts)


def note_idle(votes: Votes, taxonomy: Taxonomy, known: Collection[str] = ()) -> None:
    """Warn of the rules that have no votes, except for those that are `known` from an earlier fit."""
    active = {*known, *(votes.names[source] for source in np.unique(votes.source))}
    if idle := [(rule.name, classes[0]) for rule, classes in taxonomy.rules.items() if rule.name not in active]:
        logger.warning(
            "These rules match no document: %s. Check their spelling, beginning with the class %r.",
            listing([name for name, _ in idle]), taxonomy.ids[idle[0][1]],
        )  # fmt: skip


def _rows_by_value(values: Values, wanted: set[str]) -> dict[str, NDArray[np.int64]]:
    """The rows that have each of the wanted values, in any letter case."""
    names = pd.Index(sorted(wanted), dtype=object)
    code = names.get_indexer(pd.Index(list(map(fold, values.names)), dtype=object))[values.code]
    row, code = values.row[code >= 0], code[code >= 0]
    ends = np.bincount(code, minlength=len(names)).cumsum()
    return dict(zip(names, np.split(row[code.argsort(kind="stable")], ends[:-1]), strict=True))
