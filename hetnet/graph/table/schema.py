"""Which columns of a table play which part."""

import logging
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import median
from typing import Any

import pandas as pd

from hetnet.errors import InputError, listing
from hetnet.graph.table.cells import NO_HEADER, SHEET, as_texts, column_names, fold, get_column, require_column
from hetnet.graph.table.columns import ID_NAME, Column, Role, check_digits, infer_column
from hetnet.graph.table.layout import Layout, Path, Triple

logger = logging.getLogger("hetnet")

OUTPUT_COLUMNS = ("id", "label", "name", "labels", "confidence", "top", "source")
OWN_SOURCES = ("model", "example")  # The output's `source` holds these, or the name of a source of weak labels.
# What the only column of a sheet must be called for its first row to pass as a header without being named.
HEADER = re.compile(
    r"\w*_\w*|\w*text|(title|name|description|body|content|abstract|summary|doc|document|sentence|review|comment"
    r"|message|tweet|post|headline|question|answer|response|feedback|note|query|utterance)s?"
)
# The graph's own node types and attributes.
RESERVED = {"doc", "word", "label", "outside", "fitted", "token", "sphere", "pseudo", "word_form", "mined_phrase"}
RESERVED |= {"labeller", "global", "local", "taxonomy", "schema", "table"}

Names = str | Sequence[str]
Metadata = Names | Mapping[str, Role | None]


@dataclass(frozen=True)
class Schema:
    """The role of each column. A model saves it, so that new documents are read as the fitted ones were."""

    text: tuple[str, ...]
    id: str | None = None
    metadata: tuple[Column, ...] = ()
    links: Column | None = None
    keep: tuple[str, ...] = ()
    vectors: bool = False  # the user brings the document vectors
    layout: Layout | None = None  # the other node types and relations, if there are more than the columns make
    tables: tuple[tuple[str, "Schema"], ...] = ()  # how the table of each node type was read

    @property
    def binned(self) -> list[Column]:
        """The columns whose exact numbers are in `doc.numbers`."""
        return [column for column in self.metadata if column.bins and column.ordered]

    @property
    def ordered(self) -> dict[Triple, Column]:
        """The edge types that lead from documents to numbers or dates, each with the column that those came from."""
        found = {("doc", "has", column.node_type): column for column in self.metadata if column.ordered}
        for path in self.layout.paths if self.layout else ():
            (owner, _, kind), backwards = path[-1]
            for column in dict(self.tables).get(owner, Schema(())).metadata if len(path) > 1 else ():
                if self.layout and column.ordered and not backwards and kind in (column.name, f"{owner} {column.name}"):
                    found[self.layout.edge_along(path)] = column
        return found

    @property
    def beside_source(self) -> list[Path]:
        """The paths that go one hop beyond the nodes which the documents gather from, except to numbers and dates."""
        if (layout := self.layout) is None or len(layout.source) != 1:
            return []
        return [
            path for path in layout.paths if path[:-1] == layout.source and layout.edge_along(path) not in self.ordered
        ]

    @property
    def linked(self) -> list[Column]:
        """The columns that become edges: the metadata, and then the links."""
        return [column for column in (*self.metadata, self.links) if column]

    @property
    def columns(self) -> list[str]:
        """Every column that is read."""
        return list(dict.fromkeys(filter(None, [self.id, *self.text, *(c.name for c in self.linked), *self.keep])))

    @classmethod
    def from_dict(cls, saved: dict[str, Any]) -> "Schema":
        """The inverse of `dataclasses.asdict`."""

        def column(fields: dict[str, Any]) -> Column:
            fields = {key: tuple(value) if isinstance(value, list) else value for key, value in fields.items()}
            return Column(**fields)

        links = saved["links"] and column(saved["links"])
        metadata = tuple(map(column, saved["metadata"]))
        layout = Layout.from_dict(saved["layout"]) if saved.get("layout") else None
        tables = tuple((name, cls.from_dict(own)) for name, own in saved.get("tables", ()))
        text, keep = tuple(saved["text"]), tuple(saved["keep"])
        return cls(text, saved["id"], metadata, links, keep, saved["vectors"], layout, tables)


def as_names(names: Names | Metadata | None) -> tuple[str, ...]:
    """One name or several, without repeats."""
    if names is None:
        return ()
    return (str(names),) if isinstance(names, str | int) else tuple(dict.fromkeys(map(str, names)))


def infer_schema(
    table: pd.DataFrame,
    *,
    text: Names | None = None,
    id: str | None = None,
    metadata: Metadata = (),
    links: str | None = None,
    keep: Names = (),
    vectors: bool = False,
    separators: Mapping[str, str | None] | None = None,
    binned: bool = True,
) -> Schema:
    """Check that the columns exist, and decide how each is read.

    `separators` gives a column of metadata or links the text between its values, or None to keep its cells whole.
    """
    id, links = (None if name is None else str(name) for name in (id, links))
    text = as_names(text) or default_text(table, optional=vectors)
    for name in text:
        get_column(table, name, "the text")
    if id is not None:
        get_column(table, id, "the ids")
    for name in as_names(keep):
        require_column(table, name, "keeping")
    given = metadata if isinstance(metadata, Mapping) else dict.fromkeys(as_names(metadata))
    roles = {str(name): role for name, role in given.items()}
    stated = _check_separators(separators or {}, [*roles, *as_names(links)])
    columns: list[Column] = []
    for name, role in roles.items():
        if role not in (None, "global", "local"):
            raise InputError(f"The role of {name!r} is {role!r}. Use 'global', 'local' or None.")
        node_type = node_type_for(name, RESERVED | {column.node_type for column in columns})
        cells = get_column(table, name, "metadata")
        if ID_NAME.search(name):
            check_digits(cells)
        columns.append(infer_column(name, node_type, cells, role, stated.get(fold(name)), binned))
    linked = None
    if links is not None:
        check_digits(get_column(table, links, "the links"))
        if id is None:
            raise InputError(f"The links in {links!r} point at ids. Name the id column too (--id).")
        ids = "".join(as_texts(get_column(table, id, "the ids")))
        unused = "".join(mark for mark in ";|," if mark not in ids)
        linked = Column(links, "outside", "local", stated.get(fold(links), unused))
    return Schema(text, id, tuple(columns), linked, as_names(keep), vectors)


def default_text(table: pd.DataFrame, optional: bool = False) -> tuple[str, ...]:
    """The column `text`, or the only one."""
    names = column_names(table)
    if "text" in map(fold, names):
        return ("text",)
    if optional:
        return ()
    if len(names) != 1:
        hint = NO_HEADER * (SHEET in table.attrs)
        raise InputError(f"Which column holds the text? Name one or more of {listing(names, 15)} (--text).{hint}")
    if table.attrs.get(SHEET) and not HEADER.fullmatch(fold(names[0])):
        words, below = len(names[0].split()), [len(text.split()) for text in as_texts(table.iloc[:1000, 0]) if text]
        if words > 3 or re.search(r"[.!?,;]", names[0]) or median(below or [0]) < max(2 * words, words + 2):
            raise InputError(
                f"The first row, {names[0][:40]!r}, may be a document or a header. If it is a document, add a first "
                "line 'text' above it. If it is the header, name it with --text."
            )
        logger.info("The first row, %r, is taken as the header. If it is a document, add a line 'text'.", names[0])
    return (names[0],)


def _check_separators(separators: Mapping[str, str | None], names: list[str]) -> dict[str, tuple[str, ...]]:
    """Check the user's separators, and return them by the column's folded name."""
    if not isinstance(separators, Mapping):
        raise InputError(f"The separators are {separators!r}. Give one for each column, as in {{'tags': ','}}.")
    for name, mark in separators.items():
        if fold(name) not in map(fold, names):
            raise InputError(
                f"The column {name!r} has a separator, but isn't metadata or links. "
                f"Add --metadata {name}, or leave out its --separator."
            )
        if mark is not None and not (isinstance(mark, str) and mark):
            raise InputError(
                f"The separator of {name!r} is {mark!r}. Give the text between its values, as in "
                f"--separator '{name}=,', or --separator {name}=none (None in Python) to keep them whole."
            )
    return {fold(name): () if mark is None else (mark,) for name, mark in separators.items()}


def node_type_for(name: str, taken: set[str]) -> str:
    """An identifier without double underscores, as PyG's `to_hetero` needs."""
    stem = re.sub(r"[\W_]+", "_", name).strip("_") or "column"
    stem = stem if stem.isidentifier() else f"column_{stem}"
    while stem in taken:
        stem += "_value"
    return stem
