"""Compare predictions with gold labels."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from hetnet.analysis.evaluation import metrics
from hetnet.analysis.evaluation.gold import Gold, by_id, check_unique, labelled, read_gold
from hetnet.analysis.evaluation.predicted import Answers, infer_taxonomy, of_predictions, of_table
from hetnet.analysis.label_sets import Indices, Rows, lineages
from hetnet.errors import InputError, listing
from hetnet.graph.table.cells import as_text, find_column, without_blank_rows
from hetnet.graph.table.corpus import find_ids
from hetnet.graph.taxonomy import NONE, Taxonomy
from hetnet.io.labels import Labels, read_labels
from hetnet.io.labels.examples import Labelled, read_examples
from hetnet.io.tables import Table, read_table
from hetnet.notebook import Displayed

if TYPE_CHECKING:
    from hetnet.methods.predictions import Predictions

logger = logging.getLogger("hetnet")

BLOCK = 8192  # documents that are judged together, since a ranking with its ancestors is long


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation(Mapping[str, float], Displayed):
    """Scores between 0 and 1, by name (`result["accuracy"]`), and a table of the classes.

    Attributes:
        confusion: the `documents` of each pair of `gold` and `predicted` class that occurs.
        reliability: the `accuracy` in each tenth of `confidence`. Predictions without confidences leave it
            empty, and have no score `ece`.
        examples: how many documents with a gold label were left out because they were examples.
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
    predictions: "Predictions | Table",
    gold: Labelled | Sequence[Any],
    *,
    labels: Labels | None = None,
    examples: Labelled | Sequence[Labelled] | None = None,
    encoding: str | None = None,
) -> Evaluation:
    """Score the documents that have both a prediction and a gold label, and that weren't examples.

    Args:
        predictions: what `predict` returned, or its table or file.
        gold: `{id: label}`, a table with `id` and `label` or `labels`, or a list, array or tensor in the documents'
            order. There, numbers that are no classes count the leaves from 0, and -1 is no label. A Series is
            matched to the documents' pandas index, or else to their ids.
        labels: the classes, for a table of predictions; without them, nesting is read from its paths.
        examples: more documents to leave out, as `read_examples` takes them. Those whose `source` is `example` in
            the predictions always are.
        encoding: that of the files which aren't UTF-8.
    """
    given: Any = predictions
    taxonomy = getattr(given, "taxonomy", None) if labels is None else read_labels(labels, encoding=encoding)
    table = None
    if not hasattr(type(given), "probabilities"):
        table = without_blank_rows(read_table(given, ("id", "label"), encoding=encoding))
    answers = of_predictions(given) if table is None else of_table(table)
    check_unique(answers.ids, "the predictions")
    predicted = map(as_text, (*answers.said.used(), *answers.top.used()))
    if taxonomy is not None and NONE.id not in taxonomy and NONE.id in predicted:
        taxonomy = taxonomy.extended([NONE])  # no labels file lists what `allow_none` added
    truth = read_gold(gold, answers.ids, answers.index, taxonomy, encoding)
    told = answers.ids[:0] if answers.example is None else answers.ids[answers.example]
    if examples is not None:
        listed = read_examples(by_id(examples, answers.ids, answers.index), encoding=encoding)
        told = np.append(told, labelled(listed, taxonomy, "examples", need_ids=answers.example is None).ids)
    is_example = find_ids(pd.unique(told), truth.ids) >= 0
    if left_out := int(is_example.sum()):
        logger.info("Left out %s documents that were examples.", f"{left_out:,}")
        truth = truth.where(~is_example)
    rows = _match(answers, truth)
    if taxonomy is None:
        taxonomy = infer_taxonomy(answers, None if table is None else find_column(table, "name"), truth.cells)
    return replace(_score(answers, rows[rows >= 0], truth.where(rows >= 0), taxonomy), examples=left_out)


def _match(answers: Answers, truth: Gold) -> Indices:
    """The row of each gold label's prediction, or -1."""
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
    said = answers.said.classes(taxonomy, rows, several=True)
    paths, top = (named.classes(taxonomy, rows) for named in (answers.paths, answers.top))
    if not paths.lengths.all():
        paths = paths.followed_by(said.where(paths.lengths[said.row] == 0).through(lineage))
    blocks = np.array_split(np.arange(len(rows)), -(-len(rows) // BLOCK))
    judged = pd.concat(
        _judge(lineage, *(lists.take(block) for lists in (true, true_paths, said, paths, top))) for block in blocks
    )
    hit, right = judged.pop("hit").to_numpy(), judged.pop("right").to_numpy()
    leaf, overall = ([lists.matrix(len(taxonomy)) for lists in pair] for pair in ((true, said), (true_paths, paths)))
    scores = {
        "accuracy": float((hit >= 0).mean()),
        "micro_f1": metrics.micro_f1(*leaf),
        "macro_f1": metrics.macro_f1(*leaf),
        "overall_micro_f1": metrics.micro_f1(*overall),
        "overall_macro_f1": metrics.macro_f1(*overall),
        "example_f1": metrics.example_f1(*overall),
        **{str(name): float(mean) for name, mean in judged.mean().items()},
    }
    classes = metrics.per_class(*overall).set_axis(pd.Index(taxonomy.ids, name="label"))
    classes.insert(0, "name", [label.name for label in taxonomy.labels])
    bins = _reliability(answers.confidence[rows], said.lengths > 0, right)
    scores |= {"ece": metrics.calibration_error(bins)} if len(bins) else {}
    # A document with a true class on its predicted paths counts as that class on both sides, as accuracy has it.
    gold, predicted = (np.where(hit >= 0, hit, lists.first()) for lists in (true, said))
    return Evaluation(scores, classes, len(rows), metrics.confusion(gold, predicted, taxonomy.ids), bins)


def _judge(lineage: Rows, true: Rows, true_paths: Rows, said: Rows, paths: Rows, top: Rows) -> pd.DataFrame:
    """A row for each document, with its ranking's scores.

    `hit` is the first true class on its paths, or -1. Its label is `right` if it is above, at or below a true one.
    """
    label = Rows.of_padded(said.first()[:, None])
    return pd.DataFrame(
        {
            "hit": paths.where(paths.within(true)).first(),
            "right": label.meets(true.through(lineage)) | true.meets(label.through(lineage)),
            **metrics.ranking_scores(true_paths, paths.followed_by(top.through(lineage)), (1, 3, 5)),
        }
    )


def _reliability(confidence: NDArray[np.float64], said: NDArray[np.bool_], right: NDArray[np.bool_]) -> pd.DataFrame:
    """Over the documents with a label and a probability. Numbers above 1 are another tool's scores, and none."""
    known = said & (confidence >= 0) & ~(confidence > 1).any()
    return metrics.reliability(confidence[known], right[known])
