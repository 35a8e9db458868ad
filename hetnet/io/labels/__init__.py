"""The classes, from any of the ways that people write them down."""

import logging
import os
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

import pandas as pd

from hetnet.errors import InputError, listing
from hetnet.graph.table.cells import without_blank_rows
from hetnet.graph.taxonomy import Taxonomy
from hetnet.io.labels.formats import means_file, read_label_file
from hetnet.io.labels.paths import merge
from hetnet.io.labels.records import FIELDS, check_distinct, link_paths, unwrap, walk
from hetnet.storage.paths import PathLike, as_path

logger = logging.getLogger("hetnet")

type Labels = PathLike | Taxonomy | pd.DataFrame | Mapping[Any, Any] | Iterable[Any]

ENTRY = re.compile(r"(?:[<>≤≥]=? ?[$€£]?\d{1,3}(?:,\d{3}\b)+|[^,])+")  # between commas, but not that of "> 1,000"
FIELD_LIKE = re.compile(r"(?i)(def|definition|desc|example|synonym|seed|term|word|note|hint|rule)s?|alias(es)?")


def read_labels(source: Labels, *, encoding: str | None = None) -> Taxonomy:
    """Read the classes, with their hierarchy, keywords and descriptions.

    Args:
        source: A file (text, YAML, JSON, a table or Label Studio's XML), a list, a nested dictionary, a DataFrame,
            or names separated by commas. A name such as `Food > Bread` is a path through the hierarchy.
        encoding: The file's encoding, if it isn't UTF-8.

    Example:
        >>> read_labels(["Food > Bread", "Food > Cheese", "Sport"])
        Taxonomy(4 classes, 3 leaves, depth 2)
    """
    if isinstance(source, Taxonomy):
        return source
    if isinstance(source, str) and not means_file(source):
        source = ENTRY.findall(source)
    elif isinstance(source, str | os.PathLike):
        source = read_label_file(as_path(source), encoding)
    unread, is_nested = list[str](), isinstance(source, Mapping)
    if isinstance(source, pd.DataFrame):
        check_distinct(source.columns)
        source = without_blank_rows(source).to_dict("records")
    elif isinstance(source, Mapping):
        source = unwrap(source, unread)
    try:
        taxonomy = Taxonomy(merge(walk(link_paths(source), None, unread)))
    except RecursionError:
        raise InputError("The classes are nested too deeply, or contain themselves. Flatten them.") from None
    if unread:
        logger.warning(
            "These fields of the classes aren't understood, and have no effect: %s. The known ones are %s.",
            listing(list(dict.fromkeys(unread))), ", ".join(FIELDS),
        )  # fmt: skip
    if is_nested:
        _note_field_like(taxonomy)
    return taxonomy


def _note_field_like(taxonomy: Taxonomy) -> None:
    """Warn of subclasses that were probably meant as fields: they have a field's name, or recur with some content."""
    inner = {parent for label in taxonomy.labels for parent in label.parents}
    names = Counter(c.name for c in taxonomy.labels if c.parents and (c.description or c.id in inner))
    if found := [name for name, count in names.items() if count > 1 or FIELD_LIKE.fullmatch(name)]:
        logger.warning(
            "These keys are read as subclasses: %s. If they describe their class, use 'description' or 'keywords'.",
            listing(found),
        )
