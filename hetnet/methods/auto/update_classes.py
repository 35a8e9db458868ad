"""Apply an update's edits of the classes one after another, and keep track of where each class goes."""

import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from hetnet.errors import InputError, SupervisionError, listing, suggest
from hetnet.graph import class_edits
from hetnet.graph.table.cells import LISTS, as_list, as_text, fold
from hetnet.graph.table.schema import Names
from hetnet.graph.taxonomy import NONE, PATH_JOINT, Label, Taxonomy
from hetnet.text.class_names import are_codes, means_other

logger = logging.getLogger("hetnet")

type Classes = str | Label | Sequence[str | Label]
type Description = str | Mapping[str, Any]

WAYS_OUT = "Rename the class (--rename OLD=NEW), remove it together with them (--remove CLASS),"
FIELD_READERS: dict[str, Callable[[Any], Any]] = {
    "description": as_text,
    "keywords": lambda words: tuple(as_list(words, ";|,")),
    "documents": lambda texts: tuple(as_list(texts, "")),
}


class Revision:
    """A model's classes as an update has edited them so far.

    An edit names a class as the model knew it or, failing that, as an edit before it has made it.

    Attributes:
        taxonomy: The classes as they are now.
        moved: Each old class's position among those, or -1.
        removed: Which old classes went nowhere because the user removed them, and didn't merely leave them out.
    """

    def __init__(self, old: Taxonomy) -> None:
        self.old = self.taxonomy = old
        self.moved, self.removed = np.arange(len(old), dtype=np.int64), np.zeros(len(old), bool)
        self._gone: set[int] = set()  # These are removed too, but a parent that became a leaf may have taken over.

    def find(self, key: object, verb: str) -> int:
        """The present position of a class that an edit names."""
        if len(found := self.old.matches(as_text(key))) == 1:
            if found[0] not in self._gone and self.moved[found[0]] >= 0:
                return int(self.moved[found[0]])
            if key not in self.taxonomy:
                raise InputError(f"Can't {verb} {as_text(key)!r}, which this update removes. Leave out one of the two.")
        return self.taxonomy.index(key, f"The class to {verb}")

    def remove(self, keys: Sequence[object]) -> None:
        """Remove classes. This comes before all other edits."""
        positions = {self.find(key, "remove") for key in keys}
        self._become(*class_edits.without(self.taxonomy, positions))
        left = set(self.taxonomy.ids)
        self.removed, self._gone = self.moved < 0, {own for own, id in enumerate(self.old.ids) if id not in left}
        if below := sorted(self._gone - positions):
            logger.warning("These subclasses are removed too: %s.", listing([self.old.ids[own] for own in below]))

    def rename(self, given: Mapping[str, str]) -> None:
        """Rename classes, all at once."""
        names = {self.find(key, "rename"): as_text(name) for key, name in given.items()}
        if len(names) < len(given):
            raise InputError(f"Two of {listing(list(given))} are the same class. Rename it once.")
        self._become(*self.taxonomy.renamed(names))

    def merge(self, name: str, keys: Sequence[object]) -> None:
        """Merge classes into the one of that name or, if there is none, into a new one in the first's place."""
        taxonomy, labels = self.taxonomy, list(self.taxonomy.labels)
        members = list(dict.fromkeys(self.find(key, "merge") for key in keys))
        own = [member for member in members if member in taxonomy.matches(name)]
        exists = name in taxonomy or any(old not in self._gone for old in self.old.matches(name))
        existing = own if len(own) == 1 else [self.find(name, "merge into")] if exists else []
        if not name or len({*members, *existing}) < 2:
            raise InputError(f"A merge into {name!r} needs a name and two or more classes, as in --merge 'a,b=c'.")
        target = existing[0] if exists else self._home(name, members)
        # Without their names, the merged class wouldn't be matched to the other classes' documents.
        named = [labels[member] for member in members if not (exists and member == target)]
        words = [label.phrase for label in named if not (label.catch_all or means_other(label.phrase))]
        if not exists:
            last, catch_all = name.rpartition(PATH_JOINT)[2], all(label.catch_all for label in named)
            labels[target] = replace(labels[target], id=name, name=last, catch_all=catch_all)
        home = labels[target]
        if not (home.catch_all or means_other(home.phrase) or are_codes([label.phrase for label in taxonomy.labels])):
            labels[target] = _with_keywords(home, [word for word in words if fold(word) != fold(home.phrase)])
        self._become(*class_edits.merged(taxonomy, dict.fromkeys([*members, target], target), labels))

    def replace(self, labels: Taxonomy) -> None:
        """Take a whole new taxonomy, in which a class is recognised by its id, its path or its keywords."""
        old = self.taxonomy
        if NONE.id not in labels.ids and any(label.id == NONE.id and label.catch_all for label in old.labels):
            labels = labels.with_catch_all()  # No labels file lists what `allow_none` added.
        self._become(labels, class_edits.recognised(old, labels))

    def split(self, key: object, parts: Classes | Taxonomy) -> None:
        """Give a leaf subclasses."""
        position = self.find(key, "split")
        if not isinstance(parts, Taxonomy):
            names = as_list(parts, ";|,") if isinstance(parts, str) else _several(parts)
            parts = Taxonomy([]).extended(replace(p, parents=()) if isinstance(p, Label) else p for p in names)
        self.taxonomy = class_edits.divided(self.taxonomy, position, parts)

    def add(self, classes: Classes) -> None:
        """Add classes."""
        old, new = self.taxonomy, self.taxonomy.extended(_several(classes))
        for leaf in sorted({*old.leaves} - {*new.leaves}):
            if sum(leaf in parents for parents in new.parents) == 1:
                raise InputError(
                    f"A single class below {new.ids[leaf]!r} would take all its documents. Add two or more."
                )
        self.taxonomy = new

    def describe(self, given: Mapping[str, Description], keywords: Mapping[str, Names]) -> None:
        """Set fields of classes, and then add keywords."""
        labels = list(self.taxonomy.labels)
        for key, fields in given.items():
            own = self.find(key, "describe")
            for field, value in (fields if isinstance(fields, Mapping) else {"description": fields}).items():
                if field not in FIELD_READERS:
                    raise InputError(f"`describe` has no field {field!r}. {suggest(str(field), FIELD_READERS)}")
                before, value = getattr(labels[own], field), FIELD_READERS[field](value)
                if before and before != value:
                    logger.info("The earlier %s of %r: %r.", field, labels[own].id, before)
                labels[own] = replace(labels[own], **{field: value})
        for key, words in keywords.items():
            own = self.find(key, "give keywords to")
            labels[own] = _with_keywords(labels[own], FIELD_READERS["keywords"](words))
        self.taxonomy = Taxonomy(labels)

    def _home(self, name: str, members: list[int]) -> int:
        """The member whose place a new class takes: the first of the highest, below the parent that `name` gives."""
        taxonomy = self.taxonomy
        if above := name.rpartition(PATH_JOINT)[0]:
            parent = self.find(above, "put the merged class below")
            if not (members := [member for member in members if parent in taxonomy.parents[member]]):
                raise InputError(f"None of the classes to merge is below {above!r}. Name the parent of one of them.")
        return min(members, key=lambda member: len(taxonomy.ancestors[member]))

    def _become(self, taxonomy: Taxonomy, moved: Sequence[int]) -> None:
        self.taxonomy, self.moved = taxonomy, np.array([*moved, -1], np.int64)[self.moved]


def revised(
    old: Taxonomy,
    labels: Taxonomy | None,
    *,
    remove: Names,
    rename: Mapping[str, str] | None,
    merge: Mapping[str, Names] | None,
    split: Mapping[str, Classes | Taxonomy] | None,
    add: Classes,
    describe: Mapping[str, Description] | None,
    keywords: Mapping[str, Names] | None,
) -> Revision:
    """Check and apply the edits that `Auto.update` takes."""
    if not isinstance(labels, Taxonomy | None):
        raise InputError("`update` takes the classes as a Taxonomy. Pass hetnet.read_labels(...).")
    forms = {
        "rename": (rename, "class: new name"),
        "merge": (merge, "new name: [classes]"),
        "split": (split, "class: [parts]"),
        "describe": (describe, "class: description"),
        "keywords": (keywords, "class: [keywords]"),
    }
    for name, (given, form) in forms.items():
        if not isinstance(given, Mapping | None):
            raise InputError(f"`{name}` takes {{{form}}}, not {given!r}.")
    revision = Revision(old)
    if keys := _listed(remove, old):
        revision.remove(keys)
    if rename:
        revision.rename(rename)
    for name, members in (merge or {}).items():
        revision.merge(as_text(name), _listed(members, old))
    if labels is not None:
        revision.replace(labels)
    for key, parts in (split or {}).items():
        revision.split(key, parts)
    revision.add(add)
    if describe or keywords:
        revision.describe(describe or {}, keywords or {})
    if len(revision.taxonomy.leaves) < 2:
        raise SupervisionError("At least two classes are needed to choose from. Give more.")
    return revision


def _several(given: Any) -> list[Any]:
    return [] if given is None else list(given) if isinstance(given, (*LISTS, pd.Series, pd.Index)) else [given]


def _listed(given: Names, taxonomy: Taxonomy) -> list[str]:
    """The classes in a list. Commas separate them too, except within a class's own name."""
    found = []
    for item in _several(given):
        pieces = as_text(item).split(",")
        while pieces:
            end = next((end for end in range(len(pieces), 1, -1) if ",".join(pieces[:end]) in taxonomy), 1)
            found.append(",".join(pieces[:end]).strip())
            pieces = pieces[end:]
    return list(filter(None, found))


def _with_keywords(label: Label, words: Sequence[str]) -> Label:
    known = set(map(fold, label.keywords))
    return replace(label, keywords=(*label.keywords, *{fold(w): w for w in words if fold(w) not in known}.values()))
