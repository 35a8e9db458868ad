"""Tables of weak labels: name their sources, and match their rows to documents and classes as examples are matched."""

import logging
from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import chain
from pathlib import PurePath
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from hetnet.errors import SupervisionError, listing
from hetnet.graph.table.annotations import FILE, FORM, LABEL_COLUMNS, ROW, SOURCE, origins, standardise
from hetnet.graph.table.cells import as_texts, find_column, fold
from hetnet.graph.table.corpus import Corpus, find_ids
from hetnet.graph.table.examples import answered_for, id_cells, locate
from hetnet.graph.table.schema import OWN_SOURCES
from hetnet.graph.table.votes import NO_VOTES, Votes, pooled
from hetnet.graph.taxonomy import Taxonomy

logger = logging.getLogger("hetnet")

WHAT = "weak label"
UNNAMED = "weak"  # The source of a table that comes from no file.
ABSTAIN = ("-1", "-1.0")  # Snorkel's mark for no label, which pandas writes as a float beside blanks.


def as_parts(given: Any) -> list[Any]:
    """Split an argument into its files, tables and dictionaries. A list of records with a label is one table."""
    if not isinstance(given, list | tuple):
        return [] if given is None else [given]
    records = all(isinstance(part, Mapping) for part in given)
    if records and any(fold(key) in LABEL_COLUMNS for part in given for key in part):
        return [given]
    return list(given)


def with_sources(tables: Sequence[pd.DataFrame]) -> list[pd.DataFrame]:
    """Standardise the tables and name each row's source: by the column `source`, or else after the row's file."""
    if not all(map(len, tables)):
        logger.warning("A table of weak labels has no rows.")
    tables = [standardise(table) for table in tables if len(table)]
    files = defaultdict(set)
    for table in tables:
        files[_stem(table[FILE].iat[0])].add(table[FILE].iat[0])
    named, unnamed = [], 0
    for table in tables:
        if SOURCE in table:
            named.append(table)
            continue
        if file := table[FILE].iat[0]:
            name = _stem(file) if len(files[_stem(file)]) == 1 else file
        else:
            name = f"{UNNAMED} {unnamed + 1}" if unnamed else UNNAMED
        named.append(_with_source(table, name))
        unnamed += not file and bool((named[-1][SOURCE] == name).any())
    return named


def _stem(file: str) -> str:
    """A file's name without its extensions, unless that would be a source of hetnet's own."""
    path = PurePath(file)
    stem = PurePath(path.name.removesuffix(".gz")).stem
    return f"{stem} (file)" if fold(stem) in OWN_SOURCES else stem


def _with_source(table: pd.DataFrame, name: str) -> pd.DataFrame:
    if (cells := find_column(table, "source")) is None:
        cells = pd.Series("", table.index, object, "source")
    code, given = pd.factorize(as_texts(cells))
    if {"id", "confidence", "top"} <= {*table.columns}:
        # hetnet's own output is one system. The examples in it are set apart, since they would flatter its accuracy.
        # Its other columns are left out, because `name` is the class's name there and no text of the document.
        table, given = table[["id", "label", FILE, ROW, FORM]], np.where(given == "example", given, "")
    names = [f"{name}:{source}" if fold(source) in OWN_SOURCES else source or name for source in given]
    return table.loc[:, table.columns != cells.name].assign(**{SOURCE: np.array(names, object)[code]})


def table_votes(
    corpus: Corpus,
    tables: Sequence[pd.DataFrame],
    source: pd.DataFrame,
    whole: NDArray[np.object_] | None = None,
    earlier: Votes = NO_VOTES,
) -> tuple[Votes, Votes]:
    """Match weak labels to the corpus.

    Args:
        corpus: The documents and classes.
        tables: The result of `with_sources`.
        source: The documents' table with all its columns.
        whole: If the corpus is a sample, the ids of the weak labels that occur in the whole.
        earlier: In an update, the votes that an abstention can withdraw.

    Returns:
        The votes, and the abstentions, whose `label` means nothing.
    """
    parts = [_votes_of(corpus, table, source, whole, earlier) for table in tables]
    votes, abstentions = pooled([part[0] for part in parts]), pooled([part[1] for part in parts])
    check_names(votes, corpus.taxonomy)
    if outside := sum(part[2] for part in parts):
        logger.warning(
            "%s of the weak labels are for documents outside the sample, and aren't used. "
            "Raise --sample to use more of them. Rules apply to every document.", f"{outside:,}",
        )  # fmt: skip
    return votes, abstentions


def check_names(votes: Votes, taxonomy: Taxonomy) -> None:
    """Raise if a table's source has the name of a rule, since their votes couldn't be told apart."""
    if both := sorted(taxonomy.rule_names.intersection(votes.names)):
        raise SupervisionError(
            f"A source of weak labels and a rule are both called {listing(both)}. Rename the source or drop the rule."
        )


def _votes_of(
    corpus: Corpus, table: pd.DataFrame, source: pd.DataFrame, whole: NDArray[np.object_] | None, earlier: Votes
) -> tuple[Votes, Votes, int]:
    """One table's votes and abstentions, and how many of its labels are for documents outside the sample."""
    places = origins(table)
    classes = _classes(answered_for(corpus, table, source, WHAT), corpus.taxonomy, places)
    labelled = np.fromiter(map(bool, classes), bool, len(classes))
    ids = id_cells(table, corpus.schema.id)
    ids = np.full(len(table), "", object) if ids is None else ids
    outside = np.zeros(len(table), bool)
    if whole is not None:
        outside = labelled & (find_ids(whole, ids) >= 0) & (find_ids(corpus.ids, ids) < 0)
    located = locate(corpus, table, source, labelled & ~outside, WHAT, places)
    copies = np.fromiter(map(len, located.rows), np.int64, len(table))
    lost = labelled & ~outside & (copies == 0)
    if (refused := lost if whole is None else lost & (ids != "")).any():
        raise SupervisionError(
            f"The weak labels have texts that no document has: {listing(list(located.texts[refused]), 3)}. "
            f"Give the documents' ids or remove these rows, beginning with {places[refused.argmax()]}."
        )
    code, distinct = pd.factorize(table[SOURCE].to_numpy(object))
    names = tuple(distinct)
    entry = np.repeat(np.arange(len(table)), copies)  # The table's row, once for each document that it means.
    counts = np.fromiter(map(len, classes), np.int64, len(table))[entry]
    row = np.fromiter(chain.from_iterable(located.rows), np.int64).repeat(counts)
    label = np.fromiter(chain.from_iterable(classes[own] for own in entry.tolist()), np.int64)
    blank = find_ids(corpus.ids, ids[~labelled]).astype(np.int64)
    abstentions = Votes(blank, np.zeros_like(blank), code[~labelled], names).take(blank >= 0)
    withdrawing = abstentions.source[abstentions.among(earlier)]
    if silent := [names[own] for own in np.setdiff1d(code, np.append(code[labelled], withdrawing))]:
        nor = ", and withdraw none" * bool(len(earlier))
        logger.warning("These sources of weak labels give no document a label%s: %s.", nor, listing(silent))
    return Votes(row, label, code[entry].repeat(counts), names), abstentions, int((outside | lost).sum())


def _classes(cells: NDArray[Any], taxonomy: Taxonomy, places: list[str]) -> list[list[int]]:
    """Each cell's classes. A cell that recurs is read once, and -1 abstains unless it is a class."""
    known: dict[Any, list[int]] = {}
    for mark in ABSTAIN:
        known[str, mark] = [taxonomy.index("-1")] if "-1" in taxonomy else []
    known[int, "-1"] = known[float, "-1.0"] = known[str, "-1"]
    found = []
    for cell, place in zip(cells, places, strict=True):
        plain = cell.item() if isinstance(cell, np.generic) else cell
        if (key := (type(plain), str(plain).strip())) not in known:
            known[key] = taxonomy.indices(cell, f"The label in {place}")
        found.append(known[key])
    return found
