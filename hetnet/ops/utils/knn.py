"""Nearest neighbours by dot product, found exactly or with an inverted file (IVF)."""

import torch
from torch import Tensor
from torch.nn import functional as F

from hetnet.graph.sparse import Sparse
from hetnet.ops.component import Component
from hetnet.ops.maths import centred, evenly, mean_of_present, present
from hetnet.runtime import Budget, progress

PRODUCTS_AT_ONCE = {"cpu": 1 << 22, "cuda": 1 << 28}
IVF_PRODUCTS_AT_ONCE = {"cpu": 1 << 20, "cuda": 1 << 26}
COMPILED_FROM = 10**8  # products from which loading a kernel pays
COPY_COSINE = 0.95  # From this cosine of their centred vectors, two documents say the same thing.
CROWD_SAMPLE = 1024
KMEANS_VECTORS_PER_LIST, KMEANS_STEPS = 40, 6


def nearest(queries: Tensor, vectors: Tensor, k: int, own: Tensor | None = None) -> tuple[Tensor, Tensor]:
    """The `k` highest products of each query, and their rows. `own` is a row that each must not find, or -1."""
    best, best_row, own = _nothing_found(queries, k, own, -torch.inf)
    members, rows = (torch.arange(len(x), device=x.device) for x in (vectors, queries))
    compiled = queries.is_cpu and len(queries) * len(vectors) > COMPILED_FROM

    def search(step: int) -> None:
        best.fill_(-torch.inf)
        block = queries.new_empty(min(step, len(queries)), len(vectors))  # fresh ones would fragment the heap
        with progress("Finding neighbours", len(queries)) as bar:
            for start in range(0, len(queries), step):
                part = slice(start, start + step)
                cosine = torch.mm(queries[part], vectors.T, out=block[: len(rows[part])])
                if compiled:
                    _merge(best, best_row, rows[part], cosine, members, own)
                else:
                    column = own[part, None]
                    cosine.scatter_(1, column.clamp_min(0), cosine[:, :1].where(column < 0, -1))
                    best[part], best_row[part] = cosine.topk(k, dim=1)
                bar.update(len(cosine))

    Budget(max(64, PRODUCTS_AT_ONCE[queries.device.type] // len(vectors))).run(search)
    return best, best_row


def _nothing_found(queries: Tensor, k: int, own: Tensor | None, least: float) -> tuple[Tensor, Tensor, Tensor]:
    best = queries.new_full((len(queries), k), least)
    best_row = torch.zeros_like(best, dtype=torch.long)
    return best, best_row, best_row.new_full((len(best),), -1) if own is None else own


def crowds(x: Tensor, order: Tensor) -> Tensor:
    """For each row, the size of its crowd of copies if that holds a hundredth of the rows or more, and otherwise 1.

    Only such crowds move a mean. They are found on a sample, which follows the shuffle `order`.
    """
    mean = mean_of_present(x, 1)
    sample = centred(x[order[:CROWD_SAMPLE]], mean)
    same = (sample @ sample.T > COPY_COSINE).fill_diagonal_(False)
    leaders = sample[(100 * same.sum(1) >= len(sample)) & ~same.tril().any(1)]
    if not len(leaders):
        return x.new_ones(len(x))
    found = [(centred(part, mean) @ leaders.T).max(1) for part in x.split(65_536)]
    crowd = torch.cat([(leader + 1) * (cosine > COPY_COSINE) for cosine, leader in found])
    return crowd.bincount()[crowd].float().where(crowd > 0, 1)


def centres(vectors: Tensor, count: int, steps: int) -> Tensor:
    """The centres of spherical k-means, which starts from the first vectors."""
    found, rows = vectors[:count], torch.arange(len(vectors), device=vectors.device)
    for _ in range(steps):
        members = Sparse(rows, nearest(vectors, found, 1)[1][:, 0], None, (len(vectors), count))
        found = F.normalize(members.T @ vectors, dim=1)
    return found


class Cells(Component):
    """An IVF index: k-means splits n vectors into 2√n lists, and a query searches the nearest `probes` lists."""

    probes: int = 16

    def fit(self, vectors: Tensor, order: Tensor | None = None) -> "Cells":
        """`order` is a shuffle of the rows, which the sample follows. Zero vectors are in no cell."""
        if order is None:
            order = torch.randperm(len(vectors), generator=torch.Generator().manual_seed(0)).to(vectors.device)
        rows = order[present(vectors)[order]]
        count = min(2 * round(len(rows) ** 0.5), len(rows))
        self.centres_ = centres(vectors[evenly(rows, KMEANS_VECTORS_PER_LIST * count)], count, KMEANS_STEPS)
        cell, place = nearest(vectors, self.centres_, 1)[1][rows, 0].sort(stable=True)
        self.members_, self.ends_ = rows[place], cell.bincount(minlength=count).cumsum(0).tolist()
        return self

    def nearest(self, queries: Tensor, vectors: Tensor, k: int, own: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """As the function, for the vectors that were fitted. Where too few are found, the products are -1."""
        probes, asking = min(self.probes, len(self.centres_)), present(queries).nonzero()[:, 0]
        best, best_row, own = _nothing_found(queries, k, own, -1)
        cell, place = nearest(queries, self.centres_, probes)[1][asking].flatten().int().sort(stable=True)
        cells, counts = cell.unique_consecutive(return_counts=True)
        starts, block = [0, *self.ends_], IVF_PRODUCTS_AT_ONCE[queries.device.type]
        with progress("Finding neighbours", len(cells), "cell") as bar:
            for number, visitors in zip(cells.tolist(), asking[place // probes].split(counts.tolist()), strict=True):
                if len(members := self.members_[starts[number] : starts[number + 1]]):
                    inside = vectors.index_select(0, members)
                    for rows in visitors.split(max(block // len(members), 16)):
                        _merge(best, best_row, rows, queries.index_select(0, rows) @ inside.T, members, own)
                bar.update()
        return best, best_row


def ivf_index(vectors: Tensor, exact: int, probes: int = Cells.probes, order: Tensor | None = None) -> Cells | None:
    """Build an index if more than `exact` vectors aren't zero. Otherwise, the exact search is fast enough."""
    return Cells(probes=probes).fit(vectors, order) if present(vectors).sum() > exact else None


def _merge(best: Tensor, best_row: Tensor, rows: Tensor, cosine: Tensor, members: Tensor, own: Tensor) -> None:
    """Merge the products of some queries with one list's members into the best products so far."""
    if best.is_cpu:
        from hetnet.kernels.topk import keep_best

        keep_best(*(t.contiguous().numpy() for t in (best, best_row, rows, cosine, members, own)))
        return
    cosine.masked_fill_(members == own[rows, None], -1)
    best[rows], chosen = torch.cat([best[rows], cosine], 1).topk(k := best.shape[1], dim=1)
    earlier = best_row[rows].gather(1, chosen.clamp_max(k - 1))
    best_row[rows] = members[(chosen - k).clamp_min(0)].where(chosen >= k, earlier)
