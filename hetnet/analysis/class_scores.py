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
    label, score = predictions._best(most)
    return label, score.astype(np.float32)


def leaf_scores(predictions: "Predictions", most: int) -> csr_array:
    """The same as a sparse matrix shaped [documents, classes]."""
    label, score = likeliest(predictions, most)
    starts = np.append(0, (label >= 0).sum(1).cumsum())
    return csr_array((score[label >= 0], label[label >= 0], starts), shape=(len(label), len(predictions.taxonomy)))


def some(predictions: "Predictions", rows: Indices) -> "Predictions":
    """The predictions for the chosen documents."""
    kept = predictions.kept.iloc[rows].reset_index(drop=True) if len(predictions.kept) else predictions.kept
    arrays = {name: value for name, value in vars(predictions).items() if name != "kept" and hasattr(value, "shape")}
    return replace(predictions, kept=kept, **{name: value[rows] for name, value in arrays.items()})
