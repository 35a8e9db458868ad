"""Ragged lists of classes, one for each document, held in two flat arrays."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.sparse import csr_array

import hetnet
from hetnet.graph.taxonomy import Taxonomy

Indices = NDArray[np.int64]


@dataclass(frozen=True, eq=False)
class Rows:
    """`size` lists of classes, where list `row[i]` holds `label[i]`. Entries are sorted by row, and stably so."""

    row: Indices
    label: Indices
    size: int

    @classmethod
    def of(cls, lists: Sequence[Sequence[int]]) -> "Rows":
        """Build from a Python list for each row."""
        row = np.repeat(np.arange(len(lists)), np.fromiter(map(len, lists), np.int64, len(lists)))
        return cls(row, np.fromiter(chain.from_iterable(lists), np.int64), len(lists))

    @classmethod
    def of_padded(cls, matrix: NDArray[Any]) -> "Rows":
        """Build from a matrix that is padded with -1."""
        return cls(np.nonzero(matrix >= 0)[0], matrix[matrix >= 0].astype(np.int64, copy=False), len(matrix))

    @cached_property
    def lengths(self) -> Indices:
        """The number of entries in each row."""
        return np.bincount(self.row, minlength=self.size)

    @cached_property
    def starts(self) -> Indices:
        """The index of each row's first entry."""
        return self.lengths.cumsum() - self.lengths

    def take(self, rows: Indices) -> "Rows":
        """Select rows, which may repeat."""
        lengths = self.lengths[rows]
        row = np.repeat(np.arange(len(rows)), lengths)
        entry = np.arange(len(row)) + (self.starts[rows] - lengths.cumsum() + lengths)[row]
        return Rows(row, self.label[entry], len(rows))

    def where(self, keep: NDArray[np.bool_]) -> "Rows":
        """Keep only the entries that `keep` marks."""
        return Rows(self.row[keep], self.label[keep], self.size)

    def through(self, lists: "Rows") -> "Rows":
        """Replace each class `c` by row `c` of `lists`, and drop duplicates within a row."""
        found = lists.take(self.label)
        return Rows(self.row[found.row], found.label, self.size)._distinct()

    def followed_by(self, other: "Rows") -> "Rows":
        """Append the other's entries to each row, and drop duplicates within a row."""
        row = np.concatenate([self.row, other.row])
        order = np.argsort(row, kind="stable")
        return Rows(row[order], np.concatenate([self.label, other.label])[order], self.size)._distinct()

    def within(self, other: "Rows") -> NDArray[np.bool_]:
        """Mark the entries that are also in the same row of `other`."""
        return self._keys().isin(other._keys())

    def first(self) -> Indices:
        """Return each row's first class, or -1 for an empty row."""
        return np.where(self.lengths > 0, np.append(self.label, -1)[self.starts], -1)

    def matrix(self, classes: int) -> csr_array:
        """Build the [rows, classes] indicator matrix. No row may repeat a class."""
        return csr_array((np.ones(len(self.row)), (self.row, self.label)), shape=(self.size, classes))

    def _keys(self) -> pd.Index:
        return pd.Index(self.label * self.size + self.row, copy=False)

    def _distinct(self) -> "Rows":
        return self.where(~self._keys().duplicated())


def lineages(taxonomy: Taxonomy) -> Rows:
    """List each class's ancestors, followed by the class itself."""
    return Rows.of([[*above, own] for own, above in enumerate(taxonomy.ancestors)])


def leaf_scores(predictions: "hetnet.Predictions", most: int) -> csr_array:
    """Build a sparse [documents, classes] matrix with the probabilities of each document's `most` likeliest leaves."""
    label, score = predictions.best(most)
    entries = score[label >= 0].astype(np.float32), label[label >= 0], np.append(0, (label >= 0).sum(1).cumsum())
    return csr_array(entries, shape=(len(label), len(predictions.taxonomy)))
