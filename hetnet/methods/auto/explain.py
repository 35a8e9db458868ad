"""Why a document got its label, and what marks a class."""

import re
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from hetnet.errors import InputError, SupervisionError
from hetnet.graph.build import build_graph
from hetnet.graph.hetgraph import HetGraph
from hetnet.graph.keys import CONTAINS, LINKS, SIMILAR_FITTED
from hetnet.graph.sparse import Sparse
from hetnet.graph.table.cells import as_text
from hetnet.graph.table.corpus import Corpus, join_text
from hetnet.methods.base import Documents, Method
from hetnet.notebook import Displayed
from hetnet.ops import Encode, LinkNeighbours, PickCandidates, Remember, SelfTrain, WordCentroids
from hetnet.ops.self_train.self_train import log_odds
from hetnet.runtime import quietly

COLUMNS = ["kind", "item", "weight", "label"]
MOST_WORDS, MOST_VALUES = 48, 64  # that are tried in one document, and in each of its columns

Evidence = tuple[str, str, float, str | None]


@dataclass(frozen=True, repr=False, eq=False)
class Explanation(Displayed):
    """The evidence for a class, in one document or in the corpus.

    Attributes:
        label: the class.
        confidence: its probability in the document; None for the corpus.
        evidence: `kind` (`word`, `neighbour` or a column), `item`, `weight`, and a neighbour's `label`. In a document
            the weight is how far the class's log-odds fall without the item. In the corpus it is the model's term.
    """

    label: str
    confidence: float | None
    evidence: pd.DataFrame

    def __repr__(self) -> str:
        title = self.label if self.confidence is None else f"{self.label} ({self.confidence:.2f})"
        return f"{title}\n{self.evidence.fillna('').to_string(index=False, float_format='%.2f')}"


def explain(
    model: Method,
    id: object,
    doc: str | Mapping[str, Any] | None,
    label: str | None,
    docs: Documents | None,
    vectors: ArrayLike | None,
    top: int,
) -> Explanation:
    """As `Auto.explain`."""
    if (id is not None and doc is not None) or (id is None and doc is None and label is None):
        raise InputError("Say what to explain: a document's id, a new document, or a class.")
    if top < 1:
        raise InputError(f"Ask for at least one piece of evidence, not {top}.")
    model.step(SelfTrain)
    target = None if label is None else model.taxonomy_.index(label)
    if id is None and doc is None and target is not None:
        return _ranked(model, target, None, _class_evidence(model, _leaves_below(model, target), top), top)
    with quietly():
        corpus, row = _find(model, id, doc, docs, vectors)
        return _explain_document(model, corpus, row, target, top)


def _ranked(model: Method, target: int, confidence: float | None, evidence: list[Evidence], top: int) -> Explanation:
    table = pd.DataFrame(evidence, columns=COLUMNS).astype({"weight": float})
    table = (
        table[table["weight"] > 1e-3].sort_values("weight", ascending=False, kind="stable").groupby("kind").head(top)
    )
    return Explanation(model.taxonomy_.ids[target], confidence, table.reset_index(drop=True))


def _leaves_below(model: Method, target: int) -> Tensor:
    taxonomy = model.taxonomy_
    below = [target == leaf or target in taxonomy.ancestors[leaf] for leaf in taxonomy.leaves]
    return torch.tensor(below, device=model.keys_.device)


def _word_voter(model: Method) -> WordCentroids | None:
    return next((voter for voter in model.step(SelfTrain).voters_ if isinstance(voter, WordCentroids)), None)


def _class_evidence(model: Method, below: Tensor, top: int) -> list[Evidence]:
    train = model.step(SelfTrain)
    if train.closed_[below].all() or (~train.closed_).sum() < 2:
        raise InputError("Only a class that was trained against others has evidence. Explain a document instead.")
    shares = train.shares_ * below / train.shares_[below].sum()
    columns = {column.node_type: column.name for column in (*model.schema_.metadata, model.schema_.links) if column}
    terms = []
    if voter := _word_voter(model):
        terms.append(("word", voter.tfidf_.words_, voter.contrasts(shares)))
    for relation, useful in zip(train.relations_, train.usefulness_.values(), strict=True):
        if relation.edge != LINKS:
            weight = train.metadata * useful * _value_weights(train, relation.members_, below)
            terms.append((columns[relation.edge[2]], relation.names_, weight))
    evidence: list[Evidence] = []
    for kind, names, weights in terms:
        weights, best = weights.topk(min(top, len(weights)))
        evidence += [(kind, names[item], w, None) for item, w in zip(best.tolist(), weights.tolist(), strict=True)]
    return evidence


def _value_weights(train: SelfTrain, members: Sparse, below: Tensor) -> Tensor:
    """How far the votes of each value's documents speak for the leaves `below`."""
    votes, support = train.votes_, members.sums()[:, 0]
    if isinstance(votes, Tensor):
        row, place = (theirs := votes[:, below]).nonzero().T
        votes = Sparse(row, below.nonzero()[place, 0], theirs[row, place], (len(votes), len(below)))
    sums = members @ votes.where(below[votes.col])
    support = support[sums.row]
    odds = log_odds(sums.weight / support, support, train.shares_[sums.col], train.metadata_doubt)
    # Among values of equal odds, the one with more documents says more about the class.
    return sums.weighted(odds * sums.weight / (support + 5)).sums()[:, 0]


def _find(model: Method, id: object, doc: Any, docs: Documents | None, vectors: ArrayLike | None) -> tuple[Corpus, int]:
    """The document as a corpus of one, and its row in the fitted graph or -1."""
    own = model.schema_.vectors and vectors is None and doc is None  # then they are the remembered ones
    if doc is None and docs is None and not hasattr(model, "graph_"):
        raise InputError("A saved model holds no text. Give the documents too, for the id to be found in.")
    corpus = model.corpus_of(
        [doc] if doc is not None else model.graph_ if docs is None else docs, False if own else vectors
    )
    if doc is None:
        if not len(rows := np.flatnonzero(corpus.ids == as_text(id))):
            raise InputError(f"No document has the id {as_text(id)!r}. For a text, use doc= (--text).")
        corpus = corpus.rows(rows)
    if not own and (doc is not None or docs is not None):
        return corpus, int(model.fitted_rows(build_graph(corpus, apart=True)))
    memory = model.step(Remember)
    row = int(memory.ids_.get_indexer(pd.Index(corpus.ids))[0])
    if own and row < 0:
        raise InputError(f"The model was fitted on your own vectors, and not on {as_text(id)!r}. Pass its vector.")
    if docs is None and memory.openings_[row] and not any(join_text(corpus.table, corpus.schema)):
        raise InputError("A saved model holds no text. Give the documents too, for the id to be found in.")
    if own:
        corpus = replace(
            corpus, schema=model.schema_, vectors=model.step(Encode).vectors_[row, None].float().cpu().numpy()
        )
    return corpus, row


def _explain_document(model: Method, corpus: Corpus, row: int, target: int | None, top: int) -> Explanation:
    """Run the fitted steps on copies of the document that each lack one thing."""
    memory, cells = model.step(Remember), _cells(model, corpus, row)
    whole = _attach(model, corpus, [cells], row)
    result = {name: value[row] if row >= 0 else whole["doc"][name][0] for name, value in model.results_.items()}
    if (target := int(result["label"]) if target is None else target) < 0:
        raise SupervisionError("This document has no text and no known metadata, so it has no label to explain.")
    below = _leaves_below(model, target)
    candidate = result.get("candidate")
    among = below if candidate is None else below[whole.leaf_places[candidate]]
    if not among.any():
        name, count = model.taxonomy_.ids[target], len(among)
        raise InputError(f"{name!r} isn't among this document's {count} candidates. Explain another class.")
    items: list[tuple[str, str, dict[str, Any]]] = [
        ("word", word, {name: _without(cells[name], word) for name in corpus.schema.text})
        for word in _telling_words(model, whole, below)
    ]
    for column in filter(None, (*corpus.schema.metadata, corpus.schema.links)):
        values = cells[column.name]
        if column.name not in corpus.schema.text:
            items += [(column.name, v, {column.name: [o for o in values if o != v]}) for v in values[:MOST_VALUES]]
    near = whole[SIMILAR_FITTED].edge_index[1]
    copies = [cells, *(cells | change for _, _, change in items), *[cells] * len(near)]
    score = _attach(model, corpus, copies, row, near, candidate)["doc"].score.double()
    odds = (score[:, among].sum(1) + 1e-30).log() - (score[:, ~among].sum(1) + 1e-30).log()
    odds = odds.where(score.any(1), torch.logit(below.double().mean()))  # with nothing left, any class is as likely
    labels = [[*model.taxonomy_.ids, None][label] for label in model.results_["label"][near].tolist()]
    names: list[tuple[str, str, str | None]] = [(kind, item, None) for kind, item, _ in items]
    names += [("neighbour", memory.ids_[other].strip(), c) for other, c in zip(near.tolist(), labels, strict=True)]
    evidence = [(*name[:2], fall, name[2]) for name, fall in zip(names, (odds[0] - odds[1:]).tolist(), strict=True)]
    return _ranked(model, target, float(result["score"][among].sum().clamp_max(1)), evidence, top)


def _cells(model: Method, corpus: Corpus, row: int) -> dict[str, Any]:
    """The document's columns, with text as it is split into words and with lists of values."""
    schema = corpus.schema
    cells = {name: corpus.table[name].iloc[0] for name in schema.columns}
    for column in filter(None, (*schema.metadata, schema.links)):
        cells[column.name] = column.values(corpus.table[column.name]).names.tolist()
    if schema.links and row >= 0:  # a fitted document is also joined to those that link to it
        links, names = model.step(Remember).edges("outside")
        citing = names[links.row[links.col == row].cpu().numpy()]
        cells[schema.links.name] = sorted({*cells[schema.links.name], *citing} - {corpus.ids[0]})
    return cells | {name: as_text(corpus.table[name].iloc[0]) for name in schema.text}


def _attach(
    model: Method,
    corpus: Corpus,
    copies: list[dict[str, Any]],
    row: int,
    near: Tensor | None = None,
    candidate: Tensor | None = None,
) -> HetGraph:
    """The copies after all steps, with the same candidates. Each of the last lacks its edge to a neighbour `near`."""
    repeated = replace(corpus.rows(np.zeros(len(copies), int)), table=pd.DataFrame(copies, dtype=object))
    graph = build_graph(repeated, apart=True).to(model.keys_.device)
    graph["doc"].earlier = torch.full((len(copies),), row, device=graph.device)
    for step in model.steps_:
        graph = step(graph)
        if candidate is not None and isinstance(step, PickCandidates):
            graph["doc"].candidate = candidate.expand(len(copies), -1)
        if near is not None and isinstance(step, LinkNeighbours):
            edges = graph.matrix(SIMILAR_FITTED)
            edges = edges.where(
                edges.col != torch.cat([near.new_full((len(copies) - len(near),), -1), near])[edges.row]
            )
            graph.add_edges(SIMILAR_FITTED, torch.stack([edges.row, edges.col]), edges.weight)
    return graph


def _telling_words(model: Method, graph: HetGraph, below: Tensor) -> list[str]:
    """The document's words; of a long one, those that the word voter weighs most."""
    words = graph.names("word")[graph.matrix(CONTAINS).col.cpu().numpy()]
    if len(words) > MOST_WORDS and (voter := _word_voter(model)):
        own = voter.tfidf_(graph)
        shares = model.step(SelfTrain).shares_ * below
        order = (own.weight * voter.contrasts(shares / shares.sum())[own.col]).argsort(descending=True)
        words = voter.tfidf_.words_[own.col[order].cpu().numpy()].append(words).unique()
    return list(words[:MOST_WORDS])


def _without(text: str, word: str) -> str:
    alone = len(word) == 1 and unicodedata.east_asian_width(word) == "W"  # such a character needs no spaces
    pattern = re.escape(word) if alone else rf"(?<![^\W_]){re.escape(word)}(?![^\W_])"
    return re.sub(pattern, "", unicodedata.normalize("NFKC", text), flags=re.IGNORECASE)
