"""Measure a model on a random sample of its documents that the user labels."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from hetnet.analysis.audit.figures import AuditFigures, Population, figures
from hetnet.analysis.audit.notes import notes
from hetnet.analysis.audit.sheet import fitted_documents, read_answers, spelt
from hetnet.analysis.views.corpus_view import check_model
from hetnet.errors import InputError, check_count, listing
from hetnet.graph.class_edits import recognised
from hetnet.graph.hetgraph import HetGraph
from hetnet.graph.table.corpus import opening_keys
from hetnet.io.labels.examples import Labelled, read_examples
from hetnet.methods.audit.sample import Sample, new_entry, queue, reached, sample_of
from hetnet.methods.audit.upkeep import Handover, calibrated_for, store, suits
from hetnet.methods.audit.verdicts import judge
from hetnet.methods.base import Documents, Method

logger = logging.getLogger("hetnet")

COUNT, PRECISION = 200, 0.9  # the defaults
CELL_CHARACTERS = 30_000  # A spreadsheet's cell holds little more.
NO_SAMPLE = "This model has no audit sample. Draw one first: hetnet audit MODEL DOCS --count 200 --out SHEET."


class Audit:
    """The audit of a fitted model, of any method: draw a sheet, hand in its answers, and read the figures.

    The sample and the answers are kept in the model, apart from its examples, so `model.save` saves them and
    `update` carries them over. Nothing here writes a file.

    Args:
        model: A fitted method.

    Example:
        >>> import hetnet
        >>> model = hetnet.Auto().fit(hetnet.read(["A rye loaf", "A late goal"], labels=["food", "sport"]))
        >>> audit = hetnet.Audit(model)
        >>> list(audit.draw(2))
        ['id', 'text', 'label']
        >>> audit.answer({"0": "food", "1": "food"}).figures().accuracy
        0.5
    """

    def __init__(self, model: Method) -> None:
        check_model(model)
        self.model = model
        self._counted: tuple[Any, int, Population] | None = None

    def draw(
        self,
        count: int | None = None,
        docs: Documents | Sequence[pd.DataFrame] | None = None,
        *,
        seed: int | None = None,
    ) -> pd.DataFrame:
        """Draw fitted documents at random, as a sheet of `id`, `text` and `label` that shows no prediction.

        A larger sheet begins with the rows of a smaller one. `label` has the answers that were handed in and still
        hold, and is otherwise empty. Examples and documents without a label are not drawn.

        Args:
            count: The size of the whole sample, earlier draws included. The default is 200, or as many as it takes to
                include all the answers so far.
            docs: The fitted documents, or a list of tables that hold them. A loaded model needs them for their text.
            seed: The random seed, which the first draw fixes. The default is 0.
        """
        check_count(COUNT if count is None else count, "count")
        check_count(seed or 0, "seed", 0)
        model, earlier = self.model, sample_of(self.model)
        if earlier is not None and seed not in (None, earlier["seed"]):
            raise InputError(f"This model's sample was drawn with the seed {earlier['seed']}. Leave out the seed.")
        are_tables = isinstance(docs, list | tuple) and all(isinstance(one, pd.DataFrame | HetGraph) for one in docs)
        sources: Any = [] if docs is None else docs if are_tables else [docs]
        ids, texts = fitted_documents(model, sources)
        sample: Sample = earlier or {"seed": int(seed or 0), "sizes": [len(ids)], "spent": 0.0, "entries": {}}
        count = count or max(COUNT, len(reached(model, sample)))
        if not (rows := queue(model, sample)[:count].tolist()):
            raise InputError("There is no document to draw: all are examples, blank or used up by an earlier audit.")
        entries, labels = dict(sample["entries"]), self._settled(sample)
        if lacking := [ids[row] for row in rows if texts[row] is None and row not in labels]:
            which = f", such as {listing(lacking[:3])}," if lacking[0] else ""
            raise InputError(
                f"The text of {len(lacking):,} drawn documents{which} is missing or has changed. "
                "Give all the documents that the model was fitted on or updated with."
            )
        shown = [(texts[row] or "")[:CELL_CHARACTERS] for row in rows]
        for row, opening in zip(rows, opening_keys(shown).tolist(), strict=True):
            entry = entries.get(row) or new_entry(ids[row])
            entries[row] = entry | {"opening": opening or entry["opening"], "shown": True}
        store(model, sample | {"entries": entries}, calibrated_for(model))
        columns = {"id": [entries[row]["id"] for row in rows], "text": shown, "label": [*map(labels.get, rows)]}
        return pd.DataFrame(columns, dtype=object)

    def answer(self, answers: Labelled, *, encoding: str | None = None) -> "Audit":
        """Hand in the true classes of drawn documents. They replace earlier answers for the same documents.

        A label is a class, several with `;` between, `none` if no class fits, or `?` if you can't tell. A row with a
        blank label is passed over. A model that was recalibrated is recalibrated again.

        Args:
            answers: A filled sheet or `{id: label}`, in any form that `read_examples` takes.
            encoding: The encoding of any files that aren't UTF-8.
        """
        model, sample = self.model, self._sample()
        given = read_answers(read_examples(answers, encoding=encoding), sample, model.taxonomy_, model.schema_.id)
        if not given:
            raise InputError("None of the answers has a label. Fill in the sheet's column 'label', from the top.")
        entries, confidence = dict(sample["entries"]), model.results_["confidence"].cpu().numpy()
        for row, answer in given.items():
            entry = entries[row] = entries[row] | {"answer": answer, "unoffered": []}
            if entry["edited"] and entry["shown"]:  # The answer is about the present text.
                entry["edited"], entry["frozen"] = False, entry["frozen"] if confidence[row] == 1 else None
        store(model, sample | {"entries": entries}, calibrated_for(model))
        return self

    def figures(self, precision: float | None = None) -> AuditFigures:
        """Compute the figures from the answers so far, for the model as it is now.

        Args:
            precision: The share of the accepted labels that must be right. The default is the one that the model was
                recalibrated for, or else 0.9.
        """
        model, sample, precision = self.model, self._sample(), self._precision(precision)
        verdicts = judge(model, sample)
        if self._counted is None or self._counted[0] is not model.results_ or self._counted[1] != verdicts.size:
            self._counted = model.results_, verdicts.size, Population.of(model, verdicts.size)
        found = figures(verdicts, self._counted[2], model.taxonomy_, precision, model.calibration)
        return replace(found, notes=tuple(notes(found, verdicts, sample, model)))

    def recalibrate(self, precision: float | None = None) -> AuditFigures:
        """Fit the model's confidence to the answers, have its output mark the `accepted` rows, and give the figures.

        No label changes. From now on, new answers and updates renew the calibration and the threshold.

        Args:
            precision: As in `figures`.
        """
        if not len(judge(self.model, sample := self._sample())):
            raise InputError("There are no answers to recalibrate by. Fill in a sheet, and hand it in (--answers).")
        store(self.model, sample, self._precision(precision))
        return self.figures()

    def decalibrate(self) -> None:
        """Undo `recalibrate`. The answers stay."""
        store(self.model, self._sample(), None)

    def adopt(self, earlier: Method) -> "Audit":
        """Take over the audit of another model that was fitted on the same documents, by any method.

        Args:
            earlier: The audited model. This one may have more documents, after those of that one. Unless it is Auto,
                this one must come from `fit`, and not from `load`.
        """
        model, size = self.model, Audit(earlier)._sample()["sizes"][-1]
        if not suits(earlier, model.keys_):
            raise InputError("The audit is of other documents, or of the same in another order or with other columns.")
        if sample_of(model) is not None:
            raise InputError(
                "This model has an audit of its own, which would be lost. Adopt one before the first draw."
            )
        moved = np.array(recognised(earlier.taxonomy_, model.taxonomy_), np.int64)
        Handover.of(earlier).to(model, len(fitted_documents(model, [])[0]), moved, np.zeros(size, bool))
        return self

    def _sample(self) -> Sample:
        if (sample := sample_of(self.model)) is None:
            raise InputError(NO_SAMPLE)
        return sample

    def _precision(self, precision: float | None) -> float:
        if precision is None:
            return calibrated_for(self.model) or PRECISION
        if not isinstance(precision, Real) or not 0 < precision < 1:
            raise InputError(f"The precision is {precision!r}. It takes a share between 0 and 1, such as 0.95.")
        return float(precision)

    def _settled(self, sample: Sample) -> dict[int, str]:
        """The cells of the rows that needn't be answered again.

        An inner class is asked again wherever it stands, or its blank cell would give the prediction away.
        """
        taxonomy, leaves = self.model.taxonomy_, set(self.model.taxonomy_.leaves)
        return {
            row: spelt(answer, taxonomy)
            for row, entry in sample["entries"].items()
            if (answer := entry["answer"]) is not None and leaves.issuperset(answer) and not entry["edited"]
        }
