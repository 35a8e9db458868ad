"""Edges as a matrix that multiplies dense ones, alike on every device."""

from functools import cached_property

import torch
from torch import Tensor
from torch.nn import functional as F


class Sparse:
    """A matrix of `weight` at (`row`, `col`). Entries are kept sorted by row.

    Products go through `embedding_bag`, which sums each row in one fixed order. So they are
    repeatable on a GPU too, and a row's result doesn't depend on the other rows.
    """

    def __init__(self, row: Tensor, col: Tensor, weight: Tensor | None, shape: tuple[int, int]) -> None:
        weight = torch.ones(len(row), device=row.device) if weight is None else weight.float()
        if (row[1:] < row[:-1]).any():
            row, order = row.sort(stable=True)
            col, weight = col[order], weight[order]
        self.row, self.col, self.weight, self.shape = row, col, weight, shape

    def __matmul__(self, dense: Tensor) -> Tensor:
        if not len(self.row):
            return dense.new_zeros(self.shape[0], dense.shape[1])
        return F.embedding_bag(
            self.col, dense.contiguous(), self._starts[:-1], mode="sum", per_sample_weights=self.weight
        )

    @cached_property
    def T(self) -> "Sparse":  # noqa: N802
        """The transpose."""
        return Sparse(self.col, self.row, self.weight, (self.shape[1], self.shape[0]))

    @cached_property
    def _starts(self) -> Tensor:
        return torch.searchsorted(self.row.contiguous(), torch.arange(self.shape[0] + 1, device=self.row.device))

    @cached_property
    def lengths(self) -> Tensor:
        """The number of entries in each row."""
        return self._starts.diff()

    def rows(self, rows: Tensor) -> "Sparse":
        """The matrix of the chosen rows; a negative index gives an empty one."""
        lengths = F.pad(self.lengths, (0, 1))[rows]
        row = torch.repeat_interleave(lengths)
        entry = torch.arange(len(row), device=row.device) + (self._starts[rows] - lengths.cumsum(0) + lengths)[row]
        return Sparse(row, self.col[entry], self.weight[entry], (len(rows), self.shape[1]))

    def compacted(self) -> tuple["Sparse", Tensor]:
        """The matrix without its empty columns, and which columns are left."""
        used, col = self.col.unique(return_inverse=True)
        return Sparse(self.row, col, self.weight, (self.shape[0], len(used))), used

    def times_sparse(self, other: "Sparse") -> Tensor:
        """The product, as a dense matrix, with one that has few rows in use."""
        used, row = other.row.unique(return_inverse=True)
        dense = self.weight.new_zeros(len(used), other.shape[1]).index_put_((row, other.col), other.weight)
        position = used.new_full((self.shape[1],), -1).index_put_((used,), torch.arange(len(used), device=used.device))
        return self.with_columns(position, len(used)) @ dense

    def sums(self) -> Tensor:
        """The sum of each row, shaped [rows, 1]."""
        return self @ self.weight.new_ones(self.shape[1], 1)

    def weighted(self, weight: Tensor) -> "Sparse":
        """The same entries with other weights."""
        return Sparse(self.row, self.col, weight, self.shape)

    def where(self, keep: Tensor) -> "Sparse":
        """Only the entries that `keep` marks."""
        return Sparse(self.row[keep], self.col[keep], self.weight[keep], self.shape)

    def with_columns(self, position: Tensor, size: int) -> "Sparse":
        """Move column `j` to `position[j]`, or drop it if that is negative."""
        col = position[self.col]
        return Sparse(self.row, col, self.weight, (self.shape[0], size)).where(col >= 0)

    def normalised(self, p: float = 1) -> "Sparse":
        """Each row scaled to unit `p`-norm."""
        norms = self.weighted(self.weight.abs() ** p).sums()[:, 0] ** (1 / p)
        return self.weighted(self.weight / norms.clamp_min(1e-12)[self.row])
