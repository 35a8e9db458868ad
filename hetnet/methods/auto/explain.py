"""Why a document got its label, and what marks a class."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import torch
from numpy.typing import ArrayLike, NDArray
from torch import Tensor

from hetnet.errors import InputError, SupervisionError
from hetnet.graph.build import assemble, build_graph
from hetnet.graph.class_documents import are_class_documents
from hetnet.graph.hetgraph import HetGraph
from hetnet.graph.keys import CANDIDATES, CONTAINS, LINKS, METAPATH, SIMILAR, SIMILAR_FITTED, WEAK, levels_of
from hetnet.graph.table.cells import as_text
from hetnet.graph.table.columns import Column, Values
from hetnet.graph.table.corpus import Corpus, join_text
from hetnet.graph.table.votes import Votes
from hetnet.graph.weak_edges import set_votes, votes_in
from hetnet.methods.auto import explain_network as network
from hetnet.methods.auto.fitted_graph import fitted_steps, remembered
from hetnet.methods.base import RESULTS, Documents, Method
from hetnet.notebook import Displayed
from hetnet.ops.finish.remember import document_edges
from hetnet.runtime import quietly

COLUMNS = ["kind", "item", "weight", "label"]
MOST_WORDS, MOST_VALUES = 48, 64  # that are left out in turn from a document, and from each of its columns
NO_TEXT = "A saved model holds no text. Give the documents too, for the id to be found in."

Evidence = tuple[str, str, float, str | None]


@dataclass(frozen=True, repr=False, eq=False)
class Explanation(Displayed):
    """The evidence for a class, in one document or in the corpus.

    Attributes:
        label: The class.
        confidence: The class's probability in the document, or None for the corpus.
        evidence: `kind` (`word`, `neighbour`, `weak label`, a column or a metapath), `item`, `weight`, and the
            `label` of a neighbour or from a weak source. In a document the weight is how far the class's
            log-odds fall without the item. In the corpus it is the model's term.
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
    fitted_steps(model)
    target = None if label is None else model.taxonomy_.index(label)
    if id is None and doc is None and target is not None:
        return _ranked(model, target, None, _class_evidence(model, target, top), top)
    with quietly():
        corpus, row = _find(model, id, doc, docs, vectors)
        return _explain_document(model, corpus, row, target, top)


def _ranked(model: Method, target: int, confidence: float | None, evidence: list[Evidence], top: int) -> Explanation:
    table = pd.DataFrame(evidence, columns=COLUMNS).astype({"weight": float})
    table = table[table["weight"] > 1e-3].sort_values("weight", ascending=False, kind="stable")
    return Explanation(model.taxonomy_.ids[target], confidence, table.groupby("kind").head(top).reset_index(drop=True))


def _leaves_below(model: Method, target: int) -> Tensor:
    taxonomy = model.taxonomy_
    below = [target == leaf or target in taxonomy.ancestors[leaf] for leaf in taxonomy.leaves]
    return torch.tensor(below, device=model.keys_.device)


def _terms(model: Method, leaves: Tensor, node_type: str) -> tuple[pd.Index, Tensor] | None:
    """The evidence from the last step that has any."""
    return next(filter(None, (step.evidence(leaves, node_type) for step in reversed(model.steps_))), None)


def best_terms(model: Method, target: int, node_type: str, top: int) -> list[tuple[str, float]]:
    """The nodes of a type that speak most strongly for a class, each with its weight."""
    if not (terms := _terms(model, _leaves_below(model, target), node_type)):
        return []
    names, weights = terms
    return [(names[item], float(weights[item])) for item in weights.topk(min(top, len(weights))).indices.tolist()]


def _class_evidence(model: Method, target: int, top: int) -> list[Evidence]:
    """The steps' own terms for a class or, if they offer none, the words that are characteristic of its documents."""
    columns = {column.node_type: column.name for column in model.schema_.linked}
    columns |= network.path_titles(model.schema_)
    columns |= {levels_of(edge)[2]: columns[edge[2]] for edge in model.schema_.ordered}
    evidence: list[Evidence] = []
    for node_type, kind in ({"word": "word"} | columns).items():
        evidence += [(kind, name, weight, None) for name, weight in best_terms(model, target, node_type, top)]
    if evidence:
        return evidence
    from hetnet.ops.utils.characteristic import characteristic, incidence

    words, names = document_edges(remembered(model, CONTAINS), "word")
    inside = (model.results_["path"] == target).any(1).long().cpu().numpy()
    (found,) = characteristic(incidence(words, len(inside)), names, inside, np.array([1]), top, words=True)
    if not found:
        raise InputError("Only a class that was trained against others has evidence. Explain a document instead.")
    return [("word", word, weight, None) for word, weight in found]


def _find(model: Method, id: object, doc: Any, docs: Documents | None, vectors: ArrayLike | None) -> tuple[Corpus, int]:
    """The document as a corpus of one, and its row in the fitted graph or -1."""
    own = model.schema_.vectors and vectors is None and doc is None  # The remembered vector is used.
    if doc is None and docs is None and not hasattr(model, "graph_"):
        raise InputError(NO_TEXT)
    corpus = model.corpus_of(
        [doc] if doc is not None else model.graph_ if docs is None else docs, False if own else vectors
    )
    if doc is None:
        if not len(rows := np.flatnonzero(corpus.ids == as_text(id))):
            raise InputError(f"No document has the id {as_text(id)!r}. For a text, use doc= (--text).")
        corpus = corpus.rows(rows)
    elif len(corpus.ids) != 1:
        raise InputError(f"This stands for {len(corpus.ids)} nodes of the target. Explain one at a time.")
    if not own and (doc is not None or docs is not None):
        return corpus, int(model.fitted_rows(build_graph(corpus, apart=True)))
    fitted = remembered(model, ("doc", "x"))["doc"]
    row = int(next(iter(np.flatnonzero(fitted.name == corpus.ids[0])), -1))
    if own and row < 0:
        raise InputError(f"The model was fitted on your own vectors, and not on {as_text(id)!r}. Pass its vector.")
    if docs is None and fitted.opening[row] and not any(join_text(corpus.table, corpus.schema)):
        raise InputError(NO_TEXT)
    if own:
        corpus = replace(corpus, schema=model.schema_, vectors=fitted.x[row, None].float().cpu().numpy())
    return corpus, row


def _explain_document(model: Method, corpus: Corpus, row: int, target: int | None, top: int) -> Explanation:
    """Run the fitted steps on copies of the document that each lack one thing."""
    text, values = join_text(corpus.table, corpus.schema)[0], _values(model, corpus, row)
    whole = _copies(corpus, [text], values, {})
    votes = votes_in(whole) if row < 0 else (fitted := votes_in(remembered(model, WEAK))).take(fitted.row == row)
    whole = _attach(model, _with_votes(whole, votes, 1), row)
    found = model.results_ if row >= 0 else whole["doc"]
    result = {name: found[name][max(row, 0)] for name in RESULTS if name in model.results_}
    if (target := int(result["label"]) if target is None else target) < 0:
        raise SupervisionError("This document has no text and no known metadata, so it has no label to explain.")
    below = _leaves_below(model, target)
    candidate = result.get("candidate")
    among = below if candidate is None else below[whole.leaf_places[candidate]]
    if not among.any():
        name, count = model.taxonomy_.ids[target], len(among)
        raise InputError(f"{name!r} isn't among this document's {count} candidates. Explain another class.")
    words = _informative_words(model, whole, below)
    items = [(column, value) for column, names in values.items() for value in names[:MOST_VALUES]]
    near = whole[SIMILAR_FITTED].edge_index[1] if SIMILAR_FITTED in whole.edge_types else whole.leaves[:0]
    near = near[~torch.as_tensor(are_class_documents(remembered(model)), device=near.device)[near]]
    passages, reached = [network.text_of(corpus, *item) for item in items], network.reached_nodes(whole)
    texts = [text, *(_without(text, word) for word in words), *(network.without_passage(text, p) for p in passages)]
    texts += [text] * (len(votes) + len(reached) + len(near))
    copies = _copies(corpus, texts, values, {item: place for place, item in enumerate(items, 1 + len(words))})
    copies = _with_votes(copies, votes, 1 + len(words) + len(items))
    network.blank_vectors(copies, items, 1 + len(words))
    score = _attach(model, copies, row, near, candidate, reached)["doc"].score.double()
    odds = (score[:, among].sum(1) + 1e-30).log() - (score[:, ~among].sum(1) + 1e-30).log()
    odds = odds.where(score.any(1), torch.logit(below.double().mean()))  # with nothing left, any class is as likely
    labels = [[*model.taxonomy_.ids, None][label] for label in model.results_["label"][near].tolist()]
    names: list[tuple[str, str, str | None]] = [("word", word, None) for word in words]
    names += [(c.name, network.shown(value, p), None) for (c, value), p in zip(items, passages, strict=True)]
    names += [
        ("weak label", votes.names[s], model.taxonomy_.ids[c]) for s, c in zip(votes.source, votes.label, strict=True)
    ]
    names += [(node.kind, network.shown(node.name, node.text), None) for node in reached]
    ids = remembered(model)["doc"].name[near.cpu().numpy()]
    names += [("neighbour", id.strip(), label) for id, label in zip(ids, labels, strict=True)]
    evidence = [(*name[:2], fall, name[2]) for name, fall in zip(names, (odds[0] - odds[1:]).tolist(), strict=True)]
    return _ranked(model, target, float(result["score"][among].sum().clamp_max(1)), evidence, top)


def _values(model: Method, corpus: Corpus, row: int) -> dict[Column, NDArray[np.object_]]:
    """The document's metadata values and links. A fitted document is also joined to those that link to it."""
    values = {column: column.values(corpus.table[column.name]).names for column in corpus.schema.linked}
    if (column := corpus.schema.links) and row >= 0:
        fitted = remembered(model, LINKS)
        source, target = fitted[LINKS].edge_index.cpu().numpy()
        linked = {*values[column], *fitted["doc"].name[source[target == row]]} - {corpus.ids[0]}
        values[column] = np.array(sorted(linked), object)
    return values


def _copies(
    corpus: Corpus, texts: list[str], values: dict[Column, NDArray[np.object_]], lacking: dict[tuple[Column, str], int]
) -> HetGraph:
    """A graph with a copy of the document for each text. `lacking` names the copy that has no edge to a value."""
    edges = {}
    for column, names in values.items():
        without = np.array([lacking.get((column, name), -1) for name in names], int)
        row, code = np.nonzero(np.arange(len(texts))[:, None] != without)
        edges[column] = Values(row, code, names)
    return assemble(corpus.rows(np.zeros(len(texts), int)), np.array(texts, object), edges, apart=True)


def _with_votes(copies: HetGraph, votes: Votes, first: int) -> HetGraph:
    """Give all copies the document's weak labels, except that those from `first` on lack one each."""
    row, vote = np.nonzero(np.arange(copies.num_docs)[:, None] != first + np.arange(len(votes)))
    set_votes(copies, replace(votes.take(vote), row=row))
    return copies


def _attach(
    model: Method,
    graph: HetGraph,
    row: int,
    near: Tensor | None = None,
    candidate: Tensor | None = None,
    reached: Sequence[network.Reached] = (),
) -> HetGraph:
    """Run all steps on the copies, with the same candidates.

    Each of the last loses its edge to a neighbour `near`, and each of those before them a node that is `reached`.
    """
    graph, size = graph.to(model.keys_.device), graph.num_docs
    graph["doc"].earlier = torch.full((size,), row, device=graph.device)
    for step in model.steps_:
        graph = step(graph)
        if reached and near is not None and METAPATH in step.writes:
            network.drop_reached(graph, reached, size - len(near) - len(reached))
        if candidate is not None and CANDIDATES in step.writes:
            graph["doc"].candidate = candidate.expand(size, -1)
        if near is not None and SIMILAR in step.writes:
            edges, dropped = graph.matrix(SIMILAR_FITTED), torch.cat([near.new_full((size - len(near),), -1), near])
            edges = edges.where(edges.col != dropped[edges.row])
            graph.add_edges(SIMILAR_FITTED, torch.stack([edges.row, edges.col]), edges.weight)
    return graph


def _informative_words(model: Method, graph: HetGraph, leaves: Tensor) -> list[str]:
    """The document's words or, if it has too many, those that the steps weigh most for these leaves."""
    words = graph.names("word")[graph.matrix(CONTAINS).col.cpu().numpy()]
    if len(words) > MOST_WORDS and (terms := _terms(model, leaves, "word")):
        names, weights = terms
        counts = graph.matrix(CONTAINS, names)
        order = ((1 + counts.weight.log()) * weights[counts.col]).argsort(descending=True)
        words = names[counts.col[order].cpu().numpy()].append(words).unique()
    return list(words[:MOST_WORDS])


def _without(text: str, word: str) -> str:
    alone = len(word) == 1 and unicodedata.east_asian_width(word) == "W"  # such a character needs no spaces
    pattern = re.escape(word) if alone else rf"(?<![^\W_]){re.escape(word)}(?![^\W_])"
    return re.sub(pattern, "", unicodedata.normalize("NFKC", text), flags=re.IGNORECASE).strip()
