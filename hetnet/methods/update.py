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
from hetnet.graph.cells import as_text, as_texts
from hetnet.graph.corpus import Corpus, join_text, opening_keys
from hetnet.graph.examples import add_examples
from hetnet.graph.hetgraph import CONTAINS, LABELLED, HetGraph
from hetnet.graph.hugging_face import from_dataset, is_dataset
from hetnet.graph.taxonomy import NONE, Label, Taxonomy
from hetnet.methods.base import Documents, Method
from hetnet.methods.predictions import Predictions
from hetnet.notebook import Displayed
from hetnet.ops import Decode, Encode, Operator, Remember
from hetnet.ops.encoding import UsesEncoder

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
    renamed = old.renamed({old.index(key, "The class to rename"): as_text(name) for key, name in rename.items()})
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
    return new, np.array(moved)


def update(
    model: Method,
    docs: Documents | None,
    vectors: ArrayLike | None,
    examples: Any,
    taxonomy: Taxonomy,
    moved: NDArray[np.int64],
) -> Update:
    """As `Auto.update`, with the classes that `revised` gives."""
    memory = model.step(Remember)
    corpus, earlier = _joined(model, memory, None if docs is None else model.corpus_of(docs, vectors), taxonomy)
    kept = len(memory.ids_) - memory.extra_
    before, old = model.results_["label"][:kept].cpu().numpy(), model.taxonomy_
    openings = np.where(
        earlier < 0, opening_keys(join_text(corpus.table, corpus.schema)), memory.openings_.cpu().numpy()[earlier]
    )
    if isinstance(docs, HetGraph) and docs[LABELLED].num_edges:
        raise InputError("`update` takes no examples from a graph. Pass its table, and them as `examples`.")
    corpus = _with_examples(replace(corpus, openings=openings), memory, examples, old, moved)
    earlier = np.pad(earlier, (0, len(corpus.ids) - len(earlier)), constant_values=-1)
    graph = _graph(model, memory, corpus, earlier)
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
    if schema.id and new.table[schema.id].isna().all():
        raise InputError(f"The new documents need ids in the column {schema.id!r}, as the fitted ones have.")
    if vectors is not None and new.vectors is not None and new.vectors.shape[1] != vectors.shape[1]:
        raise InputError(f"The vectors have {new.vectors.shape[1]} dimensions; the fitted ones had {vectors.shape[1]}.")
    unknown, new_ids = _unknown(model, new, ids[:kept])
    if known := len(new.ids) - len(unknown):
        logger.info("The model already has %s of these documents.", f"{known:,}")
    new = new.rows(unknown)
    place, fresh = memory.ids_.get_indexer(pd.Index(new_ids)), size + np.arange(len(unknown))
    earlier[place[place >= 0]] = fresh[place >= 0]
    order = np.concatenate([earlier[:kept], fresh[place < 0], earlier[kept:]])
    table = pd.concat([table, new.table.astype(object)], ignore_index=True).iloc[order].reset_index(drop=True)
    vectors = None if vectors is None or new.vectors is None else np.concatenate([vectors, new.vectors])[order]
    corpus = Corpus(table, schema, taxonomy, np.concatenate([ids, new_ids])[order], vectors, extra=memory.extra_)
    return corpus, np.where(order < size, order, -1)


def _unknown(model: Method, new: Corpus, ids: NDArray[np.object_]) -> tuple[NDArray[np.int64], NDArray[np.object_]]:
    """The rows that the model lacks, and their ids. Without ids a twin is new, unless the rows repeat a whole file."""
    graph = build_graph(new, apart=True)
    if model.schema_.id:
        rows = np.flatnonzero(model.fitted_rows(graph).cpu().numpy() < 0)
        return rows, new.ids[rows]
    fitted, keys = model.keys_[: len(ids)].cpu(), graph["doc"].key
    # A sample's numbers have gaps.
    numbers = ids.astype(np.int64) if all(map(str.isdecimal, ids)) else np.arange(len(ids))
    if len(keys) > numbers.max() and torch.equal(keys[numbers], fitted):  # the file that they were read from
        rows = np.setdiff1d(np.arange(len(keys)), numbers)
        return rows, as_texts(rows)
    rows = np.arange(0 if torch.equal(keys, fitted[-len(keys) :]) else len(keys))
    return rows, as_texts(numbers.max() + 1 + rows)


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


def _with_examples(corpus: Corpus, memory: Remember, examples: Any, old: Taxonomy, moved: NDArray[np.int64]) -> Corpus:
    """With the new examples, and the earlier ones that they don't overrule."""
    added, extra = len(corpus.ids) - len(memory.ids_), corpus.extra
    if is_dataset(examples):
        examples = from_dataset(examples)
    elif isinstance(examples, Mapping | pd.Series):
        examples = pd.DataFrame(list(examples.items()), columns=["id", "label"], dtype=object)
    if isinstance(examples, pd.DataFrame) and not len(examples):
        examples = None
    if isinstance(examples, pd.DataFrame):
        size, corpus = len(corpus.ids), add_examples(corpus, examples, pd.DataFrame())
        extra += len(corpus.ids) - size
    elif examples is not None:
        raise InputError("`update` takes the examples as {id: label} or a table. For a file, use hetnet.read_table.")
    corrected = {row for row, _ in corpus.examples}
    pairs = [
        (row + added * (row >= len(memory.ids_) - memory.extra_), label) for row, label in memory.examples_.T.tolist()
    ]
    pairs = [(row, label) for row, label in pairs if row not in corrected]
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
    vocabulary = graph.names("word").append(words).unique()
    counts = counts.rows(docs.earlier)
    column = torch.as_tensor(vocabulary.get_indexer(words), device=graph.device)[counts.col]
    graph.add_nodes("word", vocabulary.to_numpy())
    edges = torch.stack([torch.cat([fresh.row, counts.row]), torch.cat([fresh.col, column])])
    graph.add_edges(CONTAINS, edges, torch.cat([fresh.weight, counts.weight]))
    return graph
