"""Class shares over time and by the values of a column."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from hetnet.analysis.audit.intervals import binomial
from hetnet.analysis.label_sets import Indices, Rows
from hetnet.analysis.trends.changes import changes
from hetnet.analysis.trends.correction import Correction
from hetnet.analysis.trends.dates import PERIODS, Period, periods_of, read_dates
from hetnet.analysis.views.corpus_view import check_model, unsaved
from hetnet.errors import InputError, check_count, listing
from hetnet.graph.table.cells import as_texts, find_column, fold, get_column
from hetnet.graph.table.columns import infer_column
from hetnet.graph.table.schema import Schema
from hetnet.methods.base import Documents, Method
from hetnet.methods.predictions import Predictions
from hetnet.notebook import Displayed

logger = logging.getLogger("hetnet")

MOST_ROWS = 5_000_000
MOST_CLASSES = 200  # Of more classes than this, those without documents are left out.
BLANK, OTHERS = "(blank)", "(others)"


@dataclass(frozen=True, eq=False, repr=False)
class Trend(Displayed):
    """The result of `trend`. `hetnet.plot.trend` draws it.

    Attributes:
        table: A row for each `group`, `period` and class, in time order. After the class's `label` and `name` come
            the `total` of labelled documents, the `documents` that got the class and their share as `predicted`, and
            the best estimate of its `share`, with a 95% interval from `low` to `high`. A period is named by its first
            day, and an empty one has no shares.
        changes: With dates, a row for each group and class: the `change` in its share from the first period to the
            last along a fitted line, and a `verdict` of `rising`, `falling`, `uneven` or `no clear change`.
        every: The kind of period, or None without dates.
        by: The column that gave the groups, or None.
        answers: The number of the audit's answers by which the shares were corrected. With 0, the shares are the
            model's own, and the intervals allow for chance but not for its errors.
    """

    table: pd.DataFrame
    changes: pd.DataFrame
    every: Period | None
    by: str | None
    answers: int

    def __repr__(self) -> str:
        return f"Trend({self.title}: {len(self.table):,} rows)"

    @property
    def title(self) -> str:
        """What the shares are counted by."""
        return f"Class shares by {' and '.join(filter(None, [self.every, self.by]))}"

    @property
    def basis(self) -> str:
        """What the shares and their intervals allow for."""
        if self.answers:
            return f"Corrected by an audit of {self.answers:,} answers, with 95% intervals."
        return "The model's labels, not audited. The 95% intervals allow for chance, but not for its errors."

    def shares(self) -> pd.DataFrame:
        """Return the shares with a row for each group and period, and a column for each class."""
        keys, classes = [key for key in ("group", "period") if key in self.table], self.table["label"].unique()
        index = self.table[:: len(classes)].set_index(keys).index
        return pd.DataFrame(self.table["share"].to_numpy().reshape(-1, len(classes)), index, classes)


def trend(
    model: Method,
    docs: Documents | Sequence[pd.DataFrame] | None = None,
    *,
    date: str | None = None,
    every: Period | None = None,
    by: str | None = None,
    top: int = 12,
    level: int | None = None,
    day_first: bool | None = None,
) -> Trend:
    """Estimate each class's share of the documents over time, by a column's values, or both.

    If the model has an audit, the shares are corrected for its errors.

    Args:
        model: A fitted method.
        docs: Fitted or new documents, or a list of tables of them. The default is the fitted graph, which has the
            columns that `read` named or kept.
        date: The column of dates: text in the usual spellings, timestamps, Unix times or a spreadsheet's numbers.
        every: `day`, `week` (from Monday), `month`, `quarter` or `year`. The default suits the dates' range.
        by: Any column. A document with several values counts for each.
        top: How many of its commonest values to show. The rest form one group.
        level: Count at this depth of the taxonomy, from 1 for the top. The default is the leaves, except below a
            class at which some of the model's labels stop, as frozen ones do after a split.
        day_first: Whether 03/04/2025 is in April. It is needed only if no date settles that.
    """
    check_model(model)
    check_options(date, every, by, top, level)
    if docs is None and (docs := getattr(model, "graph_", None)) is None:
        raise unsaved(model)
    if isinstance(docs, list | tuple) and docs and all(isinstance(one, pd.DataFrame) for one in docs):
        docs = docs[0] if len(docs) == 1 else _joined(docs, model.schema_)
    table, taxonomy = model.as_table(docs), model.taxonomy_
    if not len(table):
        raise InputError("There are no documents to count. Give at least one row.")
    axes, period = dict[str, Any](), np.zeros(len(table), np.intp)
    row, group, axes["group"] = _groups(table, by, model.schema_, top)
    if date is not None:
        every, periods, period = periods_of(read_dates(get_column(table, date, "the dates"), date, day_first), every)
        if undated := int((period < 0).sum()):
            logger.warning("%s of %s documents have no date, and are left out.", f"{undated:,}", f"{len(table):,}")
    axes["period"] = [None] if date is None else periods.start_time
    shape = len(axes["group"]), len(axes["period"])

    predictions = model.predict(docs, keep=())
    paths = Rows.of_padded(predictions.path.numpy())
    classes = _classes(model, predictions, level)
    classes = classes if len(classes) <= MOST_CLASSES else np.intersect1d(classes, paths.label)
    if (size := shape[0] * shape[1] * len(classes)) > MOST_ROWS:
        raise InputError(f"The table would have {size:,} rows. Choose a longer period, a higher level or fewer groups.")
    counted = (period[row] >= 0) & (paths.lengths[row] > 0)
    row, cell = row[counted], group[counted] * shape[1] + period[row[counted]]
    totals = np.bincount(cell, minlength=shape[0] * shape[1])
    counts = (Rows(cell, row, len(totals)).matrix(len(table)) @ paths.matrix(len(taxonomy))[:, classes]).toarray()
    counts, correction = counts.astype(np.int64), Correction.of(model, classes)

    axes["label"] = [taxonomy.ids[c] for c in classes]
    names = [taxonomy.labels[c].name for c in classes]
    found = pd.MultiIndex.from_product(axes.values(), names=list(axes)).to_frame(index=False)
    found = found.assign(name=names * len(totals), **_shares(counts, totals, correction, shape[0] if by else 0))
    verdicts = found[["group", "label", "name"]].drop_duplicates(ignore_index=True)
    if date is not None:
        series = zip(counts.reshape(*shape, -1), totals.reshape(shape), strict=True)
        change, verdict = zip(*(changes(*one, correction, len(verdicts)) for one in series), strict=True)
        verdicts = verdicts.assign(change=np.concatenate(change).round(4), verdict=np.concatenate(verdict))
    unused = ["group"] * (by is None) + ["period"] * (date is None)
    found, verdicts = (frame.drop(columns=unused, errors="ignore") for frame in (found, verdicts))
    return Trend(found, verdicts, every, by, 0 if correction is None else correction.answers)


def check_options(date: str | None, every: str | None, by: str | None, top: int, level: int | None) -> None:
    """Raise unless these options of `trend` go together."""
    if date is None and (by is None or every is not None):
        raise InputError("Name the column of dates (--date) or, without a period, a column to compare (--by).")
    if every not in (None, *PERIODS):
        raise InputError(f"The period is {every!r}. Choose from {listing(list(PERIODS))}.")
    check_count(top, "top")
    check_count(1 if level is None else level, "level")


def _joined(tables: Sequence[pd.DataFrame], schema: Schema) -> pd.DataFrame:
    """The tables one after another. Of rows with the same id, as in overlapping exports, the last one counts."""
    spelt = {fold(str(name)): name for name in tables[0]}
    alike = [
        one.rename(columns=lambda name: name if name in tables[0] else spelt.get(fold(str(name)), name))
        for one in tables
    ]
    table = pd.concat(alike, ignore_index=True)
    if schema.id is None or (column := find_column(table, schema.id)) is None:
        return table
    ids = pd.Index(as_texts(column))
    return table[~ids.duplicated("last") | (ids == "")].reset_index(drop=True)


def _classes(model: Method, predictions: Predictions, level: int | None) -> Indices:
    """The classes to count. By default, one at which the model's own labels stop stands in for its subclasses."""
    taxonomy, fitted = model.taxonomy_, {name: model.results_[name].cpu() for name in ("label", "confidence")}
    stops = set(predictions.label[predictions.confidence < 1].unique().tolist())
    stops |= set(fitted["label"][fitted["confidence"] < 1].unique().tolist())  # An audit is of these.
    paths = [taxonomy.path(leaf)[:level] for leaf in taxonomy.leaves]
    if level is None:
        paths = [path[: next((at + 1 for at, c in enumerate(path) if c in stops), None)] for path in paths]
    classes = np.unique([path[-1] for path in paths])
    if whole := sorted(set(classes.tolist()).difference(taxonomy.leaves) if level is None else ()):
        logger.info(
            "Some labels stop at %s, so no subclasses are shown there.", listing([taxonomy.ids[c] for c in whole])
        )
    inner = list({c for path in paths for c in path[:-1]}.difference(classes.tolist()))
    if above := int(np.isin(predictions.label.numpy(), inner).sum()):
        logger.warning(
            "The labels of %s documents stop above the classes shown, and count for none of them. A smaller --level "
            "counts them.",
            f"{above:,}",
        )
    return classes


def _groups(table: pd.DataFrame, by: str | None, schema: Schema, top: int) -> tuple[Indices, Indices, list[str]]:
    """Pairs of a document and a group, and the groups' names: numbers ascending, and otherwise the commonest first."""
    if by is None:
        return np.arange(len(table)), np.zeros(len(table), np.int64), [""]
    cells = get_column(table, by, "the groups")
    column = next((c for c in schema.metadata if fold(c.name) == fold(by)), None) or infer_column(by, by, cells)
    values = column.values(cells)
    names, blank = pd.Index(values.names), np.setdiff1d(np.arange(len(table)), values.row)
    shown = np.argsort(-np.bincount(values.code), kind="stable")[: None if column.bins else top]
    ranks = pd.Index(column.bin_names()).get_indexer(names) if column.bins else pd.to_numeric(names, errors="coerce")
    if not np.isnan(ranks).any():
        shown = shown[np.asarray(ranks)[shown].argsort(kind="stable")]
    titles, place = [*names[shown], *[OTHERS] * (len(shown) < len(names))], np.full(len(names), len(shown))
    place[shown] = np.arange(len(shown))
    row, group = np.unique([values.row, place[values.code]], axis=1)
    return (
        np.append(row, blank),
        np.append(group, np.full(len(blank), len(titles))),
        titles + [BLANK] * bool(len(blank)),
    )


def _shares(
    counts: Indices, totals: Indices, correction: Correction | None, groups: int
) -> dict[str, NDArray[np.generic]]:
    """The table's columns of numbers, for counts with a row for each period of each of the `groups`, if any."""
    usual = None
    if groups:
        whole = counts.reshape(groups, len(totals) // groups, -1).sum(1) / totals.reshape(groups, -1, 1).sum(1).clip(1)
        usual = whole.repeat(len(totals) // groups, 0)[totals > 0]
    shares, some, sizes = np.full((4, *counts.shape), np.nan), counts[totals > 0], totals[totals > 0, None]
    estimates = (some / sizes, *binomial(some, sizes)) if correction is None else correction.shares(some, sizes, usual)
    shares[:, totals > 0] = some / sizes, *estimates
    columns = dict(zip(("predicted", "share", "low", "high"), shares.reshape(4, -1).round(4), strict=True))
    return {"total": totals.repeat(counts.shape[1]), "documents": counts.ravel(), **columns}
