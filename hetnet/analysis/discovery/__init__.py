"""Propose classes for documents that have none, or not enough."""

import logging
import os
from dataclasses import dataclass

import pandas as pd

from hetnet.analysis.discovery import recipe
from hetnet.analysis.discovery.teacher_names import renamed
from hetnet.errors import InputError, check_count, listing
from hetnet.graph.edits import with_edits, with_more_classes
from hetnet.graph.hetgraph import HetGraph
from hetnet.graph.taxonomy import Label, Taxonomy, check_classes_given
from hetnet.io.labels.write import check_labels_output, write_labels
from hetnet.methods.auto import Auto
from hetnet.methods.auto.fitted_graph import count_given
from hetnet.runtime import Device, pick_device, quietly
from hetnet.storage.paths import PathLike, as_path
from hetnet.teachers import TeacherSpec, as_teacher

logger = logging.getLogger("hetnet")


@dataclass(frozen=True, repr=False)
class Discovery:
    """The classes that `discover` proposes.

    Attributes:
        model: Auto, fitted with all the classes. It is what the written file gives, until that is edited.
        new: The ids of the proposed classes.
    """

    model: Auto
    new: list[str]

    @property
    def taxonomy(self) -> Taxonomy:
        """The graph's own classes and the proposed ones, which `read` takes as `labels`."""
        return self.model.taxonomy_

    @property
    def sizes(self) -> dict[str, int]:
        """For each class's id, how many documents the model gives to it or to a class below it."""
        paths = self.model.results_["path"][: count_given(self.model.graph_)]
        counts = paths[paths >= 0].bincount(minlength=len(self.taxonomy))
        return dict(zip(self.taxonomy.ids, counts.tolist(), strict=True))

    def to_frame(self) -> pd.DataFrame:
        """A row for each class, by id: `name`, `size`, whether it is `new`, `keywords`, `description`, `documents`."""
        sizes, new = self.sizes, set(self.new)
        rows = [
            (c.name, sizes[c.id], c.id in new, list(c.keywords), c.description, list(c.documents))
            for c in self.taxonomy.labels
        ]
        columns = ["name", "size", "new", "keywords", "description", "documents"]
        return pd.DataFrame(rows, pd.Index(self.taxonomy.ids, name="label"), columns)

    def write(self, path: PathLike) -> None:
        """Write all the classes to a new labels file, whose name ends in `.yaml`, `.json` or `.csv`."""
        check_labels_output(as_path(path), replace=False)
        write_labels(self.taxonomy, path, sizes=self.sizes)

    def __repr__(self) -> str:
        return f"Discovery({len(self.new)} new classes: {listing(self.new) or 'none is missing'})"


def discover(
    graph: HetGraph,
    *,
    classes: int | None = None,
    tree: bool = False,
    split: str | None = None,
    teacher: TeacherSpec | None = None,
    encoder: str | os.PathLike[str] | None = "auto",
    device: Device = "auto",
) -> Discovery:
    """Propose classes from the documents' text, metadata and links. If the graph has classes, add the missing ones.

    Args:
        graph: A graph from `read`, which is left as it is.
        classes: How many new classes to propose, not counting their parents. By default, the documents decide.
        tree: Whether to put related classes under parents.
        split: One of the graph's classes, to propose subclasses of in place of missing classes.
        teacher: A language model that writes the names and descriptions. It is shown each new class's keywords and
            typical documents.
        encoder: As for `Auto`.
        device: As for `Auto`.

    Example:
        >>> import hetnet
        >>> graph = hetnet.read(["Rye bread", "Wheat bread", "Fresh bread", "A late goal", "An own goal"])
        >>> hetnet.discover(graph).sizes
        {'bread': 3, 'goal': 2}
    """
    if not isinstance(graph, HetGraph):
        raise InputError(f"`discover` takes a graph, not {type(graph).__name__}. Build one with hetnet.read.")
    given, auto = graph.taxonomy, Auto(encoder=encoder, device=device)
    parent = None if split is None else _class_to_split(given, split)
    if classes is not None:
        check_count(classes, "classes", 1 if given and parent is None else 2)
    auto.check_params()
    graph = with_edits(graph).to(pick_device(device))
    if not (texts := sum(map(bool, graph["doc"].text))):
        raise InputError("The documents have no text, so there is nothing to name classes by. Give a column of text.")
    recipe.check_enough(texts, classes)
    if graph.schema.vectors and encoder is None:
        raise InputError(
            "Without an encoder, the proposed names can't be matched to your vectors. Leave `encoder` out."
        )
    namer = None if teacher is None else as_teacher(teacher, device=device)

    embedded, naming = recipe.embedded(graph, auto)
    if parent is not None:
        with quietly():
            members = auto.fit(graph).results_["label"][: graph.num_docs] == given.index(parent.id)
        embedded = recipe.within(embedded, members)
    find = recipe.uncovered if given and parent is None else recipe.clustered
    found = find(embedded, classes, tree)
    proposed = [] if found is None else recipe.named(found, naming, parent)
    del embedded, found  # The fit needs their memory.
    _check_found(proposed, classes, adding=find is recipe.uncovered)
    if namer is not None and proposed:
        proposed = renamed(proposed, given, namer)
    place = len(given) if parent is None else given.index(parent.id) + 1
    taxonomy = Taxonomy([*given.labels[:place], *proposed, *given.labels[place:]])
    with quietly():  # What there is to say about the documents has been said.
        auto.fit(with_more_classes(graph, taxonomy))
    return Discovery(auto, [label.id for label in proposed])


def _class_to_split(taxonomy: Taxonomy, name: str) -> Label:
    check_classes_given(taxonomy)
    label = taxonomy.labels[taxonomy.index(name, "The class to split")]
    if children := [child.name for child in taxonomy.labels if label.id in child.parents]:
        raise InputError(f"{label.id!r} has the subclasses {listing(children)} already. Split one of those.")
    return label


def _check_found(proposed: list[Label], wanted: int | None, adding: bool) -> None:
    """Say so if the documents have fewer groups than were asked for."""
    parents = {parent for label in proposed for parent in label.parents}
    leaves = sum(label.id not in parents for label in proposed)
    if leaves < 2 and not adding:
        raise InputError("The documents are all alike, so no classes can be told apart. Check the column of text.")
    if wanted and 0 < leaves < wanted:
        logger.warning("The documents form only %d distinct groups, not %d.", leaves, wanted)
