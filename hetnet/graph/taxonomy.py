"""The classes and how they nest. A flat list is a taxonomy of depth one."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from typing import Any

from hetnet.errors import InputError, SupervisionError, listing, suggest
from hetnet.graph.rule import Rule, as_rules
from hetnet.graph.table.cells import as_list, as_text, fold
from hetnet.limits import MAX_DEPTH, check_depth
from hetnet.notebook import Displayed

PATH_JOINT = " > "
QUANTITY = re.compile(r"[-+$€£]?\d[\d.,]*+([%kK]?$|\s)")  # the 65 of "Age > 65", which makes that a comparison
HUMP = re.compile(r"(?<=[A-Za-z']{2})(?=[A-Z][a-z])(?![A-Z]s$)")  # where a word of `RyeBread` begins, unlike in `DVDs`
OUTLINE_WIDTH = 6  # how many top classes an outline names, and how many children of each


@dataclass(frozen=True)
class Label:
    """One class of a taxonomy.

    Args:
        id: The unique string that stands for the class in examples and predictions.
        name: The words that documents are matched with.
        parents: The ids or names of the classes directly above this one.
        keywords: Seed words or phrases that indicate the class.
        description: A sentence or two on what belongs in the class.
        catch_all: Whether the class takes the documents that fit no other, and is not matched by its name.
        rules: Conditions under which a document gets the class as a weak label, such as `{"tag": ["pytorch", "keras"]}`
            on a metadata column or `{"regex": "refund"}` on the text. All the keys of one rule must hold.
        documents: Invented or typical texts of the class. They count as examples, and get no output.
    """

    id: str
    name: str
    parents: tuple[str, ...] = ()
    keywords: tuple[str, ...] = ()
    description: str = ""
    catch_all: bool = False
    rules: Sequence[Rule | Mapping[str, Any] | str] = ()
    documents: tuple[str, ...] = ()

    @property
    def phrase(self) -> str:
        """The name as words: `bread_and_pastry` reads as `bread and pastry`, and `RyeBread` as `Rye Bread`."""
        words = self.name.replace("_", " ").split()
        return (" ".join(words) if len(words) > 1 else HUMP.sub(" ", "".join(words))) or self.name

    @property
    def words(self) -> str:
        """The words that describe the class: its keywords and, unless it is a catch-all, its name."""
        joined = [self.name] if self.name.isalnum() and self.name != self.phrase else []  # Texts say `JavaScript`.
        return " ".join([*([] if self.catch_all else [self.phrase, *joined]), *self.keywords])

    def __post_init__(self) -> None:
        if not isinstance(self.rules, tuple) or self.rules:
            object.__setattr__(self, "rules", as_rules(self.rules, self.id))


NONE = Label("none", "none of these", catch_all=True)


def check_classes_given(given: object) -> None:
    """Raise unless `given` is true, as a taxonomy is if it has classes."""
    if not given:
        raise SupervisionError(
            "There are no classes. Give their names (--labels) or examples (--examples). "
            "`hetnet discover` proposes some."
        )


class Taxonomy(Displayed):
    """The classes and their hierarchy, which is a flat list, a tree or any directed acyclic graph.

    `read_labels` builds one from a file. Arrays refer to a class by its position in `labels` and `ids`:
    `parents[i]` holds the positions of the parents of class `i`, and `leaves` those of the classes without children.

    Args:
        labels: The classes, in the order that they keep.
    """

    def __init__(self, labels: Iterable[Label]) -> None:
        self.labels = list(labels)
        self.ids = [label.id for label in self.labels]
        self._position = {id: position for position, id in enumerate(self.ids)}
        if len(self._position) < len(self.ids):
            twice = next(id for position, id in enumerate(self.ids) if self._position[id] != position)
            raise InputError(f"The class {twice!r} is listed twice. Remove one, or give each its own id.")
        self.parents = [sorted({self._parent(label, parent) for parent in label.parents}) for label in self.labels]
        for position, label in enumerate(self.labels):
            if label.parents != (ids := tuple([self.ids[parent] for parent in self.parents[position]])):
                self.labels[position] = replace(label, parents=ids)
        self.generations = self._sort()
        self.depth = len(self.generations)  # the number of classes on the longest path
        check_depth(self.depth, "The classes are")
        inner = {parent for parents in self.parents for parent in parents}
        self.leaves = [position for position in range(len(self)) if position not in inner]

    def __len__(self) -> int:
        return len(self.labels)

    def __contains__(self, value: object) -> bool:
        return bool(self.matches(as_text(value)))

    def __repr__(self) -> str:
        return f"Taxonomy({len(self)} classes, {len(self.leaves)} leaves, depth {self.depth})"

    @cached_property
    def ancestors(self) -> list[list[int]]:
        """For each class, the sorted positions of all the classes above it."""
        found: list[list[int]] = [[] for _ in self.labels]
        for generation in self.generations[1:]:
            for child in generation:
                parents = self.parents[child]
                found[child] = sorted(set(parents).union(*(found[parent] for parent in parents)))
        return found

    @cached_property
    def rules(self) -> dict[Rule, list[int]]:
        """Each distinct rule, and the positions of the classes that have it."""
        found = defaultdict(list)
        for position, label in enumerate(self.labels):
            for rule in as_rules(label.rules, label.id) if label.rules else ():
                found[rule].append(position)
        return dict(found)

    @cached_property
    def rule_names(self) -> frozenset[str]:
        """The rules' names as sources of weak labels."""
        return frozenset(rule.name for rule in self.rules)

    def index(self, value: object, what: str = "The class") -> int:
        """The position of the class with this id or, failing that, this name or path."""
        text = as_text(value)
        matches = self.matches(text)
        if len(matches) == 1:
            return matches[0]
        if matches:
            options = listing([self.ids[match] for match in matches])
            raise SupervisionError(f"{what}, {text!r}, could be any of {options}. Use one of these ids.")
        raise SupervisionError(f"{what}, {text!r}, is not among the classes. {suggest(text, self.ids)}")

    def indices(self, cell: Any, what: str = "The class", specific: bool = True) -> list[int]:
        """The positions of the classes that a cell names. `specific` drops any that is an ancestor of another."""
        whole = isinstance(cell, str) and self.matches(as_text(cell))
        values = [cell] if whole else as_list(cell, ";|,")
        found = list(dict.fromkeys(self.index(value, what) for value in values))
        if not specific or len(found) < 2:
            return found
        above = {ancestor for position in found for ancestor in self.ancestors[position]}
        return [position for position in found if position not in above]

    def path(self, position: int) -> list[int]:
        """The positions from the top down to this class, following each class's first parent."""
        path = [position]
        while self.parents[path[-1]]:
            path.append(self.parents[path[-1]][0])
        return path[::-1]

    def path_name(self, position: int, joint: str = PATH_JOINT) -> str:
        """The names along `path`."""
        return joint.join(self.labels[step].name for step in self.path(position))

    def outline(self) -> str:
        """Summarise the size and the top levels, so that users can check how their classes were read."""
        roots = [label for label in self.labels if not label.parents]
        counts = {"leaves": len(self.leaves), "levels": self.depth} if self.depth > 1 else {}
        counts["with keywords"] = sum(bool(label.keywords) for label in self.labels)
        counts["with a description"] = sum(bool(label.description) for label in self.labels)
        counts["catch-alls"] = sum(label.catch_all for label in self.labels)
        counts |= {"rules": len(self.rules)} if self.rules else {}
        lines = [f"Classes: {len(self):,} ({', '.join(f'{name}: {count:,}' for name, count in counts.items())})"]
        if self.depth < 2:
            return "\n  ".join([*lines, listing([label.name for label in roots], 2 * OUTLINE_WIDTH)])
        for root in roots[:OUTLINE_WIDTH]:
            below = [label.name for label in self.labels if root.id in label.parents]
            lines.append(listing([root.name]) + f" has the subclasses {listing(below, OUTLINE_WIDTH)}" * bool(below))
        more = len(roots) - OUTLINE_WIDTH
        return "\n  ".join(lines + [f"and {more:,} more at the top"] * (more > 0))

    def renamed(self, names: Mapping[int, str]) -> tuple["Taxonomy", list[int]]:
        """Rename the classes at these positions. Return the new taxonomy, and each old class's position in it.

        A class merges into the one whose id or path it is given, or into its sibling of that name. Its keywords,
        description, rules and children go with it. All names change at once, so two can be swapped. An id that is the
        name or the path follows the new name.
        """
        from hetnet.graph.class_edits import renamed

        return renamed(self, names)

    def extended(self, classes: Iterable["str | Label"]) -> "Taxonomy":
        """Return a taxonomy with more classes, each given as a `Label`, a name or `Parent > Name`."""
        from hetnet.graph.class_edits import extended

        return extended(self, classes)

    def with_catch_all(self) -> "Taxonomy":
        """Return a taxonomy with the catch-all class `none`, unless it has a catch-all at the top already."""
        if any(label.catch_all and not label.parents for label in self.labels):
            return self
        if self.matches(NONE.id):
            raise InputError(f"There is a class {NONE.id!r} already. Mark it as a catch-all, or rename it.")
        return self.extended([NONE])

    def to_list(self) -> list[dict[str, Any]]:
        """The classes as in a JSON labels file."""
        saved = [dict(vars(label)) for label in self.labels]
        for fields in saved:
            if documents := fields.pop("documents"):
                fields["documents"] = documents
            if rules := fields.pop("rules"):
                fields["rules"] = [rule.to_dict() for rule in rules]
        return saved

    @classmethod
    def from_list(cls, saved: list[dict[str, Any]]) -> "Taxonomy":
        """The inverse of `to_list`."""
        lists = ("parents", "keywords", "documents")
        labels: list[dict[str, Any]] = [{k: tuple(v) if k in lists else v for k, v in own.items()} for own in saved]
        return cls(Label(**fields) for fields in labels)

    def matches(self, text: str) -> list[int]:
        """The positions of all the classes that this id, name or path could mean."""
        if text in self._position:
            return [self._position[text]]
        by_id, by_name = self._folded
        if found := by_id.get(_fold_path(text)) or by_name.get(_fold_path(text)):
            return found
        above, joint, last = text.rpartition(">")
        if not joint or not hasattr(self, "parents") or text.count(">") > MAX_DEPTH:
            return []
        parents = set(self.matches(above.strip()))
        return [match for match in self.matches(last.strip()) if parents & set(self.parents[match])]

    def named(self, name: str) -> list[int]:
        """The positions of the classes with this name, in any letter case."""
        return self._folded[1].get(_fold_path(name), [])

    @cached_property
    def _folded(self) -> tuple[dict[str, list[int]], dict[str, list[int]]]:
        by_id, by_name = defaultdict(list), defaultdict(list)
        for position, label in enumerate(self.labels):
            by_id[_fold_path(label.id)].append(position)
            by_name[_fold_path(label.name)].append(position)
        return by_id, by_name

    def _parent(self, label: Label, parent: str) -> int:
        found = self._position.get(parent)
        return self.index(parent, f"The parent of {label.id!r}") if found is None else found

    def _sort(self) -> list[tuple[int, ...]]:
        """Group the classes by the length of their longest path from the top."""
        sorter, generations = TopologicalSorter(dict(enumerate(self.parents))), []
        try:
            sorter.prepare()
        except CycleError as error:
            cycle = PATH_JOINT.join(self.ids[step] for step in error.args[1])
            raise InputError(f"The classes form a cycle: {cycle}. Remove one of these parents.") from None
        while ready := sorter.get_ready():
            generations.append(ready)
            sorter.done(*ready)
        return generations


def _fold_path(text: str) -> str:
    return re.sub(" ?> ?", ">", fold(text.replace("_", " ")))
