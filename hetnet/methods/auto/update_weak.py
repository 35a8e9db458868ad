"""Join the weak labels that a model remembers with the new ones, and apply the rules as they are now."""

import logging
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from hetnet.errors import SupervisionError, listing
from hetnet.graph.build import build_graph, fire_rules
from hetnet.graph.hetgraph import HetGraph
from hetnet.graph.keys import WEAK
from hetnet.graph.table.corpus import Corpus
from hetnet.graph.table.rules import note_idle
from hetnet.graph.table.votes import Votes, pooled
from hetnet.graph.table.weak_labels import check_names, table_votes
from hetnet.graph.weak_edges import set_votes, votes_in
from hetnet.methods.auto.fitted_graph import remembered
from hetnet.methods.auto.update_classes import WAYS_OUT, Revision
from hetnet.methods.base import Method

logger = logging.getLogger("hetnet")


def earlier_votes(model: Method, kept: int, added: int) -> Votes:
    """The model's weak labels, in their rows once `added` documents have been put after the first `kept`."""
    votes = votes_in(remembered(model, WEAK))
    return replace(votes, row=votes.row + added * (votes.row >= kept))


def with_weak_labels(
    corpus: Corpus,
    earlier: Votes,
    tables: Sequence[pd.DataFrame],
    model: Method,
    revision: Revision,
    rewritten: NDArray[np.bool_],
) -> Corpus:
    """Add the new weak labels, and the earlier ones that aren't replaced and whose documents weren't `rewritten`."""
    old, moved = model.taxonomy_, revision.moved
    given = earlier.without(old.rule_names)
    votes, abstentions = table_votes(corpus, tables, pd.DataFrame(), earlier=given)
    check_names(given, corpus.taxonomy)
    if withdrawn := (given.among(abstentions) & ~given.among(votes)).sum():
        logger.info("Weak labels withdrawn: %s.", f"{withdrawn:,}")
    given = given.take(~given.among(pooled([votes, abstentions])))
    outdated = np.isin(given.row, np.flatnonzero(rewritten))
    if outdated.any():
        logger.warning(
            "These documents have a new text, so they lose their weak labels: %s. Give those again if they hold.",
            listing(corpus.ids[np.unique(given.row[outdated])].tolist()),
        )
    given = given.take(~outdated)
    if (homeless := revision.removed[given.label]).any():
        logger.warning(
            "The removed classes take their weak labels with them: %s from %s.",
            f"{homeless.sum():,}", listing([given.names[source] for source in np.unique(given.source[homeless])]),
        )  # fmt: skip
        given = given.take(~homeless)
    if lost := [old.ids[label] for label in np.unique(given.label) if moved[label] < 0]:
        raise SupervisionError(
            f"The model has weak labels of {listing(lost)}, which the new classes lack. "
            f"{WAYS_OUT} or give those documents other weak labels or blank ones."
        )
    return replace(corpus, weak=pooled([replace(given, label=moved[given.label]), votes]))


def apply_rules(model: Method, graph: HetGraph, corpus: Corpus, earlier: Votes, given: Corpus | None) -> None:
    """Give the fitted documents whose text is gone the regexes' earlier matches, unless they are `given` again."""
    rules, known = graph.taxonomy.rules, model.taxonomy_.rule_names
    texts, row = graph["doc"].text.copy(), graph["doc"].earlier.cpu().numpy()
    gone = (texts == "") & (row >= 0) & (remembered(model)["doc"].opening.cpu().numpy()[row] != 0)
    if gone.any() and (searching := [rule.name for rule in rules if rule.patterns]):
        if given is not None and len(given.ids):
            again = build_graph(given, apart=True)
            place = pd.Index(row[gone]).get_indexer(model.fitted_rows(again).cpu().numpy())
            rows = np.flatnonzero(gone)[place[place >= 0]]
            texts[rows], gone[rows] = again["doc"].text[place >= 0], False
        set_votes(graph, pooled([corpus.weak, fire_rules(graph, texts, gone, earlier)]))
        gone &= ~graph["doc"].extra.cpu().numpy()
        if gone.any() and (fresh := [name for name in searching if name not in known]):
            logger.warning(
                "A saved model holds no text, so these rules can't be applied to %s earlier documents: %s. "
                "Give those documents to an update again.", f"{gone.sum():,}", listing(fresh),
            )  # fmt: skip
            known = known.union(fresh)
    note_idle(votes_in(graph), graph.taxonomy, known)
