"""Edges as a matrix that multiplies dense ones, alike on every device."""

from functools import cached_property
from typing import Any, overload

import torch
from torch import Tensor
from torch.nn import functional as F

SCIPY_FROM = 10_000  # entries from which a product of two of these on the CPU is worth handing to SciPy
FULL, SHORT = 16, 64  # a row counts as full with an entry in every 16th column, and more than 64
GPU_BLOCK = 1 << 27  # numbers that a GPU gathers at a time


class Sparse:
    """A matrix of `weight` at (`row`, `col`). Entries are kept sorted by row.

    Products go through `embedding_bag`, which sums each row in one fixed order. So they are
    repeatable on a GPU too, and a row's result doesn't depend on the other rows.
    """

    _regular = False

    def __init__(self, row: Tensor, col: Tensor, weight: Tensor | None, shape: tuple[int, int]) -> None:
        weight = torch.ones(len(row), device=row.device) if weight is None else weight.float()
        if (row[1:] < row[:-1]).any():
            row, order = row.sort(stable=True)
            col, weight = col[order], weight[order]
        self.row, self.col, self.weight, self.shape = row, col, weight, shape

    @classmethod
    def regular(cls, col: Tensor, weight: Tensor, width: int) -> "Sparse":
        """From rows of one length, in each of which the columns rise. Nothing is copied; `row` is made on demand."""
        matrix = object.__new__(cls)
        matrix.col, matrix.weight, matrix.shape = col.flatten(), weight.flatten(), (len(col), width)
        vars(matrix)["_starts"] = torch.arange(len(col) + 1, device=col.device) * col.shape[1]
        matrix._regular = True
        return matrix

    @cached_property
    def row(self) -> Tensor:
        """Each entry's row."""
        return torch.repeat_interleave(self.lengths)

    @overload
    def __matmul__(self, other: Tensor) -> Tensor: ...
    @overload
    def __matmul__(self, other: "Sparse") -> "Sparse": ...
    def __matmul__(self, other: "Tensor | Sparse") -> "Tensor | Sparse":
        if isinstance(other, Sparse):
            return self._times(other)
        if not len(self.row):
            return other.new_zeros(self.shape[0], other.shape[1])
        return F.embedding_bag(
            self.col, other.contiguous(), self._starts[:-1], mode="sum", per_sample_weights=self.weight
        )

    def _times(self, other: "Sparse") -> "Sparse":
        shape = (self.shape[0], other.shape[1])
        if self.row.is_cpu and len(self.row) > SCIPY_FROM:
            product = self._scipy() @ other._scipy()
            product.sort_indices()
            lengths, col = (torch.from_numpy(array).long() for array in (product.indptr, product.indices))
            return Sparse(torch.repeat_interleave(lengths.diff()), col, torch.from_numpy(product.data), shape)
        terms = other.rows(self.col)
        return Sparse(self.row[terms.row], terms.col, self.weight[terms.row] * terms.weight, shape).merged()

    def _scipy(self) -> Any:
        from scipy.sparse import csr_array

        return csr_array((self.weight.numpy(), self.col.numpy(), self._starts.numpy()), self.shape)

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
        return Sparse(row, self.col[entry].long(), self.weight[entry], (len(rows), self.shape[1]))

    def compacted(self) -> tuple["Sparse", Tensor]:
        """The matrix without its empty columns, and which columns are left."""
        used, col = self.col.unique(return_inverse=True)
        return Sparse(self.row, col, self.weight, (self.shape[0], len(used))), used

    def merged(self) -> "Sparse":
        """With the columns rising in each row, and one entry for each place."""
        keys = self._keys()
        if (keys[1:] > keys[:-1]).all():
            return self
        keys, order = keys.sort(stable=True)
        keys, place = keys.unique_consecutive(return_inverse=True)
        weight = Sparse(place, torch.zeros_like(place), self.weight[order], (len(keys), 1)).sums()[:, 0]
        return Sparse(keys // self.shape[1], keys % self.shape[1], weight, self.shape)

    def _keys(self) -> Tensor:
        return self.row * self.shape[1] + self.col

    @cached_property
    def _searchable(self) -> tuple[Tensor, Tensor]:
        """The places in order and their weights, each with one more for what lies beyond."""
        merged = self.merged()
        return F.pad(merged._keys(), (0, 1), value=self.shape[0] * self.shape[1]), F.pad(merged.weight, (0, 1))

    def at(self, row: Tensor, col: Tensor) -> Tensor:
        """The weights at these places, which broadcast; 0 where there is no entry."""
        (keys, weight), wanted = self._searchable, row.long() * self.shape[1] + col
        found = torch.searchsorted(keys, wanted.contiguous())
        return weight[found] * (keys[found] == wanted)

    def dense(self) -> Tensor:
        """As a tensor."""
        return self.weight.new_zeros(self.shape).index_put_((self.row, self.col), self.weight, accumulate=True)

    def times_sparse(self, other: "Sparse") -> Tensor:
        """The product, as a dense matrix, with one that has few rows in use."""
        used, row = other.row.unique(return_inverse=True)
        dense = self.weight.new_zeros(len(used), other.shape[1]).index_put_((row, other.col), other.weight)
        position = used.new_full((self.shape[1],), -1).index_put_((used,), torch.arange(len(used), device=used.device))
        return self.with_columns(position, len(used)) @ dense

    def times_at(self, other: "Sparse", columns: Tensor) -> Tensor:
        """Of the product, only `columns`, shaped [rows, any]. A long row of `other` costs little more than a short."""
        if self.row.is_cpu:
            from hetnet.kernels.sampled_matmul import by_rows, sparse_products

            return by_rows(sparse_products, columns, self._arrays, *other._by_length)
        parts, step = [], max(1, GPU_BLOCK // columns.shape[1] * self.shape[0] // max(len(self.row), 1))
        for rows in torch.arange(self.shape[0], device=columns.device).split(step):
            part = self.rows(rows)
            found = other.at(part.col[:, None], columns[rows][part.row])
            entries = torch.arange(len(found), device=found.device)
            parts.append(Sparse(part.row, entries, part.weight, (len(rows), len(found))) @ found)
        return torch.cat(parts)

    @cached_property
    def _by_length(self) -> tuple[Any, ...]:
        """The arrays with rising columns; each row's place among the full ones, or -1; and those as a dense table."""
        ordered = self if self._regular else self.merged()
        full = (ordered.lengths > max(self.shape[1] // FULL, SHORT)).nonzero()[:, 0]
        place = full.new_full((self.shape[0],), -1, dtype=torch.int32)
        place[full] = torch.arange(len(full), dtype=torch.int32)
        return ordered._arrays, place.numpy(), ordered.rows(full).dense().numpy()

    @property
    def _arrays(self) -> tuple[Any, ...]:
        return tuple(part.contiguous().numpy() for part in (self._starts, self.col, self.weight))

    def sums(self) -> Tensor:
        """The sum of each row, shaped [rows, 1]."""
        return self @ self.weight.new_ones(self.shape[1], 1)

    def weighted(self, weight: Tensor) -> "Sparse":
        """The same entries with other weights."""
        matrix = object.__new__(Sparse)
        matrix.row, matrix.col, matrix.weight, matrix.shape = self.row, self.col, weight.float(), self.shape
        vars(matrix)["_starts"] = self._starts
        return matrix

    def where(self, keep: Tensor) -> "Sparse":
        """Only the entries that `keep` marks."""
        return self if len(kept := keep.nonzero()[:, 0]) == len(keep) else self.entries(kept)

    def entries(self, places: Tensor) -> "Sparse":
        """Only the entries at these places in `weight`."""
        row, col, weight = (part.index_select(0, places) for part in (self.row, self.col, self.weight))
        return Sparse(row, col, weight, self.shape)

    def with_columns(self, position: Tensor, size: int) -> "Sparse":
        """Move column `j` to `position[j]`, or drop it if that is negative."""
        col = position[self.col]
        return Sparse(self.row, col, self.weight, (self.shape[0], size)).where(col >= 0)

    def normalised(self, p: float = 1) -> "Sparse":
        """Each row scaled to unit `p`-norm."""
        norms = self.weighted(self.weight.abs() ** p).sums()[:, 0] ** (1 / p)
        return self.weighted(self.weight / norms.clamp_min(1e-12)[self.row])


def chosen_products(x: Tensor, y: Tensor, columns: Tensor) -> Tensor:
    """Of `x @ y.T`, only `columns`, shaped [rows, any]."""
    if x.is_cpu:
        from hetnet.kernels.sampled_matmul import by_rows, dense_products

        return by_rows(dense_products, columns, x, y)
    step, y = max(1, GPU_BLOCK // (columns.shape[1] * y.shape[1])), y.contiguous()
    parts = zip(x.split(step), columns.split(step), strict=True)
    return torch.cat([(y[chosen] * part[:, None]).sum(2) for part, chosen in parts])
