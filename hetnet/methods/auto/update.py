"""Fit a model again on what it remembers of its graph, together with what is new."""

import copy
import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import torch
from numpy.typing import ArrayLike, NDArray

from hetnet.errors import InputError, SupervisionError, listing
from hetnet.graph.build import build_graph
from hetnet.graph.hetgraph import HetGraph
from hetnet.graph.keys import CONTAINS, DESCRIBED_BY, LABELLED
from hetnet.graph.sparse import Sparse
from hetnet.graph.table.cells import as_text, as_texts, without_blank_rows
from hetnet.graph.table.corpus import Corpus, find_ids, join_text, opening_keys
from hetnet.graph.table.examples import add_examples
from hetnet.graph.table.hugging_face import from_dataset, is_dataset
from hetnet.graph.table.pandas_index import by_row_number, check_aligned, check_keyed_by_id, own_index
from hetnet.graph.taxonomy import NONE, Label, Taxonomy
from hetnet.methods.auto.row_numbers import check_example_numbers, check_not_repeated, number_rows
from hetnet.methods.base import Documents, Method
from hetnet.methods.predictions import Predictions
from hetnet.notebook import Displayed
from hetnet.ops import Decode, Encode, Operator, Remember
from hetnet.ops.utils.sentence_encoder import UsesEncoder

logger = logging.getLogger("hetnet")


@dataclass(frozen=True, repr=False, eq=False)
class Update(Displayed):
    """What an update did.

    Attributes:
        predictions: for all the model's documents, the earlier ones first.
        changed: the earlier documents whose label is now another: `id`, `before`, `after` and `confidence`.
        added: the number of new documents.
    """

    predictions: Predictions
    changed: pd.DataFrame
    added: int

    def __repr__(self) -> str:
        return f"Update({self.added:,} new documents, {len(self.changed):,} changed labels)"


def revised(
    old: Taxonomy, labels: Taxonomy | None, rename: Mapping[str, str], add: str | Label | Sequence[str | Label]
) -> tuple[Taxonomy, NDArray[np.int64]]:
    """The new classes, and the place of each old one among them, or -1."""
    if not isinstance(labels, Taxonomy | None):
        raise InputError("`update` takes the classes as a Taxonomy. Pass hetnet.read_labels(...).")
    if not isinstance(rename, Mapping):
        raise InputError(f"`rename` takes {{class: new name}}, not {rename!r}.")
    names = {old.index(key, "The class to rename"): as_text(name) for key, name in rename.items()}
    if len(names) < len(rename):
        raise InputError(f"Two of {listing(list(rename))} are the same class. Rename it once.")
    renamed, merged = old.renamed(names)
    kept = renamed if labels is None else labels
    if NONE in old.labels and NONE.id not in kept.ids:  # no labels file lists what `allow_none` added
        kept = kept.with_catch_all()
    new = kept.extended([add] if isinstance(add, str | Label) else add)
    for leaf in kept.leaves if len(new) > len(kept) else ():
        if leaf not in new.leaves and sum(leaf in parents for parents in new.parents) == 1:
            raise InputError(f"A single class below {new.ids[leaf]!r} would take all its documents. Add two or more.")
    if len(new.leaves) < 2:
        raise SupervisionError("At least two classes are needed to choose from. Give more.")
    position = {id: place for place, id in enumerate(new.ids)}
    paths = {new.path_name(place): place for place in range(len(new))}
    moved = [position.get(id, paths.get(renamed.path_name(place), -1)) for place, id in enumerate(renamed.ids)]
    return new, np.array(moved)[merged]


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
    memory, old = model.step(Remember), model.taxonomy_
    if isinstance(docs, pd.DataFrame) and model.schema_.id:
        docs = without_blank_rows(docs, model.schema_.id)
    check_aligned(vectors, docs)
    new = None if docs is None else model.corpus_of(docs, vectors)
    examples = _examples_table(model, examples, new, own_index(docs))
    if new is not None:
        new = _unknown(model, memory, new, examples, own_index(docs)) if len(new.ids) else None
    corpus, earlier = _joined(model, memory, new, taxonomy)
    kept = len(memory.ids_) - memory.extra_
    before = model.results_["label"][:kept].cpu().numpy()
    fitted_openings = memory.openings_.cpu().numpy()
    openings = np.where(earlier < 0, opening_keys(join_text(corpus.table, corpus.schema)), fitted_openings[earlier])
    # A document whose text is another now, or whose vector stands for its text, is no longer the example that it was.
    rewritten = (earlier[:kept] < 0) & ((openings[:kept] != fitted_openings[:kept]) | (openings[:kept] == 0))
    corpus = _with_examples(replace(corpus, openings=openings), memory, examples, old, moved, rewritten)
    earlier = np.pad(earlier, (0, len(corpus.ids) - len(earlier)), constant_values=-1)
    graph = _graph(model, memory, corpus, earlier)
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
    """The recipe as the options now have it, except for the steps that remember the documents."""
    model.check_params()
    steps = [*model.steps(), Decode(**model.options("multi_label", "parent_below"))]
    fitted = {type(step): step for step in model.steps_ if isinstance(step, UsesEncoder | Remember)}
    for step in steps:
        if isinstance(step, UsesEncoder) and str(getattr(fitted.get(type(step)), "encoder", "")) != str(step.encoder):
            raise InputError("An update can't change the encoders, as the texts are gone. Fit the model again.")
    return [copy.copy(fitted.get(type(step), step)) for step in steps]


def _joined(
    model: Method, memory: Remember, new: Corpus | None, taxonomy: Taxonomy
) -> tuple[Corpus, NDArray[np.int64]]:
    """The fitted documents, the new ones, then the examples that have their own text; and each one's fitted row."""
    schema, size = replace(model.schema_, keep=()), len(memory.ids_)
    kept, ids, earlier = size - memory.extra_, memory.ids_.to_numpy(), np.arange(size)
    table = _remembered(model, memory)[schema.columns]
    vectors = np.zeros((size, model.step(Encode).width_ or 0), np.float32) if schema.vectors else None
    if new is None:
        return Corpus(table, schema, taxonomy, ids, vectors, extra=memory.extra_), earlier
    if vectors is not None and new.vectors is not None and new.vectors.shape[1] != vectors.shape[1]:
        raise InputError(f"The vectors have {new.vectors.shape[1]} dimensions; the fitted ones had {vectors.shape[1]}.")
    place, fresh = memory.ids_.get_indexer(pd.Index(new.ids)), size + np.arange(len(new.ids))
    earlier[place[place >= 0]] = fresh[place >= 0]
    order = np.concatenate([earlier[:kept], fresh[place < 0], earlier[kept:]])
    table = pd.concat([table, new.table.astype(object)], ignore_index=True).iloc[order].reset_index(drop=True)
    vectors = None if vectors is None or new.vectors is None else np.concatenate([vectors, new.vectors])[order]
    corpus = Corpus(table, schema, taxonomy, np.concatenate([ids, new.ids])[order], vectors, extra=memory.extra_)
    return corpus, np.where(order < size, order, -1)


def _unknown(
    model: Method, memory: Remember, new: Corpus, examples: pd.DataFrame | None, index: pd.Index | None
) -> Corpus:
    """The documents that the model lacks or that have changed, under the ids that they have in the model."""
    graph, kept = build_graph(new, apart=True), len(memory.ids_) - memory.extra_
    if name := model.schema_.id:
        if new.table[name].isna().all():
            raise InputError(f"The new documents need ids in the column {name!r}, as the fitted ones have.")
        unknown = model.fitted_rows(graph).cpu().numpy() < 0
    else:
        ids, fitted, keys = memory.ids_.to_numpy()[:kept], model.keys_[:kept].cpu().numpy(), graph["doc"].key.numpy()
        numbers = number_rows(ids, fitted, keys)
        new = replace(new, ids=as_texts(numbers))
        unknown = find_ids(ids, new.ids) < 0
        if unknown.all():  # They are compared by text, since metadata may differ from one export to the next.
            texts = memory.openings_[:kept].cpu().numpy(), opening_keys(graph["doc"].text)
            check_not_repeated(*(texts if model.schema_.text else (fitted, keys)))
        if examples is not None and (numbers[0] > 0 or index is not None):
            check_example_numbers(examples, new.schema, len(numbers) if numbers[0] else 0, index)
    if known := len(unknown) - unknown.sum():
        logger.info("The model already has %s of these documents.", f"{known:,}")
    return new.rows(np.flatnonzero(unknown))


def _examples_table(model: Method, examples: Any, new: Corpus | None, index: pd.Index | None) -> pd.DataFrame | None:
    """The new examples as a table, if there are any. Keys that are a pandas index aren't taken for ids."""
    if isinstance(examples, Mapping | pd.Series):
        fitted_index = model.graph_.frame_index if hasattr(model, "graph_") else None
        if name := model.schema_.id:
            if hasattr(model, "graph_"):
                check_keyed_by_id(examples, name, model.predict(model.graph_).ids, fitted_index)
            if new is not None:
                check_keyed_by_id(examples, name, new.ids, index)
        elif fitted_index is not None:
            examples = by_row_number(examples, fitted_index)
        elif model.indexed_ and not all(isinstance(key, str) for key in dict(examples)):
            raise SupervisionError(
                "The examples' keys could be the pandas index of the fitted documents or their row numbers, which "
                "differ. Use the ids in the output, which are strings, or give a table of 'text' and 'label'."
            )
        examples = pd.DataFrame(list(examples.items()), columns=["id", "label"], dtype=object)
    elif is_dataset(examples):
        examples = from_dataset(examples)
    if not isinstance(examples, pd.DataFrame | None):
        raise InputError("`update` takes the examples as {id: label} or a table. For a file, use hetnet.read_examples.")
    return examples if examples is not None and len(examples) else None


def _remembered(model: Method, memory: Remember) -> pd.DataFrame:
    """The fitted table, with its text only if the model hasn't been saved since."""
    if hasattr(model, "graph_"):
        return model.graph_.table.astype(object)
    schema = model.schema_
    cells: dict[str, Any] = dict.fromkeys(schema.columns)
    cells |= {column.name: memory.cells(column.node_type) for column in (*schema.metadata, schema.links) if column}
    if schema.id:
        cells[schema.id] = memory.ids_.to_numpy()
    return pd.DataFrame(cells, pd.RangeIndex(len(memory.ids_)), dtype=object)


def _with_examples(
    corpus: Corpus,
    memory: Remember,
    examples: pd.DataFrame | None,
    old: Taxonomy,
    moved: NDArray[np.int64],
    rewritten: NDArray[np.bool_],
) -> Corpus:
    """With the new examples, and the earlier ones that they don't overrule and whose text is still the same."""
    added, extra = len(corpus.ids) - len(memory.ids_), corpus.extra
    if examples is not None:
        size, corpus = len(corpus.ids), add_examples(corpus, examples, pd.DataFrame())
        extra += len(corpus.ids) - size
    corrected = {row for row, _ in corpus.examples}
    pairs = [
        (row + added * (row >= len(memory.ids_) - memory.extra_), label) for row, label in memory.examples_.T.tolist()
    ]
    outdated = {row for row, _ in pairs if row < len(rewritten) and rewritten[row]} - corrected
    if outdated:
        logger.warning(
            "These documents have a new text, so they are examples no more: %s. Give their labels again if they hold.",
            listing(corpus.ids[sorted(outdated)].tolist()),
        )
    pairs = [(row, label) for row, label in pairs if row not in corrected and row not in outdated]
    if lost := sorted({old.ids[label] for _, label in pairs if moved[label] < 0}):
        raise SupervisionError(
            f"The model has examples of {listing(lost)}, which the new classes lack. "
            "Rename the class (--rename OLD=NEW), or give those examples other labels."
        )
    ids = np.array([*corpus.ids[: len(corpus.ids) - extra], *(f" example {row + 1}" for row in range(extra))], object)
    pairs = sorted({*corpus.examples, *((row, int(moved[label])) for row, label in pairs)})
    return replace(corpus, ids=ids, examples=pairs, extra=extra)


def _graph(model: Method, memory: Remember, corpus: Corpus, earlier: NDArray[np.int64]) -> HetGraph:
    """The corpus's graph, in which the fitted documents have their keys and their words again."""
    graph = build_graph(corpus).to(model.keys_.device)
    docs = graph["doc"]
    docs.earlier = torch.as_tensor(earlier, device=graph.device)
    docs.key = docs.key.where(docs.earlier < 0, model.keys_[docs.earlier])
    docs.text = np.where(earlier < 0, docs.text, "")
    fresh, (counts, words) = graph.matrix(CONTAINS), memory.edges("word")
    docs.text = join_text(corpus.table, corpus.schema)
    vocabulary = graph.names("word").append(words).unique().sort_values()
    counts, columns = counts.rows(docs.earlier), []
    for edges, names in ((fresh, graph.names("word")), (counts, words)):
        columns.append(torch.as_tensor(vocabulary.get_indexer(names), device=graph.device)[edges.col])
    described = graph.matrix(DESCRIBED_BY, vocabulary)
    graph.add_nodes("word", vocabulary.to_numpy())
    graph.add_edges(DESCRIBED_BY, torch.stack([described.row, described.col]), described.weight)
    # Models of format 3 hold each document's words in the order of their first use, which must not be kept.
    row, weight = torch.cat([fresh.row, counts.row]), torch.cat([fresh.weight, counts.weight])
    merged = Sparse(row, torch.cat(columns), weight, (graph.num_docs, len(vocabulary))).merged()
    graph.add_edges(CONTAINS, torch.stack([merged.row, merged.col]), merged.weight)
    return graph
