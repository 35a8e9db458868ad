"""A corpus as a folder or a download gives it, with its gold labels kept apart."""

import logging
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from hetnet.errors import SupervisionError, listing
from hetnet.graph.table.cells import as_list, find_column
from hetnet.graph.table.corpus import join_text
from hetnet.graph.table.schema import Metadata, Schema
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
        """Build the arguments of `read`. Any that are `given` replace the source's own."""
        numbered = not self.links and list(self.table["id"]) == numbers(len(self.table))
        own = {"id": None if numbered else "id", "text": self.text, "metadata": self.metadata, "links": self.links}
        labels, examples = given.pop("labels", None), given.pop("examples", None)
        taxonomy = self.taxonomy if labels is None else read_labels(labels)
        if labels is None and not len(taxonomy):
            raise SupervisionError(
                "The folder has no classes. Name them (--labels) or, in MetaCat's layout, "
                "give the records `label` and `label_name`, or list examples in doc_id.txt."
            )
        if examples is None:
            examples = self._examples_among(taxonomy, given.get("id"))
            if labels is None:
                self._note_unknown_classes()
        if isinstance(examples, Mapping) and not examples:
            examples = None
        chosen = {name: value for name, value in given.items() if value}
        return own | chosen | {"labels": taxonomy, "examples": examples}

    def table_for(self, schema: Schema) -> pd.DataFrame:
        """The documents, with their ids and text also under the names that a fitted model knows."""
        table = self.table
        if schema.id and find_column(table, schema.id) is None:
            table = table.assign(**{schema.id: table["id"]})
        if schema.text and all(find_column(table, name) is None for name in schema.text):
            table = table.assign(**{schema.text[0]: join_text(table, Schema(self.text))})
        return table

    def gold(self, spelling: Taxonomy | None = None) -> pd.Series:
        """Each document's most specific gold class by id, or lists of classes if any document needs several.

        With `spelling`, a class has the id that it has there.
        """
        taxonomy, kept = self.taxonomy, {} if spelling is None else self._ids_in(spelling)
        ids = [kept.get(id, id) for id in taxonomy.ids]
        cells = {id: cell for id, cell in self.read_gold().items() if as_list(cell)}
        forked = any(len(parents) > 1 for parents in taxonomy.parents)
        found = [taxonomy.indices(cell, f"The gold label of {id!r}", specific=not forked) for id, cell in cells.items()]
        several = forked or any(len(classes) > 1 for classes in found)
        labels = [[ids[c] for c in classes] if several else ids[classes[0]] for classes in found]
        return pd.Series(labels, pd.Index(list(cells), dtype=object, name="id"), dtype=object, name="label")

    def _note_unknown_classes(self) -> None:
        shown = {label for labels in self.examples.values() for label in labels}
        leaves = (self.taxonomy.labels[leaf] for leaf in self.taxonomy.leaves)
        if bare := [c.id for c in leaves if c.name == c.id and c.id.isdecimal() and not (c.keywords or c.id in shown)]:
            logger.warning(
                "Nothing but a number is known of the classes %s. Name them (--labels), or give them examples.",
                listing(bare),
            )

    def _ids_in(self, taxonomy: Taxonomy) -> dict[str, str]:
        """Map the source's class ids to those in the user's taxonomy, matching by id or by name."""
        kept: dict[str, str] = {}
        for label in self.taxonomy.labels:
            for text in (label.name, label.id):
                with suppress(SupervisionError):
                    kept[label.id] = taxonomy.ids[taxonomy.index(text)]
        return kept

    def _examples_among(self, taxonomy: Taxonomy, id: str | None) -> pd.DataFrame | None:
        """The examples of the classes that the user has kept, under the user's id column."""
        kept = self._ids_in(taxonomy)
        if lost := sorted({label for labels in self.examples.values() for label in labels} - kept.keys()):
            logger.warning("The examples of %s are left out, as they aren't among the given classes.", listing(lost))
        examples = {doc: [kept[c] for c in labels if c in kept] for doc, labels in self.examples.items()}
        rows = self.table[self.table["id"].isin([doc for doc, labels in examples.items() if labels])]
        if not len(rows):
            if any(examples.values()):
                logger.warning("The folder's examples are left out, as none of them is among these documents.")
            return None
        ids = rows[id if id in rows else "id"].to_numpy()
        return pd.DataFrame({"id": ids, "label": [examples[doc] for doc in rows["id"]]})


def documents(ids: Iterable[str], texts: Iterable[object], **columns: object) -> pd.DataFrame:
    """Build the table of a `Source`."""
    return pd.DataFrame({"id": list(ids), "text": list(texts), **columns}, dtype=object)


def numbers(count: int) -> list[str]:
    """The ids of documents that are known by their line."""
    return [str(row) for row in range(count)]
