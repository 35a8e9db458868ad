"""A sparse matrix whose products are repeatable on every device."""

from functools import cached_property
from typing import Any, overload

import torch
from torch import Tensor
from torch.nn import functional as F

Shape = tuple[int, int]

SCIPY_MIN_ENTRIES = 10_000  # from this size on, SciPy multiplies two sparse matrices faster on a CPU
DENSE_ROW_SHARE, DENSE_ROW_ENTRIES = 1 / 16, 64  # a row that exceeds both is looked up in a dense copy
GPU_GATHER_SIZE = 1 << 27  # how many numbers a GPU gathers at a time


class Sparse:
    """A sparse matrix that has `weight` at (`row`, `col`), with its entries sorted by row as in the CSR format.

    Products go through `embedding_bag`, which sums each row in one fixed order. So they are repeatable on a GPU too,
    and a row's result doesn't depend on the other rows.

    Args:
        row: each entry's row. It may be None if `starts` is given, and is then computed on first use.
        col: each entry's column.
        weight: each entry's value, or None for ones.
        shape: the number of rows and of columns.
        starts: the CSR row pointers, if they are known. The entries must then be sorted by row already.
    """

    _is_merged = False  # whether the columns are known to rise in each row

    def __init__(
        self, row: Tensor | None, col: Tensor, weight: Tensor | None, shape: Shape, starts: Tensor | None = None
    ) -> None:
        weight = torch.ones(len(col), device=col.device) if weight is None else weight.float()
        if starts is not None:
            self.starts = starts
        elif row is not None and (row[1:] < row[:-1]).any():
            row, order = row.sort(stable=True)
            col, weight = col[order], weight[order]
        if row is not None:
            self.row = row
        self.col, self.weight, self.shape = col, weight, shape

    @classmethod
    def regular(cls, col: Tensor, weight: Tensor, width: int) -> "Sparse":
        """Build a matrix, without copying, from [rows, k] columns that rise in each row, and their weights."""
        starts = torch.arange(len(col) + 1, device=col.device) * col.shape[1]
        matrix = cls(None, col.flatten(), weight.flatten(), (len(col), width), starts)
        matrix._is_merged = True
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
        if not len(self.col):
            return other.new_zeros(self.shape[0], other.shape[1])
        offsets = self.starts[:-1]
        return F.embedding_bag(self.col, other.contiguous(), offsets, mode="sum", per_sample_weights=self.weight)

    def _times(self, other: "Sparse") -> "Sparse":
        shape = (self.shape[0], other.shape[1])
        if self.col.is_cpu and len(self.col) > SCIPY_MIN_ENTRIES:
            from scipy.sparse import csr_array

            product = csr_array(self._arrays[::-1], self.shape) @ csr_array(other._arrays[::-1], other.shape)
            product.sort_indices()
            starts, col = (torch.from_numpy(array).long() for array in (product.indptr, product.indices))
            return Sparse(None, col, torch.from_numpy(product.data), shape, starts)
        terms = other.rows(self.col)
        return Sparse(self.row[terms.row], terms.col, self.weight[terms.row] * terms.weight, shape).merged()

    @cached_property
    def T(self) -> "Sparse":  # noqa: N802
        """The transpose."""
        return Sparse(self.col, self.row, self.weight, (self.shape[1], self.shape[0]))

    @cached_property
    def starts(self) -> Tensor:
        """The CSR row pointers: the index of each row's first entry, and then the number of entries."""
        return torch.searchsorted(self.row.contiguous(), torch.arange(self.shape[0] + 1, device=self.row.device))

    @cached_property
    def lengths(self) -> Tensor:
        """The number of entries in each row."""
        return self.starts.diff()

    def rows(self, rows: Tensor) -> "Sparse":
        """Select rows. A negative index selects an empty row."""
        lengths = F.pad(self.lengths, (0, 1))[rows]
        row = torch.repeat_interleave(lengths)
        entry = torch.arange(len(row), device=row.device) + (self.starts[rows] - lengths.cumsum(0) + lengths)[row]
        return Sparse(row, self.col[entry].long(), self.weight[entry], (len(rows), self.shape[1]))

    def compacted(self) -> tuple["Sparse", Tensor]:
        """Return the matrix without its empty columns, and the indices of the remaining columns."""
        used, col = self.col.unique(return_inverse=True)
        return Sparse(self.row, col, self.weight, (self.shape[0], len(used))), used

    def merged(self) -> "Sparse":
        """Sort the columns within each row, and add up duplicate entries."""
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
        """The entries' sorted flat indices and their weights, each with a sentinel at the end."""
        merged = self.merged()
        return F.pad(merged._keys(), (0, 1), value=self.shape[0] * self.shape[1]), F.pad(merged.weight, (0, 1))

    def at(self, row: Tensor, col: Tensor) -> Tensor:
        """Look up the weights at these rows and columns, which broadcast. A missing entry gives 0."""
        (keys, weight), wanted = self._searchable, row.long() * self.shape[1] + col
        found = torch.searchsorted(keys, wanted.contiguous())
        return weight[found] * (keys[found] == wanted)

    def dense(self) -> Tensor:
        """Convert the matrix to a dense tensor."""
        return self.weight.new_zeros(self.shape).index_put_((self.row, self.col), self.weight, accumulate=True)

    def times_sparse(self, other: "Sparse") -> Tensor:
        """Multiply by a sparse matrix that has few non-empty rows, and return a dense tensor."""
        used, row = other.row.unique(return_inverse=True)
        dense = self.weight.new_zeros(len(used), other.shape[1]).index_put_((row, other.col), other.weight)
        position = used.new_full((self.shape[1],), -1).index_put_((used,), torch.arange(len(used), device=used.device))
        return self.with_columns(position, len(used)) @ dense

    def times_at(self, other: "Sparse", columns: Tensor) -> Tensor:
        """Compute `(self @ other).gather(1, columns)` without forming the whole product."""
        if self.col.is_cpu:
            from hetnet.kernels.sampled_matmul import by_rows, sparse_products

            return by_rows(sparse_products, columns, self._arrays, *other._dense_rows_apart)
        parts, step = [], max(1, GPU_GATHER_SIZE // columns.shape[1] * self.shape[0] // max(len(self.col), 1))
        for rows in torch.arange(self.shape[0], device=columns.device).split(step):
            part = self.rows(rows)
            found = other.at(part.col[:, None], columns[rows][part.row])
            entries = torch.arange(len(found), device=found.device)
            parts.append(Sparse(part.row, entries, part.weight, (len(rows), len(found))) @ found)
        return torch.cat(parts)

    @cached_property
    def _dense_rows_apart(self) -> tuple[Any, ...]:
        """The CSR arrays, each row's index among the dense rows (or -1), and the dense rows as a table."""
        ordered = self if self._is_merged else self.merged()
        full = (ordered.lengths > max(int(self.shape[1] * DENSE_ROW_SHARE), DENSE_ROW_ENTRIES)).nonzero()[:, 0]
        place = full.new_full((self.shape[0],), -1, dtype=torch.int32)
        place[full] = torch.arange(len(full), dtype=torch.int32)
        return ordered._arrays, place.numpy(), ordered.rows(full).dense().numpy()

    @property
    def _arrays(self) -> tuple[Any, ...]:
        return tuple(part.contiguous().numpy() for part in (self.starts, self.col, self.weight))

    def sums(self) -> Tensor:
        """The sum of each row, shaped [rows, 1]."""
        return self @ self.weight.new_ones(self.shape[1], 1)

    def weighted(self, weight: Tensor) -> "Sparse":
        """The same entries with other weights."""
        return Sparse(self.row, self.col, weight, self.shape, self.starts)

    def where(self, keep: Tensor) -> "Sparse":
        """Only the entries that `keep` marks."""
        return self if len(kept := keep.nonzero()[:, 0]) == len(keep) else self.entries(kept)

    def entries(self, places: Tensor) -> "Sparse":
        """Keep only the entries with these indices into `weight`."""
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
    """Compute `(x @ y.T).gather(1, columns)` without forming the whole product."""
    if x.is_cpu:
        from hetnet.kernels.sampled_matmul import by_rows, dense_products

        return by_rows(dense_products, columns, x, y)
    step, y = max(1, GPU_GATHER_SIZE // (columns.shape[1] * y.shape[1])), y.contiguous()
    parts = zip(x.split(step), columns.split(step), strict=True)
    return torch.cat([(y[chosen] * part[:, None]).sum(2) for part, chosen in parts])
