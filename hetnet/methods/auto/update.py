"""Fit a model again on what it remembers of its graph, together with what is new."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from hetnet.errors import InputError
from hetnet.graph.hetgraph import HetGraph
from hetnet.graph.keys import LABELLED
from hetnet.graph.table.cells import without_blank_rows
from hetnet.graph.table.corpus import join_text, opening_keys
from hetnet.graph.table.pandas_index import check_aligned, own_index
from hetnet.graph.taxonomy import Taxonomy
from hetnet.methods.auto.memory import count_given, remembered
from hetnet.methods.auto.update_graph import graph_with_words, joined, with_examples
from hetnet.methods.auto.update_inputs import examples_table, unknown_documents
from hetnet.methods.base import Documents, Method
from hetnet.methods.predictions import Predictions
from hetnet.notebook import Displayed
from hetnet.ops import Decode, Operator


@dataclass(frozen=True, repr=False, eq=False)
class Update(Displayed):
    """What an update did.

    Attributes:
        predictions: The predictions for all the model's documents, the earlier ones first.
        changed: The earlier documents whose label changed: `id`, `before`, `after` and `confidence`.
        added: The number of new documents.
    """

    predictions: Predictions
    changed: pd.DataFrame
    added: int

    def __repr__(self) -> str:
        return f"Update({self.added:,} new documents, {len(self.changed):,} changed labels)"


def update(
    model: Method,
    docs: Documents | None,
    vectors: ArrayLike | None,
    examples: Any,
    taxonomy: Taxonomy,
    moved: NDArray[np.int64],
) -> Update:
    """As `Auto.update`, with the classes that `revised` gives."""
    if isinstance(docs, HetGraph) and docs[LABELLED].num_edges:
        raise InputError("`update` takes no examples from a graph. Pass its table, and them as `examples`.")
    memory, old = remembered(model, LABELLED, ("doc", "x")), model.taxonomy_
    if isinstance(docs, pd.DataFrame) and model.schema_.id:
        docs = without_blank_rows(docs, model.schema_.id)
    check_aligned(vectors, docs)
    new = None if docs is None else model.corpus_of(docs, vectors)
    examples = examples_table(model, examples, new, own_index(docs))
    if new is not None:
        new = unknown_documents(model, memory, new, examples, own_index(docs)) if len(new.ids) else None
    corpus, earlier = joined(model, memory, new, taxonomy)
    kept = count_given(memory)
    before = model.results_["label"][:kept].cpu().numpy()
    fitted_openings = memory["doc"].opening.cpu().numpy()
    openings = np.where(earlier < 0, opening_keys(join_text(corpus.table, corpus.schema)), fitted_openings[earlier])
    # A document whose text is another now, or whose vector stands for its text, is no longer the example that it was.
    rewritten = (earlier[:kept] < 0) & ((openings[:kept] != fitted_openings[:kept]) | (openings[:kept] == 0))
    corpus = with_examples(replace(corpus, openings=openings), memory, examples, old, moved, rewritten)
    earlier = np.pad(earlier, (0, len(corpus.ids) - len(earlier)), constant_values=-1)
    graph = graph_with_words(model, corpus, earlier)
    if hasattr(model, "graph_") and len(corpus.ids) - corpus.extra == kept:
        graph.given_index = model.graph_.frame_index
    schema = model.schema_
    model.refit(_steps(model), graph).schema_ = schema  # with the columns that predictions keep
    del model.graph_["doc"].earlier
    predictions = model.predict(model.graph_)
    after = predictions.label[:kept].numpy()
    rows = np.flatnonzero((np.append(moved, -1)[before] != after) | ((before >= 0) & (after < 0)))
    changed = {
        "id": corpus.ids[rows],
        "before": pd.Series(np.array([*old.ids, None], object)[before[rows]], dtype=object),
        "after": pd.Series(np.array([*taxonomy.ids, None], object)[after[rows]], dtype=object),
        "confidence": predictions.confidence[rows].double().numpy().round(4),
    }
    return Update(predictions, pd.DataFrame(changed), len(predictions) - kept)


def _steps(model: Method) -> list[Operator]:
    """The recipe under the model's present options, with whatever each step carries over from the earlier fit."""
    model.check_params()
    steps = [*model.steps(), Decode(**model.options("multi_label", "parent_below"))]
    fitted = {type(step): step for step in model.steps_}
    return [step.carry_over(fitted.get(type(step))) for step in steps]
