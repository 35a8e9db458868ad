"""The command that scores predictions."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import hetnet
from hetnet.cli import options, printing
from hetnet.errors import InputError


def evaluate(
    predictions: Annotated[Path, Argument(metavar="PREDICTIONS", help="What classify or predict wrote.")],
    gold: Annotated[
        Path, Argument(metavar="GOLD", help="A table of 'id' and 'label' or 'labels', or a corpus folder.")
    ],
    labels: options.Labels = None,
    examples: Annotated[list[Path] | None, Option(metavar="FILE", help="Leave these out too. Repeatable.")] = None,
    encoding: options.Encoding = None,
    allow_pickle: options.AllowPickle = False,
    as_json: options.AsJson = False,
) -> None:
    """Score predictions against gold labels."""
    from hetnet.io.files import kind_of
    from hetnet.io.folders import is_folder, read_folder
    from hetnet.io.folders.out_txt import read_answers

    given: dict[str, Any] = {"predictions": predictions, "gold": gold, "labels": labels, "examples": examples or None}
    if is_folder(gold):
        source = read_folder(gold, allow_pickle, encoding=encoding)
        taxonomy = hetnet.read_labels(labels, encoding=encoding) if labels else source.taxonomy
        given = {"predictions": predictions, "gold": source.gold(taxonomy), "labels": taxonomy}
        given["examples"] = examples or source.examples or None
        if not len(given["gold"]):
            raise InputError(f"The folder {gold} has no gold labels. Give a table of 'id' and 'label' in its place.")
        if kind_of(predictions) == ".txt":
            given["predictions"] = answers = read_answers(predictions, list(source.table["id"]), taxonomy)
            given["gold"] = given["gold"].filter(items=answers["id"])
    elif kind_of(predictions) == ".txt":
        raise InputError(f"{predictions} has no ids, so it can only be scored against its corpus folder. Name that.")
    printing.evaluation(hetnet.evaluate(**given, encoding=encoding), as_json)
