"""Find the text for an audit's sheet, and read the answers from a filled one."""

import logging
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from hetnet.analysis.views.corpus_view import unsaved
from hetnet.errors import InputError, SupervisionError
from hetnet.graph.build import build_graph
from hetnet.graph.table.annotations import origins
from hetnet.graph.table.cells import as_text, as_texts, find_column, fold
from hetnet.graph.table.corpus import find_ids, join_text, opening_keys
from hetnet.graph.table.examples import id_cells
from hetnet.graph.table.label_cells import answered
from hetnet.graph.taxonomy import NONE, Taxonomy
from hetnet.methods.audit.sample import UNKNOWN, Sample
from hetnet.methods.auto.fitted_graph import count_given, restored
from hetnet.methods.base import Documents, Method

logger = logging.getLogger("hetnet")

Texts = NDArray[np.object_]
UNSURE = "?"


def fitted_documents(model: Method, sources: Sequence[Documents]) -> tuple[Texts, Texts]:
    """The fitted documents' ids and texts, without the examples that have their own. What isn't at hand is None."""
    memory, graph = restored(model.steps_, model.keys_), getattr(model, "graph_", None)
    known = memory if "name" in memory["doc"] else graph
    if known is None and not sources:
        raise unsaved(model)
    size = len(model.keys_) if known is None else count_given(known)
    ids, texts = np.full(size, None, object), np.full(size, None, object)
    if known is not None:
        ids[:] = known["doc"].name[:size]
    if graph is not None:
        texts[:] = graph["doc"].text[:size]
    if known is memory:  # A model that was loaded and then updated has the text of only the new documents.
        texts[texts == ""] = None
        texts[memory["doc"].opening[:size].cpu().numpy() == 0] = ""
    strangers = 0
    for docs in sources:
        corpus = model.corpus_of(docs, vectors=False if known is memory else None)
        given = join_text(corpus.table, corpus.schema)
        if known is not memory:
            keys = model.keys_[:size].cpu().numpy(), build_graph(corpus, apart=True)["doc"].key.numpy()
            place = _pair(keys[:1], keys[1:])
        else:  # A key would miss a document whose metadata has changed, and would need the user's own vectors.
            openings, named = (memory["doc"].opening[:size].cpu().numpy(), opening_keys(given)), bool(model.schema_.id)
            place = _pair([openings[0], *[ids] * named], [openings[1], *[corpus.ids] * named])
        if not (found := place >= 0).any():
            raise InputError("These aren't the documents that the model was fitted on. Give those, or update it first.")
        texts[found], strangers = given[place[found]], strangers + len(given) - int(found.sum())
        if known is None:
            ids[found] = corpus.ids[place[found]]
    if strangers:
        logger.warning("The model wasn't fitted on %s of these documents, so none of them is drawn.", f"{strangers:,}")
    if known is None:  # The examples with their own text are the last rows, and are in no source.
        size = int(np.flatnonzero(pd.notna(ids) | (model.results_["confidence"] < 1).cpu().numpy())[-1]) + 1
    return ids[:size], texts[:size]


def _pair(fitted: Sequence[NDArray[Any]], given: Sequence[NDArray[Any]]) -> NDArray[np.intp]:
    """Each fitted row's place among the given ones that agree in all columns, or -1. Copies pair up in order."""

    def numbered(columns: Sequence[NDArray[Any]]) -> pd.MultiIndex:
        table = pd.DataFrame(dict(enumerate(columns)))
        return pd.MultiIndex.from_arrays([*columns, table.groupby(list(table), sort=False).cumcount()])

    return numbered(given).get_indexer(numbered(fitted))


def spelt(answer: list[int], taxonomy: Taxonomy) -> str:
    """An answer as a sheet's cell."""
    return "; ".join(taxonomy.ids[c] for c in answer) or NONE.id


def read_answers(table: pd.DataFrame, sample: Sample, taxonomy: Taxonomy, id: str | None) -> dict[int, list[int]]:
    """The classes that a table from `read_examples` gives to fitted rows. Blank labels are passed over."""
    cells, places = answered(table, taxonomy, "answers"), origins(table)
    filled = [at for at, cell in enumerate(cells) if as_text(cell)]
    answers, first = dict[int, list[int]](), dict[int, int]()
    for at, row in zip(filled, _rows(table.iloc[filled], sample, id), strict=True):
        answer = _classes(cells[at], taxonomy, places[at])
        if {*answers.setdefault(row, answer)} != {*answer}:
            raise SupervisionError(
                f"The document {sample['entries'][row]['id']!r} has one answer in {places[first[row]]}, and another in "
                f"{places[at]}. Remove one or, if it has both labels, write them in one row with ';' between."
            )
        first.setdefault(row, at)
    return answers


def _classes(cell: Any, taxonomy: Taxonomy, place: str) -> list[int]:
    word = fold(as_text(cell))
    if word in (UNSURE, NONE.id, NONE.name) and word not in taxonomy:
        rest = [c for c, label in enumerate(taxonomy.labels) if label.catch_all and not label.parents]
        return [UNKNOWN] if word == UNSURE else rest[:1]
    return taxonomy.indices(cell, f"The label in {place}")


def _rows(table: pd.DataFrame, sample: Sample, id: str | None) -> list[int]:
    """The fitted row that each answer is about. Its text finds one whose id was rewritten, as from 007 to 7."""
    rows, entries, places = list(sample["entries"]), list(sample["entries"].values()), origins(table)
    ids, texts = id_cells(table, id), find_column(table, "text")
    if ids is None and texts is None:
        raise InputError("The answers need the column 'id' of the sheet that was drawn.")
    ids = np.full(len(table), "", object) if ids is None else ids
    by_id, by_text = find_ids([entry["id"] for entry in entries], ids), dict[int, list[int]]()
    for place, entry in enumerate(entries):
        by_text.setdefault(entry["opening"], []).append(place)
    by_text.pop(0, None)  # a blank text
    found, taken = [], set[int]()
    for at, opening in enumerate([0] * len(table) if texts is None else opening_keys(as_texts(texts)).tolist()):
        alike, place = by_text.get(opening, []), int(by_id[at])
        if place >= 0 and alike and place not in alike:
            raise InputError(
                f"In {places[at]}, the id {ids[at]!r} stands beside the text of {entries[alike[0]]['id']!r}, as if one "
                "column had been sorted alone. Restore the order, or delete the column that is out of step."
            )
        if place < 0 and not alike:
            raise InputError(
                f"The document {ids[at]!r} in {places[at]} isn't in this model's audit sample, and only a random "
                "sample gives honest figures. Fill in a sheet that was drawn from this model (--count, --out), "
                "and keep its ids as text. `hetnet evaluate` scores any other labels."
            )
        if place < 0:  # Copies of a text are taken in turn.
            taken.add(place := next((one for one in alike if one not in taken), alike[0]))
        found.append(rows[place])
    return found
