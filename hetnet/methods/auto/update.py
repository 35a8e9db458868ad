"""Fit a model again on what it remembers of its graph, together with what is new."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from hetnet.errors import InputError
from hetnet.graph.build import build_graph
from hetnet.graph.hetgraph import HetGraph
from hetnet.graph.keys import LABELLED
from hetnet.graph.table.cells import find_column, without_blank_rows
from hetnet.graph.table.corpus import Corpus, join_text, opening_keys
from hetnet.graph.table.pandas_index import check_aligned, own_index
from hetnet.graph.table.rules import check_rules
from hetnet.graph.table.schema import Names
from hetnet.graph.table.weak_labels import WHAT
from hetnet.graph.weak_edges import votes_in
from hetnet.methods.audit.upkeep import Handover
from hetnet.methods.auto.fitted_graph import count_given, fitted_index, remembered
from hetnet.methods.auto.update_classes import Revision
from hetnet.methods.auto.update_columns import Source, fitted_sources, kept_columns, texts_in
from hetnet.methods.auto.update_examples import Withdrawals, with_examples
from hetnet.methods.auto.update_frozen import Published
from hetnet.methods.auto.update_graph import graph_with_words, joined
from hetnet.methods.auto.update_inputs import examples_table, unknown_documents, weak_tables
from hetnet.methods.auto.update_network import joined_network, own_labels
from hetnet.methods.auto.update_relabel import set_waiting, sheet
from hetnet.methods.auto.update_weak import apply_rules, earlier_votes, with_weak_labels
from hetnet.methods.base import Documents, Method
from hetnet.methods.predictions import Predictions
from hetnet.methods.teaching import Teaching
from hetnet.notebook import Displayed
from hetnet.ops import Decode, Operator


@dataclass(frozen=True, repr=False, eq=False)
class Update(Displayed):
    """What an update did.

    Attributes:
        predictions: The predictions for all the model's documents, the earlier ones first.
        changed: The earlier documents whose label changed: `id`, `before`, `after` and `confidence`.
        added: The number of new documents.
        moved: For each of the earlier classes, its position among the present ones, or -1.
        relabel: The examples whose class was split or removed, as a sheet like that of `suggest`.
        withdrawn: The examples that the model no longer has: `id`, `label` and `reason`.
        frozen: The number of documents whose labels are fixed.
    """

    predictions: Predictions
    changed: pd.DataFrame
    added: int
    moved: NDArray[np.int64]
    relabel: pd.DataFrame
    withdrawn: pd.DataFrame
    frozen: int

    def __repr__(self) -> str:
        return f"Update({self.added:,} new documents, {len(self.changed):,} changed labels)"


def update(
    model: Method,
    docs: Documents | None,
    vectors: ArrayLike | None,
    examples: Any,
    weak_labels: Any,
    withdraw: Withdrawals | None,
    revision: Revision,
    freeze: bool | None,
    keep: Names | None,
    earlier_tables: pd.DataFrame | Sequence[pd.DataFrame],
    teaching: Teaching,
) -> Update:
    """As `Auto.update`, with the classes that `revised` gives."""
    docs, vectors = model.as_graph(docs, vectors)
    _check_graph(docs)
    memory, taxonomy, moved = remembered(model, LABELLED, ("doc", "x")), revision.taxonomy, revision.moved
    check_rules(taxonomy, model.schema_)
    if isinstance(docs, pd.DataFrame) and model.schema_.id:
        docs = without_blank_rows(docs, model.schema_.id)
    check_aligned(vectors, docs)
    new = offered = None if docs is None else model.corpus_of(docs, vectors)
    examples = examples_table(model, examples, new, own_index(docs))
    weak = weak_tables(model, weak_labels, new, own_index(docs))
    new, given_ids = new if new is not None and len(new.ids) else None, np.zeros(0, object)
    if new is not None:
        labelled = [("example", examples), *((WHAT, table) for table in weak)]
        new, given_ids = unknown_documents(model, memory, new, labelled, own_index(docs))
    given = model.as_table([] if docs is None else docs)
    sources = [*fitted_sources(model, earlier_tables), Source(given_ids, given)]
    absent = [column.name for column in model.schema_.linked if find_column(given, column.name) is None]
    if model.schema_.layout:
        corpus, earlier, rewritten, gained = joined_network(model, memory, new, offered, taxonomy)
        examples, weak = own_labels(corpus, examples, weak)
    else:
        (corpus, earlier, rewritten), gained = joined(model, memory, new, taxonomy, absent), {}
    kept, added = count_given(memory), len(corpus.ids) - memory.num_docs
    columns, held = kept_columns(model, sources, corpus.ids[: kept + added], keep)
    before = Published.of(model, kept, freeze)
    fitted_openings = memory["doc"].opening.cpu().numpy()
    openings = np.where(earlier < 0, opening_keys(join_text(corpus.table, corpus.schema)), fitted_openings[earlier])
    votes = earlier_votes(model, kept, added)
    corpus = with_weak_labels(replace(corpus, openings=openings), votes, weak, model, revision, rewritten)
    corpus, fate = with_examples(model, corpus, examples, withdraw, revision, rewritten)
    earlier = np.pad(earlier, (0, fate.size - len(earlier)), constant_values=-1)[fate.rows]
    steps, schema = _steps(model), model.schema_
    if teaching.teacher is not None:  # It can be shown any earlier document whose text is at hand.
        shown = build_graph(corpus).to(model.keys_.device)
        shown["doc"].text = texts = texts_in(model, sources, np.flatnonzero(earlier[:kept] >= 0), shown["doc"].text)
        if teaching.agree and any(texts[before.frozen.cpu().numpy()]):
            raise InputError("Frozen labels can't come to agree with a teacher. Unfreeze them, or leave out --agree.")
        shown["doc"].earlier = model.keys_.new_tensor(earlier)
        corpus = replace(corpus, taxonomy=teaching.begin(shown, steps))
    graph = graph_with_words(model, corpus, earlier, gained)
    apply_rules(model, graph, corpus, votes.of_rows(fate.rows, fate.size), offered)
    graph.given_index = _joined_index(model, docs, new, memory.names("doc")[:kept])
    audit = Handover.of(model)
    if teaching.ask:
        graph["doc"].text = np.append(texts, graph["doc"].text[len(texts) :])
    model.refit(teaching.with_questions(steps, model.seed), graph)
    model.schema_ = schema  # with the columns that predictions keep
    del model.graph_["doc"].earlier, model.graph_["doc"].added
    frozen = before.restore(model, moved, released=rewritten | fate.corrected)
    audit.to(model, kept + added, moved, rewritten)
    set_waiting(model, fate.waiting)
    vars(model)["_held"] = held
    predictions = replace(model.predict(model.graph_), kept=columns)
    relabel = sheet(model, fate.waiting, texts_in(model, sources, fate.waiting, model.graph_["doc"].text))
    changed = _changed(before, predictions, moved)
    return Update(predictions, changed, added, moved, relabel, fate.withdrawn, frozen)


def _check_graph(docs: Documents | None) -> None:
    if isinstance(docs, HetGraph) and docs[LABELLED].num_edges:
        raise InputError("`update` takes no examples from a graph. Pass its table, and them as `examples`.")
    if (
        isinstance(docs, HetGraph)
        and not docs.schema.layout
        and any("edge_weight" in docs[edge] for edge in docs.metadata_edges)
    ):
        raise InputError("`update` takes no edge weights. Pass the graph's table, or fit the model on the whole graph.")
    if isinstance(docs, HetGraph) and len(votes_in(docs).without(docs.taxonomy.rule_names)):
        raise InputError("`update` takes no weak labels from a graph. Pass its table, and them as `weak_labels`.")


def _changed(earlier: Published, predictions: Predictions, moved: NDArray[np.int64]) -> pd.DataFrame:
    """The earlier documents whose label is neither the one that they had, nor what became of it."""
    before = earlier.results["label"].cpu().numpy()
    after = predictions.label[: len(before)].numpy()
    rows = np.flatnonzero((np.append(moved, -1)[before] != after) | ((before >= 0) & (after < 0)))
    changed = {
        "id": predictions.ids[rows],
        "before": pd.Series(np.array([*earlier.taxonomy.ids, None], object)[before[rows]], dtype=object),
        "after": pd.Series(np.array([*predictions.taxonomy.ids, None], object)[after[rows]], dtype=object),
        "confidence": predictions.confidence[rows].double().numpy().round(4),
    }
    return pd.DataFrame(changed)


def _joined_index(model: Method, docs: Documents | None, new: Corpus | None, ids: pd.Index) -> pd.Index | None:
    """The index that `pd.concat` gives the fitted documents and the added ones, if either came with one of its own."""
    fitted, given = fitted_index(model), own_index(docs)
    if new is None or new.numbers is None or (fitted is None and given is None):
        return fitted
    added = new.numbers[ids.get_indexer(new.ids) < 0]
    return (pd.RangeIndex(len(ids)) if fitted is None else fitted).append(
        pd.Index(added) if given is None else given[added]
    )


def _steps(model: Method) -> list[Operator]:
    """The recipe under the model's present options, with whatever each step carries over from the earlier fit."""
    model.check_params()
    steps = [*model.steps(), Decode(**model.options("multi_label", "parent_below"))]
    fitted = {type(step): step for step in model.steps_}
    return [step.carry_over(fitted.get(type(step))) for step in steps]
