"""A scikit-learn classifier that wraps any method."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any, Self

import numpy as np
import pandas as pd
import scipy.sparse
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.decomposition import TruncatedSVD
from sklearn.metrics import accuracy_score
from sklearn.utils.validation import check_is_fitted

from hetnet.analysis.label_sets import leaf_scores
from hetnet.errors import InputError, SupervisionError
from hetnet.graph.hetgraph import HetGraph
from hetnet.graph.keys import LABELLED
from hetnet.graph.table.cells import LISTS, from_records
from hetnet.graph.table.schema import Metadata, Names, as_names
from hetnet.io.labels import Labels
from hetnet.io.labels.targets import check_not_encoded, is_labelled, read_targets
from hetnet.io.read import read
from hetnet.methods.auto import Auto
from hetnet.methods.base import Method
from hetnet.methods.baselines import NearestName, TfIdfRetrieval
from hetnet.methods.predictions import Predictions
from hetnet.ops.component import pack, unpack
from hetnet.runtime import quietly

TOP_LEAVES = 32  # Among this many best leaves, the first in `classes_` wins a tie, as in `predict_proba`.
SVD_DIMENSIONS = 256  # Sparse features, such as TF-IDF, are reduced to this many dimensions.


class Classifier(ClassifierMixin, BaseEstimator):
    """Use a method in scikit-learn's `Pipeline`, `cross_val_score` and `GridSearchCV`.

    `X` is a list of texts, a DataFrame, a Hugging Face `Dataset`, or dense or sparse vectors. The labels in `y` are
    the examples. `y` is optional, and -1, None and NaN in it mark unlabelled documents. With `labels`, `y` holds the
    classes' ids or names, or numbers that count the leaves from 0, and a class needs no example. Numbers that could
    also be scikit-learn's codes for other classes are refused. The method's options are named `method__<name>`.

    Args:
        method: The method to fit; by default `Auto()`.
        labels: The classes, as `read_labels` takes them; by default the values of `y`.
        shots: The most examples to use of each class, drawn with the method's seed. With 0, the method learns from
            the class names alone and `y` only tells their spelling, so cross-validation gives zero-shot scores.
        text: A table's text columns. Without it, the other columns are the vectors if they are all numeric.
        metadata: A table's metadata columns, as in `hetnet.read`.
        id: A table's column of document ids.
        links: A table's column of links to other documents.

    Attributes:
        classes_: The leaf classes, sorted and spelled as in `y`. Without `y`, they are the leaves' ids.
        model_: The fitted method.

    Example:
        >>> classifier = Classifier(labels=["food", "sport"]).fit(["A rye loaf", "A late goal"])
        >>> classifier.predict(["Lentil soup"]).item()
        'food'
    """

    def __init__(
        self,
        method: Method | None = None,
        *,
        labels: Labels | None = None,
        shots: int | None = None,
        text: Names | None = None,
        metadata: Metadata = (),
        id: str | None = None,
        links: str | None = None,
    ) -> None:
        self.method, self.labels, self.shots = method, labels, shots
        self.text, self.metadata, self.id, self.links = text, metadata, id, links

    def set_params(self, **params: Any) -> Self:
        """Set options as in scikit-learn. `method__<name>` also works with the default method."""
        if params.get("method", self.method) is None and any(name.startswith("method__") for name in params):
            params["method"] = Auto()
        return super().set_params(**params)

    def fit(self, X: Any, y: ArrayLike | None = None) -> Self:  # noqa: N803
        """Learn from all the documents, labelled or not."""
        if not isinstance(self.method, Method | None):
            raise InputError(f"`method` is {self.method!r}. Give one such as hetnet.Auto(), and classes as labels=.")
        if not (self.shots is None or (isinstance(self.shots, int | np.integer) and self.shots >= 0)):
            raise InputError(f"The option 'shots' is {self.shots!r}. It takes a whole number from 0, or None.")
        method, (table, vectors) = Auto() if self.method is None else clone(self.method), self._table_and_vectors(X)
        given = [] if y is None else _label_list(y, len(table))
        if self.labels is None and not any(map(is_labelled, given)):
            raise InputError("There are no classes. Give their names (labels=), or label some documents in `y`.")
        targets = read_targets(given, self.labels)
        reducer = None
        if scipy.sparse.issparse(vectors) and min(vectors.shape) > 1:
            reducer = TruncatedSVD(min(SVD_DIMENSIONS, *vectors.shape), random_state=method.seed).fit(vectors)
        columns = {name: getattr(self, name) for name in ("text", "metadata", "id", "links")}
        graph = read(table, labels=targets.taxonomy, vectors=_dense(vectors, reducer), **columns)
        if self.labels is not None:
            check_not_encoded(y, targets.taxonomy, lambda: _zero_shot_labels(method, graph))
        graph.add_edges(LABELLED, self._examples(np.array(targets.classes, dtype=np.int64), method.seed))
        self.model_, self.reducer_ = method.fit(graph), reducer
        leaves, values = targets.taxonomy.leaves, targets.values
        if given and not any(map(is_labelled, given)) and np.asarray(y).dtype.kind == "i":
            values = read_targets([0], self.labels).values
        spelled = [values[leaf] for leaf in leaves]
        if len({isinstance(value, str) for value in spelled}) > 1:
            raise InputError("`y` mixes names and numbers. Use one or the other, and -1 or None for no label.")
        dtype = getattr(y, "dtype", None)
        numeric = isinstance(dtype, np.dtype) and dtype.kind in "iuf" and not isinstance(spelled[0], str)
        classes = np.array(spelled, dtype if numeric else object if isinstance(spelled[0], str) else None)
        self.classes_, self.leaves_ = np.sort(classes), np.array(leaves)[np.argsort(classes)]
        shares = _class_totals(self.model_.predict(graph))[self.leaves_] + 1e-9
        self.class_prior_ = shares / shares.sum()
        self.__dict__.pop("n_features_in_", None)  # An earlier fit may have been on vectors.
        if vectors is not None:
            self.n_features_in_ = vectors.shape[1]
        return self

    def predict_proba(self, X: Any) -> NDArray[np.float64]:  # noqa: N803
        """Return a column for each of `classes_`. A document without any evidence gets the class prior."""
        scores = self._predictions(X).probabilities().to_numpy(np.float64)[:, self.leaves_]
        scores[~scores.any(1)] = self.class_prior_
        return scores / scores.sum(1, keepdims=True)

    def predict(self, X: Any) -> NDArray[Any]:  # noqa: N803
        """Return the most probable of `classes_` for each document."""
        best = self._best_columns(X)  # This comes first, since it checks that the classifier is fitted.
        return self.classes_[best]

    def score(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:  # noqa: N803
        """Return the accuracy on the documents that have a label in `y`, in any spelling that `fit` takes."""
        best = self._best_columns(X)
        given, place = _label_list(y, len(best)), dict(zip(self.classes_.tolist(), self.leaves_.tolist(), strict=True))
        if not (rows := [row for row, value in enumerate(given) if is_labelled(value)]):
            raise InputError("No document has a label in `y`, so there is nothing to score. Label some.")
        truth = [place.get(given[row], -1) for row in rows]
        if self.labels is not None:
            truth = read_targets([given[row] for row in rows], self.model_.taxonomy_).classes
        weight = None if sample_weight is None else np.asarray(sample_weight)[rows]
        return float(accuracy_score(truth, self.leaves_[best[rows]], sample_weight=weight))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = tags.input_tags.sparse = True
        tags.target_tags.required = False
        return tags

    def __getstate__(self) -> dict[str, Any]:
        """A pickle holds what a saved model does: no text, and no encoder's weights."""
        return {name: pack(value) if name == "model_" else value for name, value in super().__getstate__().items()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__({name: unpack(value) if name == "model_" else value for name, value in state.items()})

    def _predictions(self, docs: Any) -> Predictions:
        check_is_fitted(self)
        table, vectors = self._table_and_vectors(docs)
        width = getattr(self, "n_features_in_", None)
        if (None if vectors is None else vectors.shape[1]) != width:
            fitted = f"vectors of {width} numbers" if width else "text"
            raise InputError(f"The classifier was fitted on {fitted}, and X isn't that. Give X as in `fit`.")
        return self.model_.predict(table, vectors=_dense(vectors, self.reducer_))

    def _best_columns(self, docs: Any) -> NDArray[np.int64]:
        """Return the argmax of each row of `predict_proba`, without building that dense matrix."""
        scores = leaf_scores(self._predictions(docs), TOP_LEAVES)[:, self.leaves_]
        return np.where(scores.sum(1) > 0, scores.argmax(axis=1), self.class_prior_.argmax())

    def _table_and_vectors(self, docs: Any) -> tuple[pd.DataFrame, Any]:
        """Return the documents as a table, and their vectors if `docs` holds vectors."""
        if isinstance(docs, pd.DataFrame):
            named = docs.columns.isin([*as_names(self.metadata), self.id, self.links])
            if self.text is None and not named.all() and all(map(pd.api.types.is_numeric_dtype, docs.dtypes[~named])):
                return docs.loc[:, named], docs.loc[:, ~named].to_numpy(np.float32)
            return docs, None
        if hasattr(docs, "detach"):
            docs = docs.detach().float().cpu().numpy()
        elif isinstance(docs, list | tuple | pd.Series) and isinstance(next(iter(docs), None), LISTS):
            docs = np.array(list(docs))
        if scipy.sparse.issparse(docs) or (isinstance(docs, np.ndarray) and docs.ndim == 2):
            if docs.dtype.kind in "biuf":
                return pd.DataFrame(index=range(docs.shape[0])), docs
            if docs.shape[1] > 1:
                raise InputError(f"X has {docs.shape[1]} columns without names. Give a DataFrame, or only the texts.")
            docs = docs[:, 0]
        if isinstance(docs, str | Mapping) and not hasattr(docs, "with_format"):
            raise InputError(f"X is one {type(docs).__name__}. Give a list of texts, a DataFrame or vectors.")
        return from_records(docs, "X", next(iter(as_names(self.text)), "text")), None

    def _examples(self, classes: NDArray[np.int64], seed: int) -> NDArray[np.int64]:
        rows = np.flatnonzero(classes >= 0)
        if self.shots is not None:
            rows = np.random.default_rng(seed).permutation(rows)
            rows = np.sort(rows[pd.Series(rows).groupby(classes[rows]).cumcount().to_numpy() < self.shots])
        return np.stack([rows, classes[rows]])


def _zero_shot_labels(method: Method, graph: HetGraph) -> NDArray[np.int64]:
    """Label each document from the class names alone, or give it -1. No encoder but the method's is loaded."""
    encoder, device = getattr(method, "encoder", None), method.device
    baseline = NearestName(encoder=encoder, device=device) if encoder else TfIdfRetrieval(device=device)
    if graph.schema.text and not graph.schema.vectors:
        with quietly(), suppress(SupervisionError):
            return baseline.fit(graph).predict(graph).label.numpy()
    return np.full(graph.num_docs, -1)


def _class_totals(predictions: Predictions) -> NDArray[Any]:
    """Sum each class's probabilities over the documents."""
    score, label = predictions.score.numpy(), predictions.candidate
    if label is None:
        return np.bincount(predictions.taxonomy.leaves, score.sum(0, np.float64))
    return np.bincount(label.numpy()[score > 0], score[score > 0], len(predictions.taxonomy))


def _label_list(y: Any, size: int) -> list[Any]:
    """Convert `y` to one plain Python value for each document."""
    cells = np.asarray(y, dtype=object) if hasattr(y, "shape") else np.array(list(y), dtype=object)
    cells = cells[:, 0] if cells.shape[1:] == (1,) else cells
    if cells.shape != (size,) or any(isinstance(cell, LISTS) for cell in cells):
        raise InputError(f"`y` has shape {cells.shape}. Give one label for each of the {size:,} documents.")
    return [cell.item() if isinstance(cell, np.generic) else None if cell is pd.NA else cell for cell in cells]


def _dense(vectors: Any, reducer: TruncatedSVD | None) -> Any:
    if reducer is not None:
        return reducer.transform(vectors)
    return vectors.toarray() if scipy.sparse.issparse(vectors) else vectors
