"""Fit, predict, save and load, for any method that is a list of operators."""

import logging
import os
from collections.abc import Mapping, Sequence
from dataclasses import fields, replace
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
import torch
from numpy.typing import ArrayLike, NDArray
from safetensors import SafetensorError
from torch import Tensor
from torch.nn import functional as F
from torch_geometric.data import Data, HeteroData

from hetnet.errors import FormatError, InputError, OperatorError, first_line
from hetnet.graph.build import build_graph, checksums
from hetnet.graph.class_documents import add_class_documents
from hetnet.graph.context import network_of
from hetnet.graph.edits import new_documents, with_edits
from hetnet.graph.hetgraph import HetGraph
from hetnet.graph.keys import LABELLED, WEAK, Key, is_among
from hetnet.graph.network.spec import Tables
from hetnet.graph.table.cells import find_column, from_records, require_column, without_blank_rows
from hetnet.graph.table.corpus import Corpus, make_corpus
from hetnet.graph.table.pandas_index import check_aligned, own_index
from hetnet.graph.table.schema import Names, as_names
from hetnet.graph.taxonomy import check_classes_given
from hetnet.graph.weak_edges import credited, record_of
from hetnet.methods import METHODS, method_class
from hetnet.methods.drift import Drift, Usual
from hetnet.methods.networks import as_graph
from hetnet.methods.notices import note_ignored, note_time, note_unknown
from hetnet.methods.predictions import Calibration, Predictions
from hetnet.methods.teaching import Teaching, weighs_weak_labels
from hetnet.notebook import Displayed
from hetnet.ops.base import Operator, Preparation, check_order, drop_stale_candidates
from hetnet.ops.component import Component, pack, unpack
from hetnet.ops.finish.decode import Decode
from hetnet.ops.migrations import migrated
from hetnet.runtime import Budget, Device, announce, pick_device, progress, release_memory
from hetnet.storage.locking import Origins
from hetnet.storage.manifest import damaged
from hetnet.storage.paths import as_path
from hetnet.storage.state import load_state, save_state
from hetnet.teachers import TeacherSpec

type Documents = (
    HetGraph | Tables | Mapping[str, Any] | pd.DataFrame | pd.Series | Sequence[str] | Sequence[Mapping[str, Any]]
)

logger = logging.getLogger("hetnet")

RESULTS = ("label", "confidence", "path", "score", "candidate", "near")
CHUNK_DOCUMENTS = 32_768  # new documents that go through the operators together


class Method(Component, Displayed):
    """A classifier that is a list of operators. Fitting, predicting and saving are the same code for every method.

    A subclass declares its options as annotated class attributes and returns its operators from `steps`. They must
    leave probabilities in `doc.score`, from which a final `Decode` takes the labels.

    Args:
        seed: the seed of every random draw.
        device: `auto`, `cpu`, `cuda` or `cuda:N`. `auto` takes CUDA where it works.
        multi_label: whether to list the paths of up to two more leaves that are nearly as likely as the best.
        parent_below: a class that is less likely than this gives way to its parent.

    Attributes:
        graph_: the fitted graph with every step's results. It holds text, so it isn't saved.
        steps_: the fitted operators.
        taxonomy_: the classes.
        schema_: the columns that were read, and how.

    Example:
        >>> import hetnet
        >>> class Nearest(hetnet.Method):
        ...     def steps(self):
        ...         return [hetnet.ops.Encode(), hetnet.ops.MatchPrototypes()]
        >>> graph = hetnet.read(["A rye loaf", "A late goal"], labels=["food", "sport"])
        >>> Nearest().fit(graph).predict(graph).to_frame()["label"].tolist()
        ['food', 'sport']
    """

    seed: int = 0
    device: Device = "auto"
    multi_label: bool = False
    parent_below: float = 0.0

    unsaved = ("graph_",)
    # What the method can't use, of: metadata, links, hierarchy, second parents, catch-all class and vectors.
    ignores: ClassVar[tuple[str, ...]] = ()

    @property
    def labellers_(self) -> pd.DataFrame:
        """A row for each source of weak labels, if the method uses them.

        The columns are its name as `source`, how many fitted `documents` it labels, its estimated `accuracy`, and in
        how many of those documents it was `overruled`.
        """
        self._check_fitted()
        record = self._weak_record()
        columns = {name: value.cpu().numpy() if isinstance(value, Tensor) else value for name, value in record.items()}
        return pd.DataFrame(columns, columns=["source", "documents", "accuracy", "overruled"])

    @property
    def calibration(self) -> Calibration | None:
        """How an audit has recalibrated the confidence, if at all, and the `threshold` for accepting labels."""
        return getattr(self, "calibration_", None)

    def steps(self) -> list[Operator]:
        """Return the recipe: unfitted operators, in order."""
        raise NotImplementedError

    def options(self, *names: str) -> dict[str, Any]:
        """Return the named options, to pass to an operator that has the same names for them."""
        return {name: getattr(self, name) for name in names}

    def configure[Part: Component](self, kind: type[Part], /, **overrides: Any) -> Part:
        """Build an operator with every option that this method has under the same name, and with the overrides."""
        shared = self.get_params().keys() & {field.name for field in fields(kind)}  # type: ignore[arg-type]
        return kind(**self.options(*shared) | overrides)

    def fit(
        self,
        graph: HetGraph,
        *,
        teacher: TeacherSpec | None = None,
        ask: int = 0,
        agree: float | None = None,
        show: int = Teaching.show,
        journal: str | os.PathLike[str] | None = None,
    ) -> Self:
        """Learn from the graph, which is left as it is.

        Args:
            graph: The documents and classes.
            teacher: A language model that describes the classes: `openai:MODEL`, `local`, `command:PROGRAM`, a
                `Teacher` or a function. Nothing is sent anywhere without one, and the model doesn't keep it.
            ask: The most documents that the teacher may be asked to label.
            agree: Stop asking once a random check shows, with 95% confidence, that the labels agree with the teacher
                on this share of the documents.
            show: How many documents the teacher sees when it describes the classes. With 0 it gets only their names.
            journal: The file that keeps the teacher's answers. By default it is in the cache folder.
        """
        if not isinstance(graph, HetGraph):
            raise InputError(
                f"`fit` takes a graph, not {type(graph).__name__}. Build one with hetnet.read or from_pyg."
            )
        check_classes_given(graph.taxonomy)
        self.check_params()
        check_order([], graph)
        graph = with_edits(graph).to(pick_device(self.device))
        steps = [*self.steps(), Decode(**self.options("multi_label", "parent_below"))]
        with Teaching(teacher, ask, agree, show, journal) as teaching:
            if teacher is not None:
                graph.taxonomy = teaching.begin(graph, steps)
                graph.drop_words()
            add_class_documents(graph)
            self.refit(teaching.with_questions(steps, self.seed), graph)
        self._origins = Origins()
        return self

    def refit(self, steps: list[Operator], graph: HetGraph) -> Self:
        """Fit these steps on the graph's device, and make them the model once all have succeeded."""
        check_order(steps, graph)
        for step in steps:
            step.check_params()
            step.check(graph)
        logger.info("%s", graph.taxonomy.outline())
        announce(graph.device, self.device)
        weighs = any(map(weighs_weak_labels, steps))
        note_ignored(type(self).__name__, self.ignores if weighs else (*self.ignores, "weak labels"), graph, steps)
        note_time(type(self).__name__, steps, graph)
        for step in steps:
            release_memory(graph.num_docs)
            try:
                graph = step.fit_transform(graph)
            except torch.OutOfMemoryError as error:  # batches have already shrunk as far as they can
                raise InputError(
                    f"The GPU has too little memory for {type(step).__name__} on {graph.num_docs:,} documents. "
                    "Use the CPU (--device cpu), or fit on part of them and predict the rest."
                ) from error
        graph["doc"].checksum = checksums(graph)  # What the steps did to vectors and edges is no edit by the user.
        del graph["doc"].word_checksum
        self.weak_record_ = record_of(graph) if weighs and WEAK in graph.edge_types else {}
        self.graph_, self.steps_ = graph, steps
        self.schema_, self.taxonomy_ = graph.schema, graph.taxonomy
        self.keys_, self.results_ = graph["doc"].key, self._results(graph)
        self.extra_ = int(graph["doc"].extra.sum())  # The last rows are examples with their own text, and no documents.
        index = graph.frame_index  # Only an index of numbers is saved, since only that can be taken for row numbers.
        self.index_ = torch.tensor(index.to_numpy("int64")) if index is not None and index.dtype.kind in "iu" else None
        return self.amend(audit_=None, calibration_=None)  # An update hands its audit over afterwards.

    def amend(self, **learned: Any) -> Self:
        """Set learned attributes. From now on, `save` won't undo what another run has saved to the model's folder."""
        self._origins = getattr(self, "_origins", Origins()).changed()
        return self.load_state_dict(learned)

    def predict(self, docs: Documents, *, vectors: ArrayLike | None = None, keep: Names | None = None) -> Predictions:
        """Label a graph, a DataFrame or Hugging Face `Dataset` with the fitted columns, or a list of texts.

        A document that the model was fitted on gets its fitted scores. Any other attaches to the
        fitted graph on its own, so its result doesn't depend on the rest of `docs`. A graph is labelled by the text,
        vectors and edges that it has now, so a document that was edited there counts as new.

        Args:
            docs: the documents.
            vectors: their vectors, if the model was fitted on your own.
            keep: columns to copy to the output; by default those that `read` was told to keep.
        """
        docs, vectors = self.as_graph(docs, vectors)
        graph = with_edits(docs) if isinstance(docs, HetGraph) else None
        table = self.as_table(docs if graph is None else graph)
        if keep is None:
            usual = (self.schema_ if graph is None else graph.schema).keep
            keep = [name for name in usual if find_column(table, name) is not None]
        columns = {name: require_column(table, name, "keeping") for name in as_names(keep)}
        kept = pd.DataFrame({name: cells for name, cells in columns.items() if not name == self.schema_.id == "id"})
        index = own_index(table if isinstance(docs, pd.DataFrame) else docs) if graph is None else graph.frame_index
        labellers = tuple(self._weak_record().get("source", ()))
        fitted = graph is not None and torch.equal(graph["doc"].key.cpu(), self.keys_[: graph.num_docs].cpu())
        if fitted or not len(table):
            ids = np.zeros(0, object) if graph is None else graph["doc"].name[: len(table)]
            results: dict[str, Any] = {name: v[: len(table)].to("cpu", copy=True) for name, v in self.results_.items()}
            found = Predictions(ids, self.taxonomy_, kept, index=index, labellers=labellers, **results)
            return found.calibrated(self.calibration)
        check_aligned(vectors, docs)
        if graph is not None and WEAK in graph.edge_types:
            note_unknown(graph, labellers)
        corpus = self.corpus_of(table if graph is None else graph, vectors)
        found = Predictions(
            corpus.ids,
            self.taxonomy_,
            kept,
            index=index,
            labellers=labellers,
            **Budget(CHUNK_DOCUMENTS).run(partial(self._label, corpus, graph)),
        )
        self.drift().add(found.label, found.near).warn()
        return found.calibrated(self.calibration)

    def drift(self) -> Drift:
        """Start a count of new documents that are unlike the fitted ones. It needs a step that writes `doc.near`."""
        if getattr(self, "_usual", (None,))[0] is not (results := self.results_):
            self._usual = results, Usual.of(results, len(self.taxonomy_)) if "near" in results else None
        return Drift(self._usual[1])

    def step[Step: Operator](self, kind: type[Step]) -> Step:
        """Return the first fitted operator of that class."""
        self._check_fitted()
        for step in self.steps_:
            if isinstance(step, kind):
                return step
        raise OperatorError(f"This needs the step {kind.__name__}, which the model was fitted without.")

    def corpus_of(self, docs: Documents, vectors: ArrayLike | None = None) -> Corpus:
        """Read documents with the model's schema. With `vectors=False`, no vectors are required for them."""
        docs, vectors = self.as_graph(docs, vectors)
        graph = with_edits(docs) if isinstance(docs, HetGraph) else None
        table = self.as_table(docs if graph is None else graph)
        if graph is not None and graph.schema.vectors and vectors is None:
            vectors = graph["doc"].x[: len(table)]
        schema = replace(self.schema_, keep=())
        if vectors is False or (vectors is None and not self._reads_vectors()):
            schema, vectors = replace(schema, vectors=False), None
        corpus = make_corpus(table, schema, self.taxonomy_, vectors)
        if graph is not None and graph.schema.layout and schema.layout:
            corpus = replace(corpus, network=network_of(graph).arranged_as(schema.layout, graph.schema.layout.target))
        return corpus if graph is None else replace(corpus, ids=graph["doc"].name[: len(table)])

    def as_graph(self, docs: Any, vectors: Any = None) -> tuple[Any, Any]:
        """If the model labels one type of several, turn new tables into its graph. Anything else stays as it is."""
        self._check_fitted()
        return as_graph(docs, vectors, self.schema_, self.taxonomy_, self.steps_)

    def fitted_rows(self, graph: HetGraph, start: int = 0) -> Tensor:
        """Find each document's row in the fitted graph, or -1. The rows from `start` on are tried first."""
        keys = graph["doc"].key.to(self.keys_.device)
        if torch.equal(keys, self.keys_[start : start + len(keys)]):  # Identical documents keep their own rows.
            return torch.arange(start, start + len(keys), device=keys.device)
        if getattr(self, "_sorted", (None,))[0] is not self.keys_:
            self._sorted = self.keys_, *self.keys_.sort(stable=True)
        _, known, order = self._sorted
        position = torch.searchsorted(known, keys).clamp_max(len(known) - 1)
        return order[position].where(known[position] == keys, -1)

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write safetensors plus JSON to a new or empty folder, or over an earlier model.

        An updated model is refused by the folder that it came from if another run has saved there since.
        `hetnet.lock` makes such runs take turns.
        """
        self._check_fitted()
        path = as_path(folder)
        self._origins.record(path, save_state(path, pack(self), replaces=self._origins.to_replace(path)))

    def _label(self, corpus: Corpus, source: HetGraph | None, chunk: int) -> dict[str, Any]:
        """The results for a corpus, `chunk` documents at a time. If it came from a graph, that gives the edges."""
        size, parts = len(corpus.ids), []
        carried = [] if source is None else self._inputs_in(source)

        def graph_of(rows: NDArray[np.int64]) -> HetGraph:
            if source is not None:
                return new_documents(source, corpus, rows, carried).to(self.keys_.device)
            return build_graph(corpus.rows(rows) if len(rows) < size else corpus, apart=True).to(self.keys_.device)

        with progress("Predicting", size) as bar:
            for rows in np.array_split(np.arange(size), -(-size // chunk)):
                graph = graph_of(rows)
                fitted_row = self.fitted_rows(graph, int(rows[0]))
                results = {name: value[fitted_row] for name, value in self.results_.items()}
                if "near" in results:
                    results["near"].fill_(torch.nan)  # Only new documents can show drift.
                if (new := fitted_row < 0).any():
                    graph = graph if new.all() else graph_of(rows[new.cpu().numpy()])
                    for step in self.steps_:
                        step.attach(graph)
                        drop_stale_candidates(graph)
                    attached = self._results(graph)
                    for name in results:  # An older model has no `near`.
                        value = attached[name]
                        if name == "path":  # examples with several classes have made it wider
                            value = F.pad(value, (0, results[name].shape[1] - value.shape[1]), value=-1)
                        results[name][new] = value
                parts.append({name: value.cpu() for name, value in results.items()})
                bar.update(len(rows))
        return {name: torch.cat([part[name] for part in parts]) for name in self.results_}

    def _results(self, graph: HetGraph) -> dict[str, Tensor]:
        results = {name: graph["doc"][name] for name in RESULTS if name in graph["doc"]}
        if record := self._weak_record():
            results["labeller"] = credited(graph, record["source"], record["accuracy"])
        return results

    def _weak_record(self) -> dict[str, Any]:
        return getattr(self, "weak_record_", {})  # Format 3 doesn't have it.

    def _inputs_in(self, graph: HetGraph) -> list[Key]:
        """What the graph has that a step reads and none writes, such as the user's own attributes or edge weights."""
        read = [key for step in self.steps_ for key in (*step.reads, *step.optional_reads)]
        written = [LABELLED, ("doc", "earlier"), *(key for step in self.steps_ for key in step.writes)]
        keys = [*graph.edge_types, *(("doc", name) for name in graph["doc"].to_dict())]
        return [key for key in keys if is_among(key, read, graph.roles) and not is_among(key, written, graph.roles)]

    def _reads_vectors(self) -> bool:
        steps = (step for step in self.steps_ if not isinstance(step, Preparation))
        return "vectors" not in self.ignores and any(
            ("doc", "x") in (*step.reads, *step.optional_reads) for step in steps
        )

    def as_table(self, docs: Any) -> pd.DataFrame:
        """Turn anything that `predict` takes into a table, without the rows that are no documents."""
        if isinstance(docs, str | os.PathLike):
            raise InputError("Give the documents as a table or a list: [text], or hetnet.read_table(path) for a file.")
        if isinstance(docs, Tables | Mapping):
            docs = self.as_graph(docs)[0]
        if isinstance(docs, HetGraph):
            return docs.table[~docs["doc"].extra.cpu().numpy()]
        if isinstance(docs, Data | HeteroData):
            raise InputError("Give the documents as a HetGraph, not as a PyG graph. Convert it with hetnet.from_pyg.")
        if not isinstance(docs, pd.DataFrame):
            docs = from_records(docs, "The documents", next(iter(self.schema_.text), "text"))
        return without_blank_rows(docs, self.schema_.id) if self.schema_.id else docs

    def _check_fitted(self) -> None:
        if not hasattr(self, "steps_"):
            raise OperatorError(f"This {type(self).__name__} isn't fitted. Call fit(graph) first.")


def load(folder: str | os.PathLike[str], *, device: Device = "auto", encoder: str | None = None) -> Method:
    """Open a saved model. Loading runs no code from the files.

    Args:
        folder: the folder that `Method.save` wrote.
        device: where to put the model, which need not be where it was fitted.
        encoder: a folder with a copy of the pretrained model that prediction runs, if that has moved.
    """
    for name in METHODS:
        method_class(name)  # importing a method registers it and its operators
    path, where = as_path(folder), pick_device(device)
    try:
        state, manifest = load_state(path, where)
        model = unpack(migrated(state, manifest["format"]))
    except (LookupError, TypeError, ValueError, AttributeError, RecursionError, SafetensorError) as error:
        raise damaged(path, first_line(error)) from error
    if not isinstance(model, Method):
        raise FormatError(f"{folder} doesn't hold a method. Name the folder that a model was saved to.")
    for step in model.steps_ if encoder is not None else ():
        step.relocate(str(encoder))
    model._origins = Origins().record(path, manifest["checksum"])
    announce(where, device)
    return model.set_params(device=device)
