"""A corpus as a folder or a download gives it, with its gold labels kept apart."""

import logging
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from hetnet.errors import SupervisionError, listing
from hetnet.graph.cells import as_list
from hetnet.graph.schema import Metadata
from hetnet.graph.taxonomy import Taxonomy
from hetnet.io.labels import read_labels

logger = logging.getLogger("hetnet")


@dataclass(frozen=True)
class Source:
    """Documents, classes and examples, before they become a graph.

    Attributes:
        table: `id`, the text and any other columns, but never the gold labels.
        examples: the classes of the documents that are given as labelled, by id.
        read_gold: reads the gold labels by id. Only scoring calls it.
    """

    table: pd.DataFrame
    taxonomy: Taxonomy
    read_gold: Callable[[], Mapping[str, Any]]
    examples: Mapping[str, list[str]] = field(default_factory=dict)
    text: tuple[str, ...] = ("text",)
    metadata: Metadata = ()
    links: str | None = None

    def arguments(self, **given: Any) -> dict[str, Any]:
        """What to pass to `read` beside the table. What is `given` takes the place of the source's own."""
        numbered = not self.links and list(self.table["id"]) == numbers(len(self.table))
        own = {"id": None if numbered else "id", "text": self.text, "metadata": self.metadata, "links": self.links}
        labels, examples = given.pop("labels", None), given.pop("examples", None)
        taxonomy = self.taxonomy if labels is None else read_labels(labels)
        if examples is None:
            examples = self._examples_among(taxonomy, given.get("id"))
        if isinstance(examples, Mapping) and not examples:
            examples = None
        return (
            own | {name: value for name, value in given.items() if value} | {"labels": taxonomy, "examples": examples}
        )

    def gold(self) -> pd.Series:
        """Each document's most specific class, by id; or lists, if that doesn't tell all of some document's classes."""
        taxonomy = self.taxonomy
        cells = {id: cell for id, cell in self.read_gold().items() if as_list(cell)}
        forked = any(len(parents) > 1 for parents in taxonomy.parents)
        found = [taxonomy.indices(cell, f"The gold label of {id!r}", specific=not forked) for id, cell in cells.items()]
        several = forked or any(len(classes) > 1 for classes in found)
        labels = [[taxonomy.ids[c] for c in classes] if several else taxonomy.ids[classes[0]] for classes in found]
        return pd.Series(labels, pd.Index(list(cells), dtype=object, name="id"), dtype=object, name="label")

    def _examples_among(self, taxonomy: Taxonomy, id: str | None) -> pd.DataFrame | None:
        """The examples of the classes that the user has kept, by id or by name, under the user's id column."""
        kept: dict[str, str] = {}
        for label in self.taxonomy.labels:
            for text in (label.name, label.id):
                try:
                    kept[label.id] = taxonomy.ids[taxonomy.index(text)]
                except SupervisionError:
                    continue
        if lost := sorted({label for labels in self.examples.values() for label in labels} - kept.keys()):
            logger.warning("The examples of %s are left out, as they aren't among the given classes.", listing(lost))
        examples = {doc: [kept[c] for c in labels if c in kept] for doc, labels in self.examples.items()}
        if not any(examples.values()):
            return None
        rows = self.table[self.table["id"].isin(examples)]
        ids = rows[id if id in rows else "id"].to_numpy()
        return pd.DataFrame({"id": ids, "label": [examples[doc] for doc in rows["id"]]})


def numbers(count: int) -> list[str]:
    """The ids of documents that are known by their line."""
    return [str(row) for row in range(count)]
