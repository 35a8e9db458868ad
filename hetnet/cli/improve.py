"""The commands that explain a saved Auto model, and suggest what to label."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import hetnet
from hetnet.cli import options, printing, steps
from hetnet.errors import InputError


def explain(
    model: options.Model,
    docs: Annotated[Path | None, Argument(metavar="DOCS", help="The documents, for --id.")] = None,
    id: Annotated[str | None, Option("--id", metavar="ID", help="A document of DOCS.")] = None,
    text: Annotated[str | None, Option("--text", metavar="TEXT", help="A new text.")] = None,
    label: Annotated[str | None, Option("--label", "--class", metavar="CLASS", help="A class.")] = None,
    top: Annotated[int, Option(metavar="N", help="How much evidence of each kind.")] = 10,
    as_json: Annotated[bool, Option("--json", help="Print JSON.")] = False,
    encoder: options.MovedEncoder = None,
    device: options.Device = None,
    encoding: options.Encoding = None,
    allow_pickle: options.AllowPickle = False,
) -> None:
    """Show the evidence for a document or a class, or what is likely wrong."""
    if docs is not None and id is None:
        raise InputError(f"Say which document of {docs} to explain (--id), or leave the file out.")
    fitted, table = steps.open_model(model, docs, device, encoder, allow_pickle, encoding)
    require_auto(fitted, model, "explain")
    if id is None and text is None and label is None:
        printing.overview(fitted, as_json)
    else:
        printing.explanation(fitted.explain(id, doc=text, label=label, docs=table, top=top), as_json)


def suggest(
    model: options.Model,
    docs: Annotated[Path, Argument(metavar="DOCS", help="The fitted documents, for their text.")],
    out: options.Out,
    count: Annotated[int, Option("--count", "-n", metavar="N", help="How many documents.")] = 100,
    device: options.Device = None,
    encoding: options.Encoding = None,
    allow_pickle: options.AllowPickle = False,
) -> None:
    """Write the documents most worth labelling, as an examples file to fill in."""
    steps.check_outputs([docs], out, model=model)
    steps.check_new_sheet(out)
    fitted, table = steps.open_model(model, docs, device, None, allow_pickle, encoding)
    require_auto(fitted, model, "suggest")
    hetnet.write(sheet := fitted.suggest(count, docs=table), out)
    printing.suggested(len(sheet), out, model)


def require_auto(fitted: object, model: Path, command: str) -> None:
    """Raise unless the model is one that the command can work on."""
    if not isinstance(fitted, hetnet.Auto):
        kind = type(fitted).__name__
        raise InputError(f"Only Auto can {command}, and {model} is a {kind}. Fit it with --method auto.")
