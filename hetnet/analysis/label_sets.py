"""A short list of classes for each document, held in two flat arrays."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.sparse import csr_array

from hetnet.graph.taxonomy import Taxonomy

Indices = NDArray[np.int64]


@dataclass(frozen=True, eq=False)
class Rows:
    """Row `row[i]` has the class `label[i]`. The entries are sorted by row, and keep their order within one."""

    row: Indices
    label: Indices
    size: int

    @classmethod
    def of(cls, lists: Sequence[Sequence[int]]) -> "Rows":
        """From a list for each row."""
        row = np.repeat(np.arange(len(lists)), np.fromiter(map(len, lists), np.int64, len(lists)))
        return cls(row, np.fromiter(chain.from_iterable(lists), np.int64), len(lists))

    @classmethod
    def of_padded(cls, matrix: NDArray[Any]) -> "Rows":
        """From a matrix in which -1 is no class."""
        return cls(np.nonzero(matrix >= 0)[0], matrix[matrix >= 0].astype(np.int64, copy=False), len(matrix))

    @cached_property
    def lengths(self) -> Indices:
        """Of each row."""
        return np.bincount(self.row, minlength=self.size)

    @cached_property
    def starts(self) -> Indices:
        """Where each row begins among the entries."""
        return self.lengths.cumsum() - self.lengths

    def take(self, rows: Indices) -> "Rows":
        """The chosen rows, which may repeat."""
        lengths = self.lengths[rows]
        row = np.repeat(np.arange(len(rows)), lengths)
        entry = np.arange(len(row)) + (self.starts[rows] - lengths.cumsum() + lengths)[row]
        return Rows(row, self.label[entry], len(rows))

    def where(self, keep: NDArray[np.bool_]) -> "Rows":
        """Only the entries that `keep` marks."""
        return Rows(self.row[keep], self.label[keep], self.size)

    def through(self, lists: "Rows") -> "Rows":
        """With each class replaced by its row of `lists`, and without repeats."""
        found = lists.take(self.label)
        return Rows(self.row[found.row], found.label, self.size)._distinct()

    def followed_by(self, other: "Rows") -> "Rows":
        """Each row, and then what the other's adds to it."""
        row = np.concatenate([self.row, other.row])
        order = np.argsort(row, kind="stable")
        return Rows(row[order], np.concatenate([self.label, other.label])[order], self.size)._distinct()

    def within(self, other: "Rows") -> NDArray[np.bool_]:
        """Which entries the other has too, in the same row."""
        return self._keys().isin(other._keys())

    def meets(self, other: "Rows") -> NDArray[np.bool_]:
        """Which rows share a class with the other's."""
        return self.where(self.within(other)).lengths > 0

    def first(self) -> Indices:
        """Each row's first class, or -1."""
        return np.where(self.lengths > 0, np.append(self.label, -1)[self.starts], -1)

    def matrix(self, classes: int) -> csr_array:
        """A [rows, classes] matrix of ones. No row may repeat a class."""
        return csr_array((np.ones(len(self.row)), (self.row, self.label)), shape=(self.size, classes))

    def _keys(self) -> pd.Index:
        return pd.Index(self.label * self.size + self.row, copy=False)

    def _distinct(self) -> "Rows":
        return self.where(~self._keys().duplicated())


def lineages(taxonomy: Taxonomy) -> Rows:
    """For each class, its ancestors and then itself."""
    return Rows.of([[*above, own] for own, above in enumerate(taxonomy.ancestors)])


def numbered(items: Iterable[Any]) -> tuple[Indices, list[Any]]:
    """Each item's place among the distinct ones, and those, in the order in which they first occur."""
    places: dict[Any, int] = {}
    return np.fromiter((places.setdefault(item, len(places)) for item in items), np.int64), list(places)
