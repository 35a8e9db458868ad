"""Nearest vectors by dot product: among all, or among those in the nearest few of many cells."""

import torch
from torch import Tensor
from torch.nn import functional as F

from hetnet.graph.sparse import Sparse
from hetnet.ops.component import Component
from hetnet.ops.maths import evenly, present
from hetnet.runtime import Budget, progress

BLOCK = {"cpu": 1 << 23, "cuda": 1 << 28}  # products that are held at once
FEW = 10_000  # vectors among which `nearest_others` is exact
SAMPLE, STEPS = 40, 6  # vectors a cell that k-means sees, and its rounds


def nearest(queries: Tensor, vectors: Tensor, k: int, own: Tensor | None = None) -> tuple[Tensor, Tensor]:
    """The `k` highest products of each query, and their rows. `own` is a row that each must not find, or -1."""

    def search(step: int) -> list[tuple[Tensor, Tensor]]:
        found = []
        with progress("Finding neighbours", len(queries)) as bar:
            for start in range(0, max(len(queries), 1), step):
                cosine = queries[start : start + step] @ vectors.T
                if own is not None:
                    column = own[start : start + step, None]
                    cosine.scatter_(1, column.clamp_min(0), cosine[:, :1].where(column < 0, -1))
                found.append(cosine.topk(k, dim=1))
                bar.update(len(cosine))
        return found  # type: ignore[return-value]

    found = Budget(max(64, BLOCK[queries.device.type] // len(vectors))).run(search)
    cosine, row = (torch.cat(part) for part in zip(*found, strict=True))
    return cosine, row


def centres(vectors: Tensor, count: int, steps: int) -> Tensor:
    """Spherical k-means, from the first vectors."""
    found = vectors[:count]
    for _ in range(steps):
        members = Sparse(
            torch.arange(len(vectors), device=vectors.device),
            nearest(vectors, found, 1)[1][:, 0],
            None,
            (len(vectors), count),
        )
        found = F.normalize(members.T @ vectors, dim=1)
    return found


class Cells(Component):
    """An inverted file: k-means cuts n vectors into 2√n cells, and a query looks in the `probes` nearest."""

    probes: int = 16

    def fit(self, vectors: Tensor, order: Tensor) -> "Cells":
        """`order` is a shuffle of the rows, which the sample follows. Zero vectors are in no cell."""
        rows = order[present(vectors)[order]]
        count = min(2 * round(len(rows) ** 0.5), len(rows))
        self.centres_ = centres(vectors[evenly(rows, SAMPLE * count)], count, STEPS)
        cell, place = nearest(vectors, self.centres_, 1)[1][rows, 0].sort(stable=True)
        self.members_, self.ends_ = rows[place], cell.bincount(minlength=count).cumsum(0).tolist()
        return self

    def nearest(self, queries: Tensor, vectors: Tensor, k: int, own: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """As the function, for the vectors that were fitted. Where too few are found, the products are -1."""
        probes, asking = min(self.probes, len(self.centres_)), present(queries).nonzero()[:, 0]
        best = queries.new_full((len(queries), k), -1)
        best_row = torch.zeros_like(best, dtype=torch.long)
        cell, place = nearest(queries, self.centres_, probes)[1][asking].flatten().sort(stable=True)
        cells, counts = cell.unique_consecutive(return_counts=True)
        starts = [0, *self.ends_]
        with progress("Finding neighbours", len(cells), "cell") as bar:
            for number, visitors in zip(cells.tolist(), asking[place // probes].split(counts.tolist()), strict=True):
                if len(members := self.members_[starts[number] : starts[number + 1]]):
                    cosine, found = nearest(queries[visitors], vectors[members], min(k + 1, len(members)))
                    row = members[found]
                    if own is not None:
                        cosine = cosine.masked_fill(row == own[visitors, None], -1)
                    best[visitors], chosen = torch.cat([best[visitors], cosine], 1).topk(k, dim=1)
                    best_row[visitors] = torch.cat([best_row[visitors], row], 1).gather(1, chosen)
                bar.update()
        return best, best_row


def nearest_others(vectors: Tensor, k: int) -> tuple[Tensor, Tensor]:
    """`nearest` for each of the vectors among the others; approximate if they are many."""
    own = torch.arange(len(vectors), device=vectors.device)
    many = len(vectors) > FEW
    search = Cells(probes=2).fit(vectors, shuffled(len(own), own.device)).nearest if many else nearest
    return search(vectors, vectors, k, own)


def shuffled(count: int, device: torch.device) -> Tensor:
    """The numbers below `count`, always in the same arbitrary order."""
    return torch.randperm(count, generator=torch.Generator().manual_seed(0)).to(device)
