"""Paths such as `Food > Bread`, and the classes that they share."""

import logging
import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace

from hetnet.errors import listing
from hetnet.graph.table.cells import as_list, fold
from hetnet.graph.taxonomy import PATH_JOINT, QUANTITY, Label

logger = logging.getLogger("hetnet")

PATH_STEP = re.compile(r"\s+>\s+|(?<=[^\W\d])\s*>\s*(?=[^\W\d])")  # not the > of "age >65" or "a->b"
COMPARISON = re.compile(r"\s*(?:[<≤≥=]|>=)")
IMPLIED, NAMED, FULL = range(3)  # how a class is given: as a step of a path, by its name alone, or with fields


def join_path(parent: str | None, name: str) -> str:
    """The path of a class below `parent`."""
    return f"{parent}{PATH_JOINT}{name}" if parent else name


def merge(found: Iterable[tuple[Label, int]]) -> list[Label]:
    """Merge the classes that paths share, ignoring letter case. Two full entries for one id both stay."""
    labels: list[Label] = []
    seen: dict[str, tuple[int, int]] = {}
    twice = []
    for label, how in found:
        above, joint, _ = label.id.rpartition(PATH_JOINT)
        if joint and fold(above) in seen:
            label = replace(label, id=labels[seen[fold(above)][0]].id + label.id[len(above) :])
        position, before = seen.get(fold(label.id), (None, IMPLIED))
        if position is None or how == before == FULL:
            seen[fold(label.id)] = len(labels), how
            labels.append(label)
            continue
        twice += [label.id] * (how == before == NAMED)
        seen[fold(label.id)] = position, max(how, before)
        labels[position] = label if how == FULL else labels[position]
    if twice:
        logger.warning("These classes are listed more than once, and count once: %s.", listing(twice))
    labels = _join_comparisons(labels, {labels[position].id for position, how in seen.values() if how == IMPLIED})
    known = {fold(text) for label in labels for text in (label.id, label.name)}
    return [replace(label, parents=_split_parents(label.parents, known)) for label in labels]


def _join_comparisons(labels: list[Label], implied: set[str]) -> list[Label]:
    """Read `Age > 65` as one class and not as a path, unless something else shows that `Age` is a class."""
    compared = {fold(label.id[: found.start()]) for label in labels if (found := COMPARISON.search(label.id))}
    children, joined = defaultdict(list), {}
    for label in labels:
        children["".join(label.parents[:1])].append(label)
    for parent in (label for label in labels if label.id in implied):
        below = children[parent.id]
        is_numeric = all(QUANTITY.match(child.name) for child in below)
        if fold(parent.id) in compared or (is_numeric and (len(below) == 1 or compared)):
            joined[parent.id] = parent
    whole = []
    for label in labels:
        while above := joined.get("".join(label.parents[:1])):
            label = replace(label, name=join_path(above.name, label.name), parents=above.parents + label.parents[1:])
        whole.append(label)
    return [label for label in whole if label.id not in joined]


def _split_parents(parents: tuple[str, ...], known: set[str]) -> tuple[str, ...]:
    """A comma separates parents, unless it is part of a class's name. pandas writes 7 as 7.0 beside blanks."""
    found = (parent for text in parents for parent in ([text] if fold(text) in known else as_list(text, ",")))
    return tuple(parent if fold(parent) in known else parent.removesuffix(".0") for parent in found)
