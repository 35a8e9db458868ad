"""Weak labels from files, tables and dictionaries, as one table."""

from collections.abc import Sequence

import pandas as pd

from hetnet.errors import SupervisionError
from hetnet.graph.table.weak_labels import as_parts, with_sources
from hetnet.io.labels.examples import Labelled, read_examples

type WeakLabels = Labelled | Sequence[Labelled]


def read_weak_labels(sources: WeakLabels, *, encoding: str | None = None) -> pd.DataFrame:
    """Read labels that may be wrong as a single table, for `read` and `update`.

    Args:
        sources: Anything that `read_examples` takes, or a list of these. A column `source` names the rule or system
            behind each row. Without it, the source is the file's stem, or else `weak`.
        encoding: The encoding of any text files that aren't UTF-8.

    Example:
        >>> len(read_weak_labels([{"a": "food", "b": "sport"}, {"a": "food"}]))
        3
    """
    if not (tables := with_sources([read_examples(part, encoding=encoding) for part in as_parts(sources)])):
        raise SupervisionError("The weak labels have no rows. Fill some in, or leave the weak labels out.")
    return read_examples(tables)
