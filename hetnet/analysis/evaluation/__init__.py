"""Compare predictions with gold labels."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

import hetnet
from hetnet.analysis.evaluation import metrics
from hetnet.analysis.evaluation.gold import Gold, check_unique, labelled, read_by_id, read_gold
from hetnet.analysis.evaluation.predicted import Answers, infer_taxonomy, of_predictions, of_table
from hetnet.analysis.label_sets import Indices, Rows, lineages
from hetnet.errors import InputError, listing
from hetnet.graph.table.cells import as_text, find_column, without_blank_rows
from hetnet.graph.table.corpus import find_ids
from hetnet.graph.taxonomy import NONE, Taxonomy
from hetnet.io.labels import Labels, read_labels
from hetnet.io.labels.examples import Labelled
from hetnet.io.tables import Table, read_table
from hetnet.notebook import Displayed

logger = logging.getLogger("hetnet")

DOCS_PER_BATCH = 8192  # Rankings are scored in batches, since they are long once the ancestors are added.


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation(Mapping[str, float], Displayed):
    """The result of `evaluate`: a mapping from names to scores between 0 and 1, as in `result["accuracy"]`.

    Attributes:
        scores: The scores: `accuracy`, `micro_f1` and `macro_f1` of the labels; `overall_micro_f1`, `overall_macro_f1`,
            `example_f1`, `p@1`, `p@3`, `p@5` and `mrr` of the labels with their ancestors; and `ece`.
        per_class: Each class's `name`, `precision`, `recall` and `f1`, and its `support` and `predicted` counts.
        documents: The number of documents that were scored.
        confusion: The number of `documents` for each pair of `gold` and `predicted` class that occurs.
        reliability: The `accuracy` in each tenth of `confidence`. If the predictions have no confidences, it is empty
            and there is no expected calibration error (`ece`).
        examples: The number of documents with a gold label that were left out because they were examples.
    """

    scores: dict[str, float]
    per_class: pd.DataFrame
    documents: int
    confusion: pd.DataFrame = field(default_factory=pd.DataFrame)
    reliability: pd.DataFrame = field(default_factory=pd.DataFrame)
    examples: int = 0

    def __getitem__(self, name: str) -> float:
        return self.scores[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.scores)

    def __len__(self) -> int:
        return len(self.scores)

    def __repr__(self) -> str:
        scores = ", ".join(f"{name}={value:.3f}" for name, value in self.scores.items())
        return f"Evaluation({self.documents:,} documents: {scores})"


def evaluate(
    predictions: "hetnet.Predictions | Table",
    gold: Labelled | Sequence[Any],
    *,
    labels: Labels | None = None,
    examples: Labelled | Sequence[Labelled] | None = None,
    encoding: str | None = None,
) -> Evaluation:
    """Score the documents that have both a prediction and a gold label, and that weren't examples.

    Args:
        predictions: The result of `predict`, or its table or file.
        gold: The true labels: `{id: label}`, a table with `id` and `label` or `labels`, or a list, array or tensor in
            the documents' order. In such a sequence, numbers that don't name a class count the leaves from 0, and -1
            means no label. A Series is matched to the documents' pandas index, or else to their ids.
        labels: The classes, for a table of predictions. Without them, the taxonomy is inferred from the table's paths.
        examples: More documents to leave out, as `read_examples` takes them. Documents whose `source` is `example` in
            the predictions are always left out.
        encoding: The encoding of any files that aren't UTF-8.

    Returns:
        The scores, with tables of the classes, the confusions and the calibration.
    """
    given: Any = predictions
    taxonomy = getattr(given, "taxonomy", None) if labels is None else read_labels(labels, encoding=encoding)
    table = None
    if not hasattr(type(given), "probabilities"):
        table = without_blank_rows(read_table(given, ("id", "label"), encoding=encoding))
    answers = of_predictions(given) if table is None else of_table(table)
    check_unique(answers.ids, "the predictions")
    mentioned = (as_text(own.names[code]) for own in (answers.label, answers.top) for code in pd.unique(own.rows.label))
    if taxonomy is not None and NONE.id not in taxonomy and NONE.id in mentioned:
        taxonomy = taxonomy.extended([NONE])  # A labels file doesn't list the class that `allow_none` added.
    truth = read_gold(gold, answers.ids, answers.index, taxonomy, encoding)
    example_ids = answers.ids[:0] if answers.example is None else answers.ids[answers.example]
    if examples is not None:
        listed = read_by_id(examples, answers.ids, answers.index, encoding)
        further = labelled(listed, taxonomy, "examples", need_ids=answers.example is None)
        if unmatched := int((further.ids == "").sum()):
            message = "%d examples have no id, so they can't be matched and left out. Give their ids in a column 'id'."
            logger.warning(message, unmatched)
        example_ids = np.append(example_ids, further.ids)
    is_example = find_ids(pd.unique(example_ids), truth.ids) >= 0
    if left_out := int(is_example.sum()):
        logger.info("Left out %s documents that were examples.", f"{left_out:,}")
        truth = truth.where(~is_example)
    rows = _match(answers, truth)
    if taxonomy is None:
        taxonomy = infer_taxonomy(answers, None if table is None else find_column(table, "name"), truth.cells)
    return replace(_score(answers, rows[rows >= 0], truth.where(rows >= 0), taxonomy), examples=left_out)


def _match(answers: Answers, truth: Gold) -> Indices:
    """Find the row of each gold label's prediction, or -1 if it has none."""
    if not len(truth.ids):
        raise InputError("There is no gold label to score by. Fill in some for documents that weren't examples.")
    check_unique(truth.ids, "the gold labels")
    rows = find_ids(answers.ids, truth.ids)
    if (rows < 0).all():
        raise InputError(
            f"No gold label belongs to a predicted document: gold ids are {listing(list(truth.ids), 3)}, "
            f"predicted ones {listing(list(answers.ids), 3)}. Classify with the same id column (--id)."
        )
    if (rows < 0).any():
        logger.warning("%d documents with a gold label have no prediction, and are left out.", (rows < 0).sum())
    return rows


def _score(answers: Answers, rows: Indices, truth: Gold, taxonomy: Taxonomy) -> Evaluation:
    lineage, (true, true_paths) = lineages(taxonomy), truth.classes(taxonomy)
    label = answers.label.classes(taxonomy, rows, several=True)
    paths, top = (named.classes(taxonomy, rows) for named in (answers.paths, answers.top))
    if not paths.lengths.all():
        paths = paths.followed_by(label.where(paths.lengths[label.row] == 0).through(lineage))
    batches = np.array_split(np.arange(len(rows)), -(-len(rows) // DOCS_PER_BATCH))
    columns = true, true_paths, label, paths, top
    per_document = pd.concat(_score_documents(lineage, *(c.take(batch) for c in columns)) for batch in batches)
    hit, right = per_document.pop("hit").to_numpy(), per_document.pop("right").to_numpy()
    leaf, overall = ([lists.matrix(len(taxonomy)) for lists in pair] for pair in ((true, label), (true_paths, paths)))
    scores = {"accuracy": float((hit >= 0).mean())}
    scores["micro_f1"], scores["macro_f1"], _ = metrics.f1_scores(*leaf)
    scores["overall_micro_f1"], scores["overall_macro_f1"], scores["example_f1"] = metrics.f1_scores(*overall)
    scores |= {str(name): float(mean) for name, mean in per_document.mean().items()}
    classes = metrics.per_class(*overall).set_axis(pd.Index(taxonomy.ids, name="label"))
    classes.insert(0, "name", [one.name for one in taxonomy.labels])
    confidence = answers.confidence[rows]  # If any is above 1, these are another tool's scores and not probabilities.
    known = (label.lengths > 0) & (confidence >= 0) & ~(confidence > 1).any()
    bins = metrics.reliability(confidence[known], right[known])
    if len(bins):  # The expected calibration error is the mean of |confidence - accuracy|, weighted by bin size.
        scores["ece"] = float(np.average((bins["confidence"] - bins["accuracy"]).abs(), weights=bins["documents"]))
    # A document with a true class on its predicted paths counts as that class on both sides, as accuracy has it.
    pairs = (np.where(hit >= 0, hit, lists.first()) for lists in (true, label))
    return Evaluation(scores, classes, len(rows), metrics.confusion(taxonomy.ids, *pairs), bins)


def _score_documents(lineage: Rows, true: Rows, true_paths: Rows, label: Rows, paths: Rows, top: Rows) -> pd.DataFrame:
    """Score each document's ranking, and add the two columns that accuracy and calibration need.

    `hit` is the first true class on the predicted paths, or -1. A label is `right` at, above or below a true class.
    """
    best = Rows.of_padded(label.first()[:, None])
    above, below = best.where(best.within(true.through(lineage))), true.where(true.within(best.through(lineage)))
    right = above.lengths + below.lengths > 0
    ranking = metrics.ranking_scores(true_paths, paths.followed_by(top.through(lineage)), (1, 3, 5))
    return pd.DataFrame({"hit": paths.where(paths.within(true)).first(), "right": right, **ranking})
