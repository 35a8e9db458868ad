"""Build the hierarchy from paths such as `Food > Bread`, or from a column for each level."""

import logging
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from hetnet.errors import listing
from hetnet.graph.table.cells import as_list, as_text, fold
from hetnet.graph.taxonomy import PATH_JOINT, QUANTITY, Label
from hetnet.io.labels.fields import SHOWN_NAME, class_name, field_name, fields_by_name, name_field
from hetnet.limits import check_depth

logger = logging.getLogger("hetnet")

LEVEL = re.compile(r"(?:level|tier|l|category)_?(\d{1,3})")
PATH_STEP = re.compile(r"\s+>\s+|(?<=[^\W\d])\s*>\s*(?=[^\W\d])")  # not the > of "age >65" or "a->b"
COMPARISON = re.compile(r"\s*(?:[<≤≥=]|>=)")
IMPLIED, NAMED, FULL = range(3)  # how a class is given: as a step of a path, by its name alone, or with fields


def join_path(parent: str | None, name: str) -> str:
    """The path of a class below `parent`."""
    return f"{parent}{PATH_JOINT}{name}" if parent else name


def link_paths(source: Any) -> Any:
    """Give records their `parents` from a column for each level, or from a path beside the id."""
    if not isinstance(source, list) or not all(isinstance(row, Mapping) for row in source):
        return source
    fields = {key: field_name(key) for key in {key for row in source for key in row}}
    levels = sorted((int(found[1]), str(key)) for key, name in fields.items() if (found := LEVEL.fullmatch(name)))
    if not levels and ("id" not in fields.values() or {"parents", "children", SHOWN_NAME} & {*fields.values()}):
        return source
    rows, above, spellings = [], list[str](), dict[tuple[str, ...], str]()
    for record in source:
        row = fields_by_name(record)
        cells = [as_text(row.pop(fields[key], None)) for _, key in levels] or PATH_STEP.split(class_name(row))
        blank = next((level for level, step in enumerate(cells) if step), 0)  # a sheet may leave repeated steps out
        steps = [step for step in above[:blank] + cells[blank:] if step]
        check_depth(len(steps), "The classes are")
        above = steps or above
        if levels and class_name(row) not in ("", *steps[-1:]):  # the levels are only those above the class
            steps = [*steps, class_name(row)]
        folded = tuple(map(fold, steps))  # a step is spelt as it first was, whatever its letter case here
        rows.append((row, tuple(spellings.setdefault(folded[:end], step) for end, step in enumerate(steps, 1))))
    if "parents" in fields.values():  # IAB's taxonomies have both, and some make a top class its own parent
        for row, path in rows:
            is_own = as_text(row.get("parents")) == as_text(row.get("id"))
            row.update(name="".join(path[-1:]), parents=None if is_own else row.get("parents"))
        return [row for row, _ in rows]
    ids = {path: as_text(row.get("id")) or PATH_JOINT.join(path) for row, path in rows}
    parents = Counter(path[:1] for path in ids if len(path) > 1 and not QUANTITY.match(path[-1]))
    if not levels and not any(count > 1 or parent in ids for parent, count in parents.items()):
        return source
    linked = []
    for row, path in rows:
        for end in range(1, len(path)):
            if path[:end] not in ids:
                ids[path[:end]] = PATH_JOINT.join(path[:end])
                linked.append({"id": ids[path[:end]], "name": path[end - 1], "parents": [ids.get(path[: end - 1])]})
        own = {"id": as_text(row.get("id")) or PATH_JOINT.join(path), "name": "".join(path[-1:])}
        rest = {key: value for key, value in row.items() if key != name_field(row)}
        linked.append(rest | own | {"parents": [ids[path[:-1]]] if len(path) > 1 else []})
    return linked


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
