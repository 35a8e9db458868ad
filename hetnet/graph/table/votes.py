"""Weak labels as arrays: which source gives which class to which document."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray


@dataclass(frozen=True, eq=False)
class Votes:
    """The source `names[source[i]]` gives the class `label[i]` to the document `row[i]`. A source may have no votes."""

    row: NDArray[np.int64]
    label: NDArray[np.int64]
    source: NDArray[np.int64]
    names: tuple[str, ...]

    def __len__(self) -> int:
        return len(self.row)

    def take(self, which: NDArray[np.bool_] | NDArray[np.int64]) -> "Votes":
        """Some of the votes, with all the sources."""
        return Votes(self.row[which], self.label[which], self.source[which], self.names)

    def by(self, names: Collection[str]) -> NDArray[np.bool_]:
        """Mark the votes of these sources."""
        return pd.Index(self.names, dtype=object).isin(names)[self.source]

    def among(self, other: "Votes") -> NDArray[np.bool_]:
        """Mark the votes whose source has also voted on their document in `other`."""
        source = pd.Index(self.names, dtype=object).get_indexer(pd.Index(other.names, dtype=object))[other.source]
        count = len(self.names)
        return np.isin(self.row * count + self.source, (other.row * count + source)[source >= 0])

    def without(self, names: Collection[str]) -> "Votes":
        """Leave out these sources and their votes."""
        stays = ~pd.Index(self.names, dtype=object).isin(names)
        kept = self.take(stays[self.source])
        left = tuple(name for name, own in zip(self.names, stays, strict=True) if own)
        return replace(kept, source=(stays.cumsum() - 1)[kept.source], names=left)

    def of_rows(self, rows: NDArray[np.int64], size: int) -> "Votes":
        """The votes for some of `size` documents, which are numbered anew in the order of `rows`."""
        place = np.full(size, -1)
        place[rows] = np.arange(len(rows))
        return replace(self, row=place[self.row]).take(place[self.row] >= 0)


NO_VOTES = Votes(np.zeros(0, np.int64), np.zeros(0, np.int64), np.zeros(0, np.int64), ())


def pooled(parts: Sequence[Votes]) -> Votes:
    """Join votes, whose sources are matched by name. Each vote comes once, sorted by document, class and source."""
    place: dict[str, int] = {}
    sources = [np.array([place.setdefault(name, len(place)) for name in part.names], np.int64) for part in parts]
    columns = [
        np.concatenate([NO_VOTES.row, *arrays])
        for arrays in (
            [part.row for part in parts],
            [part.label for part in parts],
            [own[part.source] for own, part in zip(sources, parts, strict=True)],
        )
    ]
    shape = [column.max(initial=0) + 1 for column in columns]
    keys = np.sort(np.ravel_multi_index(columns, shape))
    row, label, source = np.unravel_index(keys[np.diff(keys, prepend=-1) > 0], shape)
    return Votes(row, label, source, tuple(place))
