"""What every method promises, as a check that anyone can run on their own."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch

from hetnet.analysis.checks.declarations import undeclared
from hetnet.analysis.checks.side_effects import seeded_globally, watch_step, watched
from hetnet.analysis.checks.toy_corpus import trial_graph, trial_tables, trial_vectors
from hetnet.cache_folders import cache_in
from hetnet.errors import HetnetError, InputError, first_line
from hetnet.graph.keys import LABELLED
from hetnet.methods.base import Method, load
from hetnet.methods.predictions import Predictions
from hetnet.runtime import quietly

BATCH_TOLERANCE = 0.02  # in probability: half precision rounds differently in batches of other shapes
DEVICE_TOLERANCE = 0.1
ROUNDING = 1e-5  # a loaded tensor may be laid out otherwise, and so be summed in another order
SAVED = "Keep all that `attach` needs in attributes that end in `_`, as tensors, JSON values or pd.Index."


class ContractError(HetnetError, AssertionError):
    """A method breaks the contract. The message has a line for each fault."""


def check_method(method: Method | type[Method], *, vectors: bool = False) -> Method:
    """Fit the method twice on a small built-in corpus, and raise a `ContractError` with every promise it breaks.

    - Each document gets one row of probabilities, and an example keeps its label.
    - No step reads or writes anything that it doesn't declare.
    - No step changes its input or the global random state, and one seed gives one result on a CPU.
    - A prediction doesn't depend on its batch, and a fitted document gets its fitted scores.
    - A document with nothing to go on gets no label.
    - Saving and loading change nothing, and the saved model holds no text.

    Args:
        method: a method, which is left as it is, or its class.
        vectors: whether the corpus brings its own document vectors, for a method without an encoder.

    Returns:
        A copy of the method, fitted on that corpus.
    """
    method = method() if isinstance(method, type) and issubclass(method, Method) else method
    if not isinstance(method, Method):
        raise InputError(f"`check_method` takes a method, not {method!r}. Return operators from a Method's `steps`.")
    # The encoder's cache would hide that a vector depends on its batch, so the check has its own.
    with (
        tempfile.TemporaryDirectory() as folder,
        cache_in(os.path.join(folder, "cache")),
        quietly(),
        seeded_globally(1),
    ):
        trial = _Trial(method, vectors, Path(folder))
        faults, cause = list[str](), None
        for check, doing in (
            (trial.rows, "Predicting the fitted documents fails"),
            (trial.side_effects, "Fitting again and predicting new documents fails"),
            (trial.batches, "Predicting new documents fails"),
            (trial.blanks, "Predicting a blank document fails"),
            (trial.saving, f"The model doesn't work after saving and loading. {SAVED} It fails"),
        ):
            try:
                faults.extend(check())
            except Exception as error:  # the method's own code may raise anything
                faults.append(f"{doing} with {type(error).__name__}: {first_line(error)}.")
                cause = cause or error
    if faults:
        lines = "".join(f"\n- {fault}" for fault in dict.fromkeys(faults))
        raise ContractError(f"{type(method).__name__} breaks the contract:{lines}") from cause
    return trial.model


class _Trial:
    """A fitted method. Each check yields its faults."""

    def __init__(self, method: Method, vectors: bool, folder: Path) -> None:
        self.vectors, self.folder, (self.table, self.new) = vectors, folder, trial_tables()
        self.graph = trial_graph(self.table, vectors)
        self.model = method.clone().fit(trial_graph(self.table, vectors))

    def rows(self) -> Iterator[str]:
        predictions, taxonomy = self.model.predict(self.graph), self.graph.taxonomy
        score = predictions.score.double()
        if not ((score >= 0).all() and ((score.sum(1) - 1).abs() < 1e-4).all()):
            yield "`doc.score` isn't probabilities. Each row must be finite, from 0, and sum to 1, as after a softmax."
            return
        frame, (row, given) = predictions.to_frame(), self.graph[LABELLED].edge_index
        paths = [[taxonomy.ids[step] for step in taxonomy.path(label)] for label in predictions.label.tolist()]
        if list(frame.id) != list(self.table.id) or any(
            a != b[: len(a)] for a, b in zip(paths, frame.labels, strict=True)
        ):
            yield "The output isn't one row for each document, in order, with the path to its label."
        if not (torch.equal(predictions.label[row], given) and (predictions.confidence[row] == 1).all()):
            yield "Examples don't keep their labels. Leave the edges `doc labelled label` as they are."

    def side_effects(self) -> Iterator[str]:
        again, faults, unlisted = self.model.clone(), list[str](), list[str]()
        steps = again.steps()
        for step in steps:
            undeclared(step, unlisted)
            watch_step(step, faults)
        vars(again)["steps"] = lambda: steps
        with seeded_globally(2):
            watched(again.fit, f"{type(again).__name__}.fit", faults)(trial_graph(self.table, self.vectors))
            self._predict(again, self.new)
        yield from (*faults, *unlisted)
        # On CUDA, atomic additions land in any order.
        if again.keys_.device.type == "cpu" and _gap(again.predict(self.graph), self.model.predict(self.graph)):
            yield "Two fits with one seed differ. Draw all random numbers from a generator seeded with `seed`."

    def batches(self) -> Iterator[str]:
        self._clear_cache()
        together = self._predict(self.model, self.new)
        if not ((together.score >= 0).all() and (together.score.sum(1) < 1 + 1e-4).all()):
            yield "`doc.score` isn't probabilities for new documents. Finish it in `attach` as in `learn`."
            return
        if _gap(together, self.model.predict(trial_graph(self.new, self.vectors, examples=False))):
            yield "The same new documents get other scores a second time. `attach` may draw and learn nothing."
        self._clear_cache()
        alone = [self._predict(self.model, self.new[row : row + 1]).probabilities() for row in range(len(self.new))]
        if (gap := _gap(together, pd.concat(alone))) > BATCH_TOLERANCE:
            yield (
                f"A prediction depends on its batch, by {gap:.2f} in probability. `attach` must treat each document "
                "on its own: compute means, ranks and neighbours from what `learn` kept."
            )
        mixed = self._predict(self.model, pd.concat([self.new[:3], self.table[::-7]])).probabilities()[3:]
        if _gap(mixed, self.model.predict(self.graph).probabilities()[::-7]):
            yield "Fitted documents don't get their fitted scores among new ones. Leave `doc.key` as it is."

    def blanks(self) -> Iterator[str]:
        blank = pd.DataFrame([{"id": "blank", "text": " ", "author": "nobody", "tags": "never-seen"}])
        predictions = self._predict(self.model, blank)
        if predictions.score.any() or predictions.label.item() >= 0:
            yield "A document with no text and no known metadata gets scores. Give it a row of zeros in `doc.score`."

    def saving(self) -> Iterator[str]:
        folder = self.folder / "model"
        self.model.save(folder)
        saved = b"".join(path.read_bytes() for path in folder.iterdir())
        if any(text.encode() in saved for text in self.table.text):
            yield "The saved model holds documents' text. Keep vectors or counts, or list the attribute in `unsaved`."
        loaded = load(folder, device=self.model.device)
        before = self._predict(self.model, self.new)
        fitted = _gap(loaded.predict(self.graph), self.model.predict(self.graph))
        if fitted or _gap(self._predict(loaded, self.new), before) > ROUNDING:
            yield f"State is lost in saving: the loaded model predicts otherwise. {SAVED}"
        on_gpu = self.model.keys_.is_cuda
        if on_gpu and _gap(self._predict(load(folder, device="cpu"), self.new), before) > DEVICE_TOLERANCE:
            yield "The model predicts otherwise once it is loaded on a CPU. Make tensors on `graph.device`."

    def _predict(self, model: Method, table: pd.DataFrame) -> Predictions:
        return model.predict(table, vectors=trial_vectors(table) if self.vectors else None)

    def _clear_cache(self) -> None:
        shutil.rmtree(self.folder / "cache", ignore_errors=True)


def _gap(*both: Any) -> float:
    """The largest difference between two predictions' probabilities."""
    first, second = (np.asarray(p.probabilities() if isinstance(p, Predictions) else p) for p in both)
    return float(np.nan_to_num(np.abs(first - second), nan=1).max())
