"""A model's answers for some documents, as tables."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray
from torch import Tensor

from hetnet.errors import InputError
from hetnet.graph.schema import OUTPUT_COLUMNS
from hetnet.graph.taxonomy import Taxonomy
from hetnet.notebook import Displayed

DIGITS = 4


@dataclass(frozen=True, repr=False, eq=False)
class Predictions(Displayed):
    """One row for each document, in input order. The tensors are those that `Decode` describes."""

    ids: NDArray[np.object_]
    taxonomy: Taxonomy
    kept: pd.DataFrame
    label: Tensor
    confidence: Tensor
    path: Tensor
    score: Tensor
    candidate: Tensor | None = None

    def __len__(self) -> int:
        return len(self.ids)

    def __repr__(self) -> str:
        return f"Predictions({len(self):,} documents, {len(self.taxonomy.leaves):,} classes)"

    def to_frame(self, top: int = 5) -> pd.DataFrame:
        """Columns `id`, `label`, `name`, `labels`, `confidence` and `top`, then the kept ones."""
        ids, names = self._ids_and_names()
        label, (best, score) = self.label.numpy(), self._best(top)
        ranked = zip(ids[best].tolist(), score.round(DIGITS).tolist(), strict=True)
        columns: dict[str, Any] = {
            "id": self.ids,
            "label": pd.Series(ids[label], dtype=object),
            "name": pd.Series(names[label], dtype=object),
            "labels": [list(filter(None, path)) for path in ids[self.path.numpy()].tolist()],
            "confidence": self.confidence.double().numpy().round(DIGITS),
            "top": [[{"label": c, "score": s} for c, s in zip(*row, strict=True) if c] for row in ranked],
        }
        for name in self.kept.columns:
            columns[f"input_{name}" if name.lower() in OUTPUT_COLUMNS else name] = self.kept[name]
        return pd.DataFrame(columns)

    def top(self, k: int = 5) -> pd.DataFrame:
        """Each document's `k` likeliest leaves, one a row: `id`, `rank`, `label`, `name`, `score`."""
        (ids, names), (best, score) = self._ids_and_names(), self._best(k)
        row, rank = np.nonzero(best >= 0)
        label = best[row, rank]
        return pd.DataFrame(
            {
                "id": self.ids[row],
                "rank": rank + 1,
                "label": ids[label],
                "name": names[label],
                "score": score[row, rank],
            }
        )

    def probabilities(self) -> pd.DataFrame:
        """Documents by classes. The leaves sum to 1, and a parent has the sum of the leaves below it."""
        table = torch.zeros(len(self), len(self.taxonomy)).scatter_add_(1, self._candidates(), self.score)
        pairs = [(leaf, up) for leaf, ups in enumerate(self.taxonomy.ancestors) for up in ups]
        leaf, ancestor = torch.tensor(pairs, dtype=torch.long).view(-1, 2).T
        table.index_add_(1, ancestor, table[:, leaf]).clamp_(max=1)
        return pd.DataFrame(table.numpy(), pd.Index(self.ids, name="id"), self.taxonomy.ids)

    def sizes(self) -> pd.DataFrame:
        """For each leaf, and any other class that was given, its `name`, `documents` and mean `confidence`."""
        known = self.label >= 0
        count = self.label[known].bincount(minlength=len(self.taxonomy))
        total = self.label[known].bincount(self.confidence[known], len(self.taxonomy))
        columns = {"name": self._ids_and_names()[1][:-1], "documents": count, "confidence": total / count}
        table = pd.DataFrame(columns, pd.Index(self.taxonomy.ids, name="label"))
        shown = sorted({*self.taxonomy.leaves, *count.nonzero()[:, 0].tolist()})
        return table.iloc[shown].sort_values("documents", ascending=False, kind="stable")

    def _candidates(self) -> Tensor:
        return torch.tensor(self.taxonomy.leaves).expand(len(self), -1) if self.candidate is None else self.candidate

    def _best(self, k: int) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
        if k < 1:
            raise InputError(f"Ask for at least one class, not {k}.")
        score, column = self.score.topk(min(k, self.score.shape[1]), dim=1)
        return self._candidates().gather(1, column).where(score > 0, -1).numpy(), score.double().numpy()

    def _ids_and_names(self) -> tuple[NDArray[np.object_], NDArray[np.object_]]:
        """Each ends in None, which the index -1 finds."""
        names = [label.name for label in self.taxonomy.labels]
        return np.array([*self.taxonomy.ids, None], object), np.array([*names, None], object)
