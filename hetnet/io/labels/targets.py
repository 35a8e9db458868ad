"""Labels as scikit-learn and PyG hold them: a `y` of numbers or names, in which -1, None and NaN mean none."""

from collections.abc import Callable, Iterable, Sequence
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hetnet.errors import SupervisionError, listing
from hetnet.graph.table.cells import LISTS, as_text, fold
from hetnet.graph.taxonomy import Label, Taxonomy
from hetnet.io.labels import Labels, read_labels


class Targets(NamedTuple):
    """`classes` holds each entry's position in the taxonomy, or -1. `values` holds each class as `y` spells it."""

    taxonomy: Taxonomy
    classes: list[int]
    values: list[Any]


def is_labelled(value: Any) -> bool:
    """Whether an entry of `y` names a class. NumPy turns -1 among strings into "-1"."""
    return as_text(value) not in ("", "-1")


def read_targets(y: Sequence[Any], labels: Labels | None) -> Targets:
    """Match `y` to the classes by id or name; numbers that are no ids count the leaves from 0.

    Without `labels`, the distinct values of `y` are the classes.
    """
    seen = [value for value in dict.fromkeys(y) if is_labelled(value)]
    if labels is None:
        seen.sort(key=lambda value: (isinstance(value, str), value))
        taxonomy = Taxonomy(Label(as_text(value), as_text(value)) for value in seen)
        found, values = dict(zip(seen, range(len(seen)), strict=True)), seen
    else:
        taxonomy = read_labels(labels)
        found, values = _match(seen, taxonomy)
    return Targets(taxonomy, [found[value] if is_labelled(value) else -1 for value in y], values)


def in_class_ids(y: Iterable[Any], taxonomy: Taxonomy | None) -> list[Any]:
    """A label or a list for each entry of `y`. Numbers that name no class, and one-hot rows, become leaves' ids."""
    rows = [list(cell) if isinstance(cell, LISTS) else [cell] for cell in y]
    if not all(isinstance(value, Real | None) for row in rows for value in row):
        return list(y)
    if all(len(row) == len(rows[0]) > 1 and set(row) <= {0, 1} for row in rows):
        rows = [np.flatnonzero(row).tolist() for row in rows]
    if taxonomy is None:
        return rows
    seen = list(dict.fromkeys(value for row in rows for value in row if is_labelled(value) or value in taxonomy))
    if any(value in taxonomy for value in seen):
        found = {value: value for value in seen}
    else:
        found = {value: taxonomy.ids[place] for value, place in _match(seen, taxonomy)[0].items()}
    return [[found[value] for value in row if value in found] for row in rows]


def check_not_encoded(y: Any, taxonomy: Taxonomy, by_name: Callable[[], NDArray[np.int64]]) -> None:
    """Raise if `y` may be scikit-learn's codes for names, and those could mean other classes than the user's numbers.

    Its tools pass on an array of integers from 0, which count the names that occur in their sorted order.
    `by_name` returns the class that each document is closest to by the classes' names alone, or -1.
    """
    if not isinstance(y, np.ndarray) or y.dtype.kind != "i" or y.min() < 0:
        return
    if _are_numbered(taxonomy):
        _check_numbers_fit(y.ravel(), taxonomy, by_name)
        return
    leaves = [taxonomy.labels[leaf] for leaf in taxonomy.leaves]
    ids, names = [leaf.id for leaf in leaves], [leaf.name for leaf in leaves]
    if y.max() == len(leaves) - 1 and ids == sorted(ids) and names == sorted(names):
        return
    more = ", ..." * (len(leaves) > 3)
    numbered = ", ".join(f"{number}: {name!r}" for number, name in enumerate(names[:3])) + more
    ordered = ", ".join(map(repr, sorted(names)[:3])) + more
    clash = [id for _, id in sorted(zip(names, ids, strict=True))] != sorted(ids)
    raise SupervisionError(
        "The numbers in `y` could count the classes in the order of `labels`, or be the codes that "
        "cross_val_predict, VotingClassifier and the like give to names in sorted order. "
        f"If they are your own, number the classes: labels={{{numbered}}}. If your `y` holds names, "
        + (
            "give its sorted values the ids 0, 1, ... in `labels`, since the present ids and names sort differently."
            if clash
            else f"list just the classes that it has, in sorted order: labels=[{ordered}]."
        )
    )


def _check_numbers_fit(y: NDArray[np.int64], taxonomy: Taxonomy, by_name: Callable[[], NDArray[np.int64]]) -> None:
    """Raise if the documents fit the class names clearly better when `y` is read as scikit-learn's codes."""
    count, names = len(np.unique(y)), [label.name for label in taxonomy.labels]
    if y.max() >= count:  # codes have no gaps
        return
    own = [taxonomy.index(code) for code in range(count)]
    if own == sorted(taxonomy.leaves, key=names.__getitem__):
        return
    closest = by_name()
    sizes = np.bincount(closest[closest >= 0], minlength=len(taxonomy))
    present = sorted(taxonomy.leaves, key=lambda leaf: (-sizes[leaf], leaf not in own))[:count]
    for order in (names, [id.zfill(20) for id in taxonomy.ids]):  # `y` held names, or numbers with gaps
        coded = sorted(present, key=order.__getitem__)
        as_own, as_coded = (np.array(classes)[y] == closest for classes in (own, coded))
        if as_coded.sum() - as_own.sum() > np.sqrt((as_coded != as_own).sum()):  # by more than a standard deviation
            raise SupervisionError(
                f"By `labels`, the numbers in `y` mean {listing([names[c] for c in own], 3)}, but their documents read "
                f"like {listing([names[c] for c in coded], 3)}. VotingClassifier, StackingClassifier and "
                "cross_val_predict number the values of `y` in sorted order, so list just those classes, in that "
                "order, as `labels`. If the numbers are your own and right, pass `y` as a list."
            )


def _are_numbered(taxonomy: Taxonomy) -> bool:
    return all(id.isdecimal() or fold(id) in ("true", "false") for id in (taxonomy.ids[c] for c in taxonomy.leaves))


def _match(seen: list[Any], taxonomy: Taxonomy) -> tuple[dict[Any, int], list[Any]]:
    ids, leaves, numbers = taxonomy.ids, taxonomy.leaves, bool(seen) and not any(isinstance(v, str) for v in seen)
    values: list[Any] = list(ids)
    if numbers and not _are_numbered(taxonomy):
        if beyond := [value for value in seen if value not in range(len(leaves))]:
            raise SupervisionError(
                f"`y` has {listing(beyond)}, but numbers count the {len(leaves)} classes from 0. "
                "Give each class its number, as in labels={1: 'sport', 2: 'food'}."
            )
        for number, leaf in enumerate(leaves):
            values[leaf] = bool(number) if isinstance(seen[0], bool) and len(leaves) == 2 else number
        found = {value: leaves[int(value)] for value in seen}
    else:
        found = {value: taxonomy.index(value, "A label in `y`") for value in seen}
        if numbers:
            values = [int(id) if id.isdecimal() else fold(id) == "true" for id in ids]
        elif seen and not any(value == ids[place] for value, place in found.items()):
            names = [label.name for label in taxonomy.labels]
            values = [name if names.count(name) == 1 else id for id, name in zip(ids, names, strict=True)]
    for value, place in reversed(found.items()):
        values[place] = value
    return found, values
