"""The probabilities in `Predictions`, whether for every leaf or for candidates, without a table of all classes."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from hetnet.analysis.label_sets import Indices

if TYPE_CHECKING:
    from hetnet.methods.predictions import Predictions


def likeliest(predictions: "Predictions", most: int) -> tuple[Indices, NDArray[np.float32]]:
    """Each document's best leaves and their probabilities, shaped [documents, most]. One without any is -1."""
    score, column = predictions.score.topk(min(most, predictions.score.shape[1]), dim=1)
    given = predictions.candidate
    label = column.new_tensor(predictions.taxonomy.leaves)[column] if given is None else given.gather(1, column).long()
    return label.where(score > 0, -1).numpy(), score.float().numpy()


def leaf_scores(predictions: "Predictions", most: int) -> csr_array:
    """The same as a sparse matrix shaped [documents, classes]."""
    label, score = likeliest(predictions, most)
    starts = np.append(0, (label >= 0).sum(1).cumsum())
    return csr_array((score[label >= 0], label[label >= 0], starts), shape=(len(label), len(predictions.taxonomy)))


def some(predictions: "Predictions", rows: Indices) -> "Predictions":
    """Those of the chosen documents."""
    tensors = {name: getattr(predictions, name) for name in ("label", "confidence", "path", "score", "candidate")}
    kept = predictions.kept.iloc[rows].reset_index(drop=True) if len(predictions.kept) else predictions.kept
    chosen = {name: value[rows] for name, value in tensors.items() if value is not None}
    return replace(predictions, ids=predictions.ids[rows], kept=kept, **chosen)
