"""The commands that look at files, and need no model."""

import logging
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from hetnet.cli.shared import (
    Docs,
    Labels,
)


def evaluate(
    predictions: Annotated[Path, Argument(metavar="PREDICTIONS", help="What classify or predict wrote.")],
    gold: Annotated[Path, Argument(metavar="GOLD", help="A table of 'id' and 'label' or 'labels'.")],
    labels: Labels = None,
    examples: Annotated[Path | None, Option(metavar="FILE", help="Leave these documents out.")] = None,
    as_json: Annotated[bool, Option("--json", help="Print JSON, with scores between 0 and 1.")] = False,
) -> None:
    """Score predictions against gold labels."""
    from hetnet.analysis import evaluation
    from hetnet.cli import printing

    result = evaluation.evaluate(predictions, gold, labels=labels, examples=examples)
    (printing.evaluation_json if as_json else printing.evaluation)(result)


def inspect(docs: Docs) -> None:
    """Show a file's columns, its graph and a command to try."""
    from hetnet.analysis import survey
    from hetnet.cli import printing

    logging.getLogger("hetnet").setLevel(logging.WARNING)
    printing.survey(survey.inspect(docs), docs)
