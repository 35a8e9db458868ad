"""The default method."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from typing import Any, Literal, Self

import pandas as pd
from numpy.typing import ArrayLike

from hetnet import ops
from hetnet.errors import InputError, suggest as suggest_name
from hetnet.graph.hetgraph import HetGraph
from hetnet.graph.table.schema import Names
from hetnet.graph.taxonomy import Taxonomy
from hetnet.internals.precision import Precision
from hetnet.methods.auto.explain import Explanation, explain
from hetnet.methods.auto.fitted_graph import fitted_steps, usefulness
from hetnet.methods.auto.suggest import suggest
from hetnet.methods.auto.update import Update, update
from hetnet.methods.auto.update_classes import Classes, Description, revised
from hetnet.methods.auto.update_examples import Withdrawals, examples_of
from hetnet.methods.base import Documents, Method
from hetnet.methods.teaching import Teaching
from hetnet.ops.constants import FITTED
from hetnet.ops.utils.sentence_encoder import LARGE_ENCODER, TEMPLATES
from hetnet.teachers import TeacherSpec

MORE_TEMPLATES = ("An article about {}.", "a kind of {}", "{} and related things", "news, reviews and questions on {}")


class Auto(Method):
    """Label documents from any mix of names, keywords, descriptions and examples.

    Auto matches sentence vectors to the classes, and then self-trains over the neighbour graph, the metadata and the
    links. It draws no random numbers, so `seed` changes nothing.

    Args:
        effort: `best` adds a second, larger encoder.
        encoder: A sentence-transformers model or folder. `auto` chooses one by the documents' language, and None uses
            the graph's own vectors.
        second_encoder: The same choice for the encoder that `best` adds.
        precision: The encoders' arithmetic.
        windows: How many windows of a long document the first encoder reads.
        neighbours: How many similar documents each document is joined to.
        rounds: The number of rounds of self-training.
        candidates: How many likely leaves each document is scored against. By default all, or 32 on a large input.
        constants: Other values for some of the fitted constants, by their names in `hetnet.ops.constants`.

    Example:
        >>> import hetnet
        >>> graph = hetnet.read(["A rye loaf", "A late goal"], labels=["food", "sport"])
        >>> hetnet.Auto().fit(graph).predict(["Lentil soup"]).to_frame()["label"].item()
        'food'
    """

    effort: Literal["fast", "best"] = "fast"
    encoder: str | os.PathLike[str] | None = "auto"
    second_encoder: str | os.PathLike[str] = "auto"
    precision: Precision = "auto"
    windows: int = 3
    neighbours: int = ops.LinkNeighbours.k
    rounds: int = ops.SelfTrain.rounds
    candidates: int | None = ops.PickCandidates.most
    constants: Mapping[str, float] | None = None

    def check_params(self) -> None:
        super().check_params()
        for name in (self.constants or {}).keys() - asdict(FITTED).keys():
            raise InputError(f"Auto has no constant {name!r}. {suggest_name(name, asdict(FITTED))}")

    def steps(self) -> list[ops.Operator]:
        best, fitted = self.effort == "best" and self.encoder is not None, replace(FITTED, **self.constants or {})
        reading: dict[str, Any] = {"precision": self.precision, "templates": TEMPLATES + MORE_TEMPLATES}
        reading |= {"paths": True, "remember": True, "contrast": True}
        match = ops.MatchNames(
            ancestors=fitted.family,
            relatives=fitted.family,
            apart=fitted.apart,
            words=fitted.literal,
            chance_lead=fitted.chance_lead,
        )
        voters = (
            ops.Discriminant(
                weight=fitted.vectors, shrinkage=fitted.shrinkage, doubt=fitted.pseudo_count, left_out=fitted.left_out
            ),
            ops.WordCentroids(
                weight=fitted.words, power=fitted.word_scale, ancestors=fitted.family, left_out=fitted.left_out
            ),
        )
        return [
            ops.Encode(encoder=self.encoder, windows=self.windows, for_qualities=LARGE_ENCODER, **reading),
            ops.EncodeForeign(for_qualities=LARGE_ENCODER, **self.options("encoder", "precision", "windows")),
            ops.Remember(),
            ops.Centre(tags=fitted.tags, pseudo_count=fitted.pseudo_count),
            *([ops.Enrich(encoder=self.second_encoder, **reading)] if best else []),
            ops.ReadNames(),
            ops.LinkNeighbours(k=self.neighbours),
            ops.Propagate(links=fitted.links, pseudo_count=fitted.pseudo_count),
            ops.PickCandidates(most=self.candidates, scorer=match.clone()),
            match,
            ops.MatchRest(margin=fitted.rest_margin),
            ops.WeighLabellers(penalty=fitted.pseudo_count),
            ops.MatchExamples(strength=fitted.first_correction, penalty=fitted.pseudo_count),
            ops.Smooth(share=fitted.smoothing),
            ops.SelfTrain(
                voters=voters,
                rounds=self.rounds,
                anchor=fitted.names,
                neighbours=fitted.neighbours,
                priors=fitted.priors,
                correction=fitted.correction,
                doubt=fitted.pseudo_count,
                corpus_doubt=fitted.corpus_doubt,
                sharpness=fitted.sharpness,
            ),
            *([ops.MixTopics()] if self.multi_label else []),
            ops.Calibrate(
                margin=fitted.confidence_margin,
                size=fitted.confidence_size,
                first=fitted.confidence_first,
            ),
            ops.GaugeFit(),
            ops.GaugeRelevance(),
            ops.Reject(threshold=fitted.least_fit),
            ops.Diagnose(),
        ]

    @property
    def usefulness_(self) -> dict[str, float]:
        """The weight of each metadata column and of the links, from 0 to 1.

        It is how well their votes agree with the text, faded out where a class has only a few documents.
        """
        return usefulness(self)

    @property
    def flags_(self) -> pd.DataFrame:
        """A row for each thing that is likely wrong: `kind`, `classes`, `documents`, `words` and `message`."""
        flags = [flag for step in fitted_steps(self) for flag in getattr(step, "flags_", ())]
        return pd.DataFrame(flags, columns=["kind", "classes", "documents", "words", "message"])

    def explain(
        self,
        id: object = None,
        *,
        doc: str | Mapping[str, Any] | None = None,
        label: str | None = None,
        docs: Documents | None = None,
        vectors: ArrayLike | None = None,
        top: int = 10,
    ) -> Explanation:
        """Find the words, metadata values and neighbours behind a document's label, or those that mark a class.

        Args:
            id: A document of `docs`, or of the fitted graph.
            doc: A new text or a dictionary of the columns, in place of `id`.
            label: A class. With a document, this class is explained instead of the document's own.
            docs: The documents in which to find `id`. A loaded model needs them, since it holds no text.
            vectors: The vectors of a new `doc` or new `docs`, if the model was fitted on your own vectors.
            top: How many items of each kind to return.
        """
        return explain(self, id, doc, label, docs, vectors, top)

    def suggest(self, count: int = 20, *, docs: Documents | None = None) -> pd.DataFrame:
        """The fitted documents most worth labelling, best first. With `label` filled in, the table is valid examples.

        Args:
            count: How many documents to suggest.
            docs: Some or all of the fitted documents, to choose from. A loaded model needs them for their text.
        """
        return suggest(self, count, docs)

    @property
    def examples_(self) -> pd.DataFrame:
        """The examples as they are now: a row of `id` and `label` for each class that a document is given.

        One that came with its own text has an id such as `example 3`. `hetnet.write_examples` writes them to a file.
        """
        return examples_of(self)

    def refit(self, steps: list[ops.Operator], graph: HetGraph) -> Self:
        super().refit(steps, graph)
        for name in ("frozen_", "relabel_", "_held"):  # These belong to the earlier fit. An update sets them anew.
            vars(self).pop(name, None)
        return self

    def update(
        self,
        docs: Documents | None = None,
        *,
        examples: Mapping[Any, Any] | pd.Series | pd.DataFrame | None = None,
        weak_labels: Mapping[Any, Any] | pd.Series | pd.DataFrame | Sequence[Any] | None = None,
        withdraw: Withdrawals | None = None,
        add: Classes = (),
        rename: Mapping[str, str] | None = None,
        merge: Mapping[str, Names] | None = None,
        split: Mapping[str, Classes | Taxonomy] | None = None,
        remove: Names = (),
        describe: Mapping[str, Description] | None = None,
        keywords: Mapping[str, Names] | None = None,
        labels: Taxonomy | None = None,
        freeze: bool | None = None,
        keep: Names | None = None,
        earlier: pd.DataFrame | Sequence[pd.DataFrame] = (),
        vectors: ArrayLike | None = None,
        teacher: TeacherSpec | None = None,
        ask: int = 0,
        agree: float | None = None,
        show: int = Teaching.show,
        journal: str | os.PathLike[str] | None = None,
    ) -> Update:
        """Fit again with other documents, examples or classes, and tell which labels changed.

        The fitted documents needn't be given, and aren't encoded again. After an error the model is as it was.

        Args:
            docs: New documents. One with a fitted id takes that document's place.
            examples: `{id: label}` or a table, as for `read`. They overrule earlier ones for the same document, and a
                row that rejects a document's label withdraws it.
            weak_labels: `{id: label}`, a table or a list of these; `read_weak_labels` reads files. They replace what
                the same source said of the same document.
            withdraw: The examples to take back: their ids as in `examples_`, their texts, or a table of either.
            add: New classes, each a name, `Parent > Name` or a `Label`.
            rename: `{class: new name}`. A class that is renamed to another is merged into it.
            merge: `{class or new name: classes that go into it}`. Their names become its keywords.
            split: `{leaf: its parts}`, which become its subclasses. Its examples are offered for relabelling.
            remove: Classes to remove, with the classes below them, their examples and their weak labels.
            describe: `{class: description}`, or a dictionary of `description`, `keywords` and `documents` to set.
            keywords: `{class: keywords to add}`.
            labels: A whole new taxonomy, from `read_labels`.
            freeze: True fixes the labels that the model's documents have before this update, for it and all later
                ones. False releases them.
            keep: Columns to copy to the predictions; by default those that `read` was told to keep, if any is at hand.
            earlier: Tables of fitted documents, or earlier outputs. A saved model needs them for those documents'
                kept columns, and for the texts in `relabel`.
            vectors: The vectors of `docs`, if the model was fitted on your own.
            teacher: As for `fit`. It describes the classes that lack a description, keywords or documents.
            ask: The most documents to ask it about, among those whose text is at hand and that it hasn't labelled.
            agree: As for `fit`, among the same documents.
            show: As for `fit`.
            journal: As for `fit`.
        """
        fitted_steps(self)
        edits: dict[str, Any] = {"add": add, "rename": rename, "merge": merge, "split": split, "remove": remove}
        revision = revised(self.taxonomy_, labels, describe=describe, keywords=keywords, **edits)
        with Teaching(teacher, ask, agree, show, journal) as teaching:
            return update(
                self, docs, vectors, examples, weak_labels, withdraw, revision, freeze, keep, earlier, teaching
            )
