"""The default method."""

import os

from hetnet.methods.base import Method
from hetnet.ops import (
    Calibrate,
    Centre,
    Encode,
    LinkNeighbours,
    MatchExamples,
    MatchNames,
    Operator,
    Propagate,
    SelfTrain,
)
from hetnet.text.hub import DEFAULT_ENCODER
from hetnet.text.precision import Precision


class Auto(Method):
    """Label documents from any mix of names, keywords, descriptions and examples.

    Matches sentence vectors to the classes, then self-trains over the neighbour graph, the
    metadata and the links. It draws no random numbers, so `seed` changes nothing.

    Args:
        encoder: a sentence-transformers model or folder; None if the graph has its own vectors.
        precision: the encoder's arithmetic.
        neighbours: how many similar documents each one is joined to.
        rounds: of self-training.

    Example:
        >>> import hetnet
        >>> graph = hetnet.read(["A rye loaf", "A late goal"], labels=["food", "sport"])
        >>> hetnet.Auto().fit(graph).predict(["Lentil soup"]).to_frame()["label"].item()
        'food'
    """

    encoder: str | os.PathLike[str] | None = DEFAULT_ENCODER
    precision: Precision = "auto"
    neighbours: int = 15
    rounds: int = 6

    def steps(self) -> list[Operator]:
        return [
            Encode(encoder=self.encoder, precision=self.precision),
            Centre(),
            LinkNeighbours(k=self.neighbours),
            Propagate(),
            MatchNames(),
            MatchExamples(),
            SelfTrain(rounds=self.rounds),
            Calibrate(),
        ]

    @property
    def usefulness_(self) -> dict[str, float]:
        """For each metadata column and the links, how far its votes agree with the text: 0 to 1."""
        return next(step for step in self.steps_ if isinstance(step, SelfTrain)).usefulness_
