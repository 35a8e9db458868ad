"""The commands that look at files, and need no model."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from hetnet.cli.options import AllowPickle, Encoding, Labels
from hetnet.errors import InputError

AsJson = Annotated[bool, Option("--json", help="Print JSON, with scores between 0 and 1.")]


def evaluate(
    predictions: Annotated[Path, Argument(metavar="PREDICTIONS", help="What classify or predict wrote.")],
    gold: Annotated[
        Path, Argument(metavar="GOLD", help="A table of 'id' and 'label' or 'labels', or a corpus folder.")
    ],
    labels: Labels = None,
    examples: Annotated[list[Path] | None, Option(metavar="FILE", help="Leave these out too. Repeatable.")] = None,
    encoding: Encoding = None,
    allow_pickle: AllowPickle = False,
    as_json: AsJson = False,
) -> None:
    """Score predictions against gold labels."""
    from hetnet.analysis import evaluation
    from hetnet.cli import printing
    from hetnet.io.files import kind_of
    from hetnet.io.folders import is_folder, read_folder
    from hetnet.io.folders.out_txt import read_answers
    from hetnet.io.labels import read_labels

    given: dict[str, Any] = {"predictions": predictions, "gold": gold, "labels": labels, "examples": examples or None}
    if is_folder(gold):
        source = read_folder(gold, allow_pickle, encoding=encoding)
        taxonomy = read_labels(labels, encoding=encoding) if labels else source.taxonomy
        given = {"predictions": predictions, "gold": source.gold(taxonomy), "labels": taxonomy}
        given["examples"] = examples or source.examples or None
        if not len(given["gold"]):
            raise InputError(f"The folder {gold} has no gold labels. Give a table of 'id' and 'label' in its place.")
        if kind_of(predictions) == ".txt":
            given["predictions"] = answers = read_answers(predictions, list(source.table["id"]), taxonomy)
            given["gold"] = given["gold"].filter(items=answers["id"])
    elif kind_of(predictions) == ".txt":
        raise InputError(f"{predictions} has no ids, so it can only be scored against its corpus folder. Name that.")
    result = evaluation.evaluate(**given, encoding=encoding)
    (printing.evaluation_json if as_json else printing.evaluation)(result)
