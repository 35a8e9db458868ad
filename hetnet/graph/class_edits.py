"""Edit the classes of a taxonomy. Every edit returns a new one."""

import logging
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace

from hetnet.errors import InputError
from hetnet.graph.table.cells import as_text, fold
from hetnet.graph.taxonomy import PATH_JOINT, QUANTITY, Label, Taxonomy

logger = logging.getLogger("hetnet")


def recognised(old: Taxonomy, new: Taxonomy) -> list[int]:
    """Each old class's position in a taxonomy that was edited by hand, or -1.

    A class is known by its id or its path. Failing that, it was renamed or merged into the one class that has gained
    its keywords, if it had several.
    """
    position = {id: place for place, id in enumerate(new.ids)}
    paths = {new.path_name(place): place for place in range(len(new))}
    moved = [position.get(id, paths.get(old.path_name(own), -1)) for own, id in enumerate(old.ids)]
    before, after = ([set(map(fold, label.keywords)) for label in taxonomy.labels] for taxonomy in (old, new))
    had = dict(zip(moved, before, strict=True))
    for own, words in enumerate(before):
        if moved[own] < 0 and len(words) > 1:
            heirs = [place for place, now in enumerate(after) if words <= now and not words <= had.get(place, set())]
            if len(heirs) == 1:
                moved[own] = heirs[0]
                logger.info("%r is now %r, which has its keywords.", old.ids[own], new.ids[heirs[0]])
    return moved


def renamed(old: Taxonomy, names: Mapping[int, str]) -> tuple[Taxonomy, list[int]]:
    """As `Taxonomy.renamed`."""
    if "" in names.values():
        raise InputError("A class can't be renamed to nothing. Give its new name.")
    labels, into = list(old.labels), {}
    for own, name in names.items():
        above, _, last = name.rpartition(PATH_JOINT)
        labels[own] = replace(labels[own], name=last if {*old.matches(above)} & {*old.parents[own]} else name)
        named = [other for other in old.matches(name) if above or fold(old.ids[other]) == fold(name)]
        siblings = [other for other in old.named(name) if old.parents[other] == old.parents[own]]
        into[own] = next((other for other in (*siblings, *named) if other not in names), own)
    return merged(old, into, labels)


def merged(old: Taxonomy, targets: Mapping[int, int], labels: Sequence[Label]) -> tuple[Taxonomy, list[int]]:
    """Merge each class into its target, which may be itself. Return the taxonomy and each old class's position in it.

    `labels` are the old classes, of which those among the keys of `targets` may have new names and ids.
    """
    into = [targets.get(own, own) for own in range(len(old))]

    def parents(own: int) -> tuple[int, ...]:  # A class into which an ancestor merges takes that one's place.
        line = {up for up in old.ancestors[own] if own in (into[up], *(into[top] for top in old.ancestors[up]))}
        found = (into[up] for lower in (own, *sorted(line)) for up in old.parents[lower] if up not in line)
        return tuple(dict.fromkeys(up for up in found if up != own))

    def is_changed(own: int) -> bool:
        return own in targets or list(parents(own)) != old.parents[own]

    while True:  # Merged classes may have children of one name, which merge in turn.
        first: dict[tuple[str, frozenset[int]], int] = {}
        same = list(into)
        for own in sorted(set(into), key=lambda own: (is_changed(own), own)):
            twin = first.setdefault((fold(labels[own].name), frozenset(parents(own))), own)
            same[own] = twin if is_changed(own) else own
        if (same := [same[target] for target in into]) == into:
            break
        into = same
    kept = {own: replace(labels[own], parents=tuple(labels[up].id for up in parents(own))) for own in sorted({*into})}
    for own, target in enumerate(into):
        if own != target:
            kept[target] = _joined(kept[target], labels[own])
    new, place = Taxonomy(kept.values()), {own: place for place, own in enumerate(kept)}
    ids = [
        label.name if old.ids[own] == old.labels[own].name else
        new.path_name(place[own]) if old.ids[own] == old.path_name(own) else label.id
        for own, label in kept.items()
    ]  # fmt: skip
    return Taxonomy(_with_ids(new, ids)), [place[target] for target in into]


def _joined(target: Label, other: Label) -> Label:
    """The target, with all that was said of the other class."""
    description = target.description
    if other.description not in description:
        description = f"{description} {other.description}".strip()
    return replace(
        target,
        keywords=tuple(dict.fromkeys((*target.keywords, *other.keywords))),
        description=description,
        rules=(*target.rules, *other.rules),
        documents=tuple(dict.fromkeys((*target.documents, *other.documents))),
    )


def _with_ids(taxonomy: Taxonomy, ids: Sequence[str]) -> list[Label]:
    return [
        replace(label, id=id, parents=tuple(ids[parent] for parent in above))
        for label, id, above in zip(taxonomy.labels, ids, taxonomy.parents, strict=True)
    ]


def without(old: Taxonomy, positions: Collection[int]) -> tuple[Taxonomy, list[int]]:
    """Remove these classes, and those that are left without a parent. Return the taxonomy and where each class went.

    A removed class goes to the class above it that has become a leaf, if there is exactly one, and otherwise to -1.
    """
    gone = set(positions)
    for generation in old.generations[1:]:
        gone.update([own for own in generation if gone.issuperset(old.parents[own])])
    place = {own: place for place, own in enumerate(sorted({*range(len(old))} - gone))}
    new = Taxonomy(
        replace(old.labels[own], parents=tuple(old.ids[up] for up in old.parents[own] if up in place)) for own in place
    )
    inner = {up for own in place for up in old.parents[own]}
    for own, heirs in {own: {*old.ancestors[own]} - gone - inner for own in gone}.items():
        place[own] = place[heirs.pop()] if len(heirs) == 1 else -1
    return new, [place[own] for own in range(len(old))]


def extended(old: Taxonomy, classes: Iterable[str | Label]) -> Taxonomy:
    """As `Taxonomy.extended`."""
    taxonomy, labels, fresh = old, list(old.labels), set[str]()
    for new in classes:
        if not isinstance(new, Label):
            if fresh.intersection(map(fold, as_text(new).split(">"))):  # It may name a class that was just added.
                taxonomy, fresh = Taxonomy(labels), set()
            above, _, name = as_text(new).rpartition(PATH_JOINT)
            if not name or taxonomy.matches(as_text(new)):
                raise InputError(f"Can't add the class {new!r}: it {'exists' if name else 'has no name'}.")
            if QUANTITY.match(name) and above not in taxonomy:
                above, name = "", as_text(new)
            parents = (taxonomy.ids[taxonomy.index(above, f"The parent of {name!r}")],) if above else ()
            new = Label(PATH_JOINT.join([*parents, name.strip()]), name.strip(), parents)
        labels.append(new)
        fresh.update(fold(text.rpartition(">")[2]) for text in (new.id, new.name))
    return Taxonomy(labels) if fresh else old


def divided(old: Taxonomy, position: int, parts: Taxonomy) -> Taxonomy:
    """Put the parts below a leaf. A part whose id is its name or its path gets the path from that leaf as its id."""
    id = old.ids[position]
    if position not in old.leaves:
        raise InputError(f"{id!r} has subclasses already. Split one of those, or add another (--add '{id} > NAME').")
    if old.labels[position].catch_all:
        raise InputError(f"{id!r} is a catch-all, which can't be split. Add the missing classes beside it (--add).")
    if len(parts.generations[0] if len(parts) else ()) < 2:
        raise InputError(f"A split of {id!r} needs two or more parts, as in --split '{id}=first,second'.")
    if any(own not in parts.leaves for own in parts.matches(id)):
        raise InputError(f"The parts of {id!r} include that class itself. Give a whole set of classes as --labels.")
    ids = [
        PATH_JOINT.join([id, parts.path_name(own)]) if label.id in (label.name, parts.path_name(own)) else label.id
        for own, label in enumerate(parts.labels)
    ]
    return extended(old, [replace(label, parents=label.parents or (id,)) for label in _with_ids(parts, ids)])
