"""Labels as scikit-learn and PyG hold them: a `y` of numbers or names, in which -1, None and NaN mean none."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from hetnet.errors import SupervisionError, listing
from hetnet.graph.cells import as_text, fold
from hetnet.graph.taxonomy import Label, Taxonomy
from hetnet.io.labels import Labels, read_labels


@dataclass(frozen=True)
class Targets:
    """`classes` has each entry's place in the taxonomy, or -1. `values` spells each class as `y` does, or would."""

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


def _match(seen: list[Any], taxonomy: Taxonomy) -> tuple[dict[Any, int], list[Any]]:
    ids, leaves, numbers = taxonomy.ids, taxonomy.leaves, bool(seen) and not any(isinstance(v, str) for v in seen)
    values: list[Any] = list(ids)
    if numbers and not all(ids[leaf].isdecimal() or fold(ids[leaf]) in ("true", "false") for leaf in leaves):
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
